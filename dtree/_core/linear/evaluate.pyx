"""The linear models' predictions."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.table.matrix cimport Matrix

cnp.import_array()

cdef enum:
    BLOCK = 64
    STRIDE = BLOCK + 8  # keeps a row's cells from competing for the same lines of the cache
    IS_NUMBER = -1
    IS_MISSING = -2

NUMBER, MISSING = IS_NUMBER, IS_MISSING


cdef struct Term:
    double weight, low, high, fill
    int32_t cell, code


cdef inline double clipped(double value, double low, double high) noexcept nogil:
    value = low if low > value else value
    return high if high < value else value


@cython.final
cdef class Evaluator:
    """The terms of all nodes, packed. Their counts and columns must be sound."""

    cdef Buffer memory
    cdef Term* terms
    cdef const cnp.intp_t[::1] offsets
    cdef const int32_t[::1] columns
    cdef const double[::1] intercept, least, greatest

    def __init__(self, models):
        columns, places = np.unique(models.features, return_inverse=True)
        cdef const cnp.intp_t[::1] place = places
        cdef const int32_t[::1] codes = models.codes
        cdef const double[::1] weights = models.weights, fills = models.fills
        cdef const double[::1] lows = models.lows, highs = models.highs
        cdef Py_ssize_t i
        self.columns, self.offsets = columns, models.offsets
        self.intercept, self.least, self.greatest = models.intercept, models.least, models.greatest
        self.terms = <Term*> reserve(&self.memory, codes.shape[0] * sizeof(Term))
        for i in range(codes.shape[0]):
            self.terms[i] = Term(
                weights[i], lows[i], highs[i], fills[i], place[i] * STRIDE, codes[i]
            )

    def __dealloc__(self):
        free(self.memory.data)

    def predict(
        self, Matrix matrix, cnp.ndarray nodes, cnp.ndarray out, Py_ssize_t start, Py_ssize_t stop
    ):
        """Write into ``out[start:stop]`` what the model of each row's node gives."""
        cdef const cnp.intp_t* node_of = <cnp.intp_t*> data_of(nodes)
        cdef double* results = <double*> data_of(out)
        cdef Buffer stage = Buffer(NULL, 0)
        cdef double* cells = <double*> reserve(&stage, self.columns.shape[0] * STRIDE * 8)
        cdef Py_ssize_t size, node, at, i
        cdef const Term* term
        cdef double total, value
        with nogil:
            while start < stop:
                size = min(stop - start, BLOCK)
                for at in range(self.columns.shape[0]):
                    matrix.read(self.columns[at], start, size, cells + at * STRIDE)
                for i in range(size):
                    node = node_of[start + i]
                    total = self.intercept[node]
                    for at in range(self.offsets[node], self.offsets[node + 1]):
                        term = self.terms + at
                        value = cells[term.cell + i]
                        if term.code == IS_NUMBER:
                            value = term.fill if value != value else value
                            total += term.weight * clipped(value, term.low, term.high)
                        elif term.code == IS_MISSING:
                            total += term.weight * (value != value)
                        else:
                            total += term.weight * (value == term.code)
                    results[start + i] = clipped(total, self.least[node], self.greatest[node])
                start += size
        free(stage.data)
