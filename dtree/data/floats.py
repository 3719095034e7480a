"""Ordered cells to the numbers that a tree compares, and the check that none of them merge."""

import numpy as np

from .cells import Cells
from .table import kernel_array

EXACT_INTEGERS = 2**53
_MICROSECONDS_IN = {"W": 6048e8, "D": 864e8, "h": 36e8, "m": 6e7, "s": 1e6, "ms": 1e3, "us": 1.0}
_IN_A_MICROSECOND = {"ns": 10**3, "ps": 10**6, "fs": 10**9, "as": 10**12}


def ordered_values(cells: Cells) -> np.ndarray:
    """Return a number for each row, NaN if it is missing, without a copy if possible."""
    values = _numbers(cells.values)
    if cells.mask is None and cells.indices is None:
        return values
    values = values.astype(np.promote_types(values.dtype, np.float32))
    if cells.mask is not None:
        np.putmask(values, cells.mask, np.nan)
    return cells.per_row(values, np.nan)


def may_merge(values: np.ndarray) -> bool:
    """Return False if the dtype or the range shows that float64 keeps `values` apart."""
    kind = values.dtype.kind
    if kind == "f":
        return values.itemsize > 8
    if kind in "biu":
        return values.itemsize == 8 and values.size > 0 and _is_huge(values)
    if kind == "O":
        return True
    ticks = values[~np.isnat(values)].view(np.int64)
    if per_microsecond := _IN_A_MICROSECOND.get(np.datetime_data(values.dtype)[0]):
        if (ticks // per_microsecond * per_microsecond != ticks).any():
            return True
        ticks = ticks // per_microsecond
    return ticks.size > 0 and _is_huge(ticks)


def refuse_merges(values: np.ndarray) -> None:
    """Raise ValueError if two of `values`, of which none is missing, become the same float64."""
    if values.dtype.kind == "O":
        distinct = np.array(list(set(values)), object)
    else:
        ordered = np.sort(values)
        distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    floats = _numbers(distinct).astype(np.float64)
    order = floats.argsort(kind="stable")
    ties = np.flatnonzero(floats[order[1:]] == floats[order[:-1]])
    if len(ties):
        first, second = distinct[order[ties[0] : ties[0] + 2]]
        raise ValueError(
            f"{first!s} and {second!s} are different, but float64 cannot tell them apart. "
            "Subtract an offset or round the values, or make identifiers categorical."
        )


def _is_huge(integers: np.ndarray) -> bool:
    return int(integers.max()) > EXACT_INTEGERS or int(integers.min()) < -EXACT_INTEGERS


def _numbers(values: np.ndarray) -> np.ndarray:
    return microseconds(values) if values.dtype.kind in "mM" else kernel_array(values)


def microseconds(values: np.ndarray) -> np.ndarray:
    """Convert datetime64 or timedelta64 so that an instant gives one float64 in every unit."""
    unit, step = np.datetime_data(values.dtype)
    if unit in ("Y", "M") and values.dtype.kind == "M":
        values, unit, step = values.astype("M8[D]"), "D", 1
    ticks = values.view(np.int64) if step == 1 else values.view(np.int64) * step
    result: np.ndarray
    if unit in _MICROSECONDS_IN:
        result = ticks * _MICROSECONDS_IN[unit]
    elif per_microsecond := _IN_A_MICROSECOND.get(unit):
        whole = ticks // per_microsecond
        result = whole + (ticks - whole * per_microsecond) / per_microsecond
    elif np.isnat(values).all():
        result = np.empty(len(values))
    else:
        raise TypeError(f"a duration of dtype {values.dtype} has no fixed length.")
    np.putmask(result, np.isnat(values), np.nan)
    return result
