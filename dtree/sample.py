"""Encoded rows with their targets and weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dtree.data import Classes, Schema, Table
from dtree.data.weights import times_factors

BLOCK_CELLS = 1 << 24


class Totals(NamedTuple):
    """The number of some rows, and their weight without and with the class factors."""

    n_rows: int
    sample_weight: float
    weight: float

    @property
    def case_weight(self) -> float:
        """The weight of one case.

        `sample_weight` counts cases, scaled up if its mean is below 1. `class_weight` moves weight
        between the cases and adds none.
        """
        return self.weight / max(self.sample_weight, self.n_rows)


def add_totals(*parts: Totals) -> Totals:
    """Return the totals of disjoint sets of rows together."""
    return Totals._make(map(sum, zip(*parts, strict=True)))


def row_weights(
    y: np.ndarray, sample_weight: np.ndarray | None, class_factors: list[np.ndarray] | None
) -> np.ndarray | None:
    """Return `sample_weight` times the factors of each row's classes."""
    return times_factors(class_factors, y, sample_weight) if class_factors else sample_weight


def _count_classes(classes: tuple[Classes, ...] | None, n_outputs: int) -> list[int]:
    return [1] * n_outputs if classes is None else [len(known.labels) for known in classes]


@dataclass(frozen=True, eq=False)
class Summary:
    """What parameters are resolved against: the training rows in figures, wherever they are kept.

    The attributes that it shares with `Sample` mean the same.

    Attributes
    ----------
    target_range, weight_range : tuple of float or None
        The least and greatest target and weight; None for classes and for unweighted rows.
    """

    schema: Schema
    classes: tuple[Classes, ...] | None
    n_outputs: int
    n_rows: int
    total_weight: float
    case_weight: float
    class_factors: list[np.ndarray] | None
    target_range: tuple[float, float] | None
    weight_range: tuple[float, float] | None

    @property
    def n_classes(self) -> list[int]:
        """Classes of each output; ones for regression."""
        return _count_classes(self.classes, self.n_outputs)


def range_of(values: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest value."""
    return float(values.min()), float(values.max())


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows to train or validate on. Its arrays may be the caller's own: never write to them.

    Attributes
    ----------
    schema : Schema
        The columns.
    table : Table
        The features, perhaps of more rows than belong to the sample.
    rows : ndarray of int32 or None
        The rows of `table` that belong to the sample, ascending; None for all of them.
    y : ndarray of shape (n_rows, n_outputs)
        int32 class codes or float64 targets, one line for each of `rows`.
    weights : ndarray of shape (n_rows,) or None
        Positive weights, one for each of `rows`.
    classes : tuple of Classes or None
        One for each output; None for regression.
    case_weight : float
        The weight of one case. It is fixed when the rows are read, so subsets keep it.
    class_factors : list of ndarray or None
        For each output, the factor that `class_weight` put on the weights of each class.
    sample_weight : ndarray of shape (n_rows,) or None
        The weights without those factors.
    ignored : Sample or None
        The rows of classes whose factor is 0. They count only among the observed rows.
    """

    schema: Schema
    table: Table
    rows: np.ndarray | None
    y: np.ndarray
    weights: np.ndarray | None
    classes: tuple[Classes, ...] | None
    case_weight: float = 1.0
    class_factors: list[np.ndarray] | None = None
    sample_weight: np.ndarray | None = None
    ignored: "Sample | None" = None

    @classmethod
    def of(
        cls,
        schema: Schema,
        table: Table,
        y: np.ndarray,
        sample_weight: np.ndarray | None,
        classes: tuple[Classes, ...] | None,
        class_factors: list[np.ndarray] | None = None,
    ) -> "Sample":
        """Return the sample of a table's rows of positive weight."""
        weights = row_weights(y, sample_weight, class_factors)
        sample = cls(schema, table, None, y, weights, classes, 1.0, class_factors, sample_weight)
        if weights is None:
            return sample
        if not weights.all():
            is_ignored = (weights == 0) & (True if sample_weight is None else sample_weight > 0)
            ignored = sample.subset(np.flatnonzero(is_ignored)) if is_ignored.any() else None
            sample = replace(sample.subset(np.flatnonzero(weights)), ignored=ignored)
        return replace(
            sample,
            weights=None if np.all(sample.weights == 1) else sample.weights,
            case_weight=sample.totals.case_weight if sample.n_rows else 1.0,
        )

    @property
    def n_rows(self) -> int:
        """Number of rows in the sample."""
        return len(self.y)

    @property
    def total_weight(self) -> float:
        """Sum of the weights."""
        return self.n_rows if self.weights is None else float(self.weights.sum())

    @property
    def totals(self) -> "Totals":
        """The sums that set the weight of a case."""
        given = self.n_rows if self.sample_weight is None else float(self.sample_weight.sum())
        return Totals(self.n_rows, given, self.total_weight)

    @property
    def weights_or_ones(self) -> np.ndarray:
        """The weight of each row."""
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def n_classes(self) -> list[int]:
        """Classes of each output; ones for regression."""
        return _count_classes(self.classes, self.y.shape[1])

    @cached_property
    def summary(self) -> Summary:
        """The sample in figures."""
        return Summary(
            self.schema,
            self.classes,
            self.y.shape[1],
            self.n_rows,
            self.total_weight,
            self.case_weight,
            self.class_factors,
            None if self.classes else range_of(self.y),
            None if self.weights is None else range_of(self.weights),
        )

    def part(self, parts: np.ndarray, of: np.ndarray) -> "Sample":
        """Return the sample whose rows keep `parts` out of `of` equal parts of their weight."""
        kept = np.flatnonzero(parts)
        sample, parts, of = self.subset(kept), parts[kept], of[kept]
        if np.array_equal(parts, of):
            return sample
        weights, given = (
            (1.0 if own is None else own) / of * parts
            for own in (sample.weights, sample.sample_weight)
        )
        return replace(sample, weights=weights, sample_weight=given)

    def subset(self, positions: np.ndarray) -> "Sample":
        """Return the sample of some ascending positions in this one, sharing its table."""
        return replace(
            self,
            rows=positions.astype(np.int32) if self.rows is None else self.rows[positions],
            y=self.y.take(positions, axis=0),
            weights=None if self.weights is None else self.weights[positions],
            sample_weight=None if self.sample_weight is None else self.sample_weight[positions],
        )

    def features_at(self, positions: np.ndarray) -> Table:
        """Return the features of some positions in the sample."""
        return self.table.take(positions if self.rows is None else self.rows[positions])

    def blocks(self) -> Iterator["Sample"]:
        """Yield the sample in parts whose `own_table` is no large copy."""
        size = max(BLOCK_CELLS // self.table.n_columns, 1)
        is_dense = isinstance(self.table.unchecked_values, list | np.ndarray)
        if self.rows is None or self.n_rows <= size or not is_dense:
            yield self
            return
        for start in range(0, self.n_rows, size):
            yield self.subset(np.arange(start, min(start + size, self.n_rows)))

    def own_table(self) -> Table:
        """Return the features of the sample's rows alone."""
        return self.table if self.rows is None else self.table.take(self.rows)
