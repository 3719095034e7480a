"""A learner that grows the greedy tree, and then searches for a better one of its size."""

from dataclasses import dataclass, replace

import numpy as np

from dtree._core.optimize.searcher import MAX_CLASSES, MAX_LEAVES, CodedRows
from dtree.growth.learners import CartLearner
from dtree.growth.learners.base import Fit
from dtree.growth.local import LocalRows
from dtree.growth.optimizing.search import EFFORTS, EffortName, Search
from dtree.growth.optimizing.thresholds import settle_tests
from dtree.growth.optimizing.views import Views, split_nodes
from dtree.growth.recounting import recount
from dtree.prepared.edges import spread_rows
from dtree.sample import Sample
from dtree.tree import Tree, routing

_MOST_COLUMNS = 96
_MOST_CLASSES = 32
_CATEGORY_PENALTY = 3.0
_LEAST_WEIGHT = 1e-6
_SCREENING_ROWS = 1 << 14
_GUARDED_LEAF_ROWS = 4
ERROR_FACTOR = 4.0


@dataclass(frozen=True, eq=False, kw_only=True)
class OptimizedLearner(CartLearner):
    """CART, followed by the search that docs/optimized.md describes.

    Attributes
    ----------
    error_factor : float
        A leaf's loss is its weight x impurity, plus this times the weight of its errors.
    min_evidence : float
        The standard errors by which a change must lower the loss.
    """

    effort: EffortName = "fast"
    counts_errors: bool = False
    min_evidence: float = 0.0

    @property
    def error_factor(self) -> float:
        """A leaf's loss is its weight x impurity, plus this times the weight of its errors."""
        return ERROR_FACTOR * self.counts_errors

    def finish(self, fit: Fit, tree: Tree) -> Tree:
        """Return the tree that the search finds, or the greedy one if that is no worse."""
        assert isinstance(fit, LocalRows)
        if not self._losses(tree)[0] > 0:
            return tree
        found = {
            root: better
            for root, sample, max_leaves, max_depth in self._pieces(fit.sample, tree)
            if (better := self._search(fit, sample, tree, root, max_leaves, max_depth))
        }
        if not found:
            return tree
        rough = recount(found.get(0) or tree.graft(found), fit.sample, self)
        for may_move in (True, False):
            exact = settle_tests(rough, fit.sample, self.error_factor * 10, may_move)
            exact = recount(exact, fit.sample, self)
            is_small = self._is_too_small(exact)
            if not is_small.any():
                break
        else:
            exact = exact.collapse(exact.sum_over_children(is_small) == 0)
        (loss, errors), (greedy_loss, greedy_errors) = self._losses(exact), self._losses(tree)
        return exact if loss < greedy_loss and errors <= greedy_errors * (1 + 1e-12) else tree

    def _losses(self, tree: Tree) -> tuple[float, float]:
        """Return the loss per unit of weight, and its part that is errors."""
        shares = tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
        shares *= tree.n_children == 0
        errors = self.error_factor and self.error_factor * shares @ (1 - tree.value[:, 0].max(1))
        return shares @ tree.impurity + errors, errors

    def _is_too_small(self, tree: Tree) -> np.ndarray:
        weights, limits = tree.weighted_n_node_samples, self.limits
        is_light = weights < limits.min_weight_fraction * weights[0]
        return is_light | (tree.n_node_samples < limits.min_samples_leaf)

    def _pieces(self, sample: Sample, tree: Tree) -> list[tuple[int, Sample, int, int]]:
        """Return the largest subtrees that one search can take, with their rows and budgets."""
        max_depth = min(self.limits.max_depth or tree.node_count + MAX_LEAVES, 1 << 20)
        if tree.n_leaves <= MAX_LEAVES:
            max_leaves = min(self.max_leaf_nodes or MAX_LEAVES, MAX_LEAVES, 1 << min(max_depth, 30))
            return [(0, sample, max_leaves, max_depth)]
        n_leaves = tree.sum_over_leaves(np.ones(tree.node_count))
        top = np.flatnonzero(tree.reachable(n_leaves > MAX_LEAVES))
        ends = top[routing.apply(tree.collapse(n_leaves > MAX_LEAVES), sample.own_table())]
        order, depths = ends.argsort(kind="stable"), tree.compute_node_depths() - 1
        losses = tree.sum_over_leaves(tree.impurity)
        return [
            (
                root,
                sample.subset(order[slice(*ends.searchsorted([root, root + 1], sorter=order))]),
                int(n_leaves[root]),
                int(max_depth - depths[root]),
            )
            for root in top.tolist()
            if 1 < n_leaves[root] <= MAX_LEAVES and losses[root] > 0
        ]

    def _search(
        self, fit: LocalRows, sample: Sample, tree: Tree, root: int, max_leaves: int, max_depth: int
    ) -> Tree | None:
        """Return the tests of a better subtree, if the search finds one."""
        effort, nodes = EFFORTS[self.effort], list(split_nodes(tree, root))
        if not nodes:
            return None
        positions, y, n_classes = spread_rows(sample.n_rows, effort.max_rows), sample.y[:, 0], 0
        fraction = len(positions) / sample.n_rows
        if sample.classes:
            labels = _number_classes(tree, root, nodes)
            y = labels[y[positions]]
            order = y.argsort(kind="stable")[np.count_nonzero(y < 0) :]
            positions, y, n_classes = positions[order], y[order], int(labels.max()) + 1
        else:
            y = y[positions] / fit.target_unit
            y -= y.mean()
            y /= y.std() or 1
        rows = positions.astype(np.int32) if sample.rows is None else sample.rows[positions]
        weights, mean_weight = None, 1.0
        if sample.weights is not None:
            mean_weight = sample.total_weight / sample.n_rows
            weights = np.maximum(sample.weights[positions] / mean_weight, _LEAST_WEIGHT)
        columns = self._columns(fit, sample, tree.feature[nodes])
        views = Views(
            fit.table.matrix,
            rows,
            columns,
            fit.category_counts,
            effort.n_bins,
            tree,
            root,
            fit.workers,
        )
        min_weight = self.limits.min_weight_fraction * fit.summary.total_weight / mean_weight
        min_count = self.limits.min_samples_leaf
        if self.min_evidence:
            min_count = max(min_count, _GUARDED_LEAF_ROWS)
        coded = CodedRows(
            views.codes,
            [view.n_bins for view in views.views],
            views.n_ordered,
            y,
            n_classes,
            weights,
            self.objective,
            self.error_factor,
            _CATEGORY_PENALTY * bool(self.min_evidence),
            min_count * fraction,
            min_weight * fraction,
        )
        search = Search(coded, views, effort, self.min_evidence, fit.workers)
        greedy = views.greedy_draft()
        found = search.improve(greedy, max_leaves, min(max_depth, max_leaves))
        return None if np.array_equal(found, greedy) else views.tree_of(found)

    def _columns(self, fit: LocalRows, sample: Sample, used: np.ndarray) -> np.ndarray:
        """Return all columns or, of very many, the used ones and those with the best splits."""
        n_columns = sample.schema.n_columns
        if n_columns <= _MOST_COLUMNS:
            return np.arange(n_columns)
        sample = sample.subset(spread_rows(sample.n_rows, _SCREENING_ROWS))
        rows = LocalRows(sample, replace(self, verbose=False), fit.workers, fit.table)
        scores = rows.first_frontier().column_splits(rows.root)[0]["score"]
        scores[used] = np.inf
        return np.sort(np.argsort(-scores, kind="stable")[:_MOST_COLUMNS])


def _number_classes(tree: Tree, root: int, nodes: list[int]) -> np.ndarray:
    """Number the classes that a subtree predicts, and the largest others. The rest get -1."""
    shares = tree.value[root, 0].copy()
    below = (tree.first_child[nodes][:, None] + np.arange(2)).ravel()
    predicted = np.unique(tree.value[below[tree.n_children[below] == 0], 0].argmax(axis=1))
    shares[predicted] += 1
    n_kept = min(max(len(predicted), _MOST_CLASSES), np.count_nonzero(shares), MAX_CLASSES)
    labels = np.full(len(shares), -1, np.int8)
    labels[np.argsort(-shares, kind="stable")[:n_kept]] = np.arange(n_kept)
    return labels
