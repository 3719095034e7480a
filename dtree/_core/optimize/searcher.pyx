"""The steps of the search for a better small tree, for `dtree.growth.optimizing`.

A tree is an int64 array with a line for each `Draft`. Rows are ascending int32 positions.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from dtree._core.memory cimport Buffer, data_of, keep, reserve
from dtree._core.objective.base cimport Objective
from dtree._core.optimize.alternation cimport Sweep, compare_losses, sweep_tree
from dtree._core.optimize.completion cimport Grown, Growth, grow, prune, write_pruned
from dtree._core.optimize.histograms cimport MOST_CATEGORIES, Rated, best_test, build
from dtree._core.optimize.lookahead cimport look_ahead
from dtree._core.optimize.space cimport (
    MOST_LEAVES, MOST_NODES, NO_VIEW, Draft, Space, count_nodes, fit_leaves,
    largest_class, leaf_loss, partition, sum_rows, weight_of,
)
from dtree._core.vector.loops cimport LANE_BLOCK, LANES, MOST_SUMS

cnp.import_array()

cdef enum:
    N_FIELDS = 5  # of a `Draft`

MAX_LEAVES, MAX_CATEGORIES = MOST_LEAVES, MOST_CATEGORIES


cdef list proposals(const Rated* found, Py_ssize_t n):
    cdef list listed = []
    cdef Draft test
    cdef Py_ssize_t i
    for i in range(n):
        test = found[i].test
        if found[i].gain > 0:
            listed.append((-found[i].gain, (test.view, test.last_left, test.right_codes)))
    return listed


@cython.final
cdef class CodedRows:
    """What all threads of a search share.

    Parameters
    ----------
    codes : ndarray of uint8, of shape (n_views, n_rows)
        The `n_ordered` ordered views, best by their number of bins, and then the categorical ones.
    y : ndarray
        Class codes below `n_classes`, ascending; or, if that is 0, standardised targets.
    weights : ndarray or None
        Their mean should be near 1.
    cases : ndarray or None
        The independent observations in each row, if not one.
    """

    cdef Space space
    cdef list arrays

    def __init__(
        self, const uint8_t[:, ::1] codes, n_bins, Py_ssize_t n_ordered, y, Py_ssize_t n_classes,
        weights, cases, Objective objective, double error_factor, double category_penalty,
        double min_count, double min_weight,
    ):
        cdef Space* space = &self.space
        cdef Py_ssize_t view, row, start = 0, step
        cdef list owner = [codes, objective], group_starts = [0], first_cells = []
        self.arrays = owner
        space.n_views, space.n_rows, space.n_ordered = codes.shape[0], codes.shape[1], n_ordered
        for view in range(0, n_ordered, LANES):
            sizes = n_bins[view:min(view + LANES, n_ordered)]
            first_cells += range(start, start + len(sizes))
            start += (max(sizes) * LANES + LANE_BLOCK - 1) & -LANE_BLOCK
            group_starts.append(start)
        for size in n_bins[n_ordered:]:
            first_cells.append(start)
            start += size
        space.n_groups, space.n_cells = len(group_starts) - 1, (start + LANES - 1) & -LANES
        if space.n_cells > 1 << 16 or n_classes > MOST_SUMS:
            raise ValueError("the search has too many bins or classes")
        space.n_sums, space.is_weighted = n_classes or 2, weights is not None
        space.n_planes = space.n_sums + (space.is_weighted and min_count > 1)
        space.codes, space.objective = &codes[0, 0], <void*> objective
        space.first_cells = <const int32_t*> keep(owner, first_cells, cnp.NPY_INT32)
        space.group_starts = <const int32_t*> keep(owner, group_starts, cnp.NPY_INT32)
        space.n_bins = <const int32_t*> keep(owner, n_bins, cnp.NPY_INT32)
        space.labels = <const uint8_t*> keep(owner, y if n_classes else None, cnp.NPY_UINT8)
        space.targets = <const double*> keep(owner, None if n_classes else y, cnp.NPY_DOUBLE)
        weights = np.ones(space.n_rows, np.float32) if weights is None else weights
        space.weights = <const float*> keep(owner, weights, cnp.NPY_FLOAT32)
        space.cases = <const float*> keep(owner, cases, cnp.NPY_FLOAT32)
        space.error_factor, space.category_penalty = error_factor, category_penalty
        space.min_count, space.min_weight = min_count, min_weight
        owner.append(np.empty((space.n_rows, space.n_views), np.uint16))
        cdef uint16_t* cells = <uint16_t*> data_of(owner[len(owner) - 1])
        space.cells = cells
        with nogil:
            for row in range(space.n_rows):
                for view in range(space.n_views):
                    step = LANES if view < n_ordered else 1
                    cells[view] = space.first_cells[view] + step * codes[view, row]
                cells += space.n_views


@cython.final
cdef class RowSet:
    """Rows to try trees on, which are `fraction` of those that the limits count."""

    cdef readonly cnp.ndarray rows
    cdef readonly double n_cases
    cdef const int32_t* own
    cdef CodedRows coded
    cdef Space space
    cdef Py_ssize_t n
    cdef double sums[MOST_SUMS]
    cdef Buffer memory
    cdef float* histogram

    def __init__(
        self, CodedRows coded, cnp.ndarray rows, double fraction=1, bint has_histogram=False
    ):
        cdef const int32_t* own = <const int32_t*> data_of(rows)
        cdef Space* space = &self.space
        cdef double squares = 0, deviation
        cdef Py_ssize_t i
        self.coded, self.rows, self.n, self.space = coded, rows, len(rows), coded.space
        self.own = own
        space.min_count = max(space.min_count * fraction, 1)
        space.min_weight *= fraction
        if has_histogram:
            self.histogram = <float*> reserve(&self.memory, 4 * space.n_planes * space.n_cells)
        with nogil:
            sum_rows(space, own, self.n, self.sums)
            if space.labels == NULL and self.n:
                space.centre = self.sums[1] / self.sums[0]
                sum_rows(space, own, self.n, self.sums)
                for i in range(self.n):
                    deviation = space.targets[own[i]] - space.centre
                    squares += space.weights[own[i]] * deviation * deviation
                space.variance = squares / self.sums[0]
            self.n_cases = self.n
            for i in range(self.n if space.cases != NULL else 0):
                self.n_cases += space.cases[own[i]] - 1
            space.case_weight = weight_of(space, self.sums) / self.n_cases
            space.tolerance = 1e-9 * (squares or weight_of(space, self.sums))
            if has_histogram:
                build(space, own, self.n, self.sums, self.histogram)

    def __dealloc__(self):
        free(self.memory.data)


@cython.final
cdef class Searcher:
    """One thread's scratch memory, and the steps that use it."""

    cdef Space space
    cdef Sweep sweep
    cdef Growth* growth
    cdef int32_t* rows
    cdef double* sums
    cdef double* other_sums
    cdef Buffer row_memory, cell_memory, histogram_memory, tree_memory

    def __dealloc__(self):
        free(self.row_memory.data)
        free(self.cell_memory.data)
        free(self.histogram_memory.data)
        free(self.tree_memory.data)

    cdef int begin(self, RowSet node, Py_ssize_t n_histograms) except -1:
        self.space = node.space
        cdef Py_ssize_t n = self.space.n_rows, n_planes = self.space.n_planes
        self.rows = <int32_t*> reserve(&self.row_memory, 16 * n + 4)
        self.sweep.rows, self.sweep.differences = self.rows + n, <float*> (self.rows + 2 * n)
        self.space.spare_rows = self.rows + 3 * n
        self.space.spare_cells = <float*> reserve(
            &self.cell_memory, 4 * n_planes * MOST_CATEGORIES * LANES
        )
        self.sweep.histogram = <float*> reserve(
            &self.histogram_memory, 4 * n_histograms * n_planes * self.space.n_cells
        )
        self.sums = <double*> reserve(
            &self.tree_memory, 16 * MOST_NODES * MOST_SUMS + sizeof(Growth)
        )
        self.other_sums = self.sums + MOST_NODES * MOST_SUMS
        self.growth = <Growth*> (self.other_sums + MOST_NODES * MOST_SUMS)
        return 0

    cdef int32_t* copy_rows(self, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        return <int32_t*> memcpy(self.rows, rows, 4 * n)

    cdef double alternate(
        self, Draft* tree, const int32_t* rows, Py_ssize_t n, Py_ssize_t n_sweeps
    ) noexcept nogil:
        cdef Draft swept[MOST_NODES]
        cdef size_t size = count_nodes(tree) * N_FIELDS * 8
        cdef double best = fit_leaves(&self.space, tree, self.copy_rows(rows, n), n, self.sums)
        cdef double loss
        cdef Py_ssize_t _sweep
        memcpy(swept, tree, size)
        for _sweep in range(n_sweeps):
            sweep_tree(&self.space, &self.sweep, swept, self.sums, self.copy_rows(rows, n), n)
            loss = fit_leaves(&self.space, swept, self.copy_rows(rows, n), n, self.sums)
            if not loss < best - self.space.tolerance:
                break
            best = loss
            memcpy(tree, swept, size)
        return best

    def best_tests(self, RowSet node):
        """Return the change in loss and the best test of each view that has one."""
        array = np.zeros(node.space.n_views * sizeof(Rated), np.uint8)
        cdef Rated* found = <Rated*> data_of(array)
        self.begin(node, 1)
        best_test(&self.space, node.histogram, node.sums, node.n, False, found)
        return proposals(found, self.space.n_views)

    def look_ahead(
        self, RowSet node, Py_ssize_t n_steps, bint is_last, Py_ssize_t start, Py_ssize_t stop
    ):
        """Do as `best_tests` for a span of the ordered views, by the change over two levels."""
        array = np.zeros((stop - start) * sizeof(Rated), np.uint8)
        cdef Rated* found = <Rated*> data_of(array)
        cdef const int32_t* rows = node.own
        cdef Py_ssize_t view
        self.begin(node, 3)
        with nogil:
            for view in range(start, stop):
                found[view - start] = look_ahead(
                    &self.space, rows, node.n, node.sums, node.histogram, view, n_steps, is_last,
                    self.sweep.histogram,
                )
        return proposals(found, stop - start)

    def inner_tests(self, RowSet node, cnp.ndarray tree_lines):
        """Return the change in loss and the test of each node of a tree, below its root."""
        cdef Rated found[MOST_NODES]
        cdef const Draft* tree = <const Draft*> data_of(tree_lines)
        cdef const int32_t* rows = node.own
        cdef Py_ssize_t n_nodes = len(tree_lines), width = node.space.n_sums, i
        self.begin(node, 1)
        with nogil:
            fit_leaves(&self.space, tree, self.copy_rows(rows, node.n), node.n, self.sums)
            for i in range(n_nodes):
                found[i].test, found[i].gain = tree[i], 0
                if i and tree[i].view != NO_VIEW:
                    found[i].gain = (
                        leaf_loss(&self.space, self.sums + i * width)
                        - leaf_loss(&self.space, self.sums + (i + 1) * width)
                        - leaf_loss(&self.space, self.sums + (i + tree[i].right) * width)
                    )
        return proposals(found, n_nodes)

    cdef double grow_and_prune(
        self, RowSet node, const Draft* given, Py_ssize_t max_leaves, Py_ssize_t grown_leaves,
        Py_ssize_t max_depth, Draft* out,
    ) noexcept nogil:
        cdef Grown* root = self.growth.nodes
        root.rows, root.n_rows = self.copy_rows(node.own, node.n), node.n
        root.histogram, root.depth_left = node.histogram, min(max_depth, max_leaves - 1)
        memcpy(root.sums, node.sums, sizeof(node.sums))
        self.growth.free_histogram = self.sweep.histogram
        grow(&self.space, self.growth, given, grown_leaves)
        cdef double loss = prune(&self.space, self.growth, max_leaves)
        write_pruned(self.growth, root, root.most_leaves, out)
        return loss

    def complete(
        self, RowSet node, const int64_t[:, :, ::1] given, Py_ssize_t max_leaves,
        Py_ssize_t grown_leaves, Py_ssize_t max_depth,
    ):
        """Return the loss and the tree that grows from each given one, and is then pruned."""
        if max_leaves > MOST_LEAVES or 2 * grown_leaves > MOST_NODES:
            raise ValueError("the search has too many leaves")
        cdef Py_ssize_t n_trees = given.shape[0], i
        cdef int64_t[:, :, ::1] trees = np.empty((n_trees, 2 * max_leaves, N_FIELDS), np.int64)
        cdef double[::1] losses = np.empty(n_trees)
        self.begin(node, grown_leaves + 1)
        with nogil:
            for i in range(n_trees):
                losses[i] = self.grow_and_prune(
                    node, <const Draft*> &given[i, 0, 0], max_leaves, grown_leaves, max_depth,
                    <Draft*> &trees[i, 0, 0],
                )
        return [
            (losses[i], trees.base[i, :count_nodes(<Draft*> &trees[i, 0, 0])])
            for i in range(n_trees)
        ]

    def swept(self, RowSet node, cnp.ndarray tree_lines, Py_ssize_t n_sweeps):
        """Return the loss, infinite if a leaf is too small, and the tree after sweeps."""
        tree_lines = tree_lines.copy()
        cdef Draft* tree = <Draft*> data_of(tree_lines)
        cdef double loss
        self.begin(node, 1)
        with nogil:
            loss = self.alternate(tree, node.own, node.n, n_sweeps)
        return loss, tree_lines

    def evidence(self, RowSet node, cnp.ndarray old_lines, cnp.ndarray new_lines):
        """Return the fall in loss from one tree to another, in standard errors over the cases.

        It is -inf if the loss does not fall, or if errors count and there are more of them.
        """
        cdef const Draft* old = <const Draft*> data_of(old_lines)
        cdef const Draft* new = <const Draft*> data_of(new_lines)
        cdef const int32_t* rows = node.own
        cdef Py_ssize_t n = node.n, i
        cdef double fall = 0, squares = 0, amount, n_cases
        self.begin(node, 1)
        with nogil:
            fit_leaves(&self.space, old, self.copy_rows(rows, n), n, self.sums)
            fit_leaves(&self.space, new, self.copy_rows(rows, n), n, self.other_sums)
            compare_losses(&self.space, &self.sweep, old, self.sums, new, self.other_sums, rows, n)
            for i in range(n):
                amount = self.sweep.differences[rows[i]] * self.space.weights[rows[i]]
                n_cases = 1 if self.space.cases == NULL else self.space.cases[rows[i]]
                fall, squares = fall + amount, squares + amount * amount / n_cases
        if self.space.error_factor and (
            self.hits(new, self.other_sums) < self.hits(old, self.sums) - self.space.tolerance
        ):
            return -INFINITY
        return fall / sqrt(squares) if fall > 100 * self.space.tolerance else -INFINITY

    cdef double hits(self, const Draft* tree, const double* sums) noexcept:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(count_nodes(tree)):
            if tree[i].view == NO_VIEW:
                total += sums[largest_class(&self.space, sums)]
            sums += self.space.n_sums
        return total

    def divide(self, RowSet node, cnp.ndarray tree_lines):
        """Return the rows on each side of a tree's first test."""
        cdef cnp.ndarray rows = node.rows.copy()
        self.begin(node, 1)
        cdef Py_ssize_t n_left = partition(
            &self.space, <const Draft*> data_of(tree_lines), <int32_t*> data_of(rows), node.n
        )
        return rows[:n_left], rows[n_left:]
