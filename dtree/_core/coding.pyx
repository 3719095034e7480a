"""Columns to bin numbers."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dtree._core.matrix cimport Matrix

cnp.import_array()

cdef enum:
    ROW_BLOCK = 256

ctypedef fused code_t:
    uint8_t
    uint16_t


def collect_values(
    Matrix matrix, const cnp.intp_t[::1] columns, Py_ssize_t limit, double[:, ::1] tables,
    int64_t[::1] counts,
):
    """Gather each column's distinct values, giving up on a column once it has more than `limit`.

    Each row of `tables` is a hash table: NaN where empty, a power of two long, and longer than
    ``limit + 1``. `counts` says how many values each holds.
    """
    cdef double values[ROW_BLOCK]
    cdef Py_ssize_t start = 0, size, index, i, n_left = columns.shape[0]
    cdef uint64_t bits, slot, mask = tables.shape[1] - 1
    cdef double* table
    cdef double value
    with nogil:
        while start < matrix.n_rows and n_left:
            size = min(matrix.n_rows - start, ROW_BLOCK)
            for index in range(columns.shape[0]):
                if counts[index] > limit:
                    continue
                matrix.read(columns[index], start, size, values)
                table = &tables[index, 0]
                for i in range(size):
                    value = values[i] + 0.0
                    memcpy(&bits, &value, 8)
                    slot = ((bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL >> 40) & mask
                    if table[slot] == value or value != value:
                        continue
                    while table[slot] == table[slot] and table[slot] != value:
                        slot = (slot + 1) & mask
                    if table[slot] != value:
                        table[slot] = value
                        counts[index] += 1
                        if counts[index] > limit:
                            n_left -= 1
                            break
            start += size


def write_codes(
    Matrix matrix, const cnp.intp_t[::1] columns, const int64_t[::1] bin_starts,
    const double[::1] bin_highs, code_t[:, ::1] codes, Py_ssize_t start, Py_ssize_t stop,
):
    """Give each cell in a span of rows the first bin whose highest value is not below it."""
    cdef double values[ROW_BLOCK]
    cdef uint32_t found[ROW_BLOCK]
    cdef Py_ssize_t size, index, i
    cdef int32_t n_bins, span, half
    cdef const double* highs
    with nogil:
        while start < stop:
            size = min(stop - start, ROW_BLOCK)
            for index in range(columns.shape[0]):
                matrix.read(columns[index], start, size, values)
                highs = &bin_highs[bin_starts[index]]
                span = n_bins = bin_starts[index + 1] - bin_starts[index] - 1
                for i in range(size):
                    found[i] = 0
                # One step of the search for the whole block at a time, so that none waits.
                while span > 1:
                    half = span >> 1
                    for i in range(size):
                        found[i] += half & -<int32_t> (highs[found[i] + half - 1] < values[i])
                    span -= half
                for i in range(size):
                    codes[start + i, index] = found[i] if values[i] == values[i] else n_bins
            start += size
