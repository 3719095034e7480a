"""Hold-outs and folds that keep groups and copies of a row together, across the partitions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import numpy as np

from dtree.cluster.division import Division, by_list, by_lots, by_rank, share_out
from dtree.cluster.partitions import Partitions
from dtree.cluster.targets import TargetReader
from dtree.data import Schema, Table
from dtree.reading import read_groups
from dtree.sample import Sample
from dtree.sampling.keys import are_distinct, row_keys
from dtree.sampling.splits import folded_parts, held_out_parts
from dtree.sampling.units import Units, find_units, group_units
from dtree.tree import offsets_of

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
            units, y = self._find_units(1, sum(self.counts))
            if not units.are_rows:
                return self._by_list(held_out_parts(units, y, fraction, self.seed), units)
        elif self._has_copies():
            return next(self._by_lots(np.array([0, fraction]), by_content=True))
        return by_rank(self.partitions, self.targets, self.counts, fraction, self.seed)

    def folds(self, n_folds: int) -> Iterator[list[Division]]:
        """Yield the partitions' divisions under each fold."""
        if not self._compares_all:
            return self._by_lots(np.linspace(0, 1, n_folds + 1), self._has_copies())
        units, y = self._find_units(1, sum(self.counts))
        folds = folded_parts(units, y, n_folds, self.seed, self.partitions.has_groups)
        return (self._by_list(held, units) for held in folds)

    @property
    def _compares_all(self) -> bool:
        return self.partitions.has_groups or sum(self.counts) <= MOST_ROWS_COMPARED

    @property
    def _read(self) -> Callable[..., Sample]:
        return partial(self.targets.training_sample, self.schema)

    def _find_units(self, step: int, most_rows: int) -> tuple[Units, np.ndarray]:
        """Return the units and targets of the rows with 1 in `step` hashes."""
        tasks = self.partitions.map(partial(_describe, self._read, step, most_rows), True, True)
        found = dask.compute(*tasks)
        _, keys, outputs, weights, groups = zip(*filter(None, found), strict=True)
        y, sizes = np.concatenate(outputs), [len(own[0]) if own else 0 for own in found]
        if self.partitions.has_groups:
            return group_units(np.concatenate(groups)), y
        if not len(y):
            return Units.of_rows(0), y

        def take_rows(rows: np.ndarray) -> Table:
            pairs = zip(found, share_out(rows, sizes), strict=True)
            tasks = [partial(_features, self._read, own[0][at] if own else at) for own, at in pairs]
            pieces = dask.compute(*self.partitions.map(tasks, with_X=True))
            return Table(np.concatenate([piece for piece in pieces if piece is not None]))

        joined = np.concatenate(keys)
        given = None if weights[0] is None else np.concatenate(weights)
        return find_units(
            None if are_distinct(joined) else joined, y, given, self.schema, take_rows
        ), y

    def _by_list(self, held: np.ndarray, units: Units) -> list[Division]:
        spans = pairwise(offsets_of(np.array(self.counts)).tolist())
        return [by_list(held[start:stop], units.parts[start:stop]) for start, stop in spans]

    def _has_copies(self) -> bool:
        """Return whether some of the rows, with all that equal them, show that there are copies."""
        step = _PROBED_PART * sum(self.counts) // MOST_ROWS_COMPARED
        # One frequent row may have any number of copies, so each partition's share is capped.
        units, y = self._find_units(step, 4 * max(self.counts) // step + 1)
        return len(np.unique(units.first)) < (1 - _LEAST_COPIES) * len(y)

    def _by_lots(self, edges: np.ndarray, by_content: bool) -> Iterator[list[Division]]:
        return by_lots(self.partitions, self._read, self.counts, edges, self.seed, by_content)
