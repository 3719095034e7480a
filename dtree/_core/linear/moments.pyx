"""The sums of products from which each node's linear model follows."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from dtree._core.oblique.algebra cimport add_scaled, dot
from dtree._core.table.matrix cimport Matrix

cnp.import_array()

cdef enum:
    BLOCK = 128


def group_by_node(const cnp.intp_t[::1] nodes, Py_ssize_t n_nodes):
    """Return the positions in `nodes`, sorted by node, and where each node's start."""
    offsets = np.concatenate([[0], np.bincount(nodes, minlength=n_nodes).cumsum()])
    cdef cnp.intp_t[::1] cursors = offsets.astype(np.intp)
    cdef int32_t[::1] order = np.empty(nodes.shape[0], np.int32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(nodes.shape[0]):
            order[cursors[nodes[i]]] = i
            cursors[nodes[i]] += 1
    return order.base, offsets


cdef inline void add_dots(
    double* out, const double* a, const double* columns, Py_ssize_t n_columns, Py_ssize_t size
) noexcept nogil:
    """Add the dot product of `a` with each of some columns of a block. `size` is even."""
    cdef double lanes[8]
    cdef Py_ssize_t i, k, lane
    while n_columns >= 4:
        for lane in range(8):
            lanes[lane] = 0
        for i in range(size // 2):
            for k in range(4):
                for lane in range(2):
                    lanes[2 * k + lane] += a[2 * i + lane] * columns[k * BLOCK + 2 * i + lane]
        for k in range(4):
            out[k] += lanes[2 * k] + lanes[2 * k + 1]
        out, columns, n_columns = out + 4, columns + 4 * BLOCK, n_columns - 4
    for k in range(n_columns):
        out[k] += dot(a, columns + k * BLOCK, size)


@cython.final
cdef class Moments:
    """The moments of some parts of the rows, such as a tree's nodes. They start empty."""

    def __init__(self, design, Py_ssize_t n_parts):
        self.n_variables, self.target = len(design.features), design.target
        self.constant, self.missing_indicator = self.target + 1, design.missing_indicator
        self.sums = np.zeros((n_parts, self.n_variables, self.n_variables))
        self.origins = np.zeros((n_parts, self.constant))
        self.lows = np.full((n_parts, self.constant), np.inf)
        self.highs = np.full((n_parts, self.constant), -np.inf)

    def arrays(self):
        """Return the scaled origins, least and greatest values."""
        return self.origins.base, self.lows.base, self.highs.base

    def count(
        self, design, Matrix matrix, const int32_t[::1] rows, const double[::1] targets,
        const double[::1] weights, Py_ssize_t part, const int32_t[::1] positions,
    ):
        """Fill an empty part from some positions in `rows`, `targets` and `weights`."""
        cdef const int32_t[::1] features = design.features, categorical = design.categorical
        cdef const int32_t[::1] indicator_of = design.indicator_of
        cdef const cnp.intp_t[::1] starts = design.category_starts
        cdef const double[::1] scales = design.scales, floors = design.lows, ceilings = design.highs
        cdef Py_ssize_t n = self.n_variables, width = self.constant + 1, start = 0, size, i, j, k
        cdef double[:, ::1] block = np.ones((width + 1, BLOCK))
        cdef int32_t[:, ::1] active = np.empty((BLOCK, n), np.int32)
        cdef int32_t n_active[BLOCK]
        cdef int32_t own_rows[BLOCK]
        cdef double own_weights[BLOCK]
        cdef double[::1] line = np.empty(width)
        cdef double* sums = &self.sums[part, 0, 0]
        cdef double* spare = &block[width, 0]
        cdef double* values
        cdef double* out
        cdef double value, low, high, origin, scale
        cdef int32_t indicator
        with nogil:
            while start < positions.shape[0]:
                size = min(positions.shape[0] - start, BLOCK)
                for i in range(size):
                    k = positions[start + i]
                    own_rows[i], n_active[i] = k if rows is None else rows[k], 0
                    own_weights[i], block[self.target, i] = weights[k], targets[k]
                for j in range(self.constant):
                    values, scale = &block[j, 0], scales[j]
                    if j < self.target:
                        matrix.gather(features[j], own_rows, size, values)
                    low, high = self.lows[part, j], self.highs[part, j]
                    origin = self.origins[part, j]
                    for i in range(size):
                        value = values[i] * scale
                        if not low <= value <= high:
                            if value != value:
                                active[i, n_active[i]] = self.missing_indicator[j]
                                n_active[i] += 1
                                values[i] = 0
                                continue
                            value = min(max(value, floors[j] * scale), ceilings[j] * scale)
                            if low == INFINITY:  # an origin among the values avoids cancellation
                                origin = value
                            low, high = min(low, value), max(high, value)
                        values[i] = value - origin
                    self.lows[part, j], self.highs[part, j] = low, high
                    self.origins[part, j] = origin
                for j in range(categorical.shape[0]):
                    matrix.gather(categorical[j], own_rows, size, spare)
                    for i in range(size):
                        if spare[i] == spare[i]:
                            indicator = indicator_of[starts[j] + <Py_ssize_t> spare[i]]
                            active[i, n_active[i]] = indicator
                            n_active[i] += indicator >= 0

                for j in range(width):
                    for i in range(size):
                        spare[i] = own_weights[i] * block[j, i]
                    if size % 2:
                        spare[size] = 0
                    add_dots(sums + j * n, spare, &block[0, 0], j + 1, size + size % 2)
                for i in range(size):
                    for j in range(width if n_active[i] else 0):
                        line[j] = block[j, i]
                    for k in range(n_active[i]):
                        out = sums + active[i, k] * n
                        add_scaled(out, own_weights[i], &line[0], width)
                        for j in range(k + 1):
                            out[active[i, j]] += own_weights[i]
                start += size

            for j in range(n):
                for k in range(j):
                    sums[k * n + j] = sums[j * n + k]
            self.centre(part)

    cdef double known_weight(self, Py_ssize_t part, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t indicator = self.missing_indicator[number]
        cdef double total = self.sums[part, self.constant, self.constant]
        if self.lows[part, number] == INFINITY:
            return 0
        return total if indicator < 0 else total - self.sums[part, indicator, indicator]

    cdef void centre(self, Py_ssize_t part) noexcept nogil:
        """Move each number's origin to the mean of its known values."""
        cdef Py_ssize_t j
        cdef double weight, mean
        for j in range(self.constant):
            weight = self.known_weight(part, j)
            if weight > 0:
                mean = self.origins[part, j] + self.sums[part, j, self.constant] / weight
                self.move_origin(part, j, min(max(mean, self.lows[part, j]), self.highs[part, j]))

    cdef void move_origin(self, Py_ssize_t part, Py_ssize_t number, double origin) noexcept nogil:
        """Add a constant to a number wherever it is known, in its row and column of the sums."""
        cdef Py_ssize_t n = self.n_variables, indicator = self.missing_indicator[number], k
        cdef double* sums = &self.sums[part, 0, 0]
        cdef double* line = sums + number * n
        cdef double step = self.origins[part, number] - origin
        self.origins[part, number] = origin
        add_scaled(line, step, sums + self.constant * n, n)
        if indicator >= 0:
            add_scaled(line, -step, sums + indicator * n, n)
        line[number] += step * (line[self.constant] - (0 if indicator < 0 else line[indicator]))
        for k in range(n):
            sums[k * n + number] = line[k]

    def merge(self, const cnp.intp_t[::1] owners):
        """Add each part but the first to its owner, an earlier part, from the last part back."""
        cdef Py_ssize_t size = self.n_variables * self.n_variables, part, owner, j
        with nogil:
            for part in range(owners.shape[0] - 1, 0, -1):
                owner = owners[part]
                # The owner takes the part's origins, so that the part can stay as it is.
                for j in range(self.constant):
                    if self.lows[owner, j] == INFINITY:
                        self.origins[owner, j] = self.origins[part, j]
                    elif self.lows[part, j] < INFINITY:
                        self.move_origin(owner, j, self.origins[part, j])
                    self.lows[owner, j] = min(self.lows[owner, j], self.lows[part, j])
                    self.highs[owner, j] = max(self.highs[owner, j], self.highs[part, j])
                add_scaled(&self.sums[owner, 0, 0], 1, &self.sums[part, 0, 0], size)
                self.centre(owner)
