# The state of the search of one node, and the limits and tie rule that every scan obeys.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from dtree._core.memory cimport Buffer
from dtree._core.numbers cimport surprise
from dtree._core.objective.base cimport Objective, Parent, Statistics


cdef struct Cut:
    double gain  # negative until one is found
    double left_weight
    int32_t low_at
    int32_t high_at
    bint missing_left


cdef struct Segment:  # consecutive rows in a column's order
    const uint32_t* entries  # null if no cut may fall among them, so that their sums suffice
    Statistics statistics  # only the count, if there are entries
    int32_t first_at
    int32_t last_at
    bint is_ruled_out  # no cut at either end can win


cdef struct Scratch:  # nothing but buffers, so that one loop frees them
    Buffer sums
    Buffer classes
    Buffer values
    Buffer entries
    Buffer items
    Buffer blocks
    Buffer segments
    Buffer cuts
    Buffer estimates
    Buffer objective
    Buffer bins
    Buffer column_bins
    Buffer addends
    Buffer codes
    Buffer positions
    Buffer running_sums
    Buffer candidates
    Buffer candidate_starts
    Buffer categories
    Buffer subsets
    Buffer leaders
    Buffer shared
    Buffer column_order


cdef struct Search:
    # The fit. A struct cannot own an object; the `Splitter` keeps these two alive.
    void* objective
    void* rule  # or null
    bint has_classes
    bint is_fractional
    int64_t min_count
    double min_child_weight

    # The node.
    Parent parent  # under fractional instances, only the rows whose value is known
    Statistics node
    int32_t* classes  # for each of the node's sums, its number among those of the fit
    bint has_one_sum  # two classes or one target, which makes a side a weight and one sum
    double tolerance  # gains this close tie
    double lower
    double upper

    # The column.
    int monotonic
    double min_weight  # a rule may raise it above `min_child_weight`
    double margin  # by how much a cut must beat the best one before it
    Statistics missing
    Statistics known
    Statistics left
    bint missing_left
    bint varies  # the column has more than one value in the node
    int64_t n_cuts
    double to_beat  # the best gain so far, plus the margin
    Cut best
    double last_to_beat
    double peak
    bint finds_first_tie
    bint may_tighten
    bint is_in_doubt  # under a margin, tightening the bound may have changed the winner

    double* over
    double* under
    double* spare
    double* resumed  # the left sums that a walk goes back to
    Scratch scratch


cdef inline void clear_statistics(Statistics* own, Py_ssize_t n_sums) noexcept nogil:
    cdef Py_ssize_t k
    own.count, own.weight = 0, 0
    for k in range(n_sums):
        own.sums[k] = 0


cdef inline void add_statistics(
    Statistics* own, const Statistics* other, int sign, Py_ssize_t n_sums
) noexcept nogil:
    cdef Py_ssize_t k
    own.count += sign * other.count
    own.weight += sign * other.weight
    for k in range(n_sums):
        own.sums[k] += sign * other.sums[k]


cdef inline void copy_statistics(
    Statistics* own, const Statistics* other, Py_ssize_t n_sums
) noexcept nogil:
    cdef Py_ssize_t k
    own.count, own.weight = other.count, other.weight
    for k in range(n_sums):
        own.sums[k] = other.sums[k]


cdef inline void begin_column(Search* s, double to_beat, int monotonic) noexcept nogil:
    """Forget the last column. Only cuts that gain more than `to_beat` will count."""
    s.to_beat, s.monotonic = to_beat if to_beat > -1 else -1, monotonic
    s.margin, s.min_weight, s.best.gain, s.n_cuts, s.missing.count = 0, s.min_child_weight, -1, 0, 0
    s.may_tighten, s.finds_first_tie, s.is_in_doubt = True, False, False


cdef inline int count_sides(const Search* s) noexcept nogil:
    """Count the places to try for the missing values."""
    return 2 if s.missing.count and not s.is_fractional else 1


cdef inline void begin_side(Search* s, bint missing_left) noexcept nogil:
    s.missing_left = missing_left
    if missing_left:
        copy_statistics(&s.left, &s.missing, s.parent.n_sums)
    else:
        clear_statistics(&s.left, s.parent.n_sums)


cdef inline bint is_large_enough(const Search* s, int64_t count, double weight) noexcept nogil:
    return (
        count >= s.min_count
        and s.parent.whole.count - count >= s.min_count
        and (
            s.min_weight == 0
            or (weight >= s.min_weight and s.parent.whole.weight - weight >= s.min_weight)
        )
    )


cdef inline bint is_monotonic(const Search* s, double left, double right) noexcept nogil:
    return (
        s.lower <= left <= s.upper
        and s.lower <= right <= s.upper
        and (right - left) * s.monotonic >= 0
    )


cdef inline bint may_gain(const Search* s, double weight, double total, double gain) noexcept nogil:
    """If `has_one_sum`: return whether a left side of this weight and last sum may reach `gain`."""
    cdef const Statistics* whole = &s.parent.whole
    cdef double deviation = total - whole.sums[s.parent.n_sums - 1] * s.parent.per_weight * weight
    return not deviation * deviation < gain * s.parent.gain_scale * weight * (whole.weight - weight)


cdef inline double left_gain(const Search* s) noexcept nogil:
    """Return the gain of cutting `s.left` off, or -inf if a limit forbids it."""
    cdef const Statistics* whole = &s.parent.whole
    cdef Py_ssize_t k = s.parent.n_sums - 1
    cdef double centre
    if not is_large_enough(s, s.left.count, s.left.weight):
        return -INFINITY
    if s.monotonic:
        centre = 0 if s.has_classes else s.parent.centres[0]
        if not is_monotonic(
            s,
            centre + s.left.sums[k] / s.left.weight,
            centre + (whole.sums[k] - s.left.sums[k]) / (whole.weight - s.left.weight),
        ):
            return -INFINITY
    return (<Objective> s.objective).gain(&s.parent, s.left.sums, s.left.weight)


cdef inline void offer(Search* s, double gain, int32_t low_at, int32_t high_at) noexcept nogil:
    """Make the cut of `s.left` the best so far, if it gains more than `to_beat`."""
    if gain > s.to_beat:
        # If it clears the margin too, it would have taken over from any cut that was skipped.
        s.is_in_doubt = s.is_in_doubt and gain <= s.to_beat + s.margin
        s.last_to_beat, s.to_beat = s.to_beat, INFINITY if s.finds_first_tie else gain + s.margin
        s.best = Cut(gain, s.left.weight, low_at, high_at, s.missing_left)


cdef inline void tighten_bound(Search* s) noexcept nogil:
    """Raise `to_beat` to just under the gain of `s.left`, whose cut will be offered later."""
    cdef double to_beat = left_gain(s) - 2 * s.tolerance - 16 * s.margin
    if to_beat > s.to_beat:
        s.to_beat, s.is_in_doubt = to_beat, s.margin > 0


cdef inline bint needs_rescan(Search* s) noexcept nogil:
    """After a scan, set up another if an earlier cut may tie with the best: the first must win.

    The best gain stays on record. So the outcome does not depend on what the scan had to beat at
    first, and hence not on how the columns are shared among threads.
    """
    if s.is_in_doubt:
        s.to_beat, s.best.gain, s.may_tighten, s.is_in_doubt = s.margin, -1, False, False
        return True
    if s.finds_first_tie:
        s.best.gain, s.finds_first_tie = s.peak, False
        return False
    if s.margin or s.best.gain < 0 or s.best.gain - s.last_to_beat > s.tolerance:
        return False
    s.peak, s.to_beat = s.best.gain, s.best.gain - s.tolerance
    s.finds_first_tie, s.may_tighten = True, False
    return True


cdef inline double split_information(
    const Search* s, const Statistics* branches, Py_ssize_t n
) noexcept nogil:
    """Return the entropy of the branches' weights, with the missing values as one more."""
    cdef double bits = 0
    cdef Py_ssize_t i
    for i in range(n):
        bits += surprise(branches[i].weight / s.node.weight)
    return bits + (surprise(s.missing.weight / s.node.weight) if s.missing.count else 0)


cdef inline int heavier_branch(const Search* s) noexcept nogil:
    """Return where the best cut sends missing values if the node had none; right on a tie."""
    return 2 * s.best.left_weight <= s.node.weight * (1 + 1e-12)
