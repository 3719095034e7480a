"""One threshold, drawn evenly from the range of a node's values, in place of the best."""

from libc.math cimport INFINITY

from dtree._core.numbers cimport larger, next_random, smaller
from dtree._core.objective.base cimport Statistics
from dtree._core.records cimport AT_MISSING, IS_MISSING, LABEL_SHIFT, POSITION
from dtree._core.search.runs cimport sum_entries
from dtree._core.search.state cimport add_statistics, begin_side, count_sides, left_gain, offer

cdef enum:
    LANES = 4


cdef double draw_threshold(const double* values, Py_ssize_t n, uint64_t seed) noexcept nogil:
    """Return a threshold from the lowest value up to the highest, or the only value."""
    cdef double lows[LANES]
    cdef double highs[LANES]
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i, lane
    for lane in range(LANES):
        lows[lane], highs[lane] = low, high
    for i in range(n // LANES):
        for lane in range(LANES):
            lows[lane] = smaller(values[i * LANES + lane], lows[lane])
            highs[lane] = larger(values[i * LANES + lane], highs[lane])
    for lane in range(LANES):
        low, high = smaller(lows[lane], low), larger(highs[lane], high)
    for i in range(n - n % LANES, n):
        low, high = smaller(values[i], low), larger(values[i], high)
    cdef double share = (next_random(&seed) >> 11) / <double> (1ULL << 53)
    cdef double threshold = low * (1 - share) + high * share
    return threshold if low <= threshold < high else low


cdef void offer_cut(Search* s, const Statistics* below) noexcept nogil:
    """Offer the known rows that are `below`, with the missing rows on either side."""
    cdef bint has_all = below.count + s.missing.count == s.node.count
    cdef int side
    s.margin, s.varies = s.tolerance, 0 < below.count < s.node.count
    for side in range(count_sides(s) if s.varies else 0):
        begin_side(s, side)
        add_statistics(&s.left, below, 1, s.parent.n_sums)
        offer(s, left_gain(s), 0, AT_MISSING if has_all else 0)


cdef void cut_values_at(
    Search* s, const double* values, double threshold, uint32_t* entries
) noexcept nogil:
    """Leave in `s.best` the cut of one value per row at a threshold, if it beats `s.to_beat`."""
    cdef Py_ssize_t n = s.node.count, n_below = 0, n_missing = 0, i
    cdef const int32_t* labels = s.parent.labels if s.parent.n_outputs == 1 else NULL
    cdef Statistics below = Statistics(0, 0, s.spare)
    for i in range(n):
        entries[n_below] = i | (0 if labels == NULL else (labels[i] & 1) << LABEL_SHIFT)
        n_below += values[i] <= threshold
        n_missing += values[i] != values[i]
    sum_entries(s, entries, n_below, &below)
    if n_missing:
        n_missing = 0
        for i in range(n):
            entries[n_missing] = i | (0 if labels == NULL else (labels[i] & 1) << LABEL_SHIFT)
            n_missing += values[i] != values[i]
        sum_entries(s, entries, n_missing, &s.missing)
    offer_cut(s, &below)


cdef double cut_cells_at_random(
    Search* s, Matrix matrix, Py_ssize_t column, const int32_t* rows, const uint32_t* entries,
    Py_ssize_t n, uint64_t seed,
) noexcept nogil:
    """Do the same for a sparse column's sorted entries, and return the threshold."""
    cdef Py_ssize_t n_sums = s.parent.n_sums, n_known = n, n_below = 0, high, middle
    cdef bint has_zeros = n < s.node.count
    cdef Statistics below = Statistics(0, 0, s.spare), above = Statistics(0, 0, s.spare + n_sums)
    cdef double ends[3]
    while n_known and entries[n_known - 1] & IS_MISSING:
        n_known -= 1
    ends[0] = matrix.value(rows[entries[0] & POSITION], column)
    ends[1] = matrix.value(rows[entries[max(n_known - 1, 0)] & POSITION], column)
    ends[2] = 0
    cdef double threshold = draw_threshold(ends, 2 + has_zeros, seed)
    high = n_known
    while n_below < high:
        middle = (n_below + high) >> 1
        if matrix.value(rows[entries[middle] & POSITION], column) <= threshold:
            n_below = middle + 1
        else:
            high = middle
    sum_entries(s, entries + n_known, n - n_known, &s.missing)
    if has_zeros and threshold >= 0:
        sum_entries(s, entries + n_below, n - n_below, &above)
        sum_entries(s, entries, 0, &below)
        add_statistics(&below, &s.node, 1, n_sums)
        add_statistics(&below, &above, -1, n_sums)
    else:
        sum_entries(s, entries, n_below, &below)
    offer_cut(s, &below)
    return threshold
