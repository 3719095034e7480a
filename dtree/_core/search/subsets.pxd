from dtree._core.records cimport Split
from dtree._core.search.categories cimport Categories
from dtree._core.search.state cimport Search


cdef void split_multiway(Search* s, Categories* found, Split* split) noexcept nogil
cdef int split_into_subsets(
    Search* s, Categories* found, double penalty, double to_beat, Split* split
) except -1 nogil
