"""Docstring sections that several estimators share, written once."""

import inspect
from typing import TypeVar

Class = TypeVar("Class", bound=type)

SECTIONS = {
    "max_depth": """max_depth : int, optional
        Most tests on a path. By default there is no limit.""",
    "min_weight_fraction_leaf": """min_weight_fraction_leaf : float, default=0.0
        Least part of the total weight that a leaf may have.""",
    "class_weight": """class_weight : dict, list of dict or "balanced", optional
        A factor on the weight of each class's rows; a list has one dict for each output.
        "balanced" gives every class the same total weight.""",
    "random_state": """random_state : int, RandomState or Generator, optional
        Seeds `max_features` and the random splitter, where the estimator has them, and the choice
        of held-out rows and folds. Without it, only the first two differ between runs.""",
    "pruning": """pruning : str, pruner or None
        A pruner from `dtree.pruning`, or "pre", "reduced_error", "error_based", "cv",
        "term_charge" or "leaf_charge" for one with its default settings.""",
    "engine": """categorical_features : "auto", or list of names, indices or bools, default="auto"
        String, categorical and enum columns are always categories. A list marks more columns.
    max_bins : int, optional
        Cut each ordered column into at most this many bins, from 2 to 65,535, and split only
        between bins. By default splits are exact.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use. It never changes the tree.
    verbose : bool, default=False
        Whether to show a progress bar.""",
    "attributes": """tree_ : Tree
        The nodes, as read-only arrays.
    schema_ : Schema
        The kind of each column, and the levels of the categorical ones.
    pruning_path_ : PruningPath
        The alphas, leaves and losses that cross-validation chose from, if it pruned the tree.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the total impurity decrease.
    n_features_in_, n_outputs_ : int
        Columns and outputs seen in `fit`.
    feature_names_in_ : ndarray of str
        The column names, if there were any.""",
    "class_attributes": """classes_ : ndarray, or a list with one for each output
        The sorted labels.
    n_classes_ : int or ndarray
        Their number.""",
    "cart": """splitter : {"best", "random"}, default="best"
        Whether each ordered column offers its best threshold or a random one.
    min_samples_split : int or float, default=2
        Fewest rows in a node that is split; a float is a part of all rows.
    min_samples_leaf : int or float, default=1
        Fewest rows in a leaf; a float is a part of all rows.
    max_features : int, float, "sqrt" or "log2", optional
        Columns drawn at each node. More are drawn if none of them can be split.
    max_leaf_nodes : int, optional
        Most leaves. The split with the greatest impurity decrease is always made next.
    min_impurity_decrease : float, default=0.0
        Least fall in impurity, times the node's part of the total weight, for a split.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning.
    monotonic_cst : array-like of shape (n_features,), optional
        1 where the prediction may only rise with a column, -1 where it may only fall, else 0. For
        two classes it constrains the probability of the second.""",
    "min_gain": """min_gain : float, default=0.0
        A node whose best split scores less than this becomes a leaf.""",
}


def with_shared_sections(cls: Class) -> Class:
    """Fill the ``%(name)s`` fields of a class's docstring."""
    if cls.__doc__ is not None:  # python -OO drops docstrings
        text = inspect.cleandoc(cls.__doc__)
        cls.__doc__ = text % {name: part.replace("\n    ", "\n") for name, part in SECTIONS.items()}
    return cls
