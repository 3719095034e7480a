"""A test's conditions in SQL."""

import math
import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dtree.export.deploy.sql.columns import Reading
from dtree.export.deploy.sql.syntax import Dialect, grouped
from dtree.export.deploy.values import moment_note
from dtree.export.describe.conditions import NodeTest, Outcome

# What the rest of an expression may add to the depth of an oblique sum.
_DEPTH_AROUND_A_SUM = 25


class Conditions(NamedTuple):
    """Writes conditions on the columns that a tree tests. Where one is not met it may be NULL."""

    dialect: Dialect
    readings: Mapping[int, Reading]
    nulls_unseen: bool = False  # whether the readings are NULL for unseen categories

    def misread(self) -> str | None:
        """Return the condition under which some column's reading is wrong, if there is one."""
        cases = [reading.misread for reading in self.readings.values() if reading.misread]
        return grouped(cases, " OR ") or None

    def failure(self) -> list[str]:
        """Return the arm, if one is needed, that fails on a value which cannot be read."""
        cases = [reading.unreadable for reading in self.readings.values() if reading.unreadable]
        return [self.dialect.failure.format(grouped(cases, " OR "))] if cases else []

    def named(self, record: str) -> tuple[dict[str, str], "Conditions"]:
        """Return careful readings as fields for `Dialect.with_names`, and conditions on those.

        Every column is named. In a subquery, one called oid or rowid would mean the row's number.
        """
        fields, readings = {}, {}
        for feature, reading in self.readings.items():
            value, keys = reading.careful or reading.value, reading.keys
            if keys:
                value = f"CASE WHEN {value} IN ({', '.join(keys)}) THEN {value} END"
            elif reading.may_be_nan:
                value = self.dialect.without_nan.format(value)
            fields[name := f"{record}{feature}"] = value
            readings[feature] = Reading(
                self.dialect.reference(record, name), keys=keys, is_date=reading.is_date
            )
        return fields, Conditions(self.dialect, readings, nulls_unseen=True)

    def is_unknown(self, feature: int) -> str:
        """Return the condition that a value is missing, or is a category unseen in training."""
        reading = self.readings[feature]
        if reading.keys and not self.nulls_unseen:
            return self._outside(feature, range(len(reading.keys)))
        return self._missing(reading)

    def among(self, feature: int, codes: Iterable[int], negated: bool = False) -> str:
        """Return the condition that a column holds one of some categories, or another value."""
        value, keys = self.readings[feature].value, self.readings[feature].keys
        if not (listed := ", ".join([keys[code] for code in codes])):
            return f"{value} IS NOT NULL" if negated else "1 = 0"
        if ", " not in listed:
            return f"{value} {'<>' if negated else '='} {listed}"
        return f"{value} {'NOT IN' if negated else 'IN'} ({listed})"

    def takes(self, test: NodeTest, branch: Outcome) -> str:
        """Return the condition under which a whole row takes `branch`."""
        if test.kind == "categories":
            if not branch.takes_missing:
                return self.among(test.feature, branch.codes)
            return self._outside(test.feature, _codes(w for w in test.branches if w is not branch))
        reading = self._projection(test) if test.terms else self.readings[test.feature]
        is_first = branch is test.branches[0]
        if test.kind == "missing":
            if is_first:
                return "1 = 1" if branch.takes_missing else self._known(reading)
            return self._missing(reading) if branch.takes_missing else "1 = 0"
        if test.boundary == -math.inf and not self.dialect.infinity:
            comparison = f"{'<' if is_first else '>='} {self.dialect.real(-sys.float_info.max)}"
        else:
            cut = self.dialect.cut(test.threshold, test.boundary)
            comparison = f"{'<=' if is_first else '>'} {cut}"
        condition = f"{reading.value} {comparison}"
        if reading.is_date:
            condition += f" /* {moment_note(test.threshold)} */"
        if branch.takes_missing:
            return f"({condition} OR {self._missing(reading)})"
        # Most engines put NaN above every number.
        return condition if is_first else self._unless_nan(condition, reading)

    def takes_none(self, test: NodeTest) -> str:
        """Return the condition under which a fractional test sends no whole row on."""
        if test.kind == "categories":
            return self._outside(test.feature, _codes(test.branches))
        return self._missing(self.readings[test.feature])

    def _outside(self, feature: int, codes: Iterable[int]) -> str:
        unlisted = self.among(feature, codes, negated=True)
        return f"({unlisted} OR {self.readings[feature].value} IS NULL)"

    def _missing(self, reading: Reading) -> str:
        if not (reading.may_be_nan and self.dialect.is_nan):
            return f"{reading.value} IS NULL"
        return f"({reading.value} IS NULL OR {self.dialect.is_nan.format(reading.value)})"

    def _known(self, reading: Reading) -> str:
        return self._unless_nan(f"{reading.value} IS NOT NULL", reading)

    def _unless_nan(self, condition: str, reading: Reading) -> str:
        if not (reading.may_be_nan and self.dialect.is_nan):
            return condition
        return f"{condition} AND NOT {self.dialect.is_nan.format(reading.value)}"

    def _projection(self, test: NodeTest) -> Reading:
        dialect = self.dialect
        # Brackets would make the sum shallower, but round it in another order.
        if len(test.terms) > dialect.max_depth - _DEPTH_AROUND_A_SUM:
            raise ValueError(
                f"An oblique test adds {len(test.terms):,} terms, which is past {dialect.name}'s "
                f"limit of {dialect.max_depth:,} on the depth of an expression. Lower max_terms."
            )
        addends = (
            f"{dialect.real(weight)} * COALESCE({self.number(feature)}, {dialect.real(fill)})"
            for feature, weight, fill in test.terms
        )
        total = f"({' + '.join(addends)})"
        return Reading(dialect.without_nan.format(total) if dialect.is_nan else total)

    def number(self, feature: int) -> str:
        """Return a column as a sum adds it, NULL if it is missing."""
        value, may_be_nan, *_ = self.readings[feature]
        return self.dialect.without_nan.format(value) if may_be_nan else value


def _codes(branches: Iterable[Outcome]) -> list[int]:
    return [code for branch in branches for code in branch.codes]
