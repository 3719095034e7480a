from libc.stdint cimport int32_t


# The variables are the numbers, the target, the constant 1 and the indicators, in that order. A
# number is measured from its part's origin, and is 0 where it is missing.
cdef class Moments:
    cdef Py_ssize_t n_variables, target, constant
    cdef double[:, :, ::1] sums  # by part: the weighted products of each pair of variables
    cdef double[:, ::1] origins, lows, highs  # by part, of the numbers and the target
    cdef const int32_t[::1] missing_indicator  # by number; -1 if it is never missing

    cdef double known_weight(self, Py_ssize_t part, Py_ssize_t number) noexcept nogil
    cdef void centre(self, Py_ssize_t part) noexcept nogil
    cdef void move_origin(self, Py_ssize_t part, Py_ssize_t number, double origin) noexcept nogil
