"""A model as one SQL expression."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, get_args

from dtree.data import Schema, per_column
from dtree.export.deploy.branching import least_nesting, node_tests
from dtree.export.deploy.request import (
    Answer,
    chosen_answer,
    given_names,
    unused_prefix,
    used_columns,
)
from dtree.export.deploy.sql.cases import case_expression
from dtree.export.deploy.sql.columns import Reading, Unit, read_column
from dtree.export.deploy.sql.conditions import Conditions
from dtree.export.deploy.sql.dialects import DIALECTS, DialectName
from dtree.export.deploy.sql.fractional import FractionalSum
from dtree.export.deploy.sql.linear import NESTING, linear_expression
from dtree.export.deploy.sql.syntax import Dialect
from dtree.export.deploy.values import time_kind
from dtree.model import FittedModel, ModelHolder, fitted_model


def export_sql(
    model: ModelHolder,
    dialect: DialectName = "sqlite",
    *,
    probability_of: Any = None,
    output: int | None = None,
    leaf: bool = False,
    feature_names: Sequence[str] | Mapping[Any, str] | None = None,
    units: Mapping[Any, Unit] | None = None,
) -> str:
    """Return a SQL expression that equals `predict` on every row.

    Parameters
    ----------
    model : estimator
        A fitted model.
    dialect : str, default="sqlite"
        The engine that is to run it: "sqlite", "duckdb", "postgres", "mysql" (MariaDB too),
        "spark", "bigquery", "snowflake" or "sqlserver".
    probability_of : label, optional
        Give this class's probability in place of the predicted label.
    output : int, optional
        Which output to give, if the model has several.
    leaf : bool, default=False
        Give the number of the row's node, as `apply` does, in place of the prediction.
    feature_names : sequence of str, or dict of label to str, optional
        The table's names for the columns. By default they are the labels in training, or else
        ``feature_0``, ``feature_1`` and so on.
    units : dict of label to {"s", "ms", "us", "ns"}, optional
        The columns of dates, times or durations that the table holds as numbers, and what those
        count: since 1970, or since midnight. Required where the engine has no such type.

    Returns
    -------
    str
        The expression, for ``SELECT <expression> FROM <table>``.

    Raises
    ------
    ValueError
        If the engine cannot hold a name or value of the model, or the model is past its limits.

    Examples
    --------
    >>> import dtree
    >>> model = dtree.DecisionTreeClassifier().fit([[1], [2], [3]], ["small", "large", "large"])
    >>> print(dtree.export_sql(model, "postgres", feature_names=["size"]))
    CASE
      WHEN "size"::float8 <= 1.5 THEN 'small'
      ELSE 'large'
    END
    """
    fitted = fitted_model(model)
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {list(DIALECTS)}, not {dialect!r}.")
    engine, names = DIALECTS[dialect], given_names(fitted.schema, feature_names)
    answer = chosen_answer(fitted, probability_of, output, leaf)
    if answer.linear:
        engine = replace(engine, max_nesting=engine.max_nesting - NESTING)
    columns, units = used_columns(fitted, answer), _units(fitted, units, names)
    conditions = Conditions(engine, _readings(fitted.schema, columns, engine, names, units))
    expression = _expression(fitted, answer, conditions, unused_prefix(names))
    engine.check_size(len(expression.encode()))
    return expression


def _units(model: FittedModel, units: Any, names: Sequence[str] | None) -> dict[int, Unit]:
    if units is None:
        return {}
    schema = model.schema
    if isinstance(units, Mapping) and names and set(units) <= set(names):
        listed = [units.get(name) for name in names]
    else:
        listed = per_column(units, schema.labels, schema.n_columns, "units", None)
    given = {index: unit for index, unit in enumerate(listed) if unit is not None}
    for index, unit in given.items():
        if unit not in get_args(Unit):
            raise ValueError(f"A unit must be one of {get_args(Unit)}, not {unit!r}.")
        if not time_kind(schema.column(index)):
            raise ValueError(
                f"units is for dates, times and durations, and {schema.name(index)!r} is none."
            )
    return given


def _readings(
    schema: Schema,
    columns: Sequence[int],
    dialect: Dialect,
    names: Sequence[str] | None,
    units: Mapping[int, Unit],
) -> dict[int, Reading]:
    owners: dict[Any, list[str]] = {}
    for name in names or ():
        owners.setdefault(dialect.folded(name), []).append(name)
    readings = {}
    for feature in columns:
        name = schema.name(feature) if names is None else names[feature]
        if len(alike := owners.get(dialect.folded(name), [])) > 1:
            raise ValueError(
                f"{dialect.name} cannot tell the columns {alike[0]!r} and {alike[1]!r} apart. "
                "Pass other names as feature_names."
            )
        readings[feature] = read_column(dialect, schema, feature, name, units.get(feature))
    return readings


def _expression(model: FittedModel, answer: Answer, conditions: Conditions, prefix: str) -> str:
    """Return the answer for whole rows and, where that is NULL, for fractional instances."""
    dialect, record, needs = conditions.dialect, f"{prefix}row", least_nesting(model.tree)
    constant, is_fractional = cache(dialect.constant), answer.amounts is not None
    test_at = cache(node_tests(model)) if is_fractional else node_tests(model)
    fields: dict[str, str] = {}
    if any(reading.is_long for reading in conditions.readings.values()):
        fields, conditions = conditions.named(record)

    def answer_at(node: int) -> str:
        if answer.linear:
            return linear_expression(answer.linear, node, conditions, prefix)
        return "NULL" if is_fractional and needs[node] else constant(answer.by_node[node])

    guards, misread = conditions.failure(), conditions.misread()
    if misread and dialect.misread:  # the fractional sum reads with care, and takes whole rows too
        guards.append(f"WHEN {misread} THEN {'NULL' if is_fractional else dialect.misread[1]}")
    expression = case_expression(test_at, needs, conditions, answer_at, guards)
    if is_fractional:
        own_fields: dict[str, str] = {}
        if dialect.let and not fields:
            own_fields, conditions = conditions.named(record)
        tests = {node: test_at(node) for node, depth in enumerate(needs) if depth}
        total = FractionalSum(model, tests, conditions).answer(answer, prefix)
        total = dialect.with_names(record, own_fields, total) if own_fields else total
        expression = f"COALESCE({expression},\n{total})"
    return dialect.with_names(record, fields, expression) if fields else expression
