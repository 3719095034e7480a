"""What an export is asked for: which answer, from columns of which names."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dtree.data import Schema, encode_labels
from dtree.data.targets import label_values
from dtree.export.arguments import column_names
from dtree.model import FittedModel
from dtree.model.costs import class_scores
from dtree.model.linear import LinearModels
from dtree.parameters import is_whole


class Answer(NamedTuple):
    """The one value that an expression or a function gives for a row.

    Attributes
    ----------
    by_node : list
        The answer for a row that stops whole at each node, as a plain value.
    amounts : ndarray of shape (node_count, n), or None
        What fractional instances add up, weighted by their shares; None if they play no part.
    labels : list or None
        If given, the answer is the first of these whose sum is within `tolerance` of the highest.
        If not, it is the only sum.
    tolerance : float
        See `labels`.
    linear : LinearModels or None
        If given, these answer in place of `by_node`.
    """

    by_node: list[Any]
    amounts: np.ndarray | None
    labels: list[Any] | None = None
    tolerance: float = 0.0
    linear: LinearModels | None = None


def chosen_answer(model: FittedModel, probability_of: Any, output: Any, leaf: bool) -> Answer:
    """Return the answer that the arguments of `export_sql` and `export_code` ask for."""
    tree = model.tree
    if leaf:
        if probability_of is not None:
            raise ValueError("An export gives one value: pass leaf=True or probability_of.")
        return Answer(list(range(tree.node_count)), None)
    output = _chosen_output(output, tree.n_outputs)
    values = tree.value[:, output]
    if model.classes is None or probability_of is not None:
        values = values[:, [_class_code(model, output, probability_of)]]
        amounts = values if tree.router.is_fractional else None
        return Answer(values[:, 0].tolist(), amounts, linear=model.linear)
    labels, order = label_values(model.classes[output]), model.classes[output].tie_order
    if isinstance(model.classes[output].labels[0], bytes):
        labels = model.classes[output].labels.tolist()
    return Answer(
        [labels[code] for code in model.node_winners[:, output].tolist()],
        class_scores(values, model.costs)[:, order] if tree.router.is_fractional else None,
        [labels[code] for code in order.tolist()],
        model.tie_tolerance,
    )


def _chosen_output(output: Any, n_outputs: int) -> int:
    if output is None and n_outputs == 1:
        return 0
    if not is_whole(output) or not 0 <= output < n_outputs:
        raise ValueError(
            f"An export gives one output: pass output=, from 0 to {n_outputs - 1}. Got {output!r}."
        )
    return int(output)


def _class_code(model: FittedModel, output: int, label: Any) -> int:
    if model.classes is None:
        if label is not None:
            raise ValueError("probability_of is for classifiers. A regressor has no classes.")
        return 0
    classes = model.classes[output]
    with suppress(TypeError, ValueError):
        if (code := encode_labels([label], [classes], 1).item()) >= 0:
            return code
    raise ValueError(f"probability_of={label!r} is not among the classes, {classes.labels}.")


def used_columns(model: FittedModel, answer: Answer) -> tuple[int, ...]:
    """Return the columns that it takes to give an answer, ascending."""
    return model.columns_read if answer.linear else model.tree.router.tested_columns


def given_names(schema: Schema, feature_names: Any) -> Sequence[str] | None:
    """Return the caller's column names, or else the labels as text; None for a bare array."""
    if feature_names is not None:
        names = column_names(feature_names, schema)
    elif schema.is_labelled:
        names = list(map(schema.name, range(schema.n_columns)))
    else:
        return None
    if not all(isinstance(name, str) for name in names):
        raise ValueError("feature_names must be strings.")
    if len(set(names)) < len(names):
        raise ValueError("Two columns have the same name. Pass distinct feature_names.")
    return names


def unused_prefix(names: Sequence[str] | None) -> str:
    """Return a start for made-up names that no column's name has, in either case."""
    prefix = "_"
    while any(name.lower().startswith(prefix) for name in names or ()):
        prefix += "t"
    return prefix
