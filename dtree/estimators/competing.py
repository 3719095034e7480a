"""An estimator's competing splits, which take its parameters as well as its model."""

from typing import Any

from dtree.analysis.competing import best_of_each_column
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
    fitted = fitted_model(model)
    return best_of_each_column(model._recipe(), fitted, Inputs(X, y, sample_weight), node)
