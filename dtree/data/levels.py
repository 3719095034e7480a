"""Levels as plain Python values, and matching them by value."""

import datetime as dt
from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np

from .cells import Cells
from .floats import microseconds


def plain_values(cells: Cells) -> list[Any]:
    """Return the values of coded `cells` as Python objects that do not depend on the dtype."""
    values = cells.values
    if cells.kind == "text" or values.dtype.kind in "biu":
        return values.tolist()
    if cells.kind == "number":
        return [_plain_number(value) for value in values.tolist()]
    if cells.kind == "date":
        return _whole_microseconds(values, "M8[us]").astype("M8[D]").tolist()
    if cells.kind == "datetime":
        instants = _whole_microseconds(values, "M8[us]").tolist()
        return [at.replace(tzinfo=dt.UTC) for at in instants] if cells.time_zone else instants
    spans = _whole_microseconds(values, "m8[us]").tolist()
    return spans if cells.kind == "duration" else [(dt.datetime.min + at).time() for at in spans]


def look_up(values: list[Any], index_of: Mapping[Any, int]) -> np.ndarray:
    """Return the index of each of `values`, or -1 if `index_of` lacks it."""
    if values and index_of:
        wanted = type(next(iter(index_of)))
        if wanted is dt.datetime and type(values[0]) is dt.date:
            values = [dt.datetime.combine(day, dt.time()) for day in values]
        elif wanted is dt.date and type(values[0]) is dt.datetime:
            values = [at.date() if at.time() == dt.time() else None for at in values]
    return np.fromiter(map(index_of.get, values, repeat(-1)), np.int32, len(values))


def refuse_rounded_levels(unseen: list[Any], levels: tuple[Any, ...]) -> None:
    """Raise ValueError if an unseen fraction and a level are one number in float32 and float64."""
    given, known = (np.array([x for x in xs if type(x) is float]) for xs in (unseen, levels))
    for exact, other in (given, known), (known, given):
        with np.errstate(over="ignore"):
            rounded = exact.astype(np.float32).astype(np.float64)
        if len(twins := exact[np.isfinite(rounded) & np.isin(rounded, other)]):
            raise ValueError(
                f"the level {twins[0]} is float32 on one side of fit and float64 on the other, "
                "so it does not match. Use the dtype that the column had in fit."
            )


def family(kind: str, zoned: bool) -> str:
    """Name the kinds whose values can be compared with those of `kind`."""
    if kind in ("date", "datetime"):
        return "datetimes with a time zone" if zoned else "dates or datetimes without a time zone"
    names = {"text": "text", "time": "times of day", "duration": "durations"}
    return names.get(kind, "numbers")


def family_of(level: Any) -> str:
    """Name the family of a plain value."""
    kinds = {str: "text", dt.date: "date", dt.time: "time", dt.timedelta: "duration"}
    kind = next((kind for cls, kind in kinds.items() if isinstance(level, cls)), "number")
    return family(kind, getattr(level, "tzinfo", None) is not None)


def _plain_number(value: Any) -> int | float:
    if isinstance(value, int) or (abs(value) != np.inf and value == int(value)):
        return int(value)
    return float(value)


def _whole_microseconds(values: np.ndarray, dtype: str) -> np.ndarray:
    converted = values.astype(dtype)
    if (converted.astype(values.dtype) != values).any():
        raise ValueError("times that are categories or labels must be whole microseconds.")
    # The years 1 to 9999 are those that Python's dates hold.
    since_1970 = microseconds(converted)
    if dtype == "M8[us]" and ((since_1970 < -62135596800e6) | (since_1970 > 253402300800e6)).any():
        raise ValueError("dates that are categories or labels must be in the years 1 to 9999.")
    return converted
