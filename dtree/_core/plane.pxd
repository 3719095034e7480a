from dtree._core.design cimport Design


cdef class Plane:
    cdef Design design
    cdef bint has_margin
    cdef double* goals
    cdef double* costs
    cdef double* ridges
    cdef double* weights
    cdef double* heights  # of each row above the plane
    cdef double* honest

    cdef double* counted  # each row's cost in `gram`
    cdef double* changes
    cdef double* gram
    cdef double* moments
    cdef double* factor
    cdef double* inverse
    cdef double* step

    cdef void reset(self, double ridge) noexcept nogil
    cdef void forget_rows(self) noexcept nogil
    cdef void place(self) noexcept nogil
    cdef Py_ssize_t count_rows(self) noexcept nogil
    cdef double step_length(self) noexcept nogil
    cdef void fit(self, int max_steps) noexcept nogil
    cdef double leave_out(self) noexcept nogil
    cdef double loss(self, const double* heights) noexcept nogil
    cdef Py_ssize_t drop_terms(self, Py_ssize_t max_terms, double least_rise) noexcept nogil
