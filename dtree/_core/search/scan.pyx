"""The best cut of an ordered column, from sorted rows, sums by bin, or some of each."""

from libc.stdint cimport int32_t

from dtree._core.memory cimport reserve
from dtree._core.objective.base cimport Objective, OrderedCut, row_weight, set_whole
from dtree._core.records cimport AT_MISSING, AT_ZERO, IS_MISSING, NEW_VALUE, POSITION
from dtree._core.search.rule cimport SplitRule
from dtree._core.search.runs cimport scan_run, sum_entries
from dtree._core.search.state cimport (
    add_statistics,
    begin_side,
    copy_statistics,
    count_sides,
    is_large_enough,
    is_monotonic,
    left_gain,
    may_gain,
    needs_rescan,
    offer,
)


cdef bint divide_known_rows(Search* s) noexcept nogil:
    """Under fractional instances, make the known rows the parent. Return whether there are any."""
    if s.is_fractional:
        copy_statistics(&s.known, &s.node, s.parent.n_sums)
        if s.missing.count:
            add_statistics(&s.known, &s.missing, -1, s.parent.n_sums)
        if not s.known.weight > 0:
            return False
        set_whole(<Objective> s.objective, &s.parent, s.known)
    return s.missing.count < s.node.count


cdef inline void offer_between(Search* s, int32_t low_at, int32_t high_at) noexcept nogil:
    if not s.has_one_sum or may_gain(s, s.left.weight, s.left.sums[s.parent.n_sums - 1], s.to_beat):
        offer(s, left_gain(s), low_at, high_at)


cdef int scan_segments(Search* s, const Segment* segments, Py_ssize_t n) except -1 nogil:
    """Leave in `s.best` the best cut that beats `s.to_beat`. `s.missing` has the other rows."""
    cdef const Segment* segment
    cdef Py_ssize_t side, i
    s.varies = n + (s.missing.count > 0) > 1
    if not divide_known_rows(s):
        return 0
    if s.rule != NULL and not (<SplitRule> s.rule).admits_column(s, segments, n):
        return 0
    while True:
        for side in range(count_sides(s)):
            begin_side(s, side)
            for i in range(n):
                segment = &segments[i]
                if i and not (segment.is_ruled_out or segments[i - 1].is_ruled_out):
                    offer_between(s, segments[i - 1].last_at, segment.first_at)
                if segment.entries == NULL:
                    add_statistics(&s.left, &segment.statistics, 1, s.parent.n_sums)
                else:
                    scan_run(s, segment.entries, segment.statistics.count)
            if side == 0 and count_sides(s) == 2 and not segments[n - 1].is_ruled_out:
                offer_between(s, segments[n - 1].last_at, AT_MISSING)
        if not needs_rescan(s):
            return 0


cdef int scan_rated_cuts(Search* s, const uint32_t* entries, Py_ssize_t n_known) except -1 nogil:
    """Do as `scan_segments` for an objective that rates all cuts of the rows at once."""
    cdef Py_ssize_t n = s.node.count, n_first, side, i
    cdef OrderedCut* cuts = <OrderedCut*> reserve(
        &s.scratch.cuts, (n + 1) * (sizeof(OrderedCut) + 4)
    )
    cdef int32_t* order = <int32_t*> (cuts + n + 1)
    cdef bint is_last
    s.missing.count, s.varies = n - n_known, False
    while n_known:
        for side in range(count_sides(s)):
            s.missing_left, s.left.weight, n_first = side, 0, n - n_known if side else 0
            for i in range(n):
                order[i] = entries[i - n_first if i >= n_first else n_known + i] & POSITION
            (<Objective> s.objective).rate_cuts(&s.parent, order, cuts, &s.scratch.objective)
            for i in range(1, min(n, n_first + n_known + 1)):
                s.left.weight += row_weight(&s.parent, order[i - 1])
                is_last = i - n_first == n_known
                if i > n_first and (is_last or entries[i - n_first] & NEW_VALUE):
                    s.varies = True
                    if cuts[i].gain > s.to_beat and is_large_enough(s, i, s.left.weight) and (
                        not s.monotonic or is_monotonic(
                            s,
                            s.parent.centres[0] + cuts[i].left_value,
                            s.parent.centres[0] + cuts[i].right_value,
                        )
                    ):
                        offer(s, cuts[i].gain, order[i - 1], AT_MISSING if is_last else order[i])
        if not needs_rescan(s):
            break
    return 0


cdef inline Py_ssize_t add_run(
    Segment* segments, Py_ssize_t n_segments, const uint32_t* entries, Py_ssize_t n
) noexcept nogil:
    if n:
        segments[n_segments] = Segment(
            entries, Statistics(n, 0, NULL), entries[0] & POSITION, entries[n - 1] & POSITION, False
        )
    return n_segments + (n > 0)


cdef int scan_index(
    Search* s, const uint32_t* entries, Py_ssize_t n, Py_ssize_t n_negative
) except -1 nogil:
    """Scan a presorted index. Rows with no entry are zeros, after the first `n_negative`."""
    cdef Py_ssize_t n_sums = s.parent.n_sums, n_known = n, n_segments = 0
    cdef Segment segments[3]
    cdef Statistics stored = Statistics(0, 0, s.spare), zeros = Statistics(0, 0, s.spare + n_sums)
    cdef Py_ssize_t low = 0 if n and entries[n - 1] & IS_MISSING else n, middle
    while low < n_known:
        middle = (low + n_known) >> 1
        if entries[middle] & IS_MISSING:
            n_known = middle
        else:
            low = middle + 1
    if not (<Objective> s.objective).has_sums:
        return scan_rated_cuts(s, entries, n_known)
    if n_known < n:
        sum_entries(s, entries + n_known, n - n_known, &s.missing)
    if n < s.node.count:
        sum_entries(s, entries, n, &stored)
        copy_statistics(&zeros, &s.node, n_sums)
        add_statistics(&zeros, &stored, -1, n_sums)
        n_segments = add_run(segments, 0, entries, n_negative) + 1
        segments[n_segments - 1] = Segment(NULL, zeros, AT_ZERO, AT_ZERO, False)
        entries, n_known = entries + n_negative, n_known - n_negative
    return scan_segments(s, segments, add_run(segments, n_segments, entries, n_known))
