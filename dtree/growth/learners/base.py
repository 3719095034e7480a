"""What all learners share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from dtree._core.objective import Objective
from dtree._core.tree.decimals import snap_to_decimals
from dtree.data import Schema
from dtree.growth.frontier import Frontier, Step, Terms
from dtree.sample import Sample, Summary
from dtree.tree import Tree

# Given the tree so far, the mask of nodes that may stay split. Nothing grows below the others.
StoppingRule = Callable[[Tree], np.ndarray]

RELATIVE_TIE = 1e-11
# Below this class impurity, which takes weights 1e13 apart, rounding hides every gain.
_LEAST_CLASS_IMPURITY = 1e-13


class Fit(Protocol):
    """What a learner may ask about the rows that it grows on. `Rows` explains each."""

    summary: Summary
    root: np.ndarray
    category_counts: np.ndarray
    case_weight: float
    target_unit: float
    memo: dict[str, Any]

    @property
    def whole_root(self) -> np.ndarray:
        """The root of the whole tree, of which these rows may grow only a subtree."""

    def counts(self, nodes: np.ndarray) -> np.ndarray:
        """Return the number of training rows in each node."""

    def sorted_values(self, column: int) -> np.ndarray:
        """Return the values, in order, that a column's thresholds may be moved to."""


@dataclass(frozen=True)
class Limits:
    """Limits on the size of a tree, in rows and in parts of the total weight."""

    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner:
    """An objective, a split policy, a missing-value policy and limits.

    As it stands, the split with the highest score wins. Subclasses refine that.

    Attributes
    ----------
    branching : {"binary", "multiway"}
        Whether a categorical split has two sets of categories, or a branch for each.
    missing_values : {"best_side", "fractional"}
        Whether a row with a missing value takes the side that scores better, or every branch as a
        fractional instance. Multiway splits need the latter.
    max_bins : int or None
        The most bins of an ordered column; None to try every cut.
    max_features : int
        The columns drawn at each node; 0 for all.
    random_cuts : bool
        Whether each ordered column offers one random threshold in place of its best.
    monotonic : ndarray of int8 or None
        For each column, 1 if the value may only rise with it, -1 if only fall, else 0.
    category_correction : bool
        Whether binary splits allow for the selection bias towards many categories.
    warns : bool
        Whether to warn of a tree that came out badly. That of a fold is never seen.
    """

    branching: ClassVar[Literal["binary", "multiway"]] = "binary"
    missing_values: ClassVar[Literal["best_side", "fractional"]] = "best_side"
    merges_rows: ClassVar[bool] = False  # whether it splits equal rows as it would one weighted row
    limits_fractions: ClassVar[bool] = False  # whether missing values may hit a limit on nodes

    objective: Objective
    limits: Limits = Limits()
    max_bins: int | None = None
    max_features: int = 0
    random_cuts: bool = False
    monotonic: np.ndarray | None = None
    category_correction: bool = True
    seed: int = 0
    verbose: bool = False
    warns: bool = True

    @property
    def ranks_by_gain(self) -> bool:
        """Whether it needs only each node's best split, and not that of every column."""
        return True

    def category_counts(self, schema: Schema) -> np.ndarray:
        """Return each column's number of categories, or 0 if it is cut as an ordered one."""
        return schema.n_unordered_categories

    def split_rule(self, fit: Fit) -> Any:
        """Return the learner's own conditions on a split, for the kernels, or None."""
        return None

    @property
    def max_nodes(self) -> float:
        """The size of a tree past which `stopping_rules` cut some of it off."""
        return np.inf

    def stopping_rules(self) -> list[StoppingRule]:
        """Return the limits that depend on the whole tree."""
        return []

    def may_split(self, fit: Fit, nodes: np.ndarray, depth: int) -> np.ndarray:
        """Return the mask of nodes that are worth a search."""
        limits = self.limits
        if depth == limits.max_depth:
            return np.zeros(len(nodes), bool)
        is_open = nodes["impurity"] > _LEAST_CLASS_IMPURITY * self.objective.has_classes
        min_count = max(limits.min_samples_split, 2 * limits.min_samples_leaf)
        if min_count > 2:  # an impure node has two rows
            is_open &= fit.counts(nodes) >= min_count
        return is_open

    def choose(self, fit: Fit, frontier: Frontier, n_nodes: int) -> tuple[np.ndarray, Terms | None]:
        """Return each node's split and any oblique terms, in a tree of `n_nodes` so far."""
        return frontier.best_splits(), None

    def bound_children(self, fit: Fit, nodes: np.ndarray, step: Step) -> None:
        """Narrow the values that the children of monotonic splits, and all below, may take."""
        if self.monotonic is None:
            return
        direction = self.monotonic[step.splits["feature"]] * (step.splits["n_children"] > 0)
        bound = np.flatnonzero(direction)
        first, falls = step.first_children[bound], direction[bound] < 0
        stats = step.children["stats"]
        values = stats[:, -1] / step.children["weight"] if fit.summary.classes else stats[:, 0]
        middle = (values[first] + values[first + 1]) / 2
        middle = middle.clip(nodes["lower"][bound], nodes["upper"][bound])
        step.children["upper"][first + falls] = middle
        step.children["lower"][first + ~falls] = middle

    def thresholds(self, fit: Fit, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the thresholds to store for finished splits, and which of them are decimals."""
        thresholds, lows, highs = splits["threshold"].copy(), splits["low"], splits["high"]
        if self.random_cuts:
            return thresholds, np.zeros(len(splits), bool)
        return thresholds, snap_to_decimals(thresholds, lows, highs, highs)

    def finish(self, fit: Fit, tree: Tree) -> Tree:
        """Return the grown tree after any last step of the learner's own."""
        return tree

    def refine(
        self,
        tree: Tree,
        sample: Sample,
        costs: np.ndarray | None,
        is_cautious: bool,
        n_jobs: int | None,
    ) -> Tree:
        """Return a pruned tree with better tests, or the same one if the learner has none.

        `costs` has the cost of each prediction (column) for each class (row), if not 0 or 1. If
        `is_cautious`, the impurity of the leaves must not rise.
        """
        return tree


def make_leaves(splits: np.ndarray, mask: np.ndarray | bool = False) -> np.ndarray:
    """Cancel the splits in the mask, and those that were not found."""
    splits["n_children"][mask | (splits["score"] == -np.inf)] = 0
    return splits
