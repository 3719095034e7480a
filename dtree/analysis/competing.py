"""The best split of every column at a node."""

from dataclasses import replace
from typing import Any

from dtree.analysis.stumps import best_stumps, checked_node, for_part, read_rows, rows_at
from dtree.export.describe.rules import premises
from dtree.export.describe.wording import Wording
from dtree.model import fitted_model
from dtree.reading import Inputs


def competing_splits(
    model: Any, X: Any, y: Any, node: int = 0, sample_weight: Any = None
) -> dict[str, list[Any]]:
    """Return columns for a data frame with each column's best split at a node, the best first.

    The splits obey the model's criterion, weights and limits on a leaf. A column that has no such
    split is left out.

    Parameters
    ----------
    model : estimator
        A fitted model.
    X, y
        Labelled rows, usually those of training. Those that reach the node are used.
    node : int, default=0
        A node or a leaf, by its number.
    sample_weight : array-like of shape (n_rows,), optional
        How many cases each row stands for.

    Returns
    -------
    dict of list
        `column` has the label or position, and `rule` the test of the first branch. `gain` is the
        fall in impurity. `score`, which orders the lines, is the gain less CART's correction for
        many categories. ID3 and C4.5 add `gain_ratio`.

    Examples
    --------
    >>> import dtree
    >>> X, y = [["ash", 1], ["elm", 2], ["ash", 3], ["elm", 4]], [0, 0, 1, 1]
    >>> table = dtree.competing_splits(dtree.DecisionTreeClassifier().fit(X, y), X, y)
    >>> table["column"], table["rule"][0], table["gain"]
    ([1, 0], 'feature_1 <= 2', [0.5, 0.0])
    """
    fitted, recipe = fitted_model(model), model._recipe()
    fitted.require_constant_leaves("competing_splits", "Its gains are those of means.")
    tree, schema = fitted.with_altered_priors().tree, fitted.schema
    node = checked_node(tree, node)
    sample = read_rows(recipe, fitted, Inputs(X, y, sample_weight))
    rows, columns = rows_at(tree, node, sample), range(schema.n_columns)
    learner = for_part(recipe.learner_for(sample.summary), sample, rows)
    found = best_stumps(rows, learner, columns, recipe.n_jobs)
    schema = schema.with_facts(sample.table, columns, sample.rows)
    table: dict[str, list[Any]] = {name: [] for name in ("column", "rule", "gain", "score")}
    ratios = table.setdefault("gain_ratio", []) if learner.branching == "multiway" else []
    # Rounding settles a tie as growth does, for the lowest column.
    for index in sorted(found, key=lambda index: -float(f"{found[index][1]['score']:.11g}")):
        stump, figures = found[index]
        alone = replace(fitted.with_tree(stump), schema=schema)
        table["column"].append((schema.labels or columns)[index])
        table["rule"].append(next(iter(premises(Wording("competing_splits", alone))))[1])
        table["gain"].append(figures["gain"])
        table["score"].append(figures["score"])
        ratios.append(figures["gain"] / (figures["split_info"] or float("inf")))
    return table
