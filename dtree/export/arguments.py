"""The checks of the arguments that exports share."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from dtree.data import Schema
from dtree.estimators.base import TreeEstimator
from dtree.parameters import NONE, check_parameters, one_of, real, whole
from dtree.tree import Tree

_ALLOWED = {
    "max_depth": (NONE, whole(0)),
    "max_levels": (NONE, whole(1)),
    "decimals": (NONE, whole(0)),
    "precision": (NONE, whole(0)),
    "spacing": (whole(1),),
    "label": (one_of("all", "root", "none"),),
    "fontsize": (NONE, real(0)),
}


def fitted_tree(model: Any) -> Tree:
    """Return the tree of a fitted model, or raise an error that says what `model` is instead."""
    if not isinstance(model, TreeEstimator):
        kind = type(model)
        raise TypeError(
            f"A {kind.__module__}.{kind.__qualname__} is not an estimator instance from dtree."
        )
    return model._fitted_tree()


def check_options(function: str, **options: Any) -> None:
    """Raise ValueError for an option of an export that is out of range."""
    rules = {name: _ALLOWED[name] for name in options}
    check_parameters(SimpleNamespace(**options), rules, function)


def listed(names: Any, argument: str) -> list[Any]:
    """Return names that have an order as a list."""
    if isinstance(names, str | bytes | dict | set) or not np.iterable(names):
        raise TypeError(f"{argument} must be a list of names, not {type(names).__name__}.")
    return list(names)


def column_names(feature_names: Any, schema: Schema) -> list[Any]:
    """Return `feature_names` as a list with one for each column."""
    names = listed(feature_names, "feature_names")
    if len(names) != schema.n_columns:
        raise ValueError(
            f"feature_names must contain {schema.n_columns} elements, got {len(names)}."
        )
    return names
