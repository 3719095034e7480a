"""The rows, classes and columns that a search reads, which bound its time and memory."""

from typing import NamedTuple

import numpy as np

from dtree.growth.local import LocalRows
from dtree.growth.optimizing.views import split_nodes
from dtree.prepared.edges import spread_rows
from dtree.sample import Sample
from dtree.sampling.splits import units_of
from dtree.tree import Tree

MAX_COLUMNS, MAX_CLASSES = 96, 32
_RANKING_ROWS = 1 << 14
_LEAST_WEIGHT = 1e-6  # of the mean; single precision would lose a lighter row in any case


class SelectedRows(NamedTuple):
    """Rows of the table, which are `fraction` of a sample, as `CodedRows` takes them."""

    rows: np.ndarray
    y: np.ndarray
    n_classes: int
    weights: np.ndarray | None
    cases: np.ndarray | None
    fraction: float


def select_rows(sample: Sample, tree: Tree, root: int, max_rows: int) -> SelectedRows:
    """Return evenly spread rows of a subtree's sample, without those of its rarest classes."""
    is_all = sample.n_rows <= max_rows
    positions = np.arange(sample.n_rows) if is_all else spread_rows(sample.n_rows, max_rows)
    y, n_classes, fraction = sample.y[positions, 0], 0, len(positions) / sample.n_rows
    if sample.classes:
        labels = _number_classes(tree, root)
        y, n_classes = labels[y], int(labels.max()) + 1
        order = y.argsort(kind="stable")[np.count_nonzero(y < 0) :]
        positions, y = positions[order], y[order]
    else:
        y = y / (abs(y).max() or 1)
        y -= y.mean()
        y /= y.std() or 1
    weights = cases = None
    if sample.weights is not None:
        weights = sample.weights[positions] / (sample.total_weight / sample.n_rows)
        weights = np.maximum(weights, _LEAST_WEIGHT)
        units = units_of(sample, None)  # they tell a table of counts from survey weights
        cases = None if units.parts.max() == 1 else units.parts[positions]
    rows = positions.astype(np.int32) if sample.rows is None else sample.rows[positions]
    return SelectedRows(rows, y, n_classes, weights, cases, fraction)


def _number_classes(tree: Tree, root: int) -> np.ndarray:
    """Return numbers for the classes that a subtree predicts and the largest others, else -1."""
    shares = tree.value[root, 0].copy()
    n_kept = min(int(np.count_nonzero(shares)), MAX_CLASSES)
    if np.count_nonzero(shares) > n_kept:
        below = (tree.first_child[list(split_nodes(tree, root))][:, None] + [0, 1]).ravel()
        predicted = np.unique(tree.value[below[tree.n_children[below] == 0], 0].argmax(axis=1))
        shares[predicted] += 1
        n_kept = max(len(predicted), n_kept)
    labels = np.full(len(shares), -1, np.int8)
    labels[np.argsort(-shares, kind="stable")[:n_kept]] = np.arange(n_kept)
    return labels


def select_columns(fit: LocalRows, sample: Sample, tree: Tree, root: int) -> np.ndarray:
    """Return all columns or, of very many, those of a subtree and those with the best splits."""
    n_columns = sample.schema.n_columns
    if n_columns <= MAX_COLUMNS:
        return np.arange(n_columns)
    sample = sample.subset(spread_rows(sample.n_rows, _RANKING_ROWS))
    rows = LocalRows(sample, fit.learner, fit.workers, fit.table)
    scores = rows.first_frontier().column_splits(rows.root)[0]["score"]
    scores[tree.feature[list(split_nodes(tree, root))]] = np.inf
    return np.sort(np.argsort(-scores, kind="stable")[:MAX_COLUMNS])
