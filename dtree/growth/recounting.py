"""A tree's statistics counted afresh from some rows, with its tests as they are."""

import numpy as np

from dtree._core.tree.costs import class_impurities, path_losses
from dtree.growth.learners import Learner
from dtree.model.monotonic import constrained
from dtree.sample import Sample
from dtree.tree import Tree, routing

_MOST_ROUNDS = 40


def recount(tree: Tree, sample: Sample, learner: Learner, n_jobs: int | None = 1) -> Tree:
    """Return the tree of the same tests on a sample. A node without rows answers as its parent."""
    objective = learner.objective
    if tree.router.is_fractional:
        tree, value = _count_fractions(tree, sample)
    elif objective.has_classes:
        tree, value = _count_classes(tree, sample, leaves_of(tree, sample, n_jobs))
    else:
        tree, value = _count_targets(tree, sample, leaves_of(tree, sample, n_jobs), learner)
    is_unfit = tree.n_node_samples == 0
    if objective.needs_counts:  # a rate of 0 would make any later event impossible
        is_unfit |= ~value.all(axis=(1, 2))
    for depth in tree.depth_slices[1:]:
        nodes = depth.start + np.flatnonzero(is_unfit[depth])
        value[nodes] = value[tree.parent[nodes]]
    if objective.has_classes:
        tree = tree.replace(impurity=class_impurities(objective.name, value))
    if learner.monotonic is not None:
        value = constrained(tree, value, learner.monotonic)
    return tree.replace(value=value)


def leaves_of(tree: Tree, sample: Sample, n_jobs: int | None) -> np.ndarray:
    """Return the node that each of a sample's rows ends at."""
    tables = map(Sample.own_table, sample.blocks())
    return np.concatenate([routing.apply(tree, table, n_jobs) for table in tables])


def _shares(sums: np.ndarray) -> np.ndarray:
    totals = sums.sum(axis=2, keepdims=True)
    return sums / np.where(totals > 0, totals, 1)


def _count_classes(tree: Tree, sample: Sample, leaves: np.ndarray) -> tuple[Tree, np.ndarray]:
    size, _, width = tree.value.shape
    by_output = [np.bincount(leaves * width + y, sample.weights, size * width) for y in sample.y.T]
    sums = tree.sum_over_subtree(np.stack([own.reshape(size, width) for own in by_output], axis=1))
    n_rows = tree.sum_over_subtree(np.bincount(leaves, minlength=size))
    tree = tree.with_leaf_weights(sums[:, 0].sum(axis=1)).replace(n_node_samples=n_rows)
    return tree, _shares(sums)


def _count_fractions(tree: Tree, sample: Sample) -> tuple[Tree, np.ndarray]:
    table = sample.own_table()
    # Fractional instances follow the branches' shares, which follow the rows, until those agree.
    for _ in range(_MOST_ROUNDS):
        ending = routing.class_weights_at_leaves(tree, table, sample.y, sample.weights)[:, :, :-1]
        before, tree = tree, tree.with_leaf_weights(ending[:, 0].sum(axis=1))
        if np.allclose(tree.share, before.share, 0, 1e-10):
            break
    n_rows = np.zeros(tree.node_count, np.intp)
    for rows, nodes, _ in routing.leaf_weights(tree, table):
        n_rows += _count_rows(tree, rows, nodes)
    return tree.replace(n_node_samples=n_rows), _shares(tree.sum_over_subtree(ending))


def _count_rows(tree: Tree, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return how many rows reach each node, given where each row, or each part of it, ends."""
    size = tree.node_count
    if np.diff(rows).all():
        return tree.sum_over_subtree(np.bincount(ends, minlength=size))
    counts, pairs = np.zeros(size, np.intp), rows.astype(np.int64) * size + ends
    for depth in reversed(tree.depth_slices):
        is_here = pairs % size >= depth.start
        rows, nodes = np.divmod(np.unique(pairs[is_here]), size)
        counts += np.bincount(nodes, minlength=size)
        pairs = np.concatenate([pairs[~is_here], rows * size + tree.parent[nodes]])
    return counts


def _count_targets(
    tree: Tree, sample: Sample, leaves: np.ndarray, learner: Learner
) -> tuple[Tree, np.ndarray]:
    size = tree.node_count
    tree = tree.with_leaf_weights(np.bincount(leaves, sample.weights_or_ones, size))
    weights = sample.weights_or_ones / sample.total_weight  # such parts cannot overflow
    shares = tree.weighted_n_node_samples / sample.total_weight
    if learner.objective.has_sums:
        sums = np.column_stack([np.bincount(leaves, y * weights, size) for y in sample.y.T])
        centres = tree.sum_over_subtree(sums) / shares[:, None]
    else:
        centres = np.column_stack([_medians(tree, leaves, y, weights) for y in sample.y.T])
    losses = path_losses(learner.objective.name, tree.parent, centres, leaves, sample.y, weights)
    n_rows = tree.sum_over_subtree(np.bincount(leaves, minlength=size))
    return tree.replace(n_node_samples=n_rows, impurity=losses / shares), centres[:, :, None]


def _medians(tree: Tree, leaves: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each node's weighted median: a midpoint where a value has just half below it."""
    medians, order = np.zeros(tree.node_count), y.argsort()
    nodes, y, weights = leaves[order], y[order], weights[order]
    for depth in reversed(tree.depth_slices):
        rows = np.flatnonzero(nodes >= depth.start)
        rows = rows[nodes[rows].argsort(kind="stable")]
        found, starts, counts = np.unique(nodes[rows], return_index=True, return_counts=True)
        below = np.concatenate([[0], weights[rows].cumsum()])
        low, high = below[starts], below[starts + counts]
        for slack in (-1e-9, 1e-9):
            middles = below.searchsorted(low + (high - low) * (0.5 + slack)) - 1
            medians[found] += y[rows[middles.clip(starts, starts + counts - 1)]] / 2
        nodes[rows] = tree.parent[nodes[rows]]
    return medians
