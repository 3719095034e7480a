# Splitting one sorted list stably between two children, in place and without branches.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dtree._core.memory cimport prefetch
from dtree._core.records cimport IS_MISSING, NEW_VALUE, POSITION

ctypedef fused entry_t:
    uint32_t
    uint64_t

cdef enum:
    PAIR_BLOCK = 128
    VECTOR = 16
    BYTES_AHEAD = 2048


cdef struct Sides:
    Py_ssize_t n_right
    # A side's next entry starts a new value if any entry since its last one did.
    uint32_t new_left
    uint32_t new_right


# Deals a multiple of VECTOR entries, and may write up to VECTOR places past either side's end.
ctypedef void (*Dealer)(
    const uint32_t* entries, const uint32_t* places, Py_ssize_t n, uint32_t* left, uint32_t* right,
    Sides* sides,
) noexcept nogil


cdef inline void deal(
    const entry_t* entries, const uint32_t* places, Py_ssize_t n, entry_t* left, entry_t* right,
    Sides* sides,
) noexcept nogil:
    """Write each entry, under its new position, to both sides, and advance one of them."""
    cdef entry_t entry, kept = ~<entry_t> 0xFFFFFFFFu | IS_MISSING
    cdef uint32_t all_new = NEW_VALUE, new_left = sides.new_left, new_right = sides.new_right
    cdef uint32_t place, goes_right
    cdef Py_ssize_t i, n_right = 0
    for i in range(n):
        all_new &= entries[i]
    if all_new:  # no ties, and so no flags to carry
        for i in range(n):
            place = places[i]
            entry = (entries[i] & kept) | place | NEW_VALUE
            left[i - n_right] = right[n_right] = entry
            n_right += place >> 31
        new_left = places[n - 1] & NEW_VALUE
        new_right = new_left ^ NEW_VALUE
    else:
        for i in range(n):
            entry, place = entries[i], places[i]
            goes_right = <int32_t> place >> 31
            new_left |= entry & NEW_VALUE
            new_right |= entry & NEW_VALUE
            entry = (entry & kept) | (place & ~NEW_VALUE)
            left[i - n_right], right[n_right] = entry | new_left, entry | new_right
            new_left &= goes_right
            new_right &= ~goes_right
            n_right += place >> 31
    sides[0] = Sides(sides.n_right + n_right, new_left, new_right)


cdef inline Py_ssize_t split_pair(
    entry_t* entries, Py_ssize_t n, const uint32_t* places, entry_t* spare, Dealer vector_dealer
) noexcept nogil:
    """Return how many entries went left. A place has the side in its top bit."""
    cdef uint32_t found[PAIR_BLOCK]
    cdef Sides sides = Sides(0, 0, 0)
    cdef Py_ssize_t start = 0, size, i, k
    cdef const entry_t* block
    while start < n:
        size, block = min(n - start, PAIR_BLOCK), entries + start
        # Looking up a block first lets the cache misses overlap.
        if size >= VECTOR:
            size -= size % VECTOR
            for i in range(0, size, 16):  # VECTOR, which Cython needs as a literal
                prefetch(<const char*> (block + i) + BYTES_AHEAD)
                for k in range(VECTOR):
                    found[i + k] = places[block[i + k] & POSITION]
        else:
            for i in range(size):
                found[i] = places[block[i] & POSITION]
        if entry_t is uint32_t:
            if size >= VECTOR and vector_dealer != NULL:
                vector_dealer(
                    block, found, size, entries + start - sides.n_right, spare + sides.n_right,
                    &sides,
                )
                start += size
                continue
        deal(block, found, size, entries + start - sides.n_right, spare + sides.n_right, &sides)
        start += size
    memcpy(entries + n - sides.n_right, spare, sides.n_right * sizeof(entry_t))
    return n - sides.n_right
