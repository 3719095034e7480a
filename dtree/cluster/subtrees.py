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
from dtree.cluster.partitions import call
from dtree.cluster.sharded import Sharded, check_counts
from dtree.cluster.shards import Mover, Part, Shard, coded_table
from dtree.growth.learners import Learner
from dtree.growth.local import BatchRows, table_needs
from dtree.growth.loop import grow_nodes
from dtree.prepared import TableNeeds
from dtree.prepared.bins import empty_codes
from dtree.prepared.table import prepare_exactly
from dtree.sample import Summary
from dtree.threads import Workers
from dtree.tree import Tree, offsets_of, ranges

_GROUPS_PER_LIMIT = 4  # small nodes share a task, up to this part of the limit
# What a node costs on the cluster, as bytes of rows that could be moved in the same time: for each
# byte of its histograms in each shard, and for refining it on the client.
_HISTOGRAM_COST, _REFINING_COST = 0.25, 2e6


@dataclass(frozen=True, eq=False)
class WholeFit:
    """What a subtree must know of the fit that it is a part of. `Rows` explains each."""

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
    if isinstance(values := shard.values, list):
        values = [None if column is None else column.take(rows) for column in values]
    else:
        values = values.take(rows, axis=0)
    codes = None if shard.plan.learner.max_bins is None else shard.codes.take(rows, axis=0)
    return _Piece(counts, codes, values, *responses)


def _joined(arrays: Sequence[Any]) -> Any:
    if any(isinstance(array, list) for array in arrays):
        lists = (array if isinstance(array, list) else array.T for array in arrays)
        return [_joined(columns) for columns in zip(*lists, strict=True)]
    return None if arrays[0] is None else np.concatenate(arrays)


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
    values, blocks = _joined([own.values for own in pieces]), [own.codes for own in pieces]
    if blocks[0] is None:
        return prepare_exactly(Matrix(values), needs, Workers(1))
    n_rows = sum(int(own.counts.sum()) for own in pieces)
    codes = empty_codes(n_rows, whole.layout.n_coded, blocks[0].dtype.type)
    return coded_table(whole.layout, values, np.concatenate(blocks, out=codes))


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

    def __init__(self, sharded: Sharded, whole: WholeFit, row_bytes: int, most_bytes: int) -> None:
        self._sharded, self._whole = sharded, whole
        self._row_bytes, self._most_bytes = row_bytes, most_bytes
        self._numbers: list[int] = []
        self._growing: list[Delayed] = []

    @cached_property
    def _whole_on_workers(self) -> Delayed:
        return delayed(self._whole, traverse=False).persist()

    def pays(self, nodes: np.ndarray, depth: int, histogram_bytes: np.ndarray) -> np.ndarray:
        """Return the mask of nodes that fit, and whose rows cost less to move than their steps."""
        learner, counts = self._whole.learner, nodes["count"]
        limits, share = learner.limits, counts / self._whole.summary.n_rows
        n_splits = np.minimum(
            counts / max(limits.min_samples_split, 2 * limits.min_samples_leaf),
            2.0 ** min((limits.max_depth or np.inf) - depth, 64) - 1,
        )
        n_splits = np.minimum(n_splits, share * (getattr(learner, "max_leaf_nodes", 0) or np.inf))
        cost = histogram_bytes * _HISTOGRAM_COST * len(self._sharded.shards)
        cost += _REFINING_COST * (learner.max_bins is None)
        n_bytes = counts * self._row_bytes
        return n_bytes <= np.minimum(np.maximum(n_splits, 1) * cost, self._most_bytes)

    def groups(self, counts: np.ndarray) -> list[np.ndarray]:
        """Return the places of the nodes, of so many rows each, that are to share a task."""
        room, filled = self._most_bytes / self._row_bytes / _GROUPS_PER_LIMIT, np.inf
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
        pieces = self._sharded.map(partial(_take_piece, move), parts)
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
