"""Splitting the presorted indices of nodes among their children, once the rows have moved."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from dtree._core.batch cimport Batch, index_at
from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.partition.family cimport Family, find_family
from dtree._core.problem cimport Problem, node_at
from dtree._core.records cimport IS_MISSING, LABEL_SHIFT, POSITION, Node
from dtree._core.vector.dispatch cimport loops
from dtree._core.vector.loops cimport Cursors, finish_partition

cnp.import_array()


cdef struct Cursor:  # where a child's next entry goes
    int64_t start
    uint32_t* entries
    uint32_t filled
    uint32_t last_group
    uint32_t n_whole  # its fractional instances come after these rows


cdef inline uint32_t fractional_place(
    const Cursor* cursor, uint32_t number, const int32_t* child_labels
) noexcept nogil:
    """Return a fractional instance's position and label bit in a child, given its number."""
    cdef uint32_t place = cursor.n_whole + number
    return place | (child_labels[cursor.start + place] & 1) << LABEL_SHIFT


cdef void extract_indices(
    Batch batch, Batch successor, const Node* node, const Node* child, Py_ssize_t branch,
    const Cursor* cursor, Py_ssize_t first, Py_ssize_t stop, uint32_t* scratch,
) noexcept nogil:
    """Copy one child's entries to its own indices, by splitting them off from all the others."""
    cdef const int32_t* branches = batch.branches + node.start
    cdef const uint32_t* places = batch.places + node.start
    cdef Py_ssize_t n = node.count, at, index
    cdef uint32_t* own_places = scratch
    cdef uint32_t* copy = scratch + n
    for at in range(n):
        own_places[at] = places[at] | <uint32_t> (branches[at] != branch) << 31
        if branches[at] < 0:
            own_places[at] = fractional_place(cursor, places[at], successor.labels)
    for index in range(first, stop):
        loops.partition(index_at(batch, index, node), n, own_places, copy, copy + n)
        memcpy(index_at(successor, index, child), copy, 4 * child.count)


cdef inline void emit(Cursor* cursor, uint32_t entry, uint32_t group) noexcept nogil:
    cursor.entries[cursor.filled] = entry | <uint32_t> (group != cursor.last_group) << 31
    cursor.filled += 1
    cursor.last_group = group


cdef void split_many(
    const uint32_t* entries, Py_ssize_t n, const int32_t* branches, const uint32_t* places,
    const int32_t* child_labels, Cursor* cursors, const int32_t* open_children, Py_ssize_t n_open,
) noexcept nogil:
    """Split an index among any number of children, copying fractional instances to each."""
    cdef Py_ssize_t i, k, at
    cdef uint32_t group = 1, missing
    cdef Cursor* cursor
    for i in range(n):
        at, missing = entries[i] & POSITION, entries[i] & IS_MISSING
        group += entries[i] >> 31
        if branches[at] >= 0:
            if cursors[branches[at]].start >= 0:
                emit(&cursors[branches[at]], places[at] | missing, group)
            continue
        for k in range(n_open):
            cursor = &cursors[open_children[k]]
            emit(cursor, fractional_place(cursor, places[at], child_labels) | missing, group)


cdef int move_family_indices(
    Problem problem, Batch batch, Batch successor, const Family* family, Py_ssize_t first,
    Py_ssize_t stop, Buffer* scratch,
) except -1 nogil:
    cdef const Node* node = family.node
    cdef const uint32_t* places = batch.places + node.start
    cdef Py_ssize_t n = family.n_children, index, child, n_left, n_open = 0
    cdef uint32_t* entries
    cdef uint32_t* spare
    cdef uint64_t* cells
    cdef Node* right
    if family.is_paired:
        spare = <uint32_t*> reserve(scratch, 4 * node.count + 64)
        for index in range(first, min(stop, batch.n_indices)):
            entries = index_at(batch, index, node)
            n_left = loops.partition(entries, node.count, places, entries, spare)
            memcpy(entries + n_left, spare, 4 * (node.count - n_left))
        if stop > batch.n_indices:  # the sparse cells count as one more index
            cells = batch.cells + node.cell_start
            spare = <uint32_t*> reserve(scratch, 8 * node.cell_count + 64)
            n_left = finish_partition(
                cells, node.cell_count, places, cells, <uint64_t*> spare, Cursors(0, 0, 0, 0)
            )
            right = node_at(problem, family.children, 1)
            family.children.cell_start, family.children.cell_count = node.cell_start, n_left
            right.cell_start, right.cell_count = node.cell_start + n_left, node.cell_count - n_left
            memcpy(cells + n_left, spare, 8 * right.cell_count)
        return 0
    cdef Cursor* cursors = <Cursor*> reserve(
        scratch, n * (sizeof(Cursor) + 4) + 12 * node.count + 64
    )
    cdef int32_t* open_children = <int32_t*> (cursors + n)
    cdef int64_t n_fractional = -node.count
    spare = <uint32_t*> (open_children + n)
    for child in range(n):
        n_fractional += node_at(problem, family.children, child).count
    n_fractional //= n - 1
    for child in range(n):
        cursors[child].start = node_at(problem, family.children, child).start
        cursors[child].n_whole = node_at(problem, family.children, child).count - n_fractional
        open_children[n_open] = child
        n_open += cursors[child].start >= 0
    if n_open <= 2 and successor.indices != batch.indices:  # two quick passes beat one general one
        for index in range(n_open):
            child = open_children[index]
            extract_indices(
                batch, successor, node, node_at(problem, family.children, child), child,
                &cursors[child], first, stop, spare,
            )
        return 0
    for index in range(first, stop):
        entries = index_at(batch, index, node)
        if successor.indices == batch.indices:
            entries = <uint32_t*> memcpy(spare, entries, 4 * node.count)
        for child in range(n_open):
            cursors[open_children[child]].entries = index_at(
                successor, index, node_at(problem, family.children, open_children[child])
            )
            cursors[open_children[child]].filled = cursors[open_children[child]].last_group = 0
        split_many(
            entries, node.count, batch.branches + node.start, places, successor.labels, cursors,
            open_children, n_open,
        )
    return 0


def move_indices(
    Problem problem, Batch batch, Batch successor, bint in_place, cnp.ndarray nodes,
    cnp.ndarray first_children, cnp.ndarray children, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t first_index, Py_ssize_t stop_index,
):
    """After `move_rows`, split a span of the indices of a span of nodes among their children."""
    cdef const void* records = data_of(nodes)
    cdef void* child_records = data_of(children)
    cdef const cnp.intp_t* firsts = <cnp.intp_t*> data_of(first_children)
    cdef Buffer scratch = Buffer(NULL, 0)
    cdef Family family
    cdef Py_ssize_t i
    try:
        with nogil:
            for i in range(start, stop):
                if find_family(problem, in_place, records, firsts, child_records, i, &family) and (
                    family.node.index_start >= 0
                ):
                    move_family_indices(
                        problem, batch, successor, &family, first_index, stop_index, &scratch
                    )
    finally:
        free(scratch.data)
