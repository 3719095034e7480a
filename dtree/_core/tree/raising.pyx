"""C4.5's error-based pruning with subtree raising, which sends the training rows down again.

From the leaves up, each subtree is compared with a single leaf and with its heaviest branch. If
that branch wins, it takes the node's place and is pruned again on all of the node's rows.

In place of recursion, a walk keeps a stack of frames, one for each node on the current path. All
frames keep their rows in one array. A frame has two spans of it: the rows that took its branch,
and those whose value was missing, which it shares with its siblings.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

from dtree._core.table.matrix cimport Matrix
from dtree._core.memory cimport Buffer
from dtree._core.tree.lists cimport TestReader, next_test, open_tests
from dtree._core.tree.pessimism cimport Confidence, leaf_errors
from dtree._core.tree.route cimport FRACTIONAL, STOP, Test, category_branch
from dtree._core.vector.dispatch cimport loops

cnp.import_array()


cdef enum:
    NONE = -1
    BLOCK = 256
    CURSOR_BITS = 21
    ROWS_BETWEEN_SIGNAL_CHECKS = 1 << 22

cdef enum:  # what a walk does
    PRUNE
    TRY_ALL  # estimate the errors of a subtree on the given rows
    TRY_ADDING  # add the given rows to the subtree's own; gives up if a row must be divided

cdef double GAVE_UP = -1
cdef double EQUAL_WEIGHT = 1e-6


cdef struct Item:  # a row, or a share of it
    double weight
    int32_t row  # in the matrix
    int32_t label  # with several outputs, the position of its labels


cdef struct LinkedNode:
    double weight
    double errors  # the estimate for its subtree
    double cut_low
    double cut_high
    int32_t count  # 0 until it has been pruned
    int32_t source  # the node of the old tree whose test it has; NONE for a leaf
    int32_t first_child
    int32_t next_sibling
    int32_t code  # its category in a split with a branch for each, else its branch
    int32_t has_fractions  # whether its subtree divides a row with a missing value


cdef struct Branch:
    double weight  # of its rows with a known value, if others have none
    Py_ssize_t start
    int32_t count
    int32_t node  # NONE for a category that has no leaf yet
    int32_t code


cdef struct Span:
    Py_ssize_t start
    Py_ssize_t count
    double share  # the factor on the weights of its rows


cdef struct Frame:
    Span spans[2]
    Py_ssize_t count
    Span missing  # the rows that its node divides among the branches
    Py_ssize_t top  # where unused rows start
    Py_ssize_t end  # and where they do for its children
    Py_ssize_t first_branch  # the one before it stands for missing values
    Py_ssize_t n_branches
    Py_ssize_t n_visited
    double known_weight
    int32_t node
    bint is_whole  # no row above was divided


cdef void* extend(Buffer* buffer, size_t size) except NULL nogil:
    """Return at least `size` bytes, which start with the old contents."""
    cdef void* data
    if size > buffer.size or buffer.data == NULL:
        data = realloc(buffer.data, size + size // 2 + 64)
        if data == NULL:
            with gil:
                raise MemoryError(f"could not allocate {size} bytes for subtree raising")
        buffer.data, buffer.size = data, size + size // 2 + 64
    return buffer.data


cdef inline double weight_of(const Item* items, Py_ssize_t n) noexcept nogil:
    cdef double lanes[4]
    cdef Py_ssize_t i, k
    memset(lanes, 0, sizeof(lanes))
    for i in range(n >> 2):  # separate sums need not wait for each other
        for k in range(4):
            lanes[k] += items[4 * i + k].weight
    for i in range(n & ~3, n):
        lanes[0] += items[i].weight
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


cdef inline void sort_by_branch(
    const Item* items, const int32_t* taken, Py_ssize_t n, double share, Branch* branches, Item* out
) noexcept nogil:
    """Copy a share of each row to its branch's `start`, and move that on."""
    cdef Py_ssize_t to, i
    cdef Item item
    for i in range(n):
        memcpy(&item, &items[i], sizeof(Item))
        to = branches[taken[i]].start
        branches[taken[i]].start = to + 1
        item.weight *= share
        memcpy(&out[to], &item, sizeof(Item))


cdef inline void sort_in_two(
    const Item* items, const int32_t* taken, Py_ssize_t n, double share, Branch* branches, Item* out
) noexcept nogil:
    """Do as `sort_by_branch` for two branches and few rows, with three cursors in one register."""
    cdef Py_ssize_t first = (branches - 1).start, to, i
    cdef uint64_t cursors = 0, one = 1, mask = (1 << CURSOR_BITS) - 1
    cdef unsigned int shift
    cdef Item item
    for i in range(2):
        cursors |= <uint64_t> (branches[i].start - first) << (i + 1) * CURSOR_BITS
    out += first
    for i in range(n):
        memcpy(&item, &items[i], sizeof(Item))
        shift = (taken[i] + 1) * CURSOR_BITS
        to = cursors >> shift & mask
        cursors += one << shift
        item.weight *= share
        memcpy(&out[to], &item, sizeof(Item))
    for i in range(3):
        (branches - 1)[i].start = first + (cursors >> i * CURSOR_BITS & mask)


cdef inline void count_rows(
    const int32_t* taken, Py_ssize_t n, Branch* branches, Py_ssize_t n_branches
) noexcept nogil:
    cdef int32_t n_missing = 0, balance = 0
    cdef Py_ssize_t i
    if n_branches > 2:
        for i in range(n):
            branches[taken[i]].count += 1
        return
    for i in range(n):
        n_missing += taken[i] < 0
        balance += taken[i]
    (branches - 1).count, branches[1].count = n_missing, balance + n_missing
    branches[0].count = n - n_missing - branches[1].count


@cython.final
cdef class Raiser:
    """A tree that can be changed in place, with its training rows. Weights are in cases."""

    cdef Matrix matrix
    cdef tuple test_arrays
    cdef const int32_t[:, ::1] labels
    cdef int32_t[::1] branch_of_category  # NONE between calls of `divide`
    cdef int32_t[::1] branch_taken
    cdef Confidence confidence
    cdef double margin, min_weight
    cdef Py_ssize_t n_nodes, n_outputs, n_classes, n_sums, rows_since_check
    cdef Buffer test_memory, node_memory, sum_memory, item_memory, branch_memory, frame_memory
    cdef Buffer spare_sums
    cdef Test* tests
    cdef LinkedNode* nodes
    cdef double* sums  # the class weights of each node
    cdef Item* items
    cdef Branch* branches
    cdef Frame* frames

    def __init__(
        self, tree, Matrix matrix, const int32_t[:, ::1] labels, Py_ssize_t max_categories,
        Confidence confidence, double margin, double min_weight,
    ):
        self.matrix, self.labels = matrix, labels
        self.confidence, self.margin, self.min_weight = confidence, margin, min_weight
        self.n_outputs, self.n_classes = tree.n_outputs, tree.max_n_classes
        self.n_sums = self.n_outputs * self.n_classes
        self.branch_of_category = np.full(max_categories, NONE, np.int32)
        self.branch_taken = np.empty(labels.shape[0], np.int32)
        extend(&self.spare_sums, self.n_sums * sizeof(double))
        self.tests = <Test*> extend(&self.test_memory, tree.node_count * sizeof(Test))
        cdef const Py_ssize_t[::1] n_children = tree.n_children
        cdef Py_ssize_t node, i, first
        cdef TestReader reader
        cdef Test test
        self.test_arrays = open_tests(&reader, tree)
        self.add_leaf(0)
        for node in range(n_children.shape[0]):
            if n_children[node] == 0:
                continue
            test = next_test(&reader, node)
            self.tests[node], first = test, self.n_nodes
            self.nodes[node].source, self.nodes[node].first_child = node, first
            for i in range(n_children[node]):
                self.add_leaf(i)
                if i:
                    self.nodes[first + i - 1].next_sibling = first + i
            if test.missing_branch == FRACTIONAL:
                for i in range(test.n_levels):
                    self.nodes[first + test.level_branches[i]].code = test.level_codes[i]

    def __dealloc__(self):
        free(self.test_memory.data)
        free(self.node_memory.data)
        free(self.sum_memory.data)
        free(self.item_memory.data)
        free(self.branch_memory.data)
        free(self.frame_memory.data)
        free(self.spare_sums.data)

    def prune(self, const int32_t[::1] rows, const double[::1] cases):
        """Prune on some rows of the matrix; return the nodes, their parents and class weights.

        The root's parent is -1, and that of a node that was cut loose is the number of nodes.
        """
        cdef Py_ssize_t i, child, n_rows = self.labels.shape[0]
        if not rows.shape[0] == cases.shape[0] == n_rows:
            raise ValueError("the rows, their weights and their labels differ in number")
        self.items = <Item*> extend(&self.item_memory, n_rows * sizeof(Item))
        self.frames = <Frame*> extend(&self.frame_memory, sizeof(Frame))
        for i in range(n_rows):
            self.items[i] = Item(cases[i], rows[i], i if self.n_outputs > 1 else self.labels[i, 0])
        memset(self.frames, 0, sizeof(Frame))
        self.frames.spans[0], self.frames.first_branch = Span(0, n_rows, 1), 1
        self.frames.count, self.frames.top, self.frames.is_whole = n_rows, n_rows, True
        with nogil:
            self.walk(0, PRUNE, INFINITY)
        cdef Py_ssize_t[::1] parent = np.full(self.n_nodes, self.n_nodes, np.intp)
        parent[0] = -1
        for i in range(self.n_nodes):
            child = NONE if self.nodes[i].source == NONE else self.nodes[i].first_child
            while child != NONE:
                parent[child], child = i, self.nodes[child].next_sibling
        return (
            np.array(<LinkedNode[:self.n_nodes]> self.nodes),
            parent.base,
            np.array(<double[:self.n_nodes, :self.n_sums]> self.sums),
        )

    cdef int32_t add_leaf(self, int32_t code) except -1 nogil:
        self.n_nodes += 1
        self.nodes = <LinkedNode*> extend(&self.node_memory, self.n_nodes * sizeof(LinkedNode))
        self.sums = <double*> extend(&self.sum_memory, self.n_nodes * self.n_sums * 8)
        self.nodes[self.n_nodes - 1] = LinkedNode(0, 0, 0, 0, 0, NONE, NONE, NONE, code, False)
        return self.n_nodes - 1

    cdef double errors_as_leaf(self, const double* sums, double weight) noexcept nogil:
        return leaf_errors(self.confidence, sums, weight, self.n_outputs, self.n_classes)

    cdef double weigh_leaf(self, const Frame* frame, int mode) noexcept nogil:
        """Return the errors of the frame's rows as one leaf, and if pruning, record them."""
        cdef LinkedNode* node = NULL if frame.node == NONE else &self.nodes[frame.node]
        cdef double* sums = <double*> self.spare_sums.data
        cdef double weight = 0
        cdef const Item* items
        cdef Span span
        cdef Py_ssize_t i, k, output
        if mode == PRUNE:
            sums = self.sums + frame.node * self.n_sums
        if mode == TRY_ADDING and node != NULL:
            memcpy(sums, self.sums + frame.node * self.n_sums, self.n_sums * 8)
        else:
            memset(sums, 0, self.n_sums * 8)
        for k in range(2):
            span = frame.spans[k]
            items = self.items + span.start
            for i in range(span.count if self.n_outputs == 1 else 0):
                sums[items[i].label] += items[i].weight * span.share
            for output in range(self.n_outputs if self.n_outputs > 1 else 0):
                for i in range(span.count):
                    sums[output * self.n_classes + self.labels[items[i].label, output]] += (
                        items[i].weight * span.share
                    )
        for i in range(self.n_classes):
            weight += sums[i]
        cdef double errors = self.errors_as_leaf(sums, weight)
        if mode == PRUNE:
            node.weight, node.count, node.errors = weight, frame.count, errors
            node.has_fractions = False
        elif not weight > self.min_weight:
            return INFINITY
        return errors

    cdef int add_branch(self, Frame* frame, int32_t node, int32_t code) except -1 nogil:
        cdef Py_ssize_t at = frame.first_branch + frame.n_branches
        self.branches = <Branch*> extend(&self.branch_memory, (at + 1) * sizeof(Branch))
        self.branches[at] = Branch(0, 0, 0, node, code)
        frame.n_branches += 1
        return 0

    cdef int route(self, Frame* frame, int mode) except -1 nogil:
        """List the node's branches and find each row's. A new category gets its own branch."""
        cdef LinkedNode* node = &self.nodes[frame.node]
        cdef const Test* test = &self.tests[node.source]
        cdef const Item* items
        cdef bint is_multiway = test.n_levels and test.missing_branch == FRACTIONAL
        cdef int32_t rows[BLOCK]
        cdef double values[BLOCK]
        cdef int32_t child = node.first_child
        cdef int32_t* taken
        cdef Py_ssize_t start = 0, size, i
        frame.n_branches = 0
        if mode == PRUNE:
            node.cut_low, node.cut_high = -INFINITY, INFINITY
        while child != NONE:
            if is_multiway:
                self.branch_of_category[self.nodes[child].code] = frame.n_branches
            self.add_branch(frame, child, self.nodes[child].code)
            child = self.nodes[child].next_sibling
        while start < frame.count:
            size, items = frame.spans[0].count - start, self.items + frame.spans[0].start + start
            if size <= 0:
                size, items = frame.count - start, self.items + frame.spans[1].start - size
            size = min(size, BLOCK)
            for i in range(size):
                rows[i] = items[i].row
            self.matrix.tested_values(test, rows, size, values)
            taken = &self.branch_taken[start]
            if test.n_levels == 0:
                loops.cut_values(values, size, test.threshold, test.missing_branch, taken)
            for i in range(size if test.n_levels else 0):
                taken[i] = category_branch(test, values[i])
                if taken[i] == STOP:
                    if self.branch_of_category[<int32_t> values[i]] == NONE:
                        self.branch_of_category[<int32_t> values[i]] = frame.n_branches
                        self.add_branch(frame, NONE, <int32_t> values[i])
                    taken[i] = self.branch_of_category[<int32_t> values[i]]
            if mode == PRUNE:
                loops.find_neighbours(values, size, test.threshold, &node.cut_low, &node.cut_high)
            start += size
        if is_multiway:
            for i in range(frame.first_branch, frame.first_branch + frame.n_branches):
                self.branch_of_category[self.branches[i].code] = NONE
        return 0

    cdef int divide(self, Frame* frame, int mode) except -1 nogil:
        """Put the frame's rows in order of branch."""
        self.route(frame, mode)
        self.items = <Item*> extend(&self.item_memory, (frame.top + frame.count) * sizeof(Item))
        cdef Branch* branches = self.branches + frame.first_branch
        cdef const int32_t* taken = &self.branch_taken[0]
        cdef Py_ssize_t start = frame.top, i
        cdef const Item* items
        cdef Span span
        branches[FRACTIONAL].count = 0
        count_rows(taken, frame.count, branches, frame.n_branches)
        for i in range(FRACTIONAL, frame.n_branches):
            branches[i].start, start = start, start + branches[i].count
        for i in range(2):
            span = frame.spans[i]
            items = self.items + span.start
            if frame.n_branches == 2 and frame.count >> CURSOR_BITS == 0:
                sort_in_two(items, taken, span.count, span.share, branches, self.items)
            else:
                sort_by_branch(items, taken, span.count, span.share, branches, self.items)
            taken += span.count
        start, frame.known_weight, frame.n_visited = frame.top, 0, 0
        frame.missing = Span(start, branches[FRACTIONAL].count, 1)
        frame.end = frame.top + frame.count
        if frame.spans[1].count == frame.missing.count == 0:  # so that depth takes no room
            start, frame.end = frame.spans[0].start, frame.top
            memcpy(self.items + start, self.items + frame.top, frame.count * sizeof(Item))
        start += frame.missing.count
        for i in range(frame.n_branches):
            branches[i].start, start = start, start + branches[i].count
            if frame.missing.count:
                branches[i].weight = weight_of(self.items + branches[i].start, branches[i].count)
                frame.known_weight += branches[i].weight
            if mode == PRUNE and branches[i].node == NONE:
                branches[i].node = self.add_leaf(branches[i].code)
                self.nodes[branches[i - 1].node].next_sibling = branches[i].node
        self.rows_since_check += frame.count
        if self.rows_since_check > ROWS_BETWEEN_SIGNAL_CHECKS:
            self.rows_since_check = 0
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef int push(self, Py_ssize_t depth, int32_t node, Span first, Span second) except -1 nogil:
        """Start a frame below the one at `depth`. Frames may move."""
        self.frames = <Frame*> extend(&self.frame_memory, (depth + 2) * sizeof(Frame))
        cdef const Frame* above = &self.frames[depth]
        cdef Frame* frame = <Frame*> memset(&self.frames[depth + 1], 0, sizeof(Frame))
        frame.spans[0], frame.spans[1], frame.count = first, second, first.count + second.count
        frame.top, frame.first_branch = above.end, above.first_branch + above.n_branches + 1
        frame.node, frame.is_whole = node, above.is_whole and above.missing.count == 0
        return 0

    cdef int push_branch(self, Py_ssize_t depth, Branch branch) except -1 nogil:
        cdef Span missing = self.frames[depth].missing
        missing.count *= branch.count > 0
        if missing.count:
            missing.share = branch.weight / self.frames[depth].known_weight
        return self.push(depth, branch.node, Span(branch.start, branch.count, 1), missing)

    cdef double errors_if_raised(self, Py_ssize_t depth, Branch heavy) except? -2 nogil:
        """Estimate the errors of a child's subtree on all the rows of the frame at `depth`."""
        cdef Frame above = self.frames[depth]
        cdef Py_ssize_t first = self.branches[above.first_branch].start
        cdef Py_ssize_t after = heavy.start + heavy.count
        cdef double errors, too_many = self.nodes[above.node].errors + self.margin
        if not (above.missing.count or self.nodes[heavy.node].has_fractions):
            self.push(
                depth, heavy.node, Span(first, heavy.start - first, 1),
                Span(after, first + above.count - after, 1),
            )
            errors = self.walk(depth + 1, TRY_ADDING, too_many)
            if errors != GAVE_UP:
                return errors
        self.push(depth, heavy.node, above.spans[0], above.spans[1])
        self.frames[depth + 1].top = above.top  # the branches' rows are no longer needed
        return self.walk(depth + 1, TRY_ALL, too_many)

    cdef bint prune_node(self, Py_ssize_t depth) except -1 nogil:
        """Keep a split whose children are pruned, make it a leaf, or raise its heaviest branch.

        Return whether the branch was raised.
        """
        cdef Frame frame = self.frames[depth]
        cdef LinkedNode* node = &self.nodes[frame.node]
        cdef double* sums = self.sums + frame.node * self.n_sums
        cdef Branch branch, heavy = self.branches[frame.first_branch]
        cdef LinkedNode* child
        cdef Py_ssize_t i, k
        cdef double lead, as_leaf, as_branch
        memset(sums, 0, self.n_sums * 8)
        node.weight, node.errors, node.count = 0, 0, frame.count
        node.has_fractions = frame.missing.count > 0
        for i in range(frame.first_branch, frame.first_branch + frame.n_branches):
            branch = self.branches[i]
            child = &self.nodes[branch.node]
            node.weight += child.weight
            node.errors += child.errors
            node.has_fractions |= child.has_fractions
            for k in range(self.n_sums):
                sums[k] += self.sums[branch.node * self.n_sums + k]
            lead = child.weight - self.nodes[heavy.node].weight
            if lead >= EQUAL_WEIGHT or (lead > -EQUAL_WEIGHT and branch.code > heavy.code):
                heavy = branch
        as_leaf = as_branch = self.errors_as_leaf(sums, node.weight)
        child = &self.nodes[heavy.node]
        if child.source != NONE:
            as_branch = self.errors_if_raised(depth, heavy)
        if as_leaf < min(node.errors, as_branch) + self.margin:
            node.source, node.errors, node.has_fractions = NONE, as_leaf, False
        elif as_branch < node.errors + self.margin:
            node.source, node.first_child, node.count = child.source, child.first_child, 0
            child.source = NONE
            return True
        return False

    cdef bint is_unchanged(self, const Frame* frame) noexcept nogil:
        """Whether a node was pruned on these very rows. Raising only ever adds to a node's rows."""
        cdef LinkedNode* node = &self.nodes[frame.node]
        if not frame.is_whole or node.count != frame.count:
            return False
        cdef double weight = weight_of(self.items + frame.spans[0].start, frame.count)
        return fabs(weight - node.weight) <= 1e-12 * weight

    cdef double walk(self, Py_ssize_t root, int mode, double too_many) except? -2 nogil:
        """Take the rows of the frame at `root` through its subtree. A trial returns the errors.

        A pruning walk starts a trial walk for each branch that it might raise. Trials do not nest.
        One stops at `too_many` errors, with which the branch could not be raised.
        """
        cdef Py_ssize_t depth = root
        cdef double errors = 0
        cdef Frame* frame
        while depth >= root and errors < too_many:
            frame = &self.frames[depth]
            if frame.n_branches == 0:  # it has just been pushed
                if frame.count == 0 and mode == PRUNE:
                    with gil:
                        raise ValueError(
                            "X and y must be the rows that the tree grew on, but none of them "
                            "reaches one of its nodes."
                        )
                elif frame.count == 0:
                    errors += self.nodes[frame.node].errors if mode == TRY_ADDING else INFINITY
                elif frame.node == NONE or self.nodes[frame.node].source == NONE:
                    errors += self.weigh_leaf(frame, mode)
                elif mode != PRUNE or not self.is_unchanged(frame):
                    self.divide(frame, mode)
                    if mode == TRY_ADDING and frame.missing.count:
                        return GAVE_UP
            if frame.n_visited < frame.n_branches:
                frame.n_visited += 1
                self.push_branch(depth, self.branches[frame.first_branch + frame.n_visited - 1])
                depth += 1
            elif mode == PRUNE and frame.n_branches and self.prune_node(depth):
                self.frames[depth].n_branches = self.frames[depth].n_visited = 0
            else:
                depth -= 1
        return errors
