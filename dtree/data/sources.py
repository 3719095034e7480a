"""Find the shape, the labels and the columns of whatever the user passed."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from dtree._core.table.unboxing import number_rows

from .floats import EXACT_INTEGERS
from .labels import Labels, plain_labels
from .series import Library, library_of

# Below this many cells, one copy of a frame is quicker than a view of each column.
_FEW_CELLS = 2**16
_LONG_RUN = 32


class Source(NamedTuple):
    """Two-dimensional input, not yet read.

    Attributes
    ----------
    n_rows, n_columns : int
        The shape.
    labels : tuple or None
        The column labels of a frame.
    column : callable
        Returns the column at a position, of a type that `column_cells` reads.
    matrix : ndarray or None
        All the values, if they are at hand as one 2-D array of real numbers or of booleans.
    in_order : iterable or None
        All the columns, once, where that is quicker than asking `column` for each.
    new_list : callable
        Returns an empty list for the encoded columns. That of a streamed source keeps them on disk.
    has_numpy_text : bool
        What `is_numpy_text` said of the column that these cells were read from.
    """

    n_rows: int
    n_columns: int
    labels: Labels | None
    column: Callable[[int], Any]
    matrix: np.ndarray | None = None
    in_order: Iterable[Any] | None = None
    new_list: Callable[[], Any] = list
    has_numpy_text: bool = False

    def columns(self) -> Iterable[Any]:
        """Return all the columns."""
        return self.in_order or map(self.column, range(self.n_columns))

    def feature_positions(self) -> Sequence[int]:
        """Return the positions of all columns but those in which Arrow keeps a pandas index."""
        labels = self.labels or ()
        if not any(type(label) is str and label.startswith("__index") for label in labels):
            return range(self.n_columns)
        is_index = re.compile(r"__index_level_\d+__").fullmatch
        return [position for position, label in enumerate(labels) if not is_index(str(label))]

    def without_index(self) -> "Source":
        """Return the source of the columns at `feature_positions`."""
        kept = self.feature_positions()
        if self.labels is None or len(kept) == self.n_columns:
            return self
        labels = tuple(self.labels[position] for position in kept)
        return Source(self.n_rows, len(kept), labels, lambda index: self.column(kept[index]))


def is_sparse(data: object) -> bool:
    """Return whether `data` is a SciPy sparse matrix or array."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def not_two_dimensional(shape: tuple[int, ...]) -> ValueError:
    """Return the error for an X of the wrong number of dimensions."""
    if shape == (0,):
        return ValueError("X is empty, but at least one row is needed.")
    return ValueError(
        f"X must be 2-D, with a row for each sample, but its shape is {shape}. Reshape your data "
        "with reshape(-1, 1) if it is one column, or with reshape(1, -1) if it is one row."
    )


def open_source(data: Any, argument: str = "X", find_matrix: bool = True) -> Source:
    """Open a frame, an array or a list of rows. Any argument but X may also be one column."""
    if type(data) is Source:
        return data
    if not isinstance(data, np.ndarray | list | tuple):
        library = library_of(data)
        if library is None:
            data = from_other_library(data, argument)
            library = library_of(data)
        if library is not None:
            return _library_source(data, library, argument, find_matrix)
    array = data if isinstance(data, np.ndarray) else _rows_array(data, argument)
    if array.dtype.names is not None and array.ndim == 1:
        names = array.dtype.names
        if argument != "X" and len(names) > 1:
            raise TypeError(
                f"{argument} is a structured array of the fields {names}, like a survival target, "
                "which these trees do not fit. Pass one field, or a 2-D array for several outputs."
            )
        return Source(len(array), len(names), names, lambda index: array[names[index]])
    if type(array) is not np.ndarray:
        if hasattr(array, "mask") and np.ma.is_masked(array):
            array = np.ma.array(np.asarray(array), mask=np.ma.getmask(array))
        else:
            array = np.asarray(array)
    if array.ndim == 1 and argument != "X":
        array = array[:, None]
    if array.ndim != 2:
        if argument == "X":
            raise not_two_dimensional(array.shape)
        raise ValueError(f"{argument} must be 1-D or 2-D, but its shape is {array.shape}.")
    is_plain = type(array) is np.ndarray and array.dtype.kind in "fiub"
    n_rows, n_columns = array.shape
    return Source(n_rows, n_columns, None, array.T.__getitem__, array if is_plain else None)


def from_other_library(data: Any, argument: str) -> Any:
    """Convert another library's frame to Arrow, and any other object to an array or a list."""
    if is_sparse(data):
        raise TypeError(f"{argument} cannot be sparse. Convert it with toarray().")
    if hasattr(data, "columns"):
        import narwhals

        frame = narwhals.from_native(data, pass_through=True)
        if isinstance(frame, narwhals.LazyFrame):
            raise _lazy(data, argument)
        if isinstance(frame, narwhals.DataFrame):
            return frame.to_native() if library_of(frame.to_native()) else frame.to_arrow()
    if hasattr(data, "to_native"):  # a narwhals series
        return data.to_native() if library_of(data.to_native()) else data.to_arrow()
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return list(data)
    array = np.asarray(data)
    if array.ndim == 0 and array.dtype == object:
        raise TypeError(
            f"{argument} must be an array, a list or a data frame, not {type(data).__name__}."
        )
    return array


def _lazy(data: Any, argument: str) -> TypeError:
    return TypeError(
        f"{argument} ({type(data).__name__}) is lazy, and cannot be read in batches here. "
        "Collect it into memory first."
    )


def _rows_array(rows: Sequence[Any], argument: str) -> np.ndarray:
    """Convert a list, keeping each value's type where NumPy would force a common one."""
    if argument == "X" and (plain := number_rows(rows)) is not None:
        return plain
    row_types = set(map(type, rows))
    if any(issubclass(cls, Sequence | np.ndarray) and not _is_text(cls) for cls in row_types):
        lengths = [len(row) if is_row(row) else None for row in rows]
        if lengths.count(lengths[0]) != len(lengths):
            index = next(i for i, length in enumerate(lengths) if length != lengths[0])
            raise ValueError(
                f"{argument} has ragged rows: rows 0 and {index} differ in length "
                f"({lengths[0] or 'no list'} and {lengths[index] or 'no list'})."
            )
        if any(issubclass(cls, np.ndarray) and hasattr(cls, "mask") for cls in row_types):
            return np.ma.stack(rows)
        if row_types == {np.ndarray} and len({row.dtype for row in rows}) == 1:
            return np.array(rows)
    if len(row_types) == 1 and issubclass(next(iter(row_types)), np.number | np.bool_):
        return np.array(rows)
    array = np.array(rows, dtype=object)
    types = set(map(type, array.flat))
    if types == {bool}:
        return array.astype(bool)
    if types <= {int, float, np.float64}:
        try:
            numbers = array.astype(np.int64 if types == {int} else np.float64)
        except OverflowError:
            return array
        if int not in types or len(types) == 1 or not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return numbers
    return array


def _is_text(cls: type) -> bool:
    return issubclass(cls, str | bytes)


def is_row(row: Any) -> bool:
    """Return whether `row` is a collection of values, and not one value."""
    return hasattr(row, "__len__") and not _is_text(type(row)) and getattr(row, "ndim", 1) > 0


def _library_source(data: Any, library: Library, argument: str, find_matrix: bool) -> Source:
    module = sys.modules[library]
    if library == "pandas" and isinstance(data, module.DataFrame):
        return _pandas_source(data, find_matrix)
    if library == "polars" and isinstance(data, module.DataFrame):
        return Source(data.height, data.width, tuple(data.columns), data.to_series)
    if library == "pyarrow" and isinstance(data, module.Table | module.RecordBatch):
        return Source(data.num_rows, data.num_columns, tuple(data.schema.names), data.column)
    if not hasattr(data, "__len__"):
        raise _lazy(data, argument)
    if argument == "X":
        raise not_two_dimensional((len(data),))
    return Source(len(data), 1, None, lambda _: data)


def _pandas_source(frame: Any, find_matrix: bool) -> Source:
    labels = frame.columns.tolist()
    is_flat = (
        frame.columns.is_unique and frame.columns.dtype.kind in "Oi" and frame.columns.nlevels == 1
    )

    def column(index: int) -> Any:
        # Looking up a label takes half the time of iloc.
        label = labels[index]
        return frame[label] if is_flat and type(label) in (str, int) else frame.iloc[:, index]

    matrix = _pandas_matrix(frame) if find_matrix and labels else None
    return Source(
        len(frame), len(labels), plain_labels(labels), column, matrix, _pandas_columns(frame)
    )


def _pandas_columns(frame: Any) -> Iterator[Any]:
    """Yield the columns. Long runs of one dtype, as get_dummies makes, are taken as arrays."""
    done = start = 0
    for cls, run in groupby(map(type, frame.dtypes) if frame.shape[1] >= _LONG_RUN else ()):
        stop = start + len(list(run))
        if stop - start >= _LONG_RUN and issubclass(cls, np.dtype):
            part = frame.iloc[:, start:stop]
            matrix = part.to_numpy() if cls is np.dtypes.BoolDType else _pandas_matrix(part)
            if matrix is not None:
                yield from (column for _, column in frame.iloc[:, done:start].items())
                yield from matrix.T
                done = stop
        start = stop
    yield from (column for _, column in (frame.iloc[:, done:] if done else frame).items())


def _pandas_matrix(frame: Any) -> np.ndarray | None:
    dtypes = frame.dtypes.tolist()
    # The types come first, because comparing categorical dtypes reads all their categories.
    if len(set(map(type, dtypes))) > 1 or not isinstance(dtypes[0], np.dtype):
        return None
    if dtypes[0].kind not in "fiub" or len(set(dtypes)) > 1:
        return None
    # Only a frame of one block gives a view; for any other, to_numpy would copy it all.
    if frame.size <= _FEW_CELLS or np.may_share_memory(
        frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy()
    ):
        return frame.to_numpy()
    return None
