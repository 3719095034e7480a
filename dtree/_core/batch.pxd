from libc.stdint cimport int32_t, uint32_t, uint64_t

from dtree._core.objective.base cimport Parent
from dtree._core.problem cimport Problem, count_sums
from dtree._core.records cimport Node, Split, stats_of
from dtree._core.table.prepared cimport PreparedTable
from dtree._core.tree.lists cimport pass_items
from dtree._core.tree.route cimport Test


cdef class Batch:
    cdef readonly PreparedTable table
    cdef readonly Py_ssize_t size, n_indices
    cdef readonly object row_array, label_array, target_array, weight_array
    cdef readonly object index_array, cell_array
    cdef object branch_array, place_array
    cdef Batch spare
    cdef bint owns_rows
    cdef Py_ssize_t n_indexed_rows
    cdef int32_t* rows
    cdef int32_t* labels  # numbered among the classes that the row's node has
    cdef double* targets
    cdef double* weights
    cdef int32_t* branches
    cdef uint32_t* places  # where each row went in its child
    cdef uint32_t* indices  # where gain needs the targets in order, the last ones order those
    cdef uint64_t* cells


cdef inline uint32_t* index_at(Batch batch, Py_ssize_t number, const Node* node) noexcept nogil:
    return batch.indices + node.index_start + number * node.index_stride


cdef inline Py_ssize_t first_cell(Batch batch, const Node* node, Py_ssize_t column) noexcept nogil:
    """Return a node's first sparse cell in this column or a later one."""
    cdef Py_ssize_t low = node.cell_start, high = low + node.cell_count, middle
    while low < high:
        middle = (low + high) >> 1
        if <Py_ssize_t> (batch.cells[middle] >> 33) < column:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void point_at_rows(
    Problem problem, Batch batch, const Node* node, Parent* parent
) noexcept nogil:
    """Give `parent` a node's rows, which is all that filling a histogram needs."""
    cdef Py_ssize_t n_outputs = problem.n_outputs
    parent.n_outputs, parent.n_sums = n_outputs, count_sums(problem, node)
    parent.n_rows, parent.centres = node.count, stats_of(node)
    parent.labels = NULL if batch.labels == NULL else batch.labels + node.start * n_outputs
    parent.targets = NULL if batch.targets == NULL else batch.targets + node.start * n_outputs
    parent.weights = NULL if batch.weights == NULL else batch.weights + node.start
    parent.is_weighted = batch.weights != NULL
    if batch.n_indices and not problem.objective.has_sums:
        parent.target_order = index_at(batch, batch.n_indices - n_outputs, node)
        parent.order_stride = node.index_stride


cdef inline Test test_of(const Split* split, const Test* lists) noexcept nogil:
    cdef Test test = lists[0]
    test.threshold, test.feature = split.threshold, split.feature
    test.missing_branch = split.missing_branch
    test.n_levels, test.n_terms = split.n_categories, split.n_terms
    pass_items(
        &test, split.category_start * (test.n_levels > 0), split.term_start * (test.n_terms > 0)
    )
    return test
