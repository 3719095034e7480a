from libc.stdint cimport int32_t

from dtree._core.memory cimport Buffer
from dtree._core.oblique.sparse cimport SparseColumns
from dtree._core.table.matrix cimport Matrix


cdef extern from *:
    # Choices this close count as tied, so that neither rounding nor a column's unit decides one.
    const double TIE "1e-7"


cdef struct NodeRows:
    const int32_t* rows
    const int32_t* labels  # numbered among the classes of positive weight; NULL in regression
    const double* targets  # NULL for classes
    const double* weights  # NULL if all are 1
    const double* stats  # the weight of each class, or the mean target
    Py_ssize_t count
    double weight
    double impurity
    bint is_root


cdef class RootScales:
    cdef double[::1] spreads  # NaN until a direction needs the column
    cdef double[::1] rough_spreads  # the same up to rounding, for all columns
    cdef int32_t[::1] rows
    cdef double[::1] cases


cdef class Design:
    cdef bint has_classes
    cdef Py_ssize_t max_classes
    cdef Matrix matrix
    cdef double case_weight
    cdef list arrays
    cdef const int32_t[::1] candidates
    cdef Py_ssize_t max_rows, max_width
    cdef RootScales root
    cdef SparseColumns sparse  # None unless the matrix is sparse
    cdef bint is_root

    cdef Py_ssize_t n_rows, n_classes
    cdef int32_t* rows
    cdef int32_t* labels
    cdef double* targets  # standardised
    cdef double* cases  # each row's weight
    cdef double* class_cases
    cdef double total

    cdef Py_ssize_t width  # of `cells`: a 1 for the intercept, then the columns
    cdef double* cells  # row-major
    cdef int32_t* columns
    cdef double* centres
    cdef double* spreads

    cdef double* values
    cdef double* sums
    cdef double* relevances
    cdef double* class_totals
    cdef double* stored_cases
    cdef Buffer root_values

    cdef double* allocate(self, Py_ssize_t n_doubles) except NULL
    cdef Py_ssize_t load(self, const NodeRows* node, Py_ssize_t quota) except -1 nogil
    cdef void project(self, const double* weights, double* out) noexcept nogil
    cdef void draw_rows(self, const NodeRows* node, Py_ssize_t quota) noexcept nogil
    cdef double root_spread(self, Py_ssize_t column) except -1 nogil
    cdef int standardise(self, Py_ssize_t column, Py_ssize_t term) except -1 nogil
    cdef double response(self, Py_ssize_t row) noexcept nogil
    cdef double between_classes(self) noexcept nogil
    cdef double relevance(self, Py_ssize_t column) except -2 nogil
    cdef double sparse_relevance(self, Py_ssize_t column) except -2 nogil
    cdef Py_ssize_t screen(self) except -1 nogil
