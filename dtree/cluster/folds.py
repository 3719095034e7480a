"""Hold-outs and folds that keep groups and copies of a row together, across the partitions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np

from dtree.cluster.division import Division, by_list, by_lots, by_rank, share_out
from dtree.cluster.partitions import Partitions
from dtree.cluster.targets import TargetReader
from dtree.data import Schema, Table
from dtree.reading import read_groups
from dtree.sample import Sample
from dtree.sampling.keys import are_distinct, row_keys, scramble
from dtree.sampling.splits import folded_parts, held_out_parts
from dtree.sampling.units import Units, find_units, group_units

# Finding copies brings a hash, the target and the weight of every row to the client.
MOST_ROWS_COMPARED = 10_000_000
_PROBED_PART = 10  # of that many rows are compared in a larger table
_LEAST_COPIES = 0.01  # of the probed rows, for them all to be divided by their content


def _describe(
    read: Callable[..., Sample], step: int, most_rows: int, groups: Any = None, **data: Any
) -> tuple[Any, ...] | None:
    """Return the places, hashes, targets, weights and groups of the rows of 1 hash in `step`."""
    sample = read(**data)
    if not sample.n_rows:
        return None
    if groups is not None:
        read_groups(groups, sample.table.n_rows)  # checks them
        groups = np.asarray(groups).ravel()[slice(None) if sample.rows is None else sample.rows]
    keys = row_keys(sample.table, sample.rows)
    places = np.flatnonzero(keys % np.uint64(step) == 0)[:most_rows].astype(np.int32)
    weights = None if sample.sample_weight is None else sample.sample_weight[places]
    return places, keys[places], sample.y[places], weights, groups


def _features(read: Callable[..., Sample], rows: np.ndarray, **data: Any) -> np.ndarray:
    table = read(**data).subset(rows).own_table()
    return np.column_stack([table.column(index) for index in range(table.n_columns)])


def _content_order(keys: np.ndarray, y: np.ndarray, weights: Any, groups: Any) -> np.ndarray:
    from pandas.util import hash_array

    others = [*y.T, *([] if weights is None else [weights])]
    keys = keys + scramble(row_keys(Table(others)))
    return np.argsort(keys if groups is None else scramble(keys) + hash_array(groups))


class _Compared(NamedTuple):
    """The units and targets of some rows, and where those lie among the partitions' rows."""

    units: Units
    y: np.ndarray
    order: np.ndarray


@dataclass(frozen=True, eq=False)
class Divider:
    """Makes the hold-out and the folds of a local fit, unless there are too many rows to compare.

    Then a part of the rows shows whether there are copies. If so, equal rows draw one lot.
    """

    partitions: Partitions
    targets: TargetReader
    schema: Schema
    counts: list[int]
    seed: int

    def hold_out(self, fraction: float) -> list[Division]:
        """Return the partitions' divisions under a hold-out."""
        if self._compares_all:
            units, y, _ = compared = self._find_units(1, sum(self.counts))
            if not units.are_rows or self.partitions.is_shuffled:
                return self._by_list(held_out_parts(units, y, fraction, self.seed), compared)
        elif self._has_copies():
            return next(self._by_lots(np.array([0, fraction]), by_content=True))
        return by_rank(self.partitions, self.targets, self.counts, fraction, self.seed)

    def folds(self, n_folds: int) -> Iterator[list[Division]]:
        """Yield the partitions' divisions under each fold."""
        if not self._compares_all:
            return self._by_lots(np.linspace(0, 1, n_folds + 1), self._has_copies())
        units, y, _ = compared = self._find_units(1, sum(self.counts))
        folds = folded_parts(units, y, n_folds, self.seed, self.partitions.has_groups)
        return (self._by_list(held, compared) for held in folds)

    @property
    def _compares_all(self) -> bool:
        return self.partitions.has_groups or sum(self.counts) <= MOST_ROWS_COMPARED

    @property
    def _read(self) -> Callable[..., Sample]:
        return partial(self.targets.training_sample, self.schema)

    def _find_units(self, step: int, most_rows: int) -> _Compared:
        """Compare the rows of 1 hash in `step`, and at most so many of each partition."""
        tasks = self.partitions.map(partial(_describe, self._read, step, most_rows), True, True)
        found = dask.compute(*tasks)
        columns = list(zip(*filter(None, found), strict=True))[1:]
        arrays: list[Any] = [None if own[0] is None else np.concatenate(own) for own in columns]
        order = np.arange(len(arrays[0]))
        if self.partitions.is_shuffled:  # even the partition that a row is in may differ next time
            order = _content_order(*arrays)
            arrays = [None if array is None else array[order] for array in arrays]
        keys, y, weights, groups = arrays

        def take_rows(rows: np.ndarray) -> Table:
            sizes = [len(own[0]) if own else 0 for own in found]
            pairs = zip(found, share_out(np.sort(order[rows]), sizes), strict=True)
            tasks = [partial(_features, self._read, own[0][at] if own else at) for own, at in pairs]
            pieces = dask.compute(*self.partitions.map(tasks, with_X=True))
            return Table(np.concatenate([piece for piece in pieces if piece is not None]))

        if groups is not None:
            units = group_units(groups)
        elif len(y):
            units = find_units(
                None if are_distinct(keys) else keys, y, weights, self.schema, take_rows
            )
        else:
            units = Units.of_rows(0)
        return _Compared(units, y, order)

    def _by_list(self, held: np.ndarray, compared: _Compared) -> list[Division]:
        listed = np.empty((2, len(held)), np.int32)
        listed[:, compared.order] = held, compared.units.parts
        return [by_list(*own) for own in np.split(listed, np.cumsum(self.counts)[:-1], axis=1)]

    def _has_copies(self) -> bool:
        """Return whether some of the rows, with all that equal them, show that there are copies."""
        step = _PROBED_PART * sum(self.counts) // MOST_ROWS_COMPARED
        # One frequent row may have any number of copies, so each partition's share is capped.
        units, y, _ = self._find_units(step, 4 * max(self.counts) // step + 1)
        return len(np.unique(units.first)) < (1 - _LEAST_COPIES) * len(y)

    def _by_lots(self, edges: np.ndarray, by_content: bool) -> Iterator[list[Division]]:
        return by_lots(self.partitions, self._read, self.counts, edges, self.seed, by_content)
