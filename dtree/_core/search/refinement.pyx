"""Screening a node whose rows are on a cluster, and dividing the bins that survive."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from dtree._core.batch cimport Batch, point_at_rows
from dtree._core.memory cimport Buffer, data_of, prefetch, reserve
from dtree._core.numbers cimport larger, smaller
from dtree._core.objective.base cimport Parent
from dtree._core.problem cimport Problem
from dtree._core.records cimport AT_BIN, AT_THRESHOLD, Node
from dtree._core.search.columns cimport ColumnSearch
from dtree._core.search.histogram cimport (
    Histogram, bin_statistics, fill_lone_histogram, from_bin, histogram_of
)
from dtree._core.search.screen cimport Candidate, begin_screen, screen_columns
from dtree._core.search.stored cimport Histograms, stored_histogram
from dtree._core.table.prepared cimport PreparedTable

cnp.import_array()

# Python cannot see the enum in records.pxd, which explains these two.
FIRST_BIN, PLACED = AT_BIN, AT_THRESHOLD

cdef enum:
    KEY_BITS = 40  # of a finer bin's key, below the number of the bin that it divides
    ROWS_AHEAD = 32
    N_CODES = 256

# No float sum is subtracted on a cluster, so a few times the tolerance of a tie covers rounding.
cdef double TOLERANCES = 16


@cython.final
cdef class BinScreen(ColumnSearch):
    """Bounds the gain in each bin of a node that has exact stored histograms."""

    def bounds(
        self, Histograms stored, cnp.ndarray record, double peak, const uint8_t[::1] is_compared
    ):
        """Return an upper bound for each coded bin, over the cuts in it and at its edges.

        It is -inf where none of those can tie with the score `peak`, and in the columns that are
        not compared.
        """
        cdef const int64_t* starts = self.problem.layout.bin_starts
        bound_array = np.full(self.problem.layout.n_coded_bins, -np.inf)
        cdef double[::1] bounds = bound_array
        cdef const Candidate* candidate
        cdef Py_ssize_t place, i
        self.stored = stored
        self.open_node(<const Node*> data_of(record))
        cdef Histogram histogram = stored_histogram(self.problem, stored, self.node)
        cdef double margin = TOLERANCES * self.search.tolerance
        for place in range(self.problem.layout.n_ordered):
            if not is_compared[self.problem.layout.column_at[place]]:
                continue
            begin_screen(self.problem, &self.search, &self.screen)
            self.screen.gain = peak
            screen_columns(
                self.problem, &self.search, &self.screen, from_bin(histogram, starts[place]), place,
                place + 1,
            )
            if self.screen.gain > peak + margin:  # rounding made a forbidden cut seem legal
                bounds[starts[place]:starts[place + 1] - 1] = INFINITY
                continue
            for i in range(self.screen.n_candidates):
                candidate = &self.screen.candidates[i]
                if not candidate.bound < peak - margin:
                    bounds[starts[place] + candidate.bin] = larger(
                        smaller(candidate.bound, INFINITY), bounds[starts[place] + candidate.bin]
                    )
        return bound_array


def count_by_bin(Problem problem, cnp.ndarray record, cnp.ndarray sums, bint is_weighted):
    """Return the number of rows in each of some bins of a node."""
    cdef Histogram histogram = histogram_of(problem, <const Node*> data_of(record), is_weighted)
    cdef int64_t[::1] counts = np.empty(len(sums), np.int64)
    cdef Py_ssize_t i
    histogram.bins = <double*> data_of(sums)
    for i in range(counts.shape[0]):
        counts[i] = bin_statistics(histogram, i).count
    return counts.base


cdef inline uint64_t rank_of(double value) noexcept nogil:
    """Return a number that counts the floats in order."""
    cdef uint64_t bits
    value += 0.0  # -0.0 and 0.0 are one value
    memcpy(&bits, &value, 8)
    return ~bits if bits >> 63 else bits | 1ULL << 63


cdef struct Grid:  # divides one bin into equal ranges of floats
    uint64_t low
    uint64_t high
    int64_t shift  # a range has 2 ** shift floats
    int64_t first_line  # of its ranges in the histogram, or 0 if each row gets a line


cdef Py_ssize_t plan_grids(
    const double[::1] lows, const double[::1] highs, const int64_t[::1] n_parts, Grid* grids
) noexcept nogil:
    """Return the number of lines that the ranges take, with a first for all other rows."""
    cdef Py_ssize_t n_lines = 1, i
    cdef uint64_t limit
    cdef Grid* own
    for i in range(lows.shape[0]):
        own, limit = &grids[i], n_parts[i] or 1ULL << KEY_BITS
        own[0] = Grid(rank_of(lows[i]), rank_of(highs[i]), 0, n_lines if n_parts[i] else 0)
        while (own.high - own.low) >> own.shift >= limit:
            own.shift += 1
        n_lines += ((own.high - own.low) >> own.shift) + 1 if n_parts[i] else 0
    return n_lines


cdef Py_ssize_t list_rows(
    PreparedTable table, const int32_t* rows, Py_ssize_t n, Py_ssize_t place,
    const int32_t* firsts, int32_t* positions, int32_t* found_rows, uint8_t* codes,
) noexcept nogil:
    """List the rows whose code has any bin to be divided."""
    cdef const uint8_t* column = <const uint8_t*> table.codes + place
    cdef Py_ssize_t row_size = table.row_size, n_found = 0, code, i
    for i in range(n):
        prefetch(column + rows[min(i + ROWS_AHEAD, n - 1)] * row_size)
        code = column[rows[i] * row_size]
        positions[n_found], found_rows[n_found], codes[n_found] = i, rows[i], code
        n_found += firsts[code] < firsts[code + 1]
    return n_found


cdef inline const Grid* find_grid(
    const Grid* first, Py_ssize_t n, uint64_t rank
) noexcept nogil:
    """Return the one of `n` ascending grids that has a rank, or null."""
    while n > 1:
        first += (first[n >> 1].low <= rank) * (n >> 1)
        n -= n >> 1
    return first if first.low <= rank <= first.high else NULL


cdef int keep_rows(
    Parent* parent, const int32_t* positions, Py_ssize_t n, Buffer* memory
) except -1 nogil:
    """Point a parent at copies of the labels, targets and weights of some of its rows."""
    cdef Py_ssize_t n_outputs = parent.n_outputs, i, o
    cdef double* weights = <double*> reserve(memory, 8 * n * (1 + n_outputs))
    cdef double* targets = weights + n
    cdef int32_t* labels = <int32_t*> targets
    for i in range(n):
        if parent.weights != NULL:
            weights[i] = parent.weights[positions[i]]
        for o in range(n_outputs):
            if parent.labels != NULL:
                labels[i * n_outputs + o] = parent.labels[positions[i] * n_outputs + o]
            else:
                targets[i * n_outputs + o] = parent.targets[positions[i] * n_outputs + o]
    parent.n_rows, parent.weights = n, NULL if parent.weights == NULL else weights
    if parent.labels != NULL:
        parent.labels = labels
    else:
        parent.targets = targets
    return 0


def divide_bins(
    Problem problem, Batch batch, cnp.ndarray record, Py_ssize_t place, int64_t first_number,
    code_array, const double[::1] lows, const double[::1] highs, const int64_t[::1] n_parts,
):
    """Sum a node's rows in finer bins, within some ascending bins of the column at a place.

    Each bin lies within one of the table's one-byte codes. It is cut into at most `n_parts` equal
    ranges of floats or, if that is 0, each of its rows is listed. Return a key, the lowest and
    highest value, and the sums of each finer bin that has rows. Keys rise with the bins' numbers,
    which count from `first_number`, and then with the values. Those that are equal add up.
    """
    cdef const Node* node = <const Node*> data_of(record)
    cdef const int32_t[::1] firsts = code_array.searchsorted(np.arange(N_CODES + 1)).astype("i4")
    grid_array = np.empty(lows.shape[0] * sizeof(Grid), np.uint8)
    cdef Grid* grids = <Grid*> data_of(grid_array)
    cdef Py_ssize_t n_lines = plan_grids(lows, highs, n_parts, grids), n_found, i, line
    cdef int32_t[:, ::1] found = np.empty((2, node.count), np.int32)
    cdef uint8_t[::1] codes = np.empty(node.count, np.uint8)
    with nogil:
        n_found = list_rows(
            batch.table, batch.rows + node.start, node.count, place, &firsts[0], &found[0, 0],
            &found[1, 0], &codes[0],
        )

    cdef double[::1] values = np.empty(n_found + 1)
    cdef int64_t[::1] keys = np.empty(n_lines + n_found, np.int64)
    cdef double[:, ::1] ends = np.empty((n_lines + n_found, 2))
    cdef uint32_t* lines = <uint32_t*> &found[1, 0]  # once the values are read
    cdef const Grid* own
    cdef uint64_t rank
    with nogil:
        batch.table.matrix.gather(
            problem.layout.column_at[place], &found[1, 0], n_found, &values[0]
        )
        memset(lines, 0, 4 * n_found)
        for line in range(n_lines):
            keys[line], ends[line, 0], ends[line, 1] = -1, INFINITY, -INFINITY
        for i in range(n_found):
            rank, line = rank_of(values[i]), firsts[codes[i]]
            own = find_grid(grids + line, firsts[codes[i] + 1] - line, rank)
            if own == NULL:
                continue
            rank = (rank - own.low) >> own.shift
            if own.first_line:
                line = own.first_line + rank
                ends[line, 0] = smaller(values[i], ends[line, 0])
                ends[line, 1] = larger(values[i], ends[line, 1])
            else:
                line, n_lines = n_lines, n_lines + 1
                ends[line, 0] = ends[line, 1] = values[i]
            keys[line] = (first_number + (own - grids)) << KEY_BITS | rank
            lines[i] = line

    cdef Histogram histogram = histogram_of(problem, node, batch.weights != NULL)
    cdef Parent parent
    cdef Buffer responses = Buffer(NULL, 0)
    sums = np.empty((n_lines, histogram.stride))
    histogram.bins = <double*> data_of(sums)
    try:
        with nogil:
            point_at_rows(problem, batch, node, &parent)
            keep_rows(&parent, &found[0, 0], n_found, &responses)
            fill_lone_histogram(&parent, histogram, lines, 4, n_lines)
    finally:
        free(responses.data)
    used = np.flatnonzero(keys.base[:n_lines] >= 0)
    return keys.base[used], ends.base.take(used, axis=0) + 0.0, sums.take(used, axis=0)


def numbers_of(keys):
    """Return the number of the bin that each finer one divides."""
    return keys >> KEY_BITS
