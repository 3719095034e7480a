from libc.stdint cimport int32_t, int64_t

from dtree._core.problem cimport Problem
from dtree._core.search.histogram cimport Histogram
from dtree._core.search.state cimport Search


cdef struct Candidate:  # a bin that may hold the best cut, or border on it
    double bound
    int32_t bin
    int32_t n_to_sort


cdef struct Screen:
    double gain  # of the best cut at a bin's edge so far; infinite if the bounds do not apply
    double to_beat  # that gain, less a margin for ties and rounding
    Candidate* candidates
    Py_ssize_t n_candidates
    int64_t* starts  # by place: its first candidate, and after that its last


cdef int begin_screen(Problem problem, Search* s, Screen* screen) except -1 nogil
cdef int screen_columns(
    Problem problem, Search* s, Screen* screen, Histogram histogram, Py_ssize_t first,
    Py_ssize_t stop,
) except -1 nogil
