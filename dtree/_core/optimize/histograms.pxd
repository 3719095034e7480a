# Single-precision histograms of a node, and its best test by them. They only propose tests, so
# their rounding costs no more than a missed improvement. A class that a node lacks has no plane.

from libc.math cimport M_LN2, log2
from libc.stdint cimport int32_t, uint16_t, uint64_t
from libc.string cimport memset

from dtree._core.optimize.space cimport Draft, Space, largest_class, leaf, leaf_loss, weight_of
from dtree._core.vector.dispatch cimport loops
from dtree._core.vector.loops cimport CLASSES, ENTROPY, LANE_BLOCK, LANES, SQUARES, Rating

cdef enum:
    MOST_CATEGORIES = 64


cdef struct Rated:
    Draft test
    double gain


cdef inline Rated rated(Draft test, double gain) noexcept nogil:
    cdef Rated pair
    pair.test, pair.gain = test, gain
    return pair


cdef inline bint has_plane(const Space* space, const double* sums, Py_ssize_t k) noexcept nogil:
    return space.labels == NULL or k == space.n_sums or sums[k] > 1e-9


cdef inline void add_row(
    const Space* space, Py_ssize_t row, float amount, float* plane
) noexcept nogil:
    cdef const uint16_t* cells = space.cells + row * space.n_views
    cdef const uint16_t* end = cells + (space.n_views & ~3)
    cdef Py_ssize_t k
    while cells < end:
        for k in range(4):
            plane[cells[k]] += amount
        cells += 4
    for k in range(space.n_views & 3):
        plane[cells[k]] += amount


cdef inline void clear(const Space* space, const double* sums, float* histogram) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(space.n_planes):
        if has_plane(space, sums, k):
            memset(histogram + k * space.n_cells, 0, 4 * space.n_cells)


cdef inline void add_rows(
    const Space* space, const int32_t* rows, Py_ssize_t n, float* histogram
) noexcept nogil:
    cdef Py_ssize_t size = space.n_cells, row, i
    cdef float weight
    if space.labels != NULL:
        for i in range(n):
            row = rows[i]
            add_row(space, row, space.weights[row], histogram + space.labels[row] * size)
    else:
        for i in range(n):
            row, weight = rows[i], space.weights[rows[i]]
            add_row(space, row, weight, histogram)
            add_row(space, row, weight * (space.targets[row] - space.centre), histogram + size)
    for i in range(n if space.n_planes > space.n_sums else 0):
        add_row(space, rows[i], 1, histogram + space.n_sums * size)


cdef inline void cumulate_plane(const Space* space, const float* plane, float* out) noexcept nogil:
    cdef float sums[LANES]
    cdef Py_ssize_t cell = 0, group, lane
    for group in range(space.n_groups):
        for lane in range(LANES):
            sums[lane] = 0
        while cell < space.group_starts[group + 1]:
            for lane in range(LANES):
                sums[lane] += plane[cell + lane]
            for lane in range(LANES):
                out[cell + lane] = sums[lane]
            cell += LANES
    for cell in range(cell, space.n_cells):
        out[cell] = plane[cell]


cdef inline void cumulate(
    const Space* space, const double* sums, const float* histogram, float* out
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(space.n_planes):
        if has_plane(space, sums, k):
            cumulate_plane(space, histogram + k * space.n_cells, out + k * space.n_cells)


cdef inline void build(
    const Space* space, const int32_t* rows, Py_ssize_t n, const double* sums, float* histogram
) noexcept nogil:
    clear(space, sums, histogram)
    add_rows(space, rows, n, histogram)
    cumulate(space, sums, histogram, histogram)


cdef inline void subtract(
    const Space* space, const float* whole, const double* whole_sums, const float* part,
    const double* part_sums, float* rest,
) noexcept nogil:
    cdef Py_ssize_t size = space.n_cells, k, cell
    for k in range(space.n_planes):
        if has_plane(space, part_sums, k):
            for cell in range(k * size, (k + 1) * size):
                rest[cell] = whole[cell] - part[cell]
        elif rest != whole and has_plane(space, whole_sums, k):
            for cell in range(k * size, (k + 1) * size):
                rest[cell] = whole[cell]


cdef inline int criterion_of(const Space* space, bint is_last) noexcept nogil:
    """A test that others may follow is rated by entropy or Gini, which see more than errors do."""
    if space.labels == NULL:
        return SQUARES
    return ENTROPY if space.n_sums > 2 and not is_last else CLASSES


cdef inline double score_of(const Space* space, const double* sums, bint is_last) noexcept nogil:
    """Return the score of some rows as one leaf, on the scale of the vector loops."""
    cdef double weight = weight_of(space, sums), score = 0
    cdef Py_ssize_t k
    if space.labels == NULL:
        return -leaf_loss(space, sums)
    for k in range(space.n_sums):
        if sums[k] > 0 and criterion_of(space, is_last) == ENTROPY:
            score += sums[k] * log2(sums[k] / weight)
        elif sums[k] > 0:
            score += sums[k] * sums[k] / weight
    return score + space.error_factor * is_last * sums[largest_class(space, sums)]


cdef inline void begin_rating(
    const Space* space, const float* histogram, const double* sums, Py_ssize_t n, bint is_last,
    Rating* rating,
) noexcept nogil:
    cdef Py_ssize_t k
    rating.criterion = criterion_of(space, is_last)
    rating.error_factor = space.error_factor * is_last
    rating.n_sums, rating.weight, rating.count = 0, weight_of(space, sums), n
    for k in range(space.n_sums):
        if has_plane(space, sums, k):
            rating.sums[rating.n_sums] = histogram + k * space.n_cells
            rating.totals[rating.n_sums] = sums[k]
            rating.n_sums += 1
    rating.counts, rating.min_count = NULL, space.min_count
    if space.n_planes > space.n_sums:
        rating.counts = histogram + space.n_sums * space.n_cells
    # A side that is empty but for the residue of a subtraction must not pass.
    rating.min_weight = 1e-4 * rating.weight if space.is_weighted else space.min_count
    rating.min_weight = max(rating.min_weight, space.min_weight)


cdef inline Py_ssize_t order_categories(
    const Rating* rating, Py_ssize_t first, Py_ssize_t n_bins, int32_t* order
) noexcept nogil:
    """List the categories that a node has, by their mean or by their two main classes' shares."""
    cdef float keys[MOST_CATEGORIES]
    cdef float weight, key
    cdef Py_ssize_t n = 0, top = 0, second = 1, code, k
    for k in range(1, rating.n_sums if rating.criterion != SQUARES else 0):
        if rating.totals[k] > rating.totals[top]:
            top, second = k, top
        elif rating.totals[k] > rating.totals[second]:
            second = k
    for code in range(n_bins):
        weight, key = rating.sums[0][first + code], rating.sums[second][first + code]
        if rating.criterion != SQUARES:
            key -= rating.sums[top][first + code]
            for k in range(1, rating.n_sums):
                weight += rating.sums[k][first + code]
        if weight > 1e-6 * rating.weight:
            k, n = n, n + 1
            while k and keys[k - 1] > key / weight:
                keys[k], order[k], k = keys[k - 1], order[k - 1], k - 1
            keys[k], order[k] = key / weight, code
    return n


cdef inline void rate_categories(
    const Space* space, const Rating* rating, double whole, Py_ssize_t first_view, Rated* out
) noexcept nogil:
    """Rate up to `LANES` categorical views, by laying each one's order out as an ordered lane."""
    cdef int32_t orders[LANES][MOST_CATEGORIES]
    cdef Py_ssize_t sizes[LANES]
    cdef float scores[LANES]
    cdef int32_t bins[LANES]
    cdef Py_ssize_t n_lanes = min(space.n_views - first_view, LANES), n_cells = 0, lane, k, i
    cdef const int32_t* first_cells = space.first_cells + first_view
    cdef Rating ordered = rating[0]
    cdef const float* source
    cdef float* plane
    cdef float total
    cdef double penalty = space.category_penalty * null_gain(space, rating)
    for lane in range(n_lanes):
        sizes[lane] = order_categories(
            rating, first_cells[lane], space.n_bins[first_view + lane], orders[lane]
        )
        n_cells = max(n_cells, (sizes[lane] * LANES + LANE_BLOCK - 1) & -LANE_BLOCK)
    for k in range(rating.n_sums + (rating.counts != NULL)):
        plane = space.spare_cells + k * n_cells
        memset(plane, 0, 4 * n_cells)
        if k < rating.n_sums:
            source, ordered.sums[k] = rating.sums[k], plane
        else:
            source, ordered.counts = rating.counts, plane
        for lane in range(n_lanes):
            total = 0
            for i in range(sizes[lane] - 1):
                total += source[first_cells[lane] + orders[lane][i]]
                plane[i * LANES + lane] = total
    loops.rate_lanes(&ordered, 0, n_cells, scores, bins)
    for lane in range(n_lanes):
        out[lane].test = Draft(first_view + lane, 0, 0, 0, 0)
        out[lane].gain = scores[lane] - whole - penalty * max(sizes[lane] - 2, 0)
        for i in range(bins[lane] + 1, sizes[lane]):
            out[lane].test.right_codes |= <uint64_t> 1 << orders[lane][i]


cdef inline double null_gain(const Space* space, const Rating* rating) noexcept nogil:
    """Return the expected gain of a useless degree of freedom."""
    cdef double case_weight = space.case_weight, widest = 0, share
    cdef Py_ssize_t k
    if rating.criterion == SQUARES:
        return case_weight * space.variance
    if rating.criterion == ENTROPY:
        return case_weight * 0.5 / M_LN2
    for k in range(rating.n_sums):
        share = rating.totals[k] / rating.weight
        widest = max(widest, 2 * share * (1 - share))
    return case_weight * widest * (1 + rating.error_factor)


cdef inline Rated best_test(
    const Space* space, const float* histogram, const double* sums, Py_ssize_t n, bint is_last,
    Rated* by_view,
) noexcept nogil:
    """Return a node's best test, or a leaf. Also write each view's best, if there is room."""
    cdef Rating rating
    cdef Rated best = rated(leaf(), 0)
    cdef Rated found[LANES]
    cdef float scores[LANES]
    cdef int32_t bins[LANES]
    cdef Py_ssize_t first = 0, n_lanes, group, lane
    if n < 2 * space.min_count:
        return best
    cdef double whole = 0  # the scores of squared error are gains already
    begin_rating(space, histogram, sums, n, is_last, &rating)
    if space.labels != NULL:
        whole = score_of(space, sums, is_last)
        best.gain = 1e-6 * rating.weight * (1 + rating.error_factor)
    while first < space.n_views and rating.n_sums > 1:
        if first < space.n_ordered:
            n_lanes, group = min(space.n_ordered - first, LANES), first // LANES
            loops.rate_lanes(
                &rating, space.group_starts[group], space.group_starts[group + 1], scores, bins
            )
            for lane in range(n_lanes):
                found[lane] = rated(Draft(first + lane, bins[lane], 0, 0, 0), scores[lane] - whole)
        else:
            n_lanes = min(space.n_views - first, LANES)
            rate_categories(space, &rating, whole, first, found)
        for lane in range(n_lanes):
            if by_view != NULL:
                by_view[first + lane] = found[lane]
            if found[lane].gain > best.gain:
                best = found[lane]
        first += n_lanes
    if best.test.view < 0:
        best.gain = 0
    return best


cdef inline void sum_left(
    const Space* space, const float* histogram, const double* sums, const Draft* test, double* left
) noexcept nogil:
    """Write the sums of the rows that a test without a flip sends left."""
    cdef Py_ssize_t first = space.first_cells[test.view], k, code
    cdef const float* plane
    for k in range(space.n_sums):
        plane, left[k] = histogram + k * space.n_cells + first, 0
        if not has_plane(space, sums, k):
            continue
        if test.view < space.n_ordered:
            left[k] = plane[test.last_left * LANES]
        else:
            for code in range(space.n_bins[test.view]):
                left[k] += 0 if test.right_codes >> code & 1 else plane[code]
