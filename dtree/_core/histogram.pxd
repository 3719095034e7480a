from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

from dtree._core.criteria cimport Tally
from dtree._core.search cimport Search


cdef struct Histogram:
    # A bin is the node's slots and then, unless the slots add up to them, a count and a weight.
    double* bins
    Py_ssize_t stride
    Py_ssize_t count_at  # 0 if left out
    Py_ssize_t weight_at  # the same as `count_at` without weights


cdef struct Codes:
    const char* data  # the first column's code in row 0
    Py_ssize_t size  # bytes in a code
    Py_ssize_t row_stride  # in codes
    const int32_t* rows  # null for 0, 1, ...
    Py_ssize_t n_columns
    const int64_t* bin_starts  # n_columns + 1 of them; the first is at the histogram's start


cdef void fill_histogram(const Search* s, Histogram histogram, Codes codes) noexcept nogil
cdef void scan_bins(
    Search* s, Histogram histogram, const uint32_t* order, Py_ssize_t n_bins
) noexcept nogil
cdef void scan_ordered_bins(Search* s, Histogram histogram, Py_ssize_t n_bins) noexcept nogil


cdef inline Histogram bin_layout(
    Py_ssize_t n_slots, bint slots_are_weights, bint is_weighted
) noexcept nogil:
    cdef Histogram histogram = Histogram(NULL, n_slots, 0, 0)
    if is_weighted or not slots_are_weights:
        histogram.count_at = histogram.stride
        histogram.stride += 1
    if not slots_are_weights:
        histogram.weight_at = histogram.count_at + is_weighted
        histogram.stride = histogram.weight_at + 1
    return histogram


cdef inline Histogram layout_for(const Search* s) noexcept nogil:
    return bin_layout(
        s.criterion.n_slots, s.labels != NULL and s.criterion.n_outputs == 1, s.weights != NULL
    )


cdef inline Tally tally_of(
    Histogram histogram, Py_ssize_t n_slots, Py_ssize_t index
) noexcept nogil:
    cdef double* sums = histogram.bins + index * histogram.stride
    cdef double total = 0
    cdef Py_ssize_t k
    if histogram.count_at == 0 or histogram.weight_at == 0:
        for k in range(n_slots):
            total += sums[k]
    return Tally(
        <int64_t> (sums[histogram.count_at] if histogram.count_at else total),
        sums[histogram.weight_at] if histogram.weight_at else total,
        sums,
    )


cdef inline Tally bin_tally(const Search* s, Histogram histogram, Py_ssize_t index) noexcept nogil:
    return tally_of(histogram, s.criterion.n_slots, index)
