from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from dtree._core.batch cimport Batch
from dtree._core.objective.base cimport Parent
from dtree._core.records cimport Node
from dtree._core.search.histogram cimport Histogram
from dtree._core.search.screen cimport Screen
from dtree._core.search.state cimport Search

cdef enum:  # what becomes of a bin
    RULED_OUT = 0
    SORTED = 1
    SUMMED = 2


cdef struct Survivors:  # of one column in one node
    Py_ssize_t place
    Py_ssize_t n_bins
    Py_ssize_t n_sorted  # rows
    uint8_t* marks  # by bin
    Histogram histogram  # exact, once it has bins
    uint16_t* codes  # by position in the node
    uint32_t* entries  # of the rows in sorted bins, in order


cdef class SharedColumn:
    cdef Survivors survivors
    cdef Batch batch
    cdef Parent parent
    cdef const int32_t* rows
    cdef readonly Py_ssize_t n_parts
    cdef readonly object bin_counts
    cdef bint needs_sums
    cdef list arrays
    cdef list parts  # the positions and values of each, grouped by bin
    cdef int32_t* ends  # by part and bin


cdef bint mark_survivors(
    const Screen* screen, double to_beat, Py_ssize_t place, Py_ssize_t n_bins, uint8_t* marks,
    Survivors* out,
) noexcept nogil
cdef int sort_survivors(
    Batch batch, const Node* node, Search* s, Survivors* survivors
) except -1 nogil
cdef SharedColumn share_column(
    Batch batch, const Node* node, const Search* s, Survivors survivors, Histogram stored,
    Py_ssize_t n_parts,
)
