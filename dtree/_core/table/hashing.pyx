"""Hashes of rows, which are equal where the values are, whatever their dtype."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from dtree._core.memory cimport data_of, prefetch
from dtree._core.numbers cimport next_random
from dtree._core.table.matrix cimport Matrix

cnp.import_array()

cdef enum:
    ROW_BLOCK = 256
    ROWS_AHEAD = 16


def hash_rows(
    Matrix matrix, const cnp.intp_t[::1] columns, cnp.ndarray row_array, uint64_t[::1] keys,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Write the keys of a span of some int32 rows, or of all rows if there are none."""
    cdef double values[ROW_BLOCK]
    cdef uint64_t hashes[ROW_BLOCK]
    cdef const int32_t* rows = <const int32_t*> data_of(row_array)
    cdef Py_ssize_t size, index, i
    cdef uint64_t mixed
    with nogil:
        while start < stop:
            size = min(stop - start, ROW_BLOCK)
            memset(hashes, 0, 8 * size)
            for index in range(columns.shape[0]):
                matrix.read_block(columns[index], rows, start, size, values)
                for i in range(size):  # the sum turns -0.0 into 0.0
                    values[i] = values[i] + 0.0 if values[i] == values[i] else NAN
                for i in range(size):
                    memcpy(&mixed, &values[i], 8)
                    mixed = (hashes[i] ^ mixed) * 0x9E3779B97F4A7C15ULL
                    hashes[i] = mixed ^ (mixed >> 32)
            for i in range(size):
                keys[start + i] = next_random(&hashes[i])
            start += size


def count_copies(const uint64_t[::1] keys, const int64_t[::1] counts=None):
    """Return the first place of each distinct key, in order, and the sum of its counts."""
    cdef Py_ssize_t n = keys.shape[0], n_distinct = 0, i
    cdef uint64_t mask = (2 << int(n).bit_length()) - 1, slot
    cdef int32_t[::1] table = np.zeros(mask + 1, np.int32)  # the number of a key, from 1
    cdef uint64_t[::1] distinct = np.empty(n + 1, np.uint64)
    cdef int64_t[::1] firsts = np.empty(n + 1, np.int64), totals = np.zeros(n + 1, np.int64)
    cdef bint has_counts = counts is not None
    with nogil:
        for i in range(n):
            prefetch(&table[keys[min(i + ROWS_AHEAD, n - 1)] >> 20 & mask])
            slot = keys[i] >> 20 & mask  # the keys of one bucket share their lowest bits
            while table[slot] and distinct[table[slot]] != keys[i]:
                slot = (slot + 1) & mask
            if not table[slot]:
                n_distinct += 1
                table[slot], distinct[n_distinct], firsts[n_distinct] = n_distinct, keys[i], i
            totals[table[slot]] += counts[i] if has_counts else 1
    return firsts.base[1:n_distinct + 1], totals.base[1:n_distinct + 1]
