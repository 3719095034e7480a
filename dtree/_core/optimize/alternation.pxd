# Tree alternating optimisation (Carreira-Perpinan and Tavallali, 2018): choose each test anew
# while the subtrees below it, and the values of their leaves, stay as they are.

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from dtree._core.optimize.histograms cimport Rated, add_row, best_test, build, cumulate_plane
from dtree._core.optimize.space cimport (
    NO_VIEW, Draft, Space, largest_class, partition, sum_rows, weight_of
)
from dtree._core.vector.loops cimport LANES, MOST_SUMS


cdef struct Sweep:
    int32_t* rows  # for routing a copy of a node's rows
    float* differences  # by row
    float* histogram


cdef inline void add_losses(
    const Space* space, const Draft* tree, const double* sums, int32_t* rows, Py_ssize_t n,
    double sign, float* out,
) noexcept nogil:
    """Add each row's loss in a tree with these sums, less any part that no tree changes."""
    cdef float losses[MOST_SUMS]
    cdef Py_ssize_t width = space.n_sums, n_left, top, i
    cdef double weight, mean, purity = 0
    if tree.view != NO_VIEW:
        n_left = partition(space, tree, rows, n)
        add_losses(space, tree + 1, sums + width, rows, n_left, sign, out)
        sums += tree.right * width
        add_losses(space, tree + tree.right, sums, rows + n_left, n - n_left, sign, out)
        return
    weight = max(weight_of(space, sums), 1e-300)
    if space.labels == NULL:
        mean = sums[1] / weight
        for i in range(n):
            out[rows[i]] += sign * mean * (mean - 2 * (space.targets[rows[i]] - space.centre))
        return
    top = largest_class(space, sums)
    for i in range(width):
        purity += (sums[i] / weight) * (sums[i] / weight)
    for i in range(width):
        losses[i] = sign * (space.error_factor * (i != top) + purity - 2 * sums[i] / weight)
    for i in range(n):
        out[rows[i]] += losses[space.labels[rows[i]]]


cdef inline void compare_losses(
    const Space* space, Sweep* sweep, const Draft* first, const double* first_sums,
    const Draft* second, const double* second_sums, const int32_t* rows, Py_ssize_t n,
) noexcept nogil:
    """Note each row's loss in the first tree, less that in the second."""
    cdef Py_ssize_t i
    for i in range(n):
        sweep.differences[rows[i]] = 0
    memcpy(sweep.rows, rows, 4 * n)
    add_losses(space, first, first_sums, sweep.rows, n, 1, sweep.differences)
    memcpy(sweep.rows, rows, 4 * n)
    add_losses(space, second, second_sums, sweep.rows, n, -1, sweep.differences)


cdef inline double left_total(
    const Space* space, const float* plane, double total, const Draft* test
) noexcept nogil:
    cdef const float* cells = plane + space.first_cells[test.view]
    cdef double left = 0
    cdef Py_ssize_t code
    if test.view < space.n_ordered:
        left = cells[test.last_left * LANES]
        return total - left if test.is_flipped else left
    for code in range(space.n_bins[test.view]):
        left += 0 if test.right_codes >> code & 1 else cells[code]
    return left


cdef inline void refit_test(
    const Space* space, Sweep* sweep, Draft* node, const int32_t* rows, Py_ssize_t n
) noexcept nogil:
    """Take the test that sends left the rows with the lowest sum of differences."""
    cdef float* plane = sweep.histogram
    cdef const float* cells
    cdef double total = 0, size = 0, best, loss
    cdef float amount, lowest, highest
    cdef Py_ssize_t view, code, i
    cdef Draft test
    memset(plane, 0, 4 * space.n_cells)
    for i in range(n):
        amount = sweep.differences[rows[i]] * space.weights[rows[i]]
        total, size = total + amount, size + abs(amount)
        add_row(space, rows[i], amount, plane)
    cumulate_plane(space, plane, plane)
    # A test must also beat sending every row one way, which would leave leaves empty.
    best = min(left_total(space, plane, total, node), total, 0) - 1e-6 * size
    for view in range(space.n_ordered):
        cells, lowest, highest = plane + space.first_cells[view], best, total - best
        for code in range(space.n_bins[view] - 1):
            amount = cells[code * LANES]
            if (amount < lowest) | (amount > highest):
                node[0] = Draft(view, code, 0, total - amount < amount, node.right)
                best = total - amount if node.is_flipped else amount
                best -= 1e-7 * size  # so that rounding cannot let an equal cut win
                lowest, highest = best, total - best
    for view in range(space.n_ordered, space.n_views):
        cells, test = plane + space.first_cells[view], Draft(view, 0, 0, 0, node.right)
        for code in range(space.n_bins[view]):
            test.right_codes |= <uint64_t> (cells[code] > 0) << code
        loss = left_total(space, plane, total, &test)
        if loss < best:
            node[0], best = test, loss


cdef inline void sweep_tree(
    const Space* space, Sweep* sweep, Draft* tree, const double* sums, int32_t* rows, Py_ssize_t n
) noexcept nogil:
    """Refit every test from the top down. A test over two leaves is chosen along with them."""
    cdef double own_sums[MOST_SUMS]
    cdef const double* right_sums = sums + tree.right * space.n_sums
    cdef Rated best
    if tree.view == NO_VIEW or n < 2:
        return
    if tree.right == 2 and tree[2].view == NO_VIEW:
        sum_rows(space, rows, n, own_sums)
        build(space, rows, n, own_sums, sweep.histogram)
        best = best_test(space, sweep.histogram, own_sums, n, True, NULL)
        if best.gain > 0:
            tree[0], tree.right = best.test, 2
        return
    compare_losses(
        space, sweep, tree + 1, sums + space.n_sums, tree + tree.right, right_sums, rows, n
    )
    refit_test(space, sweep, tree, rows, n)
    cdef Py_ssize_t n_left = partition(space, tree, rows, n)
    sweep_tree(space, sweep, tree + 1, sums + space.n_sums, rows, n_left)
    sweep_tree(space, sweep, tree + tree.right, right_sums, rows + n_left, n - n_left)
