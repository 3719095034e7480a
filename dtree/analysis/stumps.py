"""One node's rows, and the trees of one test that could split them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dtree.cluster import is_dask
from dtree.data import Column
from dtree.data.columns import encode_column
from dtree.data.messages import READ_ERRORS, shown
from dtree.data.series import column_cells
from dtree.growth.assembly import Assembly
from dtree.growth.learners import CartLearner, Learner
from dtree.growth.local import LocalRows
from dtree.growth.recounting import recount
from dtree.model import FittedModel
from dtree.parameters import is_whole
from dtree.reading import Inputs
from dtree.recipe import Recipe
from dtree.sample import Sample
from dtree.threads import Workers
from dtree.tree import FRACTIONAL, Tree, routing, take_nodes


def read_rows(recipe: Recipe, model: FittedModel, inputs: Inputs) -> Sample:
    """Encode and check labelled rows for a fitted model, weighted as in its growth."""
    if is_dask(inputs.X):
        raise ValueError("This needs the rows in memory. Call compute() on X and y first.")
    sample = recipe.reader.more(inputs, model.schema, model.classes)
    if sample.y.shape[1] != model.tree.n_outputs:
        raise ValueError(
            f"y has {sample.y.shape[1]} outputs, but the model has {model.tree.n_outputs}."
        )
    if sample.classes and sample.y.min() < 0:
        raise ValueError("y has a label that is no class of the model. Fit anew to add a class.")
    return sample


def checked_node(tree: Tree, node: Any) -> int:
    """Return the number of a node that exists."""
    if not is_whole(node) or isinstance(node, bool) or not 0 <= node < tree.node_count:
        raise ValueError(
            f"Node {node!r} does not exist: the tree has nodes 0 to {tree.node_count - 1}."
        )
    return int(node)


def rows_in_leaves(tree: Tree, sample: Sample, leaves: Iterable[int]) -> Iterator[Sample]:
    """Yield the rows that reach each of some leaves. A fractional instance has its share."""
    rows, ends, shares = map(
        np.concatenate, zip(*routing.leaf_weights(tree, sample.own_table()), strict=True)
    )
    order = ends.argsort(kind="stable")
    for leaf in leaves:
        own = order[slice(*ends.searchsorted([leaf, leaf + 1], sorter=order))]
        yield sample.subset(rows[own]).part(shares[own], np.ones(len(own)))


def rows_at(tree: Tree, node: int, sample: Sample) -> Sample:
    """Return the rows that reach a node."""
    others = np.arange(tree.node_count) != node
    number = np.count_nonzero(tree.reachable(others)[:node])
    (rows,) = rows_in_leaves(tree.collapse(others), sample, [int(number)])
    if not rows.n_rows:
        raise ValueError(f"None of the rows reaches node {node}.")
    return rows


def for_part(learner: Learner, sample: Sample, rows: Sample, depth: int = 0) -> Learner:
    """Return the learner for some rows at a depth, with the limits that it has for all rows."""
    limits, scale = learner.limits, sample.total_weight / rows.total_weight
    limits = replace(
        limits,
        max_depth=None if limits.max_depth is None else max(limits.max_depth - depth, 0),
        min_weight_fraction=limits.min_weight_fraction * scale,
    )
    if isinstance(learner, CartLearner):
        learner = replace(learner, min_impurity_decrease=learner.min_impurity_decrease * scale)
    return replace(learner, limits=limits, verbose=False)


def best_stumps(
    sample: Sample, learner: Learner, columns: Iterable[int], n_jobs: int | None = None
) -> dict[int, tuple[Tree, dict[str, float]]]:
    """Return the best split of each column that has one, and its figures per unit of weight."""
    learner, stumps = replace(learner, max_features=0, random_cuts=False), {}
    with Workers(n_jobs) as workers:
        rows = LocalRows(sample, learner, workers)
        frontier = rows.first_frontier()
        splits = frontier.column_splits(rows.root)[0]
        scale = rows.target_unit**learner.objective.loss_degree / rows.root["weight"].item()
        for column in columns:
            split, assembly = splits[column : column + 1], Assembly(rows)
            if split["score"].item() > -np.inf:
                figures = {name: split[name].item() * scale for name in ("gain", "score")}
                figures["split_info"] = split["split_info"].item()
                assembly.add(rows.root, 0, frontier.split(split, None))
                stumps[column] = assembly.tree()[0], figures
    return stumps


def _encoded(values: list[Any], column: Column, name: str) -> np.ndarray:
    try:
        codes = encode_column(column_cells(np.fromiter(values, object)), column).astype(np.float64)
    except READ_ERRORS as error:
        raise ValueError(f"at does not suit column {name!r}: {error}") from None
    if np.isnan(codes).any():
        wrong = shown(values[np.isnan(codes).argmax()])
        raise ValueError(f"at has {wrong}, which is no value of column {name!r}.")
    return codes


def dictated_stump(like: Tree, sample: Sample, learner: Learner, index: int, at: Any) -> Tree:
    """Return the split of a column at a threshold, or into some categories and the others."""
    column, name = sample.schema.column(index), sample.schema.name(index)
    is_set = np.iterable(at) and not isinstance(at, str | bytes)
    values = sample.own_table().column(index).astype(np.float64)
    test: dict[str, Any] = {"n_children": 2, "feature": index}
    arrays = take_nodes(like.arrays(), np.zeros(3, np.intp), np.ones(3, bool))
    if is_set or learner.category_counts(sample.schema)[index]:
        if not column.categories:
            raise ValueError(f"Column {name!r} has no categories, so at must be one threshold.")
        if learner.branching == "multiway":
            raise ValueError(f"This tree gives each category of {name!r} a branch: leave out at.")
        chosen = _encoded([*at] if is_set else [at], column, name)
        codes = arrays["level_codes"] = np.arange(len(column.categories))
        arrays["level_branches"] = ~np.isin(codes, chosen)
        test |= {"threshold": np.nan, "n_levels": len(codes)}
        is_first = np.isin(values, chosen)
    else:
        threshold = _encoded([at], column, name).item() + 0.5 * column.ordered
        is_short = abs(threshold) < 2**24 and float(f"{threshold:.6g}") == threshold
        test |= {"threshold": threshold, "is_decimal": is_short and column.kind == "number"}
        is_first = values <= max(threshold, np.float32(threshold).item() if is_short else -np.inf)
    first, second = values[is_first], values[~is_first & (values == values)]
    if not len(first) or not len(second):
        takes = "is among those" if "n_levels" in test else "is at most that"
        raise ValueError(
            f"Splitting {name!r} at {shown(at)} leaves one side empty: "
            f"{'every' if len(first) else 'no'} value at the node {takes}."
        )
    test |= {"cut_low": first.max(), "cut_high": second.min()}
    for key, own in test.items():
        arrays[key][0] = own
    stumps = []
    for branch in [FRACTIONAL] if learner.missing_values == "fractional" else [1, 0]:
        arrays["missing_branch"] = np.array([branch, 1, 1])
        arrays["weighted_n_node_samples"] = np.array([2.0, 1, 1])
        stumps.append(recount(Tree(arrays, like.n_features, like.n_classes), sample, learner))
    # As in growth, missing values take the better side or, if there are none, the heavier one.
    if np.isnan(values).any():
        return max(stumps, key=lambda stump: stump.impurity_decrease()[0])
    return stumps[-1 if stumps[0].share[1] > stumps[0].share[2] else 0]
