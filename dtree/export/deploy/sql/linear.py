"""A leaf's linear model in SQL."""

from dtree.export.deploy.sql.conditions import Conditions
from dtree.model.linear import MISSING, NUMBER, LeafTerm, LinearModels

NESTING = 3  # the levels that a model takes, of those that an engine allows


def linear_expression(linear: LinearModels, node: int, conditions: Conditions, prefix: str) -> str:
    """Return a node's prediction, added up in the order that `predict` does."""
    dialect = conditions.dialect
    addends = [_addend(term, conditions) for term in linear.terms(node)]
    total = "\n    + ".join([dialect.real(linear.intercept.item(node)), *addends])
    if not addends:
        return total
    least, greatest = (dialect.real(own.item(node)) for own in (linear.least, linear.greatest))
    if dialect.greatest:
        return f"{dialect.least}({dialect.greatest}({total}, {least}), {greatest})"
    record, name = f"{prefix}leaf", f"{prefix}sum"
    value = dialect.reference(record, name)
    return dialect.with_names(record, {name: total}, _held(value, least, greatest, value))


def _held(value: str, low: str, high: str, otherwise: str) -> str:
    arms = f"WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high}"
    return f"CASE {arms} ELSE {otherwise} END"


def _addend(term: LeafTerm, conditions: Conditions) -> str:
    dialect = conditions.dialect
    weight = dialect.real(term.weight)
    if term.code != NUMBER:
        is_met = (
            conditions.is_unknown(term.feature)
            if term.code == MISSING
            else conditions.among(term.feature, [term.code])
        )
        return f"CASE WHEN {is_met} THEN {weight} ELSE 0 END"
    value, low, high = conditions.number(term.feature), *map(dialect.real, (term.low, term.high))
    known = f"COALESCE({value}, {dialect.real(term.fill)})"
    if dialect.greatest:
        return f"{weight} * {dialect.least}({dialect.greatest}({known}, {low}), {high})"
    return f"{weight} * {_held(value, low, high, known)}"
