from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from dtree._core.table.matrix cimport Matrix


cdef class Layout:
    cdef readonly object bins, category_counts, indexed_columns
    cdef readonly Py_ssize_t n_columns, n_coded, n_ordered, n_indexed, n_coded_bins, n_bins
    cdef readonly bint has_categories
    cdef list arrays

    # By column.
    cdef const int32_t* n_categories
    cdef const int32_t* place_of  # among the coded columns, or -1
    cdef const int32_t* index_of  # among the indexed columns, or -1
    cdef const int64_t* first_bin  # in a node's histograms, or -1

    # By place. The ordered columns come first, and of those the few-valued ones.
    cdef Py_ssize_t n_few_valued
    cdef const int32_t* column_at
    cdef const int64_t* bin_starts  # each column's last bin is for missing values
    cdef const uint8_t* has_mixed_bins

    # By bin.
    cdef const double* bin_lows
    cdef const double* bin_highs
    cdef const uint8_t* is_mixed  # whether a cut may fall inside it


cdef class PreparedTable:
    cdef readonly Layout layout
    cdef readonly Matrix matrix
    cdef readonly object code_array, orders
    cdef const char* codes
    cdef Py_ssize_t code_size, row_size

    cdef void gather(
        self, Py_ssize_t column, const int32_t* rows, Py_ssize_t n, double* out
    ) noexcept nogil


cdef inline Py_ssize_t count_bins(Layout layout, Py_ssize_t place) noexcept nogil:
    return layout.bin_starts[place + 1] - layout.bin_starts[place]


cdef inline Py_ssize_t code_at(
    PreparedTable table, Py_ssize_t row, Py_ssize_t place
) noexcept nogil:
    cdef const char* codes = table.codes + row * table.row_size
    if table.code_size == 1:
        return (<const uint8_t*> codes)[place]
    return (<const uint16_t*> codes)[place]
