"""y to class codes or to regression targets."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .arrays import array_cells, parsed_cells
from .categories import family, plain_values
from .cells import Cells
from .columns import encode_column
from .floats import ordered_values
from .limits import MAX_CLASSES, MAX_ROWS, check_limit
from .lookup import Unseen
from .messages import READ_ERRORS, blame, shown, warn
from .schema import Classes, Column
from .series import column_cells, library_of
from .sources import Source, open_source

Result = TypeVar("Result")


def read_labels(y: Any, n_rows: int | None = None) -> tuple[tuple[Classes, ...], np.ndarray]:
    """Find the classes of each output of `y`.

    Returns
    -------
    classes : tuple of Classes
        One for each output.
    codes : ndarray of int32, shape (n_rows, n_outputs)
        Each label's index in its output's classes.
    """
    outputs = read_columns(y, n_rows, "y", _classify)
    classes = [found for found, _ in outputs]
    if classes[0].labels.dtype == object and is_numpy_text(y):
        classes = [_with_numpy_text(found, y) for found in classes]
    return tuple(classes), _side_by_side([codes for _, codes in outputs], np.int32)


def encode_labels(y: Any, classes: Sequence[Classes], n_rows: int | None = None) -> np.ndarray:
    """Return the int32 codes of `y` among a model's `classes`, with -1 for an unknown label."""
    outputs = read_columns(y, n_rows, "y", _coded_labels)
    if len(outputs) != len(classes):
        raise ValueError(f"y has {len(outputs)} outputs, but the model has {len(classes)}.")
    codes, warnings = [], []
    for index, (cells, known) in enumerate(zip(outputs, classes, strict=True)):
        subject = "y" if len(classes) == 1 else f"Column {index} of y"
        column = Column("category", tuple(label_values(known)))
        unseen = Unseen(column)
        try:
            # Labels do not keep their zone, so only the instants are compared.
            found = encode_column(cells._replace(time_zone=None), column, unseen)
            doubt = unseen.doubt()
        except READ_ERRORS as error:
            raise blame(subject, error) from None
        is_unknown = np.isnan(found)
        if is_unknown.all():
            doubt = (
                f"none of its labels is a class of the model. It has {shown(cells.first_value())}, "
                f"and the classes are {shown(list(column.categories))}."
            )
        if doubt:
            warnings.append(f"{subject}: {doubt}")
        codes.append(np.where(is_unknown, -1, found))
    if warnings:
        warn("\n".join(warnings))
    return _side_by_side(codes, np.int32)


def read_targets(y: Any, n_rows: int | None = None) -> np.ndarray:
    """Return finite regression targets as C-contiguous float64 of shape (n_rows, n_outputs)."""
    return _side_by_side(read_columns(y, n_rows, "y", finite_numbers), np.float64)


def label_values(classes: Classes) -> list[Any]:
    """Return the labels of `classes` as plain Python values."""
    return plain_list(classes.labels)


def plain_list(array: np.ndarray) -> list[Any]:
    """Return an array in which nothing is missing as plain Python values."""
    cells = array_cells(array).coded()
    assert cells.indices is not None
    values = plain_values(cells)
    return [values[index] for index in cells.indices.tolist()]


def read_columns(
    data: Any, n_rows: int | None, argument: str, read: Callable[[Cells], Result]
) -> list[Result]:
    """Check the length of a 1-D or 2-D `argument`, and apply `read` to each of its columns."""
    if data is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    columns: Any
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype.names is None:
        length, width, columns = len(data), 1, (data,)
    else:
        source = open_source(data, argument)
        length, width, columns = source.n_rows, source.n_columns, source.columns()
    if n_rows is not None and length != n_rows:
        raise ValueError(
            f"{argument} has {length} rows, but X has {n_rows}: inconsistent numbers of samples."
        )
    if length == 0 or width == 0:
        raise ValueError(f"{argument} is empty: its shape is ({length}, {width}).")
    check_limit(length, MAX_ROWS, "rows")
    results = []
    for index, column in enumerate(columns):
        try:
            results.append(read(column_cells(column)))
        except READ_ERRORS as error:
            raise blame(
                argument if width == 1 else f"Column {index} of {argument}", error
            ) from None
    return results


def finite_numbers(cells: Cells) -> np.ndarray:
    """Return a number for each row, refusing other kinds, missing values and infinities."""
    if cells.kind == "text":
        try:
            cells = parsed_cells(cells, "number")
        except ValueError as error:
            raise ValueError(f"it must hold numbers, not text: {error}") from None
    if cells.kind not in ("number", "boolean"):
        raise ValueError(f"it must hold numbers, not {family(cells.kind, bool(cells.time_zone))}.")
    values = ordered_values(cells)
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        row = finite.argmin()
        what = "NaN or a missing value" if np.isnan(values[row]) else "infinity"
        raise ValueError(f"it contains {what}, first in row {row}.")
    return values


def _coded_labels(cells: Cells) -> Cells:
    """Return `cells` coded, with no row missing."""
    if cells.kind == "number" and cells.values.dtype.kind in "fO" and not cells.declared:
        values = finite_numbers(cells)
        if cells.values.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                small = values.astype(np.int32)
            if (small == values).all():
                integers = Cells("number", small).coded()
                return integers._replace(values=integers.values.astype(cells.values.dtype))
        if (fractional := values != np.rint(values)).any():
            raise ValueError(
                f"Unknown label type: continuous. {values[fractional.argmax()]} is no class label; "
                "use a regressor for such a target."
            )
    if cells.indices is None and cells.mask is None and cells.values.dtype.kind in "biu":
        return cells.coded()
    cells = cells.coded()
    assert cells.indices is not None
    if cells.indices.min() < 0:
        raise ValueError(
            f"it contains NaN or a missing label, first in row {cells.indices.argmin()}."
        )
    return cells


def _classify(cells: Cells) -> tuple[Classes, np.ndarray]:
    cells = _coded_labels(cells)
    values, indices = cells.values, cells.indices
    assert indices is not None
    if values.dtype.kind in "mM":
        plain_values(cells)  # refuses now the times that `score` could not match later
    if cells.is_bytes:
        values = np.fromiter(map(str.encode, values), object, len(values))
    if not cells.declared and cells.kind != "time" and (values[1:] > values[:-1]).all():
        check_limit(len(values), MAX_CLASSES, "classes")
        return Classes(values, np.arange(len(values))), indices
    if cells.kind == "time":
        values = np.array(plain_values(cells), object)
    used = np.bincount(indices.astype(np.intp)).nonzero()[0] if cells.declared else slice(None)
    labels, first, codes = np.unique(values[used], return_index=True, return_inverse=True)
    check_limit(len(labels), MAX_CLASSES, "classes")
    code_of = np.zeros(len(values), np.int32)
    code_of[used] = codes
    if cells.declared:
        return Classes(labels, first.argsort(), len(set(values.tolist()))), code_of.take(indices)
    return Classes(labels, np.arange(len(labels))), code_of.take(indices)


def is_numpy_text(y: Any) -> bool:
    """Return whether NumPy would give the text in `y` a string dtype."""
    if isinstance(y, Source):
        return y.has_numpy_text
    if library_of(y) == "polars":
        return str(getattr(y, "dtype", "")) == "String"
    return isinstance(y, list | tuple) or (isinstance(y, np.ndarray) and y.dtype.kind == "U")


def _with_numpy_text(classes: Classes, y: Any) -> Classes:
    if not isinstance(classes.labels[0], str):
        return classes
    labels = classes.labels.astype(y.dtype if isinstance(y, np.ndarray) else str)
    # A string dtype drops trailing NULs, which could make two classes one.
    return Classes(labels, classes.tie_order) if (labels == classes.labels).all() else classes


def _side_by_side(columns: list[np.ndarray], dtype: type) -> np.ndarray:
    if len(columns) == 1:
        return np.ascontiguousarray(columns[0], dtype)[:, None]
    return np.stack(columns, axis=1, dtype=dtype, casting="unsafe")
