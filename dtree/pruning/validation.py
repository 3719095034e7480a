"""Validation rows, reduced to sums for each node. Pruners see nothing else of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from dtree._core.tree.costs import path_losses
from dtree.data import Table
from dtree.parameters import NONE, one_of
from dtree.pruning.collapse import check_scale
from dtree.sample import Sample, Totals, add_totals
from dtree.tree import Tree, routing

ClassLoss = Literal["brier", "error"]
TargetLoss = Literal["squared_error", "absolute_error", "poisson"]
Loss = Literal[ClassLoss, TargetLoss]
LOSS_RULE = (NONE, one_of(*get_args(Loss)))


@dataclass(frozen=True, eq=False)
class NodeSums:
    """What some rows come to in a tree. The sums of disjoint sets of rows add up with ``+``.

    Attributes
    ----------
    amounts : ndarray
        For a classifier, of shape (node_count, n_outputs, max_n_classes + 1): the weight of each
        class, unknown labels last, among the rows that end at the node. A fractional instance
        counts by its share. For a regressor, of shape (node_count,): the weighted loss of the
        node's value on the rows that reach it.
    totals : Totals
        The rows' number and weight.
    """

    amounts: np.ndarray
    totals: Totals

    def __add__(self, other: "NodeSums") -> "NodeSums":
        return NodeSums(self.amounts + other.amounts, add_totals(self.totals, other.totals))


# From a tree and the name of a loss to the sums of all validation rows, wherever those are kept.
Validation = Callable[[Tree, str], NodeSums]


def sums_of_rows(
    tree: Tree,
    table: Table,
    y: np.ndarray,
    weights: np.ndarray | None,
    loss: str,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Return the `NodeSums.amounts` of some rows. For classes they do not depend on `loss`."""
    if loss in get_args(ClassLoss):
        return routing.class_weights_at_leaves(tree, table, y, weights, n_jobs)
    check_scale(tree)
    weights = np.ones(len(y)) if weights is None else weights
    leaves = routing.apply(tree, table, n_jobs)
    return path_losses(loss, tree.parent, tree.value[:, :, 0], leaves, y, weights)


def node_sums(sample: Sample, tree: Tree, loss: str, n_jobs: int | None = None) -> NodeSums:
    """Return the sums of a sample's rows."""
    amounts = (
        sums_of_rows(tree, block.own_table(), block.y, block.weights, loss, n_jobs)
        for block in sample.blocks()
    )
    return NodeSums(sum(amounts, next(amounts)), sample.totals)


def node_losses(
    tree: Tree,
    sums: NodeSums,
    loss: str,
    winners: Callable[[np.ndarray], np.ndarray] | None,
    costs: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray | float]:
    """Return the loss of each node's answer on the rows that reach it, and on those that end there.

    Losses are averaged over the outputs.
    """
    if winners is None:
        return sums.amounts, 0.0
    per_class = np.ones_like(sums.amounts)
    if loss == "error" and costs is not None:
        per_class[:, :, :-1] = costs.T[winners(tree.value)]
    elif loss == "error":
        np.put_along_axis(per_class, winners(tree.value)[:, :, None], 0.0, axis=2)
    else:
        per_class += np.einsum("nok,nok->no", tree.value, tree.value)[:, :, None]
        per_class[:, :, :-1] -= 2 * tree.value
    on_reaching = np.einsum("nok,nok->n", per_class, tree.sum_over_subtree(sums.amounts))
    on_ending = np.einsum("nok,nok->n", per_class, sums.amounts)
    return on_reaching / tree.n_outputs, on_ending / tree.n_outputs
