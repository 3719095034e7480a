"""The Gini impurity."""

from libc.stdint cimport uint32_t

from dtree._core.numbers cimport larger
from dtree._core.objective.base cimport Parent, Statistics, row_weight
from dtree._core.objective.quadratic cimport Quadratic
from dtree._core.records cimport POSITION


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

    cdef Py_ssize_t skip_cuts(
        self, const Parent* parent, const uint32_t* entries, Py_ssize_t start, Py_ssize_t stop,
        Statistics* left, double to_beat,
    ) noexcept nogil:
        # Each side's sum of squared class weights changes by one term as a row crosses.
        cdef const double* totals = parent.whole.sums
        cdef double* sums = left.sums
        cdef double left_squares = 0, right_squares = 0, squares = 0, weight
        cdef double whole = parent.whole.weight, moved = left.weight
        cdef Py_ssize_t k, at
        for k in range(parent.n_sums):
            left_squares += sums[k] * sums[k]
            right_squares += (totals[k] - sums[k]) * (totals[k] - sums[k])
            squares += totals[k] * totals[k]
        cdef double needed = to_beat + squares * parent.per_weight if to_beat >= 0 else 0
        while start < stop:
            if entries[start] >> 31 & (
                left_squares * (whole - moved) + right_squares * moved
                >= needed * moved * (whole - moved)
            ):
                break
            at = entries[start] & POSITION
            k, weight = parent.labels[at], row_weight(parent, at)
            left_squares += weight * (2 * sums[k] + weight)
            right_squares -= weight * (2 * (totals[k] - sums[k]) - weight)
            sums[k] += weight
            moved += weight
            start += 1
        left.weight = moved
        return start
