"""The textbook ID3."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dtree.data import Schema
from dtree.data.messages import warn
from dtree.growth.frontier import Frontier
from dtree.growth.learners.base import RELATIVE_TIE, Fit, make_leaves
from dtree.growth.learners.multiway import MultiwayLearner, majority_errors
from dtree.tree import Tree

MOST_NODES = 500_000


def gain_ratios(nodes: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Return gain over split information for splits of shape (n_nodes, n_columns); -1 for none."""
    information = splits["split_info"] * nodes["weight"][:, None]
    ratios = splits["gain"] / np.where(information > 0, information, np.inf)
    return np.where(splits["score"] > -np.inf, ratios, -1.0)


def _most_nodes(fit: Fit) -> int:
    # Whole rows make under two nodes each, so only fractional instances can pass this.
    return max(MOST_NODES, 4 * fit.summary.n_rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Id3Learner(MultiwayLearner):
    """The highest gain wins, or the highest gain ratio."""

    limits_fractions: ClassVar[bool] = True

    by_ratio: bool = False

    @property
    def ranks_by_gain(self) -> bool:
        """Whether it needs only each node's best split, and not that of every column."""
        return not self.by_ratio

    def category_counts(self, schema: Schema) -> np.ndarray:
        """Return each column's number of categories. The textbook knows no ordered ones."""
        return schema.n_categories

    def choose(self, fit: Fit, frontier: Frontier, n_nodes: int) -> tuple[np.ndarray, None]:
        """Return each node's best split, if it gains enough and the tree has room for it."""
        nodes = frontier.nodes
        if self.by_ratio:
            splits = make_leaves(frontier.pick_splits(self._highest_ratio))
        else:
            splits = frontier.best_splits()
            make_leaves(
                splits, splits["gain"] < self.min_gain * (1 - RELATIVE_TIE) * nodes["weight"]
            )
        is_past_limit = n_nodes + splits["n_children"].cumsum() > _most_nodes(fit)
        if is_past_limit[-1]:
            errors = majority_errors(nodes["weight"], nodes["stats"]) / fit.case_weight
            is_sliver = 2 * errors < splits["n_children"] - 1
            make_leaves(splits, is_past_limit & is_sliver)
            fit.memo["is_cut_short"] = True
        return splits, None

    def _highest_ratio(self, nodes: np.ndarray, splits: np.ndarray) -> np.ndarray:
        ratios = gain_ratios(nodes, splits)
        best = ratios.max(axis=1, keepdims=True)
        winners = (ratios >= best * (1 - 1e-9) - 1e-13).argmax(axis=1)
        return np.where(best[:, 0] >= self.min_gain * (1 - RELATIVE_TIE), winners, -1)

    def finish(self, fit: Fit, tree: Tree) -> Tree:
        """Return the tree, with a warning if it reached the limit on its size."""
        if "is_cut_short" in fit.memo and self.warns:
            warn(
                f"Missing values made this ID3 tree reach {_most_nodes(fit):,} nodes. From there "
                "on, a split needed half a misclassified case for each branch that it added. Set "
                "max_depth or min_weight_fraction_leaf, or use C45Classifier."
            )
        return super().finish(fit, tree)
