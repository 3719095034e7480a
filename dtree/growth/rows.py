"""What the growth loop needs of training rows, wherever they are kept."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dtree._core.problem import Problem
from dtree._core.table.prepared import Layout
from dtree.growth.effects import estimate_effects
from dtree.growth.evidence import Census
from dtree.growth.frontier import Frontier
from dtree.growth.learners import Learner
from dtree.sample import Sample, Summary
from dtree.tree import Tree

_SAFE_EXPONENT = 40
_LEAST_WEIGHT = 1e-200


def _unit_of(extremes: tuple[float, float] | None) -> float:
    """Return 1, or a power of two to divide by if products of such values might not fit a float."""
    exponent = math.frexp(max(-extremes[0], extremes[1]))[1] if extremes else 0
    return math.ldexp(1.0, exponent - 1) if abs(exponent) > _SAFE_EXPONENT else 1.0


def in_units(
    sample: Sample, target_unit: float, weight_unit: float
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the targets, unless they are classes, and the weights, as the kernels take them."""
    weights, targets = sample.weights, None if sample.classes else sample.y
    if weights is not None and (weight_unit != 1 or weights.min() < _LEAST_WEIGHT):
        weights = np.maximum(weights / weight_unit, _LEAST_WEIGHT)
    if targets is not None and target_unit != 1:
        targets = targets / target_unit
    return targets, weights


def least_amount(targets: np.ndarray | None, weights: np.ndarray | None) -> float:
    """Return the least positive product of a row's weight and one of its targets."""
    if targets is None:
        return math.inf
    amounts = targets if weights is None else targets * weights[:, None]
    return float(np.where(amounts > 0, amounts, np.inf).min())


def stacked_labels(problem: Problem, codes: np.ndarray) -> np.ndarray:
    """Return class codes, given for each output, numbered among the classes of all outputs."""
    if problem.n_outputs == 1:
        return codes
    return codes + np.arange(0, problem.n_stats, problem.n_classes, dtype=np.int32)


def number_present(root: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return labels, given among all classes of all outputs, among those that the root has."""
    present = root["stats"][0] > 0
    return labels if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[labels]


class Rows:
    """The rows of one fit, with the learner that grows on them.

    Attributes
    ----------
    root : ndarray
        The record of the root node.
    category_counts : ndarray
        For each column, its number of categories, or 0 if the learner cuts it as an ordered one.
    weight_unit, target_unit : float
        What the kernels' weights and targets must be multiplied by.
    case_weight : float
        The mean weight of one case, in the kernels' unit.
    weights_are_counts : bool
        Whether equal rows were merged, each group into one row that weighs their number.
    memo : dict
        What the learner keeps from one step to the next.
    """

    root: np.ndarray

    def __init__(self, summary: Summary, learner: Learner) -> None:
        self.summary, self.learner = summary, learner
        self.category_counts = learner.category_counts(summary.schema)
        self.n_classes = max(summary.n_classes) if summary.classes else 0
        self.weight_unit = _unit_of(summary.weight_range)
        self.target_unit = _unit_of(summary.target_range)
        self.case_weight = summary.case_weight / self.weight_unit
        self.weights_are_counts = False
        self.memo: dict[str, Any] = {}

    @property
    def whole_root(self) -> np.ndarray:
        """The root of the whole tree, of which these rows may grow only a subtree."""
        return self.root

    @property
    def corrects_categories(self) -> bool:
        """Whether a split into sets of categories pays for its freedom, to compete fairly."""
        learner, has_rivals = self.learner, len(self.category_counts) > 1
        return learner.category_correction and learner.branching == "binary" and has_rivals

    def counts(self, nodes: np.ndarray) -> np.ndarray:
        """Return the number of training rows in each node."""
        return nodes["weight" if self.weights_are_counts else "count"]

    def first_frontier(self) -> Frontier:
        """Return the root, ready to be split. This hands the rows over, so call it once."""
        raise NotImplementedError

    def graft_subtrees(self, tree: Tree, numbers: np.ndarray | None) -> Tree:
        """Add any subtrees that grew elsewhere. `numbers` are as `Assembly.tree` gives them."""
        return tree

    def sorted_values(self, column: int) -> np.ndarray:
        """Return the values, in order, that a column's thresholds may be moved to."""
        raise NotImplementedError

    def count_units(self, census: Census) -> np.ndarray | None:
        """Return the counts that a census asks for, or None if each case is a unit."""
        raise NotImplementedError

    def describe_problem(
        self, layout: Layout, histogram_of: Callable[[int], np.ndarray], **options: Any
    ) -> Problem:
        """Return the kernels' view of the fit. `histogram_of` sums the root by a column."""
        learner, limits, summary = self.learner, self.learner.limits, self.summary
        min_count = limits.min_samples_leaf
        min_weight = limits.min_weight_fraction * (summary.total_weight / self.weight_unit)
        if summary.target_range and summary.target_range[0] > 0:
            options["least_amount"] = 0  # no side can be left without a positive target
        if self.weights_are_counts:
            min_count, min_weight = 1, max(min_weight, min_count)
        if self.corrects_categories and layout.has_categories:
            options |= self.category_options(histogram_of)
        return Problem(
            layout,
            learner.objective,
            summary.n_outputs,
            self.n_classes,
            is_multiway=learner.branching == "multiway",
            is_fractional=learner.missing_values == "fractional",
            rule=learner.split_rule(self),
            min_count=min_count,
            min_weight=min_weight,
            max_features=learner.max_features,
            random_cuts=learner.random_cuts,
            monotonic=learner.monotonic,
            **options,
        )

    def category_options(self, histogram_of: Callable[[int], np.ndarray]) -> dict[str, Any]:
        """Return the options of a `Problem` that correct splits into sets of categories."""
        factors, case_weight = self._without_class_factors()
        options = {"class_factors": factors, "case_weight": case_weight}
        facts = self.root, self.summary, factors, case_weight
        effects = estimate_effects(self.category_counts, histogram_of, self.count_units, *facts)
        return options | effects | {"corrects_categories": True}

    def _without_class_factors(self) -> tuple[np.ndarray | None, float]:
        """Return the factor on each of a node's statistics, and a case's weight without them."""
        if not self.summary.class_factors:
            return None, self.case_weight
        factors = np.ones((self.summary.n_outputs, self.n_classes))
        for line, own in zip(factors, self.summary.class_factors, strict=True):
            line[: len(own)] = np.where(own > 0, own / own.max(), 1)
        shares = self.root["stats"].reshape(factors.shape) / self.root["weight"]
        return factors.ravel(), self.case_weight * float((shares / factors).sum(axis=1).prod())
