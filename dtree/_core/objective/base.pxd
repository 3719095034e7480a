from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from dtree._core.memory cimport Buffer
from dtree._core.numbers cimport larger, smaller


cdef struct Statistics:  # the sufficient statistics of some rows
    int64_t count
    double weight
    double* sums  # by class, the weight; or by output, the weighted deviation from the centre


cdef struct Parent:  # the rows that a split divides
    Statistics whole
    Py_ssize_t n_outputs
    Py_ssize_t n_sums  # only the classes that the node has are counted
    const double* centres  # the node's leaf value for each output
    double loss  # the node's weight x impurity, which no gain may exceed
    double least_amount  # the least positive weight x target of any row
    bint is_weighted

    # By position in the node. Each is null if there is none, or if the rows are on a cluster.
    Py_ssize_t n_rows
    const int32_t* labels
    const double* targets
    const double* weights
    const uint32_t* target_order  # a presorted index for each output, unless `has_sums`
    Py_ssize_t order_stride

    # `set_whole` derives these.
    double per_weight
    double per_output
    double score
    double gain_scale  # for one sum: gain x gain_scale x left weight x right weight <= deviation²
    double* scratch  # three times as long as `whole.sums`


cdef struct Moments:  # of one branch and output
    double centre
    double weight
    double deviation
    double loss
    int64_t count


cdef struct Branches:  # one output of the rows of a binary split
    Py_ssize_t n
    const int32_t* branches
    const double* targets
    Py_ssize_t stride
    const double* weights
    const uint32_t* target_order


cdef struct Block:  # consecutive rows in a column's order
    Py_ssize_t start
    Statistics before  # of the rows to its left
    double bound  # on the gain of its cuts
    double first_gain  # roughly that of the cut before it; negative if not worked out


cdef struct Estimate:  # of one cut
    double gain
    double left_weight


cdef struct OrderedCut:
    double gain
    double left_value
    double right_value


cdef class Objective:
    cdef readonly str name
    cdef readonly bint has_classes, has_sums, needs_counts
    cdef readonly int loss_degree

    # Impurity and leaf values.
    cdef double class_impurity(self, double share) noexcept nogil
    cdef double impurity_of(
        self, const double* sums, Py_ssize_t n_outputs, Py_ssize_t n_classes
    ) noexcept nogil
    cdef double row_loss(self, double target, double centre) noexcept nogil
    cdef double shifted_loss(self, double centre, double shift) noexcept nogil
    cdef void fit_leaves(self, const Branches* rows, Moments* moments) noexcept nogil

    # Gain.
    cdef double branch_score(
        self, const Parent* parent, const double* sums, double weight, bint complement
    ) noexcept nogil
    cdef double gain(self, const Parent* parent, const double* sums, double weight) noexcept nogil
    cdef double null_gain(self, const Parent* parent) noexcept nogil
    cdef double rounding_scale(self, const Parent* parent) noexcept nogil

    # Bounds.
    cdef double bound_coefficient(self, const Parent* parent) noexcept nogil
    cdef double upper_bound(
        self, const Parent* parent, const double* over, const double* under, double first,
        double last,
    ) noexcept nogil
    cdef void bound_blocks(
        self, const Parent* parent, Block* blocks, Py_ssize_t n, double to_beat
    ) noexcept nogil
    cdef double estimate_cuts(
        self, const Parent* parent, const uint32_t* entries, Py_ssize_t n, Statistics* left,
        Estimate* cuts,
    ) noexcept nogil

    # Gain where it is no function of the sums.
    cdef int rate_cuts(
        self, const Parent* parent, const int32_t* order, OrderedCut* cuts, Buffer* scratch
    ) except -1 nogil
    cdef int rate_subsets(
        self, const Parent* parent, const uint32_t* groups, Py_ssize_t n_groups, double* gains,
        Buffer* scratch,
    ) except -1 nogil


cdef inline double gain_of_scores(const Parent* parent, double scores) noexcept nogil:
    """Return the fall in loss, given the sum of the branches' scores."""
    return smaller(larger((scores - parent.score) * parent.per_output, 0), parent.loss)


cdef inline void set_whole(Objective objective, Parent* parent, Statistics whole) noexcept nogil:
    parent.whole, parent.per_weight = whole, 1 / whole.weight
    parent.per_output = 1.0 / parent.n_outputs
    parent.score = objective.branch_score(parent, whole.sums, whole.weight, False)
    parent.gain_scale = parent.per_weight / objective.bound_coefficient(parent)


cdef inline double bound_classes(
    Objective objective, const Parent* parent, const Statistics* before, const Statistics* after
) noexcept nogil:
    """Bound the gain of the cuts between two left sides of a node with classes."""
    cdef double* over = parent.scratch
    cdef double* under = parent.scratch + parent.n_sums
    cdef double share, own
    cdef Py_ssize_t k
    if not (before.weight > 0 and after.weight < parent.whole.weight):
        return INFINITY
    for k in range(parent.n_sums):  # a class deviates most if its rows all come first, or all last
        share, own = parent.whole.sums[k] * parent.per_weight, after.sums[k] - before.sums[k]
        over[k] = after.sums[k] - share * (before.weight + own)
        under[k] = share * (after.weight - own) - before.sums[k]
    return objective.upper_bound(parent, over, under, before.weight, after.weight)


cdef inline double row_weight(const Parent* parent, Py_ssize_t position) noexcept nogil:
    return 1 if parent.weights == NULL else parent.weights[position]


cdef enum:
    LANES = 4  # alternate rows have separate sums, so that no addition waits for the last


cdef inline void sum_lanes(
    const Branches* rows, Moments* moments, bint is_weighted, bint has_squares
) noexcept nogil:
    cdef Moments lanes[2 * LANES]
    cdef Moments* lane
    cdef Py_ssize_t n_right = 0, i, side
    cdef double weight = 1, deviation
    for i in range(2 * LANES):
        lanes[i] = Moments(moments[i & 1].centre, 0, 0, 0, 0)
    for i in range(rows.n):
        lane = &lanes[2 * (i & (LANES - 1)) + rows.branches[i]]
        n_right += rows.branches[i]
        deviation = rows.targets[i * rows.stride] - lane.centre
        if is_weighted:
            weight = rows.weights[i]
            lane.weight += weight
        lane.deviation += weight * deviation
        if has_squares:
            lane.loss += weight * (deviation * deviation)
    for side in range(2):
        moments[side] = lanes[side]
        for i in range(1, LANES):
            lane = &lanes[2 * i + side]
            moments[side].weight += lane.weight
            moments[side].deviation += lane.deviation
            moments[side].loss += lane.loss
        moments[side].count = n_right if side else rows.n - n_right
        if not is_weighted:
            moments[side].weight = moments[side].count


cdef inline void add_moments(
    const Branches* rows, Moments* moments, bint has_squares
) noexcept nogil:
    """Sum each branch's weight and deviations from its centre, and as the loss their squares."""
    if rows.weights == NULL:  # constant flags drop their tests from the loop
        if has_squares:
            sum_lanes(rows, moments, False, True)
        else:
            sum_lanes(rows, moments, False, False)
    else:
        sum_lanes(rows, moments, True, has_squares)


cdef inline void move_to_means(const Branches* rows, Moments* moments) noexcept nogil:
    cdef Py_ssize_t side
    add_moments(rows, moments, False)
    for side in range(2):
        if moments[side].count:
            moments[side].centre += moments[side].deviation / moments[side].weight


cdef inline void add_losses(
    Objective objective, const Branches* rows, Moments* moments
) noexcept nogil:
    """Do as `add_moments`, with the objective's loss in place of the squares."""
    cdef Moments* own
    cdef Py_ssize_t i
    add_moments(rows, moments, False)
    for i in range(rows.n):
        own = &moments[rows.branches[i]]
        own.loss += (1 if rows.weights == NULL else rows.weights[i]) * objective.row_loss(
            rows.targets[i * rows.stride], own.centre
        )
