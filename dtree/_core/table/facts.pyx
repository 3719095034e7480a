"""Whether columns have missing values, only whole numbers, or only 0 and 1."""

import numpy as np

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t

from dtree._core.memory cimport data_of
from dtree._core.table.matrix cimport Matrix

cnp.import_array()

cdef enum:
    BLOCK = 512
    MISSING = 1
    FRACTION = 2
    NOT_BINARY = 4

cdef double NO_FRACTIONS = 4503599627370496.0  # from 2**52 on, every double is whole


cdef inline int look_at(const double* values, Py_ssize_t n, int sought) noexcept nogil:
    """Return which of the `sought` kinds of value occur."""
    cdef Py_ssize_t i
    cdef double size, rounded, count
    cdef int found = 0
    if sought & MISSING:
        count = 0
        for i in range(n):
            count = count if values[i] == values[i] else 1
        found |= MISSING if count else 0
    if sought & FRACTION:
        count = 0
        for i in range(n):
            size = fabs(values[i])
            rounded = size + NO_FRACTIONS - NO_FRACTIONS
            count = 1 if (size < NO_FRACTIONS) & (rounded != size) else count
        found |= FRACTION if count else 0
    if sought & NOT_BINARY:
        count = 0
        for i in range(n):
            count = 1 if (values[i] == values[i]) & (values[i] != 0) & (values[i] != 1) else count
        found |= NOT_BINARY if count else 0
    return found


def scan_columns(Matrix matrix, const cnp.intp_t[::1] columns, rows, may_miss, may_be_fractional):
    """Return (has a missing value, is whole, is binary) for each column, in some rows or in all.

    A column is read only until all that the two masks allow has been found in it.
    """
    cdef int[:, ::1] kinds = np.zeros((2, columns.shape[0]), np.intc)
    cdef int* sought = &kinds[0, 0]
    cdef int* found = &kinds[1, 0]
    cdef const int32_t* chosen = <const int32_t*> data_of(rows)
    cdef Py_ssize_t n_rows = matrix.n_rows if rows is None else len(rows), start = 0, size, i
    cdef double values[BLOCK]
    cdef bint is_open = True
    for i in range(columns.shape[0]):
        sought[i] = NOT_BINARY + MISSING * may_miss[i] + FRACTION * may_be_fractional[i]
    with nogil:
        while start < n_rows and is_open:
            size, is_open = min(n_rows - start, BLOCK), False
            for i in range(columns.shape[0]):
                if found[i] == sought[i]:
                    continue
                if chosen == NULL:
                    matrix.read(columns[i], start, size, values)
                else:
                    matrix.gather(columns[i], chosen + start, size, values)
                found[i] |= look_at(values, size, sought[i] & ~found[i])
                is_open = True
            start += size
    return [
        (found[i] & MISSING != 0, found[i] & FRACTION == 0, found[i] & NOT_BINARY == 0)
        for i in range(columns.shape[0])
    ]
