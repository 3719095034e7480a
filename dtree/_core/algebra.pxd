# Small dense linear algebra. BLAS would round differently with its build and its thread count.
# A symmetric matrix is the lower triangle of a row-major square.

from libc.math cimport sqrt


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef Py_ssize_t i = 0
    while i + 4 <= n:
        s0 += a[i] * b[i]
        s1 += a[i + 1] * b[i + 1]
        s2 += a[i + 2] * b[i + 2]
        s3 += a[i + 3] * b[i + 3]
        i += 4
    while i < n:
        s0 += a[i] * b[i]
        i += 1
    return (s0 + s2) + (s1 + s3)


cdef inline void add_scaled(
    double* out, double factor, const double* a, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += factor * a[i]


cdef inline void add_squares(
    double* matrix, const double* rows, const double* factors, Py_ssize_t n_rows, Py_ssize_t n
) noexcept nogil:
    """Add each row's outer product times its factor, four rows to a pass over the matrix."""
    cdef const double* held[4]
    cdef double scales[4]
    cdef double a, b, c, d
    cdef double* line
    cdef Py_ssize_t n_held = 0, i, j, k
    for i in range(n_rows):
        if factors[i] == 0:
            continue
        held[n_held], scales[n_held] = rows + i * n, factors[i]
        n_held += 1
        if n_held == 4:
            n_held = 0
            for j in range(n):
                a, b = scales[0] * held[0][j], scales[1] * held[1][j]
                c, d = scales[2] * held[2][j], scales[3] * held[3][j]
                line = matrix + j * n
                for k in range(j + 1):
                    line[k] += (a * held[0][k] + b * held[1][k]) + (c * held[2][k] + d * held[3][k])
    for i in range(n_held):
        for j in range(n):
            add_scaled(matrix + j * n, scales[i] * held[i][j], held[i], j + 1)


cdef inline void factorise(
    const double* matrix, const double* ridges, double* factor, Py_ssize_t n
) noexcept nogil:
    """Cholesky's factor of a semi-definite matrix plus positive `ridges` on its diagonal."""
    cdef double rest
    cdef Py_ssize_t j, k
    for j in range(n):
        for k in range(j):
            rest = matrix[j * n + k] - dot(factor + j * n, factor + k * n, k)
            factor[j * n + k] = rest / factor[k * n + k]
        rest = matrix[j * n + j] - dot(factor + j * n, factor + j * n, j)
        factor[j * n + j] = sqrt(ridges[j] + (rest if rest > 0 else 0))


cdef inline void whiten(const double* factor, double* vector, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        vector[j] = (vector[j] - dot(factor + j * n, vector, j)) / factor[j * n + j]


cdef inline void solve(const double* factor, double* vector, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    whiten(factor, vector, n)
    for j in range(n - 1, -1, -1):
        vector[j] /= factor[j * n + j]
        add_scaled(vector, -vector[j], factor + j * n, j)
