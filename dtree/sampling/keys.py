"""Hashes that find equal rows."""

import numpy as np

from dtree._core.table.hashing import hash_rows
from dtree._core.table.matrix import Matrix
from dtree.data import Table

_BLOCK = 1 << 13  # rows that are tried first, since a few often show a repeat
_PROBED_COLUMNS = 4
_FACTORS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1B54A32D192ED03)


def _mix(bits: np.ndarray, factor: np.uint64) -> None:
    bits *= factor
    bits ^= bits >> np.uint64(32)


def scramble(numbers: np.ndarray) -> np.ndarray:
    """Return 64-bit hashes of some integers. Only 0 gives 0."""
    bits = numbers.astype(np.uint64)
    for factor in _FACTORS:
        _mix(bits, factor)
    return bits


def _bits(values: np.ndarray) -> np.ndarray:
    """Return integers that are equal where the values are, whatever their dtype."""
    floats = np.add(values, 0.0, dtype=np.float64)  # the sum turns -0.0 into 0.0
    if values.dtype.kind == "f":
        floats[floats != floats] = np.nan
    return floats.view(np.uint64)


def row_keys(table: Table, rows: np.ndarray | None = None) -> np.ndarray:
    """Return a hash of the values of each row, or of each of some `rows`."""
    if isinstance(table.values, list | np.ndarray):
        return hash_rows(Matrix(table.values), rows)
    matrix = table.values if rows is None else table.values[rows]
    keys = np.zeros(matrix.shape[0], np.uint64)
    owners = np.repeat(np.arange(len(keys)), np.diff(matrix.indptr))
    factors = scramble(matrix.indices) | np.uint64(1)
    np.add.at(keys, owners, scramble(scramble(_bits(matrix.data)) * factors))
    return keys


def are_distinct(keys: np.ndarray) -> bool:
    """Return whether no two keys are equal."""
    return all(np.diff(np.sort(part)).all() for part in (keys[:_BLOCK], keys))


def keys_if_repeated(table: Table, rows: np.ndarray | None = None) -> np.ndarray | None:
    """Return the `row_keys`, or None if all rows differ, which a few columns often show."""
    if table.n_columns > _PROBED_COLUMNS and isinstance(table.values, list | np.ndarray):
        probed = np.linspace(0, table.n_columns - 1, _PROBED_COLUMNS, dtype=int)
        few = Table([table.column(index) for index in probed])
        first = few.take(slice(_BLOCK) if rows is None else rows[:_BLOCK])
        if are_distinct(row_keys(first)) and are_distinct(row_keys(few, rows)):
            return None
    return None if are_distinct(keys := row_keys(table, rows)) else keys
