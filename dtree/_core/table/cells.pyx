"""A monotone map from a column's values to a few thousand cells, which takes no search."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, isfinite
from libc.string cimport memset

from dtree._core.numbers cimport larger, smaller
from dtree._core.table.sorting cimport Item, sort_items
from dtree._core.vector.dispatch cimport loops

cdef enum:
    N_PROBES = 64

# The cells cover values up to this many scales from the centre.
cdef double REACH = 4096
cdef double WIDE_REACH = 1e30


cdef CellMap fit_map(
    double centre, double scale, double reach, double low, double high
) noexcept nogil:
    """Return the finest map whose cells cover a range."""
    cdef CellMap map = CellMap(centre, 1 / scale, 0, 1 << 30, 0x7FFFFFFE)
    cdef double ends[2]
    cdef int32_t cells[2]
    if not 0 < map.scale < INFINITY:
        map.scale = 1
    reach = smaller(reach / map.scale, 1e307)  # no offset from the centre may overflow
    ends[0] = larger(smaller(low, centre), larger(centre - reach, -DBL_MAX))
    ends[1] = smaller(larger(high, centre), smaller(centre + reach, DBL_MAX))
    loops.find_cells(map, ends, 2, cells)
    cdef Py_ssize_t below = map.centre_cell - cells[0], above = cells[1] - map.centre_cell
    while (below >> map.shift) + (above >> map.shift) + 5 > N_CELLS:
        map.shift += 1
    map.centre_cell = (below >> map.shift) + 2
    map.last_cell = map.centre_cell + (above >> map.shift) + 2
    return map


cdef double count_cells(
    CellMap map, const double* sample, Py_ssize_t n, int32_t* cells, CellCounts* seen
) noexcept nogil:
    """Count a sample by cell, and return how many pairs share a cell that has several values."""
    cdef double n_pairs = 0
    cdef Py_ssize_t i
    memset(seen.counts, 0, 2 * (map.last_cell + 2))
    memset(seen.is_mixed, 0, map.last_cell + 2)
    loops.find_cells(map, sample, n, cells)
    for i in range(n):
        seen.values[cells[i]] = sample[i]
        seen.counts[cells[i]] += 1
    for i in range(n):
        seen.is_mixed[cells[i]] |= seen.values[cells[i]] != sample[i]
    for i in range(n):
        n_pairs += seen.counts[cells[i]] * seen.is_mixed[cells[i]]
    return n_pairs


cdef CellMap choose_map(
    const double* sample, Py_ssize_t n, double low, double high, int32_t* cells, CellCounts* seen
) noexcept nogil:
    """Centre the map on a common value or the median. If that crowds the cells, try 0."""
    cdef Item items[2 * N_PROBES]
    cdef Py_ssize_t n_probes = 0, run = 0, longest = N_PROBES // 8, i
    for i in range(min(n, N_PROBES)):
        items[n_probes].value = sample[i * n // min(n, N_PROBES)]
        n_probes += isfinite(items[n_probes].value)
    sort_items(items, items + N_PROBES, n_probes)
    cdef double centre = items[n_probes // 2].value if n_probes else 0
    for i in range(1, n_probes):
        run = run + 1 if items[i].value == items[i - 1].value else 0
        if run > longest:
            longest, centre = run, items[i].value
    cdef double least = INFINITY
    cdef Py_ssize_t n_apart = 0
    for i in range(n):
        least = smaller(fabs(sample[i]) if sample[i] else INFINITY, least)
        if n_apart < N_PROBES and sample[i] != centre and isfinite(sample[i]):
            items[n_apart].value = fabs(sample[i] - centre)
            n_apart += 1
    sort_items(items, items + N_PROBES, n_apart)
    cdef double scale = items[n_apart // 4].value if n_apart else 1
    cdef CellMap map = fit_map(centre, scale, REACH, low, high)
    cdef double n_pairs = count_cells(map, sample, n, cells, seen)
    if n_pairs < n * (n / 128.0 + 2):
        return map
    # Values over many orders of magnitude need cells that are logarithmic throughout.
    cdef CellMap other = fit_map(0, least, WIDE_REACH, low, high)
    if count_cells(other, sample, n, cells, seen) < n_pairs:
        return other
    count_cells(map, sample, n, cells, seen)
    return map
