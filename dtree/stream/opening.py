"""The columns of a stream that each argument stands for."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from dtree.data import Schema
from dtree.data.labels import marked_columns, training_labels
from dtree.data.limits import check_shape
from dtree.data.matching import match_columns
from dtree.data.named import find_named, other_positions
from dtree.data.sources import Source
from dtree.stream.sources import Stream, open_stream
from dtree.stream.spool import Scratch
from dtree.stream.storing import store


def named_positions(labels: tuple[str, ...], arguments: Mapping[str, Any]) -> dict[str, list[int]]:
    """Return the columns that y and the others name, refusing values that name none."""
    named = find_named(labels, None, arguments)
    for name, value in arguments.items():
        is_absent = value is None and name != "y"
        if not (
            name in named or is_absent or (name == "sample_weight" and isinstance(value, Real))
        ):
            reason = ": a query need not give its rows in the same order twice"
            raise TypeError(
                f"X is read in batches, so {name} must be the name of one of its columns, not "
                f"{type(value).__name__}{reason if hasattr(value, '__len__') else ''}."
            )
    return named


def trained_positions(
    stream: Stream, positions: Sequence[int], schema: Schema, owner: str, tested: Sequence[int]
) -> dict[int, int]:
    """Return where a model's `tested` columns are, among some positions of a stream."""
    matched = match_columns(stream.header(positions), schema, owner)
    return {index: positions[matched[index]] for index in tested}


def store_training_rows(
    X: Any, arguments: Mapping[str, Any], marks: Any, scratch: Scratch, verbose: bool
) -> dict[str, Source]:
    """Store the rows of a fit. What their names can tell is checked before any is read."""
    stream = open_stream(X)
    named = named_positions(stream.labels, arguments)
    header = stream.header(other_positions(stream.labels, named, None)).without_index()
    check_shape(0, header.n_columns, allow_empty=True)
    like = Schema(header.n_columns, training_labels(header.labels))
    marked_columns(marks, like.n_columns, like.labels)
    return store(stream, dict(enumerate(header.columns())), named, like, True, scratch, verbose)


def store_more_rows(
    X: Any,
    arguments: Mapping[str, Any],
    schema: Schema,
    owner: str,
    tested: Sequence[int],
    scratch: Scratch,
    verbose: bool,
) -> dict[str, Source]:
    """Store the `tested` columns of rows for a model that has a schema."""
    stream = open_stream(X)
    named = named_positions(stream.labels, arguments)
    others = other_positions(stream.labels, named, schema)
    features = trained_positions(stream, others, schema, owner, tested)
    return store(stream, features, named, schema, False, scratch, verbose)
