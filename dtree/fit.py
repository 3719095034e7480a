"""The one pipeline that holds rows out, grows a tree and prunes it, in memory or on Dask."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from dtree._core.objective import OBJECTIVES
from dtree.cluster import is_dask
from dtree.data import Classes, Schema
from dtree.data.messages import blame
from dtree.data.weights import settings_per_output
from dtree.finishing import finish, with_final_values
from dtree.linear.fitting import fit_linear
from dtree.model import FittedModel
from dtree.model.costs import class_scores, cost_matrix, prior_factors
from dtree.parameters import check_parameters
from dtree.pruning import NAMED, CostComplexity, PrePruning, Pruner
from dtree.pruning.base import Context, Needs, Pruned
from dtree.pruning.cost_complexity import prune_at
from dtree.pruning.validation import Validation, node_sums
from dtree.reading import Inputs
from dtree.recipe import Recipe
from dtree.sample import Sample, Summary
from dtree.stream.sources import is_stream
from dtree.training import LocalTraining, Training
from dtree.tree import Tree, routing


def fit(recipe: Recipe, pruning: Any, inputs: Inputs, validation: Inputs) -> FittedModel:
    """Return the model of some rows, pruned by `ccp_alpha` and then as `pruning` says."""
    pruner, needs = checked_pruner(recipe, pruning, validation)
    if is_stream(inputs.X):
        _check_before_reading(recipe, inputs, validation)
    with recipe.reader.opened(inputs) as inputs:
        training = _training(recipe, pruner, needs, inputs)
        if recipe.linear and isinstance(training, LocalTraining):  # Dask has refused already
            return fit_linear(recipe, training)
        with _opened_validation(recipe, validation, training.summary.schema) as validation:
            pruned = grow_and_prune(recipe, pruner, needs, training, validation)
        return finish(recipe, training, pruned, training.summary.case_weight)


def _check_before_reading(recipe: Recipe, inputs: Inputs, validation: Inputs) -> None:
    """Refuse what the names of a stream's columns show to be wrong, since reading takes long."""
    reader, selection = recipe.reader, recipe.reader.select(inputs)
    recipe.directions_for(selection.schema)
    if reader.class_weight is not None:
        settings_per_output(reader.class_weight, len(selection.named["y"]))
    if is_stream(validation.X):
        with _blaming_validation():
            reader.select(validation, selection.schema)


def _training(recipe: Recipe, pruner: Pruner, needs: Needs, inputs: Inputs) -> Training:
    if is_dask(inputs.X):
        from dtree.cluster.training import ClusterTraining

        return ClusterTraining(inputs, recipe, pruner, needs)
    sample = recipe.reader.training(inputs)
    return LocalTraining(
        inputs, sample, recipe.n_jobs, needs.held_out, recipe.seed_for(needs), needs.refits
    )


def grow_and_prune(
    recipe: Recipe, pruner: Pruner, needs: Needs, training: Training, validation: Inputs
) -> Pruned:
    """Return the pruned tree of the training rows."""
    summary = training.summary
    context = _context(recipe, needs, summary, summary.n_outputs, training, validation)
    learner = recipe.learner_for(summary)
    tree = training.grow(learner, pruner.stopping_rules(context))
    pruned = pruner.prune(prune_at(tree, recipe.ccp_alpha), context)
    # An unpruned tree fits its rows already, which leaves nothing to refine it by.
    if type(pruner) is Pruner or not isinstance(training, LocalTraining):
        return pruned
    # Cross-validation scored unrefined trees only, so its choice must not come to fit worse.
    tree = learner.refine(pruned.tree, training.sample, context.costs, needs.refits, recipe.n_jobs)
    if needs.refits or tree is pruned.tree:
        return pruned._replace(tree=tree)
    return pruner.prune(tree, context)


def prune(
    recipe: Recipe, model: FittedModel, pruning: Any, inputs: Inputs, validation: Inputs
) -> FittedModel:
    """Return a fitted model, pruned. `inputs` may hold the rows that it grew on."""
    model.require_constant_leaves("prune", "Use collapse, or fit with a lower max_leaf_nodes.")
    if pruning is None:
        raise ValueError("prune needs a pruner or the name of one. Got None instead.")
    pruner, needs = checked_pruner(recipe, pruning, validation)
    if isinstance(pruner, PrePruning):
        raise ValueError(
            'PrePruning acts while a tree grows: fit with pruning="pre". To prune a fitted tree on '
            'validation rows, use "reduced_error".'
        )
    if needs.held_out:
        raise ValueError(
            f"{pruner!r} needs X_val and y_val to prune a fitted model: the tree has seen its "
            "training rows, so none of them can be held out."
        )
    if not needs.training_rows:
        inputs = Inputs(None, None)
    elif inputs.X is None or inputs.y is None:
        purpose = "to grow its folds" if needs.refits else "unless subtree_raising=False"
        raise ValueError(f"{pruner!r} needs the training rows, X and y, {purpose}.")
    with (
        recipe.reader.opened(inputs, model.schema) as inputs,
        _opened_validation(recipe, validation, model.schema) as validation,
    ):
        return _pruned_model(recipe, model.with_altered_priors(), pruner, needs, inputs, validation)


def _pruned_model(
    recipe: Recipe,
    model: FittedModel,
    pruner: Pruner,
    needs: Needs,
    inputs: Inputs,
    validation: Inputs,
) -> FittedModel:
    tree, training = model.tree, None
    if needs.training_rows:
        sample = recipe.reader.more(inputs, model.schema, model.classes)
        _check_same_rows(tree, sample)
        training = LocalTraining(
            inputs, sample, recipe.n_jobs, 0, recipe.seed_for(needs), needs.refits
        )
    pruned = pruner.prune(
        tree, _context(recipe, needs, model, tree.n_outputs, training, validation)
    )
    if training is not None:
        return finish(recipe, training, pruned, model.case_weight, model.is_edited)
    return with_final_values(recipe, model.with_top(*pruned))


def checked_pruner(recipe: Recipe, setting: Any, validation: Inputs) -> tuple[Pruner, Needs]:
    """Return the pruner that a setting stands for, and what it needs beyond `validation`."""
    pruner = NAMED[setting]() if isinstance(setting, str) and setting in NAMED else setting
    pruner = Pruner() if setting is None else pruner
    owner, is_classifier = recipe.reader.owner, recipe.reader.is_classifier
    if not isinstance(pruner, Pruner):
        raise ValueError(
            f"The 'pruning' parameter of {owner} must be None, {', '.join(map(repr, NAMED))} or "
            f"an instance of a pruner from dtree.pruning. Got {setting!r} instead."
        )
    check_parameters(pruner, pruner.allowed)
    if not (pruner.for_classifiers if is_classifier else pruner.for_regressors):
        raise ValueError(
            f"{type(pruner).__name__} is for {'regressors' if is_classifier else 'classifiers'} "
            f'only, so it cannot prune a {owner}. "cv", "reduced_error" and "pre" suit every '
            "learner."
        )
    if isinstance(pruner, CostComplexity) and recipe.ccp_alpha:
        raise ValueError(
            f"ccp_alpha and pruning={setting!r} would both set the complexity parameter. Leave "
            "ccp_alpha at 0."
        )
    needs = pruner.needs(recipe.context)
    if validation.is_empty:
        return pruner, needs
    if recipe.linear:
        raise ValueError(f"{owner} takes no validation rows: it prunes on its training rows.")
    if not needs.takes_validation:
        raise ValueError(
            f"X_val, y_val or sample_weight_val was passed, but pruning={setting!r} uses no "
            "validation rows. PrePruning, ReducedError and EntropyLoss do."
        )
    if validation.X is None or validation.y is None:
        raise ValueError("X_val and y_val must be passed together.")
    return pruner, needs._replace(held_out=0.0)


def _check_same_rows(tree: Tree, sample: Sample) -> None:
    n_rows, weight = tree.n_node_samples[0], tree.weighted_n_node_samples[0]
    if sample.n_rows != n_rows or abs(sample.total_weight - weight) > 1e-9 * weight:
        problem = (
            f"It grew on {n_rows} rows of total weight {weight:g}; these are {sample.n_rows} of "
            f"total weight {sample.total_weight:g}."
        )
    elif sample.y.shape[1] != tree.n_outputs or (sample.classes and sample.y.min() < 0):
        problem = "It has other outputs or classes than y."
    else:
        return
    raise ValueError(f"X, y and sample_weight must be the rows that the tree grew on. {problem}")


def _context(
    recipe: Recipe,
    needs: Needs,
    known: Summary | FittedModel,
    n_outputs: int,
    training: Training | None,
    validation: Inputs,
) -> Context:
    """Return a pruner's context, with the rows that it asked for."""
    given: dict[str, Any] = {"case_weight": known.case_weight}
    if known.classes is not None:
        classes, costs = known.classes, cost_matrix(recipe.reader.costs, known.classes)
        if costs is not None:  # the altered priors already carry each row's mean
            costs = given["costs"] = costs / prior_factors(costs)[:, None]
        given["winners"] = lambda shares: routing.winning_classes(
            class_scores(shares, costs), classes, recipe.tie_tolerance
        )
    if not validation.is_empty:
        given["validation"] = _validation(
            recipe, validation, known.schema, known.classes, n_outputs
        )
    elif needs.held_out and training is not None:
        given["validation"] = training.held_out_sums
    if needs.training_rows and isinstance(training, LocalTraining):
        given["training"] = training.sample
    if needs.refits and training is not None:
        given["score_folds"] = partial(training.score_folds, recipe.learner_for)
    return replace(recipe.context, **given)


def _validation(
    recipe: Recipe,
    inputs: Inputs,
    schema: Schema,
    classes: tuple[Classes, ...] | None,
    n_outputs: int,
) -> Validation:
    """Encode and check validation rows, in memory or on Dask's workers."""
    validation: Validation
    with _blaming_validation():
        if is_dask(inputs.X):
            from dtree.cluster.validation import read_validation

            validation, y = read_validation(inputs, recipe.reader, schema, classes)
        else:
            held = recipe.reader.more(inputs, schema, classes)
            validation, y = partial(node_sums, held, n_jobs=recipe.n_jobs), held.y
        if y.shape[1] != n_outputs:
            raise ValueError(f"y has {y.shape[1]} outputs, but the model has {n_outputs}.")
        if classes is not None and (y < 0).all(axis=0).any():
            raise ValueError("none of the labels occurs in the training rows.")
        if OBJECTIVES[criterion := recipe.context.criterion].needs_counts and y.min() < 0:
            raise ValueError(
                f'y has a negative value, which criterion="{criterion}" does not allow.'
            )
    return validation


@contextmanager
def _opened_validation(recipe: Recipe, inputs: Inputs, schema: Schema) -> Iterator[Inputs]:
    with ExitStack() as stack:
        with _blaming_validation():
            inputs = stack.enter_context(recipe.reader.opened(inputs, schema))
        yield inputs


@contextmanager
def _blaming_validation() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise blame("In the validation set (X_val, y_val)", error) from None
