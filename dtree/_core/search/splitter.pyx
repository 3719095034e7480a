"""The best split of each node, among its columns."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from dtree._core.batch cimport Batch, first_cell, test_of
from dtree._core.memory cimport data_of, reserve
from dtree._core.numbers cimport larger, next_random
from dtree._core.problem cimport node_at
from dtree._core.records cimport Node, Split
from dtree._core.search.columns cimport ColumnSearch
from dtree._core.search.effects cimport list_by_effects
from dtree._core.search.histogram cimport from_bin
from dtree._core.search.screen cimport Candidate
from dtree._core.search.state cimport begin_column
from dtree._core.search.stored cimport Histograms, stored_histogram
from dtree._core.search.survivors cimport SharedColumn, Survivors, mark_survivors, share_column
from dtree._core.table.prepared cimport Layout, count_bins
from dtree._core.tree.lists cimport shared_lists
from dtree._core.tree.route cimport OBLIQUE, Test

cnp.import_array()

# To read a row's code, or to add it to an exact histogram, costs this part of sorting its cell.
cdef double PASS_COST = 0.15


@cython.final
cdef class Splitter(ColumnSearch):
    """One thread's means to search nodes.

    Each method takes the nodes' rows, their stored histograms, or both, and a span of the nodes.
    """

    cdef Split* leaders  # each scores more than the one before
    cdef Py_ssize_t n_leaders
    cdef double peak
    cdef uint8_t* is_compared  # by column, or null if nobody asks

    cdef int begin_comparison(self, Py_ssize_t n_columns) except -1 nogil:
        self.leaders = <Split*> reserve(
            &self.search.scratch.leaders, (n_columns + 1) * sizeof(Split)
        )
        self.n_leaders, self.peak = 0, -INFINITY
        return 0

    cdef inline bint is_perfect(self) noexcept nogil:
        return self.peak >= self.search.parent.loss - self.search.tolerance / 16

    cdef inline int compare(
        self, Py_ssize_t column, Py_ssize_t stop, Py_ssize_t cell
    ) except -1 nogil:
        cdef Split* split = &self.leaders[self.n_leaders]
        cdef double to_beat = self.peak
        if self.is_screened:
            to_beat = larger(to_beat, self.screen.to_beat)
        cdef int n_cells = self.search_column(column, stop, cell, to_beat, split)
        if self.is_compared != NULL:
            self.is_compared[column] = True
        if split.score > self.peak:
            self.peak, self.n_leaders = split.score, self.n_leaders + 1
        return n_cells

    cdef inline bint screen_holds(self) noexcept nogil:
        """Return whether the screen's best cut was real. Rounding can make one seem legal."""
        return self.peak >= self.screen.to_beat / 2 + self.screen.gain / 2

    cdef void name_winner(self, Split* best) noexcept nogil:
        """Take the first of the columns whose score ties with the highest."""
        cdef Py_ssize_t i = 0
        cdef double floor = self.peak - self.search.tolerance
        while i < self.n_leaders and self.leaders[i].score < floor:
            i += 1
        if self.n_leaders:
            best[0] = self.leaders[i]
            best.has_branches = best.feature == self.branched_column
        else:
            memset(best, 0, sizeof(Split))
            best.score = -INFINITY
        best.floor, best.peak = floor, self.peak

    cdef int compare_span(self, Py_ssize_t column, Py_ssize_t stop) except -1 nogil:
        cdef bint is_sparse = self.batch is not None and self.batch.cells != NULL
        cdef Py_ssize_t cell = first_cell(self.batch, self.node, column) if is_sparse else 0
        cdef Py_ssize_t last_cell = self.node.cell_start + self.node.cell_count
        self.begin_comparison(stop - column)
        while not self.is_perfect():
            if is_sparse:
                column = self.batch.cells[cell] >> 33 if cell < last_cell else stop
            if column >= stop:
                break
            cell += self.compare(column, stop, cell)
            column += 1
        return 0

    cdef int compare_drawn(self, Py_ssize_t column) except -1 nogil:
        cdef Py_ssize_t place = self.problem.layout.place_of[column]
        cdef bint is_sparse = self.batch is not None and self.batch.cells != NULL
        if (
            self.may_screen()
            and place >= 0
            and self.problem.layout.has_mixed_bins[place]
            and self.has_few_bins(place, place + 1)
        ):
            self.screen_places(place, place + 1)
            if self.screen.gain >= 0:
                self.compare(column, column + 1, 0)
            self.is_screened, self.search.varies = False, True
            if self.screen.gain >= 0 and self.screen_holds():
                return 0
            self.branched_column = -1
        return self.compare(
            column, column + 1, first_cell(self.batch, self.node, column) if is_sparse else 0
        )

    cdef int compare_draws(self) except -1 nogil:
        """Draw `max_features` columns, and more until one varies, as scikit-learn does."""
        cdef Py_ssize_t n_columns = self.problem.layout.n_columns, n_drawn = 0, column, i
        cdef bint is_new = self.search.scratch.column_order.data == NULL, any_varies = False
        cdef int32_t* order = <int32_t*> reserve(&self.search.scratch.column_order, 8 * n_columns)
        cdef int32_t* swaps = order + n_columns
        cdef uint64_t state = self.node.seed
        for column in range(n_columns if is_new else 0):
            order[column] = column
        self.begin_comparison(self.problem.max_features)
        while n_drawn < n_columns and not self.is_perfect():
            if n_drawn >= self.problem.max_features and any_varies:
                break
            i = swaps[n_drawn] = n_drawn + next_random(&state) % (n_columns - n_drawn)
            order[i], order[n_drawn] = order[n_drawn], order[i]
            self.compare_drawn(order[n_drawn])
            n_drawn, any_varies = n_drawn + 1, any_varies or self.search.varies
        while n_drawn:  # the next node starts from the same order, whichever thread has it
            n_drawn -= 1
            order[swaps[n_drawn]], order[n_drawn] = order[n_drawn], order[swaps[n_drawn]]
        return 0

    cdef inline bint may_screen(self) noexcept nogil:
        return self.problem.screens and self.batch is not None and self.node.index_start < 0

    cdef double count_survivors(self) noexcept nogil:
        """Count the cells that the screen leaves to be sorted, and the passes to find them in."""
        cdef double n_cells = INFINITY if self.screen.gain == INFINITY else 0
        cdef const Candidate* candidate
        cdef Py_ssize_t n_passes = 0, place, i
        cdef bint is_exact = self.stored.is_exact if self.has_stored() else False, has_pass
        for place in range(self.problem.layout.n_ordered):
            has_pass = False
            for i in range(self.screen.starts[2 * place], self.screen.starts[2 * place + 1]):
                candidate = &self.screen.candidates[i]
                if not candidate.bound < self.screen.to_beat:
                    n_cells += candidate.n_to_sort
                    has_pass |= candidate.n_to_sort > 0 or not is_exact
            n_passes += has_pass
        return n_cells + max(n_passes - 1, 0) * self.node.count * PASS_COST * (2 - is_exact)

    cdef int search_node(
        self, Py_ssize_t first, Py_ssize_t stop, double most_sorted, Split* best
    ) except -1 nogil:
        cdef Py_ssize_t n_ordered = self.problem.layout.n_ordered
        if self.problem.max_features:
            self.compare_draws()
        else:
            if self.may_screen() and n_ordered and self.has_few_bins(0, n_ordered):
                self.screen_places(0, n_ordered)
                if self.count_survivors() > most_sorted * self.node.count:
                    best.score = NAN
                    return 0
            self.compare_span(first, stop)
            if self.is_screened and not self.screen_holds():
                self.is_screened, self.branched_column = False, -1
                self.compare_span(first, stop)
        self.name_winner(best)
        return 0

    def best_splits(
        self, Batch batch, Histograms stored, cnp.ndarray nodes, double most_sorted,
        cnp.ndarray out, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first_column,
        Py_ssize_t stop_column,
    ):
        """Write each node's best split on a span of columns, which for a screened node is all.

        If a screen leaves more than `most_sorted` cells a row, the node is given up, with a score
        of NaN.
        """
        cdef const void* records = data_of(nodes)
        cdef Split* splits = <Split*> data_of(out)
        cdef Py_ssize_t i
        self.batch, self.stored = batch, stored
        with nogil:
            for i in range(start, stop):
                self.open_node(node_at(self.problem, records, i))
                self.search_node(first_column, stop_column, most_sorted, &splits[i])
        self.batch = self.stored = None

    def split_at_edges(
        self, Histograms stored, cnp.ndarray record, cnp.ndarray out, uint8_t[::1] is_compared
    ):
        """Write a node's best split that opens no bin, and mark the columns that competed."""
        self.is_compared = &is_compared[0]
        try:
            self.best_splits(None, stored, record, INFINITY, out, 0, 1, 0, is_compared.shape[0])
        finally:
            self.is_compared = NULL

    def find_survivors(
        self, Batch batch, Histograms stored, cnp.ndarray record, double most_sorted,
        Py_ssize_t n_parts, list jobs,
    ):
        """Screen a node that has stored histograms, and add a job for each column to be sorted."""
        cdef Layout layout = self.problem.layout
        cdef const Node* node = <const Node*> data_of(record)
        cdef Survivors own
        cdef uint8_t marks[257]
        cdef Py_ssize_t place
        self.batch, self.stored = batch, stored
        self.open_node(node)
        self.screen_places(0, layout.n_ordered)
        for place in range(layout.n_ordered * (self.count_survivors() <= most_sorted * node.count)):
            if layout.has_mixed_bins[place] and mark_survivors(
                &self.screen, -1, place, count_bins(layout, place), marks, &own
            ):
                own.histogram = self.exact_bins(layout.column_at[place])
                bins = stored_histogram(self.problem, stored, node)
                bins = from_bin(bins, layout.bin_starts[place])
                jobs.append(share_column(batch, node, &self.search, own, bins, n_parts))
        self.batch = self.stored = None

    def shared_split(
        self, Batch batch, Histograms stored, cnp.ndarray record, double most_sorted,
        cnp.ndarray out, list jobs,
    ):
        """Do as `best_splits` for one node, whose jobs from `find_survivors` are done."""
        cdef Survivors* shared = <Survivors*> reserve(
            &self.search.scratch.shared, len(jobs) * sizeof(Survivors)
        )
        for i, job in enumerate(jobs):
            shared[i] = (<SharedColumn?> job).survivors
        self.shared, self.n_shared = shared, len(jobs)
        try:
            self.best_splits(
                batch, stored, record, most_sorted, out, 0, 1, 0, self.problem.layout.n_columns
            )
        finally:
            self.n_shared = 0

    def column_splits(
        self, Batch batch, Histograms stored, cnp.ndarray nodes, cnp.ndarray out, Py_ssize_t start,
        Py_ssize_t stop, Py_ssize_t first_column, Py_ssize_t stop_column,
    ):
        """Write into ``out[node, column]`` each column's own best split."""
        cdef const void* records = data_of(nodes)
        cdef Split* splits = <Split*> data_of(out)
        cdef Py_ssize_t i, column, cell = 0
        self.batch, self.stored = batch, stored
        with nogil:
            for i in range(start, stop):
                self.open_node(node_at(self.problem, records, i))
                if batch is not None and batch.cells != NULL:
                    cell = first_cell(batch, self.node, first_column)
                for column in range(first_column, stop_column):
                    cell += self.search_column(
                        column, stop_column, cell, -INFINITY,
                        &splits[i * self.problem.layout.n_columns + column],
                    )
        self.batch = self.stored = None

    def cut_projections(
        self, Batch batch, Histograms stored, cnp.ndarray nodes, cnp.ndarray split_array,
        tuple terms, Py_ssize_t start, Py_ssize_t stop,
    ):
        """Find the best cut of each split's projection: its `n_terms` from `term_start` on."""
        cdef const void* records = data_of(nodes)
        cdef Split* splits = <Split*> data_of(split_array)
        cdef Test lists = shared_lists(None, terms), test
        cdef double* values
        cdef Py_ssize_t i
        self.batch = batch
        with nogil:
            for i in range(start, stop):
                splits[i].feature, splits[i].score = OBLIQUE, -INFINITY
                if splits[i].n_terms:
                    self.open_node(node_at(self.problem, records, i))
                    begin_column(&self.search, -1, 0)
                    test = test_of(&splits[i], &lists)
                    values = <double*> reserve(&self.search.scratch.values, 8 * self.node.count)
                    batch.table.matrix.tested_values(
                        &test, batch.rows + self.node.start, self.node.count, values
                    )
                    self.sort_and_scan(values)
                    self.report(&splits[i])
        self.batch = None

    def list_categories(
        self, Batch batch, Histograms stored, cnp.ndarray nodes, cnp.ndarray split_array,
        int32_t[::1] codes, int32_t[::1] branches, Py_ssize_t start, Py_ssize_t stop,
    ):
        """Write out the categories of each split from its `category_start` on, and count them."""
        cdef const void* records = data_of(nodes)
        cdef Split* splits = <Split*> data_of(split_array)
        cdef Split again
        cdef Py_ssize_t i, k, at
        self.batch, self.stored = batch, stored
        with nogil:
            for i in range(start, stop):
                if splits[i].n_categories == 0:
                    continue
                self.open_node(node_at(self.problem, records, i))
                at = splits[i].category_start
                if self.search_categories(splits[i].feature, -INFINITY, &again):
                    splits[i].n_categories = list_by_effects(
                        &self.search, &self.categories, &self.effect_cut, &again, &codes[at],
                        &branches[at],
                    )
                    continue
                splits[i].n_categories = again.n_categories
                for k in range(again.n_categories):
                    codes[at + k] = self.categories.codes[k]
                    branches[at + k] = self.categories.branches[k]
        self.batch = self.stored = None
