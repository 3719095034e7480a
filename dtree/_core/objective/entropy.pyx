"""Shannon entropy, in bits."""

import numpy as np

from libc.math cimport M_LN2, fabs, log, log2
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dtree._core.numbers cimport larger, smaller, surprise
from dtree._core.objective.base cimport Block, Estimate, Objective, Parent, Statistics, row_weight
from dtree._core.objective.divergence cimport divergence_bound
from dtree._core.records cimport POSITION

cdef enum:
    TABLE_SIZE = 1 << 16
    # The entropy of a share and its complement is close to a parabola in each of 2^PIECE_BITS
    # pieces of each octave of the lesser one.
    OCTAVES = 40
    PIECE_BITS = 5
    N_PIECES = ((OCTAVES - 1) << PIECE_BITS) + 1

cdef double ROUGHNESS = 4e-7  # of a gain from those parabolas, for each unit of weight
cdef double[::1] table = np.arange(TABLE_SIZE) * np.log2(np.arange(TABLE_SIZE).clip(1))
cdef double parabolas[N_PIECES][3]


cdef void fit_parabolas() noexcept:
    """Interpolate each piece at its Chebyshev nodes."""
    cdef double x[3]
    cdef double y[3]
    cdef double width, slope, bend
    cdef int piece, k
    for piece in range(N_PIECES):
        width = 2.0 ** ((piece >> PIECE_BITS) - OCTAVES - PIECE_BITS)
        for k in range(3):
            x[k] = width * ((1 << PIECE_BITS) + piece % (1 << PIECE_BITS) + 0.5 + 0.433 * (k - 1))
            y[k] = surprise(x[k]) + surprise(1 - x[k])
        slope = (y[1] - y[0]) / (x[1] - x[0])
        bend = ((y[2] - y[1]) / (x[2] - x[1]) - slope) / (x[2] - x[0])
        parabolas[piece][0] = y[0] - x[0] * (slope - bend * x[1])
        parabolas[piece][1], parabolas[piece][2] = slope - bend * (x[0] + x[1]), bend


fit_parabolas()


cdef inline double xlogx(const Parent* parent, double x) noexcept nogil:
    """Return x log2(x). Without weights x is a whole number, and is looked up."""
    if not x > 0:
        return 0
    if not parent.is_weighted and x < TABLE_SIZE:
        return table[<Py_ssize_t> x]
    return x * log(x) * (1 / M_LN2)


cdef inline double mixing(double part, double total, double inverse, bint is_tabled) noexcept nogil:
    """Return roughly ``total`` times the binary entropy of ``part / total``.

    A cut's gain is this for the left weight, less this for each class's left weight.
    """
    cdef uint64_t bits
    if is_tabled:
        return table[<int32_t> total] - table[<int32_t> part] - table[<int32_t> (total - part)]
    cdef double share = larger(smaller(part, total - part) * inverse, 1.0 / (1ULL << OCTAVES))
    memcpy(&bits, &share, 8)
    cdef const double* own = parabolas[(bits >> 52 - PIECE_BITS) - (1023 - OCTAVES << PIECE_BITS)]
    return total * (own[0] + share * (own[1] + share * own[2]))


cdef inline double* invert_totals(const Parent* parent) noexcept nogil:
    cdef double* inverses = parent.scratch + parent.n_sums
    cdef Py_ssize_t k
    for k in range(parent.n_sums):
        inverses[k] = 1 / larger(parent.whole.sums[k], 1e-300)
    return inverses


cdef inline void estimate_cuts(
    const Parent* parent, const uint32_t* entries, Py_ssize_t n, Statistics* left, Estimate* cuts,
    bint is_tabled,
) noexcept nogil:
    """Only one class's term changes as a row crosses."""
    cdef Parent own = parent[0]
    cdef const double* totals = own.whole.sums
    cdef const double* inverses = totals if is_tabled else invert_totals(parent)
    cdef double* sums = left.sums
    cdef double* terms = own.scratch
    cdef double moved = left.weight, total = 0, term, weight
    cdef Py_ssize_t k, at, i
    for k in range(own.n_sums):
        terms[k] = mixing(sums[k], totals[k], inverses[k], is_tabled)
        total += terms[k]
    for i in range(n):
        cuts[i].gain = mixing(moved, own.whole.weight, own.per_weight, is_tabled) - total
        cuts[i].left_weight, at = moved, entries[i] & POSITION
        k, weight = own.labels[at], 1 if is_tabled else row_weight(&own, at)
        sums[k] = term = sums[k] + weight
        term = mixing(term, totals[k], inverses[k], is_tabled)
        total += term - terms[k]
        terms[k] = term
        moved += weight
    left.weight = moved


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

    cdef void bound_blocks(
        self, const Parent* parent, Block* blocks, Py_ssize_t n, double to_beat
    ) noexcept nogil:
        # The left weight's term is concave, and lies under its tangent. With that in its place,
        # the gain is convex in each class's weight, so each class takes its better end of a block.
        cdef const double* totals = parent.whole.sums
        cdef const double* inverses = invert_totals(parent)
        cdef const Statistics* before
        cdef const Statistics* after
        cdef double* terms = parent.scratch
        cdef double whole = parent.whole.weight, total = 0, middle, slope, bound, term, rise
        cdef Py_ssize_t i, k
        for k in range(parent.n_sums):
            terms[k] = mixing(blocks.before.sums[k], totals[k], inverses[k], False)
            total += terms[k]
        for i in range(n):
            before, after = &blocks[i].before, &blocks[i + 1].before
            blocks[i].first_gain = mixing(before.weight, whole, parent.per_weight, False) - total
            middle = (before.weight + after.weight) / 2
            middle = larger(smaller(middle, whole * (1 - 1e-9)), whole * 1e-9)
            slope = log2(whole / middle - 1)
            bound = mixing(middle, whole, parent.per_weight, False) - total
            bound, total = bound + slope * (before.weight - middle), 0
            for k in range(parent.n_sums):
                term = mixing(after.sums[k], totals[k], inverses[k], False)
                rise = terms[k] - term + slope * (after.sums[k] - before.sums[k])
                bound += (rise + fabs(rise)) / 2
                terms[k], total = term, total + term
            blocks[i].bound = bound + ROUGHNESS * whole

    cdef double estimate_cuts(
        self, const Parent* parent, const uint32_t* entries, Py_ssize_t n, Statistics* left,
        Estimate* cuts,
    ) noexcept nogil:
        if not parent.is_weighted and parent.whole.weight < TABLE_SIZE:
            estimate_cuts(parent, entries, n, left, cuts, True)
            return 0
        estimate_cuts(parent, entries, n, left, cuts, False)
        return ROUGHNESS * parent.whole.weight
