"""The training rows of each node as they were observed, free of class weights and constraints."""

from typing import NamedTuple

import numpy as np

from dtree.sample import Sample
from dtree.tree import Tree, routing


class Observed(NamedTuple):
    """The training rows that reached each node, under `sample_weight` alone.

    Attributes
    ----------
    n_rows : ndarray of shape (node_count,)
        Their number.
    weight : ndarray of shape (node_count,)
        Their weight. A fractional instance counts by its share.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        Their class shares or mean target; unconstrained, the median under absolute error. A node
        without weight has the tree's value.
    """

    n_rows: np.ndarray
    weight: np.ndarray
    value: np.ndarray

    @property
    def case_weight(self) -> float:
        """The weight of one case: 1, unless the mean weight is less."""
        return min(self.weight[0] / self.n_rows[0], 1.0)

    @property
    def class_counts(self) -> np.ndarray:
        """The weight of each class, in the shape of `value`."""
        return whole_if_close(self.value * self.weight[:, None, None])


def whole_if_close(amounts: np.ndarray) -> np.ndarray:
    """Remove the rounding error that division leaves in whole counts."""
    whole = np.rint(amounts)
    return np.where(np.abs(amounts - whole) <= 1e-10 * whole, whole, amounts)


def _from_class_counts(tree: Tree, n_rows: np.ndarray, counts: np.ndarray) -> Observed:
    weight = counts[:, 0].sum(axis=1)
    totals = weight[:, None, None]
    return Observed(
        n_rows, weight, np.divide(counts, totals, out=tree.value.copy(), where=totals > 0)
    )


def without_class_factors(tree: Tree, factors: np.ndarray) -> Observed:
    """Return the counts of an unconstrained tree of one output, whose factors are all positive."""
    counts = tree.value * tree.weighted_n_node_samples[:, None, None] / factors
    return _from_class_counts(tree, tree.n_node_samples, whole_if_close(counts))


def leaf_totals(sample: Sample, tree: Tree, n_jobs: int | None = None) -> np.ndarray:
    """Return totals for `from_leaf_totals`, which add up over disjoint sets of rows.

    The shape is that of `tree.value` with one more place on the last axis. That place counts the
    rows that growth never saw. The others hold class weights, or weight x target as a part of the
    root's weight, which cannot overflow.
    """
    totals = np.zeros((tree.node_count, tree.n_outputs, tree.max_n_classes + 1))
    if sample.classes is None:
        for rows in sample.blocks():
            leaves = routing.apply(tree, rows.own_table(), n_jobs)
            shares = rows.weights_or_ones / tree.weighted_n_node_samples[0]
            np.add.at(totals[:, :, 0], leaves, rows.y * shares[:, None])
        return totals
    for part in filter(None, (sample, sample.ignored)):
        for rows in part.blocks() if part.n_rows else ():
            table, weights = rows.own_table(), rows.sample_weight
            totals += routing.class_weights_at_leaves(tree, table, rows.y, weights, n_jobs)
            if part is sample.ignored:
                as_unknown = np.full_like(rows.y, -1)
                totals += routing.class_weights_at_leaves(tree, table, as_unknown, None, n_jobs)
    return totals


def from_leaf_totals(tree: Tree, totals: np.ndarray, is_classifier: bool) -> Observed:
    """Return the counts, given the `leaf_totals` of all training rows."""
    totals, weight = tree.sum_over_subtree(totals), tree.weighted_n_node_samples
    if is_classifier:
        n_rows = tree.n_node_samples + np.rint(totals[:, 0, -1]).astype(np.intp)
        return _from_class_counts(tree, n_rows, totals[:, :, :-1])
    weight = weight * (tree.n_node_samples > 0)
    shares = (weight / weight[0])[:, None, None]
    means = np.divide(totals[:, :, :-1], shares, out=tree.value.copy(), where=shares > 0)
    return Observed(tree.n_node_samples, weight, means)
