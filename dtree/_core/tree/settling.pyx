"""A tree's tests on its training rows: the values around each cut, and its best place."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.numbers cimport larger, smaller
from dtree._core.table.matrix cimport Matrix
from dtree._core.table.sorting cimport Item, sort_items
from dtree._core.tree.lists cimport TestReader, next_test, open_tests
from dtree._core.tree.route cimport Test, branch_of, midpoint

cnp.import_array()


cdef struct Losses:  # of each row of the table in each leaf, times its weight
    const double* by_leaf  # for each class; or else the leaf's value
    Py_ssize_t n_classes
    const double* y
    const double* weights


cdef struct Links:
    Test* tests
    const cnp.intp_t* first_child
    const cnp.intp_t* n_children


cdef double loss_below(
    Matrix matrix, const Links* links, const Losses* losses, Py_ssize_t node, int32_t row
) noexcept nogil:
    cdef double value, weight = 1 if losses.weights == NULL else losses.weights[row]
    while links.n_children[node]:
        matrix.tested_values(&links.tests[node], &row, 1, &value)
        node = links.first_child[node] + branch_of(&links.tests[node], value)
    if losses.n_classes:
        return weight * losses.by_leaf[node * losses.n_classes + <Py_ssize_t> losses.y[row]]
    value = losses.by_leaf[node] - losses.y[row]
    return weight * value * value


cdef int move_threshold(
    Matrix matrix, const Links* links, const Losses* losses, Py_ssize_t node, const int32_t* rows,
    const double* values, Py_ssize_t n, double low, double high, Buffer* scratch,
) except -1 nogil:
    """Move a threshold within (low, high) if that lowers the loss under the same subtrees."""
    cdef Py_ssize_t first = links.first_child[node], n_near = 0, i
    cdef Test* test = &links.tests[node]
    cdef double total = 0, size = 0, present = 0, best = 0, best_value = low, change
    for i in range(n):
        n_near += (low < values[i]) & (values[i] < high)
    cdef Item* items = <Item*> reserve(scratch, (2 * n_near + 1) * sizeof(Item))
    n_near = 0
    for i in range(n):
        items[n_near] = Item(values[i], rows[i])
        n_near += (low < values[i]) & (values[i] < high)
    sort_items(items, items + n_near, n_near)
    for i in range(n_near):
        change = loss_below(matrix, links, losses, first, items[i].id)
        change -= loss_below(matrix, links, losses, first + 1, items[i].id)
        total, size = total + change, size + fabs(change)
        if items[i].value <= test.threshold:
            present = total
        if total < best and (i == n_near - 1 or items[i].value < items[i + 1].value):
            best, best_value = total, items[i].value
    if best < present - 1e-9 * size:
        test.threshold = best_value
    return 0


cdef void note_categories(
    const Test* test, const double* values, Py_ssize_t n, uint8_t* is_seen
) noexcept nogil:
    cdef Py_ssize_t low, high, middle, i
    for i in range(n):
        low, high = 0, test.n_levels - 1
        while low < high:
            middle = (low + high) // 2
            if test.level_codes[middle] < values[i]:
                low = middle + 1
            else:
                high = middle
        is_seen[low] |= test.level_codes[low] == values[i]


def settle(tree, Matrix matrix, cnp.ndarray row_array, leaf_losses, y, weights):
    """Send some int32 rows down a binary tree, and describe what each test meets.

    With `leaf_losses`, each threshold first moves between its `cut_low` and `cut_high`. Those hold
    a leaf's loss for each class, or its value. They, `y` and `weights` are float64, and the last
    two go by the rows of the matrix.

    Return the thresholds, halfway between the values on either side; those values; whether a node
    has missing values; and whether each listed category has rows.
    """
    cdef TestReader reader
    _kept = open_tests(&reader, tree)
    cdef Py_ssize_t n_nodes = tree.node_count, node, first, n, n_right, i
    cdef const cnp.intp_t[::1] first_child = tree.first_child, n_children = tree.n_children
    cdef const cnp.intp_t[::1] level_offsets = tree.level_offsets
    cdef double[::1] thresholds = tree.threshold.copy()
    cdef double[::1] lows = tree.cut_low.copy(), highs = tree.cut_high.copy()
    cdef uint8_t[::1] has_missing = np.zeros(n_nodes, np.uint8)
    cdef uint8_t[::1] is_seen = np.zeros(len(tree.level_codes), np.uint8)
    cdef cnp.intp_t[::1] starts = np.zeros(n_nodes, np.intp), counts = np.zeros(n_nodes, np.intp)
    cdef int32_t[::1] all_rows = row_array.copy(), right = np.empty_like(row_array)
    cdef double[::1] values = np.empty(len(row_array))
    test_array = np.empty(n_nodes * sizeof(Test), np.uint8)
    cdef Links links = Links(<Test*> data_of(test_array), &first_child[0], &n_children[0])
    cdef Losses losses = Losses(
        <const double*> data_of(leaf_losses),
        0 if leaf_losses is None or leaf_losses.ndim == 1 else leaf_losses.shape[1],
        <const double*> data_of(y),
        <const double*> data_of(weights),
    )
    cdef Buffer scratch = Buffer(NULL, 0)
    cdef int32_t* rows
    cdef Test test
    cdef double low, high, value
    cdef bint is_missing
    for node in range(n_nodes):
        if n_children[node]:
            links.tests[node] = next_test(&reader, node)
    counts[0] = len(row_array)
    try:
        with nogil:
            for node in range(n_nodes):
                if not n_children[node]:
                    continue
                rows, n, first = &all_rows[0] + starts[node], counts[node], first_child[node]
                matrix.tested_values(&links.tests[node], rows, n, &values[0])
                test = links.tests[node]
                if test.n_levels:
                    note_categories(&test, &values[0], n, &is_seen[level_offsets[node]])
                elif losses.by_leaf != NULL and test.threshold < INFINITY:
                    move_threshold(
                        matrix, &links, &losses, node, rows, &values[0], n, lows[node], highs[node],
                        &scratch,
                    )
                test, low, high, is_missing, n_right = links.tests[node], -INFINITY, INFINITY, 0, 0
                for i in range(n):
                    value = values[i]
                    low = larger(value if value <= test.threshold else -INFINITY, low)
                    high = smaller(value if value > test.threshold else INFINITY, high)
                    is_missing |= value != value
                    rows[i - n_right] = right[n_right] = rows[i]
                    n_right += branch_of(&test, value)
                memcpy(rows + n - n_right, &right[0], 4 * n_right)
                starts[first], counts[first] = starts[node], n - n_right
                starts[first + 1], counts[first + 1] = starts[node] + n - n_right, n_right
                has_missing[node] = is_missing
                if test.n_levels == 0:
                    # Unless a value is above the cut, it sets the missing ones apart.
                    i = 0
                    while i < n and not values[i] > test.threshold:
                        i += 1
                    lows[node], highs[node] = low, high if i < n else NAN
                    thresholds[node] = midpoint(low, high) if i < n else INFINITY
    finally:
        free(scratch.data)
    masks = has_missing.base.view(bool), is_seen.base.view(bool)
    return thresholds.base, lows.base, highs.base, *masks
