"""What a dialect says of an engine, and how names and exact constants are written from that."""

import datetime as dt
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dtree.export.deploy.values import as_number, float32_excess, is_double, is_short_decimal

_GROUP = 16


def grouped(items: list[str], separator: str, opening: str = "(") -> str:
    """Join items, bracketing long runs: engines limit an expression's depth and its arguments."""
    while len(items) > _GROUP:
        runs = [items[start : start + _GROUP] for start in range(0, len(items), _GROUP)]
        items = [f"{opening}{separator.join(run)})" if len(run) > 1 else run[0] for run in runs]
    return separator.join(items)


def with_exponent(value: float) -> str:
    """Write a float64 in standard SQL, where a number without an exponent is a DECIMAL."""
    return text if "e" in (text := repr(value)) else f"{text}e0"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How one engine differs from standard SQL. In a template, ``{0}`` is the operand."""

    name: str

    # Names.
    name_quotes: tuple[str, str] = ('"', '"')
    name_escapes: Mapping[str, str] = field(default_factory=dict)  # if not doubling the quote
    bad_names: str = r"^\Z|\x00"
    folded: Callable[[str], Any] = str.lower  # what the engine compares of a name

    # Constants.
    string: str = "'{0}'"
    unicode_string: str = "{0}"  # around a string that is not all ASCII
    escapes: Mapping[str, str] = field(default_factory=lambda: {"'": "''"})
    spliced: str | None = None  # characters that are written by their number
    character: str = "chr({0})"
    concatenation: tuple[str, str] = ("(", " || ")
    holds_nul: bool = True
    blob: str = "X'{0}'"
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    finite: Callable[[float], str] = with_exponent
    infinity: str | None = None  # {0} is the sign
    tiniest: float = 0.0
    float32: str | None = None
    compares_decimals: bool = True  # whether a short DECIMAL converts to the nearest float64
    integer_limit: float = 2**63
    temporal_labels: Mapping[type, str] = field(default_factory=dict)  # if not plain text
    interval: str | None = None  # {0} is seconds, as a decimal

    # Columns.
    number: str = "CAST({0} AS DOUBLE)"
    # Where `number` can misread a row: when it does, the complaint, and a slower, right reading.
    misread: tuple[str, str, str] | None = None
    parsed_number: str  # text or a number; NULL for a placeholder such as "?"
    # By kind of column, the values that no reading gets right ({1} lists the categories); and an
    # arm of a CASE that fails on them.
    unreadable: Mapping[str, str] = field(default_factory=dict)
    failure: str = ""
    # An arm that gives {2} where a text column kept only its first 15 digits, {1}.
    shortened: str | None = None
    is_nan: str | None = None
    without_nan: str = "NULLIF({0}, 'NaN')"
    boolean: str | None = None  # as 0 and 1, if `number` does not take it
    text: str
    padded_text: str | None = None  # if `text` drops trailing spaces
    space: str = " "  # what `text` turns a space into, so that trailing ones count
    # By "naive", "zoned", "time" and "duration": the whole microseconds. "utc" and "zoned text"
    # may refine "zoned". Where a type has nanoseconds, also the float64 that holds them.
    microseconds: Mapping[str, str]
    with_nanoseconds: Mapping[str, str] = field(default_factory=dict)
    parsed_times: Mapping[str, str]  # ISO 8601 text as what `microseconds` takes
    remainder: str = "({0} % 1000)"
    quotient: str = "({0} / 1000)"

    # Expressions.
    greatest: str | None = "GREATEST"
    least: str = "LEAST"
    # Works out {fields} once for a row, as {record}, and then {body}. Each field is a `let_field`.
    let: str | None = None
    let_field: str = "{value} AS {name}"
    let_reference: str = "{name}"
    names_parsed_text: bool = False  # whether parsing is too long to repeat at each test

    # Limits.
    max_nesting: int = 24  # of CASE
    max_depth: float = 1000  # of an expression
    max_columns: float = math.inf
    max_bytes: float = math.inf

    def identifier(self, name: str) -> str:
        """Quote a column's name."""
        if re.search(self.bad_names, name):
            raise ValueError(
                f"{self.name} cannot name a column {name!r}. Pass other names as feature_names."
            )
        opening, closing = self.name_quotes
        return opening + _escaped(name, self.name_escapes or {closing: closing * 2}) + closing

    def constant(self, value: Any) -> str:
        """Write a plain value, such as a label."""
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, bytes):
            return self.blob.format(value.hex())
        if isinstance(value, bool):
            return self.booleans[value]
        if isinstance(value, float):
            return self.real(value)
        if isinstance(value, int):
            return self._integer(value)
        if not isinstance(value, dt.timedelta):
            return self.temporal_labels.get(type(value), "'{0}'").format(value)
        if self.interval is None:
            return str(as_number(value))
        seconds, rest = divmod(abs(as_number(value)), 10**6)
        return self.interval.format(f"{'-' * (value.days < 0)}{seconds}.{rest:06}")

    def real(self, value: float) -> str:
        """Write a float64, so that the engine reads the very same number."""
        if math.isinf(value) and self.infinity:
            return self.infinity.format("-" * (value < 0))
        if math.isinf(value) or 0 < abs(value) < self.tiniest:
            raise ValueError(f"{self.name} has no type that holds the number {value}.")
        return self.finite(value)

    def cut(self, threshold: float, boundary: float) -> str:
        """Write `boundary` for a comparison with a float64, showing the shorter `threshold`."""
        if boundary == threshold:
            is_plain = self.compares_decimals and is_short_decimal(threshold)
            return repr(threshold) if is_plain else self.real(threshold)
        if self.float32:
            return self.float32.format(self.real(threshold))
        return f"{self.real(threshold)} + {self.real(float32_excess(threshold, boundary))}"

    def check_size(self, n_bytes: int) -> None:
        """Raise ValueError if a statement cannot be this long."""
        if n_bytes > self.max_bytes:
            raise ValueError(
                f"The expression is past the limit of {self.max_bytes:,} bytes for {self.name}. "
                "Prune the tree."
            )

    def with_names(self, record: str, fields: Mapping[str, str], body: str) -> str:
        """Evaluate `body`, which refers to `fields` by `reference`."""
        assert self.let is not None
        listing = (self.let_field.format(name=name, value=value) for name, value in fields.items())
        return self.let.format(record=record, fields=",\n".join(listing), body=body)

    def reference(self, record: str, name: str) -> str:
        """Refer to a field of `with_names`."""
        return self.let_reference.format(record=record, name=name)

    def _text(self, value: str) -> str:
        if "\0" in value and not self.holds_nul:
            raise ValueError(f"{self.name}'s text cannot hold the NUL character in {value!r}.")
        parts = re.split(f"({self.spliced})", value) if self.spliced else [value]
        written = [
            self.character.format(ord(part))
            if at % 2
            else self.string.format(_escaped(part, self.escapes))
            for at, part in enumerate(parts)
        ]
        opening, separator = self.concatenation
        text = (
            written[0] if len(parts) == 1 else f"{opening}{grouped(written, separator, opening)})"
        )
        return text if value.isascii() else self.unicode_string.format(text)

    def _integer(self, value: int) -> str:
        if -self.integer_limit <= value < self.integer_limit:
            return str(value)
        if is_double(value):
            return self.real(float(value))
        raise ValueError(f"{self.name} has no type that holds the integer {value} exactly.")


def _escaped(text: str, escapes: Mapping[str, str]) -> str:
    return text.translate(str.maketrans(dict(escapes)))
