# The coded rows that a search reads, and the small trees that it tries on them.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from dtree._core.objective.base cimport Objective

cdef enum:
    MOST_LEAVES = 64
    MOST_NODES = 4 * MOST_LEAVES  # a tree is grown past its budget before it is pruned
    NO_VIEW = -1


cdef struct Draft:
    # A node. A tree lists them in preorder, so a subtree is a slice and the left child is next.
    int64_t view  # or NO_VIEW, in a leaf
    int64_t last_left  # higher codes go right
    int64_t right_codes  # and so do the categories in this bit set
    int64_t is_flipped  # whether the sides are then exchanged
    int64_t right  # the right child, counted from this node


cdef struct Space:
    # A view is a column's codes. A histogram has a plane of `n_cells` for each sum, and perhaps
    # one for counts. The ordered views come first, in cumulative groups of `LANES`.
    Py_ssize_t n_rows
    Py_ssize_t n_views
    Py_ssize_t n_ordered
    Py_ssize_t n_groups
    Py_ssize_t n_cells
    Py_ssize_t n_sums  # the weight of each class, or else the weight and the weighted deviation
    Py_ssize_t n_planes
    const uint8_t* codes  # by view and row
    const uint16_t* cells  # by row and view
    const int32_t* first_cells  # by view
    const int32_t* n_bins
    const int32_t* group_starts
    const uint8_t* labels  # null in regression
    const double* targets
    const float* weights
    const float* cases  # the independent observations that each row stands for; null for one
    bint is_weighted
    void* objective
    double error_factor  # a leaf's loss is its weight x impurity, plus this x its errors
    double category_penalty  # in null gains, for each category past two
    double min_count
    double min_weight

    # These belong to the rows at hand, and to one thread.
    double case_weight
    double centre
    double variance
    double tolerance
    int32_t* spare_rows
    float* spare_cells


cdef inline Draft leaf() noexcept nogil:
    return Draft(NO_VIEW, 0, 0, 0, 0)


cdef inline Py_ssize_t count_nodes(const Draft* tree) noexcept nogil:
    cdef Py_ssize_t last = 0
    while tree[last].view != NO_VIEW:
        last += tree[last].right
    return last + 1


cdef inline Py_ssize_t partition(
    const Space* space, const Draft* test, int32_t* rows, Py_ssize_t n
) noexcept nogil:
    """Move the rows that go left to the front, stably, and count them."""
    cdef const uint8_t* codes = space.codes + test.view * space.n_rows
    cdef int32_t* right = space.spare_rows
    cdef uint64_t right_codes = test.right_codes
    cdef Py_ssize_t last_left = test.last_left, is_flipped = test.is_flipped, n_right = 0, i
    cdef int32_t row
    if test.view < space.n_ordered:
        for i in range(n):
            row = rows[i]
            rows[i - n_right] = right[n_right] = row
            n_right += (codes[row] > last_left) ^ is_flipped
    else:
        for i in range(n):
            row = rows[i]
            rows[i - n_right] = right[n_right] = row
            n_right += right_codes >> codes[row] & 1
    memcpy(rows + n - n_right, right, 4 * n_right)
    return n - n_right


cdef inline void sum_rows(
    const Space* space, const int32_t* rows, Py_ssize_t n, double* sums
) noexcept nogil:
    """Write the sums of some ascending rows. The space keeps each class's rows together."""
    cdef Py_ssize_t start = 0, stop, step, label, i
    cdef double weight = 0, deviation = 0
    memset(sums, 0, 8 * space.n_sums)
    if space.labels == NULL:
        for i in range(n):
            weight += space.weights[rows[i]]
            deviation += space.weights[rows[i]] * (space.targets[rows[i]] - space.centre)
        sums[0], sums[1] = weight, deviation
        return
    while start < n:
        label, stop, step = space.labels[rows[start]], start, n - start
        while step > 1:
            stop += (step >> 1) * (space.labels[rows[stop + (step >> 1)]] == label)
            step -= step >> 1
        weight = 0 if space.is_weighted else stop + 1 - start
        for i in range(start, stop + 1 if space.is_weighted else start):
            weight += space.weights[rows[i]]
        sums[label], start = weight, stop + 1


cdef inline double weight_of(const Space* space, const double* sums) noexcept nogil:
    cdef double weight = sums[0]
    cdef Py_ssize_t k
    for k in range(1, space.n_sums if space.labels != NULL else 1):
        weight += sums[k]
    return weight


cdef inline Py_ssize_t largest_class(const Space* space, const double* sums) noexcept nogil:
    cdef Py_ssize_t top = 0, k
    for k in range(1, space.n_sums):
        top = k if sums[k] > sums[top] else top
    return top


cdef inline double leaf_loss(const Space* space, const double* sums) noexcept nogil:
    """Return a leaf's loss. Squared error leaves out the rows' squares, which no split changes."""
    cdef double weight = weight_of(space, sums)
    if not weight > 0:
        return 0
    if space.labels == NULL:
        return -sums[1] * sums[1] / weight
    return space.error_factor * (weight - sums[largest_class(space, sums)]) + weight * (
        (<Objective> space.objective).impurity_of(sums, 1, space.n_sums)
    )


cdef inline double fit_leaves(
    const Space* space, const Draft* tree, int32_t* rows, Py_ssize_t n, double* sums
) noexcept nogil:
    """Write each node's sums. Return the tree's loss, which is infinite if a leaf is too small."""
    cdef Py_ssize_t width = space.n_sums, n_left, k
    cdef double loss
    if tree.view == NO_VIEW:
        sum_rows(space, rows, n, sums)
        if n < space.min_count or weight_of(space, sums) < space.min_weight:
            return INFINITY
        return leaf_loss(space, sums)
    n_left = partition(space, tree, rows, n)
    loss = fit_leaves(space, tree + 1, rows, n_left, sums + width)
    loss += fit_leaves(
        space, tree + tree.right, rows + n_left, n - n_left, sums + tree.right * width
    )
    for k in range(width):
        sums[k] = sums[width + k] + sums[tree.right * width + k]
    return loss
