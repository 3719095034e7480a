"""The best cut under absolute error, in linear time.

The node's targets are already in order. Rows are deleted one by one from a linked list of them,
while a pointer follows the median, which gives the loss of every prefix and every suffix.
"""

from libc.stdint cimport int32_t

from dtree._core.criteria cimport larger, smaller
from dtree._core.memory cimport prefetch, reserve
from dtree._core.records cimport AT_MISSING, NEW_VALUE, POSITION
from dtree._core.search cimport count_sides, is_large_enough, is_monotonic, look_again, offer


cdef struct Link:
    double target
    double weight
    int32_t below  # -1 at the ends
    int32_t above
    int32_t rank


cdef struct Side:
    double loss
    double median


cdef void link_targets(const Search* s, Py_ssize_t output, Link* links) noexcept nogil:
    cdef const uint32_t* order = s.target_order + output * s.target_order_stride
    cdef Py_ssize_t n = s.node.count, rank, at
    for rank in range(n):
        at = order[rank] & POSITION
        links[at] = Link(
            s.targets[at * s.criterion.n_outputs + output] - s.centres[output],
            1 if s.weights == NULL else s.weights[at],
            <int32_t> (order[rank - 1] & POSITION) if rank else -1,
            <int32_t> (order[rank + 1] & POSITION) if rank + 1 < n else -1,
            rank,
        )


cdef inline double mid_median(
    const Link* links, const Link* median, double weight_below, double weight
) noexcept nogil:
    """What a leaf would predict: halfway, if two targets share the middle."""
    if median.below >= 0 and 2 * weight_below >= weight * (1 - 1e-13):
        return median.target / 2 + links[median.below].target / 2
    if median.above >= 0 and 2 * (weight_below + median.weight) <= weight * (1 + 1e-13):
        return median.target / 2 + links[median.above].target / 2
    return median.target


cdef void add_losses(
    const Search* s, Py_ssize_t output, const int32_t* leaving, Py_ssize_t step, Link* links,
    Side* sides,
) noexcept nogil:
    """Before each row leaves, add the loss of those that remain. Both arrays advance by `step`."""
    cdef Py_ssize_t n = s.node.count, i
    cdef double weight = 0, total = 0, weight_below = 0, total_below = 0, is_below
    cdef Link* median = links + (s.target_order[output * s.target_order_stride] & POSITION)
    cdef Link* row
    link_targets(s, output, links)
    for i in range(n):
        weight += links[i].weight
        total += links[i].weight * links[i].target
    for i in range(n):
        while 2 * weight_below > weight and median.below >= 0:
            median = links + median.below
            weight_below -= median.weight
            total_below -= median.weight * median.target
        while 2 * (weight_below + median.weight) < weight and median.above >= 0:
            weight_below += median.weight
            total_below += median.weight * median.target
            median = links + median.above
        sides.loss += total - 2 * total_below + median.target * (2 * weight_below - weight)
        if s.monotonic:
            sides.median = s.centres[output] + mid_median(links, median, weight_below, weight)
        if i + 1 == n:
            return
        if i + 8 < n:
            prefetch(links + leaving[8 * step])
        row = links + leaving[0]
        if row == median:
            if row.above >= 0:
                median = links + row.above
            else:
                median = links + row.below
                weight_below -= median.weight
                total_below -= median.weight * median.target
        else:
            is_below = row.rank < median.rank
            weight_below -= is_below * row.weight
            total_below -= is_below * row.weight * row.target
        weight -= row.weight
        total -= row.weight * row.target
        if row.below >= 0:
            links[row.below].above = row.above
        if row.above >= 0:
            links[row.above].below = row.below
        leaving += step
        sides += step


cdef int scan_medians(Search* s, const uint32_t* entries, Py_ssize_t n_known) except -1 nogil:
    cdef Py_ssize_t n = s.node.count, n_first, side, output, i
    cdef Link* links = <Link*> reserve(&s.medians, n * (sizeof(Link) + 2 * sizeof(Side) + 4))
    cdef Side* prefixes = <Side*> (links + n)  # [i] is of the rows up to and with i
    cdef Side* suffixes = prefixes + n  # [i] is of the rows from i on
    cdef int32_t* rows = <int32_t*> (suffixes + n)
    cdef double gain
    while True:
        for side in range(count_sides(s)):
            s.missing_left = side
            n_first = n - n_known if side else 0
            for i in range(n):
                rows[i] = entries[i - n_first if i >= n_first else n_known + i] & POSITION
                prefixes[i].loss = suffixes[i].loss = 0
            for output in range(s.criterion.n_outputs):
                add_losses(s, output, rows, 1, links, suffixes)
                add_losses(s, output, rows + n - 1, -1, links, prefixes + n - 1)
            s.left.weight = 0
            for i in range(1, min(n, n_first + n_known + 1)):
                s.left.weight += 1 if s.weights == NULL else s.weights[rows[i - 1]]
                gain = suffixes[0].loss - prefixes[i - 1].loss - suffixes[i].loss
                gain = smaller(larger(gain * s.criterion.scale, 0), s.criterion.loss)
                if (
                    gain > s.bar
                    and i > n_first
                    and (i - n_first == n_known or entries[i - n_first] & NEW_VALUE)
                    and is_large_enough(s, i, s.left.weight)
                    and (
                        not s.monotonic
                        or is_monotonic(s, prefixes[i - 1].median, suffixes[i].median)
                    )
                ):
                    offer(s, gain, rows[i - 1], AT_MISSING if i - n_first == n_known else rows[i])
        if not look_again(s):
            return 0
