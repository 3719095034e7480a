# A view's best test, judged together with the best test on each side of it.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from dtree._core.optimize.histograms cimport (
    Rated, add_rows, best_test, clear, cumulate, rated, score_of, subtract, sum_left
)
from dtree._core.optimize.space cimport Draft, Space, leaf
from dtree._core.vector.loops cimport MOST_SUMS


cdef inline double stump_score(
    const Space* space, const float* histogram, const double* sums, Py_ssize_t n, bint is_last
) noexcept nogil:
    return score_of(space, sums, is_last) + best_test(space, histogram, sums, n, is_last, NULL).gain


cdef inline void sort_by_codes(
    const uint8_t* codes, const int32_t* rows, Py_ssize_t n, int32_t* ends, int32_t* out
) noexcept nogil:
    cdef Py_ssize_t start = 0, code, i
    memset(ends, 0, 4 * 256)
    for i in range(n):
        ends[codes[rows[i]]] += 1
    for code in range(256):
        ends[code], start = start, start + ends[code]
    for i in range(n):
        code = codes[rows[i]]
        out[ends[code]], ends[code] = rows[i], ends[code] + 1


cdef inline Rated look_ahead(
    const Space* space, const int32_t* rows, Py_ssize_t n, const double* sums,
    const float* histogram, Py_ssize_t view, Py_ssize_t n_steps, bint is_last, float* spare,
) noexcept nogil:
    """Try about `n_steps` evenly spaced cuts of an ordered view, with three spare histograms."""
    cdef int32_t ends[256]
    cdef double left_sums[MOST_SUMS]
    cdef double right_sums[MOST_SUMS]
    cdef float* left = spare + space.n_planes * space.n_cells
    cdef float* right = left + space.n_planes * space.n_cells
    cdef Py_ssize_t n_left = 0, step = max(n // (n_steps + 1), 1), code, k
    cdef Rated best = rated(leaf(), 0)
    cdef Draft test
    cdef double whole = score_of(space, sums, is_last), gain
    sort_by_codes(space.codes + view * space.n_rows, rows, n, ends, space.spare_rows)
    clear(space, sums, spare)
    for code in range(space.n_bins[view] - 1):
        if min(ends[code], n - ends[code]) < space.min_count or ends[code] == n_left:
            continue
        if ends[code] < n_left + step and ends[code + 1] < ends[code] + step:
            continue
        add_rows(space, space.spare_rows + n_left, ends[code] - n_left, spare)
        n_left, test = ends[code], Draft(view, code, 0, 0, 0)
        sum_left(space, histogram, sums, &test, left_sums)
        for k in range(space.n_sums):
            right_sums[k] = sums[k] - left_sums[k]
        cumulate(space, left_sums, spare, left)
        subtract(space, histogram, sums, left, left_sums, right)
        gain = stump_score(space, left, left_sums, n_left, is_last) - whole
        gain += stump_score(space, right, right_sums, n - n_left, is_last)
        if gain > best.gain:
            best = rated(test, gain)
    return best
