from dtree._core.problem cimport Problem
from dtree._core.records cimport Node


cdef void weigh_classes(Problem problem, Node* node) noexcept nogil
cdef void share_out(
    Problem problem, const Node* node, const double* table, Node* children, Py_ssize_t n_children
) noexcept nogil
cdef void hand_down(
    Problem problem, const Node* node, Node* children, Py_ssize_t n_children
) noexcept nogil
