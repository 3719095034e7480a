"""X to a schema and a table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .cells import Cells, blank_cells
from .columns import describe_column, describe_text, encode_column
from .drafts import Draft
from .floats import may_merge
from .labels import marked_columns, training_labels
from .limits import MAX_ROWS, check_shape
from .lookup import Unseen
from .matching import match_columns
from .messages import READ_ERRORS, blame_column, column_subject, warn
from .requests import Request, as_dicts, encode_plain_rows, is_request, open_request
from .schema import BOOLEAN, NUMBER, Schema
from .series import column_cells
from .sources import Source, is_sparse, not_two_dimensional, open_source
from .sparse import canonical_csr, lazy_sparse_table
from .table import KERNEL_DTYPES, Table, kernel_array

_BLOCK_CELLS = 2**18
# A partition with more distinct numbers or dates as text parses them, and does not list them.
_MOST_TEXTS_IN_A_DRAFT = 10_000


def read_training_features(
    X: Any, categorical_features: Any = "auto", present: np.ndarray | None = None
) -> tuple[Schema, Table]:
    """Describe and encode the training features.

    Parameters
    ----------
    X : array, list of rows, data frame, dict of columns or sparse matrix
        The features.
    categorical_features : "auto", "from_dtype", None, or labels, positions or a mask
        Columns that are categories whatever they hold.
    present : ndarray of bool or None
        The rows that count. A category that only other rows hold is unseen, unless it is declared.

    Returns
    -------
    schema : Schema
        What `read_features` needs to encode other rows in the same way.
    table : Table
        All the rows.
    """
    draft, table = _read_training(X, categorical_features, present, is_whole=True)
    return draft.schema, table


def read_draft(
    X: Any, categorical_features: Any = "auto", present: np.ndarray | None = None
) -> tuple[Draft, Table]:
    """As `read_training_features`, for one partition. The table follows the draft's schema."""
    return _read_training(X, categorical_features, present, is_whole=False)


def reread_partition(X: Any, schema: Schema, present: np.ndarray | None = None) -> Table:
    """Encode a partition of the training rows against the settled schema of them all."""
    if is_sparse(X):
        return Table(canonical_csr(X))
    source, encoded = _open_features(X, True, schema.is_numeric).without_index(), []
    if source.matrix is not None and schema.is_numeric:
        return Table(kernel_array(source.matrix))
    for index in range(schema.n_columns):
        try:
            kind = schema.column(index).kind
            is_blank = index in schema.blank
            cells = (
                blank_cells(source.n_rows) if is_blank else column_cells(source.column(index), kind)
            )
            if cells.kind == "text":
                cells = _without_absent(cells, present)
            encoded.append(encode_column(cells, schema.column(index)))
        except READ_ERRORS as error:
            raise blame_column(schema.labels, index, error) from None
    return Table(encoded)


def read_features(
    X: Any,
    schema: Schema,
    owner: str = "dtree",
    allow_empty: bool = False,
    tested: Sequence[int] | None = None,
) -> Table:
    """Encode features as the training features were.

    Parameters
    ----------
    X : array, list of rows, data frame, sparse matrix, dict, list of dicts or dict of lists
        The features.
    schema : Schema
        The training columns.
    owner : str
        The estimator's class name, for messages.
    allow_empty : bool
        Accept an X without rows.
    tested : sequence of int, optional
        The columns that will be looked at. The others are not checked, and may be left missing.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype in KERNEL_DTYPES and X.flags.aligned:
        table = Table(X)
        fits = table.n_columns == schema.n_columns and 0 < table.n_rows <= MAX_ROWS
        if fits and schema.names is None and schema.is_numeric:
            return table
    if type(X) is Table:  # a batch of a stream, encoded already
        return X
    if tested is None:
        tested = schema.columns_with_values
    if is_request(X := as_dicts(X, schema)):
        return _read_request(X, schema, owner, allow_empty, tested)

    source = _open_features(X, allow_empty, schema.is_numeric)
    positions = match_columns(source, schema, owner)
    if is_sparse(X):
        if not schema.is_numeric:
            kinds = {index: column.kind for index, column in schema.typed.items()}
            index = next(index for index in kinds if kinds[index] not in ("number", "boolean"))
            raise TypeError(
                f"{column_subject(schema.labels, index)} was trained as a {kinds[index]}, "
                "which a sparse matrix cannot hold."
            )
        return lazy_sparse_table(X)
    if source.matrix is not None and schema.is_numeric and positions == range(source.n_columns):
        return Table(kernel_array(source.matrix))
    return _encode(source, schema, {index: positions[index] for index in tested})


def _read_request(
    request: Request, schema: Schema, owner: str, allow_empty: bool, tested: Sequence[int]
) -> Table:
    if (values := encode_plain_rows(request, schema, tested)) is not None:
        return Table(values)
    labels = schema.labels or range(schema.n_columns)
    try:
        source = open_request(request, [labels[index] for index in tested])
    except ValueError as error:
        hint = f" {owner} was fitted without feature names, so the keys must be positions."
        raise ValueError(f"{error}{'' if schema.is_labelled else hint}") from None
    check_shape(source.n_rows, schema.n_columns, allow_empty)
    return _encode(source, schema, {index: position for position, index in enumerate(tested)})


def _encode(source: Source, schema: Schema, position_of: dict[int, int]) -> Table:
    encoder = BatchEncoder(schema, position_of)
    table = encoder.encode(source.n_rows, source.column, source.new_list)
    encoder.raise_doubts()
    return table


class BatchEncoder:
    """Encodes some columns of a schema, given their positions, and judges all batches together."""

    def __init__(self, schema: Schema, position_of: dict[int, int]) -> None:
        self._schema, self._position_of = schema, position_of
        self._unseen: dict[int, Unseen] = {}

    def encode(
        self, n_rows: int, column_at: Callable[[int], Any], new_list: Callable[[], Any] = list
    ) -> Table:
        """Return the table of a batch, in which the other columns are missing."""
        schema, unseen, found = self._schema, self._unseen, new_list()
        for index, position in self._position_of.items():
            column = schema.column(index)
            if column.categories and index not in unseen:
                unseen[index] = Unseen(column, schema.lenient)
            try:
                cells = column_cells(column_at(position), column.kind)
                found.append(encode_column(cells, column, unseen.get(index)))
            except READ_ERRORS as error:
                raise blame_column(schema.labels, index, error) from None
        missing = np.ndarray(n_rows, np.float32, np.float32("nan").tobytes(), strides=(0,))
        encoded = [missing] * schema.n_columns
        for index, values in zip(self._position_of, found, strict=True):
            encoded[index] = values
        return Table(encoded)

    def raise_doubts(self) -> None:
        """Warn of the unseen categories, or refuse them."""
        labels, warnings = self._schema.labels, []
        for index, unseen in self._unseen.items():
            try:
                if doubt := unseen.doubt():
                    warnings.append(f"{column_subject(labels, index)}: {doubt}")
            except ValueError as error:
                raise blame_column(labels, index, error) from None
        if warnings:
            warn("\n".join(warnings))


def _read_training(
    X: Any, categorical_features: Any, present: np.ndarray | None, is_whole: bool
) -> tuple[Draft, Table]:
    source = _open_features(X).without_index()
    n_rows, n_columns, matrix = source.n_rows, source.n_columns, source.matrix
    check_shape(n_rows, n_columns)
    labels = training_labels(source.labels)
    if present is not None and len(present) != n_rows:
        raise ValueError(f"sample_weight has {len(present)} rows, but X has {n_rows}.")
    marked = marked_columns(categorical_features, n_columns, labels)
    if is_sparse(X):
        if marked:
            raise ValueError("categorical_features cannot mark the columns of a sparse matrix.")
        table = Table(canonical_csr(X, refuse_merging=True))
        return Draft(Schema(n_columns), frozenset(), {}), table
    if matrix is not None and not marked and not may_merge(matrix):
        matrix = kernel_array(matrix)
        booleans = dict.fromkeys(range(n_columns), BOOLEAN) if matrix.dtype.kind == "b" else {}
        schema = Schema(n_columns, labels, booleans, _blank_columns(matrix))
        return Draft(schema, frozenset(), {}), Table(matrix)

    typed, blank, text, orders, encoded = {}, set(), set(), {}, source.new_list()
    for index, native in enumerate(source.columns()):
        try:
            cells = column_cells(native)
            if index in marked:
                cells = cells.coded()
            column = None
            if cells.kind == "text" and not (
                cells.declared or cells.is_categorical or index in marked
            ):
                cells = _without_absent(cells, present).coded()
                if is_whole or len(cells.values) > _MOST_TEXTS_IN_A_DRAFT:
                    column = describe_text(cells.values.tolist(), is_whole)
                if column is None and len(cells.values):
                    text.add(index)
            column = column or describe_column(cells, index in marked, present)
            if column is None:
                blank.add(index)
                column, cells = NUMBER, blank_cells(n_rows)
            elif cells.declared:
                orders[index] = (column.categories,)
            if column is not NUMBER:
                typed[index] = column
            encoded.append(encode_column(cells, column))
        except READ_ERRORS as error:
            raise blame_column(labels, index, error) from None
    values = kernel_array(matrix) if matrix is not None and not marked else list(encoded)
    schema = Schema(n_columns, labels, typed, frozenset(blank))
    return Draft(schema, frozenset(text), orders), Table(values)


def _without_absent(cells: Cells, present: np.ndarray | None) -> Cells:
    """Mask the values that only absent rows hold, since those need not parse."""
    if present is None:
        return cells
    return cells._replace(mask=~(cells.known() & cells.in_use(present)))


def _open_features(X: Any, allow_empty: bool = False, find_matrix: bool = True) -> Source:
    if is_request(X):
        source = open_request(X)
    elif not is_sparse(X):
        source = open_source(X, "X", find_matrix)
    elif X.ndim == 2:
        source = Source(X.shape[0], X.shape[1], None, lambda index: X[:, [index]])
    else:
        raise not_two_dimensional(X.shape)
    check_shape(source.n_rows, source.n_columns, allow_empty)
    return source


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
