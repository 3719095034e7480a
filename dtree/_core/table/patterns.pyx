"""Counting the rows that are alike in every code and in their class."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from dtree._core.batch cimport Batch

cnp.import_array()

cdef enum:
    ROW_BLOCK = 512


def count_patterns(
    Batch batch, const cnp.intp_t[::1] n_codes, int32_t[:, ::1] table, Py_ssize_t start,
    Py_ssize_t stop,
):
    """For a span of rows, note in ``table[pattern]`` their number and one row's position.

    The table has a line for every combination of a class and one of each column's `n_codes`.
    """
    cdef const uint8_t* codes = <const uint8_t*> batch.table.codes
    cdef const int32_t* rows = batch.rows
    cdef int32_t* lines = &table[0, 0]
    cdef int32_t patterns[ROW_BLOCK]
    cdef int32_t n_bins
    cdef Py_ssize_t row_size = batch.table.row_size, size, column, i
    with nogil:
        while start < stop:
            size = min(stop - start, ROW_BLOCK)
            memcpy(patterns, batch.labels + start, 4 * size)
            for column in range(batch.table.layout.n_coded):
                n_bins = n_codes[column]
                for i in range(size):
                    patterns[i] = patterns[i] * n_bins + codes[rows[start + i] * row_size + column]
            for i in range(size):
                lines[2 * <size_t> patterns[i]] += 1
                lines[2 * <size_t> patterns[i] + 1] = start + i
            start += size
