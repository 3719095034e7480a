# Approximate gains of every cut of several columns at once, for the search of `optimize/`.
# A cumulative histogram has a line of `LANES` columns for each bin. Like `loops.pxd`, this is
# compiled twice, and both builds round alike.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from dtree._core.vector.loops cimport ENTROPY, LANE_BLOCK, LANES, ONE_AS_BITS, SQUARES, Rating


cdef inline float at_least(float value, float least) noexcept nogil:
    return value if value > least else least


cdef inline bint has_class(const Rating* rating, Py_ssize_t k) noexcept nogil:
    # The second test always holds. It stops GCC from unrolling and jamming the loop over the
    # classes, which would keep the inner loop from being vectorised.
    return k < rating.n_sums and rating.totals[k] > 0


cdef inline float rough_xlogx(float x) noexcept nogil:
    """Return x log2(x) to within 2e-5 x, from the exponent and a polynomial in the mantissa."""
    cdef int32_t bits, exponent
    cdef float m
    memcpy(&bits, &x, 4)
    exponent, bits = (bits >> 23) - 127, bits & 0x7FFFFF | ONE_AS_BITS
    memcpy(&m, &bits, 4)
    m -= <float> 1
    return x * (<float> exponent + m * (<float> 1.4419656 + m * (<float> -0.7096632 + m * (
        <float> 0.4175970 + m * (<float> -0.1962708 + m * <float> 0.0463858)
    ))))


cdef inline void score_squares(
    const Rating* rating, Py_ssize_t first, float* left, float* scores
) noexcept nogil:
    cdef const float* weights = rating.sums[0] + first
    cdef const float* sums = rating.sums[1] + first
    cdef float whole = rating.weight, mean = rating.totals[1] / whole, deviation
    cdef Py_ssize_t i
    for i in range(LANE_BLOCK):
        left[i], deviation = weights[i], sums[i] - mean * weights[i]
        scores[i] = deviation * deviation * whole / (left[i] * (whole - left[i]))


cdef inline void score_entropy(
    const Rating* rating, Py_ssize_t first, float* left, float* scores
) noexcept nogil:
    cdef const float* sums = rating.sums[0] + first
    cdef float total = rating.totals[0]
    cdef Py_ssize_t k = 1, i
    for i in range(LANE_BLOCK):
        left[i], scores[i] = sums[i], rough_xlogx(abs(sums[i])) + rough_xlogx(abs(total - sums[i]))
    while has_class(rating, k):
        sums, total, k = rating.sums[k] + first, rating.totals[k], k + 1
        for i in range(LANE_BLOCK):
            left[i] += sums[i]
            scores[i] += rough_xlogx(abs(sums[i])) + rough_xlogx(abs(total - sums[i]))
    total = rating.weight
    for i in range(LANE_BLOCK):
        scores[i] -= rough_xlogx(abs(left[i])) + rough_xlogx(abs(total - left[i]))


cdef inline void score_classes(
    const Rating* rating, Py_ssize_t first, float* left, float* scores
) noexcept nogil:
    """Score the weight that each side's largest class has, and the sides' Gini purity."""
    cdef float left_squares[LANE_BLOCK]
    cdef float right_squares[LANE_BLOCK]
    cdef float left_most[LANE_BLOCK]
    cdef float right_most[LANE_BLOCK]
    cdef const float* sums = rating.sums[0] + first
    cdef float total = rating.totals[0], weight = rating.weight, factor = rating.error_factor
    cdef float own, other
    cdef Py_ssize_t k = 1, i
    for i in range(LANE_BLOCK):
        own, other = sums[i], total - sums[i]
        left[i], left_most[i], right_most[i] = own, own, other
        left_squares[i], right_squares[i] = own * own, other * other
    while has_class(rating, k):
        sums, total, k = rating.sums[k] + first, rating.totals[k], k + 1
        for i in range(LANE_BLOCK):
            own, other = sums[i], total - sums[i]
            left[i] += own
            left_squares[i] += own * own
            right_squares[i] += other * other
            left_most[i] = at_least(left_most[i], own)
            right_most[i] = at_least(right_most[i], other)
    for i in range(LANE_BLOCK):
        own, other = left[i], weight - left[i]
        scores[i] = factor * (left_most[i] + right_most[i]) + (
            (left_squares[i] * other + right_squares[i] * own) / (own * other)
        )


cdef inline void rate_lanes(
    const Rating* rating, Py_ssize_t start, Py_ssize_t stop, float* best, int32_t* best_bins
) noexcept nogil:
    """Find each lane's highest score, and its lowest bin with that score, in a span of cells."""
    cdef float left[LANE_BLOCK]
    cdef float scores[LANE_BLOCK]
    cdef float peaks[LANE_BLOCK]
    cdef int32_t places[LANE_BLOCK]
    cdef float min_weight = rating.min_weight, most_weight = rating.weight - min_weight
    cdef float min_count = rating.min_count, most_count = rating.count - min_count
    cdef float barred = -1e30, score
    cdef const float* counts
    cdef int32_t place = 0, is_better
    cdef Py_ssize_t i, line, lane
    for i in range(LANE_BLOCK):
        peaks[i], places[i] = barred, 0
    while start + place < stop:
        if rating.criterion == SQUARES:
            score_squares(rating, start + place, left, scores)
        elif rating.criterion == ENTROPY:
            score_entropy(rating, start + place, left, scores)
        else:
            score_classes(rating, start + place, left, scores)
        if rating.counts != NULL:
            counts = rating.counts + start + place
            for i in range(LANE_BLOCK):
                is_better = (counts[i] >= min_count) & (counts[i] <= most_count)
                scores[i] = scores[i] if is_better else barred
        for i in range(LANE_BLOCK):
            is_better = (left[i] >= min_weight) & (left[i] <= most_weight)
            score = scores[i] if is_better else barred
            places[i] = max(places[i], place & -<int32_t> (score > peaks[i]))
            peaks[i] = at_least(score, peaks[i])
        place += LANE_BLOCK
    for lane in range(LANES):
        score, place = peaks[lane], places[lane] + lane
        for line in range(1, LANE_BLOCK // LANES):
            i = line * LANES + lane
            if peaks[i] > score or (peaks[i] == score and places[i] + i < place):
                score, place = peaks[i], places[i] + i
        best[lane], best_bins[lane] = score, place // LANES
