"""The statistics of the children that a split makes."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree._core.batch cimport Batch, index_at
from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.numbers cimport larger, next_random
from dtree._core.objective.base cimport LANES, Branches, Moments
from dtree._core.partition.branches cimport assign_branches
from dtree._core.problem cimport count_sums, node_at
from dtree._core.records cimport Split, stats_of
from dtree._core.tree.lists cimport shared_lists
from dtree._core.tree.route cimport Test

cnp.import_array()


cdef void weigh_classes(Problem problem, Node* node) noexcept nogil:
    """Work out a node's weight and impurity from its class weights."""
    cdef const double* stats = stats_of(node)
    cdef Py_ssize_t k
    node.weight = 0
    for k in range(problem.n_stats - problem.n_classes, problem.n_stats):
        node.weight += stats[k]
    node.impurity = problem.objective.impurity_of(stats, problem.n_outputs, problem.n_classes)


cdef void share_out(
    Problem problem, const Node* node, const double* table, Node* children, Py_ssize_t n_children
) noexcept nogil:
    """Describe the children, given a table with a line for each branch.

    A line has the node's sums and then a count. The first is for the fractional instances, of which
    each child gets its share. The children of a regression get only their counts.
    """
    cdef Py_ssize_t n_sums = count_sums(problem, node), child, k, at
    cdef double known = 0
    cdef const double* sums
    cdef Node* out
    for child in range(n_children):
        out, sums = node_at(problem, children, child), table + (child + 1) * (n_sums + 1)
        out.count, out.weight = <int64_t> (sums[n_sums] + table[n_sums]), 0
        for k in range(n_sums if problem.has_classes else 0):
            out.weight += sums[k]
        known += out.weight
    for child in range(n_children if problem.has_classes else 0):
        out, sums = node_at(problem, children, child), table + (child + 1) * (n_sums + 1)
        out.missing_share, at = out.weight / known, 0
        for k in range(problem.n_stats):
            stats_of(out)[k] = 0
            if stats_of(node)[k] > 0:
                stats_of(out)[k] = sums[at] + out.missing_share * table[at]
                at += 1
        weigh_classes(problem, out)


cdef inline void count_two_by_two(
    const int32_t* branches, const int32_t* labels, int32_t n, double* table
) noexcept nogil:
    cdef int32_t n_right = 0, n_ones = 0, n_right_ones = 0, i
    for i in range(n):
        n_right += branches[i]
        n_ones += labels[i]
        n_right_ones += branches[i] & labels[i]
    table[3], table[4] = n - n_right - n_ones + n_right_ones, n_ones - n_right_ones
    table[6], table[7] = n_right - n_right_ones, n_right_ones


cdef int summarise_classes(
    Problem problem, Batch batch, const Node* node, Node* children, Py_ssize_t n_children,
    Buffer* scratch,
) except -1 nogil:
    cdef const int32_t* branches = batch.branches + node.start
    cdef Py_ssize_t n_outputs = problem.n_outputs, n_sums = count_sums(problem, node), i, o, k
    cdef const int32_t* labels = batch.labels + node.start * n_outputs
    cdef const double* weights = NULL if batch.weights == NULL else batch.weights + node.start
    cdef Py_ssize_t line = n_sums + 1, lane_size = (n_children + 1) * line
    cdef Py_ssize_t n_lanes = LANES if node.count > 16 * lane_size else 1
    cdef double* table = <double*> reserve(scratch, 12 * n_lanes * lane_size)
    cdef int32_t* counts = <int32_t*> (table + n_lanes * lane_size)
    cdef bint counts_suffice = weights == NULL and n_outputs == 1
    cdef double* sums
    memset(table, 0, 12 * n_lanes * lane_size)
    if counts_suffice and n_sums == n_children == 2 and not problem.is_fractional:
        count_two_by_two(branches, labels, node.count, table)
    elif counts_suffice:  # whole numbers add sooner
        for i in range(node.count):
            counts[(i & (n_lanes - 1)) * lane_size + (branches[i] + 1) * line + labels[i]] += 1
        for i in range(n_lanes * lane_size):
            table[i] = counts[i]
    else:
        for i in range(node.count):
            sums = table + (i & (n_lanes - 1)) * lane_size + (branches[i] + 1) * line
            sums[n_sums] += 1
            for o in range(n_outputs):
                sums[labels[i * n_outputs + o]] += 1 if weights == NULL else weights[i]
    for i in range(1, n_lanes):
        for k in range(lane_size):
            table[k] += table[i * lane_size + k]
    for i in range(n_children + 1 if counts_suffice else 0):
        for k in range(n_sums):
            table[i * line + n_sums] += table[i * line + k]
    share_out(problem, node, table, children, n_children)
    return 0


cdef void summarise_targets(
    Problem problem, Batch batch, const Node* node, Node* children, Py_ssize_t n_children
) noexcept nogil:
    """Regression splits are binary."""
    cdef Py_ssize_t n_outputs = problem.n_outputs, o, side, other = 0
    cdef Branches rows = Branches(
        node.count, batch.branches + node.start, NULL, n_outputs, NULL, NULL
    )
    cdef Moments moments[2]
    cdef Moments* own
    cdef Node* out
    if batch.weights != NULL:
        rows.weights = batch.weights + node.start
    while other < rows.n - 1 and rows.branches[other] == rows.branches[0]:
        other += 1
    for o in range(n_outputs):
        rows.targets = batch.targets + node.start * n_outputs + o
        if not problem.objective.has_sums:
            rows.target_order = index_at(batch, batch.n_indices - n_outputs + o, node)
        # Sums about one of the branch's own targets give a constant target back exactly.
        moments[1 - rows.branches[0]].centre = rows.targets[other * n_outputs]
        moments[rows.branches[0]].centre = rows.targets[0]
        problem.objective.fit_leaves(&rows, moments)
        for side in range(n_children):
            out, own = node_at(problem, children, side), &moments[side]
            out.count, out.weight, out.missing_share = own.count, own.weight, 1
            out.impurity = (out.impurity if o else 0) + larger(own.loss, 0) / own.weight / n_outputs
            stats_of(out)[o], stats_of(out)[n_outputs + o] = own.centre, own.deviation


cdef void hand_down(
    Problem problem, const Node* node, Node* children, Py_ssize_t n_children
) noexcept nogil:
    """Give counted children their places in any presorted indices, their seeds and their bounds."""
    cdef uint64_t state = ~node.seed
    cdef int64_t index_start = node.index_start
    cdef Py_ssize_t child
    cdef Node* out
    for child in range(n_children):
        out = node_at(problem, children, child)
        out.start = out.histogram_start = -1
        out.first_position = out.cell_start = out.cell_count = 0
        out.index_start, out.index_stride = index_start, node.index_stride
        out.seed, out.lower, out.upper = next_random(&state), node.lower, node.upper
        index_start += out.count if index_start >= 0 else 0


cdef int summarise(
    Problem problem, Batch batch, const Node* node, Node* children, Py_ssize_t n_children,
    Buffer* scratch,
) except -1 nogil:
    if problem.has_classes:
        summarise_classes(problem, batch, node, children, n_children, scratch)
    else:
        summarise_targets(problem, batch, node, children, n_children)
    hand_down(problem, node, children, n_children)
    return 0


def origin(Problem problem, Batch batch, uint64_t seed):
    """Return the record of a parent for the root, with all of a batch's rows and all classes."""
    records = np.zeros(1, problem.node_dtype)
    cdef Node* node = <Node*> data_of(records)
    cdef Py_ssize_t k
    node.count, node.index_start = batch.size, -1
    node.seed, node.lower, node.upper = seed, -INFINITY, INFINITY
    for k in range(problem.n_stats):
        stats_of(node)[k] = 1
    return records


def apply_splits(
    Problem problem, Batch batch, cnp.ndarray nodes, cnp.ndarray split_array, tuple categories,
    tuple terms, cnp.ndarray first_children, cnp.ndarray children, Py_ssize_t start,
    Py_ssize_t stop,
):
    """Place a span of splits, note each row's branch in the batch, and describe the children.

    Without `split_array`, each node has one child with all of its rows.
    """
    cdef const void* records = data_of(nodes)
    cdef void* out = data_of(children)
    cdef Split* splits = <Split*> data_of(split_array)
    cdef const cnp.intp_t* firsts = <cnp.intp_t*> data_of(first_children)
    cdef Test lists = shared_lists(categories, terms)
    cdef Buffer scratch = Buffer(NULL, 0)
    cdef const Node* node
    cdef Py_ssize_t i, n_children
    try:
        with nogil:
            for i in range(start, stop):
                node, n_children = node_at(problem, records, i), firsts[i + 1] - firsts[i]
                if n_children == 0:
                    continue
                if splits == NULL:
                    memset(batch.branches + node.start, 0, 4 * node.count)
                else:
                    assign_branches(problem, batch, node, &splits[i], &lists, &scratch)
                summarise(
                    problem, batch, node, node_at(problem, out, firsts[i]), n_children, &scratch
                )
    finally:
        free(scratch.data)
