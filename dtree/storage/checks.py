"""What a stored schema, classes and tree must satisfy before a model may use them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtree._core.objective import OBJECTIVES
from dtree.data import Classes, Schema
from dtree.data.limits import MAX_CLASSES
from dtree.data.targets import label_values
from dtree.model.fitted import FittedModel, PruningPath
from dtree.model.linear import MISSING, NODE_FIELDS, NUMBER, LinearModels
from dtree.tree import ARRAYS, FRACTIONAL, LEAF, NODE_ARRAYS, RAGGED_ARRAYS, Tree

_ROUNDING = 1e-6


def require(condition: Any, complaint: str) -> None:
    """Raise ValueError with the complaint unless the condition holds."""
    if not condition:
        raise ValueError(complaint)


def is_count(value: Any, least: int, most: float) -> bool:
    """Return whether `value` is an integer in a closed range."""
    return isinstance(value, int | np.integer) and bool(least <= value <= most)


def _is_within(array: np.ndarray, least: float, most: float) -> bool:
    """Return whether all entries are in a closed range, which NaN is not."""
    return not array.size or bool(least <= array.min() and array.max() <= most)


def _is_finite(array: np.ndarray) -> bool:
    return bool(np.isfinite(array).all())


def check_classes(classes: Classes) -> None:
    """Check that the labels are distinct and sorted, and that the tie order lists each once."""
    labels, order = classes.labels, classes.tie_order
    require(labels.ndim == 1 and 0 < len(labels) <= MAX_CLASSES, "the labels have a wrong shape")
    require(
        labels[0] == labels[0] and (labels[1:] > labels[:-1]).all(),
        "the labels are not distinct and sorted",
    )
    if labels.dtype == object:
        label_values(classes)  # refuses objects that fit would refuse
    require(
        order.dtype.kind == "i" and np.array_equal(np.sort(order), np.arange(len(labels))),
        "the tie order does not list each class once",
    )
    require(is_count(classes.n_declared, 0, np.inf), "the count of declared classes is wrong")


def checked_tree(
    arrays: Mapping[str, np.ndarray], schema: Schema, classes: tuple[Classes, ...] | None
) -> Tree:
    """Return the tree that the arrays describe, if it is whole and fits the schema and classes."""
    _check_shapes(arrays)
    n_outputs, width = arrays["value"].shape[1:]
    counts = [1] * n_outputs if classes is None else [len(output.labels) for output in classes]
    require(
        len(counts) == n_outputs and width == max(counts),
        "the tree's values do not match the classes",
    )
    tree = Tree(arrays, schema.n_columns, np.array(counts, np.intp))
    for counter, names in RAGGED_ARRAYS.items():
        total = getattr(tree, counter).sum()
        require(all(len(arrays[name]) == total for name in names), f"{counter} does not add up")
    # Building the router checks each link, column and branch. Children come after their parent
    # and have only one, so there can be no cycle.
    is_fractional = tree.router.is_fractional
    _check_tests(tree, schema)
    _check_statistics(tree, is_fractional)
    if classes is None:
        require(_is_finite(tree.value), "a predicted value is not finite")
    else:
        require(_is_within(tree.value, -_ROUNDING, 1 + _ROUNDING), "a class share is out of range")
    return tree


def checked_linear(arrays: Mapping[str, np.ndarray], tree: Tree, schema: Schema) -> LinearModels:
    """Return the linear models that the arrays describe, if they fit the tree and the schema."""
    integers = {"n_terms": np.intp, "features": np.int32, "codes": np.int32}
    linear = LinearModels(
        **{
            name: np.array(array).astype(integers.get(name, np.float64), casting="safe")
            for name, array in arrays.items()
        }
    )
    require(
        tree.value.shape[1:] == (1, 1)
        and not (tree.router.is_fractional or len(tree.term_features))
        and _is_within(linear.n_terms, 0, len(linear.features))
        and all(
            array.shape == (tree.node_count if name in NODE_FIELDS else linear.n_terms.sum(),)
            and _is_finite(array)
            for name, array in linear.arrays().items()
        ),
        "the linear models do not match the tree",
    )
    require(_is_within(linear.features, 0, schema.n_columns - 1), "a term's column does not exist")
    counts, codes = schema.n_categories[linear.features], linear.codes
    require(
        np.where(counts, (codes >= 0) & (codes < counts), np.isin(codes, [NUMBER, MISSING])).all()
        and schema.blank.isdisjoint(linear.features.tolist()),
        "a term does not suit its column",
    )
    require(
        ((linear.lows <= linear.fills) & (linear.fills <= linear.highs)).all()
        and ((linear.lows < linear.highs) & (linear.weights != 0)).all()
        and (linear.least <= linear.greatest).all()
        and (linear.intercept.clip(linear.least, linear.greatest) == linear.intercept)[
            linear.n_terms == 0
        ].all(),
        "a linear model's bounds are out of order",
    )
    return linear


def check_model(model: FittedModel) -> None:
    """Check what a model holds beside its tree, schema and classes."""
    require(model.criterion in OBJECTIVES, "the criterion is unknown")
    require(0 <= model.tie_tolerance < 1, "the tie tolerance is out of range")
    require(0 < model.case_weight < np.inf, "the weight of a case is out of range")
    flags = model.is_class_weighted, model.is_monotonic, model.is_edited
    require(set(map(type, flags)) == {bool}, "a flag is no boolean")
    if (costs := model.costs) is not None:
        require(
            len(model.classes or ()) == 1
            and (costs.shape, costs.dtype) == ((model.tree.max_n_classes,) * 2, np.float64)
            and _is_within(costs, 0, 1e12),
            "the costs do not match the classes",
        )
    require(isinstance(model.pruning_path, PruningPath | None), "the pruning path is of no use")
    if (unshrunk := model.unshrunk) is not None:
        require(
            (unshrunk.shape, unshrunk.dtype) == (model.tree.value.shape, np.float64)
            and _is_finite(unshrunk)
            and (model.classes is None or _is_within(unshrunk, -_ROUNDING, 1 + _ROUNDING)),
            "the unshrunk values do not match the tree",
        )
    if (observed := model.recounted) is not None:
        own = model.tree.n_node_samples, model.tree.weighted_n_node_samples, model.tree.value
        require(
            all(
                (array.shape, array.dtype) == (like.shape, like.dtype) and _is_finite(array)
                for array, like in zip(observed, own, strict=True)
            )
            and min(observed.n_rows.min(), observed.weight.min()) >= 0
            and (model.classes is None or _is_within(observed.value, -_ROUNDING, 1 + _ROUNDING)),
            "the observed counts do not match the tree",
        )


def _check_shapes(arrays: Mapping[str, np.ndarray]) -> None:
    require(arrays.keys() == ARRAYS.keys(), "the tree lacks an array or has an unknown one")
    for name, dtype in ARRAYS.items():
        array = arrays[name]
        require(
            isinstance(array, np.ndarray)
            and array.dtype.kind == np.dtype(dtype).kind
            and np.can_cast(array.dtype, dtype)
            and array.ndim == (3 if name == "value" else 1),
            f"the tree's {name} has a wrong type or shape",
        )
    lengths = {len(arrays[name]) for name in NODE_ARRAYS}
    require(len(lengths) == 1 and arrays["value"].size, "the tree's arrays differ in length")


def _check_tests(tree: Tree, schema: Schema) -> None:
    is_leaf, is_categorical = tree.n_children == 0, tree.n_levels > 0
    require(((tree.feature == LEAF) == is_leaf).all(), "a leaf tests a column")
    require(
        (np.isnan(tree.threshold) == is_categorical).all(),
        "a threshold must be NaN at the categorical tests and only there",
    )
    require(
        _is_finite(tree.term_weights) and _is_finite(tree.term_fills),
        "an oblique term is not finite",
    )
    if schema.is_numeric and not schema.blank and not len(tree.level_codes):
        return
    ordered = np.concatenate([tree.feature[~(is_leaf | is_categorical)], tree.term_features])
    unordered = [
        index for index, column in schema.typed.items() if column.categories and not column.ordered
    ]
    require(
        not np.isin(ordered, [*unordered, *schema.blank]).any(),
        "a threshold is set on a categorical or blank column",
    )
    counts, codes = tree.n_levels[is_categorical], tree.level_codes
    limits = np.repeat(schema.n_categories[tree.feature[is_categorical]], counts)
    require(
        ((codes >= 0) & (codes < limits)).all(), "a test lists a category that its column lacks"
    )
    rises = codes[1:] > codes[:-1]
    rises[counts.cumsum()[:-1] - 1] = True  # where the next node's list starts
    require(rises.all(), "a test's categories are not in ascending order")


def _check_statistics(tree: Tree, is_fractional: bool) -> None:
    weight = tree.weighted_n_node_samples
    require(_is_within(weight, 0, np.finfo(float).max), "a node's weight is out of range")
    require(tree.n_node_samples.min() >= 0, "a node has a negative number of rows")
    if is_fractional:
        nodes = tree.n_children > 0
        require(
            (tree.missing_branch[nodes] == FRACTIONAL).all() and not len(tree.term_features),
            "fractional instances must be used at every test, and with no oblique ones",
        )
        whole, parts = weight[nodes], tree.sum_over_children(weight)[nodes]
        require(
            (np.abs(parts - whole) < _ROUNDING * whole).all(),
            "the shares of a node's branches do not sum to 1",
        )
