"""Rows on Dask workers, as the growth loop on the client sees them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from dtree._core.table.prepared import Layout
from dtree.cluster import evidence
from dtree.cluster.frontier import ClusterFrontier, Shared
from dtree.cluster.refinement import Refiner
from dtree.cluster.remote import RemoteShards
from dtree.cluster.settings import Settings
from dtree.cluster.shards import Plan
from dtree.cluster.subtrees import Subtrees, WholeFit
from dtree.growth.effects import FEWEST_CATEGORIES
from dtree.growth.evidence import Census
from dtree.growth.frontier import Frontier, Kernels
from dtree.growth.learners import Learner
from dtree.growth.rows import Rows
from dtree.prepared.bins import Bins
from dtree.sample import Summary
from dtree.threads import Workers
from dtree.tree import Tree

_LEAST_SUBTREE_BYTES = 1 << 24
# Fractional instances multiply, so a step holds no more rows than the root, or than this.
_LEAST_STEP_ROWS = 1 << 20


class ClusterRows(Rows):
    """The binned partitions of a fit. Have the workers follow `plan`, then call `attach`."""

    def __init__(self, summary: Summary, bins: Bins, learner: Learner) -> None:
        super().__init__(summary, learner)
        layout = Layout(self.category_counts, bins, bins.columns[:0])
        sizes, units = (summary.n_outputs, self.n_classes), (self.target_unit, self.weight_unit)
        counts_units = self.corrects_categories and self.category_counts.max() >= FEWEST_CATEGORIES
        is_weighted = summary.weight_range is not None
        self.plan = Plan(learner, layout, *sizes, *units, is_weighted, counts_units)
        self._category_options: dict[str, Any] = {}
        self._subtrees: Subtrees | None = None

    def attach(self, persisted: Sequence[Delayed], has_rules: bool) -> None:
        """Take the shards, and describe the root. `has_rules` if a pruner may stop growth."""
        self._remote = RemoteShards(self.plan, persisted)
        self._outline = outline = self._remote.describe_root()
        self.root, lows, self.facts = outline.root, outline.lows, outline.facts
        # Those rules, and a limit on fractional instances, must see the whole tree as it grows.
        has_missing = any(own.has_missing for own in self.facts.values())
        self._hands_over = not (has_rules or (self.learner.limits_fractions and has_missing))
        bins = self.plan.layout.bins
        is_mixed = (lows < bins.highs) & (self.learner.max_bins is None)
        self.bins = replace(bins, lows=lows, is_mixed=is_mixed)

    def first_frontier(self) -> Frontier:
        """Return the root, with its histograms."""
        remote, root, outline = self._remote, self.root, self._outline
        most_bytes, limit = Settings.read()
        histograms, parts = remote.sum_histograms(
            remote.root_parts(root), root, np.arange(1), self.plan.is_weighted
        )
        layout = Layout(self.category_counts, self.bins, self.bins.columns[:0])
        bins = histograms.array.reshape(layout.n_bins, -1)
        problem_for = partial(
            self.describe_problem,
            histogram_of=lambda column: bins[layout.bins_of(column)],
            least_amount=outline.least_amount,
        )
        kernels = Kernels(problem_for(layout), Workers(1))
        refiner = Refiner(layout, problem_for, most_bytes) if self.bins.is_mixed.any() else None
        if self._hands_over:
            whole = WholeFit(self.summary, self.learner, layout, root, self._category_options)
            if limit is None:  # a worker that could read a partition has room for as large a node
                limit = max(outline.read_bytes, _LEAST_SUBTREE_BYTES)
            self._subtrees = Subtrees(remote, whole, outline.row_bytes, limit)
        most_rows = max(self.summary.n_rows, _LEAST_STEP_ROWS)
        shared = Shared(remote, kernels, refiner, self._subtrees, most_bytes, most_rows)
        return ClusterFrontier(shared, root, 0, histograms, parts)

    def graft_subtrees(self, tree: Tree, numbers: np.ndarray | None) -> Tree:
        """Add the subtrees that single workers grew."""
        return tree if self._subtrees is None else self._subtrees.graft(tree, numbers)

    def category_options(self, histogram_of: Callable[[int], np.ndarray]) -> dict[str, Any]:
        """Return the corrections of splits into sets of categories, which are estimated once."""
        if not self._category_options:
            self._category_options = super().category_options(histogram_of)
        return self._category_options

    def count_units(self, census: Census) -> np.ndarray | None:
        """Return the counts that a census asks for, or None if each case is a unit."""
        return evidence.count_units(self._remote.shards, self.summary, self.bins, census)

    def sorted_values(self, column: int) -> np.ndarray:
        """Return the lowest and highest value of each of a column's bins."""
        return self.bins.sorted_values(column)
