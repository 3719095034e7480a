from libc.stdint cimport int32_t

from dtree._core.table.matrix cimport Matrix
from dtree._core.tree.route cimport Test

cdef enum:
    MAX_PARTS = 21  # No part of a row is smaller than one in this many.


cdef struct SoftTest:
    Test test
    double band  # Within this distance of the threshold, a row takes both branches.
    Py_ssize_t children[2]  # 0 in a leaf


cdef class SoftTree:
    cdef Matrix matrix
    cdef SoftTest* nodes
    cdef Py_ssize_t n_nodes, max_terms
    cdef list arrays
    cdef const int32_t* labels
    cdef const double* targets
    cdef const double* cases
    cdef public const double[:, ::1] leaf_table
    cdef public double[:, ::1] leaf_sums

    cdef void replace_test(self, Py_ssize_t node, const SoftTest* new) noexcept nogil


cdef void to_second_shares(
    const SoftTest* node, const double* shares, Py_ssize_t n, double* values
) noexcept nogil
