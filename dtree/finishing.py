"""The last step of a fit: from a pruned tree to a model."""

import numpy as np

from dtree.model import FittedModel
from dtree.model.costs import cost_matrix
from dtree.model.observed import from_leaf_totals, without_class_factors
from dtree.model.shrinkage import shrunk
from dtree.pruning.base import Pruned
from dtree.recipe import Recipe
from dtree.training import Training


def finish(
    recipe: Recipe, training: Training, pruned: Pruned, case_weight: float, is_edited: bool = False
) -> FittedModel:
    """Return the model of a pruned tree, with its observed counts."""
    summary, is_monotonic = training.summary, recipe.context.is_monotonic
    tree, factors, recounted = pruned.tree, summary.class_factors, None
    if factors and len(factors) == 1 and np.all(factors) and not (is_monotonic or is_edited):
        recounted = without_class_factors(tree, factors[0])
    elif (
        factors
        or is_monotonic
        or (is_edited and (tree.router.is_fractional or not tree.n_node_samples.all()))
    ):
        # A recounted tree may have nodes without rows, and rows that reach no leaf.
        recounted = from_leaf_totals(tree, training.leaf_totals(tree), summary.classes is not None)
    model = FittedModel(
        tree,
        training.schema_for(tree),
        summary.classes,
        recipe.reader.owner,
        recipe.context.criterion,
        recipe.tie_tolerance,
        case_weight,
        is_class_weighted=recipe.reader.class_weight is not None,
        is_monotonic=is_monotonic,
        recounted=recounted,
        pruning_path=pruned.path,
        costs=cost_matrix(recipe.reader.costs, summary.classes),
        is_edited=is_edited,
    )
    return with_final_values(recipe, model)


def with_final_values(recipe: Recipe, model: FittedModel) -> FittedModel:
    """Return a model that is as growth and pruning see it, with the values that it answers with."""
    model = model.with_true_priors()
    if not recipe.shrinkage:
        return model
    return shrunk(model, recipe.shrinkage, recipe.directions_for(model.schema))
