"""A frontier whose rows are in memory.

Large nodes are screened through histograms. A node that is small, or in which the screen rules
too little out, is presorted, and so are all nodes below it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from dtree._core.batch import Batch
from dtree._core.bookkeeping import put_records, spans_by_size
from dtree._core.problem import SPLIT
from dtree._core.search.stored import bin_sizes
from dtree.growth.frontier import Categories, Frontier, Kernels, Step, Terms
from dtree.growth.partition import describe_children, move_to_children
from dtree.growth.pool import HistogramPool, Siblings, pays
from dtree.growth.presorting import presort
from dtree.growth.shared_search import share_searches

# Fractional instances multiply, so children that would hold more cells than this are grown in
# several batches, depth first.
BATCH_CELLS = 1 << 23
_CELLS_BESIDE_INDICES = 6

# Rough costs in nanoseconds: to presort a cell, to scan and partition it at one depth beyond what
# its histogram takes, to sort it after a screen, and to screen one number of a histogram.
PRESORT_COST, DEPTH_COST, REFINE_COST, SCREEN_COST = 12.0, 2.0, 20.0, 5.0
LEAST_SHARED_ROWS = 1 << 16
_LIKELY_DEPTH = 8  # below a node, if nothing limits it


class LocalFrontier(Frontier):
    """Open nodes with their rows."""

    batch: Batch

    def __init__(
        self,
        kernels: Kernels,
        batch: Batch,
        nodes: np.ndarray,
        depth: int,
        max_depth: int | None = None,
        pool: HistogramPool | None = None,
    ) -> None:
        super().__init__(kernels, nodes, batch.size, depth)
        self.batch, self._max_depth, self._pool = batch, max_depth, pool
        self.histograms = None if pool is None else pool.histograms

    def best_splits(self) -> np.ndarray:
        """Return each node's best split; its score is -inf if there is none."""
        nodes = self.nodes
        if not self.problem.screens:
            return self.search_nodes(nodes)
        if not self.problem.layout.n_indexed:
            return self.search_nodes(nodes, np.inf)
        unsorted = (nodes["index_start"] < 0).nonzero()[0]
        if not len(unsorted):
            return self.search_nodes(nodes)
        splits = np.empty(len(nodes), SPLIT)
        splits["score"] = np.nan
        self._screen(unsorted, splits)
        is_left = np.isnan(splits["score"])
        if len(handed_over := unsorted[is_left[unsorted]]):
            presort(self.problem, self.batch, nodes, handed_over, self.workers)
        if len(rest := is_left.nonzero()[0]):
            put_records(splits, rest, self.search_nodes(nodes.take(rest)))
        return splits

    def _screen(self, chosen: np.ndarray, splits: np.ndarray) -> None:
        """Write the splits of those chosen nodes for which a screen costs less than presorting."""
        problem, layout, nodes = self.problem, self.problem.layout, self.nodes.take(chosen)
        depth_left = min((self._max_depth or np.inf) - self.depth, _LIKELY_DEPTH)
        # What presorting costs a row, at each depth that is left.
        row_cost = (PRESORT_COST / depth_left + DEPTH_COST) * layout.n_indexed
        row_cost *= (problem.max_features or layout.n_columns) / layout.n_columns
        n_sums = layout.n_coded_bins * bin_sizes(
            problem, nodes, self.batch.weight_array is not None
        )
        is_alone = nodes["count"] * row_cost > n_sums * SCREEN_COST

        # Threads share any node that would keep them waiting.
        least = max(3 * self.n_rows // (4 * self.workers.n_threads), LEAST_SHARED_ROWS)
        if self.workers.n_threads > 1 and self.histograms is not None and not problem.max_features:
            is_shared = is_alone & (nodes["count"] >= least) & (nodes["histogram_start"] >= 0)
            is_alone &= ~is_shared
            if len(shared := is_shared.nonzero()[0]):
                found = share_searches(self, nodes.take(shared), row_cost / REFINE_COST)
                put_records(splits, chosen[shared], found)
        if len(alone := is_alone.nonzero()[0]):
            found = self.search_nodes(nodes.take(alone), row_cost / REFINE_COST)
            put_records(splits, chosen[alone], found)

    def apply(self, splits: np.ndarray, categories: Categories | None, terms: Terms | None) -> Step:
        """Place the thresholds of splits whose categories are listed, and describe the children."""
        described = describe_children(
            self.problem, self.batch, self.nodes, splits, (categories, terms), self.workers
        )
        return Step(splits, categories, terms, *described)

    def descend(self, step: Step, is_open: np.ndarray) -> list[Callable[[], Frontier]]:
        """Return calls that each move the rows of some open children into a frontier."""
        opened = is_open.nonzero()[0]
        if not len(opened):
            return []
        if not self.has_fractional_rows(step):
            return [partial(self._move_all, step, is_open, opened)]
        self.batch.weigh_rows()
        counts = step.children["count"][opened]
        n_cells = int(counts.sum()) * (self.batch.n_indices + _CELLS_BESIDE_INDICES)
        return [
            partial(self._move_some, step, opened[start:stop])
            for _, start, stop in spans_by_size(counts, n_cells // BATCH_CELLS + 1)
        ]

    def move(self, step: Step, moved: np.ndarray, in_place: bool) -> Batch:
        """Return a batch with the rows of some children."""
        return move_to_children(
            self.problem, self.batch, self.nodes, step, moved, in_place, self.workers
        )

    def _move_all(self, step: Step, is_open: np.ndarray, opened: np.ndarray) -> Frontier:
        pool, nodes = self._pool, self.nodes
        if pool is None or not pays(self.problem, nodes["count"] @ (nodes["histogram_start"] >= 0)):
            pool, batch = None, self.move(step, opened, in_place=True)
        else:
            pairs, is_moved = pool.plan(self.nodes, step, is_open), is_open.copy()
            is_moved[pairs.smaller] = True  # even a leaf's rows, to be subtracted
            batch = self.move(step, np.flatnonzero(is_moved), in_place=True)
            pool.fill(batch, self.nodes, step.children, is_open, pairs)
        nodes = step.children.take(opened)
        return LocalFrontier(self.kernels, batch, nodes, self.depth + 1, self._max_depth, pool)

    def _move_some(self, step: Step, opened: np.ndarray) -> Frontier:
        batch, nodes = self.move(step, opened, in_place=False), step.children.take(opened)
        step.children["start"][opened] = -1  # their siblings may be moved later
        return LocalFrontier(self.kernels, batch, nodes, self.depth + 1, self._max_depth)

    def fill_pool(self) -> None:
        """Build the histograms of a frontier that has no parents."""
        if self._pool is not None:
            none, is_open = np.empty(0, np.intp), np.ones(len(self.nodes), bool)
            self._pool.fill(self.batch, self.nodes, self.nodes, is_open, Siblings(none, none, none))
