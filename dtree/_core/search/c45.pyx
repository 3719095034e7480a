"""C4.5's conditions on a split, with J48's tolerances."""

from libc.stdint cimport int64_t, uint32_t

from dtree._core.numbers cimport larger, smaller
from dtree._core.objective.base cimport Statistics, row_weight
from dtree._core.records cimport POSITION
from dtree._core.search.rule cimport SplitRule
from dtree._core.search.state cimport Search, Segment, is_large_enough

cdef double EPSILON = 1e-6


cdef int64_t count_cuts_at_ends(
    const Search* s, const uint32_t* entries, Py_ssize_t n
) noexcept nogil:
    """Count the admissible cuts of a whole column. They form one stretch, so only its ends vary."""
    cdef Py_ssize_t first = 0, last = n, i
    cdef double before = 0, after = 0
    cdef uint32_t n_cuts = 0
    while not (first and is_large_enough(s, first, before)):
        if first == n - 1:
            return 0
        before += row_weight(&s.parent, entries[first] & POSITION)
        first += 1
    while last > first + 1:
        after += row_weight(&s.parent, entries[last - 1] & POSITION)
        if is_large_enough(s, last - 1, s.parent.whole.weight - after):
            break
        last -= 1
    for i in range(first, last):
        n_cuts += entries[i] >> 31
    return n_cuts


cdef int64_t count_cuts(const Search* s, const Segment* segments, Py_ssize_t n) noexcept nogil:
    """Count the cuts that leave enough on each side, which sets the MDL penalty of a threshold."""
    cdef int64_t n_cuts = 0, count = 0
    cdef double weight = 0
    cdef const Segment* segment
    cdef Py_ssize_t i, k
    if n == 1 and segments.entries != NULL:
        return count_cuts_at_ends(s, segments.entries, segments.statistics.count)
    for k in range(n):
        segment = &segments[k]
        if segment.entries == NULL:
            n_cuts += is_large_enough(s, count, weight)
            weight += segment.statistics.weight
        else:
            for i in range(segment.statistics.count):
                n_cuts += segment.entries[i] >> 31 & is_large_enough(s, count + i, weight)
                weight += row_weight(&s.parent, segment.entries[i] & POSITION)
        count += segment.statistics.count
    return n_cuts


cdef class C45Rule(SplitRule):
    """Two branches must each have `min_cases`. `n_classes` counts the declared classes."""

    cdef double min_weight, case_weight, n_classes

    def __init__(self, min_cases, case_weight, n_classes):
        self.min_weight, self.case_weight = min_cases * case_weight, case_weight
        self.n_classes = n_classes

    cdef bint admits_column(
        self, Search* s, const Segment* segments, Py_ssize_t n_segments
    ) noexcept nogil:
        # Each side needs a tenth of the mean class's weight, but never more than 25 cases.
        cdef double side = 0.1 * s.known.weight / self.n_classes, slack = EPSILON * self.case_weight
        if side - self.min_weight < slack:
            side = self.min_weight
        else:
            side = smaller(side, 25 * self.case_weight)
        # J48 counts rows here, whatever they weigh. A row of several cases counts as that many.
        if 2 * side - larger(s.known.count * self.case_weight, s.known.weight) > slack:
            return False
        s.min_weight = larger(s.min_child_weight, side - slack)
        s.margin = s.to_beat = EPSILON * s.node.weight
        s.n_cuts = count_cuts(s, segments, n_segments)
        return True

    cdef bint admits_branches(self, const Statistics* branches, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t n_heavy = 0, i
        for i in range(n):
            n_heavy += self.min_weight - branches[i].weight < EPSILON * self.case_weight
        return n_heavy >= 2
