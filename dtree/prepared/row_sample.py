"""The rows whose quantiles place the bins of `max_bins`.

Their hashes choose them, so the sample depends neither on the order of the rows nor on how those
are divided. Where copies are rare, each row is drawn on its own. Otherwise that would take all
copies of a row or none, so the copies are counted, and each distinct row gets its share.
"""

from functools import partial

import numpy as np

from dtree._core.table.hashing import count_copies, hash_rows
from dtree._core.table.matrix import Matrix
from dtree.threads import Workers

_LEAST_SAMPLE = 1 << 16
_SAMPLE_PER_BIN = 8
_BUCKET_BITS = 10
_MOST_COPIES = 2  # that a row has on average, counting itself, if they are rare


def sample_size(max_bins: int = 0) -> int:
    """Return how many rows it takes to place so many bins."""
    return max(_LEAST_SAMPLE, _SAMPLE_PER_BIN * max_bins)


def hashes_of(
    matrix: Matrix, columns: np.ndarray, rows: np.ndarray | None, workers: Workers
) -> np.ndarray:
    """Return a hash of each of some rows (None for all) in some columns."""
    keys = np.empty(matrix.n_rows if rows is None else len(rows), np.uint64)
    rows = None if rows is None else np.ascontiguousarray(rows, np.int32)
    write = partial(hash_rows, matrix, columns, rows, keys)
    workers.run_spans(write, len(keys), len(keys) * len(columns))
    return keys


def count_buckets(keys: np.ndarray) -> np.ndarray:
    """Return how many keys fall in each of some buckets. The counts of disjoint rows add up."""
    buckets = (keys & np.uint64((1 << _BUCKET_BITS) - 1)).view(np.int64)
    return np.bincount(buckets, minlength=1 << _BUCKET_BITS)


def are_copies_rare(bucket_counts: np.ndarray) -> bool:
    """Return whether rows may be drawn on their own. Copies raise the variance of the counts."""
    return bool(bucket_counts.var() <= _MOST_COPIES * bucket_counts.mean())


def draw_rows(keys: np.ndarray, share: float) -> np.ndarray:
    """Return the places of about a share of some keys."""
    return np.flatnonzero(keys <= np.uint64(min(int(share * 2**64), 2**64 - 1)))


def draw_copies(keys: np.ndarray, share: float, counts: np.ndarray | None = None) -> np.ndarray:
    """Return each distinct key's first place, as many times as is its share of their `counts`."""
    firsts, counts = count_copies(keys, counts)
    # The key rounds up or down, so that the expected number is the share itself.
    return np.repeat(firsts, np.ceil(counts * share - keys[firsts] / 2.0**64).clip(0).astype(int))


def sample_rows(
    matrix: Matrix, columns: np.ndarray, rows: np.ndarray | None, max_bins: int, workers: Workers
) -> np.ndarray:
    """Return the ascending places of the sample among some rows (None for all)."""
    n_rows = matrix.n_rows if rows is None else len(rows)
    if (share := sample_size(max_bins) / n_rows) >= 1:
        return np.arange(n_rows)
    keys = hashes_of(matrix, columns, rows, workers)
    return (draw_rows if are_copies_rare(count_buckets(keys)) else draw_copies)(keys, share)
