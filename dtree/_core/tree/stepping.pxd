# The packed form of a node, and the loop that moves a block of rows one step down.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from dtree._core.memory cimport prefetch
from dtree._core.table.matrix cimport Matrix
from dtree._core.tree.route cimport ordered_branch


cdef enum:
    ROWS_IN_FLIGHT = 256
    # The low bits of PackedNode.code; the column is above them.
    MISSING_GOES_RIGHT = 1
    IS_SPLIT = 2
    NEEDS_FULL_TEST = 4
    HAS_TABLE = 8
    FLAG_BITS = 4


# All that the usual node needs, in a quarter of a cache line. At a leaf, or a node that needs the
# full test, a step leads back to the node itself.
cdef struct PackedNode:
    double threshold
    uint32_t code
    uint32_t next_node


# A categorical node's table has the branch of each category code below `limit`, and then that of
# missing values. Other nodes share a table of one zero.
cdef struct Lookup:
    int32_t offset
    int32_t limit


cdef struct MovingRows:  # the rows that are still moving
    Py_ssize_t size, row_stride, column_stride
    bint is_staged  # whether `cells` has only the tested columns
    const PackedNode* steps
    const Lookup* lookups
    const uint8_t* branches
    const char* cells[ROWS_IN_FLIGHT]
    int32_t rows[ROWS_IN_FLIGHT]


cdef struct Scattered:  # values that must be asked of the matrix one by one
    char unused


ctypedef fused cell_t:
    float
    double
    Scattered


cdef inline bint take_step(
    Matrix matrix, const MovingRows* block, const cell_t* kind, const uint32_t* nodes,
    uint32_t* next_nodes, Py_ssize_t fetch, bint has_missing, bint has_tables,
) noexcept nogil:
    """Move every row one step, so that their cache misses overlap. Return whether all is well.

    Without `has_missing` the loop is a quarter shorter, and fails if it meets a missing value.
    """
    cdef const PackedNode* steps = block.steps
    cdef const PackedNode* step
    cdef const Lookup* lookups = block.lookups
    cdef const uint8_t* branches = block.branches
    cdef Lookup lookup
    cdef double value, probe = 0
    cdef Py_ssize_t column_stride = block.column_stride, i
    cdef uint32_t branch
    for i in range(block.size):
        step = &steps[nodes[i]]
        if cell_t is Scattered:
            value = matrix.value(block.rows[i], step.code >> FLAG_BITS)
        else:
            value = (<const cell_t*> (block.cells[i] + (step.code >> FLAG_BITS) * column_stride))[0]
        if fetch:
            prefetch(block.cells[i] + fetch)
        probe += value
        branch = ordered_branch(
            value, step.threshold, step.code & MISSING_GOES_RIGHT if has_missing else 0
        )
        if has_tables:
            lookup = lookups[nodes[i]]
            branch += branches[lookup.offset + clamped_code(value, lookup.limit)]
        next_nodes[i] = step.next_node + branch
    return has_missing or probe == probe


cdef inline int32_t clamped_code(double value, int32_t limit) noexcept nogil:
    """Return a category's code, or `limit` for NaN and all else out of range, without a branch."""
    cdef uint64_t bits
    value += 4503599627370496.0  # adding 2**52 leaves a whole number in the low bits
    memcpy(&bits, &value, 8)
    return min(bits - 0x4330000000000000ULL, <uint64_t> limit)
