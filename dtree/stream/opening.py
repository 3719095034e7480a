"""The columns of a stream that each argument stands for, found without reading a row."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from dtree.data import Schema
from dtree.data.labels import marked_columns, training_labels
from dtree.data.limits import check_shape
from dtree.data.matching import match_columns
from dtree.data.named import find_named, other_positions
from dtree.stream.sources import Selection, Stream, open_stream


def select_for_training(X: Any, arguments: Mapping[str, Any], marks: Any) -> Selection:
    """Return the named columns, and all the others as features."""
    stream = open_stream(X)
    named = _named_positions(stream, arguments)
    header = stream.header(other_positions(stream.labels, named, None)).without_index()
    check_shape(0, header.n_columns, allow_empty=True)
    schema = Schema(header.n_columns, training_labels(header.labels))
    marked_columns(marks, schema.n_columns, schema.labels)
    return Selection(stream, dict(enumerate(header.columns())), named, schema, is_training=True)


def select_for_model(
    X: Any, arguments: Mapping[str, Any], schema: Schema, owner: str, tested: Sequence[int]
) -> Selection:
    """Return the named columns, and the `tested` features of a model that has a schema."""
    stream = open_stream(X)
    named = _named_positions(stream, arguments)
    others = other_positions(stream.labels, named, schema)
    matched = match_columns(stream.header(others), schema, owner)
    features = {index: others[matched[index]] for index in tested}
    return Selection(stream, features, named, schema, is_training=False)


def _named_positions(stream: Stream, arguments: Mapping[str, Any]) -> dict[str, list[int]]:
    """Return the columns that y and the others name, refusing values that name none."""
    named = find_named(stream.labels, None, arguments)
    for name, value in arguments.items():
        is_absent = value is None and name != "y"
        is_one_weight = name == "sample_weight" and isinstance(value, Real)
        if not (name in named or is_absent or is_one_weight):
            reason = ": a query need not give its rows in the same order twice"
            raise TypeError(
                f"X is read in batches, so {name} must be the name of one of its columns, not "
                f"{type(value).__name__}{reason if hasattr(value, '__len__') else ''}."
            )
    return named
