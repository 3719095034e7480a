"""Columns as bin numbers, for the histogram kernel."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dtree._core import coding
from dtree._core.matrix import Matrix
from dtree.threads import Workers
from dtree.tree import offsets_of


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins of some columns, end to end. Each column's last bin is for missing values.

    Attributes
    ----------
    columns : ndarray
        The columns, ascending.
    starts : ndarray of shape (n_columns + 1,)
        Where each column's bins start.
    lows, highs : ndarray
        The lowest and highest value of each bin.
    """

    columns: np.ndarray
    starts: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    def encode(self, matrix: Matrix, workers: Workers) -> np.ndarray:
        """Return the bin numbers, of shape (n_rows, n_columns)."""
        dtype = np.uint8 if np.diff(self.starts).max() <= 256 else np.uint16
        codes = np.empty((matrix.n_rows, len(self.columns)), dtype)
        write = partial(coding.write_codes, matrix, self.columns, self.starts, self.highs, codes)
        workers.run_spans(write, matrix.n_rows, codes.size)
        return codes


def exact_bins(matrix: Matrix, columns: np.ndarray, limit: int, workers: Workers) -> Bins:
    """Return a bin per value for those of the columns that have at most `limit` values."""
    tables = np.full((len(columns), 4 << limit.bit_length()), np.nan)
    counts = np.zeros(len(columns), np.int64)

    def collect(start: int, stop: int) -> None:
        span = slice(start, stop)
        coding.collect_values(matrix, columns[span], limit, tables[span], counts[span])

    workers.run_spans(collect, len(columns), matrix.n_rows * len(columns))
    few = np.flatnonzero(counts <= limit)
    n_bins = counts[few] + 1
    values = np.sort(tables[few])  # NaN sorts last, and the first of them marks the missing bin
    values = values[np.arange(values.shape[1]) < n_bins[:, None]]
    return Bins(columns[few], offsets_of(n_bins), values, values)
