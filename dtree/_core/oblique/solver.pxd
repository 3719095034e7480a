from dtree._core.oblique.design cimport Design


cdef class Solver:
    cdef Design design
    cdef bint is_hinge
    cdef double* labels  # -1 or 1; in regression, the standardised target
    cdef double* costs  # the weight of each row's loss
    cdef double* decision_values
    cdef double* ridges
    cdef double* weights

    # The normal equations, and the factor with which each row enters either side of them.
    cdef double* gram
    cdef double* right_side
    cdef double* gram_factors
    cdef double* right_factors
    cdef double* factor  # the Cholesky factor of `gram` plus `ridges`
    cdef double* inverse
    cdef double* step
    cdef double* changes  # scratch, one number for each row

    cdef void reset(self, double ridge) noexcept nogil
    cdef void update_decision_values(self) noexcept nogil
    cdef bint update_equations(self) noexcept nogil
    cdef double step_length(self) noexcept nogil
    cdef void fit(self) noexcept nogil
    cdef double noise(self) noexcept nogil
    cdef void discount_outliers(self) noexcept nogil
    cdef void reweight_ridges(self) noexcept nogil
    cdef void drop_terms(self, Py_ssize_t max_terms, double least_rise) noexcept nogil
