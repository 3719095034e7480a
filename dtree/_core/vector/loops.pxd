# The hottest loops. They are plain, so that any compiler can vectorise them.
# `dispatch.pyx` and `avx2.pyx` each compile them, and the former picks one build.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from dtree._core.memory cimport prefetch
from dtree._core.numbers cimport larger, smaller
from dtree._core.records cimport IS_MISSING, NEW_VALUE, POSITION
from dtree._core.tree.route cimport ordered_branch

ctypedef fused entry_t:
    uint32_t
    uint64_t

cdef enum:
    N_MOMENTS = 4  # a numeric target's bin has its sum, count, weight and sum of squares
    COUNTERS = 256 + 8  # for one column; a power of two would crowd a few cache sets
    CHUNK = 32
    ROWS_AHEAD = 24
    ONE_AS_BITS = 0x3F800000
    PARTITION_BLOCK = 128
    BYTES_AHEAD = 2048


cdef enum:  # what `count_from` finds
    MISFITS = 1
    MISSING = 2


cdef struct CellMap:
    # A monotone map from values to cells. It is linear near the centre, which has a cell of its
    # own, and logarithmic far from it. Missing values get the cell after the last.
    double centre
    double scale
    int32_t shift
    int32_t centre_cell
    int32_t last_cell


cdef struct CodeRows:  # the codes of some rows, in adjacent columns
    const uint8_t* data
    Py_ssize_t row_size
    Py_ssize_t n_bytes
    const int32_t* rows
    Py_ssize_t n_rows


cdef struct Cursors:  # of a stable partition
    Py_ssize_t n_left
    Py_ssize_t n_right
    # A side's next entry starts a new value if any entry since its last one did.
    uint32_t new_left
    uint32_t new_right


cdef enum:  # see `lanes.pxd`
    LANES = 8
    LANE_BLOCK = 4 * LANES
    MOST_SUMS = 64


cdef enum:
    SQUARES, ENTROPY, CLASSES


cdef struct Rating:  # a node whose cuts are to be rated
    int criterion
    Py_ssize_t n_sums
    const float* sums[MOST_SUMS]  # of each class that it has; or the weights, and the deviations
    float totals[MOST_SUMS]
    const float* counts  # null if the weights tell them
    float weight
    float min_weight
    float count
    float min_count
    float error_factor


ctypedef void (*RateLanes)(const Rating*, Py_ssize_t, Py_ssize_t, float*, int32_t*) noexcept nogil


cdef struct Loops:
    RateLanes rate_lanes
    bint (*find_cells)(CellMap, const double*, Py_ssize_t, int32_t*) noexcept nogil
    int (*count_from)(int32_t, int32_t, const double*, Py_ssize_t, int32_t*) noexcept nogil
    void (*write_keys)(const double*, Py_ssize_t, int, uint32_t*) noexcept nogil
    void (*count_classes)(
        CodeRows, const int32_t*, Py_ssize_t, Py_ssize_t, uint32_t*
    ) noexcept nogil
    void (*count_flags)(CodeRows, const int32_t*, Py_ssize_t, Py_ssize_t, uint16_t*) noexcept nogil
    void (*add_deviations)(
        double*, const double*, const double*, double, Py_ssize_t, double*, double*
    ) noexcept nogil
    void (*write_moments)(
        CodeRows, const double*, const double*, double, Py_ssize_t, Py_ssize_t, uint32_t*,
        Py_ssize_t, double*,
    ) noexcept nogil
    Py_ssize_t (*collect)(CodeRows, const uint8_t*, int32_t*, uint16_t*) noexcept nogil
    void (*flush_counts)(double*, uint32_t*, Py_ssize_t, Py_ssize_t, bint) noexcept nogil
    void (*add_multiple)(double*, const double*, Py_ssize_t, double) noexcept nogil
    void (*add_moments)(double**, const uint32_t*, const double*, Py_ssize_t) noexcept nogil
    void (*accumulate)(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*) noexcept nogil
    Py_ssize_t (*partition)(
        uint32_t*, Py_ssize_t, const uint32_t*, uint32_t*, uint32_t*
    ) noexcept nogil
    void (*cut_values)(const double*, Py_ssize_t, double, int32_t, int32_t*) noexcept nogil
    void (*find_neighbours)(const double*, Py_ssize_t, double, double*, double*) noexcept nogil


cdef inline bint find_cells(
    CellMap map, const double* values, Py_ssize_t n, int32_t* cells
) noexcept nogil:
    """Write each value's cell, and return whether any is missing."""
    cdef float offset, size, one = 1
    cdef int32_t bits, cell, first_cell = 0, missing_cell = map.last_cell + 1, highest = 0
    cdef Py_ssize_t i
    for i in range(n):
        offset = <float> ((values[i] - map.centre) * map.scale)
        size = abs(offset) + one
        memcpy(&bits, &size, 4)
        cell = ((bits - ONE_AS_BITS) >> map.shift) + 1
        cell = -cell if offset < 0 else cell
        cell = map.centre_cell + (cell if offset != 0 else first_cell)
        cell = min(max(cell, first_cell), map.last_cell)
        cell = cell if offset == offset else missing_cell
        cells[i], highest = cell, max(highest, cell)
    return highest == missing_cell


cdef inline int count_from(
    int32_t lowest, int32_t n_bins, const double* values, Py_ssize_t n, int32_t* codes
) noexcept nogil:
    """Number whole values from `lowest`, and missing ones last. Return flags for what was found."""
    cdef double first = lowest, last = lowest + n_bins - 1, value
    cdef float error
    cdef int32_t found = 0, whole
    cdef Py_ssize_t i
    for i in range(n):
        value = values[i]
        whole = <int32_t> smaller(larger(value, first), last)
        error = <float> ((value - whole) * 1e300)  # no error may round to zero
        found |= MISFITS * ((error < 0) | (error > 0)) | MISSING * (error != error)
        codes[i] = whole - lowest if error == error else n_bins
    return found


cdef inline uint32_t float_key(float value) noexcept nogil:
    """Return an integer that orders as the value does, with all bits set if it is missing."""
    cdef uint32_t bits
    cdef float zero = 0
    value += zero  # -0.0 becomes 0.0
    memcpy(&bits, &value, 4)
    bits ^= <uint32_t> (<int32_t> bits >> 31) | 0x80000000u
    return bits | -<uint32_t> (value != value)


cdef inline void write_keys(
    const double* values, Py_ssize_t n, int n_bits, uint32_t* keys
) noexcept nogil:
    """Put as much of each value's order as fits above its position, which takes `n_bits`."""
    cdef uint32_t all_bits = 0xFFFFFFFFu, one = 1, low = all_bits, high = 0, key, position
    cdef int shift = 0
    cdef Py_ssize_t i
    for i in range(n):
        key = keys[i] = float_key(<float> values[i])
        low, high = min(low, key), max(high, <uint32_t> (key + one))  # missing wraps round to 0
    while <uint32_t> (high - low) >> shift >= all_bits >> n_bits:
        shift += 1
    position = 0
    for i in range(n):
        key = all_bits if keys[i] == all_bits else (keys[i] - low) >> shift
        keys[i] = key << n_bits | position
        position += one


cdef inline const uint8_t* codes_at(CodeRows codes, Py_ssize_t i) noexcept nogil:
    """Return a row's codes, and start to fetch those of a later row."""
    cdef const uint8_t* later
    if i + ROWS_AHEAD < codes.n_rows:
        later = codes.data + codes.rows[i + ROWS_AHEAD] * codes.row_size
        prefetch(later)
        prefetch(later + codes.n_bytes - 1)
    return codes.data + codes.rows[i] * codes.row_size


cdef inline void count_classes(
    CodeRows codes, const int32_t* labels, Py_ssize_t start, Py_ssize_t stop, uint32_t* counts
) noexcept nogil:
    """Count a span of rows in ``counts[pair of classes, column, code]``, each class in one half."""
    cdef const uint8_t* row
    cdef const uint8_t* end
    cdef size_t found[4]
    cdef uint32_t* own
    cdef uint32_t one
    cdef Py_ssize_t i, k
    for i in range(start, stop):
        row = codes_at(codes, i)
        own, one = counts + (labels[i] >> 1) * codes.n_bytes * COUNTERS, 1 << 16 * (labels[i] & 1)
        end = row + (codes.n_bytes & ~3)
        while row < end:  # no load of a code has to wait behind a store
            for k in range(4):
                found[k] = row[k]
            for k in range(4):
                own[k * COUNTERS + found[k]] += one
            row, own = row + 4, own + 4 * COUNTERS
        for k in range(codes.n_bytes & 3):
            own[k * COUNTERS + row[k]] += one


cdef inline void count_flags(
    CodeRows codes, const int32_t* labels, Py_ssize_t start, Py_ssize_t stop, uint16_t* counts
) noexcept nogil:
    """For codes of 0, 1 or 2, count the 1s and the 2s in ``counts[class, chunk, bit, column]``.

    The table of codes is padded for the last chunk of columns.
    """
    cdef Py_ssize_t n_chunks = (codes.n_bytes + CHUNK - 1) // CHUNK, i, _chunk, k
    cdef uint8_t chunk[CHUNK]
    cdef const uint8_t* row
    cdef uint16_t* own
    for i in range(start, stop):
        row, own = codes_at(codes, i), counts + labels[i] * n_chunks * 2 * CHUNK
        for _chunk in range(n_chunks):
            memcpy(chunk, row, CHUNK)
            for k in range(CHUNK):
                own[k] += chunk[k] & 1
                own[CHUNK + k] += chunk[k] >> 1
            row, own = row + CHUNK, own + 2 * CHUNK


cdef inline void add_deviations(
    double* sums, const double* targets, const double* centres, double weight, Py_ssize_t n,
    double* highs, double* negated_lows,
) noexcept nogil:
    """Add one row's outputs to their sums, and widen the range that those have covered."""
    cdef double total
    cdef Py_ssize_t k
    for k in range(n):
        sums[k] += weight * (targets[k] - centres[k])
    for k in range(n if highs != NULL else 0):
        total = sums[k]
        highs[k], negated_lows[k] = larger(highs[k], total), larger(negated_lows[k], -total)


cdef inline void write_moments(
    CodeRows codes, const double* targets, const double* weights, double centre, Py_ssize_t start,
    Py_ssize_t n, uint32_t* quads, Py_ssize_t quad_stride, double* moments,
) noexcept nogil:
    """Gather what `add_moments` needs of some rows. The table of codes is padded for this."""
    cdef const uint8_t* row
    cdef uint32_t* out
    cdef double weight = 1, deviation
    cdef Py_ssize_t i, _quad
    for i in range(n):
        row, out = codes_at(codes, start + i), quads + i
        for _quad in range((codes.n_bytes + 3) >> 2):
            out[0] = row[0] | row[1] << 8 | row[2] << 16 | <uint32_t> row[3] << 24
            row, out = row + 4, out + quad_stride
        if weights != NULL:
            weight = weights[start + i]
        deviation = targets[start + i] - centre
        moments[0], moments[1], moments[2] = weight * deviation, 1, weight
        moments[3] = weight * deviation * deviation
        moments += N_MOMENTS


cdef inline Py_ssize_t collect(
    CodeRows codes, const uint8_t* is_wanted, int32_t* positions, uint16_t* out
) noexcept nogil:
    """Copy one column's codes, and list and count those whose lowest flag is set."""
    cdef const int32_t* first = positions
    cdef size_t code
    cdef Py_ssize_t i
    for i in range(codes.n_rows):
        if i + 2 * ROWS_AHEAD < codes.n_rows:
            prefetch(codes.data + codes.rows[i + 2 * ROWS_AHEAD] * codes.row_size)
        code = codes.data[codes.rows[i] * codes.row_size]
        out[i], positions[0] = code, i
        positions += is_wanted[code] & 1
    return positions - first


cdef inline void flush_counts(
    double* sums, uint32_t* counts, Py_ssize_t n, Py_ssize_t stride, bint has_pairs
) noexcept nogil:
    """Add the halves of each counter to two classes' sums in a bin, and clear the counter."""
    cdef Py_ssize_t i
    cdef uint32_t half = 0xFFFF
    if stride == 2:  # a constant stride vectorises
        for i in range(n):
            sums[2 * i] += <int32_t> (counts[i] & half)
            sums[2 * i + 1] += <int32_t> (counts[i] >> 16)
    else:
        for i in range(n):
            sums[stride * i + has_pairs] += <int32_t> (counts[i] >> 16)
            sums[stride * i] += <int32_t> (counts[i] & half)
    memset(counts, 0, 4 * n)


cdef inline void add_multiple(
    double* sums, const double* other, Py_ssize_t n, double factor
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += factor * other[i]


cdef inline void add_moments(
    double** columns, const uint32_t* codes, const double* moments, Py_ssize_t n
) noexcept nogil:
    """Add each row's moments to its bin in four columns, whose codes are the bytes of a word."""
    cdef double* bins[4]
    cdef double own[N_MOMENTS]
    cdef double sums[N_MOMENTS]
    cdef double* bin
    cdef Py_ssize_t i, column, k
    cdef uint32_t quad
    memcpy(bins, columns, sizeof(bins))
    for i in range(n):
        quad = codes[i]
        for k in range(N_MOMENTS):
            own[k] = moments[i * N_MOMENTS + k]
        for column in range(4):
            bin = bins[column] + <size_t> (quad >> 8 * column & 255) * N_MOMENTS
            for k in range(N_MOMENTS):  # all loads come before the stores, to make one vector
                sums[k] = bin[k] + own[k]
            for k in range(N_MOMENTS):
                bin[k] = sums[k]


cdef inline void accumulate_few(
    const double* bins, Py_ssize_t n_groups, Py_ssize_t stride, double* out
) noexcept nogil:
    cdef double sums[4]
    cdef Py_ssize_t _group, k
    for k in range(stride):
        sums[k] = out[k]
    for _group in range(n_groups):
        for k in range(stride):
            sums[k] += (
                (bins[k] + bins[k + stride]) + (bins[k + 2 * stride] + bins[k + 3 * stride])
            ) + (
                (bins[k + 4 * stride] + bins[k + 5 * stride])
                + (bins[k + 6 * stride] + bins[k + 7 * stride])
            )
        bins, out = bins + 8 * stride, out + stride
        for k in range(stride):
            out[k] = sums[k]


cdef inline void accumulate(
    const double* bins, Py_ssize_t n_bins, Py_ssize_t group_size, Py_ssize_t stride, double* out
) noexcept nogil:
    """Follow the first line of `out` with its running sum after each group of 1 or 8 bins."""
    cdef Py_ssize_t n_groups = n_bins // 8 if stride <= 4 else 0, _bin, k
    if group_size == 1:
        for k in range(n_bins * stride):
            out[stride + k] = out[k] + bins[k]
        return
    if stride == 2:  # a constant stride unrolls
        accumulate_few(bins, n_groups, 2, out)
    elif stride == 4:
        accumulate_few(bins, n_groups, 4, out)
    else:
        accumulate_few(bins, n_groups, 3, out)
    bins, out, n_bins = bins + 8 * n_groups * stride, out + n_groups * stride, n_bins - 8 * n_groups
    while n_bins > 0:
        for k in range(stride):
            out[stride + k] = out[k] + bins[k]
        out += stride
        for _bin in range(1, min(group_size, n_bins)):
            for k in range(stride):
                out[k] += bins[_bin * stride + k]
        bins, n_bins = bins + group_size * stride, n_bins - group_size


cdef inline void partition_block(
    entry_t* block, Py_ssize_t n, const uint32_t* places, entry_t* left, entry_t* right,
    Cursors* cursors,
) noexcept nogil:
    """Write each entry, under its new position, to both sides, and advance one of them."""
    cdef uint32_t found[PARTITION_BLOCK]
    left, right = left + cursors.n_left, right + cursors.n_right
    cdef entry_t entry, kept = ~<entry_t> 0xFFFFFFFFu | IS_MISSING
    cdef uint32_t all_new = NEW_VALUE, new_left = cursors.new_left, new_right = cursors.new_right
    cdef uint32_t place, goes_right
    cdef Py_ssize_t i, n_right = 0
    for i in range(n):  # looking up a block first lets the cache misses overlap
        found[i] = places[block[i] & POSITION]
        all_new &= block[i]
    if all_new:  # without ties there are no flags to carry
        for i in range(n):
            place = found[i]
            entry = (block[i] & kept) | place | NEW_VALUE
            left[i - n_right] = right[n_right] = entry
            n_right += place >> 31
        new_left = found[n - 1] & NEW_VALUE
        new_right = new_left ^ NEW_VALUE
    else:
        for i in range(n):
            entry, place = block[i], found[i]
            goes_right = <int32_t> place >> 31
            new_left |= entry & NEW_VALUE
            new_right |= entry & NEW_VALUE
            entry = (entry & kept) | (place & ~NEW_VALUE)
            left[i - n_right], right[n_right] = entry | new_left, entry | new_right
            new_left &= goes_right
            new_right &= ~goes_right
            n_right += place >> 31
    cursors[0] = Cursors(
        cursors.n_left + n - n_right, cursors.n_right + n_right, new_left, new_right
    )


cdef inline Py_ssize_t finish_partition(
    entry_t* entries, Py_ssize_t n, const uint32_t* places, entry_t* left, entry_t* right,
    Cursors cursors,
) noexcept nogil:
    """Split a presorted index stably, and return how many entries went left.

    A place is a row's entry in its child, with the side in the top bit. `left` may be `entries`.
    """
    cdef Py_ssize_t start = cursors.n_left + cursors.n_right
    while start < n:
        prefetch(<const char*> (entries + start) + BYTES_AHEAD)
        partition_block(
            entries + start, min(n - start, PARTITION_BLOCK), places, left, right, &cursors
        )
        start += PARTITION_BLOCK
    return cursors.n_left


cdef inline Py_ssize_t partition(
    uint32_t* entries, Py_ssize_t n, const uint32_t* places, uint32_t* left, uint32_t* right
) noexcept nogil:
    return finish_partition(entries, n, places, left, right, Cursors(0, 0, 0, 0))


cdef inline void cut_values(
    const double* values, Py_ssize_t n, double threshold, int32_t missing_branch, int32_t* branches
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        branches[i] = ordered_branch(values[i], threshold, missing_branch)


cdef inline void find_neighbours(
    const double* values, Py_ssize_t n, double threshold, double* low, double* high
) noexcept nogil:
    """Move `low` up and `high` down to the nearest values on either side of a threshold."""
    cdef double below = low[0], above = high[0]
    cdef Py_ssize_t i
    for i in range(n):
        below = larger(values[i] if values[i] <= threshold else -INFINITY, below)
        above = smaller(values[i] if values[i] > threshold else INFINITY, above)
    low[0], high[0] = below, above


cdef inline Loops compiled_loops(RateLanes rate_lanes) noexcept nogil:
    return Loops(
        rate_lanes,
        find_cells, count_from, write_keys, count_classes, count_flags, add_deviations,
        write_moments, collect, flush_counts, add_multiple, add_moments, accumulate, partition,
        cut_values, find_neighbours,
    )
