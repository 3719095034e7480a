"""Shannon entropy, in bits."""

import numpy as np

from libc.math cimport M_LN2, fabs, log
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dtree._core.numbers cimport larger, surprise
from dtree._core.objective.base cimport Objective, Parent, Statistics, row_weight
from dtree._core.objective.divergence cimport divergence_bound
from dtree._core.records cimport POSITION

cdef enum:
    TABLE_SIZE = 1 << 16

cdef double[::1] table = np.arange(TABLE_SIZE) * np.log2(np.arange(TABLE_SIZE).clip(1))
cdef double[::1] mantissa_logs = np.log2(1 + np.arange(1025) / 1024)
cdef double ROUGHNESS = 2e-7


cdef inline double xlogx(const Parent* parent, double x) noexcept nogil:
    """Return x log2(x). Without weights x is a whole number, and is looked up."""
    if not x > 0:
        return 0
    if not parent.is_weighted and x < TABLE_SIZE:
        return table[<Py_ssize_t> x]
    return x * log(x) * (1 / M_LN2)


cdef inline double rough_xlogx(const Parent* parent, double x) noexcept nogil:
    """Return x log2(x) to within ``x * ROUGHNESS``, by interpolating in a table of mantissas."""
    cdef uint64_t bits
    if not (parent.is_weighted and x > 1e-300):
        return xlogx(parent, x)
    memcpy(&bits, &x, 8)
    cdef const double* ends = &mantissa_logs[bits >> 42 & 1023]
    cdef double within = <int64_t> (bits & (1ULL << 42) - 1) / <double> (1ULL << 42)
    return x * (<int64_t> (bits >> 52) - 1023 + ends[0] + (ends[1] - ends[0]) * within)


cdef class Entropy(Objective):
    def __init__(self):
        self.name, self.has_classes = "entropy", True

    cdef double class_impurity(self, double share) noexcept nogil:
        return surprise(share)

    cdef double branch_score(
        self, const Parent* parent, const double* sums, double weight, bint complement
    ) noexcept nogil:
        cdef double score = 0
        cdef Py_ssize_t k
        for k in range(parent.n_sums if weight > 0 else 0):
            score += xlogx(parent, parent.whole.sums[k] - sums[k] if complement else sums[k])
        return score - parent.n_outputs * xlogx(parent, weight)

    cdef double null_gain(self, const Parent* parent) noexcept nogil:
        return 0.5 / M_LN2

    cdef double rounding_scale(self, const Parent* parent) noexcept nogil:
        return parent.whole.weight * (1 + fabs(log(parent.whole.weight)))

    cdef double bound_coefficient(self, const Parent* parent) noexcept nogil:
        # The chi-square statistic bounds the divergence.
        cdef double share = parent.whole.sums[parent.n_sums - 1] * parent.per_weight
        return 1 / (M_LN2 * larger(share * (1 - share), 0))

    cdef double upper_bound(
        self, const Parent* parent, const double* over, const double* under, double first,
        double last,
    ) noexcept nogil:
        cdef double nats = 0, right = parent.whole.weight - last, share
        cdef Py_ssize_t k
        for k in range(parent.n_sums):
            share = parent.whole.sums[k] * parent.per_weight
            if share > 0:
                nats += divergence_bound(over[k], under[k], share * first, share * right)
        return nats * parent.per_output / M_LN2

    cdef Py_ssize_t skip_cuts(
        self, const Parent* parent, const uint32_t* entries, Py_ssize_t start, Py_ssize_t stop,
        Statistics* left, double to_beat,
    ) noexcept nogil:
        # Only one class's terms change as a row crosses.
        cdef const double* totals = parent.whole.sums
        cdef double* sums = left.sums
        cdef double* terms = parent.scratch
        cdef double whole = parent.whole.weight, moved = left.weight, total = 0, term, weight
        cdef double needed = to_beat + parent.score - 2 * ROUGHNESS * whole * parent.is_weighted
        cdef Py_ssize_t k, at
        for k in range(parent.n_sums):
            terms[k] = rough_xlogx(parent, sums[k]) + rough_xlogx(parent, totals[k] - sums[k])
            total += terms[k]
        while start < stop:
            if entries[start] >> 31 and (
                total - rough_xlogx(parent, moved) - rough_xlogx(parent, whole - moved) >= needed
            ):
                break
            at = entries[start] & POSITION
            k, weight = parent.labels[at], row_weight(parent, at)
            sums[k] += weight
            term = rough_xlogx(parent, sums[k]) + rough_xlogx(parent, totals[k] - sums[k])
            total += term - terms[k]
            terms[k] = term
            moved += weight
            start += 1
        left.weight = moved
        return start
