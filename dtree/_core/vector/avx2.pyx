"""The hot loops for processors with AVX2. No other processor imports this module."""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint8_t, uint32_t

from dtree._core.memory cimport prefetch
from dtree._core.records cimport IS_MISSING, NEW_VALUE, POSITION
from dtree._core.vector.lanes cimport rate_lanes
from dtree._core.vector.loops cimport (
    BYTES_AHEAD, PARTITION_BLOCK, Cursors, Loops, compiled_loops, finish_partition
)


cdef extern from "<immintrin.h>" nogil:
    ctypedef struct Vector "__m256i":
        pass
    ctypedef struct Floats "__m256":
        pass
    ctypedef struct Half "__m128i":
        pass
    Vector load "_mm256_loadu_si256"(const Vector*)
    Half load_bytes "_mm_loadl_epi64"(const Half*)
    void store "_mm256_storeu_si256"(Vector*, Vector)
    Vector widen "_mm256_cvtepu8_epi32"(Half)
    Vector repeat "_mm256_set1_epi32"(int)
    Vector of "_mm256_setr_epi32"(int, int, int, int, int, int, int, int)
    Vector both "_mm256_and_si256"(Vector, Vector)
    Vector either "_mm256_or_si256"(Vector, Vector)
    Vector shift_left "_mm256_sllv_epi32"(Vector, Vector)
    Vector permute "_mm256_permutevar8x32_epi32"(Vector, Vector)
    Floats as_floats "_mm256_castsi256_ps"(Vector)
    int top_bits "_mm256_movemask_ps"(Floats)
    int count_bits "_mm_popcnt_u32"(unsigned int)


# For each mask of eight lanes, the permutation that moves those lanes to the front.
cdef uint8_t COMPRESS[256][8]
for mask in range(256):
    for rank, lane in enumerate([lane for lane in range(8) if mask >> lane & 1]):
        COMPRESS[mask][rank] = lane


cdef inline void store_lanes(uint32_t* out, uint32_t lanes, Vector entries) noexcept nogil:
    store(<Vector*> out, permute(entries, widen(load_bytes(<const Half*> &COMPRESS[lanes][0]))))


cdef Py_ssize_t partition(
    uint32_t* entries, Py_ssize_t n, const uint32_t* places, uint32_t* left, uint32_t* right
) noexcept nogil:
    """Compilers do not vectorise a partition. This one may write 8 entries past a side's end."""
    cdef uint32_t found[PARTITION_BLOCK]
    cdef uint32_t new_left = 0, new_right = 0, is_new, goes_right, goes_left
    cdef Py_ssize_t start = 0, n_right = 0, size, i, k
    cdef Vector entry, place, flag = repeat(NEW_VALUE), shifts = of(31, 30, 29, 28, 27, 26, 25, 24)
    while n - start >= 8:
        size = min(n - start, PARTITION_BLOCK) & ~7
        for i in range(0, size, 8):
            prefetch(<const char*> (entries + start + i) + BYTES_AHEAD)
            for k in range(8):
                found[i + k] = places[entries[start + i + k] & POSITION]
        for i in range(0, size, 8):
            entry, place = load(<Vector*> (entries + start)), load(<Vector*> (found + i))
            is_new, goes_right = top_bits(as_floats(entry)), top_bits(as_floats(place))
            goes_left = goes_right ^ 0xFF
            # An addition's carry runs from a flag, over the other side's entries, to the next own.
            new_left += (is_new & goes_right) + goes_right
            new_right += (is_new & goes_left) + goes_left
            is_new |= (new_left & goes_left) | (new_right & goes_right)
            entry = either(both(entry, repeat(IS_MISSING)), both(place, repeat(~NEW_VALUE)))
            entry = either(entry, both(shift_left(repeat(is_new), shifts), flag))
            store_lanes(left + start - n_right, goes_left, entry)
            store_lanes(right + n_right, goes_right, entry)
            new_left, new_right = new_left >> 8, new_right >> 8
            start, n_right = start + 8, n_right + count_bits(goes_right)
    cdef Cursors cursors = Cursors(start - n_right, n_right, new_left << 31, new_right << 31)
    return finish_partition(entries, n, places, left, right, cursors)


cdef Loops loops = compiled_loops(rate_lanes)
loops.partition = partition
capsule = PyCapsule_New(&loops, NULL, NULL)
