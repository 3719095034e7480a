"""A node's rows as a small standardised matrix, which is what a direction is fitted to."""

import numpy as np

cimport cython
from libc.math cimport fabs, isnan, pow, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree._core.memory cimport data_of, reserve
from dtree._core.numbers cimport larger, next_random, smaller
from dtree._core.oblique.algebra cimport dot
from dtree._core.oblique.moments cimport MIN_SPREAD, Moments, moments_of
from dtree._core.oblique.sparse cimport Cell

# A column further from zero than this many spreads would round the other terms of a sum away.
cdef double MAX_OFFSET = 1e11
# Few rows are a poor guide to a column's scale, so the root's has this share in a geometric mean.
cdef double ROOT_SHARE = 0.8
cdef double MAX_STANDARD_SCORE = 6
cdef double LEAST_STORED_SHARE = 1e-6


cdef inline bint varies(Moments moments) noexcept nogil:
    return moments.spread > larger(fabs(moments.centre) / MAX_OFFSET, MIN_SPREAD)


cdef Moments to_standard_scores(
    double* values, Py_ssize_t n, Moments moments, double root_spread
) noexcept nogil:
    """Centre, scale and clip values, with missing ones at 0; return the centre and scale used."""
    if root_spread > 0:
        moments.spread *= pow(root_spread / moments.spread, ROOT_SHARE)
    cdef double per_spread = 1 / moments.spread, value, clip = MAX_STANDARD_SCORE
    cdef Py_ssize_t i
    for i in range(n):
        value = (values[i] - moments.centre) * per_spread
        values[i] = smaller(larger(value, -clip), clip) if value == value else 0
    return moments


@cython.final
cdef class RootScales:
    """The columns' standard deviations in the root, which all nodes of a fit read."""

    def __init__(self, n_columns):
        self.spreads, self.rough_spreads = np.full(n_columns, np.nan), np.zeros(n_columns)


@cython.final
cdef class Design:
    """Holds one node at a time, with at most `max_columns` of the `candidates`.

    The root must be loaded first, and alone, because that fills `root`. A regression has
    no classes.
    """

    def __init__(
        self, Matrix matrix, n_classes, case_weight, candidates, max_columns, max_quota,
        RootScales root,
    ):
        self.has_classes, self.max_classes = n_classes > 0, n_classes or 2
        cdef Py_ssize_t max_rows = max_quota + 2 * self.max_classes
        self.matrix, self.case_weight = matrix, case_weight
        self.candidates, self.arrays = candidates, []
        self.root, self.max_rows = root, max_rows
        self.max_width = min(max_columns, len(candidates)) + 1
        self.rows = <int32_t*> self.allocate(max_rows)
        self.labels = <int32_t*> self.allocate(max_rows)
        self.targets, self.cases = self.allocate(max_rows), self.allocate(max_rows)
        self.values = self.allocate(max_rows)
        self.cells = self.allocate(max_rows * self.max_width)
        self.columns = <int32_t*> self.allocate(self.max_width)
        self.centres = self.allocate(self.max_width)
        self.spreads = self.allocate(self.max_width)
        self.relevances = self.allocate(self.max_width)
        self.class_cases = self.allocate(self.max_classes)
        self.sums = self.allocate(3 * self.max_classes)
        if matrix.is_sparse:
            self.sparse = SparseColumns(matrix, candidates)
            self.class_totals = self.allocate(self.max_classes)
            self.stored_cases = self.allocate(max_rows)

    def __dealloc__(self):
        free(self.root_values.data)

    cdef double* allocate(self, Py_ssize_t n_doubles) except NULL:
        """Return memory that lasts as long as the design."""
        self.arrays.append(np.empty(n_doubles + 1))
        return <double*> data_of(self.arrays[len(self.arrays) - 1])

    cdef Py_ssize_t load(self, const NodeRows* node, Py_ssize_t quota) except -1 nogil:
        """Take a node, or about `quota` of its rows; return the number of columns that vary."""
        cdef Py_ssize_t n = self.candidates.shape[0], stride, i, j, column
        self.is_root = node.is_root
        self.draw_rows(node, quota)
        if self.is_root:
            with gil:
                self.root.rows = np.array(<int32_t[:self.n_rows]> self.rows)
                self.root.cases = np.array(<double[:self.n_rows]> self.cases)
        if self.sparse is not None:
            self.sparse.load(self.rows, self.n_rows)
        cdef bint is_wide = n >= self.max_width
        if is_wide:
            n = self.screen()
        stride, self.width = n + 1, 1
        for j in range(n):
            column = self.columns[j + 1] if is_wide else self.candidates[j]
            if self.standardise(column, self.width):
                for i in range(self.n_rows):
                    self.cells[i * stride + self.width] = self.values[i]
                self.columns[self.width] = column
                self.width += 1
        for i in range(self.n_rows):
            self.cells[i * self.width] = 1
            for j in range(1, self.width if self.width < stride else 0):
                self.cells[i * self.width + j] = self.cells[i * stride + j]
        return self.width - 1

    cdef void project(self, const double* weights, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            out[i] = dot(self.cells + i * self.width, weights, self.width)

    cdef void draw_rows(self, const NodeRows* node, Py_ssize_t quota) noexcept nogil:
        """Take the node's rows or, if they exceed the quota, a stratified sample of them.

        Each class's weight is cut into equal strides, and one row is drawn from each. Half of the
        quota is shared equally among the classes, so that rare ones are seen.
        """
        cdef const double* stats = node.stats
        cdef double* strides = self.sums
        cdef double* ahead = strides + self.max_classes  # the weight before the next draw
        cdef double* rest = ahead + self.max_classes  # the weight after it in the same stride
        cdef double weight = 1, taken, share, per_case = 1 / self.case_weight
        cdef Py_ssize_t n = 0, i, k = 0
        cdef uint64_t state = 0
        self.n_classes = 0
        if self.has_classes:
            for k in range(self.max_classes):
                strides[self.n_classes] = stats[k]
                self.n_classes += stats[k] > 0
        else:
            strides[0], self.n_classes = node.weight, 1
        for k in range(self.n_classes):
            strides[k] /= quota * (strides[k] / node.weight + 1.0 / self.n_classes) / 2
            ahead[k] = rest[k] = strides[k] / 2
            self.class_cases[k] = 0
        k, self.total = 0, 0
        for i in range(node.count):
            if node.labels != NULL:
                k = node.labels[i]
            if node.weights != NULL:
                weight = node.weights[i]
            taken = weight
            if node.count > quota:
                ahead[k] -= weight
                if ahead[k] >= 0:
                    continue
                taken = 0
                while ahead[k] < 0:  # A fixed place in the stride would fail on periodic rows.
                    share = (next_random(&state) >> 11) / <double> (1ULL << 53)
                    ahead[k] += rest[k] + share * strides[k]
                    rest[k] = (1 - share) * strides[k]
                    taken += strides[k]
            self.rows[n], self.labels[n], self.cases[n] = node.rows[i], k, taken * per_case
            if node.targets != NULL:
                self.targets[n] = (node.targets[i] - stats[0]) / sqrt(node.impurity)
            self.class_cases[k] += self.cases[n]
            self.total += self.cases[n]
            n += 1
        self.n_rows = n

    cdef double root_spread(self, Py_ssize_t column) except -1 nogil:
        """Return a column's spread in the root, to the last bit the same for sparse and dense X.

        That takes all the root's rows, so it is left until a direction needs it. Threads that meet
        here write the same number.
        """
        cdef Py_ssize_t n = self.root.rows.shape[0]
        cdef double* values
        if isnan(self.root.spreads[column]):
            values = <double*> reserve(&self.root_values, 8 * n)
            self.matrix.gather(column, &self.root.rows[0], n, values)
            self.root.spreads[column] = moments_of(values, &self.root.cases[0], n).spread
        return self.root.spreads[column]

    cdef int standardise(self, Py_ssize_t column, Py_ssize_t term) except -1 nogil:
        """Put a column's standard scores into `values`; return whether it can be a term."""
        if self.sparse is None:
            self.matrix.gather(column, self.rows, self.n_rows, self.values)
        else:
            self.sparse.expand(column, self.n_rows, self.values)
        cdef Moments moments = moments_of(self.values, self.cases, self.n_rows)
        if self.is_root:
            self.root.spreads[column] = self.root.rough_spreads[column] = moments.spread
        if not varies(moments):
            return False
        moments = to_standard_scores(self.values, self.n_rows, moments, self.root_spread(column))
        self.centres[term], self.spreads[term] = moments.centre, moments.spread
        return True

    cdef double response(self, Py_ssize_t row) noexcept nogil:
        return 1 if self.has_classes else self.targets[row]

    cdef double between_classes(self) noexcept nogil:
        cdef double squares = 0
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            if self.class_cases[k] > 0:
                squares += self.sums[k] / self.class_cases[k] * self.sums[k]
        return squares

    cdef double relevance(self, Py_ssize_t column) except -2 nogil:
        """Return the sum of squares of a column that the classes or the target explain.

        It is -1 for a column that cannot be a term.
        """
        cdef Py_ssize_t i
        if not self.standardise(column, 0):
            return -1
        memset(self.sums, 0, 8 * self.n_classes)
        for i in range(self.n_rows):
            self.sums[self.labels[i]] += self.cases[i] * self.values[i] * self.response(i)
        return self.between_classes()

    cdef double sparse_relevance(self, Py_ssize_t column) except -2 nogil:
        """Return `relevance` from the stored cells, with all implicit zeros as one more row."""
        cdef const Cell* cells = self.sparse.cells_of(column)
        cdef Py_ssize_t n = self.sparse.counts[column], i, row
        cdef double* values = self.values
        cdef double stored = 0
        for i in range(n):
            values[i], self.stored_cases[i] = cells[i].value, self.cases[cells[i].row]
            stored += self.stored_cases[i]
        # Outside these bounds, the rounding of the subtractions below could pass `TIE`.
        if not LEAST_STORED_SHARE * self.total < stored < self.total / 2:
            return self.relevance(column)
        values[n], self.stored_cases[n] = 0, self.total - stored
        cdef Moments moments = moments_of(values, self.stored_cases, n + 1)
        if self.is_root:
            self.root.rough_spreads[column] = moments.spread
        if not varies(moments):
            return -1
        to_standard_scores(values, n + 1, moments, self.root.rough_spreads[column])
        for i in range(self.n_classes):
            self.sums[i] = values[n] * self.class_totals[i]
        for i in range(n):
            row = cells[i].row
            self.sums[self.labels[row]] += (
                self.cases[row] * (values[i] - values[n]) * self.response(row)
            )
        return self.between_classes()

    cdef Py_ssize_t screen(self) except -1 nogil:
        """List the most relevant columns, ascending, from ``columns[1]`` on; return how many."""
        cdef const int32_t* candidates = &self.candidates[0]
        cdef double* relevances = self.relevances
        cdef Py_ssize_t n_candidates = self.candidates.shape[0], n = 0, weakest = 1, j, at
        cdef double relevance, tie = TIE * self.total
        if self.sparse is not None:  # A column without a stored cell is constant.
            candidates, n_candidates = &self.sparse.used[0], self.sparse.n_used
            memset(self.class_totals, 0, 8 * self.n_classes)
            for j in range(self.n_rows):
                self.class_totals[self.labels[j]] += self.cases[j] * self.response(j)
        for j in range(n_candidates):
            if self.sparse is None:
                relevance = self.relevance(candidates[j])
            else:
                relevance = self.sparse_relevance(candidates[j])
            if relevance < 0:
                continue
            if n + 1 < self.max_width:
                n += 1
            elif relevance > relevances[weakest] + tie:
                for at in range(weakest, n):
                    self.columns[at], relevances[at] = self.columns[at + 1], relevances[at + 1]
            else:
                continue
            self.columns[n], relevances[n], weakest = candidates[j], relevance, 1
            for at in range(2, n + 1):
                if relevances[at] < relevances[weakest] + tie:
                    weakest = at
        return n
