"""Rows through a finished tree."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from dtree._core.memory cimport Buffer, data_of, reserve
from dtree._core.table.matrix cimport FLOAT32, FLOAT64, Matrix
from dtree._core.tree.lists cimport TestReader, next_test, open_tests, private_copy
from dtree._core.tree.route cimport FRACTIONAL, OBLIQUE, Test, branch_of, ordered_branch, term_value
from dtree._core.tree.staging cimport CELLS_PER_NOTE, GROUP, SPARE_CELLS, Stage, stage_row
from dtree._core.tree.stepping cimport (
    FLAG_BITS, HAS_TABLE, IS_SPLIT, MISSING_GOES_RIGHT, NEEDS_FULL_TEST, ROWS_IN_FLIGHT, MovingRows,
    Lookup, Scattered, PackedNode, cell_t, take_step,
)

cnp.import_array()

CORRUPT_SPARSE = "X is a corrupt sparse matrix: its indices do not fit its shape and data."

cdef enum:
    SPARSE_ROWS_IN_FLIGHT = 12  # more would not stay in the cache
    MAX_STAGED_COLUMNS = 128  # of dense rows
    # Lookup tables take at most this many bytes, and this many more for each listed category.
    TABLE_BYTES = 1 << 24
    TABLE_BYTES_PER_CATEGORY = 8
    STEPS_BETWEEN_CHECKS = 4
    CACHE_LINE = 64
    SHALLOW = 12  # up to this depth, rows that arrive early are not worth setting aside


cdef struct Detail:
    double share
    int32_t first_child
    int32_t n_children
    int32_t test


cdef struct Part:  # a row, or a share of it, at a node
    double share
    Py_ssize_t node


@cython.final
cdef class Router:
    """The tests of a tree, checked and packed."""

    cdef readonly bint is_fractional
    cdef readonly tuple tested_columns
    cdef Py_ssize_t n_nodes, n_features, depth, stride
    cdef bint has_full_tests
    cdef Buffer steps_memory, staged_steps_memory, details_memory, tests_memory
    cdef Buffer lookups_memory, branches_memory
    cdef PackedNode* steps
    cdef PackedNode* staged_steps  # with each column's position in `tested`, once that is needed
    cdef Lookup* lookups  # null if no node has a table
    cdef uint8_t* branches
    cdef Detail* details
    cdef Test* tests
    cdef object lists
    cdef const int32_t[::1] tested
    cdef int32_t[::1] cell_of  # see staging.pxd

    def __init__(self, tree):
        cdef Py_ssize_t n = len(tree.n_children), node, child, next_child = 1
        cdef const cnp.intp_t[::1] n_children = private_copy(tree.n_children, cnp.NPY_INTP, n)
        cdef const double[::1] weight = private_copy(
            tree.weighted_n_node_samples, cnp.NPY_DOUBLE, n
        )
        cdef TestReader reader
        by_node, self.lists = open_tests(&reader, tree)
        cdef Py_ssize_t codes_left = len(self.lists[0]), terms_left = len(self.lists[2])
        self.n_nodes, self.n_features = n, tree.n_features
        if not (0 < n < 1 << 31 and 0 < self.n_features < 1 << (32 - FLAG_BITS)):
            raise ValueError("the tree's size is out of range")
        self.steps = <PackedNode*> reserve(&self.steps_memory, n * sizeof(PackedNode))
        self.details = <Detail*> reserve(&self.details_memory, n * sizeof(Detail))
        self.tests = <Test*> reserve(&self.tests_memory, (n // 2 + 1) * sizeof(Test))
        cdef Test test
        cdef int32_t n_tests = 0, next_depth = 1
        cdef PackedNode* step
        self.details[0].share = 1
        for node in range(n):
            if not (
                node < next_child
                and 0 <= n_children[node] <= n - next_child
                and n_children[node] != 1
                and 0 <= reader.n_levels[node] <= (codes_left if n_children[node] else 0)
                and 0 <= reader.n_terms[node] <= (terms_left if n_children[node] else 0)
            ):
                raise ValueError(f"the tree's links are broken at node {node}")
            if node == next_depth:
                self.depth, next_depth = self.depth + 1, next_child
            self.details[node].first_child = next_child
            self.details[node].n_children = n_children[node]
            step = &self.steps[node]
            step[0] = PackedNode(INFINITY, 0, node)
            if n_children[node] == 0:
                continue
            test = next_test(&reader, node)
            if not (
                test.feature == reader.features[node]
                and test.missing_branch == reader.missing_branches[node]
                and self.accept(&test, n_children[node])
            ):
                raise ValueError(f"the tree's test at node {node} is out of range")
            if test.n_levels or test.n_terms or test.missing_branch == FRACTIONAL:
                step.code = IS_SPLIT | NEEDS_FULL_TEST
                self.tests[n_tests], self.details[node].test = test, n_tests
                n_tests += 1
            else:
                step.threshold, step.next_node = test.threshold, next_child
                step.code = <uint32_t> test.feature << FLAG_BITS | IS_SPLIT | test.missing_branch
            self.is_fractional |= test.missing_branch == FRACTIONAL
            for child in range(next_child, next_child + n_children[node]):
                self.details[child].share = weight[child] / weight[node]
            next_child += n_children[node]
            codes_left -= test.n_levels
            terms_left -= test.n_terms
        tested = np.concatenate([by_node[1][n_children.base > 0], self.lists[2]])
        self.tested_columns = tuple(sorted(set(tested.tolist()) - {OBLIQUE}))
        self.tested = np.array(self.tested_columns, np.int32)
        if len(self.lists[0]):
            n_tests -= self.make_tables(TABLE_BYTES + TABLE_BYTES_PER_CATEGORY * len(self.lists[0]))
        self.has_full_tests = n_tests > 0
        self.stride = 1 if n_tests else SHALLOW if self.depth <= SHALLOW else STEPS_BETWEEN_CHECKS

    def __dealloc__(self):
        free(self.steps_memory.data)
        free(self.staged_steps_memory.data)
        free(self.details_memory.data)
        free(self.tests_memory.data)
        free(self.lookups_memory.data)
        free(self.branches_memory.data)

    cdef Py_ssize_t make_tables(self, Py_ssize_t most_bytes) except -1:
        """Give categorical nodes lookup tables, from the root down, and return how many got one."""
        reserve(&self.lookups_memory, self.n_nodes * sizeof(Lookup))
        cdef Lookup* lookups = <Lookup*> self.lookups_memory.data
        cdef Py_ssize_t size = 1, n_tables = 0, node, limit, i
        cdef const Test* test
        cdef uint8_t* table
        for node in range(self.n_nodes):
            lookups[node] = Lookup(0, 0)
            if not self.steps[node].code & NEEDS_FULL_TEST or self.details[node].n_children > 256:
                continue
            test = &self.tests[self.details[node].test]
            if test.n_levels and test.missing_branch != FRACTIONAL:
                limit = <Py_ssize_t> test.level_codes[test.n_levels - 1] + 1
                if 0 < limit and size + limit + 1 <= min(most_bytes, 1 << 30):
                    lookups[node] = Lookup(size, limit)
                    size, n_tables = size + limit + 1, n_tables + 1
        self.branches = <uint8_t*> reserve(&self.branches_memory, size)
        self.branches[0] = 0
        for node in range(self.n_nodes):
            if limit := lookups[node].limit:
                test = &self.tests[self.details[node].test]
                table = self.branches + lookups[node].offset
                memset(table, test.missing_branch, limit + 1)
                for i in range(test.n_levels):
                    if 0 <= test.level_codes[i] < limit:
                        table[test.level_codes[i]] = test.level_branches[i]
                self.steps[node].code = <uint32_t> test.feature << FLAG_BITS | IS_SPLIT | HAS_TABLE
                self.steps[node].next_node = self.details[node].first_child
        self.lookups = lookups if n_tables else NULL
        return n_tables

    cdef int prepare_staging(self) except -1:
        """Make the steps for rows whose tested columns have been copied side by side."""
        cdef Py_ssize_t node, place
        cdef uint32_t code
        if self.staged_steps != NULL:
            return 0
        cdef int32_t[::1] cell_of = np.zeros(self.n_features, np.int32)
        if self.staged_steps != NULL:  # NumPy may have let another thread do it
            return 0
        for place in range(self.tested.shape[0]):
            cell_of[self.tested[place]] = SPARE_CELLS + place
        cdef PackedNode* steps = <PackedNode*> reserve(
            &self.staged_steps_memory, self.n_nodes * sizeof(PackedNode)
        )
        memcpy(steps, self.steps, self.n_nodes * sizeof(PackedNode))
        for node in range(self.n_nodes):
            code = steps[node].code
            if code & IS_SPLIT and not code & NEEDS_FULL_TEST:
                place = cell_of[code >> FLAG_BITS] - SPARE_CELLS
                steps[node].code = place << FLAG_BITS | code & ((1 << FLAG_BITS) - 1)
        self.cell_of, self.staged_steps = cell_of, steps
        return 0

    cdef bint accept(self, const Test* test, Py_ssize_t n_children) noexcept:
        """Check that a test names only columns and branches that exist."""
        cdef Py_ssize_t i
        if not FRACTIONAL <= test.missing_branch < n_children:
            return False
        if test.n_levels == 0 and n_children != 2:
            return False
        for i in range(test.n_levels):
            if not 0 <= test.level_branches[i] < n_children:
                return False
        if test.n_terms:
            for i in range(test.n_terms):
                if not 0 <= test.term_features[i] < self.n_features:
                    return False
            return test.feature == OBLIQUE and test.n_levels == 0
        return 0 <= test.feature < self.n_features

    cdef int check(self, Matrix matrix) except -1:
        if matrix.n_columns != self.n_features:
            raise ValueError(f"X has {matrix.n_columns} columns; the tree has {self.n_features}")
        return 0

    cdef inline int32_t branch(self, Matrix matrix, Py_ssize_t node, int32_t row) noexcept nogil:
        cdef PackedNode* step = &self.steps[node]
        cdef const Test* test
        cdef double value
        if not step.code & (NEEDS_FULL_TEST | HAS_TABLE):
            value = matrix.value(row, step.code >> FLAG_BITS)
            return ordered_branch(value, step.threshold, step.code & MISSING_GOES_RIGHT)
        test = &self.tests[self.details[node].test]
        if test.n_terms:
            matrix.tested_values(test, &row, 1, &value)
        else:
            value = matrix.value(row, test.feature)
        return branch_of(test, value)

    cdef inline double staged_value(
        self, const MovingRows* block, Py_ssize_t i, Py_ssize_t column
    ) noexcept nogil:
        cdef Py_ssize_t place = self.cell_of[column] - SPARE_CELLS
        cdef const char* cell = block.cells[i] + place * block.column_stride
        return (<const float*> cell)[0] if block.column_stride == 4 else (<const double*> cell)[0]

    cdef inline int32_t staged_branch(
        self, const MovingRows* block, Py_ssize_t i, Py_ssize_t node
    ) noexcept nogil:
        cdef const Test* test = &self.tests[self.details[node].test]
        cdef Py_ssize_t term
        cdef double total = 0
        if test.n_terms == 0:
            return branch_of(test, self.staged_value(block, i, test.feature))
        for term in range(test.n_terms):
            total += term_value(test, term, self.staged_value(block, i, test.term_features[term]))
        return branch_of(test, total)

    cdef inline bint take_full_tests(
        self, Matrix matrix, const MovingRows* block, Py_ssize_t i, uint32_t* node
    ) noexcept nogil:
        """Move a row past the nodes that need the full test; return whether it goes on."""
        cdef int32_t branch
        while self.steps[node[0]].code & NEEDS_FULL_TEST:
            if block.is_staged:
                branch = self.staged_branch(block, i, node[0])
            else:
                branch = self.branch(matrix, node[0], block.rows[i])
            if branch < 0:
                return False
            node[0] = self.details[node[0]].first_child + branch
        return (self.steps[node[0]].code & IS_SPLIT) != 0

    def descend(self, Matrix matrix, cnp.ndarray nodes, Py_ssize_t start, Py_ssize_t stop):
        """Write into ``nodes[start:stop]`` the last node that each row reaches whole.

        Sparse rows may be `Table.unchecked_values`: they are checked here, and need no order.
        """
        self.check(matrix)
        cdef cnp.intp_t* out = <cnp.intp_t*> data_of(nodes)
        cdef int dtype = matrix.first.dtype if matrix.is_array else -1
        cdef Py_ssize_t size, row_stride = matrix.first.stride
        cdef const char* cells
        if matrix.is_sparse:
            self.descend_sparse(matrix, out, start, stop)
            return
        # Converting a block of each tested column beats choosing a dtype at every step.
        if dtype != FLOAT32 and dtype != FLOAT64 and self.tested.shape[0] <= MAX_STAGED_COLUMNS:
            self.descend_staged(matrix, out, start, stop)
            return
        cdef MovingRows block
        block.is_staged, block.row_stride = False, row_stride
        block.column_stride = matrix.column_stride
        with nogil:
            while start < stop:
                size = min(stop - start, ROWS_IN_FLIGHT)
                cells = matrix.first.data + start * row_stride
                if dtype == FLOAT32:
                    descend_block(self, matrix, &block, <const float*> cells, start, size, out)
                elif dtype == FLOAT64:
                    descend_block(self, matrix, &block, <const double*> cells, start, size, out)
                else:
                    block.row_stride = block.column_stride = 0
                    descend_block(self, matrix, &block, <const Scattered*> NULL, start, size, out)
                start += size

    cdef int descend_staged(
        self, Matrix matrix, cnp.intp_t* out, Py_ssize_t start, Py_ssize_t stop
    ) except -1:
        """Descend by blocks of rows, first converting their tested columns to doubles."""
        self.prepare_staging()
        cdef Py_ssize_t height = min(ROWS_IN_FLIGHT, stop - start), size, place
        stage = np.zeros((self.tested.shape[0] + 1) * height)
        cdef double* cells = <double*> data_of(stage)
        cdef MovingRows block
        block.is_staged, block.row_stride, block.column_stride = True, 8, 8 * height
        with nogil:
            while start < stop:
                size = min(stop - start, height)
                for place in range(self.tested.shape[0]):
                    matrix.read(self.tested[place], start, size, cells + place * height)
                descend_block(self, matrix, &block, cells, start, size, out)
                start += size
        return 0

    cdef int descend_sparse(
        self, Matrix matrix, cnp.intp_t* out, Py_ssize_t start, Py_ssize_t stop
    ) except -1:
        """Descend a few sparse rows at a time, each written out in its tested columns."""
        self.prepare_staging()
        cdef Py_ssize_t item_size = 4 if matrix.first.dtype == FLOAT32 else 8, i
        # An odd width keeps the rows from competing for the same lines of the cache.
        cdef Py_ssize_t width = SPARE_CELLS + self.tested.shape[0] | 1
        cdef Py_ssize_t n_stored = len(matrix.owner[0]), n_notes = width // CELLS_PER_NOTE + GROUP
        cdef Stage stages[SPARSE_ROWS_IN_FLIGHT]
        cdef MovingRows block
        cdef bint sound
        block.size, block.column_stride = min(SPARSE_ROWS_IN_FLIGHT, stop - start), item_size
        block.is_staged, block.steps = True, self.staged_steps
        block.lookups, block.branches = self.lookups, self.branches
        memory = np.zeros(block.size * width * item_size // 8 + 1)
        notes = np.empty(block.size * n_notes, np.int32)
        for i in range(block.size):
            stages[i].cells = <char*> data_of(memory) + i * width * item_size
            stages[i].written, stages[i].n_written = <int32_t*> data_of(notes) + i * n_notes, 0
            stages[i].width, stages[i].item_size = width, item_size
        with nogil:
            sound = stream_rows(self, matrix, &block, stages, n_stored, start, stop, out)
        if not sound:
            raise ValueError(CORRUPT_SPARSE)
        return 0

    cdef Py_ssize_t route_parts(
        self, Matrix matrix, int32_t row, Py_ssize_t node, Part* parts
    ) noexcept nogil:
        """List the last node and the share of each of a row's parts, and return their number.

        The end of `parts` serves as the stack of those that are still on their way down.
        """
        cdef Py_ssize_t n_arrived = 0, waiting = self.n_nodes, child, first
        cdef Part part = Part(1.0, node)
        cdef int32_t branch
        while True:
            if self.details[part.node].n_children == 0:
                parts[n_arrived] = part
                n_arrived += 1
            else:
                branch = self.branch(matrix, part.node, row)
                first = self.details[part.node].first_child
                if branch >= 0:
                    part.node = first + branch
                    continue
                if branch == FRACTIONAL:
                    child = first + self.details[part.node].n_children
                    while child > first:
                        child -= 1
                        waiting -= 1
                        parts[waiting] = Part(part.share * self.details[child].share, child)
                else:
                    parts[n_arrived] = part
                    n_arrived += 1
            if waiting == self.n_nodes:
                return n_arrived
            part = parts[waiting]
            waiting += 1

    cdef Part* parts_for(self, Matrix matrix, rows, starts, Buffer* memory) except NULL:
        self.check(matrix)
        if len(rows) != len(starts):
            raise ValueError("every row needs one node to start from")
        return <Part*> reserve(memory, self.n_nodes * sizeof(Part))

    def spread(
        self, Matrix matrix, const cnp.intp_t[::1] rows, const cnp.intp_t[::1] starts,
        Py_ssize_t enough,
    ):
        """Send rows down until `enough` fractional instances have reached their last node.

        Return the number of rows sent, and each instance's row, node and share.
        """
        cdef Py_ssize_t n_sent = 0, filled = 0, i, room = enough + self.n_nodes
        cdef cnp.intp_t[::1] end_rows = np.empty(room, np.intp), end_nodes = np.empty(room, np.intp)
        cdef double[::1] end_shares = np.empty(room)
        cdef Buffer memory = Buffer(NULL, 0)
        cdef Part* parts = self.parts_for(matrix, rows, starts, &memory)
        with nogil:
            while n_sent < rows.shape[0] and filled < enough:
                for i in range(self.route_parts(matrix, rows[n_sent], starts[n_sent], parts)):
                    end_rows[filled] = rows[n_sent]
                    end_nodes[filled], end_shares[filled] = parts[i].node, parts[i].share
                    filled += 1
                n_sent += 1
        free(memory.data)
        return n_sent, end_rows.base[:filled], end_nodes.base[:filled], end_shares.base[:filled]

    def add_values(
        self, Matrix matrix, const cnp.intp_t[::1] rows, const cnp.intp_t[::1] starts,
        const double[:, ::1] node_values, double[:, ::1] out,
    ):
        """Add to each row of `out` the share-weighted values of the nodes where that row ends."""
        if node_values.shape[0] != self.n_nodes or node_values.shape[1] != out.shape[1]:
            raise ValueError("the tree's arrays differ in length")
        cdef Py_ssize_t i, end, k
        cdef Buffer memory = Buffer(NULL, 0)
        cdef Part* parts = self.parts_for(matrix, rows, starts, &memory)
        with nogil:
            for i in range(rows.shape[0]):
                for end in range(self.route_parts(matrix, rows[i], starts[i], parts)):
                    for k in range(out.shape[1]):
                        out[i, k] += parts[end].share * node_values[parts[end].node, k]
        free(memory.data)


cdef void descend_block(
    Router router, Matrix matrix, MovingRows* block, const cell_t* cells, Py_ssize_t start,
    Py_ssize_t size, cnp.intp_t* out,
) noexcept nogil:
    cdef uint32_t buffers[2][ROWS_IN_FLIGHT]
    cdef uint32_t* nodes = buffers[0]
    cdef uint32_t* spare = buffers[1]
    cdef const PackedNode* steps = router.steps
    cdef Py_ssize_t row_stride = block.row_stride, n_steps = 0, n_lines = 0, fetch, kept, i
    cdef bint has_missing = False
    # The first few steps each fetch a cache line of every short, contiguous row of the next block.
    if 0 < block.column_stride < row_stride <= 4 * CACHE_LINE and not block.is_staged:
        if start + 2 * size <= matrix.n_rows:
            n_lines = (row_stride + CACHE_LINE - 1) // CACHE_LINE
    block.steps = router.staged_steps if block.is_staged else router.steps
    block.size, block.lookups, block.branches = size, router.lookups, router.branches
    for i in range(size):
        block.rows[i], block.cells[i], nodes[i] = start + i, <const char*> cells + i * row_stride, 0
    while block.size:
        fetch = size * row_stride + n_steps * CACHE_LINE if n_steps < n_lines else 0
        if router.lookups != NULL:
            take_step(matrix, block, cells, nodes, spare, 0, True, True)
        elif has_missing or not take_step(
            matrix, block, cells, nodes, spare, fetch, False, False
        ):
            has_missing = take_step(matrix, block, cells, nodes, spare, 0, True, False)
        nodes, spare = spare, nodes
        n_steps += 1
        if n_steps % router.stride and n_steps < router.depth:
            continue
        kept = 0
        for i in range(block.size if router.has_full_tests else 0):
            spare[i] = router.take_full_tests(matrix, block, i, &nodes[i])
        for i in range(block.size):
            out[block.rows[i]] = nodes[i]
        if n_steps >= router.depth:
            return
        for i in range(block.size):
            block.rows[kept], block.cells[kept] = block.rows[i], block.cells[i]
            nodes[kept] = nodes[i]
            if router.has_full_tests:
                kept += spare[i]
            else:
                kept += (steps[nodes[i]].code & IS_SPLIT) != 0
        block.size = kept


cdef bint stream_rows(
    Router router, Matrix matrix, MovingRows* block, Stage* stages, Py_ssize_t n_stored,
    Py_ssize_t start, Py_ssize_t stop, cnp.intp_t* out,
) noexcept nogil:
    """Descend sparse rows, and return whether their indices are sound.

    A row that arrives gives its place to the next at once, because trees of sparse data are
    lopsided: a whole block would mostly wait for its deepest row.
    """
    cdef uint32_t nodes[SPARSE_ROWS_IN_FLIGHT]
    cdef Py_ssize_t n_steps = min(router.stride, router.depth), i, _
    cdef bint has_tables = block.lookups != NULL
    for i in range(block.size):
        block.rows[i], block.cells[i] = -1, stages[i].cells + SPARE_CELLS * block.column_stride
    while block.size:
        for i in range(block.size - 1, -1, -1):
            if block.rows[i] >= 0:
                if router.has_full_tests:
                    if router.take_full_tests(matrix, block, i, &nodes[i]):
                        continue
                elif block.steps[nodes[i]].code & IS_SPLIT:
                    continue
                out[block.rows[i]] = nodes[i]
            if start < stop:
                if not stage_row(&stages[i], &router.cell_of[0], matrix, n_stored, start):
                    return False
                block.rows[i], nodes[i] = start, 0
                start += 1
            else:
                block.size -= 1
                block.rows[i], block.cells[i] = block.rows[block.size], block.cells[block.size]
                nodes[i] = nodes[block.size]
        for _ in range(n_steps):
            if block.column_stride == 4:
                take_step(matrix, block, <const float*> NULL, nodes, nodes, 0, True, has_tables)
            else:
                take_step(matrix, block, <const double*> NULL, nodes, nodes, 0, True, has_tables)
    return True
