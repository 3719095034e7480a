from libc.stdint cimport uint32_t

from dtree._core.criteria cimport Tally
from dtree._core.search cimport Search


cdef void tally_entries(
    const Search* s, const uint32_t* entries, Py_ssize_t n, Tally* tally
) noexcept nogil
cdef int scan_sorted(
    Search* s, const uint32_t* entries, Py_ssize_t n, Py_ssize_t n_negative
) except -1 nogil
