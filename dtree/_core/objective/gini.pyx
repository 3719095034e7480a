"""The Gini impurity."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t

from dtree._core.numbers cimport larger
from dtree._core.objective.base cimport Estimate, Parent, Statistics, row_weight
from dtree._core.objective.quadratic cimport Quadratic
from dtree._core.records cimport POSITION

cdef double ROUGHNESS = 1e-9  # of an estimated gain, for each unit of weight
cdef double LEAST_REST = 1e-5  # the squares of a lighter right side drown in their subtraction


cdef class Gini(Quadratic):
    def __init__(self):
        self.name, self.has_classes = "gini", True

    cdef double class_impurity(self, double share) noexcept nogil:
        return share * (1 - share)

    cdef double null_gain(self, const Parent* parent) noexcept nogil:
        # Two sets of categories differ in one direction only, however many classes there are.
        cdef double widest = 0
        cdef Py_ssize_t k
        for k in range(parent.n_sums):
            widest = larger(widest, self.class_impurity(parent.whole.sums[k] * parent.per_weight))
        return 2 * widest

    cdef double bound_coefficient(self, const Parent* parent) noexcept nogil:
        return 2

    cdef double estimate_cuts(
        self, const Parent* parent, const uint32_t* entries, Py_ssize_t n, Statistics* left,
        Estimate* cuts,
    ) noexcept nogil:
        # Each side's sum of squared class weights changes by one term as a row crosses.
        cdef const double* totals = parent.whole.sums
        cdef const int32_t* labels = parent.labels
        cdef double* sums = left.sums
        cdef double left_squares = 0, right_squares = 0, squares = 0, weight, rest
        cdef double whole = parent.whole.weight, moved = left.weight
        cdef Py_ssize_t k, at, i
        for k in range(parent.n_sums):
            left_squares += sums[k] * sums[k]
            right_squares += (totals[k] - sums[k]) * (totals[k] - sums[k])
            squares += totals[k] * totals[k]
        squares *= parent.per_weight
        for i in range(n):
            rest = whole - moved
            cuts[i].gain = (left_squares * rest + right_squares * moved) / (moved * rest) - squares
            cuts[i].left_weight, at = moved, entries[i] & POSITION
            k, weight = labels[at], row_weight(parent, at)
            left_squares += weight * (2 * sums[k] + weight)
            right_squares -= weight * (2 * (totals[k] - sums[k]) - weight)
            sums[k] += weight
            moved += weight
        left.weight = moved
        while parent.is_weighted and n and whole - cuts[n - 1].left_weight < LEAST_REST * whole:
            n -= 1
            cuts[n].gain = INFINITY
        return ROUGHNESS * whole * parent.is_weighted
