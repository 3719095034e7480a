from libc.stdint cimport int32_t, uint8_t, uint16_t

from dtree._core.vector.loops cimport CellMap

cdef enum:
    N_CELLS = 4096


cdef struct CellCounts:  # of a sample, by cell
    uint16_t counts[N_CELLS + 1]
    double values[N_CELLS + 1]  # one of the cell's
    uint8_t is_mixed[N_CELLS + 1]


cdef CellMap choose_map(
    const double* sample, Py_ssize_t n, double low, double high, int32_t* cells, CellCounts* seen
) noexcept nogil
