"""C4.5's choice of a split, as Weka's J48 makes it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dtree._core.search.c45 import C45Rule
from dtree._core.tree.decimals import snap_to_decimals
from dtree.growth.frontier import Frontier
from dtree.growth.learners.base import Fit, make_leaves
from dtree.growth.learners.multiway import MultiwayLearner, majority_errors
from dtree.tree import Tree

EPSILON = 1e-6  # J48's tolerance on weights, gains and ratios
_GAIN_SLACK = 1e-3
_MANY_CATEGORIES_PER_CASE = 0.3


def running_best(scores: np.ndarray) -> np.ndarray:
    """Return each row's last column to beat the holder, at first 0, by `EPSILON`; else -1."""
    winners, held = np.full(len(scores), -1), np.zeros(len(scores))
    rows = np.arange(len(scores))
    while len(rows):
        beats = scores[rows] - held[rows, None] > EPSILON
        # No column before the holder can beat it, so the first that does is the next holder.
        first, found = beats.argmax(axis=1), beats.any(axis=1)
        rows, first = rows[found], first[found]
        winners[rows], held[rows] = first, scores[rows, first]
    return winners


@dataclass(frozen=True, eq=False, kw_only=True)
class C45Learner(MultiwayLearner):
    """The highest gain ratio wins, among the columns with at least the mean gain."""

    min_cases: float = 2

    @property
    def ranks_by_gain(self) -> bool:
        """Whether it needs only each node's best split, and not that of every column."""
        return False

    def split_rule(self, fit: Fit) -> C45Rule:
        """Return the rule that two branches must each have `min_cases`."""
        classes = fit.summary.classes
        assert classes is not None
        n_classes = classes[0].n_declared or int(np.count_nonzero(fit.whole_root["stats"]))
        return C45Rule(self.min_cases, fit.case_weight, n_classes)

    def may_split(self, fit: Fit, nodes: np.ndarray, depth: int) -> np.ndarray:
        """Return the mask of nodes that have errors, and weight for two branches."""
        cases = nodes["weight"] / fit.case_weight
        errors = majority_errors(nodes["weight"], nodes["stats"]) / fit.case_weight
        is_heavy = 2 * self.min_cases - cases <= EPSILON
        return super().may_split(fit, nodes, depth) & is_heavy & (errors >= EPSILON)

    def choose(self, fit: Fit, frontier: Frontier, n_nodes: int) -> tuple[np.ndarray, None]:
        """Return each node's winning split."""
        return make_leaves(frontier.pick_splits(partial(self._pick, fit))), None

    def _pick(self, fit: Fit, nodes: np.ndarray, splits: np.ndarray) -> np.ndarray:
        # Columns with very many categories are left out of the mean gain, unless all are such.
        is_ordered = fit.category_counts == 0
        n_cases = fit.whole_root["weight"][0] / fit.case_weight
        in_mean = is_ordered | (_MANY_CATEGORIES_PER_CASE * n_cases - fit.category_counts > EPSILON)
        in_mean |= not in_mean.any()
        cases = nodes["weight"][:, None] / fit.case_weight
        gains = splits["gain"] / fit.case_weight
        gains[gains < EPSILON] = 0
        # The MDL penalty: an ordered column pays for the bits that name its cut.
        gains -= np.log2(np.maximum(splits["n_cuts"], 1)) * is_ordered
        gains /= cases
        valid = (splits["score"] > -np.inf) & ((gains >= EPSILON) | ~is_ordered)
        counted = valid & in_mean
        n_counted = counted.sum(axis=1, keepdims=True)
        mean = (gains * counted).sum(axis=1, keepdims=True) / np.maximum(n_counted, 1)
        information = splits["split_info"]
        eligible = valid & (n_counted > 0) & (gains >= mean - _GAIN_SLACK)
        ratios = gains / np.where(eligible & (information * cases >= EPSILON), information, np.inf)
        winners = running_best(ratios)
        return np.where(ratios[np.arange(len(nodes)), winners] >= self.min_gain, winners, -1)

    def thresholds(self, fit: Fit, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move each midpoint down to a value of the training set."""
        thresholds, is_decimal = super().thresholds(fit, splits)
        # A training value on a decimal midpoint goes left in either precision.
        middles = thresholds[is_decimal]
        thresholds[is_decimal] = np.maximum(middles, middles.astype(np.float32))
        ordered = np.flatnonzero(splits["n_categories"] == 0)
        features = splits["feature"][ordered]
        for column in np.unique(features).tolist():
            cuts = ordered[features == column]
            values = fit.sorted_values(column).astype(np.float64, copy=False)
            middle, high = thresholds[cuts], splits["high"][cuts]
            with np.errstate(invalid="ignore", over="ignore"):
                limit = np.fmax(middle + 1e-9 * (high - middle), middle)
            below = np.minimum(values.searchsorted(limit, "right"), values.searchsorted(high))
            thresholds[cuts] = values[below - 1]
        # Files often hold float32 values to 15 digits, which can be a little under their own.
        with np.errstate(over="ignore", invalid="ignore"):
            narrow = thresholds.astype(np.float32)
            is_narrow = np.abs(narrow - thresholds) < 1e-14 * np.abs(thresholds)
        is_narrow &= (thresholds < narrow) & (narrow < splits["high"])
        thresholds[is_narrow] = narrow[is_narrow]
        return thresholds, snap_to_decimals(thresholds, thresholds, thresholds, splits["high"])

    def finish(self, fit: Fit, tree: Tree) -> Tree:
        """Collapse the subtrees that make no fewer training errors than a leaf would."""
        cases = super().finish(fit, tree).weighted_n_node_samples / fit.summary.case_weight
        errors = majority_errors(cases, tree.value[:, 0] * cases[:, None])
        return tree.collapse(tree.sum_over_leaves(errors) < errors - _GAIN_SLACK)
