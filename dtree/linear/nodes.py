"""The linear model of each node of a given tree."""

from functools import cached_property, partial

import numpy as np

from dtree._core.linear.moments import Moments, group_by_node
from dtree._core.linear.ridge import NodeModels
from dtree._core.table.matrix import Matrix
from dtree.growth.recounting import leaves_of
from dtree.linear.columns import count_cases
from dtree.linear.design import Design
from dtree.model.linear import LinearModels
from dtree.pruning.collapse import keep_worthwhile, split_savings
from dtree.sample import Sample
from dtree.threads import Workers
from dtree.tree import Tree

# A leaf's rows are summed in parts, which do not depend on the number of threads.
_LEAST_ROWS_IN_A_PART, _MOST_PARTS = 4096, 128
# New rows often fall outside the range of a few. So each end of the range of n cases moves out by
# this number over n of its width, but not beyond the root's range.
_MARGIN = 8
_LEAST_SAVING = 1e-10  # of the root's variance; less is rounding error


def relative_weights(sample: Sample) -> np.ndarray:
    """Return the weights as parts of the greatest, so that their sums cannot overflow."""
    return (
        np.ones(sample.n_rows) if sample.weights is None else sample.weights / sample.weights.max()
    )


class NodeFits:
    """A tree with the models that some rows give its nodes.

    Attributes
    ----------
    stays_split : ndarray of bool
        The splits that beat their node's own model, once degrees of freedom are paid for.
    variance, root_cost, saving : float
        Mean squares in the scale of the design's target: of the targets, of the errors of the
        root's model with that payment, and what the splits save of those.
    """

    def __init__(
        self,
        tree: Tree,
        sample: Sample,
        design: Design,
        strength: float,
        max_terms: int,
        workers: Workers,
    ) -> None:
        self._tree, self._design = tree, design
        weights = relative_weights(sample)
        self._moments = self._count(sample, weights, workers)
        self._total_weight = weights.sum()
        self._cases = tree.weighted_n_node_samples / sample.case_weight
        case_weight = self._total_weight / count_cases(sample)
        self._fits = NodeModels(self._moments, tree.parent, case_weight, strength, max_terms)
        self.variance = self._fits.deviations[0, design.target] ** 2
        self.root_cost = self._fits.costs[0] / self._total_weight
        self.stays_split, self.saving = self._prune()

    def _count(self, sample: Sample, weights: np.ndarray, workers: Workers) -> Moments:
        tree, design = self._tree, self._design
        leaves = leaves_of(tree, sample, workers.n_threads)
        order, offsets = group_by_node(leaves, tree.node_count)
        size = max(_LEAST_ROWS_IN_A_PART, sample.n_rows // _MOST_PARTS)
        owners, tasks = tree.parent.tolist(), []
        for leaf in np.flatnonzero(np.diff(offsets)).tolist():
            rows = order[offsets[leaf] : offsets[leaf + 1]]
            tasks.append((leaf, rows[:size]))
            for start in range(size, len(rows), size):
                tasks.append((len(owners), rows[start : start + size]))
                owners.append(leaf)
        moments, matrix = Moments(design, len(owners)), Matrix(sample.table.values)
        count = partial(moments.count, design, matrix, sample.rows, sample.y[:, 0].copy(), weights)
        if workers.parts_for(sample.n_rows * len(design.features)) > 1:
            workers.run(count, tasks)
        else:
            for task in tasks:
                count(*task)
        moments.merge(np.array(owners, np.intp))
        return moments

    def _prune(self) -> tuple[np.ndarray, float]:
        tree, costs = self._tree, np.asarray(self._fits.costs) / self._total_weight
        savings = split_savings(tree, costs) - _LEAST_SAVING * self.variance * (tree.n_children > 0)
        top = keep_worthwhile(tree, savings, np.zeros(tree.node_count))
        stays_split = np.zeros(tree.node_count, bool)
        stays_split[tree.nodes_of_top(top)] = top.n_children > 0
        return stays_split, float(savings[stays_split].sum())

    def counted_tree(self) -> Tree:
        """Return the tree with the mean and variance of the targets, whatever it grew on."""
        n_nodes, scale = self._tree.node_count, self._design.scales[-1]
        means = self._moments.arrays()[0][:n_nodes, -1] / scale
        deviations = np.asarray(self._fits.deviations)[:, self._design.target] / scale
        with np.errstate(over="ignore"):
            variances = np.minimum(deviations**2, np.finfo(np.float64).max)
        return self._tree.replace(value=means[:, None, None], impurity=variances)

    @cached_property
    def models(self) -> LinearModels:
        """Return the models in the columns' own units."""
        design, fits, n_nodes = self._design, self._fits, self._tree.node_count
        n_scaled, target_scale = len(design.lows), design.scales[-1]
        # An indicator has the origin 0, the range from 0 to 1 and the scale 1.
        origins, lows, highs = padded = np.zeros((3, n_nodes, len(design.features)))
        highs += 1
        origin, low, high = (array[:n_nodes] for array in self._moments.arrays())
        margin = (high - low).clip(0) * (_MARGIN / self._cases.clip(1)[:, None])
        for array, scaled in zip(padded, (origin, low - margin, high + margin), strict=True):
            array[:, :n_scaled] = scaled.clip(low[0], high[0]) / design.scales
        scales = np.append(design.scales, np.ones(len(design.features) - n_scaled))
        slopes = np.asarray(fits.slopes)
        least, greatest = lows[:, design.target].copy(), highs[:, design.target].copy()
        with np.errstate(all="ignore"):
            levels = (np.asarray(fits.levels) / target_scale).clip(least, greatest)
            means = (origins + fits.means / scales).clip(lows, highs)
            weights = np.ldexp(slopes, np.frexp(scales)[1] - np.frexp(target_scale)[1])
            sizes = np.where(weights != 0, np.abs(weights) * np.maximum(-lows, highs), 0)
            # If a sum might overflow in these units, the node predicts a constant.
            weights[~np.isfinite(2 * sizes.sum(axis=1) + np.abs(levels))] = 0
            spreads = np.asarray(fits.spreads) / target_scale
        terms = weights.nonzero()
        return LinearModels(
            np.count_nonzero(weights, axis=1),
            levels - (weights * np.where(weights != 0, means, 0)).sum(axis=1),
            least,
            greatest,
            design.features[terms[1]],
            design.codes[terms[1]],
            *(array[terms] for array in (weights, lows, highs, origins, spreads)),
        )
