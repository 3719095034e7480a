"""Shapley values of a tree's predictions."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dtree._core.table.matrix import Matrix
from dtree._core.tree.shapley import Explainer
from dtree.data import Table, read_features
from dtree.model import fitted_model
from dtree.threads import Workers, even_spans
from dtree.tree import FRACTIONAL, Tree

_LEAST_ROWS_PER_TASK = 32  # The rows of a task share the cost of walking the tree.


class ShapValues(NamedTuple):
    """What `shap_values` returns. The names and shapes are those of ``shap.Explanation``.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns, ...)
        What each column adds to each row's prediction. An axis of outputs follows if there are
        several, and then, for a classifier, an axis of classes in the order of `classes_`.
    base_values : ndarray of shape (n_rows, ...)
        The prediction when no column is known. It is the same for every row.
    feature_names : list of str
        The columns, in the order of training.
    """

    values: np.ndarray
    base_values: np.ndarray
    feature_names: list[str]


def shap_values(model: Any, X: Any) -> ShapValues:
    """Return exact path-dependent TreeSHAP values: each column's part in each row's prediction.

    A row's values and its base value add up to `predict_proba` for a classifier, and to `predict`
    for a regressor. The work is shared among the model's `n_jobs` threads.

    Parameters
    ----------
    model : estimator
        A fitted model without oblique tests.
    X : array, list of rows, data frame, sparse matrix or dict
        The rows to explain, in memory, as `predict` takes them.

    Returns
    -------
    ShapValues
        `values`, `base_values` and `feature_names`.

    Examples
    --------
    >>> import dtree
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0.0, 0.0, 0.0, 8.0]
    >>> shap = dtree.shap_values(dtree.DecisionTreeRegressor().fit(X, y), [[1, 1], [0, 1]])
    >>> shap.values.round(6).tolist(), shap.base_values.tolist()
    ([[3.0, 3.0], [-3.0, 1.0]], [2.0, 2.0])
    """
    fitted = fitted_model(model)
    tree, schema = fitted.tree, fitted.schema
    fitted.require_constant_leaves(
        "shap_values", "Use explain, or pass the model's predict function to shap.Explainer."
    )
    if tree.n_terms.any():
        raise ValueError(
            "shap_values cannot explain oblique tests: path-dependent TreeSHAP needs each test to "
            "look at one column. Pass the model's predict function to shap.Explainer instead."
        )
    if tree.router.is_fractional and (tree.missing_branch[tree.n_children > 0] != FRACTIONAL).any():
        raise ValueError("This tree divides missing values among the branches of only some tests.")
    if not tree.weighted_n_node_samples[tree.n_children > 0].all():
        raise ValueError("This tree has a split of no training weight, so its shares are unknown.")
    table = read_features(X, schema, fitted.estimator_name, tested=tree.router.tested_columns)
    values, base = _explain(tree, table, getattr(model, "n_jobs", None))
    shape = [tree.n_outputs] if tree.n_outputs > 1 else []
    shape += [] if fitted.classes is None else [tree.max_n_classes]
    return ShapValues(
        values.reshape(table.n_rows, tree.n_features, *shape),
        np.tile(base, table.n_rows).reshape(table.n_rows, *shape),
        [str(schema.name(column)) for column in range(tree.n_features)],
    )


@lru_cache
def _quadrature_rule(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the Gauss-Legendre points and weights on (0, 1)."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


def _explain(tree: Tree, table: Table, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the values by row, column and number in `tree.value`, and the base values."""
    reach, node_values = tree.share.copy(), tree.value.reshape(tree.node_count, -1)
    for nodes in tree.depth_slices[1:]:
        reach[nodes] *= reach[tree.parent[nodes]]
    # The root's own value is another one if leaves hold medians, or are constrained.
    base = (node_values * (reach * (tree.n_children == 0))[:, None]).sum(axis=0)
    values = np.zeros((table.n_rows, tree.n_features, len(base)))
    if tree.node_count == 1:
        return values, base

    most_columns_on_a_path = min(tree.max_depth, len(tree.router.tested_columns))
    points, weights = _quadrature_rule((most_columns_on_a_path + 1) // 2)
    matrix = Matrix(table.values)

    def explain_span(start: int, stop: int) -> None:
        Explainer(tree, points, weights).explain(matrix, values, start, stop)

    with Workers(n_jobs) as workers:
        n_tasks = workers.parts_for(table.n_rows * node_values.size * len(points))
        n_tasks = min(n_tasks, max(table.n_rows // _LEAST_ROWS_PER_TASK, workers.n_threads))
        workers.run(explain_span, even_spans(table.n_rows, n_tasks))
    return values, base
