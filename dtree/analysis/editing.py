"""Changes to a fitted model: a dictated split, collapsed subtrees, and counts from new rows."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from dtree._core.tree.subtrees import best_first
from dtree.analysis.stumps import (
    best_stumps,
    checked_node,
    dictated_stump,
    for_part,
    read_rows,
    rows_at,
    rows_in_leaves,
)
from dtree.data import Schema
from dtree.data.facts import merge_facts
from dtree.data.labels import find_labels, plain_labels
from dtree.finishing import finish
from dtree.fit import checked_pruner, grow_and_prune
from dtree.growth.learners import Learner
from dtree.growth.recounting import recount
from dtree.linear.fitting import refit_linear
from dtree.model import FittedModel
from dtree.parameters import is_whole
from dtree.pruning import CostComplexity, MaxSize
from dtree.pruning.base import Pruned
from dtree.reading import Inputs
from dtree.recipe import Recipe
from dtree.sample import Sample
from dtree.sampling.holdout import TooFewRowsError
from dtree.training import LocalTraining
from dtree.tree import Tree


def collapse(model: FittedModel, nodes: Any) -> FittedModel:
    """Return the model with some nodes as leaves."""
    stays_split = np.ones(model.tree.node_count, bool)
    for node in nodes if np.iterable(nodes) and not isinstance(nodes, str) else [nodes]:
        stays_split[checked_node(model.tree, node)] = False
    return replace(model.with_top(model.tree.collapse(stays_split)), is_edited=True)


def refit(recipe: Recipe, model: FittedModel, inputs: Inputs) -> FittedModel:
    """Return the model with the same tests, and the statistics of some rows."""
    sample = read_rows(recipe, model, inputs)
    learner = recipe.learner_for(sample.summary)
    edited = _recounted(recipe, model, model.tree, inputs, sample, learner)
    if recipe.linear:
        return replace(edited, linear=refit_linear(recipe, edited.tree, sample))
    return edited


def _recounted(
    recipe: Recipe, model: FittedModel, tree: Tree, inputs: Inputs, sample: Sample, learner: Learner
) -> FittedModel:
    training, pruned = (
        LocalTraining(inputs, sample, recipe.n_jobs),
        recount(tree, sample, learner, recipe.n_jobs),
    )
    edited = finish(recipe, training, Pruned(pruned), sample.case_weight, is_edited=True)
    # A test must not lose its "or missing", or turn into one of 0 and 1, because the rows are few.
    facts = merge_facts([model.schema.facts, edited.schema.facts])
    tested = {column: facts[column] for column in edited.schema.facts}
    return replace(edited, schema=replace(edited.schema, facts=tested))


def _column_index(schema: Schema, column: Any) -> int:
    (index,) = find_labels(plain_labels([column]), schema.labels or ())
    if index is None and not (is_whole(column) and 0 <= column < schema.n_columns):
        raise ValueError(f"column={column!r} is no label or position of a column of X.")
    return int(column) if index is None else index


def split(
    recipe: Recipe,
    model: FittedModel,
    pruning: Any,
    node: Any,
    inputs: Inputs,
    column: Any,
    at: Any,
) -> FittedModel:
    """Return the model with a new test at a node, and new subtrees below it."""
    model.require_constant_leaves("split", "Only collapse and refit can edit this model.")
    tree = model.with_altered_priors().tree
    node, index = checked_node(tree, node), _column_index(model.schema, column)
    sample = read_rows(recipe, model, inputs)
    learner, rows = recipe.learner_for(sample.summary), rows_at(tree, node, sample)
    if at is not None:
        stump = dictated_stump(tree, rows, learner, index, at)
    elif found := best_stumps(rows, for_part(learner, sample, rows), [index], recipe.n_jobs):
        stump = found[index][0]
    else:
        raise ValueError(
            f"Every split of {model.schema.name(index)!r} at node {node} leaves a side empty, or "
            "breaks the model's limits."
        )
    depth = int(tree.compute_node_depths()[node])  # of the new children
    children = range(1, stump.node_count)
    grown = {
        child: _regrow(recipe, pruning, inputs, learner, sample, own, depth)
        for child, own in zip(children, rows_in_leaves(stump, rows, children), strict=True)
    }
    subtree = stump.graft({child: own for child, own in grown.items() if own is not None})
    if (most := _most_leaves(learner, pruning)) is not None:
        elsewhere = tree.n_leaves - tree.sum_over_leaves(np.ones(tree.node_count))[node]
        most = int(min(max(most - elsewhere, len(children)), subtree.node_count))
        gains = subtree.impurity_decrease()
        subtree = subtree.collapse(best_first(subtree.first_child, subtree.n_children, gains, most))
    return _recounted(recipe, model, tree.graft({node: subtree}), inputs, sample, learner)


def _most_leaves(learner: Learner, pruning: Any) -> int | None:
    limits = (getattr(source, "max_leaf_nodes", None) for source in (learner, pruning))
    return min(filter(None, limits), default=None)


def _regrow(
    recipe: Recipe,
    pruning: Any,
    inputs: Inputs,
    learner: Learner,
    sample: Sample,
    rows: Sample,
    depth: int,
) -> Tree | None:
    """Return the pruned tree of a child's rows, or None if they are too few to validate one."""
    learner, scale = for_part(learner, sample, rows, depth), sample.total_weight / rows.total_weight
    no_rows = Inputs(None, None)
    pruner, needs = checked_pruner(recipe, copy(pruning), no_rows)
    if isinstance(pruner, CostComplexity) and not isinstance(pruner.alpha, str):
        pruner.alpha *= scale
    if isinstance(pruner, MaxSize) and pruner.max_depth is not None:
        pruner.max_depth = max(pruner.max_depth - depth, 0)
    recipe = replace(
        recipe,
        learner_for=lambda _: learner,
        context=replace(recipe.context, min_weight_fraction=learner.limits.min_weight_fraction),
        ccp_alpha=recipe.ccp_alpha * scale,
    )
    try:
        training = LocalTraining(
            inputs, rows, recipe.n_jobs, needs.held_out, recipe.seed_for(needs)
        )
        return grow_and_prune(recipe, pruner, needs, training, no_rows).tree
    except TooFewRowsError:
        return None
