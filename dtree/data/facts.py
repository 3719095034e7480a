"""What a column's training values were like, which lets an export word its tests naturally."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtree._core.table.facts import scan_columns
from dtree._core.table.matrix import Matrix

from .table import Table

_LONG_ROW = 2048


class Facts(NamedTuple):
    """Whether a column had a missing value, only whole numbers, and only 0 and 1."""

    has_missing: bool
    is_whole: bool
    is_binary: bool


def find_facts(table: Table, columns: Sequence[int], rows: np.ndarray | None) -> dict[int, Facts]:
    """Return the facts of some columns, in some rows or in all."""
    values, positions = table.values, np.asarray(columns, np.intp)
    if not len(positions):
        return {}
    if isinstance(values, list):
        are_floats = [values[index].dtype.kind == "f" for index in columns]
        may_miss = [_has_nan(values[index]) for index in columns]
    elif isinstance(values, np.ndarray):
        are_floats = may_miss = [values.dtype.kind == "f"] * len(columns)
        # One vectorised pass over the array is quicker than a strided pass over each column.
        if (
            values.dtype.kind == "f"
            and 16 * len(columns) >= table.n_columns
            and values.size > _LONG_ROW
        ):
            may_miss = _columns_with_nan(values)[positions].tolist()
    else:
        return _sparse_facts(values if rows is None else values[rows], positions)
    rows = None if rows is None else np.ascontiguousarray(rows, np.int32)
    found = scan_columns(Matrix(values), positions, rows, may_miss, are_floats)
    return dict(zip(positions.tolist(), map(Facts._make, found), strict=True))


def merge_facts(parts: Iterable[Mapping[int, Facts]]) -> dict[int, Facts]:
    """Return the facts of all the rows, given those of each partition."""
    merged: dict[int, Facts] = {}
    for part in parts:
        for index, facts in part.items():
            missing, whole, binary = zip(facts, merged.get(index, facts), strict=True)
            merged[index] = Facts(any(missing), all(whole), all(binary))
    return merged


def _has_nan(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and values.size > 0 and bool(np.isnan(values.min()))


def _columns_with_nan(values: np.ndarray) -> np.ndarray:
    n_rows, n_columns = values.shape
    fold = _LONG_ROW // n_columns
    if values.flags.c_contiguous and 1 < fold < n_rows:
        # NumPy reduces long rows far more quickly, so short ones are laid end to end.
        whole = n_rows - n_rows % fold
        least = values[:whole].reshape(-1, fold * n_columns).min(axis=0)
        values = np.concatenate([least.reshape(fold, n_columns), values[whole:]])
    return np.isnan(values.min(axis=0))


def _sparse_facts(matrix: Any, positions: np.ndarray) -> dict[int, Facts]:
    data, stored_in = matrix.data, matrix.indices
    missing = np.isnan(data)
    marks = missing, ~missing & (data != np.rint(data)), ~missing & (data != 0) & (data != 1)
    has_missing, has_fraction, has_other = (np.isin(positions, stored_in[mark]) for mark in marks)
    found = map(Facts, has_missing.tolist(), (~has_fraction).tolist(), (~has_other).tolist())
    return dict(zip(positions.tolist(), found, strict=True))
