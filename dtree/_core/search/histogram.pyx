"""The sufficient statistics of a node's rows, by bin."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from dtree._core.memory cimport reserve
from dtree._core.objective.base cimport row_weight
from dtree._core.vector.dispatch cimport loops
from dtree._core.vector.loops cimport CHUNK, COUNTERS, N_MOMENTS, CodeRows, codes_at

cdef enum:
    ROW_BLOCK = 2048  # stays in the second-level cache while a few columns at a time take turns
    CACHED_SUMS = 4096  # fit the first-level cache
    MAX_GROUP = 64
    MANY_FLAGS = 16
    MOST_COUNTED = 0xFFFF  # rows, before a counter could overflow

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t


cdef inline CodeRows rows_of(Codes codes, Py_ssize_t n_rows) noexcept nogil:
    return CodeRows(
        <const uint8_t*> codes.data, codes.row_size, codes.n_columns * codes.code_size, codes.rows,
        n_rows,
    )


cdef inline void add_to_bins(
    double* bins, const code_t* row, const int32_t* offsets, Py_ssize_t n_columns,
    Py_ssize_t stride, double amount,
) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(n_columns):
        bins[offsets[column] + row[column] * stride] += amount


cdef inline void add_row(
    const Parent* parent, Histogram histogram, Py_ssize_t i, const code_t* row,
    const int32_t* offsets, Py_ssize_t n,
) noexcept nogil:
    """Add a row of any kind to its bins in `n` adjacent columns."""
    cdef Py_ssize_t n_outputs = parent.n_outputs, stride = histogram.stride, column, o
    cdef double weight = row_weight(parent, i), deviation, squares = 0
    cdef double* bins = histogram.bins
    cdef double* sums
    if histogram.count_at and not histogram.weight_at:  # one output of weighted classes
        o = parent.labels[i]
        for column in range(n):
            sums = bins + offsets[column] + row[column] * stride
            sums[o] += weight
            sums[stride - 1] += 1
        return
    if histogram.count_at:
        add_to_bins(bins + histogram.count_at, row, offsets, n, stride, 1)
    if histogram.weight_at:
        add_to_bins(bins + histogram.weight_at, row, offsets, n, stride, weight)
    if parent.labels != NULL:
        for o in range(n_outputs):
            add_to_bins(bins + parent.labels[i * n_outputs + o], row, offsets, n, stride, weight)
        return
    for o in range(n_outputs):
        deviation = parent.targets[i * n_outputs + o] - parent.centres[o]
        squares += weight * deviation * deviation
    for column in range(n):
        sums = bins + offsets[column] + row[column] * stride
        for o in range(n_outputs):
            sums[o] += weight * (parent.targets[i * n_outputs + o] - parent.centres[o])
        sums[stride - 1] += squares


cdef void add_rows(const Parent* parent, Histogram histogram, Codes codes) noexcept nogil:
    cdef int32_t offsets[MAX_GROUP]
    cdef const int64_t* starts = codes.bin_starts
    cdef Py_ssize_t n_rows = parent.n_rows, start = 0, first, n, i
    cdef Codes group = codes
    cdef const uint8_t* row
    while start < n_rows:
        first = 0
        while first < codes.n_columns:
            n = 0
            while first + n < codes.n_columns and n < MAX_GROUP and (
                n < 4 or (starts[first + n + 1] - starts[first]) * histogram.stride <= CACHED_SUMS
            ):
                offsets[n] = (starts[first + n] - starts[0]) * histogram.stride
                n += 1
            group.data, group.n_columns = codes.data + first * codes.code_size, n
            for i in range(start, min(start + ROW_BLOCK, n_rows)):
                row = codes_at(rows_of(group, n_rows), i)
                if codes.code_size == 1:
                    add_row(parent, histogram, i, row, offsets, n)
                else:
                    add_row(parent, histogram, i, <const uint16_t*> row, offsets, n)
            first += n
        start += ROW_BLOCK


cdef int count_group(
    const Parent* parent, Histogram histogram, Codes codes, Buffer* scratch
) except -1 nogil:
    """Fill some columns' bins through short counters, of which more fit the cache."""
    cdef Py_ssize_t n_pairs = (histogram.n_sums + 1) // 2, start = 0, pair, column
    cdef uint32_t* counts = <uint32_t*> reserve(scratch, 4 * n_pairs * codes.n_columns * COUNTERS)
    cdef const int64_t* starts = codes.bin_starts
    for pair in range(n_pairs):
        for column in range(codes.n_columns):
            memset(
                counts + (pair * codes.n_columns + column) * COUNTERS, 0,
                4 * (starts[column + 1] - starts[column]),
            )
    while start < parent.n_rows:
        loops.count_classes(
            rows_of(codes, parent.n_rows), parent.labels, start,
            min(start + MOST_COUNTED, parent.n_rows), counts,
        )
        for column in range(codes.n_columns):
            for pair in range(n_pairs):
                loops.flush_counts(
                    from_bin(histogram, starts[column] - starts[0]).bins + 2 * pair,
                    counts + (pair * codes.n_columns + column) * COUNTERS,
                    starts[column + 1] - starts[column], histogram.stride,
                    2 * pair + 1 < histogram.n_sums,
                )
        start += MOST_COUNTED
    return 0


cdef int count_flag_columns(
    const Parent* parent, Histogram histogram, Codes codes, Buffer* scratch
) except -1 nogil:
    """Fill the bins of columns with two values, whose codes add up a vector at a time."""
    cdef Py_ssize_t n_classes = histogram.n_sums, start = 0, stop, column, k, i
    cdef Py_ssize_t line = (codes.n_columns + CHUNK - 1) // CHUNK * 2 * CHUNK
    cdef uint16_t* counts = <uint16_t*> reserve(scratch, 2 * n_classes * (line + 1))
    cdef uint16_t* totals = counts + n_classes * line
    cdef const uint16_t* own
    cdef double* bins
    while start < parent.n_rows:
        stop = min(start + MOST_COUNTED, parent.n_rows)
        memset(counts, 0, 2 * n_classes * (line + 1))
        loops.count_flags(rows_of(codes, parent.n_rows), parent.labels, start, stop, counts)
        for i in range(start, stop):
            totals[parent.labels[i]] += 1
        for column in range(codes.n_columns):
            bins, own = histogram.bins + 3 * column * n_classes, counts + column + (column & -CHUNK)
            for k in range(n_classes):
                bins[k] += totals[k] - own[0] - own[CHUNK]
                bins[n_classes + k] += own[0]
                bins[2 * n_classes + k] += own[CHUNK]
                own += line
        start = stop
    return 0


cdef inline Py_ssize_t count_flags_from(Codes codes, Py_ssize_t first) noexcept nogil:
    """Count the adjacent columns that have two values and a bin for missing ones."""
    cdef Py_ssize_t stop = first
    while stop < codes.n_columns and codes.bin_starts[stop + 1] - codes.bin_starts[stop] == 3:
        stop += 1
    return stop - first


cdef int count_classes(
    const Parent* parent, Histogram histogram, Codes codes, Buffer* scratch
) except -1 nogil:
    """Fill the bins of unweighted classes, a group of columns at a time."""
    cdef Py_ssize_t first = 0, n
    cdef Codes group = codes
    cdef Histogram own
    while first < codes.n_columns:
        group.data, group.bin_starts = codes.data + first, codes.bin_starts + first
        own = from_bin(histogram, group.bin_starts[0] - codes.bin_starts[0])
        group.n_columns = n = count_flags_from(codes, first)
        if n >= MANY_FLAGS:
            count_flag_columns(parent, own, group, scratch)
        else:
            while (
                n < min(MAX_GROUP, codes.n_columns - first)
                and count_flags_from(codes, first + n) < MANY_FLAGS
            ):
                n += 1
            group.n_columns = n
            count_group(parent, own, group, scratch)
        first += n
    return 0


cdef int add_targets(
    const Parent* parent, Histogram histogram, Codes codes, Buffer* scratch
) except -1 nogil:
    """Fill the bins of one numeric target, each bin's moments as one vector."""
    cdef Py_ssize_t n_quads = (codes.n_columns + 3) // 4, n = parent.n_rows
    cdef Py_ssize_t block = min(n, ROW_BLOCK), start = 0, size, quad, column, i
    cdef double* unused_bins = <double*> reserve(
        scratch, 8 * N_MOMENTS * (256 + block) + 4 * n_quads * (block + 16)
    )
    cdef double* moments = unused_bins + 256 * N_MOMENTS
    cdef uint32_t* quads = <uint32_t*> (moments + block * N_MOMENTS)
    cdef double* columns[4]
    memset(unused_bins, 0, 8 * 256 * N_MOMENTS if codes.n_columns % 4 else 0)
    while start < n:
        size = min(n - start, block)
        loops.write_moments(
            rows_of(codes, n), parent.targets, parent.weights, parent.centres[0], start, size,
            quads, block + 16, moments,
        )
        for quad in range(n_quads):
            for i in range(4):
                column, columns[i] = 4 * quad + i, unused_bins
                if column < codes.n_columns:
                    columns[i] = from_bin(
                        histogram, codes.bin_starts[column] - codes.bin_starts[0]
                    ).bins
            loops.add_moments(columns, quads + quad * (block + 16), moments, size)
        start += size
    return 0


cdef int fill_histogram(
    const Parent* parent, Histogram histogram, Codes codes, Buffer* scratch
) except -1 nogil:
    """Sum a node's rows by bin, for each of the columns in `codes`."""
    cdef Py_ssize_t n_sums = histogram.stride * (
        codes.bin_starts[codes.n_columns] - codes.bin_starts[0]
    )
    memset(histogram.bins, 0, 8 * n_sums)
    if codes.code_size == 1 and parent.n_outputs == 1:
        if parent.targets != NULL:
            return add_targets(parent, histogram, codes, scratch)
        if not histogram.count_at and 4 * parent.n_rows * codes.n_columns > n_sums + 256:
            return count_classes(parent, histogram, codes, scratch)
    add_rows(parent, histogram, codes)
    return 0


cdef inline void add_lone_column(
    const Parent* parent, Histogram histogram, const code_t* codes
) noexcept nogil:
    cdef int32_t offset = 0
    cdef double weight, deviation
    cdef double* sums
    cdef Py_ssize_t i
    if parent.n_outputs > 1:
        for i in range(parent.n_rows):
            add_row(parent, histogram, i, codes + i, &offset, 1)
    elif parent.labels != NULL:
        for i in range(parent.n_rows):
            sums = histogram.bins + codes[i] * histogram.stride
            sums[parent.labels[i]] += row_weight(parent, i)
            if histogram.count_at:
                sums[histogram.count_at] += 1
    else:
        for i in range(parent.n_rows):
            sums, weight = histogram.bins + <size_t> codes[i] * N_MOMENTS, row_weight(parent, i)
            deviation = parent.targets[i] - parent.centres[0]
            sums[0] += weight * deviation
            sums[1] += 1
            sums[2] += weight
            sums[3] += weight * deviation * deviation


cdef int fill_lone_histogram(
    const Parent* parent, Histogram histogram, const void* codes, Py_ssize_t code_size,
    Py_ssize_t n_bins,
) except -1 nogil:
    """Do as `fill_histogram` for one column, given a uint16 or uint32 code for each position."""
    memset(histogram.bins, 0, 8 * n_bins * histogram.stride)
    if code_size == 2:
        add_lone_column(parent, histogram, <const uint16_t*> codes)
    else:
        add_lone_column(parent, histogram, <const uint32_t*> codes)
    return 0
