"""A model as a real scikit-learn tree, which tools such as shap and dtreeviz insist on."""

from copy import deepcopy
from typing import Any

import numpy as np

from dtree.data import Schema
from dtree.model import FittedModel, ModelHolder, fitted_model
from dtree.tree import Tree

# Those that scikit-learn's trees take too, with the same meaning.
_PARAMETERS = (
    "criterion",
    "splitter",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "class_weight",
    "ccp_alpha",
)


def to_sklearn(model: ModelHolder) -> Any:
    """Return a fitted scikit-learn tree that equals `predict` on float32 input.

    Nodes keep their numbers. Where classes tie and scikit-learn would pick another, the winner's
    probability is raised to just above the rest.

    Parameters
    ----------
    model : estimator
        A fitted binary tree that tests only numbers and booleans.

    Returns
    -------
    sklearn.tree.DecisionTreeClassifier or sklearn.tree.DecisionTreeRegressor
        A tree that shares nothing with `model`. It takes all of the model's columns, as numbers:
        put any number in place of text that is never tested.

    Raises
    ------
    ValueError
        For tests on categories or dates, oblique tests and fractional instances, and for a split
        between training values that are the same in float32.

    Examples
    --------
    >>> import dtree
    >>> model = dtree.DecisionTreeRegressor().fit([[1], [2]], [10, 20])
    >>> dtree.to_sklearn(model).predict([[2]]).tolist()
    [20.0]
    """
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    fitted = fitted_model(model)
    tree, schema = fitted.tree, fitted.schema
    fitted.require_constant_leaves("to_sklearn", "Use export_onnx or export_code.")
    _check_convertible(tree, schema)
    # Its private attributes and its tree's constructor vary by version. A one-row fit shows both.
    twin = DecisionTreeRegressor() if fitted.classes is None else DecisionTreeClassifier()
    twin.fit(np.zeros((1, schema.n_columns), np.float32), np.zeros((1, tree.n_outputs), int))
    constructor, (n_features, _, *others), state = twin.tree_.__reduce__()
    twin.tree_ = constructor(n_features, tree.n_classes.copy(), *others)
    twin.tree_.__setstate__(
        {
            "max_depth": tree.max_depth,
            "node_count": tree.node_count,
            "nodes": _nodes(tree, state["nodes"]),
            "values": tree.value.copy() if fitted.classes is None else _shares(fitted),
        }
    )
    # The parameters change no answer, but tools such as dtreeviz read them.
    own = {name: getattr(model, name) for name in _PARAMETERS if hasattr(model, name)}
    twin.set_params(**deepcopy(own))
    twin.max_features_ = getattr(model, "max_features_", schema.n_columns)
    if schema.is_labelled:  # with names, scikit-learn objects to columns that it cannot match
        twin.feature_names_in_ = np.array(list(map(schema.name, range(schema.n_columns))), object)
    if fitted.classes is not None:
        labels, counts = (
            [classes.labels.copy() for classes in fitted.classes],
            tree.n_classes.copy(),
        )
        twin.classes_, twin.n_classes_ = (labels, counts) if labels[1:] else (labels[0], counts[0])
    return twin


def _check_convertible(tree: Tree, schema: Schema) -> None:
    for index in tree.router.tested_columns:
        if (kind := schema.column(index).kind) not in ("number", "boolean"):
            raise ValueError(
                f"to_sklearn takes tests on numbers, but {schema.name(index)!r} is a {kind}. "
                "Encode it as numbers, and fit again."
            )
    if tree.router.is_fractional:
        raise ValueError(
            "to_sklearn cannot convert a tree that sends missing values down every branch, as ID3 "
            "and C4.5 do: scikit-learn's trees send them down one."
        )
    if len(tree.term_features):
        raise ValueError("to_sklearn cannot convert oblique tests: scikit-learn's read one column.")
    with np.errstate(over="ignore", under="ignore"):
        low, high = tree.cut_low.astype(np.float32), tree.cut_high.astype(np.float32)
    merged = (low == high) & (tree.n_children > 0) & (tree.threshold != np.inf)
    if merged.any():
        node = merged.argmax()
        raise ValueError(
            f"Node {node} splits {schema.name(tree.feature[node])!r} between "
            f"{tree.cut_low[node]} and {tree.cut_high[node]}, which float32 cannot separate, and "
            "scikit-learn reads its input as float32. Fit on float32 values."
        )


def _nodes(tree: Tree, leaf: np.ndarray) -> np.ndarray:
    """Return the tree as records, given the record of one leaf."""
    nodes = np.zeros(tree.node_count, leaf.dtype)  # zero also says "numeric split", from 1.10 on
    is_leaf = tree.n_children == 0
    nodes[is_leaf] = leaf
    nodes["left_child"], nodes["right_child"] = tree.children_left, tree.children_right
    nodes["missing_go_to_left"] = tree.missing_go_to_left
    nodes["threshold"] = tree.boundary
    for name in ("feature", "impurity", "n_node_samples", "weighted_n_node_samples"):
        nodes[name] = getattr(tree, name)
    return nodes


def _shares(model: FittedModel) -> np.ndarray:
    shares, winners = model.tree.value.copy(), model.node_winners
    nodes, outputs = np.nonzero(shares.argmax(axis=2) != winners)
    highest = shares[nodes, outputs].max(axis=1)
    is_overruled = shares[nodes, outputs, winners[nodes, outputs]] < highest - model.tie_tolerance
    if (is_overruled & (model.tree.n_children[nodes] == 0)).any():
        raise ValueError(
            "to_sklearn cannot convert a tree whose costs overrule a leaf's most likely class, "
            "which is what scikit-learn's trees predict. For two classes, class_weight gives the "
            "same labels."
        )
    nodes, outputs, highest = nodes[~is_overruled], outputs[~is_overruled], highest[~is_overruled]
    shares[nodes, outputs, winners[nodes, outputs]] = np.nextafter(highest, 2)
    return shares
