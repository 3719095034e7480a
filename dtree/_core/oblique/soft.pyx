"""A binary tree whose tests can be replaced, and which divides the rows near a threshold.

A row at the threshold goes half each way. Its share of the second branch rises evenly from 0 to 1
across the test's band. So a loss changes smoothly with a test, and rewards a wide margin.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from dtree._core.memory cimport data_of, keep
from dtree._core.oblique.design cimport TIE
from dtree._core.tree.lists cimport TestReader, next_test, open_tests
from dtree._core.tree.route cimport branch_of

cnp.import_array()


cdef void to_second_shares(
    const SoftTest* node, const double* shares, Py_ssize_t n, double* values
) noexcept nogil:
    """Replace the tested values of some parts of rows by the shares that take the second branch."""
    cdef double least = 1.0 / MAX_PARTS + TIE, threshold = node.test.threshold, second, whole
    cdef Py_ssize_t i
    if node.band == 0:
        for i in range(n):
            values[i] = shares[i] * branch_of(&node.test, values[i])
        return
    cdef double slope = 0.5 / node.band, if_missing = node.test.missing_branch
    for i in range(n):
        second = 0.5 + (values[i] - threshold) * slope
        second = second if second == second else if_missing
        whole = shares[i] if second > 0.5 + TIE else 0
        second *= shares[i]
        values[i] = second if (second > least) & (shares[i] - second > least) else whole


@cython.final
cdef class SoftTree:
    """The tests of a tree, as yet without bands, and the rows that it is fitted to.

    `y` and `cases` have an entry for each row of the matrix. `y` holds int32 classes, or targets.

    Attributes
    ----------
    leaf_table : ndarray
        A line for each node, which holds a leaf's loss for each class, or the target it predicts.
    leaf_sums : ndarray
        A line for each node, where `divide` adds up a leaf's cases by class, or else its cases and
        its targets.
    """

    def __init__(self, tree, Matrix matrix, y, cases, Py_ssize_t max_terms):
        cdef TestReader reader
        cdef const cnp.intp_t[::1] first_child = tree.children_left
        cdef Py_ssize_t n_tests = tree.node_count - tree.n_leaves, node, start = 0
        self.matrix, self.n_nodes, self.max_terms = matrix, tree.node_count, max_terms
        self.arrays = [open_tests(&reader, tree)]
        self.cases = <const double*> keep(self.arrays, cases, cnp.NPY_DOUBLE)
        if y.dtype.kind == "f":
            self.targets = <const double*> keep(self.arrays, y, cnp.NPY_DOUBLE)
        else:
            self.labels = <const int32_t*> keep(self.arrays, y, cnp.NPY_INT32)
        nodes = np.zeros(self.n_nodes * sizeof(SoftTest), np.uint8)
        terms = [np.empty(n_tests * max_terms, dtype) for dtype in (np.int32, float, float)]
        self.arrays += [nodes, terms]
        self.nodes = <SoftTest*> data_of(nodes)
        cdef SoftTest given
        cdef Test* own
        for node in range(self.n_nodes):
            if first_child[node] > 0:
                own = &self.nodes[node].test
                own.term_features = <int32_t*> data_of(terms[0]) + start
                own.term_weights = <double*> data_of(terms[1]) + start
                own.term_fills = <double*> data_of(terms[2]) + start
                start += max_terms
                given.test, given.band = next_test(&reader, node), 0
                given.children[0], given.children[1] = first_child[node], first_child[node] + 1
                self.replace_test(node, &given)

    cdef void replace_test(self, Py_ssize_t node, const SoftTest* new) noexcept nogil:
        """Copy a test, and its terms into the node's own room."""
        cdef Test old = self.nodes[node].test
        cdef Test* own = &self.nodes[node].test
        self.nodes[node] = new[0]
        own.term_features, own.term_weights = old.term_features, old.term_weights
        own.term_fills = old.term_fills
        if own.n_terms:
            memcpy(<void*> own.term_features, new.test.term_features, 4 * own.n_terms)
            memcpy(<void*> own.term_weights, new.test.term_weights, 8 * own.n_terms)
            memcpy(<void*> own.term_fills, new.test.term_fills, 8 * own.n_terms)

    def divide(self, level, const double[::1] second_shares):
        """Return the fields of the next level. The parts that reach a leaf go into `leaf_sums`."""
        cdef const int64_t[::1] nodes = level.nodes, starts = level.starts
        cdef const int32_t[::1] rows = level.rows
        cdef const double[::1] shares = level.shares
        cdef Py_ssize_t n_nodes = 0, n = 0, room = rows.shape[0] + 1, k, i, branch, child
        cdef double share
        for i in range(rows.shape[0]):
            room += 0 < second_shares[i] < shares[i]
        cdef int64_t[::1] new_nodes = np.empty(2 * len(nodes), np.int64)
        cdef int64_t[::1] new_starts = np.zeros(2 * len(nodes) + 1, np.int64)
        cdef int32_t[::1] new_rows = np.empty(room, np.int32)
        cdef double[::1] new_shares = np.empty(room)
        with nogil:
            for k in range(nodes.shape[0]):
                for branch in range(2):
                    child = self.nodes[nodes[k]].children[branch]
                    for i in range(starts[k], starts[k + 1]):
                        share = second_shares[i] if branch else shares[i] - second_shares[i]
                        new_rows[n], new_shares[n] = rows[i], share
                        n += share > 0
                    if not self.nodes[child].children[0]:
                        for i in range(new_starts[n_nodes], n):
                            add_to_leaf(self, child, new_rows[i], new_shares[i])
                        n = new_starts[n_nodes]
                    elif n > new_starts[n_nodes]:
                        new_nodes[n_nodes], new_starts[n_nodes + 1] = child, n
                        n_nodes += 1
        return (
            new_nodes.base[:n_nodes], new_starts.base[:n_nodes + 1], new_rows.base[:n],
            new_shares.base[:n],
        )

    def tests(self):
        """Return the arrays of a `Tree` that sweeps change, for the splits alone, and the children.

        A test that is still on categories has the categories that it came with.
        """
        cdef Py_ssize_t node, term
        cdef const Test* test
        fields, terms = [], []
        for node in range(self.n_nodes):
            if self.nodes[node].children[0]:
                test = &self.nodes[node].test
                fields.append((
                    test.feature, test.threshold, test.missing_branch, test.n_levels, test.n_terms,
                    self.nodes[node].children,
                ))
                for term in range(test.n_terms):
                    terms.append(
                        (test.term_features[term], test.term_weights[term], test.term_fills[term])
                    )
        fields = np.array(fields, [
            ("feature", np.intp), ("threshold", float), ("missing_branch", np.intp),
            ("n_levels", np.intp), ("n_terms", np.intp), ("children", np.intp, 2),
        ])
        return fields, np.array(
            terms, [("term_features", np.int32), ("term_weights", float), ("term_fills", float)]
        )


cdef inline void add_to_leaf(
    SoftTree tree, Py_ssize_t leaf, Py_ssize_t row, double share
) noexcept nogil:
    if tree.labels != NULL:
        tree.leaf_sums[leaf, tree.labels[row]] += share * tree.cases[row]
    else:
        tree.leaf_sums[leaf, 0] += share * tree.cases[row]
        tree.leaf_sums[leaf, 1] += share * tree.cases[row] * tree.targets[row]
