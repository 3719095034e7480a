"""Moving rows and sorted lists from split nodes to those of their children that stay open.

Rows are renumbered within each child, so a node's lookups stay in as much cache as it has rows.
A child takes part if its `start` is not negative.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from dtree._core.batch cimport Batch, Task, count_slots, list_at, node_at
from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.pairs cimport Dealer, split_pair
from dtree._core.records cimport IS_MISSING, LABEL_SHIFT, POSITION, Node, stats_of

cnp.import_array()

cdef extern from *:
    """
    #if defined(DTREE_HAS_AVX512_MODULE)
    #define dtree_runs_avx512() \
        (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
    #else
    #define dtree_runs_avx512() 0
    #endif
    """
    bint runs_avx512 "dtree_runs_avx512"()

cdef Dealer vector_dealer = NULL


def use_vectors(bint wanted):
    """Deal entries with AVX-512, if wanted and the processor has it; return whether it will."""
    global vector_dealer
    vector_dealer = NULL
    if wanted and runs_avx512():
        from dtree._core.pairs_avx512 import dealer
        vector_dealer = <Dealer> PyCapsule_GetPointer(dealer, NULL)
    return vector_dealer != NULL


use_vectors(True)


cdef struct Family:
    const Node* node
    Node* children
    Py_ssize_t n_children
    bint is_paired  # two children in place, for which `places` also holds the side and the label


cdef struct Outlet:  # where an open child's next row or entry goes
    int64_t start
    uint32_t* entries
    uint32_t filled
    uint32_t last_group
    uint32_t n_whole  # its blended rows come after these
    double blend_share


cdef inline bint find_family(
    Task task, bint in_place, const void* nodes, const cnp.intp_t* firsts, void* children,
    Py_ssize_t index, Family* family,
) noexcept nogil:
    """Describe a node and its children; return whether any of them is open."""
    cdef Py_ssize_t child
    family.node = node_at(task, nodes, index)
    family.children = node_at(task, children, firsts[index])
    family.n_children = firsts[index + 1] - firsts[index]
    family.is_paired = in_place and family.n_children == 2
    for child in range(family.n_children):
        if node_at(task, family.children, child).start >= 0:
            return True
    return False


cdef void number_classes(
    Task task, const Family* family, int32_t* numbers, Py_ssize_t n_slots
) noexcept nogil:
    """For each child, map the parent's class numbers to those among the child's own classes."""
    cdef const double* stats
    cdef Py_ssize_t child, k, slot, n_present
    for child in range(family.n_children):
        stats, slot, n_present = stats_of(node_at(task, family.children, child)), 0, 0
        for k in range(task.n_stats):
            if stats_of(family.node)[k] > 0:
                # A blended weight can underflow to nothing, and then any slot will do.
                numbers[child * n_slots + slot] = n_present if stats[k] > 0 else 0
                n_present += stats[k] > 0
                slot += 1


cdef struct Columns:
    int32_t* rows
    int32_t* labels
    double* targets
    double* weights


cdef inline void copy_row(
    Columns source, Py_ssize_t at, Columns target, Py_ssize_t to, Py_ssize_t n_outputs,
    const int32_t* numbers, double share,
) noexcept nogil:
    cdef Py_ssize_t o
    target.rows[to] = source.rows[at]
    if source.weights != NULL:
        target.weights[to] = source.weights[at] * share
    for o in range(n_outputs):
        if source.labels != NULL:
            target.labels[to * n_outputs + o] = numbers[source.labels[at * n_outputs + o]]
        else:
            target.targets[to * n_outputs + o] = source.targets[at * n_outputs + o]


cdef inline uint32_t move_row(
    Columns source, Py_ssize_t at, Columns target, Py_ssize_t to, Py_ssize_t n_outputs,
    const int32_t* numbers,
) noexcept nogil:
    """Copy a row whole, and return its label bit in the child."""
    cdef uint32_t label = 0 if source.labels == NULL else numbers[source.labels[at * n_outputs]]
    copy_row(source, at, target, to, n_outputs, numbers, 1)
    return (label & 1) << LABEL_SHIFT


cdef inline void move_paired_rows(
    Batch batch, Columns source, Columns target, const Family* family, const Outlet* outlets,
    const int32_t* numbers, Py_ssize_t n_slots,
) noexcept nogil:
    """Move the single-output rows of a node with two children, without branching on the side."""
    cdef const int32_t* branches = batch.branches
    cdef uint32_t* places = batch.places
    cdef Py_ssize_t start = family.node.start, stop = start + family.node.count, at
    cdef Py_ssize_t left = outlets[0].start, right = outlets[1].start, n_right = 0, side, place, to
    cdef Py_ssize_t only = -1 if left >= 0 and right >= 0 else right >= 0
    # A closed child's row is written where the open child's next row will overwrite it.
    while only >= 0 and branches[stop - 1] != only:
        stop -= 1
        if places != NULL:
            places[stop] = <uint32_t> branches[stop] << 31
    for at in range(start, stop):
        side = branches[at] if only < 0 else only
        place = n_right + ((at - start - 2 * n_right) & (side - 1))
        to = place + right + ((left - right) & (side - 1))
        n_right += branches[at]
        place |= <uint32_t> branches[at] << 31
        place |= move_row(source, at, target, to, 1, numbers + side * n_slots)
        if places != NULL:
            places[at] = place


cdef inline Py_ssize_t move_whole_rows(
    Batch batch, Columns source, Columns target, const Family* family, Outlet* outlets,
    const int32_t* numbers, Py_ssize_t n_slots, Py_ssize_t n_outputs,
) noexcept nogil:
    """Move the rows that take one branch, and number the others; return how many those are."""
    cdef const int32_t* branches = batch.branches
    cdef uint32_t* places = batch.places
    cdef Py_ssize_t at, to, n_blended = 0, branch
    cdef bint is_paired = family.is_paired
    cdef uint32_t place
    for at in range(family.node.start, family.node.start + family.node.count):
        branch = branches[at]
        if branch < 0:
            place, n_blended = n_blended, n_blended + 1
        else:
            place = outlets[branch].filled
            outlets[branch].filled = place + 1
            if outlets[branch].start >= 0:
                to = outlets[branch].start + place
                place |= move_row(source, at, target, to, n_outputs, numbers + branch * n_slots)
            if is_paired:
                place |= <uint32_t> branch << 31
        if places != NULL:
            places[at] = place
    return n_blended


cdef int move_family_rows(
    Task task, Batch batch, Batch successor, const Family* family, Buffer* scratch
) except -1 nogil:
    cdef Columns source = Columns(batch.rows, batch.labels, batch.targets, batch.weights)
    cdef Columns target = Columns(
        successor.rows, successor.labels, successor.targets, successor.weights
    )
    cdef Py_ssize_t n = family.n_children, n_slots = count_slots(task, family.node)
    cdef Py_ssize_t k, child, at, n_blended
    cdef Outlet* outlets = <Outlet*> reserve(scratch, n * (sizeof(Outlet) + 4 * n_slots + 4))
    cdef int32_t* numbers = <int32_t*> (outlets + n)
    cdef int32_t* open_children = numbers + n * n_slots
    cdef Py_ssize_t n_open = 0
    cdef Outlet* outlet
    if task.has_classes:
        number_classes(task, family, numbers, n_slots)
    for child in range(n):
        outlets[child].start = node_at(task, family.children, child).start
        outlets[child].blend_share = node_at(task, family.children, child).blend_share
        outlets[child].filled, open_children[n_open] = 0, child
        n_open += outlets[child].start >= 0
    if task.n_outputs == 1 and family.is_paired:
        move_paired_rows(batch, source, target, family, outlets, numbers, n_slots)
        return 0
    if task.n_outputs == 1:  # lets the compiler drop the loop over outputs
        n_blended = move_whole_rows(batch, source, target, family, outlets, numbers, n_slots, 1)
    else:
        n_blended = move_whole_rows(
            batch, source, target, family, outlets, numbers, n_slots, task.n_outputs
        )
    for at in range(family.node.start, family.node.start + (family.node.count if n_blended else 0)):
        if batch.branches[at] < 0:
            for k in range(n_open):
                outlet = &outlets[open_children[k]]
                copy_row(
                    source, at, target, outlet.start + outlet.filled, task.n_outputs,
                    numbers + open_children[k] * n_slots, outlet.blend_share,
                )
                outlet.filled += 1
    return 0


def move_rows(
    Task task, Batch batch, Batch successor, bint in_place, cnp.ndarray nodes,
    cnp.ndarray first_children, cnp.ndarray children, Py_ssize_t start, Py_ssize_t stop,
):
    """Copy the rows of a span of nodes to their open children in `successor`."""
    cdef const void* records = data_of(nodes)
    cdef void* child_records = data_of(children)
    cdef const cnp.intp_t* firsts = <cnp.intp_t*> data_of(first_children)
    cdef Buffer scratch = Buffer(NULL, 0)
    cdef Family family
    cdef Py_ssize_t i
    try:
        with nogil:
            for i in range(start, stop):
                if find_family(task, in_place, records, firsts, child_records, i, &family):
                    move_family_rows(task, batch, successor, &family, &scratch)
    finally:
        free(scratch.data)


cdef inline uint32_t blended_place(
    const Outlet* outlet, uint32_t number, const int32_t* child_labels
) noexcept nogil:
    """The position and label bit, in a child, of the node's blended row with this number."""
    cdef uint32_t place = outlet.n_whole + number
    return place | (child_labels[outlet.start + place] & 1) << LABEL_SHIFT


cdef void extract_lists(
    Batch batch, Batch successor, const Node* node, const Node* child, Py_ssize_t branch,
    const Outlet* outlet, Py_ssize_t first, Py_ssize_t stop, uint32_t* scratch,
) noexcept nogil:
    """Copy one child's entries to its own lists, by splitting them off from all the others."""
    cdef const int32_t* branches = batch.branches + node.start
    cdef const uint32_t* places = batch.places + node.start
    cdef Py_ssize_t n = node.count, at, index
    cdef uint32_t* own_places = scratch
    cdef uint32_t* copy = scratch + n
    for at in range(n):
        own_places[at] = places[at] | <uint32_t> (branches[at] != branch) << 31
        if branches[at] < 0:
            own_places[at] = blended_place(outlet, places[at], successor.labels)
    for index in range(first, stop):
        memcpy(copy, list_at(batch, index, node), 4 * n)
        split_pair(copy, n, own_places, copy + n, vector_dealer)
        memcpy(list_at(successor, index, child), copy, 4 * child.count)


cdef inline void emit(Outlet* outlet, uint32_t entry, uint32_t group) noexcept nogil:
    outlet.entries[outlet.filled] = entry | <uint32_t> (group != outlet.last_group) << 31
    outlet.filled += 1
    outlet.last_group = group


cdef void split_many(
    const uint32_t* entries, Py_ssize_t n, const int32_t* branches, const uint32_t* places,
    const int32_t* child_labels, Outlet* outlets, const int32_t* open_children, Py_ssize_t n_open,
) noexcept nogil:
    """Split a list among any number of children, copying blended rows to each."""
    cdef Py_ssize_t i, k, at
    cdef uint32_t group = 1, missing
    cdef Outlet* outlet
    for i in range(n):
        at, missing = entries[i] & POSITION, entries[i] & IS_MISSING
        group += entries[i] >> 31
        if branches[at] >= 0:
            if outlets[branches[at]].start >= 0:
                emit(&outlets[branches[at]], places[at] | missing, group)
            continue
        for k in range(n_open):
            outlet = &outlets[open_children[k]]
            emit(outlet, blended_place(outlet, places[at], child_labels) | missing, group)


cdef int move_family_lists(
    Task task, Batch batch, Batch successor, const Family* family, Py_ssize_t first,
    Py_ssize_t stop, Buffer* scratch,
) except -1 nogil:
    cdef const Node* node = family.node
    cdef const uint32_t* places = batch.places + node.start
    cdef Py_ssize_t n = family.n_children, index, child, n_open = 0
    cdef uint32_t* spare
    cdef Node* right
    if family.is_paired:
        spare = <uint32_t*> reserve(scratch, 4 * node.count + 64)
        for index in range(first, min(stop, batch.n_lists)):
            split_pair(list_at(batch, index, node), node.count, places, spare, vector_dealer)
        if stop > batch.n_lists:  # the sparse cells count as one more list
            right = node_at(task, family.children, 1)
            family.children.cell_start = node.cell_start
            family.children.cell_count = split_pair(
                batch.cells + node.cell_start, node.cell_count, places,
                <uint64_t*> reserve(scratch, 8 * node.cell_count + 64), NULL,
            )
            right.cell_start = node.cell_start + family.children.cell_count
            right.cell_count = node.cell_count - family.children.cell_count
        return 0
    cdef Outlet* outlets = <Outlet*> reserve(
        scratch, n * (sizeof(Outlet) + 4) + 12 * node.count + 64
    )
    cdef int32_t* open_children = <int32_t*> (outlets + n)
    cdef const uint32_t* entries
    cdef int64_t n_blended = -node.count
    spare = <uint32_t*> (open_children + n)
    for child in range(n):
        n_blended += node_at(task, family.children, child).count
    n_blended //= n - 1
    for child in range(n):
        outlets[child].start = node_at(task, family.children, child).start
        outlets[child].n_whole = node_at(task, family.children, child).count - n_blended
        open_children[n_open] = child
        n_open += outlets[child].start >= 0
    if n_open <= 2 and successor.lists != batch.lists:  # two quick passes beat one general one
        for index in range(n_open):
            child = open_children[index]
            extract_lists(
                batch, successor, node, node_at(task, family.children, child), child,
                &outlets[child], first, stop, spare,
            )
        return 0
    for index in range(first, stop):
        entries = list_at(batch, index, node)
        if successor.lists == batch.lists:
            entries = <uint32_t*> memcpy(spare, entries, 4 * node.count)
        for child in range(n_open):
            outlets[open_children[child]].entries = list_at(
                successor, index, node_at(task, family.children, open_children[child])
            )
            outlets[open_children[child]].filled = outlets[open_children[child]].last_group = 0
        split_many(
            entries, node.count, batch.branches + node.start, places, successor.labels, outlets,
            open_children, n_open,
        )
    return 0


def move_lists(
    Task task, Batch batch, Batch successor, bint in_place, cnp.ndarray nodes,
    cnp.ndarray first_children, cnp.ndarray children, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t first_list, Py_ssize_t stop_list,
):
    """After `move_rows`, split a span of the lists of a span of nodes among their children."""
    cdef const void* records = data_of(nodes)
    cdef void* child_records = data_of(children)
    cdef const cnp.intp_t* firsts = <cnp.intp_t*> data_of(first_children)
    cdef Buffer scratch = Buffer(NULL, 0)
    cdef Family family
    cdef Py_ssize_t i
    try:
        with nogil:
            for i in range(start, stop):
                if find_family(task, in_place, records, firsts, child_records, i, &family):
                    move_family_lists(
                        task, batch, successor, &family, first_list, stop_list, &scratch
                    )
    finally:
        free(scratch.data)
