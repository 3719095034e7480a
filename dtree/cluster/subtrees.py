"""Nodes that fit one worker. Their rows go there, and the local engine grows their subtrees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from dtree._core.batch import Batch
from dtree._core.table.matrix import Matrix
from dtree._core.table.prepared import Layout, PreparedTable
from dtree.cluster.memory import empty_columns, empty_like
from dtree.cluster.partitions import call
from dtree.cluster.remote import RemoteShards, check_counts
from dtree.cluster.shards import Mover, Part, Shard, coded_table
from dtree.growth.learners import Learner
from dtree.growth.local import BatchRows, table_needs
from dtree.growth.loop import grow_nodes
from dtree.growth.pool import has_exact_sums
from dtree.prepared import TableNeeds
from dtree.prepared.bins import empty_codes
from dtree.prepared.table import prepare_exactly
from dtree.sample import Summary
from dtree.threads import Workers
from dtree.tree import Tree, offsets_of, ranges

_MOST_DEPTH = 64  # below a node, as far as its cost goes
# Rough costs, as the bytes of rows that could be moved in the same time: of a byte of one shard's
# histograms, if those are whole counts and otherwise; of refining a node; and of one task. They
# come from task times in `python -m bench cluster`, where moving a byte takes about 5 ns.
_COUNTS_COST, _SUMS_COST, _REFINING_COST, _TASK_COST = 0.1, 0.4, 5e5, 1e6


@dataclass(frozen=True, eq=False)
class WholeFit:
    """What a subtree must know of the fit that it is a part of."""

    summary: Summary
    learner: Learner
    layout: Layout
    root: np.ndarray
    category_options: dict[str, Any]


class _Piece(NamedTuple):
    """A shard's rows of some nodes, each node's together. Only a binned fit has codes here."""

    counts: np.ndarray
    codes: Any
    values: Any
    labels: np.ndarray | None
    targets: np.ndarray | None
    weights: np.ndarray | None


def _take_piece(move: Mover, shard: Shard, part: Part) -> _Piece:
    counts, rows, *responses = move(shard, part)
    rows, values = rows.astype(np.intp), shard.values
    if isinstance(values, list):
        room = empty_like(values, len(rows))
        pairs = zip(values, room, strict=True)
        values = [
            None if out is None else column.take(rows, 0, out, "clip") for column, out in pairs
        ]
    else:
        values = values.take(rows, axis=0)
    codes = None if shard.plan.learner.max_bins is None else shard.codes.take(rows, axis=0)
    return _Piece(counts, codes, values, *responses)


def _joined(arrays: Sequence[Any], out: np.ndarray | None = None) -> Any:
    return None if arrays[0] is None else np.concatenate(arrays, out=out)


def _joined_values(pieces: Sequence[Any], n_rows: int) -> Any:
    """Join arrays or lists of columns. A column's dtype may differ between partitions."""
    if not any(isinstance(piece, list) for piece in pieces):
        return _joined(pieces)
    columns = list(zip(*(own if isinstance(own, list) else own.T for own in pieces), strict=True))
    dtypes = [None if own[0] is None else np.result_type(*own) for own in columns]
    return list(map(_joined, columns, empty_columns(dtypes, n_rows)))


class SubtreeRows(BatchRows):
    """The rows of one node, under the limits and estimates of the whole fit."""

    def __init__(
        self, whole: WholeFit, learner: Learner, needs: TableNeeds, node: np.ndarray, batch: Batch
    ) -> None:
        super().__init__(whole.summary, learner, Workers(1), needs, batch.table)
        self._whole, self._batch, self.root = whole, batch, node.copy()
        self.root["start"] = self.root["id"] = 0
        self.root["histogram_start"] = -1

    @property
    def whole_root(self) -> np.ndarray:
        """The root of the whole tree."""
        return self._whole.root

    def category_options(self, histogram_of: Callable[[int], np.ndarray]) -> dict[str, Any]:
        """Return the corrections that were estimated at the root of the whole tree."""
        return self._whole.category_options

    def sorted_values(self, column: int) -> np.ndarray:
        """Return the lowest and highest value of each of a column's bins."""
        return self._whole.layout.bins.sorted_values(column)


def _table_of(whole: WholeFit, needs: TableNeeds, pieces: Sequence[_Piece]) -> PreparedTable:
    n_rows, blocks = sum(int(own.counts.sum()) for own in pieces), [own.codes for own in pieces]
    values = _joined_values([own.values for own in pieces], n_rows)
    if blocks[0] is None:
        return prepare_exactly(Matrix(values), needs, Workers(1))
    codes = empty_codes(n_rows, whole.layout.n_coded, blocks[0].dtype.type)
    return coded_table(whole.layout, values, _joined(blocks, codes))


def _grow_subtrees(nodes: np.ndarray, depth: int, whole: WholeFit, *pieces: _Piece) -> list[Tree]:
    """Return the subtree of each of some nodes of one depth."""
    counts = np.array([piece.counts for piece in pieces])
    check_counts(counts.sum(axis=0), nodes)
    limits = whole.learner.limits
    limits = replace(limits, max_depth=limits.max_depth and limits.max_depth - depth)
    learner = replace(whole.learner, limits=limits, verbose=False)
    needs = table_needs(replace(whole.summary, n_rows=int(counts.sum())), learner)
    table, starts = _table_of(whole, needs, pieces), offsets_of(counts.ravel())[:-1]
    responses = [_joined(arrays) for arrays in list(zip(*pieces, strict=True))[3:]]
    trees = []
    for index, own_starts in enumerate(starts.reshape(counts.shape).T):
        rows = ranges(own_starts, counts[:, index]).astype(np.int32)
        own = (
            None if array is None else array.reshape(table.matrix.n_rows, -1).take(rows, 0).ravel()
            for array in responses
        )
        batch = Batch(table, rows, *own)
        trees.append(grow_nodes(SubtreeRows(whole, learner, needs, nodes[[index]], batch)))
    return trees


class Subtrees:
    """Hands nodes of at most `most_bytes` over to single workers, and collects their subtrees."""

    def __init__(
        self, remote: RemoteShards, whole: WholeFit, row_bytes: int, most_bytes: int
    ) -> None:
        self._remote, self._whole = remote, whole
        self._row_bytes, self._most_bytes = row_bytes, most_bytes
        self._numbers: list[int] = []
        self._growing: list[Delayed] = []

    @cached_property
    def _whole_on_workers(self) -> Delayed:
        return delayed(self._whole, traverse=False).persist()

    def _count_splits(self, counts: np.ndarray, depth_left: float) -> np.ndarray:
        """Return about the most splits that the limits allow below nodes of so many rows."""
        learner, share = self._whole.learner, counts / self._whole.summary.n_rows
        least_rows = max(learner.limits.min_samples_split, 2 * learner.limits.min_samples_leaf)
        by_leaves = share * (getattr(learner, "max_leaf_nodes", None) or np.inf)
        return np.clip(np.minimum(counts / least_rows, by_leaves), 1, 2.0**depth_left - 1)

    def pays(self, nodes: np.ndarray, depth: int, histogram_bytes: np.ndarray) -> np.ndarray:
        """Return the mask of nodes that fit, and whose rows cost less to move than their steps."""
        plan, n_shards, counts = self._remote.plan, len(self._remote.shards), nodes["count"]
        n_bytes, tasks = counts * self._row_bytes, n_shards * _TASK_COST
        if not (fits := n_bytes <= self._most_bytes).any():
            return fits
        depth_left = min((plan.learner.limits.max_depth or np.inf) - depth, _MOST_DEPTH)
        n_splits = self._count_splits(counts, depth_left)
        byte_cost = _COUNTS_COST if has_exact_sums(plan.problem(), plan.is_weighted) else _SUMS_COST
        cost = n_shards * histogram_bytes * byte_cost
        cost += _REFINING_COST * (plan.learner.max_bins is None)
        savings = n_splits * cost - n_bytes * (1 + tasks / self._most_bytes)
        # The tasks of the steps themselves are saved only if no node stays.
        if fits.all() and savings.sum() + 2 * tasks * np.log2(n_splits.max() + 1) > 0:
            return fits
        pays = fits & (savings > 0)
        return pays & (savings[pays].sum() > tasks)

    def groups(self, counts: np.ndarray) -> list[np.ndarray]:
        """Return the places of the nodes, of so many rows each, that are to share a task."""
        room, filled = self._most_bytes / self._row_bytes, np.inf
        groups: list[list[int]] = []
        for place in counts.argsort().tolist():
            if filled + counts[place] > room:
                groups.append([])
                filled = 0
            groups[-1].append(place)
            filled += counts[place]
        return [np.sort(group) for group in reversed(groups)]

    def hand_over(
        self, nodes: np.ndarray, depth: int, move: Mover, parts: Sequence[Delayed]
    ) -> None:
        """Start the subtrees of some nodes, to which `move` takes the rows of `parts`."""
        pieces = self._remote.map(partial(_take_piece, move), parts)
        trees = call(partial(_grow_subtrees, nodes, depth), self._whole_on_workers, *pieces)
        self._growing.append(trees.persist())
        self._numbers += nodes["id"].tolist()

    def graft(self, tree: Tree, numbers: np.ndarray | None) -> Tree:
        """Return the tree with the subtrees in place. `numbers` are its nodes' in growth."""
        if not self._growing:
            return tree
        subtrees = [own for trees in dask.compute(*self._growing) for own in trees]
        places = self._numbers if numbers is None else numbers.argsort()[self._numbers].tolist()
        return tree.graft(dict(zip(places, subtrees, strict=True)))
