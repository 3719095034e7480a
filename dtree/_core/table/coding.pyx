"""Columns to the codes of `max_bins` bins. Where `rows` is None, it stands for 0, 1, ..."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from dtree._core.memory cimport data_of
from dtree._core.table.cells cimport N_CELLS, CellCounts, choose_map
from dtree._core.table.matrix cimport Matrix
from dtree._core.vector.dispatch cimport loops
from dtree._core.vector.loops cimport CellMap

cnp.import_array()

cdef enum:
    ROW_BLOCK = 256

ctypedef fused code_t:
    uint8_t
    uint16_t


cdef inline bint insert(double* table, uint64_t mask, double value) noexcept nogil:
    """Add a value to a hash table that is NaN where empty; return whether it is new."""
    cdef uint64_t bits, at
    value += 0.0  # -0.0 and 0.0 are one value
    memcpy(&bits, &value, 8)
    at = ((bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL >> 40) & mask
    if table[at] == value or value != value:
        return False
    while table[at] == table[at]:
        if table[at] == value:
            return False
        at = (at + 1) & mask
    table[at] = value
    return True


def gather_columns(Matrix matrix, const cnp.intp_t[::1] columns, cnp.ndarray row_array):
    """Return the values in some int32 rows, of shape (n_columns, n_rows)."""
    cdef Py_ssize_t n = len(row_array), start = 0, size, index
    cdef const int32_t* rows = <const int32_t*> data_of(row_array)
    cdef double[:, ::1] values = np.empty((columns.shape[0], n))
    with nogil:
        while start < n:
            size = min(n - start, ROW_BLOCK)
            for index in range(columns.shape[0]):
                matrix.gather(columns[index], rows + start, size, &values[index, start])
            start += size
    return values.base


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef double a = (<const double*> first)[0], b = (<const double*> second)[0]
    return (a > b) - (a < b)


cdef void drop_middle(
    double* table, uint64_t mask, Py_ssize_t n_kept, double* middle, double* spare
) noexcept nogil:
    """Leave `n_kept` values at each end of a table, and note the open range between them."""
    cdef Py_ssize_t n = 0, i
    for i in range(<Py_ssize_t> mask + 1):
        spare[n], table[i] = table[i], NAN
        n += spare[n] == spare[n]
    qsort(spare, n, 8, compare)
    for i in range(n_kept):
        insert(table, mask, spare[i])
        insert(table, mask, spare[n - 1 - i])
    middle[0], middle[1] = spare[n_kept - 1], spare[n - n_kept]


def collect_extremes(
    Matrix matrix, const cnp.intp_t[::1] columns, Py_ssize_t n_kept, const double[:, ::1] seeds,
    cnp.ndarray row_array, Py_ssize_t start, Py_ssize_t stop,
):
    """Return, for a span of rows, some values of each column in any order and padded with NaN.

    Among them are its `n_kept` lowest and highest distinct values, save those strictly between
    its two `seeds`, which the caller knows to be too far from the ends.
    """
    cdef double values[ROW_BLOCK]
    cdef const int32_t* rows = <const int32_t*> data_of(row_array)
    cdef Py_ssize_t limit = 3 * n_kept, size, index, i
    cdef uint64_t mask = (2 << int(limit).bit_length()) - 1
    cdef double[:, ::1] tables = np.full((columns.shape[0], mask + 1), np.nan)
    cdef double[:, ::1] middles = np.array(seeds)
    cdef double[::1] spare = np.empty(limit + 2)
    cdef int64_t[::1] counts = np.zeros(columns.shape[0], np.int64)
    cdef double low, high
    cdef double* table
    with nogil:
        while start < stop:
            size = min(stop - start, ROW_BLOCK)
            for index in range(columns.shape[0]):
                matrix.read_block(columns[index], rows, start, size, values)
                table, low, high = &tables[index, 0], middles[index, 0], middles[index, 1]
                for i in range(size):
                    if (values[i] <= low or values[i] >= high) and insert(table, mask, values[i]):
                        counts[index] += 1
                        if counts[index] > limit:
                            drop_middle(table, mask, n_kept, &middles[index, 0], &spare[0])
                            counts[index] = 2 * n_kept
            start += size
    return tables.base


cdef struct Lookup:
    CellMap map
    uint16_t first_bins[N_CELLS + 1]  # that each cell's values can be in


cdef void plan_lookup(
    const double* highs, Py_ssize_t n_bins, int32_t* cells, CellCounts* seen, Lookup* lookup
) noexcept nogil:
    """Map the cells so that few of them hold more than one edge."""
    cdef Py_ssize_t first = 0, cell
    lookup.map = choose_map(highs, n_bins, highs[0], highs[max(n_bins - 1, 0)], cells, seen)
    for cell in range(lookup.map.last_cell + 1):
        while first < n_bins - 1 and cells[first] < cell:
            first += 1
        lookup.first_bins[cell] = first
    lookup.first_bins[lookup.map.last_cell + 1] = n_bins


cdef inline Py_ssize_t find_bin(
    const Lookup* lookup, const double* edges, int32_t cell, double value
) noexcept nogil:
    cdef Py_ssize_t low = lookup.first_bins[cell], high, middle
    low += edges[low] < value
    if edges[low] < value:
        high = lookup.first_bins[cell + 1]
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if edges[middle] < value else (low, middle)
    return low


def write_codes(
    Matrix matrix, const cnp.intp_t[::1] columns, const int64_t[::1] bin_starts,
    const double[::1] bin_highs, double[::1] bin_lows, code_t[:, ::1] codes, cnp.ndarray row_array,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Give each cell in a span of rows the first bin whose highest value is not below it.

    Lower `bin_lows` to the least value that each bin gets.
    """
    cdef double values[ROW_BLOCK]
    cdef int32_t found[ROW_BLOCK]
    cdef const int32_t* rows = <const int32_t*> data_of(row_array)
    cdef Py_ssize_t n_columns = columns.shape[0], row_size = codes.shape[1], size, index, code, i
    cdef double[::1] all_edges = np.array(bin_highs)
    cdef int32_t[::1] cells = np.empty(1 << 16, np.int32)
    arrays = np.empty(n_columns * sizeof(Lookup), np.uint8), np.empty(sizeof(CellCounts), np.uint8)
    cdef Lookup* lookups = <Lookup*> data_of(arrays[0])
    cdef CellCounts* seen = <CellCounts*> data_of(arrays[1])
    cdef const double* edges
    cdef double* lows
    cdef code_t* out
    with nogil:
        for index in range(n_columns):
            i, size = bin_starts[index], bin_starts[index + 1] - bin_starts[index] - 1
            plan_lookup(&bin_highs[i], size, &cells[0], seen, &lookups[index])
            all_edges[i + max(size - 1, 0)] = INFINITY  # so that no search passes the last bin
        while start < stop:
            size = min(stop - start, ROW_BLOCK)
            for index in range(n_columns):
                matrix.read_block(columns[index], rows, start, size, values)
                edges, lows = &all_edges[bin_starts[index]], &bin_lows[bin_starts[index]]
                out = &codes[0, index]
                loops.find_cells(lookups[index].map, values, size, found)
                for i in range(size):
                    code = find_bin(&lookups[index], edges, found[i], values[i])
                    if values[i] < lows[code]:
                        lows[code] = values[i]
                    out[(start + i if rows == NULL else rows[start + i]) * row_size] = code
            start += size
