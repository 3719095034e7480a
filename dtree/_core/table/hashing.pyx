"""Hashes of rows, which are equal where the values are, whatever their dtype."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from dtree._core.memory cimport data_of
from dtree._core.numbers cimport next_random
from dtree._core.table.matrix cimport Matrix

cnp.import_array()

cdef enum:
    ROW_BLOCK = 256


def hash_rows(Matrix matrix, chosen):
    """Return a hash of each of the `chosen` rows, or of every row if that is None."""
    row_array = None if chosen is None else np.ascontiguousarray(chosen, np.int32)
    cdef Py_ssize_t start = 0, stop = matrix.n_rows if chosen is None else len(chosen)
    cdef uint64_t[::1] keys = np.empty(stop, np.uint64)
    cdef double values[ROW_BLOCK]
    cdef uint64_t hashes[ROW_BLOCK]
    cdef const int32_t* rows = <const int32_t*> data_of(row_array)
    cdef Py_ssize_t size, index, i
    cdef uint64_t mixed
    with nogil:
        while start < stop:
            size = min(stop - start, ROW_BLOCK)
            memset(hashes, 0, 8 * size)
            for index in range(matrix.n_columns):
                matrix.read_block(index, rows, start, size, values)
                for i in range(size):  # the sum turns -0.0 into 0.0
                    values[i] = values[i] + 0.0 if values[i] == values[i] else NAN
                for i in range(size):
                    memcpy(&mixed, &values[i], 8)
                    mixed = (hashes[i] ^ mixed) * 0x9E3779B97F4A7C15ULL
                    hashes[i] = mixed ^ (mixed >> 32)
            for i in range(size):
                keys[start + i] = next_random(&hashes[i])
            start += size
    return keys.base
