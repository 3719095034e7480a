"""From cuts between bins to tests on the values themselves."""

import numpy as np

from dtree._core.table.coding import gather_columns
from dtree._core.table.matrix import Matrix
from dtree._core.tree.decimals import snap_to_decimals
from dtree.growth.optimizing.views import MOST_FREE_CATEGORIES, category_branches
from dtree.sample import Sample
from dtree.tree import Tree, routing

_TESTS = ("threshold", "cut_low", "cut_high", "missing_branch", "n_levels")


def settle_tests(tree: Tree, sample: Sample, error_factor: float, may_move: bool) -> Tree:
    """Return the tree with the tests that growth would write for the same rows on each side.

    If `may_move`, each threshold first moves to the best place between its `cut_low` and
    `cut_high`, given the subtrees and their leaves' values. The statistics are then out of date.
    """
    arrays = {name: getattr(tree, name).copy() for name in _TESTS}
    matrix, is_listed = Matrix(sample.table.values), np.ones(len(tree.level_codes), bool)
    all_rows = np.arange(sample.n_rows, dtype=np.int32)
    positions, table_rows = {0: all_rows}, all_rows if sample.rows is None else sample.rows
    for node in np.flatnonzero(tree.n_children).tolist():
        own, first = positions.pop(node), tree.first_child[node]
        rows = own if sample.rows is None else table_rows[own]
        values = gather_columns(matrix, tree.feature[node : node + 1], rows)[0]
        is_missing = values != values
        has_missing, is_free = is_missing.any(), True
        if tree.n_levels[node]:
            listed = slice(*tree.level_offsets[node : node + 2])
            size = sample.schema.n_categories[tree.feature[node]]
            codes = np.fmin(values, size).astype(np.intp)
            branches = category_branches(tree, node, size)
            goes_right, is_free = branches[codes] == 1, size <= MOST_FREE_CATEGORIES
            # Of many categories, one without rows here may have been placed by its effect.
            is_kept = (branches != branches[-1]) & (not is_free)
            is_kept[codes] = True
            is_listed[listed] = is_kept[tree.level_codes[listed]]
            is_listed[listed.start] |= not is_listed[listed].any()
            arrays["n_levels"][node] = is_listed[listed].sum()
        else:
            threshold = tree.boundary[node]
            if may_move and threshold < np.inf:
                near = np.flatnonzero(
                    (values > tree.cut_low[node]) & (values < tree.cut_high[node])
                )
                threshold = _best_threshold(
                    tree, node, sample, own[near], rows[near], values[near], error_factor
                )
            goes_right = values > threshold
            low = np.where(values <= threshold, values, -np.inf).max(initial=-np.inf)
            high = np.where(goes_right, values, np.inf).min(initial=np.inf)
            middle = low / 2 + high / 2
            if threshold < np.inf and goes_right.any():
                threshold = middle if low <= middle < high else low
            else:
                threshold, high = np.inf, np.nan
            arrays["threshold"][node] = threshold
            arrays["cut_low"][node], arrays["cut_high"][node] = low, high
            if has_missing and tree.missing_branch[node]:
                goes_right |= is_missing
        positions[first], positions[first + 1] = own.compress(~goes_right), own.compress(goes_right)
        if is_free and not has_missing:
            weights = tree.weighted_n_node_samples
            arrays["missing_branch"][node] = weights[first + 1] >= weights[first]
    is_cut, highs = (tree.n_children > 0) & (tree.n_levels == 0), arrays["cut_high"]
    lows = np.where(is_cut, arrays["cut_low"], np.nan)
    return tree.replace(
        **arrays,
        is_decimal=snap_to_decimals(arrays["threshold"], lows, highs, highs),
        level_codes=tree.level_codes[is_listed],
        level_branches=tree.level_branches[is_listed],
    )


def _best_threshold(
    tree: Tree,
    node: int,
    sample: Sample,
    positions: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    error_factor: float,
) -> float:
    """Return the highest value to send left, of those of some rows near a node's threshold."""
    n_rows, threshold = len(rows), tree.boundary[node]
    if not n_rows:
        return threshold
    order = values.argsort(kind="stable")
    positions, rows, values = positions[order], rows[order].astype(np.intp), values[order]
    starts = np.repeat(tree.first_child[node] + np.arange(2), n_rows)
    chunks = routing.leaf_weights(tree, sample.table, np.tile(rows, 2), starts)
    leaves = np.concatenate([ends for _, ends, _ in chunks]).reshape(2, n_rows)
    answers, y = tree.value[:, 0], sample.y[positions, 0]
    if sample.classes:
        losses = (answers**2).sum(axis=1)[leaves] - 2 * answers[leaves, y]
        losses += error_factor * (answers.argmax(axis=1)[leaves] != y)
    else:
        losses = ((answers[leaves, 0] - y) / max(map(abs, sample.summary.target_range))) ** 2
    changes = losses[0] - losses[1]
    if sample.weights is not None:
        changes *= sample.weights[positions] / sample.summary.weight_range[1]
    totals = np.concatenate([[0], changes.cumsum()])
    totals[1:-1][values[1:] == values[:-1]] = np.inf
    best = int(totals.argmin())
    if totals[best] >= totals[values.searchsorted(threshold, "right")] - 1e-9 * abs(changes).sum():
        return threshold
    return values[best - 1] if best else tree.cut_low[node]
