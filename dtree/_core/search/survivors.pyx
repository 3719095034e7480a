"""Sorting the rows of the bins that survive a screen, on one thread or on many."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from dtree._core.memory cimport Buffer, data_of, keep, reserve
from dtree._core.records cimport LABEL_SHIFT, POSITION
from dtree._core.search.histogram cimport bin_statistics, fill_lone_histogram
from dtree._core.search.screen cimport Candidate
from dtree._core.table.prepared cimport PreparedTable, code_at
from dtree._core.table.sorting cimport sort_entries
from dtree._core.vector.dispatch cimport loops
from dtree._core.vector.loops cimport CodeRows

cnp.import_array()

cdef enum:
    MANY_ROWS = 4096  # more are grouped by bin first, since short sorts are quicker
    MAX_BINS = 256  # of a column that has any to sort


cdef bint mark_survivors(
    const Screen* screen, double to_beat, Py_ssize_t place, Py_ssize_t n_bins, uint8_t* marks,
    Survivors* out,
) noexcept nogil:
    """Mark a column's bins whose bound reaches a gain, and return whether there are any."""
    cdef const Candidate* candidate
    cdef bint has_any = False
    cdef Py_ssize_t i
    out.place, out.n_bins, out.n_sorted, out.marks = place, n_bins, 0, marks
    for i in range(screen.starts[2 * place], screen.starts[2 * place + 1]):
        candidate = &screen.candidates[i]
        if not (candidate.bound < screen.to_beat or candidate.bound < to_beat):
            if not has_any:
                memset(marks, RULED_OUT, n_bins)
            out.n_sorted += 0 if marks[candidate.bin] else candidate.n_to_sort
            marks[candidate.bin], has_any = SORTED if candidate.n_to_sort else SUMMED, True
    return has_any


cdef Py_ssize_t collect(
    PreparedTable table, const int32_t* rows, Py_ssize_t start, Py_ssize_t stop,
    const Parent* parent, const Survivors* survivors, int32_t* positions, int32_t* found_rows,
    double* values,
) noexcept nogil:
    """Note a span of a node's codes, and list the positions and values in sorted bins.

    The positions get their label bits here, while they ascend: later, each would miss the cache.
    """
    cdef Py_ssize_t place = survivors.place, n_found, i
    if table.code_size > 1:  # only `max_bins` makes wide codes, and its bins are never sorted
        for i in range(start, stop):
            survivors.codes[i] = code_at(table, rows[i], place)
        return 0
    cdef const uint8_t* column = <const uint8_t*> table.codes + place
    n_found = loops.collect(
        CodeRows(column, table.row_size, 1, rows + start, stop - start), survivors.marks, positions,
        survivors.codes + start,
    )
    for i in range(n_found):
        positions[i] += start
        found_rows[i] = rows[positions[i]]
    for i in range(n_found if parent.labels != NULL and parent.n_sums == 2 else 0):
        positions[i] |= parent.labels[positions[i]] << LABEL_SHIFT
    table.matrix.gather(table.layout.column_at[place], found_rows, n_found, values)
    return n_found


cdef void group_by_bin(
    const uint16_t* codes, const int32_t* positions, const double* values, Py_ssize_t n,
    int32_t* ends, int32_t* grouped_positions, double* grouped_values,
) noexcept nogil:
    """Order some rows by bin, stably, and note where each bin's end."""
    cdef int32_t total = 0, at
    cdef Py_ssize_t i
    memset(ends, 0, 4 * MAX_BINS)
    for i in range(n):
        ends[codes[positions[i] & POSITION]] += 1
    for i in range(MAX_BINS):
        ends[i], total = total, total + ends[i]
    for i in range(n):
        at = ends[codes[positions[i] & POSITION]]
        ends[codes[positions[i] & POSITION]] = at + 1
        grouped_positions[at], grouped_values[at] = positions[i], values[i]


cdef int sort_survivors(
    Batch batch, const Node* node, Search* s, Survivors* survivors
) except -1 nogil:
    """Fill in the codes and entries, in the search's scratch memory."""
    cdef Py_ssize_t n = survivors.n_sorted, start = 0, index
    cdef double* values = <double*> reserve(&s.scratch.positions, 28 * (n + 1))
    cdef double* grouped_values = values + n + 1
    cdef int32_t* positions = <int32_t*> (grouped_values + n + 1)
    cdef int32_t* grouped = positions + n + 1
    cdef int32_t ends[MAX_BINS]
    survivors.entries = <uint32_t*> (grouped + n + 1)
    survivors.codes = <uint16_t*> reserve(&s.scratch.codes, 2 * node.count)
    collect(
        batch.table, batch.rows + node.start, 0, node.count, &s.parent, survivors, positions,
        grouped, values,
    )
    if n < MANY_ROWS:
        return sort_entries(values, positions, n, NULL, survivors.entries, &s.scratch.items)
    group_by_bin(survivors.codes, positions, values, n, ends, grouped, grouped_values)
    for index in range(MAX_BINS):
        if ends[index] > start:
            sort_entries(
                grouped_values + start, grouped + start, ends[index] - start, NULL,
                survivors.entries + start, &s.scratch.items,
            )
        start = ends[index]
    return 0


cdef SharedColumn share_column(
    Batch batch, const Node* node, const Search* s, Survivors survivors, Histogram stored,
    Py_ssize_t n_parts,
):
    """Return the job of sorting marked survivors. `stored` has their counts, if not exact sums."""
    cdef SharedColumn job = SharedColumn()
    cdef Py_ssize_t n_sums = survivors.n_bins * stored.stride, index
    cdef list owner = []
    job.batch, job.parent, job.rows, job.arrays = batch, s.parent, batch.rows + node.start, owner
    job.n_parts, job.needs_sums = n_parts, survivors.histogram.bins == NULL
    marks = np.frombuffer(survivors.marks[:survivors.n_bins], np.uint8).copy()
    counts = [bin_statistics(stored, index).count for index in range(survivors.n_bins)]
    job.bin_counts = np.where(marks == SORTED, counts, 0)
    survivors.marks = <uint8_t*> keep(owner, marks, cnp.NPY_UINT8)
    survivors.codes = <uint16_t*> keep(owner, np.empty(node.count, np.uint16), cnp.NPY_UINT16)
    survivors.entries = <uint32_t*> keep(owner, np.empty(survivors.n_sorted, "u4"), cnp.NPY_UINT32)
    if job.needs_sums:
        survivors.histogram.bins = <double*> keep(owner, np.empty(n_sums), cnp.NPY_DOUBLE)
    job.ends = <int32_t*> keep(owner, np.empty(n_parts * MAX_BINS, np.int32), cnp.NPY_INT32)
    job.parts = [None] * n_parts
    job.survivors = survivors
    return job


@cython.final
cdef class SharedColumn:
    """Does as `sort_survivors` for a large node, in tasks that threads can share.

    Call `collect` for each part of the node's rows. Then call `add_up`, and `sort` for each bin
    that has a count in `bin_counts`.
    """

    def collect(self, Py_ssize_t part):
        """List a part's rows in sorted bins, by bin."""
        cdef Py_ssize_t start = self.parent.n_rows * part // self.n_parts, n
        cdef Py_ssize_t stop = self.parent.n_rows * (part + 1) // self.n_parts
        cdef Py_ssize_t room = min(stop - start, self.survivors.n_sorted) + 1
        cdef double[::1] values = np.empty(room), grouped_values
        cdef int32_t[:, ::1] found = np.empty((2, room), np.int32)
        cdef int32_t[::1] grouped
        with nogil:
            n = collect(
                self.batch.table, self.rows, start, stop, &self.parent, &self.survivors,
                &found[0, 0], &found[1, 0], &values[0],
            )
        grouped, grouped_values = self.parts[part] = np.empty(n + 1, np.int32), np.empty(n + 1)
        with nogil:
            group_by_bin(
                self.survivors.codes, &found[0, 0], &values[0], n, self.ends + part * MAX_BINS,
                &grouped[0], &grouped_values[0],
            )

    def add_up(self):
        """Build the exact histogram, unless the stored one was exact."""
        if self.needs_sums:
            with nogil:
                fill_lone_histogram(
                    &self.parent, self.survivors.histogram, self.survivors.codes, 2,
                    self.survivors.n_bins,
                )

    def sort(self, Py_ssize_t index):
        """Write the entries of one bin."""
        cdef Py_ssize_t n = self.bin_counts[index], first = self.bin_counts[:index].sum(), at = 0
        cdef Py_ssize_t part, start, size
        cdef Buffer memory = Buffer(NULL, 0), scratch = Buffer(NULL, 0)
        cdef double* values = <double*> reserve(&memory, 12 * n)
        cdef int32_t* positions = <int32_t*> (values + n)
        for part in range(self.n_parts):
            start = self.ends[part * MAX_BINS + index - 1] if index else 0
            size = self.ends[part * MAX_BINS + index] - start
            memcpy(positions + at, <int32_t*> data_of(self.parts[part][0]) + start, 4 * size)
            memcpy(values + at, <double*> data_of(self.parts[part][1]) + start, 8 * size)
            at += size
        try:
            with nogil:
                sort_entries(values, positions, n, NULL, self.survivors.entries + first, &scratch)
        finally:
            free(memory.data)
            free(scratch.data)
