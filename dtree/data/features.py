"""X to a schema and a table."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from .cells import READ_ERRORS, blame, blank_cells
from .columns import describe_column, encode_column
from .floats import may_merge
from .limits import MAX_ROWS, check_shape
from .schema import BOOLEAN, NUMBER, Schema
from .series import column_cells
from .sources import Source, is_sparse, not_two_dimensional, open_source
from .sparse import canonical_csr
from .table import KERNEL_DTYPES, Table, kernel_array

_BLOCK_CELLS = 2**18


def read_training_features(
    X: Any, categorical_features: Any = "auto", present: np.ndarray | None = None
) -> tuple[Schema, Table]:
    """Describe and encode the training features.

    Parameters
    ----------
    X : array, list of rows, data frame or sparse matrix
        The features.
    categorical_features : "auto", "from_dtype", None, or names, indices or a mask
        Columns that are categories besides those of text and of categorical dtypes.
    present : ndarray of bool or None
        The rows that count. A level that only other rows hold is unseen, unless it is declared.

    Returns
    -------
    schema : Schema
        What `read_features` needs to encode other rows in the same way.
    table : Table
        All the rows.
    """
    source = _open_features(X)
    n_rows, n_columns, names, _, matrix, numbers = source
    if present is not None and len(present) != n_rows:
        raise ValueError(f"sample_weight has {len(present)} rows, but X has {n_rows}.")
    marked = marked_columns(categorical_features, n_columns, names)
    if is_sparse(X):
        if marked:
            raise ValueError("categorical_features cannot mark the columns of a sparse matrix.")
        return Schema(n_columns), Table(canonical_csr(X, refuse_merging=True))
    if matrix is not None and not marked and not may_merge(matrix):
        matrix = kernel_array(matrix)
        booleans = dict.fromkeys(range(n_columns), BOOLEAN) if matrix.dtype.kind == "b" else {}
        return Schema(n_columns, names, booleans, _blank_columns(matrix), numbers), Table(matrix)

    typed, blank, encoded = {}, set(), []
    for index, native in enumerate(source.columns):
        try:
            cells = column_cells(native)
            if index in marked:
                cells = cells.coded()
            column = describe_column(cells, index in marked, present)
            if column is None:
                blank.add(index)
                column, cells = NUMBER, blank_cells(n_rows)
            elif column is not NUMBER:
                typed[index] = column
            encoded.append(encode_column(cells, column))
        except READ_ERRORS as error:
            raise blame(_subject(names, index), error) from None
    values = kernel_array(matrix) if matrix is not None and not marked else encoded
    return Schema(n_columns, names, typed, frozenset(blank), numbers), Table(values)


def read_features(X: Any, schema: Schema, owner: str = "dtree", allow_empty: bool = False) -> Table:
    """Encode features as the training features were.

    Parameters
    ----------
    X : array, list of rows, data frame or sparse matrix
        The features.
    schema : Schema
        The training columns.
    owner : str
        The estimator's class name, for messages.
    allow_empty : bool
        Accept an X without rows.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype in KERNEL_DTYPES and X.flags.aligned:
        table = Table(X)
        fits = table.n_columns == schema.n_columns and 0 < table.n_rows <= MAX_ROWS
        if fits and schema.names is None and schema.is_numeric:
            return table

    source = _open_features(X, allow_empty)
    _check_columns(source, schema, owner)
    if is_sparse(X):
        if not schema.is_numeric:
            index = next(i for i, column in schema.typed.items() if column.kind != "boolean")
            raise TypeError(
                f"{_subject(schema.names, index)} was trained as a {schema.column(index).kind}, "
                "which a sparse matrix cannot hold."
            )
        return Table(canonical_csr(X))
    if source.matrix is not None and schema.is_numeric:
        return Table(kernel_array(source.matrix))
    encoded = []
    for index, native in enumerate(source.columns):
        try:
            cells = blank_cells(source.n_rows) if index in schema.blank else column_cells(native)
            encoded.append(encode_column(cells, schema.column(index)))
        except READ_ERRORS as error:
            raise blame(_subject(schema.names, index), error) from None
    return Table(encoded)


def marked_columns(marks: Any, n_columns: int, names: tuple[str, ...] | None) -> set[int]:
    """Return the positions of the columns that a `categorical_features` value marks."""
    if marks is None or (isinstance(marks, str) and marks in ("auto", "from_dtype")):
        return set()
    expected = 'categorical_features must be "auto" or a list of names, of indices or of booleans'
    if isinstance(marks, str | bytes) or not isinstance(marks, Iterable):
        raise ValueError(f"{expected}, not {marks!r}.")
    items = [item.item() if isinstance(item, np.generic) else item for item in marks]
    types = set(map(type, items))
    if types == {bool}:
        if len(items) != n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(items)} columns, but X has {n_columns}."
            )
        return {index for index, item in enumerate(items) if item}
    if types <= {int}:
        if outside := [item for item in items if not 0 <= item < n_columns]:
            raise ValueError(
                f"categorical_features has the index {outside[0]}, outside 0 to {n_columns - 1}."
            )
        return set(items)
    if types != {str}:
        raise ValueError(f"{expected}, not {marks!r}.")
    index_of = {name: index for index, name in enumerate(names or ())}
    if unknown := [item for item in items if item not in index_of]:
        raise ValueError(f"categorical_features names {unknown[0]!r}, which is no column of X.")
    return {index_of[item] for item in items}


def _open_features(X: Any, allow_empty: bool = False) -> Source:
    if not is_sparse(X):
        source = open_source(X)
    elif X.ndim == 2:
        source = Source(X.shape[0], X.shape[1], None, ())
    else:
        raise not_two_dimensional(X.shape)
    check_shape(source.n_rows, source.n_columns, allow_empty)
    return source


def _subject(names: tuple[str, ...] | None, index: int) -> str:
    return f"Column {index if names is None else repr(names[index])} of X"


def _blank_columns(matrix: np.ndarray) -> frozenset[int]:
    """Find the all-NaN columns, reading no further than the first value of the others."""
    if matrix.dtype.kind != "f":
        return frozenset()
    suspects = np.isnan(matrix[0]).nonzero()[0]
    start = 1
    while len(suspects) and start < len(matrix):
        stop = start + min(16 * start, _BLOCK_CELLS // len(suspects) + 1)
        suspects = suspects[np.isnan(matrix[start:stop, suspects]).all(axis=0)]
        start = stop
    return frozenset(suspects.tolist())


def _check_columns(source: Source, schema: Schema, owner: str) -> None:
    given, trained = source.names, schema.names
    if given is not None and trained is not None and given != trained:
        unseen, missing = sorted(set(given) - set(trained)), sorted(set(trained) - set(given))
        message = "The feature names should match those that were passed during fit.\n"
        message += _listing("Feature names unseen at fit time:", unseen)
        message += _listing("Feature names seen at fit time, yet now missing:", missing)
        if not unseen and not missing:
            index = next(i for i, name in enumerate(given) if name != trained[i])
            message += (
                "Feature names must be in the same order as they were in fit.\n"
                f"Column {index} is {given[index]!r}, but was {trained[index]!r}."
            )
        raise ValueError(message)
    if _is_reordered(source.numbers, schema.numbers):
        raise ValueError(
            "The columns of X have the integer labels that they had in fit, in another order. "
            "Put them in the order of fit."
        )
    if source.n_columns != schema.n_columns:
        raise ValueError(
            f"X has {source.n_columns} features, but {owner} is expecting "
            f"{schema.n_columns} features as input."
        )
    # Worded as scikit-learn words them, so that users' warning filters keep working.
    if given is None and trained is not None:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warnings.warn(message, stacklevel=4)
    elif given is not None and trained is None:
        message = f"X has feature names, but {owner} was fitted without feature names"
        warnings.warn(message, stacklevel=4)


def _is_reordered(given: tuple[int, ...] | None, trained: tuple[int, ...] | None) -> bool:
    if given is None or trained is None:
        return False
    return given != trained and sorted(given) == sorted(trained)


def _listing(title: str, names: list[str]) -> str:
    shown = names if len(names) <= 5 else [*names[:5], "..."]
    return title + "\n" + "".join(f"- {name}\n" for name in shown) if names else ""
