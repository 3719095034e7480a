"""Tests that a search chose, rewritten as growth would have written them for the same rows."""

import numpy as np

from dtree._core.table.matrix import Matrix
from dtree._core.tree.decimals import snap_to_decimals
from dtree._core.tree.settling import settle
from dtree.sample import Sample
from dtree.tree import Tree

# Of more categories than this, one without rows in a node may have been placed by its effect.
FEW_CATEGORIES = 16


def settle_tests(tree: Tree, sample: Sample, error_factor: float, may_move: bool) -> Tree:
    """Return a recounted binary tree with thresholds at midpoints, and only its rows' categories.

    If `may_move`, each threshold first moves to the best place between its `cut_low` and
    `cut_high`, given the subtrees and their leaves. The statistics are then out of date. A row's
    loss is its squared error, plus `error_factor` for a wrong class.
    """
    rows = np.arange(sample.n_rows, dtype=np.int32) if sample.rows is None else sample.rows
    losses = _losses(tree, sample, error_factor) if may_move else (None, None, None)
    thresholds, lows, highs, has_missing, is_listed = settle(
        tree, Matrix(sample.table.values), rows, *losses
    )
    is_split, n_levels = tree.n_children > 0, tree.n_levels
    has_many = (n_levels > 0) & (sample.schema.n_categories[tree.feature.clip(0)] > FEW_CATEGORIES)
    if len(is_listed):
        owners = np.repeat(np.arange(tree.node_count), n_levels)
        is_listed |= has_many[owners] & (tree.level_branches != tree.missing_branch[owners])
        is_listed |= np.bincount(owners, is_listed)[owners] == 0  # in a node that lost its rows
        n_levels = np.bincount(owners[is_listed], minlength=tree.node_count)
    # Where no row had a missing value, one will take the heavier side.
    weights, missing_branch = tree.weighted_n_node_samples, tree.missing_branch.copy()
    free = np.flatnonzero(is_split & ~has_missing & ~has_many)
    missing_branch[free] = weights[tree.first_child[free] + 1] >= weights[tree.first_child[free]]
    cut_lows = np.where(is_split & (tree.n_levels == 0), lows, np.nan)
    return tree.replace(
        is_decimal=snap_to_decimals(thresholds, cut_lows, highs, highs),
        threshold=thresholds,
        cut_low=lows,
        cut_high=highs,
        missing_branch=missing_branch,
        n_levels=n_levels,
        level_codes=tree.level_codes[is_listed],
        level_branches=tree.level_branches[is_listed],
    )


def _losses(
    tree: Tree, sample: Sample, error_factor: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return the last three arguments of `settle`, in units that cannot overflow."""

    def by_table_row(values: np.ndarray, unit: float) -> np.ndarray:
        spread = np.zeros(sample.table.n_rows)
        spread[slice(None) if sample.rows is None else sample.rows] = values / unit
        return spread

    values, summary, unit, weights = tree.value[:, 0], sample.summary, 1.0, None
    if summary.target_range is None:
        is_wrong = np.arange(values.shape[1]) != values.argmax(axis=1, keepdims=True)
        by_leaf = (values**2).sum(axis=1, keepdims=True) - 2 * values + error_factor * is_wrong
    else:
        unit = max(map(abs, summary.target_range))
        by_leaf = values[:, 0] / unit
    if sample.weights is not None:
        weights = by_table_row(sample.weights, sample.weights.max())
    return by_leaf, by_table_row(sample.y[:, 0], unit), weights
