"""Columns as the search sees them, and trees in their terms.

A view gives each row a one-byte code. An ordered column with missing values has two views, one
for each side that those may take, so the kernels need not know of them. Every test of the greedy
tree falls between two codes, unless those on one column make over 63 groups of categories.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dtree._core.optimize.searcher import MAX_CATEGORIES
from dtree._core.table.coding import gather_columns
from dtree._core.table.matrix import Matrix
from dtree.growth.local import LocalRows
from dtree.growth.optimizing import drafts
from dtree.growth.settling import FEW_CATEGORIES
from dtree.prepared.bins import Bins
from dtree.prepared.edges import spread_rows
from dtree.threads import Workers
from dtree.tree import LEAF_TEST, Tree, take_nodes

_SKETCH_ROWS = 2048
_TAIL_BIAS = 0.75  # the outermost bins are four times narrower than even ones


class View(NamedTuple):
    """An ordered column with the highest value of each bin, or categories with their groups."""

    column: int
    n_bins: int
    highs: np.ndarray | None = None
    missing_branch: int = 1
    groups: np.ndarray | None = None  # of each category code, and last of missing values


def split_nodes(tree: Tree, root: int) -> Iterator[int]:
    """Yield the nodes of a subtree that have a test, breadth first."""
    nodes = [root]
    for node in nodes:
        if tree.n_children[node]:
            nodes += [tree.first_child[node], tree.first_child[node] + 1]
            yield node


def _branches(tree: Tree, node: int, n_categories: int) -> np.ndarray:
    """Return the branch of each category at a node, and last that of missing values."""
    branches = np.full(n_categories + 1, tree.missing_branch[node])
    listed = slice(*tree.level_offsets[node : node + 2])
    branches[tree.level_codes[listed]] = tree.level_branches[listed]
    return branches


def _group_categories(tree: Tree, nodes: list[int], n_categories: int) -> np.ndarray:
    """Give few categories a group each. Of many, group those that some tests do not tell apart."""
    if n_categories <= FEW_CATEGORIES:  # the best subset of more would mostly fit noise
        return np.arange(n_categories + 1)
    groups = np.zeros(n_categories + 1, np.intp)
    for node in nodes:
        finer = np.unique(2 * groups + _branches(tree, node, n_categories), return_inverse=True)[1]
        groups = finer if finer.max() < MAX_CATEGORIES - 1 else groups
    return groups


def _quantiles(sketch: np.ndarray, n_bins: int) -> Iterator[np.ndarray]:
    """Yield values that cut each sorted line into bins, which narrow towards its ends."""
    even = (np.arange(n_bins) + 0.5) / n_bins
    shares = (1 - _TAIL_BIAS) * even + _TAIL_BIAS * np.sin(even * np.pi / 2) ** 2
    cap = 2 * sketch.shape[1] // n_bins + 1  # a frequent value counts for two bins at most
    for line in sketch:
        line = line[: line.searchsorted(np.inf)]
        values = np.concatenate([line[:1], line[1:][line[1:] > line[:-1]]])
        if len(values) > n_bins:
            line = np.concatenate([line[:cap], line[cap:][line[cap:] > line[:-cap]]])
            values = line[(shares * len(line)).astype(np.intp)]
        yield values


class Views:
    """Some columns of some rows, encoded to tell apart all that a greedy subtree does.

    Attributes
    ----------
    views : list of View
        The `n_ordered` ordered ones, by their number of bins, and then the categorical ones.
    codes : ndarray of shape (n_views, n_rows)
    """

    def __init__(
        self,
        fit: LocalRows,
        rows: np.ndarray,
        columns: np.ndarray,
        n_bins: int,
        tree: Tree,
        root: int,
    ) -> None:
        matrix, category_counts = fit.table.matrix, fit.category_counts
        self._tree, self._root = tree, root
        self._tests_of: dict[int, list[int]] = {}
        for node in split_nodes(tree, root):
            self._tests_of.setdefault(int(tree.feature[node]), []).append(node)
        is_ordered = category_counts[columns] == 0
        found = sorted(
            self._ordered(matrix, rows, columns[is_ordered], n_bins, fit.workers),
            key=lambda pair: pair[0].n_bins,
        )
        self.n_ordered = len(found)
        for column in columns[~is_ordered].tolist():
            size = category_counts[column]
            groups = _group_categories(tree, self._tests_of.get(column, []), size)
            if groups.any():
                values = np.fmin(gather_columns(matrix, np.array([column]), rows)[0], size)
                view = View(column, int(groups.max()) + 1, groups=groups)
                found.append((view, groups[values.astype(np.intp)]))
        self.views = [view for view, _ in found]
        self.codes = np.array([codes for _, codes in found], np.uint8)

    def _ordered(
        self, matrix: Matrix, rows: np.ndarray, columns: np.ndarray, n_bins: int, workers: Workers
    ) -> Iterator[tuple[View, np.ndarray]]:
        if not len(columns):
            return
        sketched = rows[spread_rows(len(rows), _SKETCH_ROWS)]
        sketch = gather_columns(matrix, columns, sketched)
        sketch.sort()
        highs = []
        for column, values in zip(columns.tolist(), _quantiles(sketch, n_bins), strict=True):
            cuts = self._tree.boundary[self._tests_of.get(column, [])]
            edges = np.unique(np.concatenate([values, cuts[cuts < np.inf]]))
            # The last bin takes all higher values, whatever its edge is.
            highs.append(np.append(edges, edges[-1] if len(edges) else 0))
        table = Bins.up_to(columns, highs).encode(matrix, rows, workers)[0]
        codes = np.ascontiguousarray(table.take(rows, axis=0).T[: len(columns)])
        for column, edges, own, top in zip(
            columns.tolist(), highs, codes, codes.max(axis=1).tolist(), strict=True
        ):
            edges[-1] = np.inf
            yield View(column, max(top + 1, len(edges)), edges), own
            if top == len(edges):  # the code of missing values
                yield View(column, top, edges, missing_branch=0), np.where(own == top, 0, own)

    def greedy_draft(self) -> np.ndarray:
        """Return the greedy subtree."""
        numbers = {(view.column, view.missing_branch): i for i, view in enumerate(self.views)}
        tree = self._tree

        def draft_of(node: int) -> np.ndarray:
            if not tree.n_children[node]:
                return drafts.LEAF
            column = tree.feature[node]
            number = numbers.get((column, tree.missing_branch[node]), numbers[column, 1])
            view, last_left, right_codes = self.views[number], 0, 0
            if view.highs is not None:
                last_left = int(view.highs.searchsorted(tree.boundary[node]))
            elif view.groups is not None:
                goes_right = _branches(tree, node, len(view.groups) - 1) == 1
                right_codes = np.bitwise_or.reduce(1 << view.groups[goes_right])
            left, right = (draft_of(tree.first_child[node] + side) for side in range(2))
            return drafts.join((number, last_left, right_codes, 0), left, right)

        return draft_of(self._root)

    def tree_of(self, draft: np.ndarray) -> Tree:
        """Return a draft's tests as a tree, with no statistics yet.

        `cut_low` and `cut_high` span the bins on either side of a threshold.
        """
        lines, order, listed = draft.tolist(), [0], []
        arrays = take_nodes(
            self._tree.arrays(), np.zeros(len(lines), np.intp), np.ones(len(lines), bool)
        )
        for node, place in enumerate(order):
            number, last_left, right_codes, is_flipped, right = lines[place]
            if number < 0:
                continue
            order += [place + 1, place + right][:: -1 if is_flipped else 1]
            view = self.views[number]
            test = LEAF_TEST | {"n_children": 2, "feature": view.column}
            if view.highs is not None:
                edges = view.highs
                test["threshold"], test["missing_branch"] = edges[last_left], view.missing_branch
                test["cut_low"] = edges[last_left - 1] if last_left else -np.inf
                test["cut_high"] = edges[min(last_left + 1, len(edges) - 1)]
            elif view.groups is not None:
                branches = right_codes >> view.groups & 1
                test |= {"threshold": np.nan, "n_levels": len(branches) - 1}
                test["missing_branch"] = branches[-1]
                listed.append(branches[:-1])
            for name, value in test.items():
                arrays[name][node] = value
        if listed:
            arrays["level_codes"] = np.concatenate([np.arange(len(own)) for own in listed])
            arrays["level_branches"] = np.concatenate(listed)
        return self._tree.replace(**arrays)
