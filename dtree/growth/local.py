"""Training rows in this process's memory."""

from functools import cached_property, partial

import numpy as np

from dtree._core.batch import Batch
from dtree._core.partition.children import origin
from dtree._core.problem import Problem
from dtree._core.search.stored import category_histogram
from dtree._core.table.prepared import PreparedTable
from dtree.growth import evidence, merging
from dtree.growth.effects import clip_outliers
from dtree.growth.frontier import Kernels
from dtree.growth.learners import Learner
from dtree.growth.local_frontier import LocalFrontier
from dtree.growth.partition import describe_children
from dtree.growth.pool import HistogramPool, has_exact_sums, pays
from dtree.growth.presorting import presort, presort_cells, with_orders
from dtree.growth.rows import Rows, in_units, least_amount, number_present, stacked_labels
from dtree.prepared import TableNeeds, prepare
from dtree.sample import Sample, Summary
from dtree.threads import Workers

# With fewer rows, neither coding the few-valued columns nor coding all columns pays.
LEAST_ROWS_TO_CODE = 2000
LEAST_ROWS_TO_SCREEN = 2500  # for each class, or for half of a numeric target
LEAST_CELLS_TO_SCREEN = 1 << 19
_FEW_BINS = 16
_ROWS_IN_A_LARGE_LEAF = 16
# When a node draws less than one in this many columns, keeping them all sorted costs too much.
MAX_COLUMNS_PER_DRAW = 8
# Weights further apart than this would drown in the rounding of subtracted histograms.
_WIDEST_WEIGHTS = 1e7


def few_values(summary: Summary, learner: Learner) -> int:
    """Return the most values that a column may have for its histogram to beat a presorted index.

    Histograms gain in large nodes and lose in small ones, and sum classes quicker than targets.
    """
    if summary.n_rows < LEAST_ROWS_TO_CODE:
        return 0
    depth = min(learner.limits.max_depth or 64, 64)
    has_large_nodes = (
        max(summary.n_rows >> depth, learner.limits.min_samples_leaf) >= _ROWS_IN_A_LARGE_LEAF
        or summary.schema.n_columns <= merging.MOST_COLUMNS  # their few values soon run out
    )
    if summary.classes:
        return 100 if has_large_nodes else 16
    return 32 if has_large_nodes else 2


def table_needs(summary: Summary, learner: Learner) -> TableNeeds:
    """Return what a learner needs of the table of some rows."""
    uses_histograms = learner.objective.has_sums and not learner.random_cuts
    width = summary.n_classes[0] if summary.classes else 2
    screens = uses_histograms and learner.ranks_by_gain and summary.n_outputs == 1
    if learner.max_bins is None:
        screens &= summary.n_rows >= LEAST_ROWS_TO_SCREEN * width
        screens &= summary.n_rows * summary.schema.n_columns >= LEAST_CELLS_TO_SCREEN
    draws_few = 0 < learner.max_features * MAX_COLUMNS_PER_DRAW < summary.schema.n_columns
    return TableNeeds(
        learner.category_counts(summary.schema),
        learner.max_bins,
        screens,
        few_values(summary, learner) if uses_histograms else 0,
        presorts=not (learner.random_cuts or draws_few),
    )


def describe_root(problem: Problem, batch: Batch, seed: int, workers: Workers) -> np.ndarray:
    """Return the record of a node with all of a batch's rows, labelled among all classes."""
    parent = origin(problem, batch, seed)
    if not problem.objective.has_sums:
        presort(problem, batch, parent, np.arange(1), workers)
    root = describe_children(problem, batch, parent, None, (None, None), workers)[1]
    root["start"] = root["id"] = 0
    return root


class BatchRows(Rows):
    """Rows of a prepared table. A subclass sets `root`, and puts its rows in `_batch`."""

    _batch: Batch

    def __init__(
        self,
        summary: Summary,
        learner: Learner,
        workers: Workers,
        needs: TableNeeds,
        table: PreparedTable,
    ) -> None:
        super().__init__(summary, learner)
        self.workers, self._needs, self.table = workers, needs, table
        self._bare = Problem(table.layout, learner.objective, summary.n_outputs, self.n_classes)

    def first_frontier(self) -> LocalFrontier:
        """Return the root, ready to be split. This hands the rows over, so call it once."""
        batch, root, layout = self._batch, self.root, self.table.layout
        del self._batch
        needs_counts = self.learner.objective.needs_counts
        problem = self.describe_problem(
            layout,
            partial(self._category_histogram, batch),
            screens=self._screens(batch),
            least_amount=least_amount(batch.target_array, batch.weight_array)
            if needs_counts
            else 0,
        )
        self._presort(problem, batch)
        kernels, max_depth = Kernels(problem, self.workers), self.learner.limits.max_depth
        frontier = LocalFrontier(kernels, batch, root, 0, max_depth, self._pool(problem, batch))
        frontier.fill_pool()
        return frontier

    def _presort(self, problem: Problem, batch: Batch) -> None:
        if batch.index_array is None and problem.layout.n_indexed and not problem.screens:
            presort(problem, batch, self.root, np.arange(1), self.workers)

    def _category_histogram(self, batch: Batch, column: int) -> np.ndarray:
        return category_histogram(self._bare, batch, self.root, column)

    def _screens(self, batch: Batch) -> bool:
        layout = self.table.layout
        if not self._needs.screens or layout.n_ordered < np.sum(self.category_counts == 0):
            return False
        # A few bins of counts, which subtract exactly, are scanned as quickly as they are screened.
        has_counts = self.weights_are_counts or has_exact_sums(
            self._bare, batch.weight_array is not None
        )
        has_few_bins = layout.n_coded_bins <= _FEW_BINS * layout.n_coded
        return not (has_counts and has_few_bins) or bool(layout.bins.is_mixed.any())

    def _pool(self, problem: Problem, batch: Batch) -> HistogramPool | None:
        # Drawn columns are built alone, unless all columns together are about as quick.
        layout = problem.layout
        is_wasteful = problem.max_features and not (
            has_exact_sums(problem, batch.weight_array is not None)
            and layout.n_coded_bins <= _FEW_BINS * layout.n_coded
        )
        if is_wasteful or self.root["index_start"][0] >= 0 or not pays(problem, batch.size):
            return None
        least, greatest = self.summary.weight_range or (1, 1)
        if has_exact_sums(problem, batch.weight_array is not None) or (
            problem.screens and greatest < least * _WIDEST_WEIGHTS
        ):
            return HistogramPool(problem, batch, self.root, self.workers)
        return None


class LocalRows(BatchRows):
    """A sample, on a prepared table that other samples of the same rows may share.

    If it has to prepare the table, `is_shared` says that many more trees will grow on that.
    """

    def __init__(
        self,
        sample: Sample,
        learner: Learner,
        workers: Workers,
        table: PreparedTable | None = None,
        is_shared: bool = False,
    ) -> None:
        needs = table_needs(sample.summary, learner)
        # The edges of `max_bins` bins are part of a model, so each sample learns its own.
        if table is None or learner.max_bins is not None:
            table = prepare(sample, needs, workers)
            if (
                is_shared
                and learner.max_bins is None
                and (table.matrix.is_sparse or not needs.screens)
            ):
                problem = Problem(table.layout, learner.objective, 1, 1)
                table = with_orders(table, sample.table.values, problem, workers)
        super().__init__(sample.summary, learner, workers, needs, table)
        self.sample = sample
        self._sorted_values: dict[int, np.ndarray] = {}
        rows = np.arange(sample.n_rows, dtype=np.int32) if sample.rows is None else sample.rows
        targets, weights = in_units(sample, self.target_unit, self.weight_unit)
        labels = stacked_labels(self._bare, sample.y) if targets is None else None
        batch = self._batch = self._merged(Batch(table, rows, labels, targets, weights))
        self.root = describe_root(self._bare, batch, learner.seed, workers)
        if batch.label_array is not None and not self.root["stats"].all():
            labels = number_present(self.root, batch.label_array)
            self._batch = Batch(table, batch.row_array, labels, None, batch.weight_array)

    def _presort(self, problem: Problem, batch: Batch) -> None:
        if not self.table.matrix.is_sparse or self.learner.max_bins is not None:
            return super()._presort(problem, batch)
        if batch.index_array is None:
            presort(problem, batch, self.root, np.arange(1), self.workers)
        self.root["cell_count"] = presort_cells(problem, batch, self.sample, self.workers)

    def _merged(self, batch: Batch) -> Batch:
        """Return the batch with equal rows merged, where that pays and changes no split."""
        layout, learner = self.table.layout, self.learner
        if not (
            learner.merges_rows
            and learner.max_bins is None
            and layout.n_coded == layout.n_columns <= merging.MOST_COLUMNS
            and not layout.bins.is_mixed.any()
            and has_exact_sums(self._bare, batch.weight_array is not None)
        ):
            return batch
        merged = merging.merged_rows(batch, self.n_classes, self.workers)
        if merged is None:
            return batch
        self.weights_are_counts = True
        return merged

    def count_units(self, census: evidence.Census) -> np.ndarray | None:
        """Return the counts that a census asks for, or None if each case is a unit."""
        return evidence.count_units(self.sample, self._effect_targets, census)

    @cached_property
    def _effect_targets(self) -> np.ndarray:
        targets, weights = in_units(self.sample, self.target_unit, self.weight_unit)
        if targets is None:
            return self.sample.y
        return targets if self.learner.objective.has_sums else clip_outliers(targets, weights)

    def _category_histogram(self, batch: Batch, column: int) -> np.ndarray:
        if not self.learner.objective.has_sums:
            batch = Batch(
                self.table, batch.row_array, None, self._effect_targets, batch.weight_array
            )
        return super()._category_histogram(batch, column)

    def sorted_values(self, column: int) -> np.ndarray:
        """Return a column's training values in order, missing ones last; if binned, the bins'."""
        if self.learner.max_bins is not None:
            return self.table.layout.bins.sorted_values(column)
        if column not in self._sorted_values:
            values, rows = self.sample.table.column(column), self.sample.rows
            self._sorted_values[column] = np.sort(values if rows is None else values[rows])
        return self._sorted_values[column]
