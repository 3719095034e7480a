"""A learner that grows the greedy tree, and then searches for a better one of its size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtree._core.optimize.searcher import MAX_LEAVES, CodedRows
from dtree.growth.learners import CartLearner
from dtree.growth.learners.base import RELATIVE_TIE, Fit
from dtree.growth.local import LocalRows
from dtree.growth.optimizing.search import EFFORTS, EffortName, Search
from dtree.growth.optimizing.selection import select_columns, select_rows
from dtree.growth.optimizing.views import Views
from dtree.growth.recounting import leaves_of, recount
from dtree.growth.settling import settle_tests
from dtree.sample import Sample
from dtree.tree import Tree

# An error counts this many times a unit of Brier score. The score shows progress where no leaf's
# class has changed yet, and is less noisy. Without the guard, only the training errors matter.
_ERROR_FACTOR, _UNGUARDED_ERROR_FACTOR = 4.0, 16.0
_GUARDED_CLASS_CASES, _GUARDED_TARGET_CASES = 3, 6  # the least in a leaf that the search makes
_CATEGORY_PENALTY = 3.0  # in null gains, for each category past two
# Each trial rates every bin of every class, so past this many columns x classes the bins widen.
_FINE_HISTOGRAMS, _MOST_COARSE = 2048, 4
_ROWS_FOR_THREADS = 50_000


class _Piece(NamedTuple):
    """A subtree that one search takes, with its rows and its budget."""

    root: int
    sample: Sample
    max_leaves: int
    max_depth: int


@dataclass(frozen=True, eq=False, kw_only=True)
class OptimizedLearner(CartLearner):
    """CART, followed by the search that docs/optimized.md describes.

    Attributes
    ----------
    counts_errors : bool
        Whether the loss has the weight of the errors in it, beside weight x impurity.
    min_evidence : float
        The standard errors by which a change must lower the loss; 0 for no guard at all.
    """

    effort: EffortName = "fast"
    counts_errors: bool = False
    min_evidence: float = 0.0

    @property
    def _error_factor(self) -> float:
        factor = _ERROR_FACTOR if self.min_evidence else _UNGUARDED_ERROR_FACTOR
        return factor if self.counts_errors else 0.0

    def finish(self, fit: Fit, tree: Tree) -> Tree:
        """Return the tree that the search finds, or the greedy one if that is no worse."""
        assert isinstance(fit, LocalRows)
        searched = {piece.root: self._search(fit, tree, piece) for piece in self._pieces(fit, tree)}
        found = {root: subtree for root, subtree in searched.items() if subtree is not None}
        if not found:
            return tree
        exact = self._on_all_rows(fit, found.get(0) or tree.graft(found))
        (loss, errors), (greedy_loss, greedy_errors) = self._losses(exact), self._losses(tree)
        is_better = loss < greedy_loss and errors <= greedy_errors * (1 + RELATIVE_TIE)
        return exact if is_better else tree

    def _pieces(self, fit: LocalRows, tree: Tree) -> Iterator[_Piece]:
        """Yield the largest subtrees that a search can take, and that have impure leaves."""
        sample, max_depth = fit.sample, self.limits.max_depth or tree.node_count + MAX_LEAVES
        if tree.n_leaves <= MAX_LEAVES:
            max_leaves = min(self.max_leaf_nodes or MAX_LEAVES, MAX_LEAVES)
            if tree.node_count > 1 and tree.impurity[tree.n_children == 0].any():
                yield _Piece(0, sample, min(max_leaves, 2 ** min(max_depth, max_leaves)), max_depth)
            return
        n_leaves = tree.sum_over_leaves(np.ones(tree.node_count, np.intp))
        is_large, depths = n_leaves > MAX_LEAVES, tree.compute_node_depths() - 1
        top, is_impure = tree.reachable(is_large), tree.sum_over_leaves(tree.impurity > 0) > 0
        roots = np.flatnonzero(top & is_impure & ~is_large & (n_leaves > 1))
        if len(roots):
            ends = np.flatnonzero(top)[leaves_of(tree.collapse(is_large), sample, 1)]
            order = ends.argsort(kind="stable")
            for root, span in zip(
                roots.tolist(),
                ends.searchsorted(roots[:, None] + [0, 1], sorter=order),
                strict=True,
            ):
                rows = sample.subset(order[slice(*span)])
                yield _Piece(root, rows, int(n_leaves[root]), int(max_depth - depths[root]))

    def _search(self, fit: LocalRows, tree: Tree, piece: _Piece) -> Tree | None:
        """Return the tests of a better subtree, if the search finds one."""
        root, sample, max_leaves, max_depth = piece
        effort, limits = EFFORTS[self.effort], self.limits
        chosen = select_rows(sample, tree, root, effort.max_rows)
        columns = select_columns(fit, sample, tree, root)
        coarseness = min(max(len(columns) * chosen.n_classes / _FINE_HISTOGRAMS, 1), _MOST_COARSE)
        views = Views(fit, chosen.rows, columns, int(effort.n_bins / coarseness), tree, root)
        min_count = limits.min_samples_leaf * chosen.fraction
        min_weight = limits.min_weight_fraction * fit.summary.total_weight / sample.total_weight
        min_weight *= sample.n_rows * chosen.fraction
        if self.min_evidence:
            min_cases = _GUARDED_CLASS_CASES if sample.classes else _GUARDED_TARGET_CASES
            if chosen.cases is None:
                min_count = max(min_count, min_cases)
            else:
                min_weight = max(min_weight, min_cases / chosen.cases.mean())
        coded = CodedRows(
            views.codes,
            [view.n_bins for view in views.views],
            views.n_ordered,
            chosen.y,
            chosen.n_classes,
            chosen.weights,
            chosen.cases,
            self.objective,
            self._error_factor,
            _CATEGORY_PENALTY if self.min_evidence else 0,
            min_count,
            min_weight,
        )
        greedy = views.greedy_draft()
        search = Search(coded, views, effort, self.min_evidence, fit.workers)
        found = search.improve(greedy, max_leaves, min(max_depth, max_leaves))
        return None if np.array_equal(found, greedy) else views.tree_of(found)

    def _on_all_rows(self, fit: LocalRows, tests: Tree) -> Tree:
        """Return the tree of some tests, with exact thresholds and within the limits on a leaf."""
        sample, limits = fit.sample, self.limits
        n_jobs = fit.workers.n_threads if sample.n_rows > _ROWS_FOR_THREADS else 1
        rough = recount(tests, sample, self, n_jobs)
        for may_move in (True, False):
            exact = settle_tests(rough, sample, self._error_factor, may_move)
            exact = recount(exact, sample, self, n_jobs)
            weights = exact.weighted_n_node_samples
            is_small = exact.n_node_samples < limits.min_samples_leaf
            is_small |= weights < limits.min_weight_fraction * weights[0]
            if not is_small.any():
                return exact
        # The search saw a sample, in which these leaves seemed large enough.
        return exact.collapse(exact.sum_over_children(is_small) == 0)

    def _losses(self, tree: Tree) -> tuple[float, float]:
        """Return the loss per unit of weight, and the share of errors if those count."""
        errors = 0.0
        if self.counts_errors:
            errors = tree.mean_over_leaves(1 - tree.value[:, 0].max(axis=1))
        return tree.mean_over_leaves(tree.impurity) + self._error_factor * errors, errors
