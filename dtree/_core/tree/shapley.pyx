"""Path-dependent TreeSHAP (Lundberg and others, 2020), by Gauss-Legendre quadrature.

A column that is left out sends a row down every branch, each by its share of the training weight.
So a leaf counts by a product with a factor for each column on its path: ``follows``, 1 or 0 by
whether the row passes all of that column's tests, if the column is known, and otherwise ``cover``,
the product of those tests' shares. Let ``f(t) = cover + t * (follows - cover)``. The leaf adds this
to a column's Shapley value:

    value * integral from 0 to 1 of (follows - cover) / f(t) * product of all columns' f(t)

That is a polynomial of a degree below the number of columns on the path, so half as many points
integrate it exactly. One walk of the tree carries the product down and the sum over the leaves back
up. Each branch credits its column with the change that it makes to ``(follows - cover) / f(t)``,
and these changes add up to the leaf's own. The walk takes a block of rows at a time.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.string cimport memset

from dtree._core.memory cimport keep
from dtree._core.table.matrix cimport Matrix
from dtree._core.tree.lists cimport TestReader, next_test, open_tests
from dtree._core.tree.route cimport FRACTIONAL, STOP, Test, branch_of

cnp.import_array()

cdef enum:
    MAX_BLOCK = 64  # rows
    MAX_SCRATCH = 1 << 22  # doubles; a very deep tree takes fewer rows at a time


cdef struct PathState:  # of one column, at a place in the walk
    const double* follows  # for each row
    double cover


cdef struct Frame:  # a split on the path from the root
    Py_ssize_t node
    Py_ssize_t next_branch
    PathState before  # the tested column's state above the split
    double share  # of the branch that the walk is in
    double* follows  # the tested column's, in that branch
    double* branches  # that each row takes
    double* products  # by point and row
    double* sums  # of value x product over the leaves seen below, by output, point and row


@cython.final
cdef class Explainer:
    """One thread's walk of a tree without oblique tests.

    `points` and `weights` are the quadrature rule on (0, 1). Each number in a node's `value`
    counts as one output.
    """

    cdef list arrays
    cdef Py_ssize_t n_points, n_outputs, n_features, block, n_rows
    cdef bint is_fractional
    cdef const cnp.intp_t[::1] n_children, first_child, columns, places
    cdef const double[::1] shares, points, weights
    cdef const double[:, ::1] values
    cdef Test* tests
    cdef Frame* frames
    # The rest have a place for each tested column.
    cdef PathState* states
    cdef double* cells  # by tested column and row
    cdef double* is_known
    cdef double* credits  # by tested column, output and row

    def __init__(self, tree, points, weights):
        values = tree.value.reshape(tree.node_count, -1)
        columns = np.array(tree.router.tested_columns, np.intp)  # The router checks the tree.
        self.arrays, self.columns, self.places = [], columns, columns.searchsorted(tree.feature)
        self.n_children, self.first_child = tree.n_children, tree.first_child
        self.shares, self.values, self.points, self.weights = tree.share, values, points, weights
        self.n_points, self.n_outputs = len(points), values.shape[1]
        self.n_features, self.is_fractional = tree.n_features, tree.router.is_fractional
        self.read_tests(tree)

        cdef Py_ssize_t n_frames = tree.max_depth + 1, n_tested = len(columns), depth
        cdef Py_ssize_t per_frame = 2 + self.n_points * (1 + self.n_outputs)
        cdef Py_ssize_t per_row = n_frames * per_frame + n_tested * (2 + self.n_outputs)
        self.block = min(max(MAX_SCRATCH // per_row, 1), MAX_BLOCK)
        self.states = <PathState*> self.allocate(n_tested * sizeof(PathState))
        self.frames = <Frame*> self.allocate(n_frames * sizeof(Frame))
        self.cells = <double*> self.allocate(8 * per_row * self.block)
        self.is_known = self.cells + n_tested * self.block
        self.credits = self.is_known + n_tested * self.block
        cdef double* scratch = self.credits + n_tested * self.n_outputs * self.block
        for depth in range(n_frames):
            self.frames[depth].follows = scratch
            self.frames[depth].branches = scratch + self.block
            self.frames[depth].products = scratch + 2 * self.block
            self.frames[depth].sums = scratch + (2 + self.n_points) * self.block
            scratch += per_frame * self.block

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL:
        return keep(self.arrays, np.empty(n_bytes // 8 + 1), cnp.NPY_DOUBLE)

    cdef int read_tests(self, tree) except -1:
        cdef TestReader reader
        cdef Py_ssize_t node
        self.arrays.append(open_tests(&reader, tree))
        self.tests = <Test*> self.allocate(tree.node_count * sizeof(Test))
        for node in range(tree.node_count):
            self.tests[node] = next_test(&reader, node)
        return 0

    def explain(self, Matrix matrix, double[:, :, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """Write these rows' values into ``out[row, column, output]``, for the tested columns."""
        if matrix.n_columns != self.n_features or not 0 <= start <= stop <= matrix.n_rows:
            raise ValueError("X does not fit the tree")
        cdef Py_ssize_t place, output, i
        cdef const double* credits
        with nogil:
            while start < stop:
                self.n_rows = min(self.block, stop - start)
                self.read_rows(matrix, start)
                self.walk()
                for place in range(self.columns.shape[0]):
                    for output in range(self.n_outputs):
                        credits = self.credits + (place * self.n_outputs + output) * self.n_rows
                        for i in range(self.n_rows):
                            out[start + i, self.columns[place], output] = credits[i]
                start += self.n_rows

    cdef void read_rows(self, Matrix matrix, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t n = self.n_rows, n_tested = self.columns.shape[0], place, i
        for place in range(n_tested):
            matrix.read(self.columns[place], start, n, self.cells + place * n)
            self.states[place] = PathState(self.is_known + place * n, 1)
        # A fractional instance takes each branch by its share whether or not the column is known.
        # With `follows` at 0 from the start, that is what the factors do, and they credit nothing.
        for i in range(n_tested * n):
            self.is_known[i] = not self.is_fractional or self.cells[i] == self.cells[i]
        memset(self.credits, 0, 8 * n_tested * self.n_outputs * n)

    cdef void walk(self) noexcept nogil:
        cdef Frame* frame = self.frames
        cdef Py_ssize_t node, branch, child, i
        cdef bint can_stop
        for i in range(self.n_points * self.n_rows):
            frame.products[i] = 1
        self.enter(frame, 0)
        while True:
            node, branch = frame.node, frame.next_branch
            frame.next_branch += 1
            can_stop = (
                self.tests[node].n_levels > 0 and self.tests[node].missing_branch == FRACTIONAL
            )
            if branch < self.n_children[node]:
                child = self.first_child[node] + branch
                self.descend(frame, branch, self.shares[child])
                if self.n_children[child] == 0:
                    self.credit(frame, frame[1].products, &self.values[child, 0])
                    continue
                self.states[self.places[node]] = PathState(
                    frame.follows, frame.before.cover * frame.share
                )
                frame += 1
                self.enter(frame, child)
            elif branch == self.n_children[node] and can_stop:
                # The node answers for unlisted categories, like a leaf of no training weight.
                self.descend(frame, STOP, 0)
                self.credit(frame, frame[1].products, &self.values[node, 0])
            elif node == 0:
                return
            else:
                self.states[self.places[node]] = frame.before
                frame -= 1
                self.credit(frame, frame[1].sums, NULL)

    cdef void enter(self, Frame* frame, Py_ssize_t node) noexcept nogil:
        cdef const double* cells = self.cells + self.places[node] * self.n_rows
        cdef Test test = self.tests[node]
        cdef Py_ssize_t i
        frame.node, frame.next_branch, frame.before = node, 0, self.states[self.places[node]]
        for i in range(self.n_rows):
            frame.branches[i] = branch_of(&test, cells[i])
        memset(frame.sums, 0, 8 * self.n_outputs * self.n_points * self.n_rows)

    cdef void descend(self, Frame* frame, double branch, double share) noexcept nogil:
        """Give the next frame the products in a branch, in which one column's factor changes."""
        cdef const double* followed = frame.before.follows
        cdef const double* above = frame.products
        cdef double* follows = frame.follows
        cdef double* below = frame[1].products
        cdef double cover = frame.before.cover, t, per_old, leaving, staying
        cdef Py_ssize_t n = self.n_rows, point, i
        frame.share = share
        for i in range(n):
            follows[i] = followed[i] * (1.0 if frame.branches[i] == branch else 0.0)
        for point in range(self.n_points):
            # The new factor over the old is `share` for a row that had left the path already.
            t = self.points[point]
            per_old = 1 / (cover + t * (1 - cover))
            leaving, staying = cover * share * (1 - t) * per_old - share, t * per_old
            for i in range(n):
                below[i] = above[i] * (share + followed[i] * leaving + follows[i] * staying)
            above, below = above + n, below + n

    cdef void credit(self, Frame* frame, const double* below, const double* leaf) noexcept nogil:
        """Add a branch's sums to its frame's, and credit the tested column with its part of them.

        If the branch is a `leaf`, `below` has its products, which are yet to meet its values.
        """
        cdef const double* followed = frame.before.follows
        cdef const double* follows = frame.follows
        cdef const double* source
        cdef double* sums
        cdef double* credits
        cdef double old = frame.before.cover, new = old * frame.share
        cdef double t, leaving, staying, value, amount
        cdef Py_ssize_t n = self.n_rows, point, output, i
        for point in range(self.n_points):
            t = self.points[point]
            leaving = self.weights[point] * (-1 / (1 - t) - (1 - old) / (old + t * (1 - old)))
            staying = self.weights[point] * (1 / (1 - t) + (1 - new) / (new + t * (1 - new)))
            for output in range(self.n_outputs):
                sums = frame.sums + (output * self.n_points + point) * n
                credits = self.credits + (self.places[frame.node] * self.n_outputs + output) * n
                if leaf == NULL:
                    source, value = below + (output * self.n_points + point) * n, 1
                else:
                    source, value = below + point * n, leaf[output]
                if value == 0:
                    continue
                for i in range(n):
                    amount = value * source[i]
                    sums[i] += amount
                    credits[i] += amount * (followed[i] * leaving + follows[i] * staying)
