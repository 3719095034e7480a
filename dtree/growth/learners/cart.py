"""CART, with scikit-learn's limits."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dtree._core.tree.subtrees import best_first
from dtree.growth.frontier import Frontier
from dtree.growth.learners.base import RELATIVE_TIE, Fit, Learner, StoppingRule, make_leaves
from dtree.tree import Tree


@dataclass(frozen=True, eq=False, kw_only=True)
class CartLearner(Learner):
    """The highest gain wins, if it reaches `min_impurity_decrease` per unit of the total weight."""

    merges_rows: ClassVar[bool] = True

    min_impurity_decrease: float = 0.0
    max_leaf_nodes: int | None = None

    @property
    def max_nodes(self) -> float:
        """The nodes of a tree of `max_leaf_nodes` leaves."""
        return np.inf if self.max_leaf_nodes is None else 2 * int(self.max_leaf_nodes) - 1

    def stopping_rules(self) -> list[StoppingRule]:
        """Return the rule that keeps the splits of best-first growth, if leaves are limited."""
        return [] if self.max_leaf_nodes is None else [self._best_first]

    def _best_first(self, tree: Tree) -> np.ndarray:
        max_leaves = min(self.max_leaf_nodes or 0, tree.node_count)
        return best_first(tree.first_child, tree.n_children, tree.impurity_decrease(), max_leaves)

    def choose(self, fit: Fit, frontier: Frontier, n_nodes: int) -> tuple[np.ndarray, None]:
        """Return each node's best split, if it gains enough."""
        splits = frontier.best_splits()
        if self.min_impurity_decrease:
            whole_weight = float(fit.whole_root["weight"][0])
            least = self.min_impurity_decrease * whole_weight * (1 - RELATIVE_TIE)
            for _ in range(self.objective.loss_degree):  # a power of the unit may overflow
                least /= fit.target_unit
            make_leaves(splits, splits["gain"] < least)
        return splits, None
