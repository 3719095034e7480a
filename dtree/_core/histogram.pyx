"""Sums by bin, and the best cut between bins."""

from libc.string cimport memset

from dtree._core.memory cimport prefetch
from dtree._core.records cimport AT_MISSING
from dtree._core.search cimport (
    add_tally,
    begin_column,
    begin_side,
    copy_tally,
    count_sides,
    is_large_enough,
    left_gain,
    look_again,
    offer,
)

cdef enum:
    # A block of rows stays in the second-level cache while groups of columns, whose bins fit the
    # first-level cache, take turns.
    ROW_BLOCK = 2048
    GROUP_DOUBLES = 4096
    MAX_GROUP = 64
    ROWS_AHEAD = 64
    LINE = 256 + 8  # counters for one column and class; a power of two would crowd cache sets
    SHORT_LINE = 18  # the same for columns of few values
    SHORT_COUNTERS = 64 * LINE

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t


cdef inline void add_to_bins(
    double* bins, const code_t* codes, const Py_ssize_t* offsets, Py_ssize_t n_columns,
    Py_ssize_t stride, double amount,
) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(n_columns):
        bins[offsets[column] + codes[column] * stride] += amount


cdef void add_rows(
    const Search* s, Histogram histogram, const code_t* table, Codes codes,
    const Py_ssize_t* offsets, Py_ssize_t n, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Add a span of the node's rows to the bins of `n` adjacent columns."""
    cdef Py_ssize_t n_outputs = s.criterion.n_outputs, stride = histogram.stride, i, o
    cdef double* bins = histogram.bins
    cdef const code_t* row
    cdef double weight = 1, deviation
    if histogram.count_at == 0 and codes.rows == NULL and codes.row_stride == 1:  # a lone column
        for i in range(start, stop):
            bins[table[i] * stride + s.labels[i]] += 1
        return
    for i in range(start, stop):
        if codes.rows == NULL:
            row = table + i * codes.row_stride
        else:
            row = table + codes.rows[i] * codes.row_stride
            if i + ROWS_AHEAD < s.node.count:
                prefetch(table + codes.rows[i + ROWS_AHEAD] * codes.row_stride + n - 1)
                prefetch(table + codes.rows[i + ROWS_AHEAD] * codes.row_stride)
        if histogram.count_at == 0:
            add_to_bins(bins + s.labels[i], row, offsets, n, stride, 1)
            continue
        add_to_bins(bins + histogram.count_at, row, offsets, n, stride, 1)
        if s.weights != NULL:
            weight = s.weights[i]
            if histogram.weight_at:
                add_to_bins(bins + histogram.weight_at, row, offsets, n, stride, weight)
        for o in range(n_outputs):
            if s.labels != NULL:
                add_to_bins(bins + s.labels[i * n_outputs + o], row, offsets, n, stride, weight)
            else:
                deviation = s.targets[i * n_outputs + o] - s.centres[o]
                add_to_bins(bins + o, row, offsets, n, stride, weight * deviation)


cdef inline void count_rows(
    const Search* s, const uint8_t* table, Codes codes, Py_ssize_t n_columns, uint16_t* counts,
    Py_ssize_t line, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Count a span of the node's rows in ``counts[class, column, code]``."""
    cdef const int32_t* rows = codes.rows
    cdef const int32_t* labels = s.labels
    cdef Py_ssize_t last = s.node.count - 1, i, column, k
    cdef const uint8_t* row
    cdef uint16_t* own
    for i in range(start, stop):
        row = table + rows[min(i + ROWS_AHEAD, last)] * codes.row_stride
        prefetch(row)
        prefetch(row + n_columns - 1)
        row, own = table + rows[i] * codes.row_stride, counts + labels[i] * n_columns * line
        column = n_columns
        while column >= 4:
            for k in range(4):
                own[k * line + row[k]] += 1
            row, own, column = row + 4, own + 4 * line, column - 4
        for k in range(column):
            own[k * line + row[k]] += 1


cdef inline void count_classes(
    const Search* s, Histogram histogram, Codes codes, Py_ssize_t line
) noexcept nogil:
    """Fill the bins of unweighted classes through short counters, of which more fit the cache."""
    cdef uint16_t counts[SHORT_COUNTERS]
    cdef Py_ssize_t n_slots = histogram.stride, start = 0, stop, first, n, slot, column, code
    cdef Py_ssize_t n_groups = (codes.n_columns - 1) // (SHORT_COUNTERS // (n_slots * line)) + 1
    cdef const int64_t* starts
    cdef const uint16_t* own
    cdef const uint8_t* table
    cdef double* bins
    cdef Py_ssize_t group
    while start < s.node.count:
        stop = min(start + (0xFFFF if n_groups == 1 else 0x3FFF), s.node.count)
        for group in range(n_groups):
            first = codes.n_columns * group // n_groups
            n = codes.n_columns * (group + 1) // n_groups - first
            memset(counts, 0, 2 * n_slots * n * line)
            table = <const uint8_t*> codes.data + first
            if line == LINE:  # a constant folds into the addresses
                count_rows(s, table, codes, n, counts, LINE, start, stop)
            else:
                count_rows(s, table, codes, n, counts, SHORT_LINE, start, stop)
            for column in range(n):
                starts = codes.bin_starts + first + column
                bins = histogram.bins + (starts[0] - codes.bin_starts[0]) * n_slots
                for slot in range(n_slots):
                    own = counts + (slot * n + column) * line
                    for code in range(starts[1] - starts[0]):
                        bins[code * n_slots + slot] += own[code]
        start = stop


cdef void fill_histogram(const Search* s, Histogram histogram, Codes codes) noexcept nogil:
    """Sum the node's rows by bin, for each of the columns in `codes`."""
    cdef Py_ssize_t offsets[MAX_GROUP]
    cdef const int64_t* starts = codes.bin_starts
    cdef Py_ssize_t start = 0, stop, first, n
    cdef const char* table
    memset(histogram.bins, 0, (starts[codes.n_columns] - starts[0]) * histogram.stride * 8)
    cdef Py_ssize_t line = SHORT_LINE
    for first in range(codes.n_columns):
        if starts[first + 1] - starts[first] > SHORT_LINE:
            line = LINE
    if (
        histogram.count_at == 0
        and codes.size == 1
        and codes.rows != NULL
        and 4 * line * histogram.stride <= min(SHORT_COUNTERS, 2 * s.node.count)
    ):
        count_classes(s, histogram, codes, line)
        return
    while start < s.node.count:
        stop, first = min(start + ROW_BLOCK, s.node.count), 0
        while first < codes.n_columns:
            n = 0
            while first + n < codes.n_columns and n < MAX_GROUP and (
                n < 4 or (starts[first + n + 1] - starts[first]) * histogram.stride <= GROUP_DOUBLES
            ):
                offsets[n] = (starts[first + n] - starts[0]) * histogram.stride
                n += 1
            table = codes.data + first * codes.size
            if codes.size == 1:
                add_rows(s, histogram, <const uint8_t*> table, codes, offsets, n, start, stop)
            elif codes.size == 2:
                add_rows(s, histogram, <const uint16_t*> table, codes, offsets, n, start, stop)
            else:
                add_rows(s, histogram, <const uint32_t*> table, codes, offsets, n, start, stop)
            first += n
        start = stop


cdef void scan_bins(
    Search* s, Histogram histogram, const uint32_t* order, Py_ssize_t n_bins
) noexcept nogil:
    """Leave in `s.best` the best cut that beats `s.bar`, named by indices into `order`.

    A null `order` stands for 0, 1, ...
    """
    cdef Py_ssize_t side, i, last
    cdef Tally tally
    while True:
        for side in range(count_sides(s)):
            begin_side(s, side)
            last = -1
            for i in range(n_bins):
                tally = bin_tally(s, histogram, i if order == NULL else order[i])
                if tally.count == 0:
                    continue
                if last >= 0:
                    s.n_cuts += is_large_enough(s, s.left.count, s.left.weight)
                    offer(s, left_gain(s), last, i)
                add_tally(&s.left, &tally, 1, s.criterion.n_slots)
                last = i
            if side == 0 and count_sides(s) == 2:
                offer(s, left_gain(s), last, AT_MISSING)
        if not look_again(s):
            return


cdef void scan_ordered_bins(Search* s, Histogram histogram, Py_ssize_t n_bins) noexcept nogil:
    """Scan the bins of an ordered column, of which the last holds the missing values."""
    cdef Tally missing = bin_tally(s, histogram, n_bins - 1)
    copy_tally(&s.missing, &missing, s.criterion.n_slots)
    if begin_column(s, True):
        scan_bins(s, histogram, NULL, n_bins - 1)
