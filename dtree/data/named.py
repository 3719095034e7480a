"""y, sample_weight and groups as the names of columns of X."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .labels import Labels, plain_labels
from .messages import shown
from .schema import Schema
from .series import library_of
from .sources import from_other_library


def may_be_names(value: Any) -> bool:
    """Return whether an argument is a string, or a list, tuple or index that starts with one."""
    cls = type(value)
    is_listed = cls in (list, tuple) or (cls.__name__ == "Index" and library_of(value) == "pandas")
    return isinstance(value[0] if is_listed and len(value) else value, str)


def find_named(
    labels: Labels, is_row_count: Callable[[int], bool] | None, arguments: Mapping[str, Any]
) -> dict[str, list[int]]:
    """Return the positions of the columns of each argument that names some.

    Unless `is_row_count` is None, a list of strings may be values: if none is a column's name,
    or if it has one for each row.
    """
    named = {}
    for argument, value in arguments.items():
        if not may_be_names(value):
            continue
        is_one = isinstance(value, str)
        names = [value] if is_one else value
        if not is_one and is_row_count and _are_values(value, labels, is_row_count):
            continue
        for name in names:
            if (count := labels.count(name)) != 1:
                raise ValueError(
                    f"{argument} names {shown(name)}, but X has {count or 'no'} columns of that "
                    f"name. Its columns are {shown(list(labels), 200)}."
                )
        named[argument] = list(map(labels.index, names))
    return named


def _are_values(items: Any, labels: Labels, is_row_count: Callable[[int], bool]) -> bool:
    n_items = len(items)
    return n_items > len(labels) or is_row_count(n_items) or not any(map(labels.count, items))


def other_positions(
    labels: Labels, named: Mapping[str, Sequence[int]], schema: Schema | None
) -> list[int]:
    """Return the columns that no argument names, and those that are features of a fitted model."""
    taken = {position for positions in named.values() for position in positions}
    trained = (schema and schema.labels) or ()
    return [at for at, label in enumerate(labels) if at not in taken or label in trained]


def take_named(X: Any, arguments: Mapping[str, Any], schema: Schema | None) -> dict[str, Any]:
    """Return the columns of a frame that the arguments name, and the rest as X."""
    if not hasattr(X, "columns"):
        for argument, value in arguments.items():
            if isinstance(value, str):
                raise TypeError(
                    f"{argument} is the name {shown(value)}, so X must be a data frame, not "
                    f"{type(X).__name__}. To stream files, pass polars.scan_parquet(path), "
                    "pyarrow.dataset.dataset(path) or duckdb.sql(query)."
                )
        return {}
    is_dask = hasattr(X, "npartitions")  # counting its rows would read it
    if not (is_dask or library_of(X)):
        return take_named(from_other_library(X, "X"), arguments, schema)
    is_arrow = library_of(X) == "pyarrow"
    labels = plain_labels(X.column_names if is_arrow else X.columns)
    named = find_named(labels, lambda length: not is_dask and length == len(X), arguments)
    if not named:
        return {}

    def select(positions: list[int]) -> Any:
        if library_of(X) == "polars":  # its own selection would read some names as patterns
            return type(X)(list(map(X.to_series, positions)))
        return X.select(positions) if is_arrow else getattr(X, "iloc", X)[:, positions]

    return {"X": select(other_positions(labels, named, schema))} | {
        argument: X[labels[positions[0]]] if len(positions) == 1 else select(positions)
        for argument, positions in named.items()
    }
