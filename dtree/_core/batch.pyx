"""What the growth kernels share: the fixed facts of a fit, and the rows of its open nodes."""

from functools import lru_cache

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport uint8_t, uint16_t

from dtree._core.memory cimport prefetch


cnp.import_array()

CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
}
MAX_XLOGX = 1 << 16

SPLIT = np.dtype(
    [(name, "f8") for name in ("gain", "score", "peak", "floor", "low", "high", "threshold")]
    + [("split_info", "f8")]
    + [(name, "i8") for name in ("n_cuts", "level_start", "term_start")]
    + [(name, "i4") for name in ("feature", "missing_branch", "n_children", "n_levels")]
    + [("n_terms", "i4"), ("holds", "i4")]
)
assert SPLIT.itemsize == sizeof(Split)


@lru_cache(maxsize=16)
def _node_dtype(n_stats):
    return np.dtype(
        [(name, "i8") for name in ("start", "count", "list_start", "cell_start", "cell_count")]
        + [("sums_start", "i8"), ("id", "i8"), ("seed", "u8")]
        + [(name, "f8") for name in ("weight", "square_weight", "impurity", "blend_share")]
        + [("lower", "f8"), ("upper", "f8")]
        + [("stats", "f8", (n_stats,))]
    )


@cython.final
cdef class Task:
    """The data, criterion and limits of one fit.

    `n_classes` is the most that an output has, or 0 for regression. `blends` selects the rules of
    ID3 and C4.5: a branch per level, and fractional rows for missing values. A positive
    `min_cases` adds C4.5's limits on a split, in cases of `case_weight` each.
    """

    def __init__(
        self, Matrix matrix, n_levels, str criterion, n_outputs, n_classes, *, blends=False,
        min_count=1, min_weight=0.0, max_features=0, random_cuts=False, monotonic=None,
        min_cases=0.0, case_weight=1.0, n_declared_classes=0,
    ):
        self.matrix, self.n_columns = matrix, matrix.n_columns
        self.criterion = CRITERIA[criterion]
        self.has_classes = n_classes > 0
        self.n_outputs, self.n_classes = n_outputs, n_classes
        self.n_stats = n_outputs * (n_classes or 2)
        self.node_dtype = _node_dtype(self.n_stats)
        self.node_size = self.node_dtype.itemsize
        assert self.node_size == <Py_ssize_t> sizeof(Node) + 8 * self.n_stats
        self.blends, self.random_cuts = blends, random_cuts
        self.max_features = max_features if max_features < self.n_columns else 0
        self.min_count, self.min_weight = min_count, min_weight
        self.min_cases, self.case_weight = min_cases, case_weight
        self.n_declared_classes = n_declared_classes
        self.has_categories = np.count_nonzero(n_levels)
        self.cell_cost = 16 if self.criterion == ABSOLUTE_ERROR else 1 + bool(
            self.has_categories or random_cuts or self.max_features or not 0 < n_classes <= 2
        )
        self.arrays = {}
        self.n_levels = <const int32_t*> self.hold("n_levels", n_levels, np.int32)
        self.monotonic = <const int8_t*> self.hold("monotonic", monotonic, np.int8)
        if self.criterion == ENTROPY:
            counts = np.arange(min(matrix.n_rows + 1, MAX_XLOGX), dtype=np.float64)
            counts[1:] *= np.log(counts[1:])
            self.xlogx = <const double*> self.hold("xlogx", counts, np.float64)
            self.n_xlogx = len(counts)

    cdef void* hold(self, str name, array, dtype) except? NULL:
        self.arrays[name] = None if array is None else np.ascontiguousarray(array, dtype)
        return data_of(self.arrays[name])

    cdef const int32_t* hold_places(self, str name, const cnp.intp_t[::1] columns) except NULL:
        """Hold each column's index in `columns`, or -1."""
        cdef int32_t* places = <int32_t*> self.hold(name, np.empty(self.n_columns, "i4"), np.int32)
        cdef Py_ssize_t i
        for i in range(self.n_columns):
            places[i] = -1
        for i in range(columns.shape[0]):
            places[columns[i]] = i
        return places

    def count_by_weight(self):
        """Take each row's weight for the number of rows that it stands for."""
        self.min_weight, self.min_count = max(self.min_weight, <double> self.min_count), 1

    def use_lists(self, columns):
        """Say which columns a batch's first lists are the order of."""
        self.list_of = self.hold_places("list_of", columns)

    def use_codes(self, columns, codes, bin_starts, bin_lows, bin_highs):
        """Give bin numbers for some columns, with the lowest and highest value of each bin."""
        self.n_coded, self.code_size = len(columns), codes.itemsize
        self.code_of = self.hold_places("code_of", columns)
        self.codes = <const char*> self.hold("codes", codes, codes.dtype)
        self.bin_starts = <const int64_t*> self.hold("bin_starts", bin_starts, np.int64)
        self.bin_lows = <const double*> self.hold("bin_lows", bin_lows, np.float64)
        self.bin_highs = <const double*> self.hold("bin_highs", bin_highs, np.float64)

    cdef void gather(
        self, Py_ssize_t column, const int32_t* rows, Py_ssize_t n, double* out
    ) noexcept nogil:
        """Copy the given rows of a column: bin numbers if it is coded, else values."""
        if self.code_of == NULL or self.code_of[column] < 0:
            self.matrix.gather(column, rows, n, out)
            return
        cdef Py_ssize_t coded = self.code_of[column], i, code
        cdef Py_ssize_t missing = self.bin_starts[coded + 1] - self.bin_starts[coded] - 1
        cdef Py_ssize_t stride = self.n_coded * self.code_size
        cdef const char* codes = self.codes + coded * self.code_size
        for i in range(n):
            if i + 32 < n:
                prefetch(codes + rows[i + 32] * stride)
            if self.code_size == 1:
                code = (<const uint8_t*> (codes + rows[i] * stride))[0]
            else:
                code = (<const uint16_t*> (codes + rows[i] * stride))[0]
            out[i] = NAN if code == missing else code


@cython.final
cdef class Batch:
    """The rows of some nodes, each node's contiguous. A blended row is in several nodes.

    The arrays are C-contiguous: int32 `rows` and `labels`, float64 `targets` and `weights`. All
    but `rows` may be None.
    """

    def __init__(self, rows, labels, targets, weights):
        self.size = len(rows)
        self.row_array, self.label_array = rows, labels
        self.target_array, self.weight_array = targets, weights
        self.branch_array = np.empty(self.size, np.int32)
        self.rows, self.labels = <int32_t*> data_of(rows), <int32_t*> data_of(labels)
        self.targets, self.weights = <double*> data_of(targets), <double*> data_of(weights)
        self.branches = <int32_t*> data_of(self.branch_array)

    def use_lists(self, lists, cells):
        """Attach uint32 sorted lists, one per row of `lists`, and uint64 sparse cells."""
        self.list_array, self.cell_array = lists, cells
        self.lists, self.cells = <uint32_t*> data_of(lists), <uint64_t*> data_of(cells)
        if lists is not None:
            self.n_lists, self.list_stride = lists.shape
        if lists is not None or cells is not None:
            self.place_array = np.empty(self.size, np.uint32)
            self.places = <uint32_t*> data_of(self.place_array)

    def inherit_lists(self, Batch parent):
        """Take over the lists of a batch that is split in place, and its per-row scratch too."""
        self.list_array, self.cell_array = parent.list_array, parent.cell_array
        self.lists, self.cells = parent.lists, parent.cells
        self.n_lists, self.list_stride = parent.n_lists, parent.list_stride
        self.place_array, self.places = parent.place_array, parent.places
        self.branch_array, self.branches = parent.branch_array[:self.size], parent.branches

    def use_sums(self, sums, first_bins):
        """Attach each node's float64 histograms, which are then searched in place of its rows.

        `first_bins`, int64, says where each column's bins start and the last one's end.
        """
        self.sum_array, self.first_bin_array = sums, first_bins
        self.sums, self.first_bins = <double*> data_of(sums), <int64_t*> data_of(first_bins)

    def weigh_rows(self):
        """Give unweighted rows a weight of 1, so that they can be divided."""
        if self.weight_array is None:
            self.weight_array = np.ones(self.size)
            self.weights = <double*> data_of(self.weight_array)

    def successor(self, Task task, Py_ssize_t size):
        """Return a batch of the same kind with room for `size` rows, and no lists yet."""
        return Batch(
            np.empty(size, np.int32),
            None if self.label_array is None else np.empty(size * task.n_outputs, np.int32),
            None if self.target_array is None else np.empty(size * task.n_outputs),
            None if self.weight_array is None else np.empty(size),
        )
