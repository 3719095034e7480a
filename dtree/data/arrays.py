"""1-D NumPy arrays, those of Python objects included, to cells."""

import datetime as dt
import numbers
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from .cells import CellKind, Cells, blank_cells, unusable, zone_name
from .distinct import encode_array, encode_objects, share_objects

COMPLEX = "Complex data not supported."
# By name, so that pandas need not be imported.
_NULL_TYPES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


def array_cells(values: np.ndarray, mask: np.ndarray | None = None) -> Cells:
    """Read a 1-D array, in which the rows that `mask` marks are missing."""
    if type(values) is not np.ndarray:
        if hasattr(values, "mask"):
            mask = np.ma.getmaskarray(values)
        values = np.asarray(values)
    if mask is not None and not mask.any():
        mask = None
    kind = values.dtype.kind
    if kind in "fiub":
        return Cells("boolean" if kind == "b" else "number", values, mask)
    if kind in "mM":
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if kind == "m":
            return Cells("duration", values, mask)
        is_date = np.datetime_data(values.dtype)[0] in ("Y", "M", "W", "D")
        return Cells("date" if is_date else "datetime", values, mask)
    if kind in "US" and mask is None:
        distinct, indices = encode_array(values)
        return _typed_objects(distinct.astype(object)).select(indices)
    if kind in "USTO":
        values = values.astype(object, copy=mask is not None)
        if mask is not None:
            values[mask] = None
        return _object_cells(values)
    if kind == "c":
        raise ValueError(COMPLEX)
    raise unusable(f"dtype {values.dtype}")


def text_cells(distinct: list[Any], indices: np.ndarray, declared: bool = False) -> Cells:
    """Return the column that `indices` picks from a list of strings."""
    values = np.fromiter(distinct, object, len(distinct))
    return Cells("text", values, None, indices, declared)


def dictionary_cells(levels: np.ndarray, indices: np.ndarray) -> Cells:
    """Read a categorical column whose declared `levels` are objects."""
    return _typed_objects(levels).select(indices, declared=True)


def _object_cells(values: np.ndarray) -> Cells:
    indices = None
    if shared := share_objects(values):
        values, indices = shared
    # Only text may be hashed before its types are checked: True, 1 and 1.0 hash alike.
    if isinstance(next((value for value in values[:64] if not _is_gap(value)), None), str):
        with suppress(TypeError):  # a value is unhashable, and the check below names its type
            values, inner = encode_objects(values)
            indices = inner if indices is None else inner.take(indices)
    cells = _typed_objects(values)
    if indices is not None:
        return cells.select(indices)
    return cells.coded() if cells.kind == "text" else cells


def _is_gap(value: Any) -> bool:
    return _kind_of(value.__class__) is None or value != value


@lru_cache(maxsize=256)
def _kind_of(cls: type) -> CellKind | None:
    """Return the kind of a class's instances, or None if they stand for a missing value."""
    if cls.__name__ in _NULL_TYPES:
        return None
    kinds: list[tuple[Any, CellKind]] = [
        (str | bytes, "text"),
        (bool | np.bool_, "boolean"),
        (dt.timedelta | np.timedelta64, "duration"),  # NumPy's is an integer too
        (dt.datetime | np.datetime64, "datetime"),
        (dt.date, "date"),
        (dt.time, "time"),
    ]
    for classes, kind in kinds:
        if issubclass(cls, classes):
            return kind
    if issubclass(cls, numbers.Complex) and not issubclass(cls, numbers.Real):
        raise ValueError(COMPLEX)
    if issubclass(cls, numbers.Number):
        return "number"
    raise unusable(f"a value of type {cls.__name__}")


def _typed_objects(values: np.ndarray) -> Cells:
    """Find the one kind that the objects have, and convert them entry by entry."""
    types = set(map(type, values))
    if types == {str}:
        return Cells("text", values)
    mask = np.zeros(len(values), bool)
    if nulls := {cls for cls in types if _kind_of(cls) is None}:
        mask = np.fromiter(map(nulls.__contains__, map(type, values)), bool, len(values))
    np.not_equal(values, values, out=mask, where=~mask)
    if mask.all():
        return blank_cells(len(values))
    if has_gaps := mask.any():
        values = values.copy()
        first = mask.argmin()
        values[mask] = values[first : first + 1]
        types = set(map(type, values))
    return _convert(values, types)._replace(mask=mask if has_gaps else None)


def _convert(values: np.ndarray, types: set[type]) -> Cells:
    kinds = {_kind_of(cls) for cls in types}
    if kinds == {"text"}:
        if types != {str}:
            values = np.fromiter(map(_plain_text, values), object, len(values))
        return Cells("text", values)
    if kinds == {"boolean"}:
        return Cells("boolean", values.astype(bool))
    if kinds <= {"number", "boolean"}:
        return Cells("number", _exact_numbers(values, types))
    if kinds == {"date"}:
        days = np.fromiter(map(dt.date.toordinal, values), np.int64, len(values))
        return Cells("date", (days - _EPOCH.toordinal()).view("M8[D]"))
    if kinds <= {"date", "datetime"}:
        return _datetimes(values)
    if kinds == {"duration"}:
        return Cells("duration", _in_one_unit([_timedelta64(value) for value in values]))
    if kinds == {"time"}:
        if any(value.tzinfo is not None for value in values):
            raise unusable("a time of day with a zone")
        times = [dt.datetime.combine(_EPOCH, value) - _EPOCH for value in values]
        return Cells("time", np.array(times, "m8[us]"))
    names = ", ".join(sorted(cls.__name__ for cls in types))
    raise TypeError(f"it has mixed types ({names}). Convert its values to one type.")


def _plain_text(value: str | bytes) -> str:
    # str() would give an enum member's name in place of its value.
    return value.decode() if isinstance(value, bytes) else str.__str__(value)


def _exact_numbers(values: np.ndarray, types: set[type]) -> np.ndarray:
    """Return the numbers in a NumPy dtype if one holds them all, or else as objects."""
    if all(issubclass(cls, float | np.float32 | np.float16) for cls in types):
        return values.astype(np.float64)
    if any(issubclass(cls, np.generic) for cls in types):  # these round when they compare
        plain = (value.item() if isinstance(value, np.generic) else value for value in values)
        values = np.fromiter(plain, object, len(values))
    integers = all(issubclass(cls, numbers.Integral) for cls in types)
    try:
        with np.errstate(over="ignore"):  # a long double that overflows is unequal below
            converted = values.astype(np.int64 if integers else np.float64)
    except OverflowError:
        return values
    return converted if integers or (converted == values).all() else values


def _datetimes(values: np.ndarray) -> Cells:
    zones = {getattr(value, "tzinfo", None).__class__ for value in values}
    if type(None) in zones and len(zones) > 1:
        raise TypeError("it has mixed types (datetimes with a time zone and without).")
    cells = array_cells(_in_one_unit([_datetime64(value) for value in values]))
    if type(None) in zones:
        return cells
    names = {zone_name(value.tzinfo) for value in values}
    return cells._replace(time_zone=names.pop() if len(names) == 1 else "UTC")


def _in_one_unit(times: list[Any]) -> np.ndarray:
    """Join NumPy times, which may wrap round silently on the way to the finest of their units."""
    joined, dtypes = np.array(times), {time.dtype for time in times}
    for dtype in dtypes if len(dtypes) > 1 else ():
        rows = [row for row, time in enumerate(times) if time.dtype == dtype]
        if joined.dtype == object or (joined[rows].astype(dtype) != [times[i] for i in rows]).any():
            raise ValueError("no one unit holds all its times. Round them to microseconds.")
    return joined


def _datetime64(value: Any) -> np.datetime64:
    if getattr(value, "nanosecond", 0):
        return value.to_datetime64()
    if getattr(value, "tzinfo", None) is None:
        return np.datetime64(value)
    return np.datetime64((value - _EPOCH.replace(tzinfo=dt.UTC)) // _MICROSECOND, "us")


def _timedelta64(value: Any) -> np.timedelta64:
    return value.to_timedelta64() if getattr(value, "nanoseconds", 0) else np.timedelta64(value)
