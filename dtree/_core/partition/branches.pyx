"""The threshold of a chosen split, and the branch that each of the node's rows takes."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset

from dtree._core.batch cimport first_cell, index_at, test_of
from dtree._core.memory cimport prefetch, reserve
from dtree._core.numbers cimport smaller
from dtree._core.records cimport AT_BIN, AT_MISSING, AT_THRESHOLD, AT_ZERO, IS_MISSING, POSITION
from dtree._core.table.prepared cimport PreparedTable, code_at, count_bins
from dtree._core.tree.route cimport category_branch, midpoint
from dtree._core.vector.dispatch cimport loops

cdef enum:
    ROW_BLOCK = 1024
    ROWS_AHEAD = 48
    CELLS_PER_ROW = 8  # a part of a node has to pass over the whole node's cells


cdef double value_at(
    Problem problem, Batch batch, const Node* node, const Test* test, int32_t at, bint is_high,
    int32_t* bin,
) noexcept nogil:
    """Return the value that a scan named, and note its bin if the column is coded."""
    cdef Py_ssize_t place = -1 if test.n_terms else problem.layout.place_of[test.feature]
    cdef const int32_t* row = NULL
    cdef double value
    bin[0] = -1
    if at == AT_MISSING or at == AT_ZERO:
        return NAN if at == AT_MISSING else 0
    if at >= 0:
        row = batch.rows + node.start - node.first_position + at
    if place >= 0 and node.index_start >= 0 and problem.layout.index_of[test.feature] >= 0:
        place = -1 if row != NULL else place  # the index gives the branches, so no code is needed
    if place >= 0:
        bin[0] = AT_BIN - at if row == NULL else code_at(batch.table, row[0], place)
        place = problem.layout.bin_starts[place] + bin[0]
        if not problem.layout.is_mixed[place]:
            return problem.layout.bin_lows[place] if is_high else problem.layout.bin_highs[place]
    batch.table.matrix.tested_values(test, row, 1, &value)
    return value


cdef void place_threshold(
    Problem problem, Batch batch, const Node* node, Split* split, Test* test, int32_t* bins
) noexcept nogil:
    """Set the values on either side of a cut and its threshold, and note their two bins."""
    bins[0] = bins[1] = -1
    if split.n_categories:
        return
    if not problem.random_cuts and split.low_at != AT_THRESHOLD:
        split.low = value_at(problem, batch, node, test, split.low_at, False, &bins[0])
        split.high = value_at(problem, batch, node, test, split.high_at, True, &bins[1])
        split.threshold = midpoint(split.low, split.high)
    if split.high_at == AT_MISSING:
        split.threshold = INFINITY
    test.threshold = split.threshold


cdef void branch_by_index(
    const uint32_t* entries, Py_ssize_t n, const Split* split, int32_t* branches
) noexcept nogil:
    """A presorted index already says which rows are below the cut, without a look at X."""
    memset(branches, 0, 4 * n)
    while n and entries[n - 1] & IS_MISSING:
        n -= 1
        branches[entries[n] & POSITION] = split.missing_branch
    if split.high_at != AT_MISSING:
        while entries[n - 1] & POSITION != <uint32_t> split.low_at:
            n -= 1
            branches[entries[n] & POSITION] = 1


cdef void branch_by_codes(
    PreparedTable table, const int32_t* rows, Py_ssize_t n, const Test* test, int32_t last_left,
    int32_t* branches,
) noexcept nogil:
    cdef Py_ssize_t place = table.layout.place_of[test.feature], row_size = table.row_size, i
    cdef const char* column = table.codes + place * table.code_size
    cdef int32_t missing = count_bins(table.layout, place) - 1, to_missing = test.missing_branch - 1
    cdef bint is_narrow = table.code_size == 1
    for i in range(n):
        if i + ROWS_AHEAD < n:
            prefetch(column + rows[i + ROWS_AHEAD] * row_size)
        if is_narrow:
            branches[i] = (<const uint8_t*> column)[rows[i] * row_size]
        else:
            branches[i] = code_at(table, rows[i], place)
    for i in range(n):
        branches[i] = (branches[i] > last_left) + (to_missing & -<int32_t> (branches[i] == missing))


cdef int branch_by_values(
    Problem problem, Batch batch, const Node* node, Split* split, const Test* test, Buffer* scratch
) except -1 nogil:
    cdef int32_t* branches = batch.branches + node.start
    cdef double values[ROW_BLOCK]
    cdef Py_ssize_t n_codes = problem.layout.n_categories[test.feature] if test.n_levels else 0
    cdef Py_ssize_t start = 0, size, i
    cdef bint is_random = problem.random_cuts and n_codes == 0
    cdef int32_t* branch_of_code = NULL
    if 0 < n_codes < 8 * node.count:  # a table beats a search of the listed categories
        branch_of_code = <int32_t*> reserve(scratch, 4 * (n_codes + 1))
        branch_of_code[n_codes] = test.missing_branch
        for i in range(test.n_levels):  # every category that the node has is listed
            branch_of_code[test.level_codes[i]] = test.level_branches[i]
    if is_random:
        split.low, split.high = -INFINITY, INFINITY
    while start < node.count:
        size = min(node.count - start, ROW_BLOCK)
        batch.table.matrix.tested_values(test, batch.rows + node.start + start, size, values)
        if test.n_levels == 0:
            loops.cut_values(values, size, test.threshold, test.missing_branch, branches + start)
        for i in range(size if test.n_levels else 0):
            if branch_of_code == NULL:
                branches[start + i] = category_branch(test, values[i])
            else:
                branches[start + i] = branch_of_code[<int64_t> smaller(values[i], n_codes)]
        if is_random:  # no scan has seen the cut's neighbours
            loops.find_neighbours(values, size, test.threshold, &split.low, &split.high)
        start += size
    return 0


cdef bint branch_by_cells(
    Batch batch, const Node* node, const Split* split, int32_t* branches
) noexcept nogil:
    """Do as `branch_by_index` from sparse cells, and return whether those were few enough."""
    cdef Py_ssize_t first = first_cell(batch, node, split.feature), at, i
    cdef Py_ssize_t stop = first_cell(batch, node, split.feature + 1)
    cdef int32_t of_zero = split.threshold < 0, branch = 0, position
    if stop - first > CELLS_PER_ROW * node.count:
        return False
    for i in range(node.count):
        branches[i] = of_zero
    for i in range(first, stop):
        position = batch.cells[i] & POSITION
        at = position - node.first_position
        if split.low_at == AT_ZERO:
            branch = batch.cells[i] >> 32 & 1
        if 0 <= at < node.count:
            branches[at] = split.missing_branch if batch.cells[i] & IS_MISSING else branch
        branch |= position == split.low_at
    return True


cdef int assign_branches(
    Problem problem, Batch batch, const Node* node, Split* split, const Test* lists, Buffer* scratch
) except -1 nogil:
    """Place a split's threshold, and note the branch of each row of a node or of a part of one."""
    cdef Test test = test_of(split, lists)
    cdef int32_t bins[2]
    cdef Py_ssize_t index = -1 if split.n_terms else problem.layout.index_of[split.feature]
    cdef bint has_cells = batch.cells != NULL and problem.objective.has_sums and not (
        split.n_terms or split.n_categories or problem.random_cuts or split.low_at < AT_ZERO
    )
    place_threshold(problem, batch, node, split, &test, bins)
    if split.has_branches:
        return 0
    if index >= 0 and node.index_start >= 0:
        branch_by_index(
            index_at(batch, index, node), node.count, split, batch.branches + node.start
        )
    elif bins[0] >= 0 and bins[0] != bins[1]:  # the threshold divides no bin
        branch_by_codes(
            batch.table, batch.rows + node.start, node.count, &test, bins[0],
            batch.branches + node.start,
        )
    elif not (has_cells and branch_by_cells(batch, node, split, batch.branches + node.start)):
        branch_by_values(problem, batch, node, split, &test, scratch)
    return 0
