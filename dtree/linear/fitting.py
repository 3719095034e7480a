"""The fit of a tree with linear leaves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtree._core.linear.columns import strongest_pair
from dtree._core.table.prepared import PreparedTable
from dtree.finishing import finish
from dtree.growth.learners import CartLearner
from dtree.growth.local import LocalRows
from dtree.growth.loop import grow
from dtree.linear.columns import count_cases, subsample
from dtree.linear.design import choose_design
from dtree.linear.nodes import NodeFits, relative_weights
from dtree.model import FittedModel
from dtree.model.linear import NUMBER, LinearModels
from dtree.pruning.base import Pruned
from dtree.recipe import Recipe
from dtree.sample import Sample
from dtree.threads import Workers
from dtree.training import LocalTraining
from dtree.tree import Tree

# A large sample picks what to grow on by a trial with few rows and leaves.
_LEAST_ROWS_FOR_A_TRIAL, _TRIAL_ROWS, _TRIAL_LEAVES = 6000, 2000, 4
# If a linear model leaves this part of the variance, its residuals are too like y to get a tree.
_WEAK_TREND = 0.8
# A product of two variables is sought in so many rows. It is tried if it stands out from the noise
# by 4 standard errors, and explains this part of what the splits so far do.
_PRODUCT_ROWS, _LEAST_EVIDENCE, _LEAST_PART = 400, 16, 0.6


class _Target(NamedTuple):
    """What a tree grows on: y, less any trend, and then times any variable."""

    trend: LinearModels | None = None
    variable: int | None = None


def fit_linear(recipe: Recipe, training: LocalTraining) -> FittedModel:
    """Return the best of a few trees, which the ordinary search grows on different targets.

    A tree of y suits a y that changes by regime. One of a linear model's residuals finds what a
    strong trend would hide. One of the residuals times a variable finds where its slope changes.
    """
    sample = _with_effective_cases(training.sample)
    with Workers(recipe.n_jobs) as workers:
        fitter = _Fitter(recipe, sample, workers)
        trial = sample
        if sample.n_rows >= _LEAST_ROWS_FOR_A_TRIAL:
            trial = subsample(sample, _TRIAL_ROWS)
            trial = replace(trial, table=trial.own_table(), rows=None)
        first = fitter.grow(trial, _Target())
        trees, trend = {_Target(): first}, fitter.trend(first)
        if first.root_cost < _WEAK_TREND * first.variance:
            trees[_Target(trend)] = fitter.grow(trial, _Target(trend))
        saving = max(fits.saving for fits in trees.values())
        for variable in fitter.strongest_product(trial, trend, _LEAST_PART * saving):
            trees[_Target(trend, variable)] = fitter.grow(trial, _Target(trend, variable))
        # The first wins a tie, which rounding could otherwise decide.
        enough = max(fits.saving for fits in trees.values()) * (1 - 1e-9)
        target = next(target for target, fits in trees.items() if fits.saving >= enough)
        best = trees[target] if trial is sample else fitter.grow(sample, target)
    tree = best.counted_tree()
    top = tree.collapse(best.stays_split)
    model = finish(recipe, training, Pruned(top), training.sample.case_weight)
    return replace(model, linear=best.models.take(tree.nodes_of_top(top)))


def refit_linear(recipe: Recipe, tree: Tree, sample: Sample) -> LinearModels:
    """Return the models of a tree that was counted from a sample."""
    sample = _with_effective_cases(sample)
    with Workers(recipe.n_jobs) as workers:
        models = _Fitter(recipe, sample, workers).fit_nodes(tree, sample).models
    sources = np.arange(tree.node_count)
    for node in np.flatnonzero(tree.n_node_samples == 0).tolist():
        sources[node] = sources[tree.parent[node]]
    return models.take(sources)


def _with_effective_cases(sample: Sample) -> Sample:
    """Return the sample with as many cases as Kish's effective size, unless its weights are counts.

    Survey weights or amounts of money would otherwise pass for evidence, and the models overfit.
    """
    weights = sample.weights
    if weights is None or (weights.min() == 1 and not (weights % 1).any()):
        return sample
    return replace(sample, case_weight=float(np.sum(weights / sample.total_weight * weights)))


class _Fitter:
    """Grows trees on a sample or on a part of it, and fits their nodes with the same variables."""

    def __init__(self, recipe: Recipe, sample: Sample, workers: Workers) -> None:
        self._recipe, self._workers, self._n_rows = recipe, workers, sample.n_rows
        self._design = choose_design(sample, relative_weights(sample), workers)
        self._prepared: dict[int, PreparedTable] = {}  # by the number of rows

    def fit_nodes(self, tree: Tree, sample: Sample) -> NodeFits:
        assert self._recipe.linear is not None
        return NodeFits(tree, sample, self._design, *self._recipe.linear, self._workers)

    def _residuals(self, sample: Sample, trend: LinearModels) -> np.ndarray:
        """Return them in the scale of the design's target, in which they cannot overflow."""
        predicted = [
            trend.predict(rows.own_table(), np.zeros(rows.n_rows, np.intp), self._workers.n_threads)
            for rows in sample.blocks()
        ]
        scale = self._design.scales[-1]
        return sample.y[:, 0] * scale - np.concatenate(predicted) * scale

    def strongest_product(self, sample: Sample, trend: LinearModels, least: float) -> list[int]:
        """Return two variables whose product explains over `least` of the residuals, or none."""
        sample, variables = subsample(sample, _PRODUCT_ROWS), self._design.predictors
        if len(variables) < 2:
            return []
        weights = sample.weights_or_ones / sample.total_weight
        residuals = self._residuals(sample, trend)
        residuals -= residuals @ weights
        lines = self._design.standardised(sample, variables)
        first, second, explained = strongest_pair(lines, residuals, weights)
        # The test allows for a noise that differs from row to row.
        products = residuals * lines[first] * lines[second]
        noise = products**2 @ weights / count_cases(sample)
        is_clear = (products @ weights) ** 2 > _LEAST_EVIDENCE * noise
        return (
            variables[[first, second]].tolist()
            if is_clear and explained > max(least, 1e-20)
            else []
        )

    def grow(self, sample: Sample, target: _Target) -> NodeFits:
        """Grow a tree on a target, and fit its nodes to y."""
        grown_on, workers = sample, self._workers
        if target.trend is not None:
            y = self._residuals(sample, target.trend)
            if target.variable is not None:
                y *= self._design.standardised(sample, np.array([target.variable]))[0]
            grown_on = replace(sample, y=y[:, None])
        learner = self._recipe.learner_for(grown_on.summary)
        if sample.n_rows < self._n_rows:
            assert isinstance(learner, CartLearner)
            learner = replace(
                learner, max_leaf_nodes=min(learner.max_leaf_nodes or 2, _TRIAL_LEAVES)
            )
        rows = LocalRows(grown_on, learner, workers, self._prepared.get(sample.n_rows))
        self._prepared[sample.n_rows] = rows.table
        return self.fit_nodes(grow(rows), sample)

    def trend(self, fits: NodeFits) -> LinearModels:
        """Return the root's model, with the bounds of the whole sample in place of a trial's."""
        root, design = fits.models.take(np.zeros(1, np.intp)), self._design
        is_number = root.codes == NUMBER
        places = design.features[: design.target].searchsorted(root.features[is_number])
        root.lows[is_number], root.highs[is_number] = design.lows[places], design.highs[places]
        return replace(root, least=design.lows[-1:], greatest=design.highs[-1:])
