"""Encoded rows with their targets and weights."""

from dataclasses import dataclass, replace

import numpy as np

from dtree.data import Classes, Schema, Table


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
    """

    schema: Schema
    table: Table
    rows: np.ndarray | None
    y: np.ndarray
    weights: np.ndarray | None
    classes: tuple[Classes, ...] | None

    @property
    def n_rows(self) -> int:
        """Number of rows in the sample."""
        return len(self.y)

    @property
    def total_weight(self) -> float:
        """Sum of the weights."""
        return self.n_rows if self.weights is None else float(self.weights.sum())

    @property
    def n_classes(self) -> list[int]:
        """Classes of each output; ones for regression."""
        if self.classes is None:
            return [1] * self.y.shape[1]
        return [len(classes.labels) for classes in self.classes]

    def subset(self, positions: np.ndarray) -> "Sample":
        """Return the sample of some ascending positions in this one, sharing its table."""
        return replace(
            self,
            rows=positions.astype(np.int32) if self.rows is None else self.rows[positions],
            y=self.y.take(positions, axis=0),
            weights=None if self.weights is None else self.weights[positions],
        )

    def without_weightless(self) -> "Sample":
        """Return the sample less its rows of weight 0, and unweighted if the rest weigh 1."""
        if self.weights is None:
            return self
        sample = self if self.weights.all() else self.subset(np.flatnonzero(self.weights))
        return replace(sample, weights=None) if np.all(sample.weights == 1) else sample

    def own_table(self) -> Table:
        """Return the features of the sample's rows alone."""
        return self.table if self.rows is None else self.table.take(self.rows)


def case_weight(total_weight: float, n_rows: int) -> float:
    """Return the weight of one case: 1, or the mean weight if that is lower."""
    return min(total_weight / n_rows, 1.0)
