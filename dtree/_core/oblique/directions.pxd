from libc.stdint cimport int32_t

from dtree._core.oblique.design cimport Design
from dtree._core.oblique.grouping cimport Grouping
from dtree._core.oblique.solver cimport Solver
from dtree._core.records cimport Split
from dtree._core.tree.route cimport Test


cdef class DirectionFitter:
    cdef Design design
    cdef Solver solver
    cdef Grouping grouping
    cdef double boundary  # the projection at which the decision value is 0
    cdef bint is_reversed  # whether the decision value falls as the projection rises

    cdef void fit(self, Py_ssize_t max_terms, double ridge_factor, bint is_robust) noexcept nogil
    cdef Py_ssize_t write_terms(
        self, int32_t* features, double* weights, double* fills
    ) noexcept nogil
    cdef void cut_at_boundary(
        self, const Test* test, double min_weight, Split* split
    ) noexcept nogil
