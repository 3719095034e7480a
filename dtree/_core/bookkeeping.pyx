"""Work on node records that NumPy would do in many calls, or field by field, at every depth."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from dtree._core.memory cimport data_of
from dtree._core.records cimport Node

cnp.import_array()


cdef inline int64_t number_at(cnp.ndarray numbers, Py_ssize_t index) noexcept:
    return (<const int64_t*> cnp.PyArray_GETPTR1(numbers, index))[0]


cdef cnp.ndarray as_numbers(values):
    return cnp.PyArray_FROMANY(values, cnp.NPY_INT64, 1, 1, cnp.NPY_ARRAY_ALIGNED)


def spans_by_size(sizes, Py_ssize_t n_spans):
    """Cut a sequence into at most `n_spans` spans of about equal total size.

    Return (total size, start, stop) for each.
    """
    cdef cnp.ndarray own = as_numbers(sizes)
    cdef Py_ssize_t n = len(own), start = 0, n_cuts = 0, i
    cdef int64_t total = 0, before = 0, at_start = 0
    cdef list spans = []
    for i in range(n):
        total += number_at(own, i)
    cdef double share = <double> total / n_spans
    for i in range(n if total else 0):
        while n_cuts + 1 < n_spans and before + number_at(own, i) / 2.0 >= (n_cuts + 1) * share:
            n_cuts += 1
            if start < i:
                spans.append((before - at_start, start, i))
                start, at_start = i, before
        before += number_at(own, i)
    spans.append((total - at_start, start, n))
    return spans


def cut_into_parts(cnp.ndarray nodes, n_parts):
    """Return the records of equal runs of each node's rows, and the node that each belongs to."""
    cdef cnp.ndarray counts = as_numbers(n_parts)
    owners = np.arange(len(nodes)).repeat(counts)
    cdef cnp.ndarray parts = nodes.take(owners)
    cdef Py_ssize_t at = 0, node, n, rank
    cdef Node* part
    for node in range(len(nodes)):
        n = number_at(counts, node)
        for rank in range(n):
            part = <Node*> cnp.PyArray_GETPTR1(parts, at + rank)
            part.first_position = part.count * rank // n
            part.start += part.first_position
            part.count = part.count * (rank + 1) // n - part.first_position
        at += n
    return parts, owners


def put_records(cnp.ndarray records, places, cnp.ndarray values):
    """Do ``records[places] = values`` for places that are in range."""
    cdef cnp.ndarray own = as_numbers(places)
    cdef Py_ssize_t i
    for i in range(len(own)):
        memcpy(
            cnp.PyArray_GETPTR1(records, number_at(own, i)), cnp.PyArray_GETPTR1(values, i),
            cnp.PyArray_ITEMSIZE(records),
        )


def join_records(list pieces, dtype):
    """Return contiguous arrays of one dtype, end to end."""
    if len(pieces) == 1:
        return pieces[0]
    cdef cnp.ndarray piece, whole = np.empty(sum(map(len, pieces)), dtype)
    cdef char* out = <char*> data_of(whole)
    for piece in pieces:
        memcpy(out, data_of(piece), cnp.PyArray_NBYTES(piece))
        out += cnp.PyArray_NBYTES(piece)
    return whole
