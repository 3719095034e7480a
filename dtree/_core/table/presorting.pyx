"""The presorted indices of nodes. Large ones go through NumPy's vectorised sort."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from dtree._core.batch cimport Batch, index_at
from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.problem cimport Problem, node_at
from dtree._core.records cimport IS_MISSING, LABEL_BIT, LABEL_SHIFT, NEW_VALUE, POSITION, Node
from dtree._core.table.matrix cimport Matrix
from dtree._core.table.sorting cimport sort_entries
from dtree._core.vector.dispatch cimport loops
from dtree._core.vector.loops cimport Cursors, finish_partition, float_key

cnp.import_array()

cdef enum:
    ROW_BLOCK = 256

cdef uint32_t MISSING_KEY = 0xFFFFFFFFu


cdef inline const int32_t* label_bits(
    Problem problem, Batch batch, const Node* node
) noexcept nogil:
    return batch.labels + node.start if batch.labels != NULL and problem.n_outputs == 1 else NULL


cdef inline const int32_t* rows_in(Matrix matrix, Batch batch, const Node* node) noexcept nogil:
    """Return the node's rows, or null if they are all of the matrix's."""
    return NULL if node.count == matrix.n_rows else batch.rows + node.start


def sort_nodes(Problem problem, Batch batch, cnp.ndarray nodes, Py_ssize_t start, Py_ssize_t stop):
    """Fill the indices of a span of small nodes."""
    cdef const void* records = data_of(nodes)
    cdef const cnp.intp_t[::1] columns = problem.layout.indexed_columns
    cdef Buffer memory = Buffer(NULL, 0), scratch = Buffer(NULL, 0)
    cdef const Node* node
    cdef double* values
    cdef Py_ssize_t i, index
    try:
        with nogil:
            for i in range(start, stop):
                node = node_at(problem, records, i)
                values = <double*> reserve(&memory, 8 * node.count)
                for index in range(columns.shape[0]):
                    batch.table.gather(columns[index], batch.rows + node.start, node.count, values)
                    sort_entries(
                        values, NULL, node.count, label_bits(problem, batch, node),
                        index_at(batch, index, node), &scratch,
                    )
    finally:
        free(memory.data)
        free(scratch.data)


def write_keys(
    Matrix matrix, Batch batch, cnp.ndarray record, const cnp.intp_t[::1] columns,
    Py_ssize_t first_index, uint8_t[::1] is_rounded, Py_ssize_t start, Py_ssize_t stop,
):
    """Fill a span of each of a node's indices with float32 sort keys, noting if any rounds."""
    cdef const Node* node = <const Node*> data_of(record)
    cdef const int32_t* rows = rows_in(matrix, batch, node)
    cdef double values[ROW_BLOCK]
    cdef Py_ssize_t size, index, i
    cdef uint32_t* keys
    cdef double error
    cdef bint rounds
    with nogil:
        while start < stop:
            size = min(stop - start, ROW_BLOCK)
            for index in range(columns.shape[0]):
                matrix.read_block(columns[index], rows, start, size, values)
                keys = index_at(batch, first_index + index, node) + start
                for i in range(size):
                    keys[i] = float_key(<float> values[i])
                if not is_rounded[index] and not matrix.fits_float32(columns[index]):
                    rounds = False
                    for i in range(size):
                        error = <double> <float> values[i] - values[i]
                        rounds |= (error < 0) | (error > 0)
                    if rounds:
                        is_rounded[index] = True
            start += size


def pack_keys(
    Problem problem, Batch batch, cnp.ndarray record, Py_ssize_t first_index,
    uint64_t[:, ::1] packed,
):
    """Put the keys of some indices above each row's position and label, ready to sort."""
    cdef const Node* node = <const Node*> data_of(record)
    cdef const int32_t* labels = label_bits(problem, batch, node)
    cdef const uint32_t* keys
    cdef uint64_t* out
    cdef Py_ssize_t index, i, n = node.count
    with nogil:
        for index in range(packed.shape[0]):
            keys, out = index_at(batch, first_index + index, node), &packed[index, 0]
            for i in range(n):
                out[i] = <uint64_t> keys[i] << 32 | <uint32_t> i << 1
                if labels != NULL:
                    out[i] |= labels[i] & 1


cdef int order_rounded_ties(
    Matrix matrix, Py_ssize_t column, const int32_t* node_rows, Py_ssize_t n_rows,
    const int32_t* labels, uint32_t* entries, Buffer* run, Buffer* scratch,
) except -1 nogil:
    """Sort again, at full precision, each run of entries whose float32 keys are equal."""
    cdef Py_ssize_t start = 0, stop, n, i
    cdef double* values
    cdef int32_t* positions
    cdef int32_t* rows
    cdef bint differs
    while start < n_rows and not entries[start] & IS_MISSING:
        stop = start + 1
        while stop < n_rows and not entries[stop] & (NEW_VALUE | IS_MISSING):
            stop += 1
        n = stop - start
        if n > 1:
            values = <double*> reserve(run, 16 * n)
            positions = <int32_t*> (values + n)
            rows = positions + n
            for i in range(n):
                positions[i] = entries[start + i] & POSITION
                rows[i] = positions[i] if node_rows == NULL else node_rows[positions[i]]
            matrix.gather(column, rows, n, values)
            differs = False
            for i in range(1, n):
                differs |= values[i] != values[0]
            if differs:
                sort_entries(values, positions, n, labels, entries + start, scratch)
        start = stop
    return 0


def unpack_keys(
    Problem problem, Matrix matrix, Batch batch, cnp.ndarray record, const cnp.intp_t[::1] columns,
    Py_ssize_t first_index, const uint8_t[::1] is_rounded, const uint64_t[:, ::1] packed,
):
    """Turn sorted packed keys into the entries of the columns' indices."""
    cdef const Node* node = <const Node*> data_of(record)
    cdef Buffer run = Buffer(NULL, 0), scratch = Buffer(NULL, 0)
    cdef const uint64_t* source
    cdef uint32_t* entries
    cdef uint32_t low, key
    cdef Py_ssize_t index, i, n = node.count
    try:
        with nogil:
            for index in range(packed.shape[0]):
                entries = index_at(batch, first_index + index, node)
                source = &packed[index, 0]
                low = <uint32_t> source[0]
                entries[0] = low >> 1 | (low << LABEL_SHIFT & LABEL_BIT) | NEW_VALUE
                for i in range(1, n):
                    low, key = <uint32_t> source[i], source[i] >> 32
                    entries[i] = (
                        low >> 1
                        | (low << LABEL_SHIFT & LABEL_BIT)
                        | <uint32_t> (key != <uint32_t> (source[i - 1] >> 32)) << 31
                    )
                i = n
                while i > 0 and source[i - 1] >> 32 == MISSING_KEY:
                    i -= 1
                    entries[i] |= IS_MISSING
                if is_rounded[index]:
                    order_rounded_ties(
                        matrix, columns[index], rows_in(matrix, batch, node), n,
                        label_bits(problem, batch, node), entries, &run, &scratch,
                    )
    finally:
        free(run.data)
        free(scratch.data)


def sort_cells(
    Problem problem, Batch batch, const int64_t[::1] column_starts, const int32_t[::1] positions,
    const double[::1] values, Py_ssize_t first_column, Py_ssize_t stop_column,
):
    """Fill the batch's sparse cells from compressed columns that hold no zeros."""
    cdef Buffer memory = Buffer(NULL, 0), scratch = Buffer(NULL, 0)
    cdef Py_ssize_t column, start, n, n_negative, i
    cdef uint32_t* entries
    cdef const int32_t* labels = batch.labels if problem.n_outputs == 1 else NULL
    try:
        with nogil:
            for column in range(first_column, stop_column):
                start = column_starts[column]
                n, n_negative = column_starts[column + 1] - start, 0
                if n == 0:
                    continue
                entries = <uint32_t*> reserve(&memory, 4 * n)
                sort_entries(&values[start], &positions[start], n, labels, entries, &scratch)
                for i in range(n):
                    n_negative += values[start + i] < 0
                for i in range(n):
                    batch.cells[start + i] = (
                        <uint64_t> (2 * column + (i >= n_negative)) << 32 | entries[i]
                    )
    finally:
        free(memory.data)
        free(scratch.data)


def place_rows(Problem problem, Batch batch):
    """Return each table row's entry among the batch's distinct rows; the top bit if it has none."""
    cdef uint32_t[::1] places = np.full(batch.table.matrix.n_rows, NEW_VALUE, np.uint32)
    cdef const int32_t* labels = batch.labels if problem.n_outputs == 1 else NULL
    cdef Py_ssize_t i
    for i in range(batch.size):
        places[batch.rows[i]] = i if labels == NULL else i | (labels[i] & 1) << LABEL_SHIFT
    return places.base


def filter_orders(
    Batch batch, cnp.ndarray root, const uint32_t[::1] places, Py_ssize_t start, Py_ssize_t stop
):
    """Fill a span of the root's indices from the orders that the table keeps of all its rows."""
    cdef const Node* node = <const Node*> data_of(root)
    cdef uint32_t* orders = <uint32_t*> data_of(batch.table.orders)
    cdef Py_ssize_t n = places.shape[0], index
    cdef uint32_t[:, ::1] sides = np.empty((2, n + 8), np.uint32)
    with nogil:
        for index in range(start, stop):
            loops.partition(orders + index * n, n, &places[0], &sides[0, 0], &sides[1, 0])
            memcpy(index_at(batch, index, node), &sides[0, 0], 4 * node.count)


def filter_cells(cnp.ndarray cells, const uint32_t[::1] places):
    """Return those of a table's sorted sparse cells whose rows have a place."""
    cdef Py_ssize_t n = len(cells)
    cdef uint64_t* source = <uint64_t*> data_of(cells)
    cdef uint64_t[::1] kept = np.empty(n + 1, np.uint64), others = np.empty(n + 1, np.uint64)
    with nogil:
        n = finish_partition(source, n, &places[0], &kept[0], &others[0], Cursors(0, 0, 0, 0))
    return kept.base[:n]
