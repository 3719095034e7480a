"""Ruling out the bins that cannot hold a node's best cut.

The best cut at a bin's edge bounds the node's gain from below. The sums on either side of a bin
bound the gain of every cut inside it from above. Groups of bins are tried first, then the bins of
the groups that survive.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int8_t
from libc.string cimport memcpy

from dtree._core.memory cimport reserve
from dtree._core.numbers cimport larger, smaller
from dtree._core.objective.base cimport Objective, Statistics, bound_classes
from dtree._core.search.histogram cimport bin_statistics, from_bin
from dtree._core.search.responses cimport ManyClasses, OneTarget, TwoClasses
from dtree._core.search.state cimport begin_column, left_gain, may_gain
from dtree._core.table.prepared cimport count_bins
from dtree._core.vector.dispatch cimport loops

ctypedef fused response_t:
    TwoClasses
    OneTarget
    ManyClasses

cdef enum:
    GROUP = 8
    FEW_BINS = 24  # a column with no more is not grouped

# The part of the node's loss that rounding in subtracted sums can never reach.
cdef double MARGIN = 1e-7


cdef int begin_screen(Problem problem, Search* s, Screen* screen) except -1 nogil:
    screen.gain, screen.to_beat, screen.n_candidates = -INFINITY, -INFINITY, 0
    screen.candidates = <Candidate*> reserve(
        &s.scratch.candidates, 2 * problem.layout.n_coded_bins * sizeof(Candidate)
    )
    screen.starts = <int64_t*> reserve(&s.scratch.candidate_starts, 16 * problem.layout.n_coded)
    return 0


cdef inline Statistics side_at(Histogram sums, Py_ssize_t line, response_t* r) noexcept nogil:
    if response_t is OneTarget:
        sums = Histogram(sums.bins, 1, 4, 1, 2)  # constants fold into the addresses
    elif response_t is TwoClasses:
        sums.n_sums, sums.weight_at = 2, 0
    return bin_statistics(sums, line)


cdef inline bint may_reach(
    Search* s, double to_beat, Statistics side, response_t* r
) noexcept nogil:
    if response_t is ManyClasses:
        return True
    else:
        return may_gain(s, side.weight, side.sums[0 if response_t is OneTarget else 1], to_beat)


cdef inline void try_edges(
    Search* s, Screen* screen, Histogram sums, Py_ssize_t n_edges, response_t* r
) noexcept nogil:
    """Raise the best gain so far by the cuts whose left sides follow the first line of `sums`."""
    cdef Statistics own = s.left, side
    cdef Py_ssize_t edge
    for edge in range(1, n_edges + 1):
        side = side_at(sums, edge, r)
        if may_reach(s, screen.gain, side, r):
            s.left = side
            screen.gain = larger(left_gain(s), screen.gain)
    s.left = own
    screen.to_beat = screen.gain - MARGIN * s.parent.loss - 4 * s.tolerance


cdef inline double gain_of(Search* s, const double* sums, double weight) noexcept nogil:
    return (<Objective> s.objective).gain(&s.parent, sums, weight)


cdef inline double bound_at(
    Search* s, double to_beat, Statistics side, response_t* r
) noexcept nogil:
    if 0 < side.count < s.node.count and may_reach(s, to_beat, side, r):
        return gain_of(s, side.sums, side.weight)
    return -INFINITY


cdef inline double bound_two_classes(
    Search* s, double to_beat, Statistics before, Statistics after
) noexcept nogil:
    """Gain is convex in the two class weights, so it peaks at a corner of their range."""
    cdef double corner[2]
    cdef double bound = -INFINITY
    cdef Py_ssize_t k
    for k in range(4):
        corner[0] = after.sums[0] if k & 1 else before.sums[0]
        corner[1] = after.sums[1] if k & 2 else before.sums[1]
        if may_gain(s, corner[0] + corner[1], corner[1], to_beat):
            bound = larger(gain_of(s, corner, corner[0] + corner[1]), bound)
    return bound


cdef inline double bound_one_target(
    Search* s, double to_beat, Statistics before, Statistics after
) noexcept nogil:
    """By Cauchy-Schwarz, the running sum strays from its chord by what the squares allow."""
    cdef double whole = s.node.weight, mean = s.node.sums[0] * s.parent.per_weight
    cdef double first = before.weight if before.count else 0, weight = after.weight - before.weight
    cdef double last = after.weight if after.count < s.node.count else whole
    cdef double start = before.sums[0] - mean * first, end = after.sums[0] - mean * last
    cdef double rise = after.sums[0] - before.sums[0]
    cdef double squares = after.sums[3] - before.sums[3] + 1e-9 * after.sums[3]
    cdef double stray = sqrt(larger(weight * squares - rise * rise, 0)) / 2
    cdef double reach = larger(fabs(start), fabs(end)) + stray
    cdef double room_at_start = first * (whole - first), room_at_end = last * (whole - last)
    if reach * reach < to_beat * s.parent.gain_scale * smaller(room_at_start, room_at_end):
        return -INFINITY
    if not weight > 0:
        return INFINITY
    # Unlike the quick test above, this form stays finite at the ends of the column.
    cdef double chord = whole * larger(
        start * start / room_at_start if room_at_start > 0 else 0,
        end * end / room_at_end if room_at_end > 0 else 0,
    )
    cdef double share = weight / (4 * larger(first, 0) + weight)
    share = smaller(share + weight / (4 * larger(whole - last, 0) + weight), 1)
    reach = sqrt(chord) + 2 * stray * sqrt(share / weight)
    cdef double bound = reach * reach * s.parent.per_weight / s.parent.gain_scale
    if bound < to_beat or not (first > 0 and last < whole):
        return bound if bound == bound else INFINITY
    s.over[0], s.under[0] = larger(start, end) + stray, stray - smaller(start, end)
    return smaller(
        bound, (<Objective> s.objective).upper_bound(&s.parent, s.over, s.under, first, last)
    )


cdef inline double bound_many_classes(
    Search* s, double to_beat, Statistics before, Statistics after
) noexcept nogil:
    cdef Py_ssize_t n_sums = s.parent.n_sums, k
    cdef double first = before.weight, last = after.weight, rest = s.node.weight - last
    cdef double bound = INFINITY
    if before.count and after.count < s.node.count:
        bound = bound_classes(<Objective> s.objective, &s.parent, &before, &after)
    if bound < to_beat or smaller(first, rest) > 4 * (last - first) or s.parent.n_outputs > 1:
        return bound
    # Near an end of the column it is tighter to suppose that the bin's rows have no loss at all.
    for k in range(n_sums):
        s.over[k] = s.node.sums[k] - after.sums[k]
    return smaller(
        s.parent.loss
        - first * (<Objective> s.objective).impurity_of(before.sums, 1, n_sums)
        - rest * (<Objective> s.objective).impurity_of(s.over, 1, n_sums),
        bound,
    )


cdef inline double bound_many_targets(
    Search* s, Statistics before, Statistics after
) noexcept nogil:
    """Each output strays as one target does, by at most what the squares of all outputs allow."""
    cdef Py_ssize_t n_sums = s.parent.n_sums, k
    cdef double first = before.weight, last = after.weight, mean, start, end
    if not (before.count and after.count < s.node.count and 0 < first < last < s.node.weight):
        return INFINITY
    cdef double squares = after.sums[n_sums + 2] * (1 + 1e-9) - before.sums[n_sums + 2]
    cdef double spread = (last - first) * squares
    for k in range(n_sums):
        spread -= (after.sums[k] - before.sums[k]) * (after.sums[k] - before.sums[k])
    cdef double stray = sqrt(larger(spread, 0)) / 2
    for k in range(n_sums):
        mean = s.node.sums[k] * s.parent.per_weight
        start, end = before.sums[k] - mean * first, after.sums[k] - mean * last
        s.over[k], s.under[k] = larger(start, end) + stray, stray - smaller(start, end)
    return (<Objective> s.objective).upper_bound(&s.parent, s.over, s.under, first, last)


cdef inline double bound_between(
    Search* s, double to_beat, Histogram sums, Py_ssize_t line, bint is_mixed, response_t* r
) noexcept nogil:
    """Bound the gain of the cuts from one line of `sums` to the next, both included."""
    cdef Statistics before = side_at(sums, line, r), after = side_at(sums, line + 1, r)
    cdef double min_weight = s.min_weight - 1e-9 * s.node.weight
    if (
        after.count == before.count
        or min(after.count, s.node.count - before.count) < s.min_count
        or smaller(after.weight, s.node.weight - before.weight) < min_weight
    ):
        return -INFINITY
    if not is_mixed:
        return larger(bound_at(s, to_beat, before, r), bound_at(s, to_beat, after, r))
    if response_t is TwoClasses:
        return bound_two_classes(s, to_beat, before, after)
    elif response_t is OneTarget:
        return bound_one_target(s, to_beat, before, after)
    elif s.has_classes:
        return bound_many_classes(s, to_beat, before, after)
    else:
        return bound_many_targets(s, before, after)


cdef inline void list_bins(
    Search* s, Screen* screen, Histogram column, const unsigned char* is_mixed, Py_ssize_t first,
    Py_ssize_t n_bins, Histogram sums, response_t* r,
) noexcept nogil:
    """List the survivors among some bins from `first` on, given their running sums."""
    cdef double bound
    cdef int64_t count
    cdef Py_ssize_t i
    for i in range(n_bins):
        bound = bound_between(s, screen.to_beat, sums, i, is_mixed[first + i], r)
        if not (bound < screen.to_beat or bound == -INFINITY):
            count = side_at(column, first + i, r).count if is_mixed[first + i] else 0
            screen.candidates[screen.n_candidates] = Candidate(bound, first + i, count)
            screen.n_candidates += 1


cdef inline void find_candidates(
    Problem problem, Search* s, Screen* screen, Histogram column, Py_ssize_t place,
    Histogram groups, Histogram bins, response_t* r,
) noexcept nogil:
    """List a column's surviving bins, given the running sums of its groups. `bins` is scratch."""
    cdef Py_ssize_t n_bins = count_bins(problem.layout, place) - 1, group, first, size
    cdef const unsigned char* is_mixed = problem.layout.is_mixed + problem.layout.bin_starts[place]
    cdef double bound
    if n_bins <= FEW_BINS:
        list_bins(s, screen, column, is_mixed, 0, n_bins, groups, r)
        return
    for group in range((n_bins + GROUP - 1) // GROUP):
        bound = bound_between(s, screen.to_beat, groups, group, True, r)
        if not (bound < screen.to_beat or bound == -INFINITY):
            first = group * GROUP
            size = min(n_bins - first, GROUP)
            memcpy(bins.bins, from_bin(groups, group).bins, 8 * bins.stride)
            loops.accumulate(from_bin(column, first).bins, size, 1, bins.stride, bins.bins)
            try_edges(s, screen, bins, size - 1, r)
            list_bins(s, screen, column, is_mixed, first, size, bins, r)


cdef int screen_as(
    Problem problem, Search* s, Screen* screen, Histogram histogram, Py_ssize_t first,
    Py_ssize_t stop, response_t* r,
) except -1 nogil:
    cdef const int64_t* starts = problem.layout.bin_starts
    cdef Py_ssize_t stride = histogram.stride, place, n_bins, n_groups, size, side, sweep, k
    cdef Py_ssize_t n_lines = 2 * (starts[stop] - starts[first])
    cdef const int8_t* monotonic = problem.monotonic
    cdef Histogram column, groups = histogram, bins = histogram
    bins.bins = <double*> reserve(&s.scratch.running_sums, 8 * stride * (n_lines + GROUP + 1))
    begin_column(s, -1, 0)
    for sweep in range(2):  # all columns raise the gain to beat before any is bounded
        groups = from_bin(bins, GROUP + 1)
        for place in range(first, stop):
            column = from_bin(histogram, starts[place] - starts[first])
            n_bins = count_bins(problem.layout, place) - 1
            size = 1 if n_bins <= FEW_BINS else GROUP
            n_groups = n_bins if size == 1 else (n_bins + GROUP - 1) // GROUP
            s.monotonic = 0 if monotonic == NULL else monotonic[problem.layout.column_at[place]]
            screen.starts[2 * place] = screen.n_candidates
            if s.is_fractional and side_at(column, n_bins, r).count:
                screen.gain = screen.to_beat = INFINITY
            for side in range(1 + (side_at(column, n_bins, r).count > 0)):
                if sweep:
                    find_candidates(problem, s, screen, column, place, groups, bins, r)
                else:
                    for k in range(stride):  # on the second side, missing values go left
                        groups.bins[k] = side * column.bins[n_bins * stride + k]
                    loops.accumulate(column.bins, n_bins, size, stride, groups.bins)
                    try_edges(s, screen, groups, n_groups, r)
                groups = from_bin(groups, n_groups + 1)
            screen.starts[2 * place + 1] = screen.n_candidates
    return 0


cdef int screen_columns(
    Problem problem, Search* s, Screen* screen, Histogram histogram, Py_ssize_t first,
    Py_ssize_t stop,
) except -1 nogil:
    """Add to the screen the ordered columns at a span of places, whose bins start `histogram`."""
    if s.has_one_sum and not s.has_classes:
        return screen_as(problem, s, screen, histogram, first, stop, <OneTarget*> NULL)
    if s.has_one_sum:
        return screen_as(problem, s, screen, histogram, first, stop, <TwoClasses*> NULL)
    # The loops for many classes take any sums, and so serve several outputs too.
    return screen_as(problem, s, screen, histogram, first, stop, <ManyClasses*> NULL)
