"""The units of each category, counted on the workers, where hashes bring copies together."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from dtree.cluster.partitions import call, total
from dtree.cluster.shards import Shard
from dtree.data import Schema, Table
from dtree.growth.evidence import Cases, Census, RowUnits, probe_step
from dtree.prepared.bins import Bins
from dtree.sample import Summary
from dtree.sampling.keys import are_distinct

BUCKET_ROWS = 1 << 22  # one task compares about this many rows at most


class _Bucket(NamedTuple):
    """Some rows of the shards. `categories` has a column for each categorical one."""

    keys: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    codes: np.ndarray
    categories: np.ndarray


def _y_of(shard: Shard) -> np.ndarray:
    y = shard.targets if shard.labels is None else shard.labels.astype(np.int32)
    assert y is not None
    return y


def _weights_of(shard: Shard) -> np.ndarray:
    return np.ones(shard.n_rows) if shard.sample_weight is None else shard.sample_weight


def _take(index: int, n_buckets: int, shard: Shard) -> _Bucket:
    assert shard.keys is not None
    rows = np.flatnonzero(shard.keys % np.uint64(n_buckets) == index)
    columns = np.flatnonzero(shard.plan.layout.category_counts).tolist()
    categories = np.column_stack([shard.column(column)[rows] for column in columns])
    arrays = shard.keys, _y_of(shard), _weights_of(shard), shard.codes
    return _Bucket._make([*(array[rows] for array in arrays), categories])


def _features(schema: Schema, bins: Bins, bucket: _Bucket, rows: np.ndarray) -> Table:
    """Return the features of some rows. Hashes stand in for a column whose bins merged values."""
    is_merged = np.logical_or.reduceat(bins.lows < bins.highs, bins.starts[:-1])
    columns = dict(zip(_categorical(schema), bucket.categories[rows].T, strict=True))
    for place, column in enumerate(bins.columns.tolist()):
        values = bins.highs[bins.starts[place] :][bucket.codes[rows, place]]
        columns[column] = bucket.keys[rows] / 2.0**64 if is_merged[place] else values
    return Table([columns[column] for column in range(schema.n_columns)])


def _categorical(schema: Schema) -> list[int]:
    return np.flatnonzero(schema.n_unordered_categories).tolist()


def _join(schema: Schema, bins: Bins, pieces: Sequence[_Bucket]) -> tuple[_Bucket, Cases]:
    bucket = _Bucket._make(map(np.concatenate, zip(*pieces, strict=True)))
    keys = None if are_distinct(bucket.keys) else bucket.keys
    take_rows = partial(_features, schema, bins, bucket)
    return bucket, Cases(keys, bucket.y, bucket.weights, schema, take_rows)


def _rows_are_units(summary: Summary, bins: Bins, census: Census, *pieces: _Bucket) -> bool:
    return census.rows_are_units(_join(summary.schema, bins, pieces)[1], summary.n_rows)


def _count_rows(census: Census, shard: Shard) -> np.ndarray:
    weights = _weights_of(shard)
    return census.take(shard.column, _y_of(shard), weights, RowUnits(weights))


def _count_bucket(
    summary: Summary, bins: Bins, census: Census, *pieces: _Bucket
) -> np.ndarray | None:
    bucket, cases = _join(summary.schema, bins, pieces)
    if not len(bucket.y):
        return None
    columns = dict(zip(_categorical(summary.schema), bucket.categories.T, strict=True))
    return census.take(columns.__getitem__, bucket.y, bucket.weights, cases.units())


def count_units(
    shards: Sequence[Delayed], summary: Summary, bins: Bins, census: Census
) -> np.ndarray | None:
    """Return the counts that a census asks for, or None if each case is a unit."""

    def pieces(index: int, n_buckets: int) -> list[Delayed]:
        return [call(partial(_take, index, n_buckets), shard) for shard in shards]

    n_buckets, facts = -(-summary.n_rows // BUCKET_ROWS), (summary, bins, census)
    probed = pieces(0, max(probe_step(summary.n_rows), n_buckets))
    if not call(partial(_rows_are_units, *facts), *probed).compute():
        count = partial(_count_bucket, *facts)
        return total([call(count, *pieces(index, n_buckets)) for index in range(n_buckets)])
    if summary.weight_range is None:
        return None
    return total([call(partial(_count_rows, census), shard) for shard in shards])
