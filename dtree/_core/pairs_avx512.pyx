"""`pairs.deal` on sixteen entries at a time. Imported only on processors that have AVX-512."""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint32_t

from dtree._core.pairs cimport VECTOR, Dealer, Sides
from dtree._core.records cimport IS_MISSING, NEW_VALUE


cdef extern from "<immintrin.h>" nogil:
    ctypedef struct Vector "__m512i":
        pass
    Vector load "_mm512_loadu_si512"(const void*)
    void store "_mm512_storeu_si512"(void*, Vector)
    Vector repeat "_mm512_set1_epi32"(int)
    Vector both "_mm512_and_si512"(Vector, Vector)
    Vector either "_mm512_or_si512"(Vector, Vector)
    Vector either_where "_mm512_mask_or_epi32"(Vector, unsigned short, Vector, Vector)
    Vector compress "_mm512_maskz_compress_epi32"(unsigned short, Vector)
    unsigned short top_bits "_mm512_movepi32_mask"(Vector)
    int count_bits "_mm_popcnt_u32"(unsigned int)


cdef void deal(
    const uint32_t* entries, const uint32_t* places, Py_ssize_t n, uint32_t* left, uint32_t* right,
    Sides* sides,
) noexcept nogil:
    cdef uint32_t new_left = sides.new_left >> 31, new_right = sides.new_right >> 31
    cdef uint32_t is_new, goes_right, goes_left
    cdef Py_ssize_t i = 0, n_right = 0
    cdef Vector entry, place, flag = repeat(NEW_VALUE)
    while i < n:
        entry, place = load(entries + i), load(places + i)
        is_new, goes_right = top_bits(entry), top_bits(place)
        goes_left = goes_right ^ 0xFFFF
        # The carry of an addition runs from a flag, over the other side's entries, to the next own.
        new_left += (is_new & goes_right) + goes_right
        new_right += (is_new & goes_left) + goes_left
        entry = either(both(entry, repeat(IS_MISSING)), both(place, repeat(~NEW_VALUE)))
        store(
            left + i - n_right,
            compress(goes_left, either_where(entry, is_new | new_left, entry, flag)),
        )
        store(
            right + n_right,
            compress(goes_right, either_where(entry, is_new | new_right, entry, flag)),
        )
        new_left >>= VECTOR
        new_right >>= VECTOR
        n_right += count_bits(goes_right)
        i += VECTOR
    sides[0] = Sides(sides.n_right + n_right, new_left << 31, new_right << 31)


cdef Dealer checked_signature = deal
dealer = PyCapsule_New(<void*> checked_signature, NULL, NULL)
