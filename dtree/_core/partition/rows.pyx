"""Moving rows from split nodes to their children.

Each child numbers its own rows and classes from 0, so that its lookups fit ever smaller caches.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree._core.batch cimport Batch
from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.partition.family cimport Family, find_family
from dtree._core.problem cimport Problem, count_sums, node_at
from dtree._core.records cimport LABEL_SHIFT, Node, stats_of

cnp.import_array()


cdef struct Cursor:  # where a child's first row goes
    int64_t start
    int64_t first_position


cdef void number_classes(
    Problem problem, const Family* family, int32_t* numbers, Py_ssize_t n_sums
) noexcept nogil:
    """For each child, map the parent's class numbers to those among the child's own classes."""
    cdef const double* stats
    cdef Py_ssize_t child, k, at, n_present
    for child in range(family.n_children):
        stats, at, n_present = stats_of(node_at(problem, family.children, child)), 0, 0
        for k in range(problem.n_stats):
            if stats_of(family.node)[k] > 0:
                # A fractional weight can underflow to nothing, and then any number will do.
                numbers[child * n_sums + at] = n_present if stats[k] > 0 else 0
                n_present += stats[k] > 0
                at += 1


cdef struct Columns:
    int32_t* rows
    int32_t* labels
    double* targets
    double* weights


cdef inline void copy_rows(
    Columns source, const int32_t* chosen, Py_ssize_t n, Columns target, Py_ssize_t to,
    Py_ssize_t n_outputs, const int32_t* numbers, double share,
) noexcept nogil:
    cdef Py_ssize_t i, o
    for i in range(n):
        target.rows[to + i] = source.rows[chosen[i]]
    for i in range(n if source.weights != NULL else 0):
        target.weights[to + i] = source.weights[chosen[i]] * share
    if n_outputs == 1 and source.labels != NULL:
        for i in range(n):
            target.labels[to + i] = numbers[source.labels[chosen[i]]]
        return
    for i in range(n):
        for o in range(n_outputs):
            if source.labels != NULL:
                target.labels[(to + i) * n_outputs + o] = numbers[
                    source.labels[chosen[i] * n_outputs + o]
                ]
            else:
                target.targets[(to + i) * n_outputs + o] = source.targets[chosen[i] * n_outputs + o]


cdef inline void move_pairs(
    const int32_t* branches, uint32_t* places, Columns source, Columns target, const Node* node,
    const Cursor* cursors, const int32_t* numbers, Py_ssize_t n_sums,
) noexcept nogil:
    """Move the single-output rows of a node with two children, without branching on the side."""
    cdef Py_ssize_t start = node.start, stop = start + node.count, at, side, to
    cdef Py_ssize_t left = cursors[0].start, right = cursors[1].start
    cdef Py_ssize_t only = -1 if left >= 0 and right >= 0 else right >= 0
    cdef Py_ssize_t origins[2]
    cdef int32_t branch, row, label = 0
    origins[0], origins[1] = left - cursors[0].first_position, right - cursors[1].first_position
    # A row that stays behind is written where the other child's next row will overwrite it.
    while only >= 0 and stop > start and branches[stop - 1] != only:
        stop -= 1
        if places != NULL:
            places[stop] = <uint32_t> branches[stop] << 31
    for at in range(start, stop):
        branch, row = branches[at], source.rows[at]  # all loads come before the first store
        side = branch if only < 0 else only
        to = right + ((left - right) & (side - 1))
        left, right = left + 1 - branch, right + branch
        if source.labels != NULL:
            label = source.labels[at]
            target.labels[to] = label = label if numbers == NULL else numbers[side * n_sums + label]
        else:
            target.targets[to] = source.targets[at]
        target.rows[to] = row
        if source.weights != NULL:
            target.weights[to] = source.weights[at]
        if places != NULL:
            places[at] = (to - origins[side]) | <uint32_t> branch << 31 | (label & 1) << LABEL_SHIFT


cdef inline void move_paired_rows(
    const int32_t* branches, uint32_t* places, Columns source, Columns target, const Node* node,
    const Cursor* cursors, const int32_t* numbers, Py_ssize_t n_sums,
) noexcept nogil:
    """Call `move_pairs` with constants for the commonest kinds of row, which drops their tests."""
    if source.weights == NULL and source.labels != NULL:
        source = Columns(source.rows, source.labels, NULL, NULL)
        if places == NULL and n_sums == 2 and numbers[1] and numbers[3]:  # both keep their classes
            move_pairs(branches, NULL, source, target, node, cursors, NULL, n_sums)
        else:
            move_pairs(branches, places, source, target, node, cursors, numbers, n_sums)
    elif source.weights == NULL and places == NULL:
        source = Columns(source.rows, NULL, source.targets, NULL)
        move_pairs(branches, NULL, source, target, node, cursors, numbers, n_sums)
    else:
        move_pairs(branches, places, source, target, node, cursors, numbers, n_sums)


cdef void order_by_branch(
    const int32_t* branches, const Node* node, Py_ssize_t n_children, int32_t* ends, int32_t* order
) noexcept nogil:
    """List a node's rows by branch, fractional instances first, and note where each list ends."""
    cdef Py_ssize_t at, i
    cdef int32_t total = 0, to
    memset(ends, 0, 4 * (n_children + 1))
    for at in range(node.start, node.start + node.count):
        ends[branches[at] + 1] += 1
    for i in range(n_children + 1):
        ends[i], total = total, total + ends[i]
    for at in range(node.start, node.start + node.count):
        to = ends[branches[at] + 1]
        ends[branches[at] + 1], order[to] = to + 1, at


cdef int move_family_rows(
    Problem problem, Batch batch, Batch successor, const Family* family, Buffer* scratch
) except -1 nogil:
    cdef Columns source = Columns(batch.rows, batch.labels, batch.targets, batch.weights)
    cdef Columns target = Columns(
        successor.rows, successor.labels, successor.targets, successor.weights
    )
    cdef Py_ssize_t n = family.n_children, n_sums = count_sums(problem, family.node)
    cdef Py_ssize_t n_outputs = problem.n_outputs, child, n_whole, i
    cdef bint is_quick = n_outputs == 1 and family.is_paired
    cdef int32_t* numbers = <int32_t*> reserve(
        scratch, 4 * (n * n_sums + n + 1 + (0 if is_quick else family.node.count))
    )
    cdef int32_t* ends = numbers + n * n_sums
    cdef int32_t* order = ends + n + 1
    cdef uint32_t* places = batch.places if family.node.index_start >= 0 else NULL
    cdef const int32_t* own
    cdef const Node* out
    cdef Cursor cursors[2]
    cdef uint32_t place
    if problem.has_classes:
        number_classes(problem, family, numbers, n_sums)
    if is_quick:
        for child in range(2):
            out = node_at(problem, family.children, child)
            cursors[child] = Cursor(out.start, out.first_position)
        move_paired_rows(
            batch.branches, places, source, target, family.node, cursors, numbers, n_sums
        )
        return 0
    order_by_branch(batch.branches, family.node, n, ends, order)
    for i in range(ends[0] if places != NULL else 0):
        places[order[i]] = i
    for child in range(n):
        out = node_at(problem, family.children, child)
        own, n_whole = order + ends[child], ends[child + 1] - ends[child]
        if out.start >= 0:
            copy_rows(source, own, n_whole, target, out.start, n_outputs, numbers, 1)
            copy_rows(
                source, order, ends[0], target, out.start + n_whole, n_outputs, numbers,
                out.missing_share,
            )
        for i in range(n_whole if places != NULL else 0):
            place = out.first_position + i | <uint32_t> (family.is_paired and child) << 31
            if out.start >= 0 and source.labels != NULL:
                place |= (target.labels[(out.start + i) * n_outputs] & 1) << LABEL_SHIFT
            places[own[i]] = place
        numbers += n_sums
    return 0


def move_rows(
    Problem problem, Batch batch, Batch successor, bint in_place, cnp.ndarray nodes,
    cnp.ndarray first_children, cnp.ndarray children, Py_ssize_t start, Py_ssize_t stop,
):
    """Copy the rows of a span of nodes to their children in `successor`."""
    cdef const void* records = data_of(nodes)
    cdef void* child_records = data_of(children)
    cdef const cnp.intp_t* firsts = <cnp.intp_t*> data_of(first_children)
    cdef Buffer scratch = Buffer(NULL, 0)
    cdef Family family
    cdef Py_ssize_t i
    try:
        with nogil:
            for i in range(start, stop):
                if find_family(problem, in_place, records, firsts, child_records, i, &family):
                    move_family_rows(problem, batch, successor, &family, &scratch)
    finally:
        free(scratch.data)
