"""The arguments of `fit`, checked and encoded as a sample."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dtree import data
from dtree.data import Classes, Schema
from dtree.data.cells import Cells
from dtree.data.named import may_be_names, take_named
from dtree.data.targets import read_columns
from dtree.data.weights import class_factors, count_classes
from dtree.model import FittedModel
from dtree.model.costs import cost_matrix, prior_factors
from dtree.sample import Sample, row_weights
from dtree.stream.opening import select_for_model, select_for_training
from dtree.stream.sources import Selection, is_stream
from dtree.stream.spool import Scratch
from dtree.stream.storing import store


class Inputs(NamedTuple):
    """Rows as the caller passed them."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None

    @property
    def is_empty(self) -> bool:
        """Whether nothing was passed."""
        return all(part is None for part in self)

    @property
    def beside_X(self) -> dict[str, Any]:
        """The arguments that may name columns of X."""
        return {"y": self.y, "sample_weight": self.sample_weight, "groups": self.groups}


@dataclass(frozen=True, eq=False)
class Reader:
    """How an estimator, whose class has the name `owner`, reads its rows."""

    owner: str
    is_classifier: bool
    takes_several_outputs: bool = True
    categorical_features: Any = "auto"
    class_weight: Any = None
    costs: Any = None
    verbose: bool = False

    @contextmanager
    def opened(
        self, inputs: Inputs, schema: Schema | None = None, tested: Sequence[int] | None = None
    ) -> Iterator[Inputs]:
        """Give the inputs with columns in place of their names, and a stream read to disk.

        `schema` is None for training rows. Of a stream, only the `tested` columns are read.
        """
        X = inputs.X
        if not is_stream(X):
            if X is not None and any(map(may_be_names, inputs[1:])):
                inputs = inputs._replace(**take_named(X, inputs.beside_X, schema))
            yield inputs
            return
        with Scratch() as scratch:
            selection = self.select(inputs, schema, tested)
            yield inputs._replace(**store(selection, scratch, self.verbose))

    def select(
        self, inputs: Inputs, schema: Schema | None = None, tested: Sequence[int] | None = None
    ) -> Selection:
        """Return the columns that `opened` reads from a stream, refusing wrong names."""
        if schema is None:
            return select_for_training(inputs.X, inputs.beside_X, self.categorical_features)
        tested = schema.columns_with_values if tested is None else tested
        return select_for_model(inputs.X, inputs.beside_X, schema, self.owner, tested)

    def training(self, inputs: Inputs) -> Sample:
        """Find the schema and classes of training rows, and encode them."""
        with self.opened(inputs) as inputs:
            return self._training(inputs)

    def _training(self, inputs: Inputs) -> Sample:
        classes, y = (
            data.read_labels(inputs.y)
            if self.is_classifier
            else (None, data.read_targets(inputs.y))
        )
        sample_weight, factors = self._weights(inputs, classes, y)
        self.check_outputs(inputs.y, y.shape[1])
        weights = row_weights(y, sample_weight, factors)
        present = None if weights is None or weights.all() else weights > 0
        schema, table = data.read_training_features(inputs.X, self.categorical_features, present)
        if table.n_rows != len(y):
            raise ValueError(
                f"Number of labels={len(y)} does not match number of samples={table.n_rows}: "
                "X and y have inconsistent numbers of samples."
            )
        return Sample.of(schema, table, y, sample_weight, classes, factors)

    def more(self, inputs: Inputs, schema: Schema, classes: tuple[Classes, ...] | None) -> Sample:
        """Encode rows as the training rows were, class weights included."""
        with self.opened(inputs, schema) as inputs:
            table = data.read_features(inputs.X, schema, self.owner)
            y = encode_targets(inputs.y, classes, table.n_rows)
            sample_weight, factors = self._weights(inputs, classes, y)
        return Sample.of(schema, table, y, sample_weight, classes, factors)

    def _weights(
        self, inputs: Inputs, classes: tuple[Classes, ...] | None, y: np.ndarray
    ) -> tuple[np.ndarray | None, list[np.ndarray] | None]:
        weights = data.read_weights(inputs.sample_weight, len(y))
        data.warn_of_shuffled_index(**inputs._asdict())
        if classes is None or not self.weighs_classes:
            return weights, None
        data.weigh_classes(self.class_weight, classes, y, weights)  # checks the total
        return weights, self.class_factors(classes, count_classes(classes, y, weights))

    @property
    def weighs_classes(self) -> bool:
        """Whether the classes have factors on their weights."""
        return self.class_weight is not None or self.costs is not None

    def class_factors(
        self, classes: tuple[Classes, ...], counts: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Return the factors of `class_weight` and of the costs together, for each output."""
        costs = cost_matrix(self.costs, classes)
        factors = class_factors(
            {} if self.class_weight is None else self.class_weight, classes, counts
        )
        return factors if costs is None else [factors[0] * prior_factors(costs)]

    def check_outputs(self, y: Any, n_outputs: int) -> None:
        """Refuse several outputs, and warn of a column, if the estimator takes one output."""
        if self.takes_several_outputs:
            return
        if n_outputs > 1:
            raise ValueError(
                f"y has {n_outputs} outputs, but {self.owner} takes one. DecisionTree"
                f"{'Classifier' if self.is_classifier else 'Regressor'} takes several."
            )
        if getattr(y, "ndim", 1) == 2:
            # Whoever filters on scikit-learn's warning class has imported it.
            exceptions = sys.modules.get("sklearn.exceptions")
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. It is read as one.",
                getattr(exceptions, "DataConversionWarning", UserWarning),
                stacklevel=6,
            )


def opened_to_score(model: FittedModel, inputs: Inputs) -> AbstractContextManager[Inputs]:
    """As `Reader.opened`, for rows that a fitted model is only to predict."""
    reader = Reader(model.estimator_name, model.classes is not None)
    return reader.opened(inputs, model.schema, model.columns_read)


def encode_targets(
    y: Any, classes: tuple[Classes, ...] | None, n_rows: int | None = None
) -> np.ndarray:
    """Return the codes of labels among known classes or, if there are none, the targets."""
    return (
        data.read_targets(y, n_rows) if classes is None else data.encode_labels(y, classes, n_rows)
    )


def _group_codes(cells: Cells) -> np.ndarray:
    cells = cells.coded()
    assert cells.indices is not None
    if cells.indices.min() < 0:
        raise ValueError(f"it has a missing value, first in row {cells.indices.argmin()}.")
    return np.unique(cells.values, return_inverse=True)[1][cells.indices]


def read_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """Return a code for each row's group."""
    if groups is None:
        return None
    codes, *others = read_columns(groups, n_rows, "groups", _group_codes)
    if others:
        raise ValueError(f"groups must be 1-D, but it has {len(others) + 1} columns.")
    return codes
