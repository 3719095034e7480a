"""Fits a node's test again, to the rows whose loss depends on the branch that they take."""

cimport cython
from libc.math cimport INFINITY, fabs, pow
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from dtree._core.memory cimport Buffer, reserve
from dtree._core.numbers cimport larger, next_random, smaller
from dtree._core.oblique.design cimport TIE, Design, NodeRows
from dtree._core.oblique.directions cimport DirectionFitter
from dtree._core.oblique.soft cimport MAX_PARTS, SoftTest, SoftTree, to_second_shares
from dtree._core.tree.route cimport OBLIQUE, Test

cdef enum:
    BLOCK = 2048  # rows that go down a subtree together
    HEIGHT = 32

# A test with more levels below it stays as it is, or a long chain would cost its length squared.
MAX_HEIGHT = HEIGHT

# A band is this part of the rows' median distance from the threshold. Past `WIDE_BAND_CASES` it
# narrows as the cases to the power `NARROWING`, because more rows need less smoothing.
cdef double BAND_SHARE = 0.45
cdef double WIDE_BAND_CASES = 300
cdef double NARROWING = -0.1
cdef double LEAST_BAND = 1e-300  # Its reciprocal must be finite.
# The bands regularise too, so the ridge is less than in growth. A test that chooses among more
# columns overfits more, so the factor on growth's ridge rises with them, to 1 at 128 columns.
cdef double LEAST_RIDGE_FACTOR = 0.23
cdef double RIDGE_FACTOR_PER_COLUMN = 0.006
cdef double CASES_PER_TERM = 0.03  # what each added term must save
cdef double LEAST_SAVING = 1e-12  # Losses are at most about 1, so less than this is rounding.


cdef struct Parts:  # rows, or shares of them
    int32_t* rows
    double* shares
    Py_ssize_t count


cdef struct Run:  # of parts on their way down a subtree
    Py_ssize_t node
    Py_ssize_t start
    Py_ssize_t count


cdef struct Gains:
    double soft  # with the rows near the threshold divided
    double hard  # with every part on its own side
    double tie  # A gain of less is rounding.


cdef double weighted_median(double* values, double* weights, Py_ssize_t n) noexcept nogil:
    """Return the least value with half of the weight up to it. Both arrays are overwritten."""
    cdef double wanted = 0, pivot = 0, below, equal
    cdef Py_ssize_t i, kept
    cdef uint64_t state = 0
    cdef bint is_below
    for i in range(n):
        wanted += weights[i]
    wanted *= 0.5 - TIE  # An exact half must not depend on rounding.
    while n:
        pivot, below, equal = values[next_random(&state) % n], 0, 0
        for i in range(n):
            below += weights[i] * (values[i] < pivot)
            equal += weights[i] * (values[i] == pivot)
        is_below, kept = below >= wanted, 0
        if not is_below:
            wanted -= below + equal
            if wanted <= 0:
                break
        for i in range(n):
            values[kept], weights[kept] = values[i], weights[i]
            kept += values[i] < pivot if is_below else values[i] > pivot
        n = kept
    return pivot


@cython.final
cdef class Refitter:
    """Visits nodes of a `SoftTree` on one thread. The design has a class for each branch."""

    cdef SoftTree tree
    cdef Design design
    cdef DirectionFitter fitter
    cdef Buffer memory
    cdef Test room  # for the terms of a new test

    # One entry for each part at the node.
    cdef double* savings  # of loss, if the part takes the second branch and not the first
    cdef double* new_shares  # of the second branch, under a new test
    cdef double* distances
    cdef double* weights
    cdef int32_t* rows
    cdef int32_t* labels

    # A block of parts on its way down, and the position at the node that each came from.
    cdef Parts stack
    cdef int32_t* origins
    cdef double* second_shares
    cdef int32_t* second_origins

    def __init__(self, SoftTree tree, Design design):
        self.tree, self.design, self.fitter = tree, design, DirectionFitter(design)
        self.room.term_features = <int32_t*> design.allocate(design.max_width)
        self.room.term_weights = design.allocate(design.max_width)
        self.room.term_fills = design.allocate(design.max_width)
        cdef Py_ssize_t size = BLOCK * MAX_PARTS
        self.stack = Parts(<int32_t*> design.allocate(size), design.allocate(size), 0)
        self.origins, self.second_shares = <int32_t*> design.allocate(size), design.allocate(size)
        self.second_origins = <int32_t*> design.allocate(size)

    def __dealloc__(self):
        free(self.memory.data)

    cdef int make_room(self, Py_ssize_t n) except -1 nogil:
        self.savings = <double*> reserve(&self.memory, 40 * n)
        self.new_shares, self.distances = self.savings + n, self.savings + 2 * n
        self.weights, self.rows = self.savings + 3 * n, <int32_t*> (self.savings + 4 * n)
        self.labels = self.rows + n
        return 0

    cdef void add_losses(self, Py_ssize_t top, Parts parts, double sign) noexcept nogil:
        """Add to `savings` the loss of one case of each part in a subtree, times `sign`."""
        cdef Run runs[HEIGHT + 1]
        cdef Run run
        cdef Py_ssize_t first = 0, n_runs, i
        cdef const SoftTest* node
        while first < parts.count:
            runs[0], n_runs = Run(top, 0, min(parts.count - first, BLOCK)), 1
            for i in range(runs[0].count):
                self.stack.rows[i], self.origins[i] = parts.rows[first + i], first + i
                self.stack.shares[i] = parts.shares[first + i]
            first += BLOCK
            while n_runs:
                n_runs -= 1
                run = runs[n_runs]
                node = &self.tree.nodes[run.node]
                if not node.children[0]:
                    self.add_leaf_losses(run, sign)
                elif run.count:
                    self.divide(node, run, parts.rows, &runs[n_runs])
                    n_runs += 2

    cdef void divide(
        self, const SoftTest* node, Run run, const int32_t* origin_rows, Run* children
    ) noexcept nogil:
        """Replace the stack's last run by one for each branch."""
        cdef int32_t* rows = self.stack.rows + run.start
        cdef int32_t* origins = self.origins + run.start
        cdef double* shares = self.stack.shares + run.start
        cdef double* seconds = self.second_shares
        cdef double first, second
        cdef Py_ssize_t n_first = 0, n_second = 0, i
        self.tree.matrix.tested_values(&node.test, rows, run.count, seconds)
        to_second_shares(node, shares, run.count, seconds)
        for i in range(run.count):
            first, second = shares[i] - seconds[i], seconds[i]
            self.second_origins[n_second], seconds[n_second] = origins[i], second
            origins[n_first], shares[n_first] = origins[i], first
            n_first += first > 0
            n_second += second > 0
        memcpy(origins + n_first, self.second_origins, 4 * n_second)
        memcpy(shares + n_first, seconds, 8 * n_second)
        for i in range(n_first + n_second):
            rows[i] = origin_rows[origins[i]]
        children[0] = Run(node.children[0], run.start, n_first)
        children[1] = Run(node.children[1], run.start + n_first, n_second)

    cdef void add_leaf_losses(self, Run run, double sign) noexcept nogil:
        cdef const double* line = &self.tree.leaf_table[run.node, 0]
        cdef double loss
        cdef Py_ssize_t i
        for i in range(run.start, run.start + run.count):
            if self.tree.labels != NULL:
                loss = line[self.tree.labels[self.stack.rows[i]]]
            else:
                loss = self.tree.targets[self.stack.rows[i]] - line[0]
                loss *= loss
            self.savings[self.origins[i]] += sign * self.stack.shares[i] * loss

    cdef void soften(self, SoftTest* node, Parts parts, double* second_shares) noexcept nogil:
        """Set a test's band from the rows, and write the share of each that goes second."""
        cdef Py_ssize_t n = 0, i
        cdef double total = 0
        self.tree.matrix.tested_values(&node.test, parts.rows, parts.count, second_shares)
        for i in range(parts.count):
            self.distances[n] = fabs(second_shares[i] - node.test.threshold)
            self.weights[n] = parts.shares[i] * self.tree.cases[parts.rows[i]]
            total += self.weights[n]
            n += self.distances[n] < INFINITY  # never for categories, whose threshold is NaN
        node.band = BAND_SHARE * weighted_median(self.distances, self.weights, n)
        node.band *= smaller(pow(total / WIDE_BAND_CASES, NARROWING), 1)
        if node.band < LEAST_BAND:
            node.band = 0
        to_second_shares(node, parts.shares, parts.count, second_shares)

    cdef double load_deciding_rows(self, Parts parts, Py_ssize_t quota) except -1 nogil:
        """Give the design the rows that prefer a branch, weighted by how much they do.

        Return the saving that counts as one case, or 0 if there is no test to fit.
        """
        cdef double sides[2]
        cdef double size, total = 0, squares = 0
        cdef Py_ssize_t n = 0, i
        for i in range(parts.count):
            size = fabs(self.savings[i])
            if size > LEAST_SAVING:
                self.rows[n], self.labels[n] = parts.rows[i], self.savings[i] > 0
                self.weights[n] = size * self.tree.cases[parts.rows[i]]
                total += self.weights[n]
                squares += self.weights[n] * size
                n += 1
        cdef double unit = squares / total
        sides[0] = sides[1] = 0
        for i in range(n):
            self.weights[i] /= unit
            sides[self.labels[i]] += self.weights[i]
        if not (sides[0] > 0 and sides[1] > 0):
            return 0
        cdef NodeRows rows = NodeRows(
            self.rows, self.labels, NULL, self.weights, &sides[0], n, sides[0] + sides[1], 0, False
        )
        return unit if self.design.load(&rows, quota) else 0

    cdef bint propose(self, const SoftTest* old, SoftTest* new) noexcept nogil:
        """Fit a test to the design, and return whether there is one."""
        cdef Test* test = &new.test
        cdef double room = self.design.total / 2 * (1 + TIE)
        room = larger(smaller(room, self.tree.max_terms), 1)
        cdef double factor = LEAST_RIDGE_FACTOR + RIDGE_FACTOR_PER_COLUMN * self.design.width
        self.fitter.fit(<Py_ssize_t> room, factor, True)
        test[0] = self.room
        test.n_terms = self.fitter.write_terms(
            <int32_t*> test.term_features, <double*> test.term_weights, <double*> test.term_fills
        )
        if not test.n_terms:
            return False
        test.feature, test.threshold = OBLIQUE, self.fitter.boundary
        if test.n_terms == 1:
            test.feature, test.n_terms = test.term_features[0], 0
            test.threshold /= test.term_weights[0]
            test.missing_branch = test.term_fills[0] > test.threshold
        new.children[0] = old.children[self.fitter.is_reversed]
        new.children[1] = old.children[not self.fitter.is_reversed]
        return fabs(test.threshold) < INFINITY

    cdef Gains gains(self, Parts parts, const double* old_shares) noexcept nogil:
        """Return how much less the parts lose with `new_shares` than with the old ones."""
        cdef Gains gains = Gains(0, 0, 0)
        cdef double before, after, saving
        cdef Py_ssize_t i
        for i in range(parts.count):
            before, after = old_shares[i] / parts.shares[i], self.new_shares[i] / parts.shares[i]
            after = 1 - after if self.fitter.is_reversed else after
            saving = self.savings[i] * self.tree.cases[parts.rows[i]]
            gains.soft += saving * (after - before)
            gains.hard += saving * (<int> (after > 0.5 + TIE) - <int> (before > 0.5 + TIE))
            gains.tie += TIE * fabs(saving)
        return gains

    cdef int refit(
        self, Py_ssize_t number, Parts parts, Py_ssize_t quota, double* second_shares
    ) except -1 nogil:
        """Replace a node's test if a new one lowers the loss; return whether it did."""
        cdef const SoftTest* old = &self.tree.nodes[number]
        cdef SoftTest new
        memset(self.savings, 0, 8 * parts.count)
        self.add_losses(old.children[0], parts, 1)
        self.add_losses(old.children[1], parts, -1)
        cdef double unit = self.load_deciding_rows(parts, quota)
        if not (unit and self.propose(old, &new)):
            return False
        self.soften(&new, parts, self.new_shares)
        cdef Gains gains = self.gains(parts, second_shares)
        cdef Py_ssize_t n_added = max(new.test.n_terms, 1) - max(old.test.n_terms, 1)
        if gains.soft <= CASES_PER_TERM * unit * n_added + gains.tie:
            return False
        # A band makes a clean step in one column look worse than it is. So such a test is replaced
        # only if the new one is also better with each part sent whole to its own side.
        if not old.test.n_terms and gains.hard <= gains.tie:
            return False
        self.tree.replace_test(number, &new)
        memcpy(second_shares, self.new_shares, 8 * parts.count)
        return True

    def load_root(self, const int32_t[::1] rows, const double[::1] cases, Py_ssize_t quota):
        """Load all rows as one class, which gives the design its root's scales."""
        cdef double total = cases.base.sum()
        cdef double[2] sides = [total, 0]
        cdef NodeRows root = NodeRows(
            &rows[0], NULL, NULL, &cases[0], &sides[0], rows.shape[0], total, 0, True
        )
        with nogil:
            self.design.load(&root, quota)

    def visit(
        self, level, const int64_t[::1] quotas, double[::1] second_shares,
        uint8_t[::1] is_replaced, Py_ssize_t start, Py_ssize_t stop,
    ):
        """Set the bands of some of a level's nodes, and refit those that have a quota of rows.

        Write each part's share of its node's second branch.
        """
        cdef const int64_t[::1] nodes = level.nodes, starts = level.starts
        cdef int32_t[::1] rows = level.rows
        cdef double[::1] shares = level.shares
        cdef double* seconds
        cdef Parts parts
        cdef Py_ssize_t k
        with nogil:
            for k in range(start, stop):
                parts = Parts(&rows[starts[k]], &shares[starts[k]], starts[k + 1] - starts[k])
                seconds = &second_shares[starts[k]]
                self.make_room(parts.count)
                self.soften(&self.tree.nodes[nodes[k]], parts, seconds)
                if quotas[k]:
                    is_replaced[nodes[k]] |= self.refit(nodes[k], parts, quotas[k], seconds)
