"""The figures by which a sample's columns are chosen for linear models, and held in range."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from dtree._core.linear.columns import copy_cells, explained_variances, ranges_within
from dtree._core.table.matrix import Matrix
from dtree.sample import Sample, Summary
from dtree.threads import Workers

# A category needs so many cases, and such a part of the weight, for a term of its own.
_LEAST_CASES, _LEAST_SHARE = 5, 0.005
# An outlier is this many widths of the middle 90% beyond it. So many rows estimate that middle.
_FENCE, _ROWS_FOR_FENCES = 10, 200


def scales_for(lows: Any, highs: Any) -> np.ndarray:
    """Return the powers of two that bring some ranges near 1."""
    return np.ldexp(1.0, -np.frexp(np.maximum(-lows, highs))[1].clip(-1000, 1000))


def count_cases(sample: Sample | Summary) -> float:
    """Return the number of cases that the rows stand for."""
    return sample.total_weight / sample.case_weight


def subsample(sample: Sample, n_rows: int) -> Sample:
    """Return at most so many of a sample's rows, always the same."""
    if sample.n_rows <= n_rows:
        return sample
    positions = np.random.default_rng(0).choice(sample.n_rows, n_rows, replace=False)
    return sample.subset(np.sort(positions))


def dense_columns(sample: Sample, columns: np.ndarray) -> np.ndarray:
    """Return a copy of some columns, of shape (len(columns), n_rows)."""
    rows = np.arange(sample.n_rows, dtype=np.int32) if sample.rows is None else sample.rows
    return copy_cells(Matrix(sample.table.values), columns, rows)


class Columns:
    """Measures the columns of a sample with some weights."""

    def __init__(self, sample: Sample, weights: np.ndarray, workers: Workers) -> None:
        self._sample, self._weights, self._workers = sample, weights, workers
        self.matrix = Matrix(sample.table.values)

    @cached_property
    def _targets(self) -> np.ndarray:
        targets = self._sample.y[:, 0] * scales_for(*self._sample.summary.target_range or (0, 0))
        return targets - np.average(targets, weights=self._weights)

    def ranges(
        self, columns: np.ndarray, fences: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        """Return the least and greatest values between two lines of fences, and which have NaN."""
        sample, parts = self._sample, []
        fences = np.tile([[-np.inf], [np.inf]], len(columns)) if fences is None else fences
        find = partial(ranges_within, self.matrix, columns, fences, sample.rows)
        work = sample.n_rows * len(columns) // 16
        self._workers.run_spans(lambda *span: parts.append(find(*span)), sample.n_rows, work)
        lows, highs, has_missing = map(np.array, zip(*parts, strict=True))
        return lows.min(axis=0), highs.max(axis=0), has_missing.max(axis=0)

    def explained(self, columns: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """Return the sum of squares that a line in each column explains, held in a range."""
        bounds, scales = np.array([lows, highs]), scales_for(lows, highs)
        return explained_variances(
            self.matrix, columns, bounds, scales, self._sample.rows, self._targets, self._weights
        )

    def without_outliers(
        self, columns: np.ndarray, lows: np.ndarray, highs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Narrow the ranges that a few far values stretch, where a line then fits much better.

        One value such as -9999 would otherwise flatten its column's slope.
        """
        values = np.sort(dense_columns(subsample(self._sample, _ROWS_FOR_FENCES), columns))
        n_known = values.shape[1] - np.isnan(values).sum(axis=1)
        places = np.arange(len(columns)), np.array([n_known // 20, n_known - 1 - n_known // 20])
        low, high = values[places].clip(lows, highs)
        with np.errstate(over="ignore"):
            fences = np.array([low - _FENCE * (high - low), high + _FENCE * (high - low)])
        far = np.flatnonzero((low < high) & ((lows < fences[0]) | (highs > fences[1])))
        if len(far):
            inner_lows, inner_highs, _ = self.ranges(columns[far], fences[:, far])
            whole = self.explained(columns[far], lows[far], highs[far])
            gains = self.explained(columns[far], inner_lows, inner_highs) > 2 * whole
            lows[far[gains]], highs[far[gains]] = inner_lows[gains], inner_highs[gains]
        return lows, highs

    def explained_in_sparse(self) -> np.ndarray:
        """Return `explained` for all columns of a sparse table, from its stored cells alone."""
        matrix, weights = self._sample.own_table().values, self._weights
        columns, n_columns, counts = matrix.indices, matrix.shape[1], np.diff(matrix.indptr)
        values = np.nan_to_num(matrix.data.astype(np.float64), nan=0, posinf=0, neginf=0)
        sizes = np.zeros(n_columns)
        np.maximum.at(sizes, columns, np.abs(values))
        values *= scales_for(0, sizes)[columns]
        weighted = values * np.repeat(weights, counts)
        sums, squares, products = (
            np.bincount(columns, weighted * factor, n_columns)
            for factor in (1, values, np.repeat(self._targets, counts))
        )
        with np.errstate(all="ignore"):
            return products**2 / (squares - sums**2 / weights.sum())

    def _category_sums(self, column: int, amounts: np.ndarray) -> np.ndarray:
        sample = self._sample
        values, count = sample.table.column(column), sample.schema.n_categories[column]
        values = values if sample.rows is None else values[sample.rows]
        return np.bincount(np.fmin(values, count).astype(np.intp), amounts, count)[:count]

    def explained_by_categories(self, column: int, codes: np.ndarray) -> np.ndarray:
        """Return the sum of squares that the indicator of each of some categories explains."""
        weights = self._category_sums(column, self._weights)[codes]
        sums = self._category_sums(column, self._weights * self._targets)[codes]
        return sums**2 / (weights * (1 - weights / self._weights.sum()))

    def frequent_categories(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the column and the code of each category that may have a term."""
        sample, total = self._sample, self._weights.sum()
        least = total * max(_LEAST_SHARE, _LEAST_CASES / count_cases(sample))
        owners, codes = [], []
        for column in np.flatnonzero(sample.schema.n_categories).tolist():
            sums = self._category_sums(column, self._weights)
            own = np.flatnonzero(np.minimum(sums, total - sums) >= least * (1 - 1e-9)).tolist()
            if len(own) == 2 and sums[own].sum() > total - least:  # They are complements.
                del own[0]
            owners += [column] * len(own)
            codes += own
        return np.array(owners, np.int32), np.array(codes, np.int32)
