# Which child a value takes. Training and prediction both use this, and nothing else.

from libc.stdint cimport int32_t


cdef enum:
    LEAF = -2
    OBLIQUE = -3
    FRACTIONAL = -1  # down every branch, as fractional instances
    STOP = -2  # down none: the node itself answers


cdef struct Test:
    double threshold
    int32_t feature
    int32_t missing_branch
    int32_t n_levels
    int32_t n_terms
    const int32_t* level_codes
    const int32_t* level_branches
    const int32_t* term_features
    const double* term_weights
    const double* term_fills


cdef inline double midpoint(double low, double high) noexcept nogil:
    """Return a threshold in [low, high), also for adjacent floats, huge values and infinities."""
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low


cdef inline int32_t ordered_branch(
    double value, double threshold, int32_t missing_branch
) noexcept nogil:
    return (value > threshold) | (missing_branch & -<int32_t> (value != value))


cdef inline int32_t category_branch(const Test* test, double value) noexcept nogil:
    if value != value:
        return test.missing_branch
    cdef int32_t code = <int32_t> value, at = 0, span = test.n_levels, half
    while span > 1:
        half = span >> 1
        at += half & -<int32_t> (test.level_codes[at + half] <= code)
        span -= half
    if test.level_codes[at] == code:
        return test.level_branches[at]
    return STOP if test.missing_branch == FRACTIONAL else test.missing_branch


cdef inline int32_t branch_of(const Test* test, double value) noexcept nogil:
    if test.n_levels:
        return category_branch(test, value)
    return ordered_branch(value, test.threshold, test.missing_branch)


cdef inline double term_value(const Test* test, Py_ssize_t term, double value) noexcept nogil:
    """One addend of an oblique test's projection."""
    return test.term_weights[term] * (value if value == value else test.term_fills[term])
