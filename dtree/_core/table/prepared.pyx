"""The features as the searches read them. Nothing here knows of labels, or is ever changed."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libc.string cimport memset

from dtree._core.memory cimport data_of, keep, prefetch

cnp.import_array()

cdef enum:
    ROWS_AHEAD = 32


cdef const int32_t* keep_places(list owner, columns, Py_ssize_t n_columns) except NULL:
    cdef int32_t* places = <int32_t*> keep(owner, np.empty(n_columns, np.int32), cnp.NPY_INT32)
    cdef const int32_t* own = <const int32_t*> keep(owner, columns, cnp.NPY_INT32)
    cdef Py_ssize_t i
    memset(places, -1, 4 * n_columns)
    for i in range(len(columns)):
        places[own[i]] = i
    return places


@cython.final
cdef class Layout:
    """How each column is stored, which is all that a search of histograms needs to know.

    Parameters
    ----------
    category_counts : ndarray
        For each column, its number of categories, or 0 if it is ordered.
    bins : Bins
        The bins of the coded columns.
    indexed_columns : ndarray
        The columns of which a presorted node has an index.
    """

    def __init__(self, category_counts, bins, indexed_columns):
        self.bins, self.category_counts = bins, category_counts
        self.indexed_columns, self.n_indexed = indexed_columns, len(indexed_columns)
        self.n_columns, self.n_coded = len(category_counts), len(bins.columns)
        self.n_ordered, self.n_few_valued = self.n_coded, bins.n_few_valued
        self.n_coded_bins = self.n_bins = bins.starts[self.n_coded]
        self.has_categories = np.count_nonzero(category_counts)
        first_bins = np.full(self.n_columns, -1, np.int64)
        first_bins[bins.columns] = bins.starts[:self.n_coded]
        if self.has_categories:  # the bins of categories without codes follow all others
            self.n_ordered -= np.count_nonzero(category_counts[bins.columns])
            uncoded = np.flatnonzero((first_bins < 0) & (category_counts > 0))
            sizes = category_counts[uncoded].astype(np.int64) + 1
            first_bins[uncoded] = self.n_bins + sizes.cumsum() - sizes
            self.n_bins += sizes.sum()
        owner = self.arrays = []
        self.n_categories = <const int32_t*> keep(owner, category_counts, cnp.NPY_INT32)
        self.place_of = keep_places(owner, bins.columns, self.n_columns)
        self.index_of = keep_places(owner, indexed_columns, self.n_columns)
        self.first_bin = <const int64_t*> keep(owner, first_bins, cnp.NPY_INT64)
        if self.n_coded:
            self.column_at = <const int32_t*> keep(owner, bins.columns, cnp.NPY_INT32)
            self.bin_starts = <const int64_t*> keep(owner, bins.starts, cnp.NPY_INT64)
            self.has_mixed_bins = <const uint8_t*> keep(owner, bins.has_mixed, cnp.NPY_BOOL)
            self.bin_lows = <const double*> keep(owner, bins.lows, cnp.NPY_DOUBLE)
            self.bin_highs = <const double*> keep(owner, bins.highs, cnp.NPY_DOUBLE)
            self.is_mixed = <const uint8_t*> keep(owner, bins.is_mixed, cnp.NPY_BOOL)

    def __reduce__(self):
        return Layout, (self.category_counts, self.bins, self.indexed_columns)

    def bins_of(self, Py_ssize_t column):
        """Return the slice of a node's bins that belongs to a categorical column."""
        return slice(self.first_bin[column], self.first_bin[column] + self.n_categories[column] + 1)


@cython.final
cdef class PreparedTable:
    """The values of a table and its bin codes. It serves any subset of the rows, on any thread.

    `codes` has a row for each row of `matrix`, and at least a column for each coded column.
    `orders`, if kept, has the presorted indices of all rows, one to a line, or the sparse cells.
    """

    def __init__(self, Layout layout, Matrix matrix, codes, orders=None):
        self.layout, self.matrix, self.code_array, self.orders = layout, matrix, codes, orders
        if codes is not None:
            self.codes, self.code_size = <const char*> data_of(codes), codes.itemsize
            self.row_size = codes.shape[1] * self.code_size

    cdef void gather(
        self, Py_ssize_t column, const int32_t* rows, Py_ssize_t n, double* out
    ) noexcept nogil:
        """Copy numbers that order some rows as a column does: its codes if those suffice."""
        cdef Py_ssize_t place = self.layout.place_of[column], i, code
        if place < 0 or self.layout.has_mixed_bins[place]:
            self.matrix.gather(column, rows, n, out)
            return
        cdef Py_ssize_t missing = count_bins(self.layout, place) - 1
        for i in range(n):
            prefetch(
                self.codes + rows[min(i + ROWS_AHEAD, n - 1)] * self.row_size
                + place * self.code_size
            )
            code = code_at(self, rows[i], place)
            out[i] = NAN if code == missing else code
