# The state of a search for one node's best cut, and the rules that every kind of scan obeys.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from dtree._core.batch cimport POISSON
from dtree._core.criteria cimport Criterion, Tally, cut_gain, larger, set_whole
from dtree._core.memory cimport Buffer


cdef struct Cut:
    double gain  # negative until one is found
    double low  # whatever the scan uses to name the neighbours of the cut
    double high
    double left_weight
    bint missing_left


cdef struct Search:
    # The node.
    Criterion criterion
    Tally node
    const int32_t* labels
    const double* targets
    const double* weights
    const double* centres
    const uint32_t* target_order  # for absolute error: one list per output
    Py_ssize_t target_order_stride
    double row_weight  # the weight of the row that a typical unit of weight is in
    double tolerance  # gains this close tie
    double lower
    double upper

    # The rules.
    bint blends
    bint has_rival_columns
    int64_t min_count
    double min_weight
    double leaf_weight  # `min_weight` before C4.5 raises it for a column
    double pair_weight  # C4.5: what two branches must weigh; else 0
    double case_weight
    double n_declared_classes
    int monotonic

    # The column.
    Tally missing
    Tally known
    Tally left
    bint missing_left
    double bar  # the gain to beat
    double step  # by how much a cut must beat the one before
    double runner_up
    double peak
    bint may_look_ahead
    bint is_in_doubt  # looking ahead may have changed a running best
    int64_t n_cuts
    Cut best

    # Scratch.
    double* lows
    double* highs
    double* spare
    Buffer blocks
    Buffer medians


cdef inline void clear_tally(Tally* tally, Py_ssize_t n_slots) noexcept nogil:
    cdef Py_ssize_t k
    tally.count, tally.weight = 0, 0
    for k in range(n_slots):
        tally.sums[k] = 0


cdef inline void add_tally(
    Tally* tally, const Tally* other, int sign, Py_ssize_t n_slots
) noexcept nogil:
    cdef Py_ssize_t k
    tally.count += sign * other.count
    tally.weight += sign * other.weight
    for k in range(n_slots):
        tally.sums[k] += sign * other.sums[k]


cdef inline void copy_tally(Tally* tally, const Tally* other, Py_ssize_t n_slots) noexcept nogil:
    cdef Py_ssize_t k
    tally.count, tally.weight = other.count, other.weight
    for k in range(n_slots):
        tally.sums[k] = other.sums[k]


cdef inline bint begin_column(Search* s, bint is_ordered) noexcept nogil:
    """Set up for a column whose missing rows are tallied. Return whether it may be split."""
    cdef Py_ssize_t n_slots = s.criterion.n_slots
    s.best.gain, s.n_cuts, s.may_look_ahead, s.is_in_doubt = -1, 0, True, False
    if s.missing.count == s.node.count:
        return False
    if not s.blends:
        return True
    # A blending learner scores the known rows alone.
    copy_tally(&s.known, &s.node, n_slots)
    if s.missing.count:
        add_tally(&s.known, &s.missing, -1, n_slots)
    if not s.known.weight > 0:
        return False
    set_whole(&s.criterion, s.known)
    s.min_weight = s.leaf_weight
    if s.pair_weight == 0 or not is_ordered:
        return True
    # C4.5's least side, and its rule that a cut must win by 1e-6 bits.
    cdef double side = 0.1 * s.known.weight / s.n_declared_classes
    cdef double slack = 1e-6 * s.case_weight
    side = s.pair_weight if side - s.pair_weight < slack else min(side, 25 * s.case_weight)
    s.min_weight = larger(s.leaf_weight, side - slack)
    s.step = s.bar = 1e-6 * s.node.weight
    return 2 * side - s.known.count * s.case_weight <= slack


cdef inline int count_sides(const Search* s) noexcept nogil:
    """How many places there are to try for the missing rows."""
    return 2 if s.missing.count and not s.blends else 1


cdef inline void begin_side(Search* s, bint missing_left) noexcept nogil:
    s.missing_left = missing_left
    if missing_left:
        copy_tally(&s.left, &s.missing, s.criterion.n_slots)
    else:
        clear_tally(&s.left, s.criterion.n_slots)


cdef inline bint is_large_enough(const Search* s, int64_t count, double weight) noexcept nogil:
    return (
        count >= s.min_count
        and s.criterion.whole.count - count >= s.min_count
        and (
            s.min_weight == 0
            or (weight >= s.min_weight and s.criterion.whole.weight - weight >= s.min_weight)
        )
    )


cdef inline bint is_monotonic(const Search* s, double left, double right) noexcept nogil:
    return (
        s.lower <= left <= s.upper
        and s.lower <= right <= s.upper
        and (right - left) * s.monotonic >= 0
    )


cdef inline double left_gain(const Search* s) noexcept nogil:
    """The gain of cutting `s.left` off, or -inf if a rule forbids it."""
    cdef const Criterion* c = &s.criterion
    cdef Py_ssize_t k
    cdef double centre
    if not is_large_enough(s, s.left.count, s.left.weight):
        return -INFINITY
    if c.kind == POISSON:  # a child must be able to predict a positive mean
        for k in range(c.n_slots):
            if c.whole.sums[k] > 0 and not 0 < s.left.sums[k] < c.whole.sums[k] * (1 - 1e-12):
                return -INFINITY
    if s.monotonic:
        k = c.n_slots - 1
        centre = 0 if s.centres == NULL else s.centres[0]
        if not is_monotonic(
            s,
            centre + s.left.sums[k] / s.left.weight,
            centre + (c.whole.sums[k] - s.left.sums[k]) / (c.whole.weight - s.left.weight),
        ):
            return -INFINITY
    return cut_gain(c, s.left.sums, s.left.weight)


cdef inline void offer(Search* s, double gain, double low, double high) noexcept nogil:
    if gain > s.bar:
        # No earlier cut passed the bar, so this one would have taken over from any of them.
        s.is_in_doubt = s.is_in_doubt and gain <= s.bar + s.step
        s.runner_up, s.bar = s.bar, gain + s.step
        s.best = Cut(gain, low, high, s.left.weight, s.missing_left)


cdef inline void look_ahead(Search* s) noexcept nogil:
    """Raise the bar to a little under the gain of `s.left`, a cut that is yet to be offered."""
    cdef double bar = left_gain(s) - 2 * s.tolerance - 16 * s.step
    if bar > s.bar:
        s.bar, s.is_in_doubt = bar, s.step > 0


cdef inline bint look_again(Search* s) noexcept nogil:
    """After a scan: if an earlier cut may tie with the best, set up a scan that finds the first.

    The best gain stays on record, so the outcome does not depend on the bar that the scan started
    from, and so not on how columns are shared among threads.
    """
    if s.is_in_doubt:
        s.bar, s.best.gain, s.n_cuts, s.may_look_ahead, s.is_in_doubt = s.step, -1, 0, False, False
        return True
    if s.step == INFINITY:
        s.best.gain, s.step = s.peak, 0
        return False
    if s.step or s.best.gain < 0 or s.best.gain - s.runner_up > s.tolerance:
        return False
    s.peak, s.bar, s.step = s.best.gain, s.best.gain - s.tolerance, INFINITY
    s.may_look_ahead = False
    return True


cdef inline int heavier_branch(const Search* s) noexcept nogil:
    """Where the best cut sends missing values if the node had none; the right on a tie."""
    return 2 * s.best.left_weight <= s.node.weight * (1 + 1e-12)
