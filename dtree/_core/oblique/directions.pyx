"""Fits each node the direction that its oblique split is cut along."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, pow
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from dtree._core.oblique.algebra cimport dot
from dtree._core.batch cimport Batch, test_of
from dtree._core.numbers cimport larger, smaller
from dtree._core.oblique.design cimport TIE, NodeRows
from dtree._core.oblique.grouping cimport information_gain
from dtree._core.memory cimport data_of
from dtree._core.problem cimport Problem, node_at
from dtree._core.records cimport Node, stats_of
from dtree._core.tree.lists cimport shared_lists
from dtree._core.tree.route cimport OBLIQUE

cnp.import_array()

# These two hold for a node of 100 cases. Both grow as the cases to the power GROWTH, so that large
# nodes keep short tests.
cdef double RIDGE_PER_COLUMN = 0.2
cdef double LEAST_RISE = 1.5  # A term must lower the loss this many times as much as a useless one.
cdef double GROWTH = 0.3
cdef double MAX_CASES = 1e9  # Past this they grow in proportion, to stay above the rounding error.


cdef NodeRows rows_of(Batch batch, const Node* node) noexcept nogil:
    cdef NodeRows rows
    rows.rows, rows.stats, rows.is_root = batch.rows + node.start, stats_of(node), node.id == 0
    rows.labels = NULL if batch.labels == NULL else batch.labels + node.start
    rows.targets = NULL if batch.targets == NULL else batch.targets + node.start
    rows.weights = NULL if batch.weights == NULL else batch.weights + node.start
    rows.count, rows.weight, rows.impurity = node.count, node.weight, node.impurity
    return rows


@cython.final
cdef class DirectionFitter:
    """Fits directions on one thread."""

    def __init__(self, Design design):
        self.design, self.solver = design, Solver(design)
        self.grouping = Grouping(self.solver)

    cdef void fit(self, Py_ssize_t max_terms, double ridge_factor, bint is_robust) noexcept nogil:
        cdef double size = pow(smaller(self.design.total, MAX_CASES) / 100, GROWTH)
        size *= larger(self.design.total / MAX_CASES, 1)
        cdef double ridge = ridge_factor * RIDGE_PER_COLUMN * self.design.width * size
        if self.solver.is_hinge:
            self.grouping.label_rows(ridge)
        else:
            self.solver.reset(ridge)
            memcpy(self.solver.labels, self.design.targets, 8 * self.design.n_rows)
            memcpy(self.solver.costs, self.design.cases, 8 * self.design.n_rows)
        self.solver.fit()
        if is_robust:
            self.solver.discount_outliers()
        self.solver.reweight_ridges()
        self.solver.drop_terms(max_terms, LEAST_RISE * size * self.solver.noise())

    cdef Py_ssize_t write_terms(
        self, int32_t* features, double* weights, double* fills
    ) noexcept nogil:
        """Write the terms in the columns' own units, the strongest with a weight of 1.

        Return their number.
        """
        cdef const double* slopes = self.solver.weights
        cdef const double* spreads = self.design.spreads
        cdef Py_ssize_t lead = 1, n = 0, j
        for j in range(2, self.design.width):
            if fabs(slopes[j]) > fabs(slopes[lead]) * (1 + TIE):
                lead = j
        if not fabs(slopes[lead]) > TIE:
            return 0
        # An extreme unit could overflow the other weights.
        cdef double unit = spreads[lead] if 1e-18 < spreads[lead] < 1e18 else 1
        for j in range(1, self.design.width):
            if slopes[j] != 0:
                features[n], fills[n] = self.design.columns[j], self.design.centres[j]
                weights[n] = slopes[j] / slopes[lead] * (unit / spreads[j])
                n += 1
        self.boundary = dot(weights, fills, n) + (TIE - slopes[0] / slopes[lead]) * unit
        self.is_reversed = slopes[lead] < 0
        return n

    cdef void cut_at_boundary(
        self, const Test* test, double min_weight, Split* split
    ) noexcept nogil:
        """Score the cut where the decision value changes sign. The design must hold every row."""
        cdef double* values = self.design.values
        cdef double* above = self.grouping.above
        cdef double low = -INFINITY, high = INFINITY, upper = 0, split_info
        cdef Py_ssize_t i
        self.design.matrix.tested_values(test, self.design.rows, self.design.n_rows, values)
        memset(above, 0, 8 * self.design.n_classes)
        for i in range(self.design.n_rows):
            if values[i] > self.boundary:
                above[self.design.labels[i]] += self.design.cases[i]
                upper += self.design.cases[i]
                if values[i] < high:
                    high, split.high_at = values[i], i
            elif values[i] > low:
                low, split.low_at = values[i], i
            elif values[i] != values[i]:
                return
        cdef double unit = self.design.case_weight, lower = self.design.total - upper
        if low == -INFINITY or high == INFINITY:
            return
        if smaller(lower, upper) * unit >= min_weight:
            split.gain = split.score = information_gain(self.design, above, &split_info) * unit
            split.n_children, split.missing_branch = 2, upper >= lower

    def fit_directions(
        self, Problem problem, Batch batch, cnp.ndarray nodes, const int64_t[::1] quotas,
        cnp.ndarray splits_array, tuple terms, Py_ssize_t start, Py_ssize_t stop,
    ):
        """Fit each node a direction, on about its quota of rows.

        A split comes with room for `n_terms` from its `term_start` on, and leaves with the number
        written. If it also has a score, it is the cut at the classifier's own boundary.
        """
        cdef const void* records = data_of(nodes)
        cdef Split* splits = <Split*> data_of(splits_array)
        cdef Test lists = shared_lists(None, terms), test
        cdef const Node* node
        cdef NodeRows rows
        cdef Split* split
        cdef Py_ssize_t i, max_terms
        with nogil:
            for i in range(start, stop):
                node, split = node_at(problem, records, i), &splits[i]
                test, max_terms = test_of(split, &lists), split.n_terms
                split.feature, split.score, split.n_terms = OBLIQUE, -INFINITY, 0
                rows = rows_of(batch, node)
                if max_terms < 2 or self.design.load(&rows, quotas[i]) < 2:
                    continue
                self.fit(max_terms, 1, False)
                test.n_terms = self.write_terms(
                    <int32_t*> test.term_features, <double*> test.term_weights,
                    <double*> test.term_fills,
                )
                split.n_terms = test.n_terms if test.n_terms > 1 else 0
                if split.n_terms and self.solver.is_hinge and node.count <= quotas[i]:
                    self.cut_at_boundary(&test, problem.min_weight, split)
