"""The pass over X that finds the schema, the quantile sketches and the summary of the rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np

from dtree._core.table.hashing import count_copies
from dtree._core.table.matrix import Matrix
from dtree.cluster.division import Division, share_out
from dtree.cluster.partitions import BUCKET_ROWS, Partitions, call, reduce
from dtree.cluster.targets import TargetReader
from dtree.data import Draft, Schema, merge_drafts, read_draft
from dtree.prepared import row_sample
from dtree.prepared.bins import Bins
from dtree.prepared.edges import (
    QuantileSketch,
    choose_highs,
    merge_sketches,
    sketch_columns,
    spread_rows,
)
from dtree.sample import Sample, Summary, Totals, add_totals, range_of
from dtree.threads import Workers
from dtree.tree import offsets_of

_NO_VALUES = QuantileSketch(np.empty(0), np.empty(0))
_BINS_TO_SCREEN = 255  # in an exact fit, where their edges affect only the speed


class Findings(NamedTuple):
    """What some partitions hold. All but `draft` and `totals` is of their training rows.

    If hashes drew the sample, `hashed` has the columns that each partition took them of, and
    `bucket_counts` their counts.
    """

    draft: Draft
    totals: Totals
    sketches: dict[int, QuantileSketch]
    summary: Summary | None
    hashed: frozenset[tuple[int, ...]] = frozenset()
    bucket_counts: Any = 0

    def bins(self, columns: np.ndarray, max_bins: int | None) -> Bins:
        """Return the bins of some ordered columns."""
        sketches = (self.sketches.get(column, _NO_VALUES) for column in columns)
        return Bins.up_to(
            columns, [choose_highs(sketch, max_bins or _BINS_TO_SCREEN) for sketch in sketches]
        )


def _ordered_columns(schema: Schema) -> np.ndarray:
    return np.flatnonzero(schema.n_unordered_categories == 0)


def _hashes(sample: Sample) -> np.ndarray:
    matrix = Matrix(sample.table.values)
    return row_sample.hashes_of(matrix, _ordered_columns(sample.schema), sample.rows, Workers(1))


def _inspect(
    targets: TargetReader,
    columns: Any,
    max_bins: int,
    division: Division,
    sampled: np.ndarray | float,
    X: Any,
    **data: Any,
) -> Findings:
    """Read a partition. `sampled` is some places among its training rows, or a share to draw."""
    if isinstance(columns, Schema):
        draft, sample = Draft(columns, frozenset(), {}), targets.training_sample(columns, X, **data)
    else:
        y, weights, present = targets.read_with_mask(**data)
        draft, table = read_draft(X, columns, present)
        sample = targets.sample(draft.schema, table, y, weights)
    training, _ = division.divide(sample)
    if not training.n_rows:
        return Findings(draft, sample.totals, {}, None)
    ordered = _ordered_columns(sample.schema)
    drawing: list[Any] = []
    if isinstance(sampled, float):
        keys = _hashes(training)
        sampled = row_sample.draw_rows(keys, sampled)
        drawing = [frozenset([tuple(ordered.tolist())]), row_sample.count_buckets(keys)]
    found = sketch_columns(sample.table, ordered, training.rows, sampled, max_bins, Workers(1))
    sketches = dict(zip(ordered.tolist(), found, strict=True))
    return Findings(draft, sample.totals, sketches, training.summary, *drawing)


def _merge_summaries(parts: list[Summary]) -> Summary:
    first = parts[0]
    weight_range = range_of(np.array([part.weight_range or (1.0, 1.0) for part in parts]))
    return replace(
        first,
        n_rows=sum(part.n_rows for part in parts),
        total_weight=sum(part.total_weight for part in parts),
        target_range=first.target_range and range_of(np.array([p.target_range for p in parts])),
        weight_range=None if weight_range == (1, 1) else weight_range,
    )


def _merge(max_bins: int, *parts: Findings | None) -> Findings | None:
    if not any(parts):
        return None
    drafts, totals, sketches, summaries, hashed, counts = zip(*filter(None, parts), strict=True)
    merged = {
        column: merge_sketches([own.get(column, _NO_VALUES) for own in sketches], max_bins)
        for column in set().union(*sketches)
    }
    summary = _merge_summaries([*filter(None, summaries)]) if any(summaries) else None
    drawing = frozenset().union(*hashed), sum(counts)
    return Findings(merge_drafts(drafts), add_totals(*totals), merged, summary, *drawing)


def _distinct_rows(
    read: Callable[..., Sample], division: Division, first_row: int, **data: Any
) -> tuple[np.ndarray, ...]:
    """Return the hash, the number among all training rows, and the count of each distinct row."""
    keys = _hashes(division.divide(read(**data))[0])
    firsts, counts = count_copies(keys)
    return keys[firsts], firsts + first_row, counts


def _take_bucket(index: int, n_buckets: int, distinct: tuple[np.ndarray, ...]) -> Any:
    return [array[distinct[0] % np.uint64(n_buckets) == index] for array in distinct]


def _draw_bucket(share: float, *pieces: list[np.ndarray]) -> np.ndarray:
    keys, rows, counts = map(np.concatenate, zip(*pieces, strict=True))
    return rows[row_sample.draw_copies(keys, share, counts)]


class Inspection(NamedTuple):
    """The passes over one division of the partitions' rows."""

    partitions: Partitions
    targets: TargetReader
    divisions: list[Division]
    max_bins: int | None

    @property
    def _counts(self) -> list[int]:
        return [division.n_training for division in self.divisions]

    @property
    def _share(self) -> float:
        return row_sample.sample_size(self.max_bins or 0) / sum(self._counts)

    def first_look(self, columns: Any) -> Findings:
        """Read all partitions. `columns` is their schema or, to find it, `categorical_features`."""
        if self.max_bins is not None and self._share < 1:
            return self._read(columns, [self._share] * len(self.divisions))
        size = row_sample.sample_size(self.max_bins or 0)
        return self._read(columns, share_out(spread_rows(sum(self._counts), size), self._counts))

    def finish(self, schema: Schema, found: Findings | None = None) -> Findings:
        """Return the final findings, given any from a first look that still hold."""
        # A partition may have taken a column that it has no value in for another kind.
        if found is None or found.hashed - {tuple(_ordered_columns(schema).tolist())}:
            found = self.first_look(schema)
        if not found.hashed or row_sample.are_copies_rare(found.bucket_counts):
            return found
        read, starts = (
            partial(self.targets.training_sample, schema),
            offsets_of(np.array(self._counts)),
        )
        pairs = zip(self.divisions, starts.tolist(), strict=False)
        tasks = self.partitions.map([partial(_distinct_rows, read, *pair) for pair in pairs], True)
        tasks = [task for task, count in zip(tasks, self._counts, strict=True) if count]
        n_buckets, draw = -(-int(starts[-1]) // BUCKET_ROWS), partial(_draw_bucket, self._share)
        drawn = [
            call(draw, *(call(partial(_take_bucket, index, n_buckets), task) for task in tasks))
            for index in range(n_buckets)
        ]
        rows = np.sort(np.concatenate(dask.compute(*drawn)))
        return self._read(schema, share_out(rows, self._counts))

    def _read(self, columns: Any, sampled: list[Any]) -> Findings:
        max_bins = self.max_bins or _BINS_TO_SCREEN
        tasks = [
            partial(_inspect, self.targets, columns, max_bins, *pair)
            for pair in zip(self.divisions, sampled, strict=True)
        ]
        found = reduce(partial(_merge, max_bins), self.partitions.map(tasks, True)).compute()
        if found.totals.weight == np.inf:
            raise ValueError("The weights add up to more than float64 holds. Scale them down.")
        return found
