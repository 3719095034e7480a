# Completing a tree: keep some tests, grow best first past the budget of leaves, and prune back.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from dtree._core.optimize.histograms cimport Rated, best_test, build, rated, subtract, sum_left
from dtree._core.optimize.space cimport (
    MOST_LEAVES, MOST_NODES, NO_VIEW, Draft, Space, leaf, leaf_loss, partition, sum_rows,
    weight_of,
)
from dtree._core.vector.loops cimport MOST_SUMS


cdef struct Grown:
    Rated best
    const Draft* given  # the node of the given tree whose test is `best`, if any
    int32_t* rows
    Py_ssize_t n_rows
    Py_ssize_t depth_left
    Py_ssize_t left  # or 0 in a leaf; the right child is next
    float* histogram
    double sums[MOST_SUMS]
    # Pruning finds the least loss with at most so many leaves, and the left child's part of them.
    Py_ssize_t most_leaves
    double losses[MOST_LEAVES + 1]
    uint8_t left_leaves[MOST_LEAVES + 1]


cdef struct Growth:
    Grown nodes[MOST_NODES]
    Py_ssize_t n_nodes
    float* free_histogram  # the next of as many as there may be leaves


cdef inline void choose_test(const Space* space, Grown* node, const Draft* given) noexcept nogil:
    node.left, node.given = 0, NULL
    if node.depth_left == 0:
        node.best = rated(leaf(), 0)
    elif given != NULL and given.view != NO_VIEW:
        node.best, node.given = rated(given[0], INFINITY), given
    else:
        node.best = best_test(
            space, node.histogram, node.sums, node.n_rows, node.depth_left == 1, NULL
        )


cdef inline void split_node(
    const Space* space, Growth* growth, Grown* node, bint is_final
) noexcept nogil:
    """Add a node's children. If one would be too small, choose another test or none."""
    cdef Grown* children = &growth.nodes[growth.n_nodes]
    cdef Py_ssize_t depth_left = 0 if is_final else node.depth_left - 1, n_left, side, k
    cdef const Draft* given = node.given
    cdef const Draft* below = NULL
    if depth_left == 0 and given == NULL:  # the histogram tells all that a leaf needs
        sum_left(space, node.histogram, node.sums, &node.best.test, children[0].sums)
        for k in range(space.n_sums):
            children[1].sums[k] = node.sums[k] - children[0].sums[k]
    else:
        n_left = partition(space, &node.best.test, node.rows, node.n_rows)
        children[0].rows, children[0].n_rows = node.rows, n_left
        children[1].rows, children[1].n_rows = node.rows + n_left, node.n_rows - n_left
        for side in range(2):
            sum_rows(space, children[side].rows, children[side].n_rows, children[side].sums)
            if (
                children[side].n_rows < space.min_count
                or weight_of(space, children[side].sums) < space.min_weight
            ):
                restore_order(space, node.rows, n_left, node.n_rows)
                choose_test(space, node, NULL)
                if given == NULL:
                    node.best.gain = 0
                return
    cdef Grown* small = children + (depth_left > 0 and children[1].n_rows < children[0].n_rows)
    cdef Grown* large = children + (small == children)
    if depth_left > 0:
        small.histogram, large.histogram = growth.free_histogram, node.histogram
        growth.free_histogram += space.n_planes * space.n_cells
        if node == growth.nodes:  # other candidates share the root's histogram
            large.histogram = growth.free_histogram
            growth.free_histogram += space.n_planes * space.n_cells
        build(space, small.rows, small.n_rows, small.sums, small.histogram)
        subtract(space, node.histogram, node.sums, small.histogram, small.sums, large.histogram)
    node.left, node.best.gain, growth.n_nodes = growth.n_nodes, 0, growth.n_nodes + 2
    for side in range(2):
        children[side].depth_left = depth_left
        if given != NULL:
            below = given + (given.right if side else 1)
        choose_test(space, &children[side], below)


cdef inline void restore_order(
    const Space* space, int32_t* rows, Py_ssize_t n_left, Py_ssize_t n
) noexcept nogil:
    """Undo a partition, by merging its two ascending parts."""
    cdef int32_t* left = space.spare_rows
    cdef Py_ssize_t i = 0, j = n_left
    memcpy(left, rows, 4 * n_left)
    while i < n_left:
        if j < n and rows[j] < left[i]:
            rows[i + j - n_left], j = rows[j], j + 1
        else:
            rows[i + j - n_left], i = left[i], i + 1


cdef inline void grow(
    const Space* space, Growth* growth, const Draft* given, Py_ssize_t max_leaves
) noexcept nogil:
    """Grow from the root, whose rows, sums, histogram and depth are set."""
    cdef Grown* best
    cdef Py_ssize_t i
    growth.n_nodes = 1
    choose_test(space, growth.nodes, given)
    while growth.n_nodes < 2 * max_leaves - 1:
        best = growth.nodes
        for i in range(1, growth.n_nodes):
            if growth.nodes[i].best.gain > best.best.gain:
                best = &growth.nodes[i]
        if not best.best.gain > 0:
            break
        split_node(space, growth, best, growth.n_nodes == 2 * max_leaves - 3)


cdef inline double prune(const Space* space, Growth* growth, Py_ssize_t max_leaves) noexcept nogil:
    """Find the best subtree of each size by dynamic programming, and return the root's loss."""
    cdef Grown* node
    cdef Grown* children
    cdef Py_ssize_t i, a, b
    cdef double loss
    for i in range(growth.n_nodes - 1, -1, -1):
        node, children = &growth.nodes[i], &growth.nodes[growth.nodes[i].left]
        node.most_leaves, loss = 1, leaf_loss(space, node.sums)
        if node.left:
            node.most_leaves = min(children[0].most_leaves + children[1].most_leaves, max_leaves)
        for a in range(1, node.most_leaves + 1):
            node.losses[a], node.left_leaves[a] = loss, 0
        for a in range(1, children[0].most_leaves + 1 if node.left else 0):
            for b in range(1, min(children[1].most_leaves, max_leaves - a) + 1):
                loss = children[0].losses[a] + children[1].losses[b]
                if loss < node.losses[a + b] - space.tolerance:
                    node.losses[a + b], node.left_leaves[a + b] = loss, a
    return growth.nodes[0].losses[growth.nodes[0].most_leaves]


cdef inline Py_ssize_t write_pruned(
    const Growth* growth, const Grown* node, Py_ssize_t n_leaves, Draft* out
) noexcept nogil:
    """Write a node's best subtree of a size, and count its nodes."""
    cdef Py_ssize_t n_left = node.left_leaves[n_leaves]
    cdef const Grown* children = &growth.nodes[node.left]
    if n_left == 0:
        out[0] = leaf()
        return 1
    out[0] = node.best.test
    out.right = 1 + write_pruned(growth, children, n_left, out + 1)
    return out.right + write_pruned(growth, children + 1, n_leaves - n_left, out + out.right)
