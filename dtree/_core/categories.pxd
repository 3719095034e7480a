from libc.stdint cimport int32_t, uint32_t

from dtree._core.histogram cimport Histogram
from dtree._core.memory cimport Buffer
from dtree._core.records cimport Split
from dtree._core.search cimport Search


cdef struct Levels:
    # The levels that a node has, ascending, and last its missing values if there are any.
    Histogram histogram
    Py_ssize_t n_bins
    Py_ssize_t n_present
    bint has_missing
    uint32_t* present  # their bins
    int32_t* codes  # by bin
    int32_t* branches  # by bin, after a search
    uint32_t* order
    uint32_t* bin_of_row
    double* values  # by row; free once the bins are filled
    Buffer row_memory
    Buffer bin_memory
    Buffer items


cdef int count_levels(const Search* s, Levels* levels, Py_ssize_t n_levels) except -1 nogil
cdef int adopt_levels(
    const Search* s, Levels* levels, const double* bins, Py_ssize_t n_levels
) except -1 nogil
cdef int search_levels(
    Search* s, Levels* levels, double impurity, double bar, Split* split
) except -1 nogil
cdef void list_levels(const Levels* levels, int32_t* codes, int32_t* branches) noexcept nogil
