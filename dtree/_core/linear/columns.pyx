"""What decides whether a column may enter a linear model."""

import numpy as np

from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, uint8_t

from dtree._core.oblique.algebra cimport dot
from dtree._core.table.matrix cimport Matrix

cdef enum:
    BLOCK = 256


def ranges_within(
    Matrix matrix, const int32_t[::1] columns, const double[:, :] fences, const int32_t[::1] rows,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Return each column's range strictly between its two fences, and whether it has a NaN.

    They are those of ``rows[start:stop]``, or of that span of all rows if `rows` is None.
    """
    cdef double[::1] lows = np.full(len(columns), np.inf), highs = np.full(len(columns), -np.inf)
    cdef uint8_t[::1] has_missing = np.zeros(len(columns), np.uint8)
    cdef const int32_t* listed = <int32_t*> NULL if rows is None else <int32_t*> &rows[0]
    cdef double values[BLOCK]
    cdef double low, high, value
    cdef Py_ssize_t size, at, i
    with nogil:
        while start < stop:
            size = min(stop - start, BLOCK)
            for at in range(columns.shape[0]):
                matrix.read_block(columns[at], listed, start, size, values)
                low, high = lows[at], highs[at]
                for i in range(size):
                    value = values[i]
                    if low <= value <= high:
                        continue
                    if fences[0, at] < value < fences[1, at]:
                        low, high = min(low, value), max(high, value)
                    has_missing[at] |= value != value
                lows[at], highs[at] = low, high
            start += size
    return lows.base, highs.base, has_missing.base.view(bool)


def explained_variances(
    Matrix matrix, const int32_t[::1] columns, const double[:, :] bounds, const double[::1] scales,
    const int32_t[::1] rows, const double[::1] targets, const double[::1] weights,
):
    """Return the weighted sum of squares that a line in each column explains of the targets.

    Known values count. They are held between two bounds, and `scales` bring them near 1.
    """
    # Each line has an origin, and the weighted sums of 1, x, y, x * x and x * y.
    cdef double[:, ::1] sums = np.tile([NAN, 0, 0, 0, 0, 0], (len(columns), 1))
    cdef const int32_t* listed = <int32_t*> NULL if rows is None else <int32_t*> &rows[0]
    cdef double values[BLOCK]
    cdef double x, y, weight
    cdef double* own
    cdef Py_ssize_t start = 0, size, at, i
    with nogil:
        while start < targets.shape[0]:
            size = min(targets.shape[0] - start, BLOCK)
            for at in range(columns.shape[0]):
                matrix.read_block(columns[at], listed, start, size, values)
                own = &sums[at, 0]
                for i in range(size):
                    x, y, weight = values[i], targets[start + i], weights[start + i]
                    if x != x:
                        continue
                    x = min(max(x, bounds[0, at]), bounds[1, at]) * scales[at]
                    if own[0] != own[0]:
                        own[0] = x
                    x -= own[0]
                    own[1] += weight
                    own[2] += weight * x
                    own[3] += weight * y
                    own[4] += weight * x * x
                    own[5] += weight * x * y
            start += size
    _, total, x_sum, y_sum, xx_sum, xy_sum = sums.base.T
    with np.errstate(all="ignore"):
        return (xy_sum - x_sum * y_sum / total) ** 2 / (xx_sum - x_sum**2 / total)


def copy_cells(Matrix matrix, const int32_t[::1] columns, const int32_t[::1] rows):
    """Return some rows of some columns, of shape (len(columns), len(rows))."""
    cdef double[:, ::1] lines = np.empty((columns.shape[0], rows.shape[0]))
    cdef Py_ssize_t at
    with nogil:
        for at in range(columns.shape[0]):
            matrix.gather(columns[at], &rows[0], rows.shape[0], &lines[at, 0])
    return lines.base


def standardise(double[:, ::1] lines, const double[::1] shares):
    """Give each line a mean of 0 and a variance of 1, under shares that sum to 1. NaN turns 0."""
    cdef double total, known, mean, scale
    cdef double* line
    cdef Py_ssize_t at, i
    with nogil:
        for at in range(lines.shape[0]):
            line, total, known = &lines[at, 0], 0, 1e-300
            for i in range(shares.shape[0]):
                if line[i] == line[i]:
                    total, known = total + shares[i] * line[i], known + shares[i]
            mean, total = total / known, 1e-28  # so that rounding error is not blown up
            for i in range(shares.shape[0]):
                line[i] = line[i] - mean if line[i] == line[i] else 0
                total += shares[i] * line[i] * line[i]
            scale = 1 / sqrt(total)
            for i in range(shares.shape[0]):
                line[i] *= scale


def strongest_pair(
    const double[:, ::1] lines, const double[::1] targets, const double[::1] shares
):
    """Return the two standardised lines whose product explains most of the targets, and how much.

    BLAS would start threads of its own.
    """
    cdef Py_ssize_t n = shares.shape[0], first = 0, second = 1, i, j, k
    cdef double[::1] weighted = np.empty(n)
    cdef double best = 0, explained, square
    with nogil:
        for j in range(lines.shape[0]):
            for i in range(n):
                weighted[i] = lines[j, i] * targets[i] * shares[i]
            for k in range(j + 1, lines.shape[0]):
                explained, square = dot(&weighted[0], &lines[k, 0], n) ** 2, 0
                if explained > best:
                    for i in range(n):
                        square += shares[i] * (lines[j, i] * lines[k, i]) ** 2
                    explained /= max(square, 1)
                if explained > best:
                    first, second, best = j, k, explained
    return first, second, best
