"""One-byte codes for exact training.

Any monotone map from values to codes keeps the tree exact. So a value's cell is computed, not
searched for, and a table made from a sample of the rows turns cells into codes.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, rint, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from dtree._core.memory cimport data_of
from dtree._core.numbers cimport larger, smaller
from dtree._core.table.cells cimport N_CELLS, CellCounts, choose_map
from dtree._core.table.matrix cimport UINT8, Matrix
from dtree._core.vector.dispatch cimport loops
from dtree._core.vector.loops cimport MISFITS, MISSING, CellMap

cnp.import_array()

cdef enum:
    MAX_BINS = 255  # for known values; missing ones get the next code
    BYTE_VALUES = 256  # a column of bytes has no missing value, and so can use every code
    ROW_BLOCK = 256
    COLUMN_BLOCK = 16


cdef struct Plan:
    CellMap map
    bint counts_from_lowest  # the values are whole numbers, each with a bin, and no table is read
    bint tracks_values  # some bin is expected to hold one value, so that this is worth checking
    int32_t lowest
    uint8_t codes[N_CELLS + 1]


cdef inline bint is_byte(Matrix matrix, Py_ssize_t column) noexcept nogil:
    return (matrix.first if matrix.is_array else matrix.columns[column]).dtype == UINT8


cdef inline double warp(double share) noexcept nogil:
    """Return a rank's place among the bins, which narrow towards both ends of the column."""
    cdef double root = sqrt(share / 2) if share < 0.5 else 1 - sqrt((1 - share) / 2)
    return (share + root) / 2


cdef Py_ssize_t group_cells(
    Plan* plan, const CellCounts* seen, Py_ssize_t n, bint with_gaps, double* lows, double* highs
) noexcept nogil:
    """Fill the table of codes and return the number of bins. Each common value gets its own."""
    cdef Py_ssize_t n_cells = plan.map.last_cell + 1, n_occupied = 0, n_seen = 0, code = 0, cell
    cdef bint is_all_pure = True, is_alone, was_alone = False, is_empty = True
    cdef int32_t step, last_step = 0
    for cell in range(n_cells):
        n_occupied += seen.counts[cell] > 0
        is_all_pure &= not seen.is_mixed[cell]
        with_gaps |= seen.counts[cell] == 1  # then the sample has likely missed some values
    is_all_pure &= n_occupied <= MAX_BINS
    with_gaps &= not is_all_pure or 2 * n_occupied < MAX_BINS
    plan.tracks_values = False
    for cell in range(n_cells):
        is_alone = False
        if seen.counts[cell]:
            is_alone = is_all_pure or (not seen.is_mixed[cell] and 50 * seen.counts[cell] > n)
            step = <int32_t> ((MAX_BINS - 6) * warp(n_seen / <double> n))
            if (is_alone or was_alone or step > last_step) and (
                not is_empty or (with_gaps and is_alone and cell > 0)
            ):
                code = min(code + 1, MAX_BINS - 1)
            if is_alone:
                plan.tracks_values = True
            else:
                lows[code], highs[code] = -INFINITY, INFINITY
            n_seen, last_step, was_alone = n_seen + seen.counts[cell], step, is_alone
            is_empty = False
        elif was_alone and with_gaps:
            code, was_alone, is_empty = min(code + 1, MAX_BINS - 1), False, True
        plan.codes[cell] = code
    plan.codes[n_cells] = code + 1
    for cell in range(0 if plan.tracks_values else code + 1):
        lows[cell], highs[cell] = -INFINITY, INFINITY
    return code + 1


@cython.final
cdef class Quantiser:
    """Plans the bins of some columns, and writes their codes.

    Attributes
    ----------
    n_bins : ndarray
        The bins of each column, besides the one for missing values.
    has_missing : ndarray
        Whether `encode` has met a missing value in each column.
    lows, highs : ndarray of shape (n_columns, 257)
        Bounds on each bin's values, to start `encode` from. They are infinite for a bin that is
        known to hold several values, and crossed for one that is yet to get any.
    """

    cdef Matrix matrix
    cdef const cnp.intp_t[::1] columns
    cdef object plan_array
    cdef Plan* plans
    cdef readonly object n_bins, has_missing, lows, highs

    def __init__(self, Matrix matrix, columns):
        self.matrix, self.columns = matrix, columns
        self.plan_array = np.empty(len(columns) * sizeof(Plan), np.uint8)
        self.plans = <Plan*> data_of(self.plan_array)
        self.n_bins = np.zeros(len(columns), np.intp)
        self.has_missing = np.zeros(len(columns), bool)
        self.lows = np.full((len(columns), BYTE_VALUES + 1), np.inf)
        self.highs = -self.lows

    def count_from_zero(self, Py_ssize_t index, Py_ssize_t n_values):
        """Give a column of category codes a bin for each."""
        cdef double[::1] lows = self.lows[index], highs = self.highs[index]
        self.n_bins[index] = count_from(&self.plans[index], 0, n_values, &lows[0], &highs[0])

    def plan(self, const int32_t[::1] rows, bint with_gaps, Py_ssize_t start, Py_ssize_t stop):
        """Plan a span of the columns from fewer than 65,536 of the rows.

        If `with_gaps`, values that the sample lacks get bins between those of its own.
        """
        cdef double[:, ::1] samples = np.empty((COLUMN_BLOCK, rows.shape[0]))
        cdef int32_t[::1] cells = np.empty(rows.shape[0], np.int32)
        cdef double[:, ::1] lows = self.lows, highs = self.highs
        cdef cnp.intp_t[::1] n_bins = self.n_bins
        cdef Py_ssize_t n_rows = rows.shape[0], size, first, index
        seen_array = np.empty(sizeof(CellCounts), np.uint8)
        cdef CellCounts* seen = <CellCounts*> data_of(seen_array)
        with nogil:
            while start < stop:
                size, first = min(stop - start, COLUMN_BLOCK), 0
                while first < n_rows:
                    for index in range(size):
                        self.matrix.gather(
                            self.columns[start + index], &rows[first],
                            min(n_rows - first, ROW_BLOCK), &samples[index, first],
                        )
                    first += ROW_BLOCK
                for index in range(start, start + size):
                    n_bins[index] = plan_column(
                        &self.plans[index], &samples[index - start, 0], n_rows, with_gaps,
                        is_byte(self.matrix, self.columns[index]), &cells[0], seen,
                        &lows[index, 0], &highs[index, 0],
                    )
                start += size

    def encode(
        self, const cnp.intp_t[::1] indices, const cnp.intp_t[::1] places, double[:, ::1] lows,
        double[:, ::1] highs, uint8_t[:, ::1] codes, Py_ssize_t start, Py_ssize_t stop,
    ):
        """Write a span of rows' codes for the columns `indices`, each at its place in a row.

        This widens the bins' bounds to the values that they get.
        """
        cdef double values[ROW_BLOCK]
        cdef int32_t found[ROW_BLOCK]
        cdef const cnp.intp_t[::1] n_bins = self.n_bins
        cdef cnp.npy_bool[::1] has_missing = self.has_missing
        cdef Py_ssize_t size, index, k
        with nogil:
            while start < stop:
                size = min(stop - start, ROW_BLOCK)
                for k in range(indices.shape[0]):
                    index = indices[k]
                    self.matrix.read(self.columns[index], start, size, values)
                    if encode_block(
                        &self.plans[index], n_bins[index], values, size, found, &lows[index, 0],
                        &highs[index, 0], &codes[start, places[k]], codes.shape[1],
                    ):
                        has_missing[index] = True
                start += size


cdef Py_ssize_t count_from(
    Plan* plan, int32_t lowest, Py_ssize_t n_bins, double* lows, double* highs
) noexcept nogil:
    """Plan a bin for each of so many whole numbers."""
    cdef Py_ssize_t i
    plan.counts_from_lowest, plan.lowest = True, lowest
    for i in range(n_bins):
        lows[i] = highs[i] = lowest + i
    return n_bins


cdef Py_ssize_t plan_column(
    Plan* plan, double* sample, Py_ssize_t n_rows, bint with_gaps, bint has_bytes, int32_t* cells,
    CellCounts* seen, double* lows, double* highs,
) noexcept nogil:
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t n = 0, n_bins, i
    for i in range(BYTE_VALUES + 1):
        lows[i], highs[i] = INFINITY, -INFINITY
    for i in range(n_rows):
        sample[n] = sample[i]
        n += sample[i] == sample[i]
        low, high = smaller(sample[i], low), larger(sample[i], high)
    if (low == 0 or low == 1) and high == low:  # a rare 1 is expected even if the sample has none
        low, high = 0, 1
    if has_bytes and (high > 32 or with_gaps):
        return count_from(plan, 0, BYTE_VALUES, lows, highs)
    if not with_gaps and high - low < MAX_BINS and fabs(low) < 1e9 and low == rint(low):
        n_bins = <Py_ssize_t> (high - low) + 1
        if not loops.count_from(<int32_t> low, n_bins, sample, n, cells):
            memset(seen.is_mixed, 0, n_bins)
            for i in range(n):
                seen.is_mixed[cells[i]] = True
            n_rows = 0
            for i in range(n_bins):
                n_rows += seen.is_mixed[i]
            if n_bins <= 2 * n_rows + 4:  # else most bins would be empty
                return count_from(plan, <int32_t> low, n_bins, lows, highs)
    plan.counts_from_lowest = False
    plan.map = choose_map(sample, n, low, high, cells, seen)
    return group_cells(plan, seen, n, with_gaps, lows, highs)


cdef inline bint encode_block(
    const Plan* plan, int32_t n_bins, const double* values, Py_ssize_t n, int32_t* found,
    double* lows, double* highs, uint8_t* out, Py_ssize_t row_size,
) noexcept nogil:
    """Write the codes of some values, and return whether any is missing."""
    cdef const uint8_t* table = &plan.codes[0]
    cdef bint needs_check, has_missing
    cdef int32_t code
    cdef Py_ssize_t i
    if plan.counts_from_lowest:
        code = loops.count_from(plan.lowest, n_bins, values, n, found)
        needs_check, has_missing = code & MISFITS, code & MISSING
        for i in range(n):
            out[i * row_size] = found[i]
    else:
        needs_check = plan.tracks_values
        has_missing = loops.find_cells(plan.map, values, n, found)
        for i in range(n):
            out[i * row_size] = table[found[i]]
    for i in range(n if needs_check else 0):
        code = out[i * row_size]
        if (values[i] < lows[code]) | (values[i] > highs[code]):
            if lows[code] > highs[code]:
                lows[code] = highs[code] = values[i]
            else:
                lows[code], highs[code] = -INFINITY, INFINITY
    return has_missing
