"""The best cut of a coded column: between its bins, or inside those that survived a screen."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from dtree._core.memory cimport reserve
from dtree._core.objective.base cimport Statistics
from dtree._core.records cimport AT_BIN, POSITION
from dtree._core.search.histogram cimport bin_statistics, fill_lone_histogram
from dtree._core.search.scan cimport scan_segments
from dtree._core.search.state cimport Segment, copy_statistics
from dtree._core.search.survivors cimport RULED_OUT, SORTED, SUMMED, mark_survivors, sort_survivors
from dtree._core.table.prepared cimport count_bins


cdef int scan_marked_bins(
    Search* s, Histogram histogram, Py_ssize_t n_bins, const uint8_t* marks, const uint32_t* entries
) except -1 nogil:
    """Scan a column whose last bin is for missing values. `entries` has the sorted bins' rows."""
    cdef Segment* segments = <Segment*> reserve(&s.scratch.segments, n_bins * sizeof(Segment))
    cdef Statistics own = bin_statistics(histogram, n_bins - 1)
    cdef Py_ssize_t n = 0, index
    cdef int mark = SUMMED
    copy_statistics(&s.missing, &own, histogram.n_sums)
    for index in range(n_bins - 1):
        own = bin_statistics(histogram, index)
        if marks != NULL:
            mark = marks[index]
        if mark != SORTED:
            segments[n] = Segment(NULL, own, AT_BIN - index, AT_BIN - index, mark == RULED_OUT)
            n += own.count > 0
        elif own.count:
            if n and segments[n - 1].entries != NULL:
                segments[n - 1].statistics.count += own.count
            else:
                segments[n] = Segment(entries, own, entries[0] & POSITION, 0, False)
                n += 1
            entries += own.count
            segments[n - 1].last_at = (entries - 1)[0] & POSITION
    return scan_segments(s, segments, n)


cdef int scan_bins(Search* s, Histogram histogram, Py_ssize_t n_bins) except -1 nogil:
    """Try every cut between two bins."""
    return scan_marked_bins(s, histogram, n_bins, NULL, NULL)


cdef void note_branches(
    const Search* s, const uint16_t* codes, int32_t missing, const uint32_t* entries,
    Py_ssize_t n_entries, int32_t* branches,
) noexcept nogil:
    """Note each row's branch under the best cut, which saves fetching the codes again."""
    cdef int32_t low_at = s.best.low_at, code
    cdef int32_t last_left = codes[low_at] if low_at >= 0 else AT_BIN - low_at
    cdef int32_t last_right = missing - s.best.missing_left
    cdef Py_ssize_t n = s.node.count, i
    for i in range(n):
        code = codes[i]
        branches[i] = (code > last_left) & (code <= last_right)
    while low_at >= 0 and entries[n_entries - 1] & POSITION != <uint32_t> low_at:
        n_entries -= 1
        branches[entries[n_entries] & POSITION] = 1


cdef int scan_survivors(
    Batch batch, const Node* node, Search* s, const Survivors* own
) except -1 nogil:
    """Find the best cut among sorted survivors. Return 1 if the batch now has its branches."""
    scan_marked_bins(s, own.histogram, own.n_bins, own.marks, own.entries)
    if s.best.gain < 0 or own.codes == NULL:
        return 0
    note_branches(
        s, own.codes, own.n_bins - 1, own.entries, own.n_sorted, batch.branches + node.start
    )
    return 1


cdef int refine(
    Batch batch, const Node* node, Search* s, const Screen* screen, Py_ssize_t place,
    Histogram histogram,
) except -1 nogil:
    """Do as `scan_survivors` for a screened column, if any of its cuts may beat `s.to_beat`.

    Only sums over the rows themselves decide. So if the histogram has no bins, they are built here.
    """
    cdef Py_ssize_t n_bins = count_bins(batch.table.layout, place)
    cdef Py_ssize_t n_sums = n_bins * histogram.stride
    cdef double* bins = <double*> reserve(&s.scratch.column_bins, 8 * n_sums + n_bins)
    cdef double to_beat = s.to_beat - (screen.gain - screen.to_beat) if screen.gain >= 0 else -1
    cdef Survivors own
    if not mark_survivors(screen, to_beat, place, n_bins, <uint8_t*> (bins + n_sums), &own):
        return 0
    own.histogram, own.codes, own.entries = histogram, NULL, NULL
    if own.n_sorted or histogram.bins == NULL:
        sort_survivors(batch, node, s, &own)
    if histogram.bins == NULL:
        own.histogram.bins = bins
        fill_lone_histogram(&s.parent, own.histogram, own.codes, 2, n_bins)
    return scan_survivors(batch, node, s, &own)
