"""The best split of one column in one node, by the scan that suits how the column is stored."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from dtree._core.batch cimport index_at, point_at_rows
from dtree._core.memory cimport Buffer, prefetch, reserve
from dtree._core.objective.base cimport Statistics, set_whole
from dtree._core.records cimport POSITION, stats_of
from dtree._core.search.bins cimport refine, scan_bins, scan_survivors
from dtree._core.search.categories cimport count_categories, find_categories
from dtree._core.search.effects cimport cut_by_effects
from dtree._core.search.histogram cimport (
    codes_of, fill_histogram, from_bin, group_end, histogram_of
)
from dtree._core.search.random_cuts cimport cut_cells_at_random, cut_values_at, draw_threshold
from dtree._core.search.scan cimport scan_index
from dtree._core.search.screen cimport begin_screen, screen_columns
from dtree._core.search.state cimport Scratch, begin_column, heavier_branch, split_information
from dtree._core.search.stored cimport stored_histogram
from dtree._core.search.subsets cimport split_into_subsets, split_multiway
from dtree._core.table.prepared cimport count_bins
from dtree._core.table.sorting cimport sort_entries
from dtree._core.tree.route cimport FRACTIONAL

cdef enum:
    MAX_GROUP = 128  # columns whose histograms are built together
    ENTRIES_AHEAD = 128
    SUMS_PER_ROW = 8  # past this, sorting a node's rows beats visiting every bin

cdef double RELATIVE_TIE = 1e-11
cdef double ROUNDING = 1e-14

# Penalties, in expected gains under the null. Noise earns a subset split about 0.64 of those for
# each category, but a split on noise also wastes rows.
cdef double PENALTY_PER_CATEGORY = 3
cdef double EFFECT_PENALTY = 12


cdef inline uint64_t column_seed(const Node* node, Py_ssize_t column) noexcept nogil:
    return node.seed + <uint64_t> (column + 1) * 0xD1B54A32D192ED03ULL


cdef class ColumnSearch:
    """One thread's means to search columns. It keeps its scratch memory between nodes."""

    def __init__(self, Problem problem):
        cdef Search* s = &self.search
        cdef Py_ssize_t n = problem.n_stats
        cdef double* sums = <double*> memset(reserve(&s.scratch.sums, 8 * 12 * n), 0, 8 * 12 * n)
        self.problem = problem
        s.node.sums, s.missing.sums, s.known.sums = sums, sums + n, sums + 2 * n
        s.left.sums, s.over, s.under = sums + 3 * n, sums + 4 * n, sums + 5 * n
        s.spare, s.parent.scratch = sums + 6 * n, sums + 8 * n  # the spare is twice as long
        s.resumed = sums + 11 * n
        s.classes = <int32_t*> reserve(&s.scratch.classes, 4 * n)
        s.objective = <void*> problem.objective
        s.rule = NULL if problem.rule is None else <void*> problem.rule
        s.has_classes, s.is_fractional = problem.has_classes, problem.is_fractional
        s.min_count, s.min_child_weight = problem.min_count, problem.min_weight * (1 - 1e-12)
        s.parent.n_outputs, s.parent.least_amount = problem.n_outputs, problem.least_amount

    def __dealloc__(self):
        cdef size_t i
        for i in range(sizeof(Scratch) // sizeof(Buffer)):
            free((<Buffer*> &self.search.scratch)[i].data)

    cdef int open_node(self, const Node* node) except -1 nogil:
        cdef Search* s = &self.search
        cdef const double* stats = stats_of(node)
        cdef Py_ssize_t n_outputs = self.problem.n_outputs, n_sums = 0, k
        self.node, self.first_built, self.stop_built, self.is_screened = node, 0, 0, False
        self.branched_column = -1
        if self.batch is None:
            s.parent.is_weighted = self.stored.is_weighted
        else:
            point_at_rows(self.problem, self.batch, node, &s.parent)
        for k in range(self.problem.n_stats if s.has_classes else n_outputs):
            s.node.sums[n_sums], s.classes[n_sums] = stats[k if s.has_classes else n_outputs + k], k
            n_sums += stats[k] > 0 or not s.has_classes
        s.node.count, s.node.weight = node.count, node.weight
        s.lower, s.upper = node.lower, node.upper
        s.has_one_sum = n_outputs == 1 and n_sums == 1 + s.has_classes
        s.parent.n_sums, s.parent.centres = n_sums, stats
        s.parent.loss = node.weight * node.impurity
        set_whole(self.problem.objective, &s.parent, s.node)
        s.tolerance = RELATIVE_TIE * s.parent.loss
        s.tolerance += ROUNDING * self.problem.objective.rounding_scale(&s.parent)
        self.histogram = histogram_of(self.problem, node, s.parent.is_weighted)
        return 0

    cdef bint has_stored(self) noexcept nogil:
        return self.stored is not None and self.node.histogram_start >= 0

    cdef bint has_few_bins(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Return whether histograms of a span of places beat sorting the node's rows."""
        cdef const int64_t* starts = self.problem.layout.bin_starts
        if not self.problem.objective.has_sums:
            return False
        return self.has_stored() or (starts[stop] - starts[first]) * self.histogram.stride <= (
            SUMS_PER_ROW * self.node.count * (stop - first)
        )

    cdef int build_bins(self, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
        """Build the histograms of as many places from the first as suit the cache."""
        cdef const int64_t* starts = self.problem.layout.bin_starts
        stop = group_end(starts, first, stop, self.histogram.stride)
        self.first_built, self.stop_built = first, stop
        self.histogram.bins = <double*> reserve(
            &self.search.scratch.bins, 8 * self.histogram.stride * (starts[stop] - starts[first])
        )
        return fill_histogram(
            &self.search.parent, self.histogram,
            codes_of(self.batch.table, self.batch.rows + self.node.start, first, stop),
            &self.search.scratch.addends,
        )

    cdef Histogram exact_bins(self, Py_ssize_t column) noexcept nogil:
        """Return a column's histogram, whose bins are null unless exact ones are at hand."""
        cdef Histogram own = self.histogram
        cdef Py_ssize_t first_bin = self.problem.layout.first_bin[column]
        if self.has_stored() and self.stored.is_exact and first_bin < self.stored.n_bins:
            return from_bin(stored_histogram(self.problem, self.stored, self.node), first_bin)
        if self.first_built <= self.problem.layout.place_of[column] < self.stop_built:
            return from_bin(own, first_bin - self.problem.layout.bin_starts[self.first_built])
        own.bins = NULL
        return own

    cdef int screen_places(self, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
        """Find the bins, of the ordered columns at a span of places, that may have the best cut."""
        cdef Histogram own
        begin_screen(self.problem, &self.search, &self.screen)
        while first < stop:
            if self.has_stored():
                own = stored_histogram(self.problem, self.stored, self.node)
                own = from_bin(own, self.problem.layout.bin_starts[first])
                screen_columns(self.problem, &self.search, &self.screen, own, first, stop)
                break
            self.build_bins(first, stop)
            screen_columns(
                self.problem, &self.search, &self.screen, self.histogram, first, self.stop_built
            )
            first = self.stop_built
        self.is_screened = True
        return 0

    cdef double* gather(self, Py_ssize_t column) except NULL nogil:
        cdef double* values = <double*> reserve(&self.search.scratch.values, 8 * self.node.count)
        self.batch.table.gather(column, self.batch.rows + self.node.start, self.node.count, values)
        return values

    cdef void report(self, Split* split) noexcept nogil:
        """Describe the cut that the last scan found, if it found one."""
        cdef Search* s = &self.search
        cdef Statistics sides[2]
        if s.best.gain < 0:
            return
        split.gain = split.score = s.best.gain
        split.low_at, split.high_at = s.best.low_at, s.best.high_at
        split.n_children, split.n_cuts = 2, s.n_cuts
        if not s.is_fractional:
            split.missing_branch = not s.best.missing_left if s.missing.count else heavier_branch(s)
            return
        split.missing_branch = FRACTIONAL
        sides[0].weight, sides[1].weight = s.best.left_weight, s.known.weight - s.best.left_weight
        split.split_info = split_information(s, sides, 2)

    cdef int sort_and_scan(self, const double* values) except -1 nogil:
        cdef Search* s = &self.search
        cdef uint32_t* entries = <uint32_t*> reserve(&s.scratch.entries, 4 * self.node.count)
        cdef const int32_t* labels = s.parent.labels if s.parent.n_outputs == 1 else NULL
        sort_entries(values, NULL, self.node.count, labels, entries, &s.scratch.items)
        return scan_index(s, entries, self.node.count, 0)

    cdef int search_values(self, Py_ssize_t column, double* values, Split* split) except -1 nogil:
        """Search one value for each row of the node: every cut, or a random one."""
        cdef Search* s = &self.search
        cdef Py_ssize_t n = self.node.count, i
        if not self.problem.random_cuts:
            return self.sort_and_scan(values)
        split.threshold = draw_threshold(values, n, column_seed(self.node, column))
        if self.problem.objective.has_sums:
            cut_values_at(
                s, values, split.threshold, <uint32_t*> reserve(&s.scratch.entries, 4 * n)
            )
            return 0
        for i in range(n):
            values[i] = values[i] if values[i] != values[i] else values[i] > split.threshold
        return self.sort_and_scan(values)

    cdef int search_cells(self, Py_ssize_t column, Py_ssize_t start, Split* split) except -1 nogil:
        """Scan a sparse column from its first cell, and return how many cells it has."""
        cdef Search* s = &self.search
        cdef const uint64_t* cells = self.batch.cells + start
        cdef const int32_t* rows = self.batch.rows + self.node.start
        cdef Py_ssize_t available = self.node.cell_start + self.node.cell_count - start
        cdef Py_ssize_t n = 0, n_negative = 0, i
        cdef uint32_t* entries = <uint32_t*> reserve(&s.scratch.entries, 4 * self.node.count)
        cdef double* values
        while n < available and <Py_ssize_t> (cells[n] >> 33) == column:
            entries[n] = <uint32_t> cells[n]
            n_negative += not cells[n] >> 32 & 1
            n += 1
        if n == 0:
            s.varies = False
        elif not self.problem.objective.has_sums:
            values = <double*> reserve(&s.scratch.values, 8 * self.node.count)
            memset(values, 0, 8 * self.node.count)
            for i in range(n):
                values[entries[i] & POSITION] = self.batch.table.matrix.value(
                    rows[entries[i] & POSITION], column
                )
            self.search_values(column, values, split)
        elif self.problem.random_cuts:
            split.threshold = cut_cells_at_random(
                s, self.batch.table.matrix, column, rows, entries, n, column_seed(self.node, column)
            )
        else:
            scan_index(s, entries, n, n_negative)
        return n

    cdef int search_coded(self, Py_ssize_t column, Py_ssize_t stop) except -1 nogil:
        """Scan a column's histogram, building with it those of the next columns before `stop`."""
        cdef Py_ssize_t place = self.problem.layout.place_of[column], end = place + 1, i
        cdef Histogram own = self.exact_bins(column)
        for i in range(self.n_shared if self.is_screened else 0):
            if self.shared[i].place == place:
                if scan_survivors(self.batch, self.node, &self.search, &self.shared[i]):
                    self.branched_column = column
                return 0
        if self.is_screened:
            if refine(self.batch, self.node, &self.search, &self.screen, place, own):
                self.branched_column = column
            return 0
        if (self.problem.layout.has_mixed_bins[place] and self.batch is not None) or (
            own.bins == NULL and not self.has_few_bins(place, end)
        ):
            return self.sort_and_scan(self.gather(column))
        if own.bins == NULL:
            while (
                end < self.problem.layout.n_few_valued
                and self.problem.layout.column_at[end] < stop
                and self.has_few_bins(place, end + 1)
                and end - place < MAX_GROUP
            ):
                end += 1
            self.build_bins(place, end)
            own = self.histogram
        return scan_bins(&self.search, own, count_bins(self.problem.layout, place))

    cdef double null_gain(self) noexcept nogil:
        """Return the expected gain of one useless degree of freedom in the node.

        Class factors spread the weights of cases apart, and so raise it.
        """
        cdef Search* s = &self.search
        cdef double gain = self.problem.objective.null_gain(&s.parent) * self.problem.case_weight
        cdef double factor
        cdef Py_ssize_t k, n_classes = self.problem.n_classes, output
        for output in range(self.problem.n_outputs if self.problem.class_factors != NULL else 0):
            factor = 0
            for k in range(output * n_classes, (output + 1) * n_classes):
                factor += stats_of(self.node)[k] * self.problem.class_factors[k]
            gain *= factor / s.node.weight
        return gain

    cdef int search_categories(
        self, Py_ssize_t column, double to_beat, Split* split
    ) except -1 nogil:
        """Return 1 if the best split is in `effect_cut`. Else its branches are in `categories`."""
        cdef Search* s = &self.search
        cdef Categories* found = &self.categories
        cdef Py_ssize_t n_categories = self.problem.layout.n_categories[column]
        cdef Histogram own = self.exact_bins(column)
        cdef double* values
        cdef double null_gain
        cdef bint is_by_effects = False
        if own.bins != NULL:
            find_categories(s, found, own, n_categories + 1)
        else:
            values = <double*> reserve(&s.scratch.values, 8 * self.node.count)
            self.batch.table.matrix.gather(
                column, self.batch.rows + self.node.start, self.node.count, values
            )
            count_categories(s, found, own, values, n_categories)
        begin_column(s, -1, 0)
        split.score, split.threshold, split.low, split.high = -INFINITY, NAN, NAN, NAN
        if self.problem.is_multiway:
            split_multiway(s, found, split)
        elif found.n > 1:
            null_gain = self.null_gain() if self.problem.corrects_categories else 0
            if self.problem.dispersions != NULL:
                null_gain *= self.problem.dispersions[column]
            if (
                self.problem.effects != NULL
                and self.problem.effect_starts[column] >= 0
                and PENALTY_PER_CATEGORY * (found.n - 2) > EFFECT_PENALTY
                and s.parent.loss > EFFECT_PENALTY * null_gain
            ):
                is_by_effects = cut_by_effects(
                    self.problem, s, found, column, EFFECT_PENALTY * null_gain, &self.effect_cut,
                    split,
                )
            if split_into_subsets(
                s, found, PENALTY_PER_CATEGORY * (found.n - 2) * null_gain, to_beat, split
            ):
                is_by_effects = False
        s.varies = found.n > 1
        return is_by_effects

    cdef int search_column(
        self, Py_ssize_t column, Py_ssize_t stop, Py_ssize_t cell, double to_beat, Split* split
    ) except -1 nogil:
        """Describe a column's best split, or give it a score of -inf if that cannot beat `to_beat`.

        Return the number of sparse cells used, from `cell` on.
        """
        cdef Search* s = &self.search
        cdef Py_ssize_t index = self.problem.layout.index_of[column], n_cells = 0, i
        cdef const uint32_t* entries
        split.feature, split.score, split.has_branches = column, -INFINITY, False
        split.n_terms = split.n_categories = 0
        if self.problem.layout.n_categories[column]:
            self.search_categories(column, to_beat, split)
            return 0
        cdef const int8_t* monotonic = self.problem.monotonic
        begin_column(s, to_beat, 0 if monotonic == NULL else monotonic[column])
        if index >= 0 and self.node.index_start >= 0:
            entries = index_at(self.batch, index, self.node)
            # Small nodes read too many indices in turn for the processor to fetch ahead by itself.
            for i in range(min(self.node.count, ENTRIES_AHEAD) // 16 + 1):
                prefetch(entries + ENTRIES_AHEAD + 16 * i)
                prefetch(entries + self.node.index_stride + 16 * i)
            scan_index(s, entries, self.node.count, 0)
        elif self.problem.layout.place_of[column] >= 0:
            self.search_coded(column, stop)
        elif self.batch.cells != NULL:
            n_cells = self.search_cells(column, cell, split)
        else:
            self.search_values(column, self.gather(column), split)
        self.report(split)
        return n_cells
