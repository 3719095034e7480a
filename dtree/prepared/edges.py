"""Where `max_bins` cuts a column, decided from a sketch that merges across parts of the rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtree._core.table import coding
from dtree._core.table.matrix import Matrix
from dtree.data import Table
from dtree.threads import Workers

_LEAST_SAMPLE = 1 << 16
_SAMPLE_PER_BIN = 8
_LEAST_EXTREMES = 128
_SHORT_SORT = 1 << 13  # threads that sort fewer values would mostly wait for the GIL
_MOST_TAIL_CUTS = 7


class QuantileSketch(NamedTuple):
    """What is known of one column.

    Attributes
    ----------
    sample : ndarray
        The known values in the sampled rows.
    extremes : ndarray
        The lowest and highest distinct values in all rows, ascending. If the column has no more
        than `max_bins` values, all are here.
    """

    sample: np.ndarray
    extremes: np.ndarray


def sampled_rows(n_rows: int, max_bins: int = 0) -> np.ndarray:
    """Return the rows whose quantiles place the bins."""
    return spread_rows(n_rows, max(_LEAST_SAMPLE, _SAMPLE_PER_BIN * max_bins))


def spread_rows(n_rows: int, size: int) -> np.ndarray:
    """Return one row number from each of `size` equal stretches, the same on every call."""
    size = min(n_rows, size)
    bounds = np.arange(size + 1) * n_rows // size
    # A place that varies within the stretch cannot fall in step with periodic data. NumPy
    # promises that a bit generator's raw stream never changes.
    jitter = np.random.PCG64(0).random_raw(size) >> np.uint64(1)
    return bounds[:-1] + jitter.astype(np.int64) % np.diff(bounds)


def _count_extremes(max_bins: int) -> int:
    return max(max_bins // 2 + 1, _LEAST_EXTREMES)


def _ends(values: np.ndarray, n_kept: int) -> np.ndarray:
    """Return the `n_kept` lowest and highest distinct values."""
    distinct = np.unique(values[values == values])
    if len(distinct) <= 2 * n_kept:
        return distinct
    return np.concatenate([distinct[:n_kept], distinct[-n_kept:]])


def map_columns(
    function: Callable[[Any], Any], columns: Sequence[Any], n_rows: int, workers: Workers
) -> list[Any]:
    """Return the result of a function that sorts, for each of some columns of `n_rows`."""
    results: list[Any] = [None] * len(columns)

    def apply(start: int, stop: int) -> None:
        results[start:stop] = map(function, columns[start:stop])

    workers.run_spans(apply, len(columns), len(columns) * n_rows if n_rows > _SHORT_SORT else 0)
    return results


def sketch_columns(
    table: Table,
    columns: np.ndarray,
    rows: np.ndarray | None,
    sampled: np.ndarray,
    max_bins: int,
    workers: Workers,
) -> list[QuantileSketch]:
    """Sketch some columns in `rows` (None for all), of which those at `sampled` are the sample."""
    matrix, n_rows = Matrix(table.values), table.n_rows if rows is None else len(rows)
    n_kept = min(_count_extremes(max_bins), n_rows)
    picked = sampled.astype(np.int32) if rows is None else rows[sampled]
    samples = coding.gather_columns(matrix, columns, picked)
    found = map_columns(lambda sample: [_ends(sample, n_kept)], list(samples), len(picked), workers)
    # The sample already rules out the middle, so sorted rows do not each set a new record.
    seeds = np.zeros((len(columns), 2))
    for seed, (ends,) in zip(seeds, found, strict=True):
        if len(ends) == 2 * n_kept:
            seed[:] = ends[n_kept - 1 : n_kept + 1]

    def collect(start: int, stop: int) -> None:
        tables = coding.collect_extremes(matrix, columns, n_kept, seeds, rows, start, stop)
        for pieces, values in zip(found, tables, strict=True):
            pieces.append(values[values == values])

    if len(sampled) < n_rows:
        workers.run_spans(collect, n_rows, n_rows * len(columns))

    def finish(index: int) -> QuantileSketch:
        sample = samples[index]
        return QuantileSketch(sample[sample == sample], _ends(np.concatenate(found[index]), n_kept))

    return map_columns(finish, range(len(samples)), len(picked), workers)


def merge_sketches(sketches: Sequence[QuantileSketch], max_bins: int) -> QuantileSketch:
    """Return the sketch of a column, given those of its parts."""
    samples, extremes = map(np.concatenate, zip(*sketches, strict=True))
    return QuantileSketch(samples, _ends(extremes, _count_extremes(max_bins)))


def choose_highs(sketch: QuantileSketch, max_bins: int) -> np.ndarray:
    """Return the highest value of each bin, ascending. Each is a value that some row has."""
    if len(sketch.extremes) <= max_bins:
        return sketch.extremes + 0.0  # without -0.0
    values, counts = np.unique(np.concatenate(sketch), return_counts=True)
    masses = counts.astype(np.float64)
    masses[values.searchsorted(sketch.extremes)] -= 1 - 1 / 1024  # they stand for next to no rows
    n_tail_cuts = min(max(max_bins // 32, max_bins >= 8), _MOST_TAIL_CUTS)
    cuts = _even_cuts(masses, max_bins - 2 * n_tail_cuts)
    middle = values[masses.cumsum().searchsorted(masses.sum() / 2)]
    lowest = cuts[0] - 1 - _tail_cuts(-values[cuts[0] :: -1], -middle, n_tail_cuts)
    highest = cuts[-1] + 1 + _tail_cuts(values[cuts[-1] + 1 :], middle, n_tail_cuts)
    return values[np.sort(np.concatenate([lowest, cuts, highest, [len(values) - 1]]))] + 0.0


def _even_cuts(masses: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the values after which to cut, for at most `n_bins` bins of like mass.

    A value counts for two bins at most. That leaves a frequent one alone in its bin, and spends
    the bins that it would have covered on the other values.
    """
    n_capped = np.arange((n_bins + 1) // 2)
    largest = np.sort(masses)[-1 - n_capped]
    shares = (masses.sum() - largest.cumsum() + largest) / (n_bins - 2 * n_capped)
    share = shares[np.argmax(largest <= 2 * shares)]
    capped = np.minimum(masses, 2 * share)
    bins = np.minimum(((capped.cumsum() - capped / 2) / share).astype(np.intp), n_bins - 1)
    return np.flatnonzero(np.diff(bins))


def _tail_cuts(tail: np.ndarray, middle: float, n_cuts: int) -> np.ndarray:
    """Return the values of an ascending outer bin after which to cut, to set outliers apart.

    Those are where the distance from the column's middle jumps most, and before the last value.
    """
    with np.errstate(all="ignore"):
        distances = tail / 2 - middle / 2
        jumps = np.nan_to_num(distances[1:] / distances[:-1], nan=1.0)
    if n_cuts > 1:
        jumps[-1:] = np.inf
    return np.argsort(-jumps, kind="stable")[:n_cuts]
