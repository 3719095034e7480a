"""The best split of a node's categories: a branch for each, or two sets of them."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t

from dtree._core.memory cimport reserve
from dtree._core.objective.base cimport Objective, Statistics, gain_of_scores
from dtree._core.search.categories cimport principal_direction, project
from dtree._core.search.rule cimport SplitRule
from dtree._core.search.scan cimport divide_known_rows, scan_index, scan_segments
from dtree._core.search.state cimport (
    Segment,
    add_statistics,
    begin_side,
    copy_statistics,
    heavier_branch,
    is_large_enough,
    left_gain,
    needs_rescan,
    offer,
    split_information,
)
from dtree._core.table.sorting cimport Item, sort_entries, sort_items
from dtree._core.tree.route cimport FRACTIONAL

cdef enum:
    MAX_EXHAUSTIVE = 10  # categories, for all subsets to be tried


cdef double multiway_gain(const Search* s, const Statistics* branches, Py_ssize_t n) noexcept nogil:
    cdef double scores = 0
    cdef Py_ssize_t i
    for i in range(n):
        scores += (<Objective> s.objective).branch_score(
            &s.parent, branches[i].sums, branches[i].weight, False
        )
    return gain_of_scores(&s.parent, scores)


cdef void split_multiway(Search* s, Categories* found, Split* split) noexcept nogil:
    """Give each category a branch. Rows with a missing value go down all of them."""
    cdef Py_ssize_t n_known = found.n - found.has_missing, i
    if found.has_missing:
        copy_statistics(&s.missing, &found.statistics[n_known], s.parent.n_sums)
    if n_known < 2 or not divide_known_rows(s):
        return
    if s.rule != NULL and not (<SplitRule> s.rule).admits_branches(found.statistics, n_known):
        return
    for i in range(found.n):
        if i < n_known and found.statistics[i].weight < s.min_weight:
            return
        found.branches[i] = i
    split.split_info = split_information(s, found.statistics, n_known)
    split.score = split.gain = multiway_gain(s, found.statistics, n_known)
    split.n_children, split.n_categories, split.missing_branch = n_known, n_known, FRACTIONAL


cdef int try_all_subsets(Search* s, Categories* found) except -1 nogil:
    """Visit the subsets in Gray-code order, so that each differs from the last by one category."""
    cdef Py_ssize_t step, i
    cdef int32_t subset
    cdef double* gains = NULL
    if not (<Objective> s.objective).has_sums:
        gains = <double*> reserve(&s.scratch.cuts, 8 << (found.n - 1))
        (<Objective> s.objective).rate_subsets(
            &s.parent, found.number_of_row, found.n, gains, &s.scratch.objective
        )
    while True:
        begin_side(s, False)
        subset = 0
        for step in range(1, 1 << (found.n - 1)):
            i = 0
            while not step >> i & 1:
                i += 1
            subset ^= 1 << i
            add_statistics(
                &s.left, &found.statistics[i], 1 if subset >> i & 1 else -1, s.parent.n_sums
            )
            if gains == NULL:
                offer(s, left_gain(s), subset, -1)
            elif is_large_enough(s, s.left.count, s.left.weight):
                offer(s, gains[subset], subset, -1)
        if not needs_rescan(s):
            break
    for i in range(found.n if s.best.high_at < 0 <= s.best.gain else 0):
        found.branches[i] = not s.best.low_at >> i & 1
    return 0


cdef double cut_by_means(Search* s, Categories* found) except? -2 nogil:
    """Order the categories by their means along one direction, and cut that order.

    Return the highest gain of any cut in the order, were there no limits on its sides.
    """
    cdef Py_ssize_t n = found.n, n_sums = s.parent.n_sums, i
    cdef Item* items = <Item*> reserve(&s.scratch.items, 2 * n * sizeof(Item))
    cdef Segment* segments = <Segment*> reserve(&s.scratch.segments, n * sizeof(Segment))
    cdef double mean, unlimited = -1
    cdef double* values
    cdef uint32_t* entries
    principal_direction(s, found.statistics, n, s.over)
    for i in range(n):
        mean = project(found.statistics[i].sums, s.over, n_sums) / found.statistics[i].weight
        items[i] = Item(mean if mean == mean else 0, i)
    sort_items(items, items + n, n)
    for i in range(n):
        segments[i] = Segment(NULL, found.statistics[items[i].id], i, i, False)
        found.branches[items[i].id] = i
    if (<Objective> s.objective).has_sums:
        scan_segments(s, segments, n)
    else:
        values = <double*> reserve(&s.scratch.values, 8 * s.node.count)
        entries = <uint32_t*> reserve(&s.scratch.entries, 4 * s.node.count)
        for i in range(s.node.count):
            values[i] = found.branches[found.number_of_row[i]]
        sort_entries(values, NULL, s.node.count, NULL, entries, &s.scratch.items)
        scan_index(s, entries, s.node.count, 0)
        if s.best.gain >= 0:
            s.best.low_at = <int32_t> values[s.best.low_at]
    for i in range(n):
        found.branches[i] = found.branches[i] > s.best.low_at
    if n > MAX_EXHAUSTIVE:
        return unlimited
    begin_side(s, False)
    cdef Statistics sides[2]
    sides[1].sums = s.spare
    for i in range(n - 1):
        add_statistics(&s.left, &segments[i].statistics, 1, n_sums)
        if left_gain(s) == -INFINITY:
            copy_statistics(&sides[1], &s.node, n_sums)
            add_statistics(&sides[1], &s.left, -1, n_sums)
            sides[0] = s.left
            unlimited = max(unlimited, multiway_gain(s, sides, 2))
    return unlimited


cdef int split_into_subsets(
    Search* s, Categories* found, double penalty, double to_beat, Split* split
) except -1 nogil:
    """Put the best two sets in `split` if, less the penalty, they beat its score and `to_beat`.

    With one sum, the best sets are a cut of the categories in the order of their means (Breiman
    et al., 1984), unless a limit forbids that cut.
    """
    cdef bint has_sums = (<Objective> s.objective).has_sums
    cdef double unlimited, needed = max(to_beat, split.score) + penalty
    if has_sums and needed > 0:  # no two sets gain more than a branch for each category
        if multiway_gain(s, found.statistics, found.n) + s.tolerance < needed:
            return 0
    if found.n <= MAX_EXHAUSTIVE and not (s.has_one_sum and has_sums):
        try_all_subsets(s, found)
    else:
        unlimited = cut_by_means(s, found)
        if unlimited > s.best.gain + s.tolerance:
            s.to_beat = s.best.gain + 2 * s.tolerance
            try_all_subsets(s, found)
    if s.best.gain >= 0 and s.best.gain - penalty > split.score:
        split.gain, split.score, split.n_children = s.best.gain, s.best.gain - penalty, 2
        split.n_categories = found.n - found.has_missing
        split.missing_branch = (
            found.branches[found.n - 1] if found.has_missing else heavier_branch(s)
        )
        return 1
    return 0
