"""What the rows in each node come to: the training rows as observed, or any others."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from dtree.data import (
    encode_labels,
    read_features,
    read_targets,
    read_weights,
    warn_of_shuffled_index,
)
from dtree.export.arguments import class_codes
from dtree.export.describe.outline import OutlineEntry
from dtree.model import FittedModel
from dtree.reading import Inputs, opened_to_score
from dtree.tree import routing

EDITED = "The tree was edited."
LINEAR = (
    "Inputs and predictions are clipped to about the leaf's training range, and a missing number "
    "counts as the leaf's mean."
)


class LabelledRows:
    """Labelled rows to judge a model on. Rows of weight 0 are absent."""

    def __init__(self, model: FittedModel, X: Any, y: Any, sample_weight: Any) -> None:
        if X is None or y is None:
            raise ValueError("Pass both X and y for the figures of those rows, or neither.")
        with opened_to_score(model, Inputs(X, y, sample_weight)) as rows:
            self._read(model, rows.X, rows.y, rows.sample_weight)

    def _read(self, model: FittedModel, X: Any, y: Any, sample_weight: Any) -> None:
        tree = self._tree = model.tree
        tested = tree.router.tested_columns
        self._table = read_features(X, model.schema, model.estimator_name, tested=tested)
        n_rows = self._table.n_rows
        if model.classes is None:
            self.y = read_targets(y, n_rows)
            if self.y.shape[1] != tree.n_outputs:
                raise ValueError(
                    f"y has {self.y.shape[1]} outputs, but the model has {tree.n_outputs}."
                )
        else:
            self.y = encode_labels(y, model.classes, n_rows)
        weights = read_weights(sample_weight, n_rows)
        self.weights = np.ones(n_rows) if weights is None else weights
        warn_of_shuffled_index(X, y=y, sample_weight=sample_weight)

    def leaf_weights(self) -> Iterator[tuple[np.ndarray | slice, np.ndarray, np.ndarray]]:
        """Yield batches of rows, the nodes where they end, and their shares there."""
        if self._tree.router.is_fractional or not self.weights.all():
            yield from routing.leaf_weights(self._tree, self._table, np.flatnonzero(self.weights))
        else:
            yield slice(None), routing.apply(self._tree, self._table), np.ones(len(self.weights))


class Figures:
    """The rows of each entry of an outline.

    Attributes
    ----------
    given : LabelledRows or None
        The rows, unless they are those of training.
    n_rows, weight, value : ndarray
        As in `Observed`, at the index that `place` gives.
    is_weighted : bool
        Whether class weights or constraints distort them, as in a model of format 1.
    event : int or None
        The code of the class whose rate is wanted.
    """

    def __init__(
        self,
        model: FittedModel,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        event: Any = None,
    ) -> None:
        self._model = model
        self.event = None if event is None else _event_code(model, event)
        is_training = X is None and y is None and sample_weight is None
        self.given = None if is_training else LabelledRows(model, X, y, sample_weight)
        self.is_weighted = is_training and model.lacks_observed
        self.n_rows, self.weight, self.value = (
            model.observed if self.given is None else _count(model, self.given)
        )

    def place(self, entry: OutlineEntry) -> int | None:
        """Return the index of an entry's figures, or None if it has no rows."""
        place = entry.node
        if entry.is_fallback:
            if self.given is None:
                return None
            place += self._model.tree.node_count
        return place if self.weight.item(place) else None

    def class_weights(self, place: int, total: float | None = None) -> list[list[float]]:
        """Return, for each output, its classes' parts of `total`: by default, the rows' weight."""
        total = self.weight.item(place) if total is None else total
        outputs = zip(self.value[place].tolist(), self._model.classes or (), strict=True)
        return [[share * total for share in shares[: len(own.labels)]] for shares, own in outputs]

    def notes(self) -> list[str]:
        """Return the sentences that a reader needs to take the figures rightly."""
        model, notes = self._model, []
        causes = ["class_weight"] * model.is_class_weighted + ["monotonic_cst"] * model.is_monotonic
        causes += ["costs"] * (model.costs is not None)
        if causes and model.classes is not None:
            notes.append(f"Predictions follow {' and '.join(causes)}.")
        if self.given is not None:
            notes.append(f"Figures are of the {self.n_rows[0]:,.0f} given rows.")
        elif notes and self.is_weighted:
            notes.append("Figures are weighted: the model was saved without observed counts.")
        elif notes and model.unshrunk is None:
            notes.append("Figures are as observed.")
        if model.unshrunk is not None and model.classes is None:
            notes.append("Values are shrunk towards those above them.")
        elif model.unshrunk is not None:
            notes.append("Figures are as observed; predicted probabilities are shrunk.")
        return notes + [LINEAR] * model.has_terms + [EDITED] * model.is_edited


def _event_code(model: FittedModel, event: Any) -> int:
    if model.classes is None or len(model.classes) > 1:
        raise ValueError("event is a class, so it needs a classifier with one output.")
    codes, labels = class_codes(model.classes[0]), model.classes[0].labels
    if not isinstance(event, Hashable) or event not in codes:
        raise ValueError(f"event must be one of the classes {labels[:10]}, not {event!r}.")
    return codes[event]


def _count(model: FittedModel, given: LabelledRows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `Observed`'s arrays for each node, and then for the rows that end at each node."""
    tree = model.tree
    n_nodes, n_outputs, n_classes = tree.value.shape
    n_rows, weight = np.zeros((2, n_nodes))
    # Labels that the model does not know have the code -1, and so fall in a spare last place.
    sums = np.zeros((n_outputs, n_classes + 1, n_nodes))
    total = given.weights.sum()
    for rows, nodes, shares in given.leaf_weights():
        weights = given.weights[rows] * shares
        np.add.at(n_rows, nodes, shares)
        np.add.at(weight, nodes, weights)
        for output, y in enumerate(given.y[rows].T):
            if model.classes is None:  # Parts of the total weight cannot overflow.
                np.add.at(sums[output, 0], nodes, weights / total * y)
            else:
                np.add.at(sums[output].ravel(), y * np.intp(n_nodes) + nodes, weights)
    sums = sums.transpose(2, 0, 1)
    n_rows, weight, sums = (
        np.concatenate([tree.sum_over_subtree(ended), ended]) for ended in (n_rows, weight, sums)
    )
    divisors = weight / total if model.classes is None else weight
    with np.errstate(invalid="ignore"):
        return n_rows, weight, sums[:, :, :-1] / divisors[:, None, None]
