"""Counting the rows that are alike in every code and in their class."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t

from dtree._core.batch cimport Batch, Task

cnp.import_array()


def count_patterns(
    Task task, Batch batch, int32_t[:, ::1] table, Py_ssize_t start, Py_ssize_t stop
):
    """For a span of rows, note in ``table[pattern]`` their number and one row's position.

    The table has a line for every combination of one-byte codes and a class.
    """
    cdef const uint8_t* codes
    cdef Py_ssize_t n_columns = task.n_coded, at, column, pattern
    with nogil:
        for at in range(start, stop):
            codes = <const uint8_t*> task.codes + batch.rows[at] * n_columns
            pattern = batch.labels[at]
            for column in range(n_columns):
                pattern *= task.bin_starts[column + 1] - task.bin_starts[column]
                pattern += codes[column]
            table[pattern, 0] += 1
            table[pattern, 1] = at
