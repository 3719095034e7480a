"""A linear model for each node of a tree."""

from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dtree._core.linear.evaluate import MISSING, NUMBER, Evaluator
from dtree._core.table.matrix import Matrix
from dtree.data import Table
from dtree.threads import MIN_WORK_PER_THREAD, Workers
from dtree.tree import offsets_of, ranges

__all__ = ["MISSING", "NUMBER", "LeafTerm", "LinearModels"]

NODE_FIELDS = ("n_terms", "intercept", "least", "greatest")


class LeafTerm(NamedTuple):
    """One entry of each of the arrays that `LinearModels` has by term."""

    feature: int
    code: int
    weight: float
    low: float
    high: float
    fill: float


@dataclass(frozen=True, eq=False)
class LinearModels:
    """A node's prediction is its intercept plus its terms in order, held between two bounds.

    Attributes
    ----------
    n_terms, intercept, least, greatest : ndarray of shape (node_count,)
        The number of terms, the start of the sum, and the bounds.
    features, codes, weights : ndarray of shape (n_terms.sum(),)
        A term is its weight times a variable of its column. That is the value for the code
        `NUMBER`. Otherwise it is 1 if the value is `MISSING`, or the category of that code, else 0.
    lows, highs, fills : ndarray of shape (n_terms.sum(),)
        A `NUMBER` is held between the first two, and stands at the third if it is missing.
    spreads : ndarray of shape (n_terms.sum(),)
        The root of the variance that the term explains beyond those chosen before it.
    """

    n_terms: np.ndarray
    intercept: np.ndarray
    least: np.ndarray
    greatest: np.ndarray
    features: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    fills: np.ndarray
    spreads: np.ndarray

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        return LinearModels, tuple(self.arrays().values())

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each node's terms start."""
        return offsets_of(self.n_terms)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self)

    def terms(self, node: int) -> list[LeafTerm]:
        """Return a node's terms."""
        own = slice(*self.offsets[node : node + 2])
        arrays = self.features, self.codes, self.weights, self.lows, self.highs, self.fills
        return list(map(LeafTerm, *(array[own].tolist() for array in arrays)))

    def take(self, nodes: np.ndarray) -> "LinearModels":
        """Return the models of some nodes."""
        terms = ranges(self.offsets[nodes], self.n_terms[nodes])
        return LinearModels(
            *(
                array[nodes if name in NODE_FIELDS else terms]
                for name, array in self.arrays().items()
            )
        )

    def columns_in(self, nodes: np.ndarray) -> list[int]:
        """Return the column of each term of the nodes in a mask."""
        return self.features[np.repeat(nodes, self.n_terms)].tolist()

    def predict(self, table: Table, nodes: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Return what the model of each row's node gives."""
        out = np.empty(len(nodes))
        predict = partial(self._evaluator.predict, Matrix(table.values), nodes, out)
        work = len(nodes) * (1 + len(self.codes) // len(self.n_terms) // 4)
        if work < 2 * MIN_WORK_PER_THREAD:
            predict(0, len(nodes))
            return out
        with Workers(n_jobs) as workers:
            workers.run_spans(predict, len(nodes), work)
        return out
