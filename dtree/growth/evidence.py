"""How much independent evidence each category has, where rows are weighted or copied.

A unit is one independent observation: a row with its copies, whatever they weigh, or one of the
cases that are equal by chance. docs/categories.md has the method.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dtree.data import Schema, Table
from dtree.data.distinct import encode_array
from dtree.sample import Sample
from dtree.sampling.keys import keys_if_repeated
from dtree.sampling.units import find_units

_LEAST_ROWS_TO_SAMPLE, _PROBED_ROWS, _MOST_STEP = 8192, 2048, 64
_LEAST_PROBED_ROWS = 256
_SMALL_TABLE = 100  # distinct rows of features
_LEAST_NEAR_MISSES = 0.05


class RowUnits(NamedTuple):
    """For each row, the weight of a unit that it is in, and a number that the unit's rows share."""

    weights: np.ndarray
    groups: np.ndarray | None = None


def _mean_by(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(groups, values * weights)[groups] / np.bincount(groups, weights)[groups]


class Cases(NamedTuple):
    """Rows as `find_units` takes them."""

    keys: np.ndarray | None
    y: np.ndarray
    sample_weight: np.ndarray | None
    schema: Schema
    take_rows: Callable[[np.ndarray], Table]

    @property
    def weights(self) -> np.ndarray:
        """The weight of each row, without class factors."""
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

    def units(self) -> RowUnits:
        """Return the unit of each row."""
        units, weights = find_units(*self), self.weights
        if self.keys is None and units.are_rows:
            return RowUnits(weights)
        groups, parts = units.first, units.parts
        if self.y.dtype.kind == "i":
            cells = np.arange(len(weights)) if self.keys is None else encode_array(self.keys)[1]
            if self._has_inflated_counts(cells.astype(np.intp)):
                groups, parts = cells, np.ones_like(parts)
        return RowUnits(np.bincount(groups, weights)[groups] / parts, groups)

    def _has_inflated_counts(self, cells: np.ndarray) -> bool:
        """Return whether too many cells have one label for their cases to be independent.

        Where many cells of independent cases lack a second label, many others have it just once.
        """
        if cells.max() < _SMALL_TABLE:
            return False
        cases = self.weights / min(self.weights.mean(), 1)
        labels = self.y[:, 0]
        n_labels = int(labels.max()) + 1
        patterns, pattern_of = encode_array(cells * n_labels + labels)
        cell_of, sizes = patterns // n_labels, np.bincount(pattern_of, cases)
        is_mixed = np.bincount(cell_of)[cell_of] > 1
        n_near_misses = np.count_nonzero(is_mixed & (sizes < 2))
        n_pure = np.count_nonzero(~is_mixed & (sizes >= 2))
        return bool(_LEAST_NEAR_MISSES * n_pure > n_near_misses and n_pure > cells.max() / 10)


class Census(NamedTuple):
    """What to count in the categories of some columns.

    Attributes
    ----------
    category_counts : dict
        The number of categories of each column.
    means : ndarray
        The root's class shares, a line for each output, or its mean targets.
    weight_unit : float
        What to divide weights by, so that their squares fit a float.
    """

    category_counts: dict[int, int]
    means: np.ndarray
    weight_unit: float

    def take(
        self,
        column_of: Callable[[int], np.ndarray],
        y: np.ndarray,
        weights: np.ndarray,
        units: RowUnits,
    ) -> np.ndarray:
        """Return each category's weight, units, and sum of the units' squared weighted residuals.

        These are three lines, with the columns end to end. Those of disjoint units add up.
        """
        shares, weights = weights / units.weights, weights / self.weight_unit
        squares = sum(
            self._squares(own, means, shares, units.groups)
            for own, means in zip(y.T, self.means, strict=True)
        )
        amounts = weights, shares, squares * weights * (units.weights / self.weight_unit)
        pieces = []
        for column, n_categories in self.category_counts.items():
            codes = np.fmin(column_of(column), n_categories).astype(np.intp)
            pieces.append([np.bincount(codes, own, n_categories + 1) for own in amounts])
        return np.concatenate(pieces, axis=1)

    @staticmethod
    def _squares(
        y: np.ndarray, means: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray:
        """Return a term for each row. Their mean over a unit is the square of its mean residual."""
        if y.dtype.kind == "f":
            return (y - means if groups is None else _mean_by(groups, y - means, weights)) ** 2
        squares = (1 + means @ means - 2 * means)[y]
        if groups is not None:
            alike = encode_array(groups.astype(np.int64) * len(means) + y)[1]
            squares += np.bincount(alike, weights)[alike] / np.bincount(groups, weights)[groups] - 1
        return squares

    def rows_are_units(self, probe: Cases, n_rows: int) -> bool:
        """Return whether some of `n_rows` rows, with all their copies, show that each is a unit.

        That holds if copies add less to the spread between categories than chance does.
        """
        if len(probe.y) < min(n_rows, _LEAST_PROBED_ROWS):
            return False
        largest = probe.weights.max()
        weights, unit_weights = probe.weights / largest, probe.units().weights / largest
        excess = weights @ np.abs(unit_weights - weights) / (weights @ weights)
        n_categories = max(self.category_counts.values())
        tolerance = max(1 - n_categories / n_rows, 0) / math.sqrt(n_categories)
        # A small table gets no tolerance, so that weights and repeated rows agree exactly.
        return bool(excess <= (tolerance if len(probe.y) < n_rows else 0))


def probe_step(n_rows: int) -> int:
    """Return a power of two. One row in that many is enough to look for copies."""
    if n_rows < _LEAST_ROWS_TO_SAMPLE:
        return 1
    return min(1 << (n_rows // _PROBED_ROWS).bit_length() - 1, _MOST_STEP)


def _cases_of(sample: Sample) -> Cases:
    keys = keys_if_repeated(sample.table, sample.rows)
    return Cases(keys, sample.y, sample.sample_weight, sample.schema, sample.features_at)


def count_units(sample: Sample, y: np.ndarray, census: Census) -> np.ndarray | None:
    """Return the census of a sample and these targets, or None if each case is a unit."""

    def column_of(column: int) -> np.ndarray:
        values = sample.table.column(column)
        return values if sample.rows is None else values[sample.rows]

    probe = sample
    if (step := probe_step(sample.n_rows)) > 1:  # copies share their category
        widest = max(census.category_counts, key=census.category_counts.__getitem__)
        with np.errstate(invalid="ignore"):
            codes = column_of(widest).astype(np.int32)
        probe = sample.subset(np.flatnonzero(codes & (step - 1) == 1))
    if probe.n_rows and census.rows_are_units(_cases_of(probe), sample.n_rows):
        weights = sample.sample_weight
        return None if weights is None else census.take(column_of, y, weights, RowUnits(weights))
    cases = _cases_of(sample)
    return census.take(column_of, y, cases.weights, cases.units())
