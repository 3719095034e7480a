"""Children put together from parts of their rows, or from their parent's histogram."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from dtree._core.batch cimport test_of
from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.numbers cimport larger
from dtree._core.objective.base cimport Statistics
from dtree._core.partition.branches cimport place_threshold
from dtree._core.partition.children cimport hand_down, share_out, weigh_classes
from dtree._core.problem cimport Problem, node_at
from dtree._core.records cimport Node, Split, stats_of
from dtree._core.search.histogram cimport Histogram, bin_statistics, from_bin
from dtree._core.search.stored cimport Histograms, stored_histogram
from dtree._core.table.prepared cimport count_bins
from dtree._core.tree.lists cimport shared_lists
from dtree._core.tree.route cimport Test, branch_of

cnp.import_array()


cdef void merge_targets(Problem problem, Node* node, const Node* other) noexcept nogil:
    """The loss about a common mean is each part's own, plus that of its mean about it."""
    cdef const Node* parts[2]
    cdef double shifts[2]
    cdef Py_ssize_t n_outputs = problem.n_outputs, o, i
    cdef double weight = node.weight + other.weight, centre, deviation
    cdef double loss = (node.weight * node.impurity + other.weight * other.impurity) * n_outputs
    cdef bint other_is_heavier = other.weight > node.weight  # a short step rounds less
    parts[other_is_heavier], parts[not other_is_heavier] = node, other
    for o in range(n_outputs):
        centre, deviation = stats_of(parts[0])[o], 0
        centre += (stats_of(parts[1])[o] - centre) * (parts[1].weight / weight)
        for i in range(2):
            shifts[i] = stats_of(parts[i])[o] - centre
            shifts[i] += stats_of(parts[i])[n_outputs + o] / parts[i].weight
            deviation += parts[i].weight * shifts[i]
        for i in range(2):
            loss += parts[i].weight * problem.objective.shifted_loss(
                centre, shifts[i] - deviation / weight
            )
        stats_of(node)[o], stats_of(node)[n_outputs + o] = centre, deviation
    node.weight, node.impurity = weight, larger(loss, 0) / weight / n_outputs


def merge_nodes(
    Problem problem, cnp.ndarray nodes, cnp.ndarray parts, const cnp.intp_t[::1] owners
):
    """Make the record of each part's owner cover its rows too. Either may have no rows."""
    cdef Node* node
    cdef const Node* part
    cdef Py_ssize_t i, k
    for i in range(owners.shape[0]):
        node = node_at(problem, data_of(nodes), owners[i])
        part = node_at(problem, data_of(parts), i)
        if node.count == 0:
            memcpy(node, part, problem.node_size)
        elif part.count:
            node.count += part.count
            if problem.has_classes:
                for k in range(problem.n_stats):
                    stats_of(node)[k] += stats_of(part)[k]
                weigh_classes(problem, node)
            else:
                merge_targets(problem, node, part)


def adopt_children(
    Problem problem, cnp.ndarray nodes, const cnp.intp_t[::1] firsts, cnp.ndarray children
):
    """Give merged children what their parents hand down."""
    cdef Py_ssize_t i
    for i in range(firsts.shape[0] - 1):
        hand_down(
            problem, node_at(problem, data_of(nodes), i),
            node_at(problem, data_of(children), firsts[i]), firsts[i + 1] - firsts[i],
        )


cdef int split_histogram(
    Problem problem, Histograms stored, const Node* node, Split* split, const Test* lists,
    Node* children, Buffer* scratch,
) except -1 nogil:
    cdef Histogram histogram = from_bin(
        stored_histogram(problem, stored, node), problem.layout.first_bin[split.feature]
    )
    cdef Py_ssize_t n_bins = problem.layout.n_categories[split.feature] + 1
    cdef Py_ssize_t line = histogram.n_sums + 1, index, k
    cdef double* table = <double*> reserve(scratch, 8 * line * (split.n_children + 1))
    cdef double* sums
    cdef Test test = test_of(split, lists)
    cdef int32_t bins[2]
    cdef Statistics own
    place_threshold(problem, None, node, split, &test, bins)
    if not split.n_categories:
        n_bins = count_bins(problem.layout, problem.layout.place_of[split.feature])
        test.threshold = bins[0]
    memset(table, 0, 8 * line * (split.n_children + 1))
    memset(children, 0, split.n_children * problem.node_size)
    for index in range(n_bins):
        own = bin_statistics(histogram, index)
        if own.count:
            k = split.missing_branch if index == n_bins - 1 else branch_of(&test, index)
            sums = table + (k + 1) * line
            sums[line - 1] += own.count
            for k in range(histogram.n_sums):
                sums[k] += own.sums[k]
    share_out(problem, node, table, children, split.n_children)
    hand_down(problem, node, children, split.n_children)
    return 0


def apply_to_histograms(
    Problem problem, Histograms stored, cnp.ndarray nodes, cnp.ndarray split_array,
    tuple categories, const cnp.intp_t[::1] firsts, cnp.ndarray children,
):
    """Do as `apply_splits` from histograms alone. The children of a regression get only counts."""
    cdef Split* splits = <Split*> data_of(split_array)
    cdef Test lists = shared_lists(categories, None)
    cdef Buffer scratch = Buffer(NULL, 0)
    cdef Py_ssize_t i
    try:
        for i in range(len(nodes)):
            if splits[i].n_children:
                split_histogram(
                    problem, stored, node_at(problem, data_of(nodes), i), &splits[i], &lists,
                    node_at(problem, data_of(children), firsts[i]), &scratch,
                )
    finally:
        free(scratch.data)
