"""A leaf's linear model in words."""

import math
import re
from typing import NamedTuple

from dtree.data import Table
from dtree.export.describe import rounding
from dtree.export.describe.wording import Wording
from dtree.model.linear import MISSING, NUMBER, LeafTerm

_TIME_UNITS = {"days": 86_400e6, "hours": 3600e6, "seconds": 1e6}  # in microseconds
_PRECISION = 5e-4  # Each addend is right to this part of the range of the leaf's predictions.
_MOST_LINES = 6


class _Addend(NamedTuple):
    term: LeafTerm
    origin: float  # A date counts from a nearby one, not from 1970.
    product: str  # without its sign

    def __str__(self) -> str:
        return f"{'-' if self.term.weight < 0 else '+'} {self.product}"


class Formula:
    """The model of one node, in the words of a `Wording`."""

    def __init__(self, words: Wording, node: int) -> None:
        self._words, linear = words, words.model.linear
        assert linear is not None
        self._bounds = least, greatest = linear.least.item(node), linear.greatest.item(node)
        self._error = _PRECISION * greatest - _PRECISION * least
        self._spreads = linear.spreads[linear.offsets[node] : linear.offsets[node + 1]]
        self._addends = [self._addend(term) for term in linear.terms(node)]
        self._start = linear.intercept.item(node)
        self._start += sum(addend.term.weight * addend.origin for addend in self._addends)
        if self._addends and abs(self._start) < 1e-6 * self._error:  # It is rounding error.
            self._start = 0.0

    def _addend(self, term: LeafTerm) -> _Addend:
        words, origin, unit = self._words, 0.0, 1.0
        name, column = words.names[term.feature], words.schema.column(term.feature)
        if term.code == NUMBER and re.search(r"[-+*/]", name):  # It would read as arithmetic.
            name = f"({name})"
        if term.code == MISSING:
            name = f"[{name} is missing]"
        elif term.code != NUMBER:
            name = f"[{name} = {words.category(term.feature, term.code)}]"
        elif column.kind not in ("number", "boolean"):
            fitting = (pair for pair in _TIME_UNITS.items() if term.high - term.low >= 2 * pair[1])
            units, unit = next(fitting, ("seconds", 1e6))
            if column.kind in ("date", "datetime"):
                origin = term.low - term.low % unit
                name = f"{name} - {rounding.exact_time(column, origin)}"
            name = f"{units}({name})"
        size = max(origin - term.low, term.high - origin) / unit
        factor = words.number_near(abs(term.weight) * unit, self._error / size)
        return _Addend(term, origin, name if factor == "1" else f"{factor}*{name}")

    def _amount(self, value: float) -> str:
        if not self._addends:
            return self._words.target(value, 0)
        return self._words.number_near(value, self._error)

    def __str__(self) -> str:
        text = " ".join([self._amount(self._start), *map(str, self._addends)])
        return text.removeprefix("0 + ")

    def lines(self) -> list[str]:
        """Return a few lines for a picture, with the terms that vary most."""
        order = (-self._spreads).argsort(kind="stable").tolist()
        shown = order if len(order) <= _MOST_LINES else order[: _MOST_LINES - 1]
        lines = [self._amount(self._start), *(str(self._addends[at]) for at in shown)]
        return lines + [f"+ {len(order) - len(shown)} more terms"] * (len(shown) < len(order))

    def worked_out(self, row: Table, prediction: float) -> list[str]:
        """Return a line for each addend of one row's sum, and for the result."""
        total = self._start
        lines = [f"start at {self._amount(total)}"] if self._addends else []
        for addend in self._addends:
            term, remark = addend.term, ""
            value = float(row.column(term.feature)[0])
            if term.code == NUMBER:
                used = term.fill if math.isnan(value) else min(max(value, term.low), term.high)
                remark = f" (is {self._value(term, value)}"
                remark += ")" if used == value else f", counts as {self._value(term, used)})"
            elif math.isnan(value) if term.code == MISSING else value == term.code:
                used = 1.0
            else:
                continue
            amount = term.weight * (used - addend.origin)
            total += amount
            lines.append(f"{addend}{remark} adds {self._amount(amount)}")
        is_held = prediction in self._bounds and abs(total - prediction) > self._error > 0
        remark = f" (the sum, {self._amount(total)}, is outside the leaf's range)" * is_held
        return [*lines, f"=> {self._amount(prediction)}{remark}"]

    def _value(self, term: LeafTerm, value: float) -> str:
        column = self._words.schema.column(term.feature)
        if math.isnan(value):
            return "missing"
        if column.kind not in ("number", "boolean"):
            return rounding.exact_time(column, value)
        error = 0 if value.is_integer() else self._error / abs(term.weight)
        return rounding.number_near(value, error, rounding.significant, 6)
