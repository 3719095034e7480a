"""Everything that a fit learned, as one immutable object."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dtree._core.tree.costs import class_impurities
from dtree.data import Classes, Schema, Table
from dtree.model.costs import class_scores, prior_factors
from dtree.model.linear import LinearModels
from dtree.model.observed import Observed, whole_if_close
from dtree.tree import Tree, routing


class PruningPath(NamedTuple):
    """The subtrees that cross-validation chose from, largest first: a model's `pruning_path_`.

    Attributes
    ----------
    alphas : ndarray of float
        The least complexity parameter that gives each subtree, ascending from 0.
    leaves : ndarray of int
        Its number of leaves.
    loss : ndarray of float
        Its cross-validated loss per unit of weight.
    standard_error : ndarray of float
        The standard error of that loss, from its spread over the folds.
    chosen : int
        The index of the subtree that the model has.
    """

    alphas: np.ndarray
    leaves: np.ndarray
    loss: np.ndarray
    standard_error: np.ndarray
    chosen: int


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A tree, with what it takes to read rows for it and to turn its values into answers.

    Attributes
    ----------
    tree : Tree
        The nodes.
    schema : Schema
        The columns.
    classes : tuple of Classes or None
        One for each output; None for regression.
    estimator_name : str
        The class of the estimator, for messages.
    criterion : str
        What `tree.impurity` measures.
    tie_tolerance : float
        Class shares this close to the highest tie with it.
    case_weight : float
        The weight of one case, in the unit of `tree.weighted_n_node_samples`.
    is_class_weighted, is_monotonic : bool
        Whether `class_weight` or `monotonic_cst` shaped `tree.value`.
    recounted : Observed or None
        The observed counts, if they are known and are not the tree's own. Read `observed`.
    pruning_path : PruningPath or None
        What cross-validation chose from, if it pruned the tree.
    costs : ndarray or None
        The `cost_matrix` that decides the labels. The tree's values are free of it.
    is_edited : bool
        Whether a user has changed the tree since it grew.
    unshrunk : ndarray or None
        What `tree.value` was before shrinkage, if there was any.
    linear : LinearModels or None
        What the leaves predict, if not `tree.value`.
    """

    tree: Tree
    schema: Schema
    classes: tuple[Classes, ...] | None
    estimator_name: str
    criterion: str
    tie_tolerance: float
    case_weight: float = 1.0
    is_class_weighted: bool = False
    is_monotonic: bool = False
    recounted: Observed | None = None
    pruning_path: PruningPath | None = None
    costs: np.ndarray | None = None
    is_edited: bool = False
    unshrunk: np.ndarray | None = None
    linear: LinearModels | None = None

    @cached_property
    def columns_read(self) -> tuple[int, ...]:
        """The columns that a prediction may look at, ascending."""
        tree = self.tree
        if self.linear is None:
            return tree.router.tested_columns
        in_leaves = self.linear.columns_in(tree.n_children == 0)
        return tuple(sorted({*tree.router.tested_columns, *in_leaves}))

    @property
    def has_terms(self) -> bool:
        """Whether some leaf's prediction depends on the row."""
        return self.linear is not None and bool(
            self.linear.n_terms[self.tree.n_children == 0].any()
        )

    def values(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """Return each row's class shares or target, of shape (n_rows, n_outputs, max_n_classes)."""
        if self.linear is None:
            return routing.predict_values(self.tree, table, n_jobs)
        leaves = routing.apply(self.tree, table, n_jobs)
        return self.linear.predict(table, leaves, n_jobs)[:, None, None]

    def require_constant_leaves(self, subject: str, advice: str) -> None:
        """Refuse what would be wrong for linear leaves."""
        if self.linear is not None:
            raise ValueError(f"{subject} needs constant leaves, but these are linear. {advice}")

    @property
    def observed(self) -> Observed:
        """What the training rows of each node come to. See also `lacks_observed`."""
        tree = self.tree
        value = tree.value if self.unshrunk is None else self.unshrunk
        return self.recounted or Observed(tree.n_node_samples, tree.weighted_n_node_samples, value)

    @property
    def lacks_observed(self) -> bool:
        """Whether `observed` holds weighted or constrained figures, as in a file of format 1."""
        return self.recounted is None and (self.is_class_weighted or self.is_monotonic)

    def winners(self, shares: np.ndarray) -> np.ndarray:
        """Return the class codes, by output, for shares of shape (n, n_outputs, max_n_classes)."""
        assert self.classes is not None
        scores = class_scores(shares, self.costs)
        return routing.winning_classes(scores, self.classes, self.tie_tolerance)

    def with_top(self, top: Tree, path: PruningPath | None = None) -> "FittedModel":
        """Return the model of `top`, which is the tree with some subtrees collapsed."""
        nodes = self.tree.nodes_of_top(top)
        return replace(
            self,
            tree=top,
            recounted=self.recounted and Observed(*(array[nodes] for array in self.recounted)),
            unshrunk=None if self.unshrunk is None else self.unshrunk[nodes],
            linear=self.linear and self.linear.take(nodes),
            pruning_path=path,
        )

    def with_tree(self, tree: Tree) -> "FittedModel":
        """Return the model of another tree, without what it knew of the old one's nodes."""
        return replace(self, tree=tree, recounted=None, unshrunk=None, linear=None)

    def with_altered_priors(self) -> "FittedModel":
        """Return the model as growth and pruning see it: unshrunk, with costs as class weights."""
        model = self
        if self.unshrunk is not None:
            model = replace(self, tree=self.tree.replace(value=self.unshrunk), unshrunk=None)
        return model if self.costs is None else model._reweighed(prior_factors(self.costs))

    def with_true_priors(self) -> "FittedModel":
        """Take the costs out of the class weights again."""
        if self.costs is None:
            return self
        model = self._reweighed(1 / prior_factors(self.costs))
        is_plain = not (self.is_class_weighted or self.is_monotonic or self.is_edited)
        return replace(model, recounted=None) if is_plain else model

    def _reweighed(self, factors: np.ndarray) -> "FittedModel":
        tree, counts = self.tree, self.observed.class_counts
        total = tree.weighted_n_node_samples[0]
        # No constraint clips the root, so it shows the factors that the classes have now.
        present = tree.value[0] / np.where(counts[0] > 0, counts[0], np.inf) * factors
        amounts = counts * whole_if_close(present * total)
        weights = amounts[:, 0].sum(axis=1)
        is_counted = (weights > 0)[:, None, None]
        amounts = np.where(is_counted, amounts, tree.value * factors)
        value = tree.value * factors if self.is_monotonic else amounts
        tree = tree.with_leaf_weights(weights).replace(
            value=value / value.sum(axis=2, keepdims=True),
            impurity=class_impurities(self.criterion, amounts),
        )
        case_weight = self.case_weight * float(tree.weighted_n_node_samples[0] / total)
        return replace(self, tree=tree, case_weight=case_weight, recounted=self.observed)

    def labels(self, codes: np.ndarray) -> np.ndarray:
        """Return the labels, as `predict` gives them, for codes of shape (n, n_outputs)."""
        assert self.classes is not None
        labels = [classes.labels[codes[:, output]] for output, classes in enumerate(self.classes)]
        if len(labels) == 1:
            return labels[0]
        is_mixed = len({column.dtype.kind for column in labels}) > 1
        return np.stack(labels, axis=1, dtype=object if is_mixed else None)

    @cached_property
    def node_winners(self) -> np.ndarray:
        """The class codes that each node predicts, of shape (node_count, n_outputs)."""
        return self.winners(self.tree.value)

    @cached_property
    def node_labels(self) -> np.ndarray:
        """The labels that each node predicts."""
        return self.labels(self.node_winners)

    def classify(self, table: Table, n_jobs: int | None, as_labels: bool) -> np.ndarray:
        """Return each row's labels, or its class codes."""
        nodes = routing.apply(self.tree, table, n_jobs)
        answers = (self.node_labels if as_labels else self.node_winners).take(nodes, axis=0)
        if self.tree.router.is_fractional:
            rows, shares = routing.fractional_values(self.tree, table, nodes, n_jobs)
            codes = self.winners(shares)
            answers[rows] = self.labels(codes) if as_labels else codes
        return answers


class ModelHolder:
    """An estimator, as far as its fitted state goes.

    `fit` replaces `_model` in one step, and every reader takes it once. So a prediction during a
    refit, or after an interrupted one, sees one whole model.
    """

    _model: FittedModel | None = None


def fitted_model(estimator: object) -> FittedModel:
    """Return the model of a fitted estimator, or raise an error that says why there is none."""
    kind = type(estimator)
    if isinstance(estimator, FittedModel):
        return estimator
    if not isinstance(estimator, ModelHolder):
        raise TypeError(
            f"A {kind.__module__}.{kind.__qualname__} is not an estimator instance from dtree."
        )
    if (model := estimator._model) is not None:
        return model
    try:
        from sklearn.exceptions import NotFittedError
    except ImportError:
        NotFittedError = type("NotFittedError", (ValueError, AttributeError), {})
    raise NotFittedError(
        f"This {kind.__name__} instance is not fitted yet. "
        "Call 'fit' with appropriate arguments before using this estimator."
    )
