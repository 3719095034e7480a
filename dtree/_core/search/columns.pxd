from dtree._core.batch cimport Batch
from dtree._core.problem cimport Problem
from dtree._core.records cimport Node, Split
from dtree._core.search.categories cimport Categories
from dtree._core.search.effects cimport EffectCut
from dtree._core.search.histogram cimport Histogram
from dtree._core.search.screen cimport Screen
from dtree._core.search.state cimport Search
from dtree._core.search.stored cimport Histograms
from dtree._core.search.survivors cimport Survivors


cdef class ColumnSearch:
    cdef Problem problem
    cdef Batch batch
    cdef Histograms stored
    cdef const Node* node
    cdef Search search
    cdef Screen screen
    cdef bint is_screened
    cdef Py_ssize_t branched_column  # the one whose best cut the batch's branches follow, or -1
    cdef const Survivors* shared  # those of the node that threads have sorted beforehand
    cdef Py_ssize_t n_shared
    cdef Categories categories
    cdef EffectCut effect_cut
    cdef Histogram histogram  # of the coded columns at the places in [first_built, stop_built)
    cdef Py_ssize_t first_built, stop_built

    cdef int open_node(self, const Node* node) except -1 nogil
    cdef bint has_stored(self) noexcept nogil
    cdef bint has_few_bins(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef int build_bins(self, Py_ssize_t first, Py_ssize_t stop) except -1 nogil
    cdef Histogram exact_bins(self, Py_ssize_t column) noexcept nogil
    cdef int screen_places(self, Py_ssize_t first, Py_ssize_t stop) except -1 nogil
    cdef double* gather(self, Py_ssize_t column) except NULL nogil
    cdef void report(self, Split* split) noexcept nogil
    cdef int sort_and_scan(self, const double* values) except -1 nogil
    cdef int search_values(self, Py_ssize_t column, double* values, Split* split) except -1 nogil
    cdef int search_cells(self, Py_ssize_t column, Py_ssize_t start, Split* split) except -1 nogil
    cdef int search_coded(self, Py_ssize_t column, Py_ssize_t stop) except -1 nogil
    cdef double null_gain(self) noexcept nogil
    cdef int search_categories(
        self, Py_ssize_t column, double to_beat, Split* split
    ) except -1 nogil
    cdef int search_column(
        self, Py_ssize_t column, Py_ssize_t stop, Py_ssize_t cell, double to_beat, Split* split
    ) except -1 nogil
