from libc.stdint cimport int32_t

from dtree._core.batch cimport Batch, Task
from dtree._core.categories cimport Levels
from dtree._core.histogram cimport Histogram
from dtree._core.memory cimport Buffer
from dtree._core.records cimport Node, Split
from dtree._core.search cimport Search


cdef class Splitter:
    cdef Task task
    cdef Batch batch
    cdef Search search
    cdef Levels levels
    cdef const Node* node
    cdef Histogram histogram  # of the coded columns in [first_built, stop_built)
    cdef Py_ssize_t first_built, stop_built
    cdef Buffer sums, values, entries, items, bins, records, shuffled

    cdef int open_node(self, const Node* node) except -1 nogil
    cdef double* node_values(self) except NULL nogil
    cdef void report(self, Split* split, int holds) noexcept nogil
    cdef int search_values(
        self, const double* values, Split* split, int holds
    ) except -1 nogil
    cdef int search_random(
        self, Py_ssize_t column, double* values, Split* split
    ) except -1 nogil
    cdef void report_random(self, Split* split, double threshold) noexcept nogil
    cdef int search_cells(self, Py_ssize_t column, Py_ssize_t start, Split* split) except -1 nogil
    cdef Histogram summed(self, Py_ssize_t column) noexcept nogil
    cdef int search_coded(self, Py_ssize_t column, Py_ssize_t stop, Split* split) except -1 nogil
    cdef int search_categories(self, Py_ssize_t column, double bar, Split* split) except -1 nogil
    cdef int search_column(
        self, Py_ssize_t column, Py_ssize_t stop, Py_ssize_t cell, double bar, Split* split
    ) except -1 nogil
    cdef int search_node(self, Py_ssize_t first, Py_ssize_t stop, Split* best) except -1 nogil
    cdef Py_ssize_t first_cell(self, Py_ssize_t column) noexcept nogil
    cdef int32_t* column_order(self) except NULL nogil
