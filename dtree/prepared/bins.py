"""The bins of coded columns, and those that `max_bins` makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from threading import Lock

import numpy as np

from dtree._core.table import coding
from dtree._core.table.matrix import Matrix
from dtree.prepared.edges import choose_highs, map_columns, sampled_rows, sketch_columns
from dtree.sample import Sample
from dtree.threads import Workers, even_spans
from dtree.tree import offsets_of

_SKETCH_CELLS = 1 << 22  # wide tables are sketched some columns at a time
CODE_PADDING = 32  # the kernels read this many codes at a time, and so a little past the last row


def aligned_empty(size: int, dtype: type) -> np.ndarray:
    """Return an empty array that starts a cache line."""
    array: np.ndarray = np.empty(size + 64, dtype)
    first = -array.ctypes.data % 64 // array.itemsize
    return array[first : first + size]


def empty_codes(n_rows: int, n_columns: int, dtype: type) -> np.ndarray:
    """Return room for a table of codes. Rows are padded, so that few straddle two cache lines."""
    padded = 1 << (n_columns - 1).bit_length()
    width = padded if padded <= 64 and 3 * padded <= 4 * n_columns else n_columns
    codes = aligned_empty(n_rows * width + CODE_PADDING, dtype)
    return codes[: n_rows * width].reshape(n_rows, width)


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins of some columns, end to end. Each column's last bin is for missing values.

    Attributes
    ----------
    columns : ndarray
        The columns: `n_few_valued` of them, then the other ordered ones, then categorical ones.
    starts : ndarray of shape (n_columns + 1,)
        Where each column's bins start.
    lows, highs : ndarray
        The lowest and highest value of each bin.
    is_mixed : ndarray
        Whether a cut may fall inside each bin, whose bounds are then unknown.
    n_few_valued : int
        The first columns, ascending, whose histograms pay even in small nodes.
    has_missing : ndarray or None
        Whether each column has a missing value in any row of the table, if that is known.
    """

    columns: np.ndarray
    starts: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    is_mixed: np.ndarray
    n_few_valued: int
    has_missing: np.ndarray | None = None

    @property
    def has_mixed(self) -> np.ndarray:
        """Whether a cut may fall inside any bin of each column."""
        return np.logical_or.reduceat(self.is_mixed, self.starts[:-1])

    @classmethod
    def up_to(cls, columns: np.ndarray, highs: Sequence[np.ndarray]) -> "Bins":
        """Return bins that are never opened, with the given highest values.

        `encode` finds their lowest.
        """
        values = np.concatenate([np.empty(0), *(np.append(column, np.nan) for column in highs)])
        n_bins = np.array([len(column) + 1 for column in highs], np.intp)
        is_mixed = np.zeros(len(values), bool)
        return cls(columns, offsets_of(n_bins), values, values, is_mixed, len(columns))

    def encode(
        self, matrix: Matrix, rows: np.ndarray | None, workers: Workers
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the table of codes, and each bin's lowest value.

        Rows that are not among `rows` (None for all) are left unwritten.
        """
        dtype = np.uint8 if np.diff(self.starts).max(initial=0) <= 256 else np.uint16
        codes = empty_codes(matrix.n_rows, len(self.columns), dtype)
        lows, lock = self.lows.copy(), Lock()

        def write(start: int, stop: int) -> None:
            own = self.lows.copy()
            arrays = self.columns, self.starts, self.highs, own, codes, rows
            coding.write_codes(matrix, *arrays, start, stop)
            with lock:
                np.minimum(lows, own, out=lows)

        workers.run_spans(write, matrix.n_rows if rows is None else len(rows), codes.size)
        return codes, lows + 0.0  # without -0.0

    def sorted_values(self, column: int) -> np.ndarray:
        """Return the lowest and highest value of each of a column's bins, in order."""
        index = self.columns.searchsorted(column)
        span = slice(self.starts[index], self.starts[index + 1] - 1)
        return np.column_stack([self.lows[span], self.highs[span]]).ravel()


NO_BINS = Bins.up_to(np.empty(0, np.intp), [])


def quantile_bins(sample: Sample, columns: np.ndarray, max_bins: int, workers: Workers) -> Bins:
    """Return at most `max_bins` bins for each of the columns."""
    sampled = sampled_rows(sample.n_rows, max_bins)
    highs: list[np.ndarray] = []
    for start, stop in even_spans(len(columns), len(columns) * len(sampled) // _SKETCH_CELLS + 1):
        group = columns[start:stop]
        sketches = sketch_columns(sample.table, group, sample.rows, sampled, max_bins, workers)
        highs += map_columns(
            partial(choose_highs, max_bins=max_bins), sketches, len(sampled), workers
        )
    return Bins.up_to(columns, highs)
