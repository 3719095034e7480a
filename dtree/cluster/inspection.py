"""The pass over X that finds the schema, the quantile sketches and the summary of the rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np

from dtree.cluster.division import Division, share_out
from dtree.cluster.folds import MOST_ROWS_COMPARED
from dtree.cluster.partitions import Partitions, reduce
from dtree.cluster.targets import TargetReader
from dtree.data import Draft, Schema, merge_drafts, read_draft
from dtree.prepared.bins import Bins
from dtree.prepared.edges import (
    QuantileSketch,
    choose_highs,
    merge_sketches,
    sampled_rows,
    sketch_columns,
)
from dtree.sample import Sample, Summary, Totals, add_totals, range_of
from dtree.sampling.keys import row_keys
from dtree.threads import Workers

_NO_VALUES = QuantileSketch(np.empty(0), np.empty(0))
_BINS_TO_SCREEN = 255  # in an exact fit, where their edges affect only the speed


class Findings(NamedTuple):
    """What some partitions hold. `sketches` and `summary` are of their training rows."""

    draft: Draft
    totals: Totals
    sketches: dict[int, QuantileSketch]
    summary: Summary | None

    def bins(self, columns: np.ndarray, max_bins: int | None) -> Bins:
        """Return the bins of some ordered columns."""
        sketches = (self.sketches.get(column, _NO_VALUES) for column in columns)
        return Bins.up_to(
            columns, [choose_highs(sketch, max_bins or _BINS_TO_SCREEN) for sketch in sketches]
        )


def _inspect(
    targets: TargetReader,
    columns: Any,
    max_bins: int,
    division: Division,
    sampled: np.ndarray,
    X: Any,
    **data: Any,
) -> Findings:
    if isinstance(columns, Schema):
        draft, sample = Draft(columns, frozenset(), {}), targets.training_sample(columns, X, **data)
    else:
        y, weights, present = targets.read_with_mask(**data)
        draft, table = read_draft(X, columns, present)
        sample = targets.sample(draft.schema, table, y, weights)
    training, _ = division.divide(sample)
    if not training.n_rows:
        return Findings(draft, sample.totals, {}, None)
    ordered = np.flatnonzero(sample.schema.n_unordered_categories == 0)
    found = sketch_columns(sample.table, ordered, training.rows, sampled, max_bins, Workers(1))
    sketches = dict(zip(ordered.tolist(), found, strict=True))
    return Findings(draft, sample.totals, sketches, training.summary)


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
    drafts, totals, sketches, summaries = zip(*filter(None, parts), strict=True)
    merged = {
        column: merge_sketches([own.get(column, _NO_VALUES) for own in sketches], max_bins)
        for column in set().union(*sketches)
    }
    summary = _merge_summaries([*filter(None, summaries)]) if any(summaries) else None
    return Findings(merge_drafts(drafts), add_totals(*totals), merged, summary)


def _training_keys(read: Callable[..., Sample], division: Division, **data: Any) -> np.ndarray:
    training, _ = division.divide(read(**data))
    return row_keys(training.table, training.rows)


class Inspection(NamedTuple):
    """The passes over one division of the partitions' rows."""

    partitions: Partitions
    targets: TargetReader
    divisions: list[Division]
    max_bins: int | None

    @property
    def _counts(self) -> list[int]:
        return [division.n_training for division in self.divisions]

    def first_look(self, categorical_features: Any) -> Findings:
        """Read all partitions, to find their schema."""
        return self._read(categorical_features, sampled_rows(sum(self._counts), self.max_bins or 0))

    def finish(self, schema: Schema, found: Findings | None) -> Findings:
        """Return the final findings, given any from a first look that still hold."""
        sampled = sampled_rows(n_rows := sum(self._counts), self.max_bins or 0)
        if (
            self.partitions.is_shuffled
            and self.max_bins
            and len(sampled) < n_rows <= MOST_ROWS_COMPARED
        ):
            # Even the partition that a row is in may differ next time, so hashes order all rows.
            read = partial(self.targets.training_sample, schema)
            tasks = [partial(_training_keys, read, division) for division in self.divisions]
            keys = dask.compute(*self.partitions.map(tasks, with_X=True))
            order = np.concatenate([own for own in keys if own is not None]).argsort()
            return self._read(schema, np.sort(order[sampled]))
        return found or self._read(schema, sampled)

    def _read(self, columns: Any, sampled: np.ndarray) -> Findings:
        """Read all partitions. `columns` is their schema or `categorical_features`."""
        max_bins = self.max_bins or _BINS_TO_SCREEN
        tasks = [
            partial(_inspect, self.targets, columns, max_bins, *pair)
            for pair in zip(self.divisions, share_out(sampled, self._counts), strict=True)
        ]
        found = reduce(partial(_merge, max_bins), self.partitions.map(tasks, True)).compute()
        if found.totals.weight == np.inf:
            raise ValueError("The weights add up to more than float64 holds. Scale them down.")
        return found
