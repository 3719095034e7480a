from libc.stdint cimport uint32_t

from dtree._core.search cimport Search


cdef int scan_medians(Search* s, const uint32_t* entries, Py_ssize_t n_known) except -1 nogil
