"""A table's column as the value that a tree's tests compare."""

from typing import Literal, NamedTuple

from dtree.data import Column, Schema
from dtree.data.floats import EXACT_INTEGERS
from dtree.export.deploy.sql.syntax import Dialect
from dtree.export.deploy.values import category_keys, time_kind, value_kind

Unit = Literal["s", "ms", "us", "ns"]
_MICROSECONDS_IN = {"s": 10**6, "ms": 10**3, "us": 1}
# `DataFrame.to_sql` writes a missing duration as the least 64-bit integer.
_WITHOUT_NAT = "NULLIF({0}, -9223372036854775807 - 1)"


class Reading(NamedTuple):
    """How one column is read.

    Attributes
    ----------
    value : str
        What tests compare. It is NULL for a missing value.
    may_be_nan : bool
        Whether it may be NaN for one too.
    keys : tuple of str
        For a category, the constants that stand for each code, joined by commas.
    misread : str or None
        The condition under which `value` is wrong, if there is one.
    careful : str or None
        A slower form of `value` that is right even then.
    is_long : bool
        Whether `value` is too long to repeat at each test.
    is_date : bool
        Whether it counts from 1970.
    unreadable : str or None
        The condition under which the query must fail, if there is one.
    """

    value: str
    may_be_nan: bool = False
    keys: tuple[str, ...] = ()
    misread: str | None = None
    careful: str | None = None
    is_long: bool = False
    is_date: bool = False
    unreadable: str | None = None


def read_column(
    dialect: Dialect, schema: Schema, feature: int, name: str, unit: Unit | None
) -> Reading:
    """Return the reading of a column that the table calls `name`, and holds in `unit` if given."""
    column = schema.column(feature)
    keys = category_keys(schema, feature) if column.categories else []
    kind, quoted = value_kind(column), dialect.identifier(name)
    if kind == "text":
        is_padded = any(category.endswith(" ") for category in column.categories)
        reading = Reading(((is_padded and dialect.padded_text) or dialect.text).format(quoted))
        keys = [[key.replace(" ", dialect.space) for key in same] for same in keys]
    elif kind == "boolean" and dialect.boolean:
        reading = Reading(dialect.boolean.format(quoted))
    elif unit:
        reading = Reading(_counted_time(dialect, quoted, unit, is_whole=bool(keys)))
    elif time := time_kind(column):
        value = _typed_time(dialect, column, name, time)
        reading = Reading(value, is_long=dialect.names_parsed_text)
    elif any(type(key) is int and abs(key) >= EXACT_INTEGERS for key, *_ in keys):
        reading = Reading(quoted)
    else:
        # Among small numbers, float64 is exact for every type that the column may have.
        reading = _number(dialect, quoted, column.from_text)
        keys = [list(map(float, spellings)) for spellings in keys]
        # `DataFrame.to_sql` gives a categorical column the type TEXT, whatever it holds.
        long = [key for key, *_ in keys if float(f"{key:.15g}") != key]
        if long and dialect.shortened:
            arms = (dialect.shortened.format(quoted, f"{k:.15g}", dialect.real(k)) for k in long)
            reading = Reading(f"CASE {' '.join(arms)} ELSE {reading.careful} END", is_long=True)
    written = tuple(", ".join(map(dialect.constant, same)) for same in keys)
    held_as = "number" if unit or kind == "boolean" else time_kind(column) or kind
    unreadable = dialect.unreadable.get(f"{held_as} text" if column.from_text else held_as)
    return reading._replace(
        keys=written,
        is_date=kind in ("date", "datetime"),
        unreadable=unreadable and unreadable.format(quoted, ", ".join(written)),
    )


def _number(dialect: Dialect, quoted: str, from_text: bool) -> Reading:
    may_be_nan = dialect.is_nan is not None
    if from_text:
        value = dialect.parsed_number.format(quoted)
        return Reading(value, may_be_nan, is_long=dialect.names_parsed_text)
    reading = Reading(dialect.number.format(quoted), may_be_nan)
    if dialect.misread is None:
        return reading
    misread, _, careful = dialect.misread
    return Reading(reading.value, may_be_nan, (), misread.format(quoted), careful.format(quoted))


def _counted_time(dialect: Dialect, quoted: str, unit: Unit, is_whole: bool) -> str:
    """Read a count of `unit` as whole microseconds, or as the float64 that `predict` makes."""
    ticks = _WITHOUT_NAT.format(quoted)
    if unit != "ns":
        ticks = dialect.number.format(ticks)
        ticks = dialect.without_nan.format(ticks) if dialect.is_nan else ticks
        return f"({ticks} * {_MICROSECONDS_IN[unit]})"
    rest = dialect.remainder.format(f"({dialect.remainder.format(ticks)} + 1000)")
    whole = dialect.quotient.format(f"({ticks} - {rest})")
    return whole if is_whole else f"({dialect.number.format(whole)} + {rest} / {dialect.real(1e3)})"


def _typed_time(dialect: Dialect, column: Column, name: str, kind: str) -> str:
    """Read the engine's own type, or ISO 8601 text, in the same way."""
    source = dialect.identifier(name)
    if kind not in dialect.microseconds:
        raise ValueError(
            f"{dialect.name} has no type for the {kind}s in {name!r}. Say what its numbers count, "
            f"as in units={{{name!r}: 'us'}}. DataFrame.to_sql writes the unit of the dtype."
        )
    if column.from_text and f"{kind} text" in dialect.microseconds:
        kind = f"{kind} text"
    elif column.from_text:
        source = dialect.parsed_times[kind].format(source)
    elif column.time_zone == "UTC" and "utc" in dialect.microseconds:
        kind = "utc"
    whole = dialect.microseconds[kind].format(source)
    if column.categories:
        return whole
    # `predict` reads text to the microsecond.
    if kind in dialect.with_nanoseconds and not column.from_text:
        return dialect.with_nanoseconds[kind].format(source)
    return dialect.number.format(whole)
