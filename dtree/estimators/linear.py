"""A regression tree with a linear model in each leaf."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dtree.estimators.base import Marks, Shrinkage
from dtree.estimators.cart import count_rows
from dtree.estimators.regressor import TreeRegressor
from dtree.growth.learners import CartLearner, Learner
from dtree.linear.columns import count_cases
from dtree.linear.design import MOST_TERMS
from dtree.model import fitted_model
from dtree.model.linear import MISSING, NUMBER
from dtree.parameters import BOOL, NONE, SHARED, fraction, real, whole
from dtree.recipe import LinearLeaves, Recipe
from dtree.sample import Summary
from dtree.tree import Tree

_MOST_LEAVES = 1024  # Each node holds a matrix of moments while the tree is fitted.


class LeafModel(NamedTuple):
    """The linear model of one leaf, in the columns' own units.

    Attributes
    ----------
    intercept : float
        The start of the sum.
    slopes : dict
        By column label, what each unit of the value adds. Times count in microseconds.
    effects : dict
        By ``(column label, category)``, what that category adds. The category None stands for a
        missing number.
    ranges : dict
        For each column in `slopes`, the least and greatest value. Others count as the nearer one.
    fills : dict
        For each column in `slopes`, what a missing value counts as.
    bounds : tuple of float
        The least and greatest prediction.
    """

    intercept: float
    slopes: dict[Any, float]
    effects: dict[tuple[Any, Any], float]
    ranges: dict[Any, tuple[float, float]]
    fills: dict[Any, float]
    bounds: tuple[float, float]


class _TreeOfMeans(Tree):
    def predict(self, X: Any) -> np.ndarray:
        raise ValueError("tree_ holds the mean of each node, and no linear models. Use predict.")


class LinearTreeRegressor(TreeRegressor):
    """A regression tree with a linear model in each leaf.

    A leaf's model is a ridge regression towards its parent's, with terms for numbers, times,
    frequent categories and missing values. Inputs and predictions are held to the ranges of the
    leaf's training rows. A split stays only if its leaves' models beat that of its node.

    Parameters
    ----------
    max_leaf_nodes : int, default=8
        Most leaves, from 1 to 1,024.
    max_terms : int, optional
        Most terms in a leaf, beside the intercept. There are never more than 128.
    max_depth : int, optional
        Most tests on a path. By default there is no limit.
    min_weight_leaf : float, default=10
        Fewest cases in a leaf. Whole weights of which the least is 1 count cases; under others,
        the rows count as their effective sample size.
    min_samples_leaf : int or float, default=1
        Fewest rows in a leaf, whatever they weigh; a float is a part of all rows.
    min_weight_fraction_leaf : float, default=0.0
        Least part of the total weight that a leaf may have.
    shrinkage : "auto", float or None, default="auto"
        How strongly to pull each model towards its parent's, where the rows give little evidence.
        "auto" is 5. None gives least squares on the chosen terms.
    categorical_features : "auto", or list of labels, indices or bools, default="auto"
        Columns to treat as categories, beside those of text and of categorical dtypes.
    category_correction : bool, default=True
        Whether to allow for the selection bias towards many categories. False gives
        textbook CART's splits.
    max_bins : int, optional
        Split only between so many bins of each column, from 2 to 65,535. The default is exact.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use. It never changes the model.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import dtree
    >>> X, y = [[x] for x in range(40)], [2 * x if x < 20 else 200 - x for x in range(40)]
    >>> print(dtree.export_rules(dtree.LinearTreeRegressor().fit(X, y), feature_names=["x"])[1])
    if x >= 20 then 200 - x  [support 50%]
    """

    _allowed: ClassVar = SHARED | {
        "max_leaf_nodes": (whole(1, _MOST_LEAVES),),
        "max_terms": (NONE, whole(1)),
        "min_weight_leaf": (real(0),),
        "min_samples_leaf": (whole(1), fraction(or_one=False)),
        "category_correction": (BOOL,),
    }
    _has_linear_leaves = True
    _takes_several_outputs = False
    pruning = random_state = None

    max_leaf_nodes: int
    max_terms: int | None
    min_weight_leaf: float
    min_samples_leaf: float
    category_correction: bool

    def __init__(
        self,
        *,
        max_leaf_nodes: int = 8,
        max_terms: int | None = None,
        max_depth: int | None = None,
        min_weight_leaf: float = 10,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        shrinkage: Shrinkage = "auto",
        categorical_features: Marks = "auto",
        category_correction: bool = True,
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _needs_rows(self) -> str:
        return f"{type(self).__name__} fits its leaves to the rows themselves"

    def _learner(self, summary: Summary) -> Learner:
        min_samples_leaf = count_rows(self.min_samples_leaf, summary.n_rows)
        settings = self._shared_settings(min_samples_leaf=min_samples_leaf)
        part = self.min_weight_leaf / count_cases(summary) * (1 - 1e-9)
        part = min(max(part, self.min_weight_fraction_leaf), 1.0)
        return CartLearner(
            **settings | {"limits": replace(settings["limits"], min_weight_fraction=part)},
            max_leaf_nodes=self.max_leaf_nodes,
            category_correction=bool(self.category_correction),
        )

    def _recipe(self) -> Recipe:
        recipe, max_terms = super()._recipe(), min(self.max_terms or MOST_TERMS, MOST_TERMS)
        return replace(recipe, shrinkage=0.0, linear=LinearLeaves(recipe.shrinkage, int(max_terms)))

    @property  # type: ignore[misc]
    def tree_(self) -> Tree:
        """The nodes, as read-only arrays. `value` has the mean targets, not the predictions."""
        tree = self._after_fit("tree_").tree
        return _TreeOfMeans(tree.arrays(), tree.n_features, tree.n_classes)

    @property
    def leaf_models_(self) -> dict[int, LeafModel]:
        """The `LeafModel` of each leaf, by its node number."""
        model = self._after_fit("leaf_models_")
        linear, schema = model.linear, model.schema
        assert linear is not None
        labels, leaves = schema.labels or range(schema.n_columns), {}
        for node in np.flatnonzero(model.tree.n_children == 0).tolist():
            bounds = linear.least.item(node), linear.greatest.item(node)
            leaves[node] = leaf = LeafModel(linear.intercept.item(node), {}, {}, {}, {}, bounds)
            for feature, code, weight, low, high, fill in linear.terms(node):
                label = labels[feature]
                if code == NUMBER:
                    leaf.slopes[label], leaf.fills[label] = weight, fill
                    leaf.ranges[label] = low, high
                else:
                    category = None if code == MISSING else schema.column(feature).categories[code]
                    leaf.effects[label, category] = weight
        return leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the variance that the tests and the leaves' terms explain."""
        model = fitted_model(self)
        tree, linear = model.tree, model.linear
        assert linear is not None
        means, weights = tree.value[:, 0, 0] / 2, tree.weighted_n_node_samples
        steps, spreads = np.append(0, means[1:] - means[tree.parent[1:]]), linear.spreads / 2
        unit = max(np.abs(steps).max(), spreads.max(initial=0)) or 1
        owners, shares = np.repeat(np.arange(tree.node_count), linear.n_terms), weights / weights[0]
        by_term = shares[owners] * (spreads / unit) ** 2
        by_node = np.bincount(owners, by_term, tree.node_count)
        # A test also gets what it lets the terms explain, as where a slope turns.
        by_test = tree.sum_over_children(shares * (steps / unit) ** 2)
        by_test = by_test + (tree.sum_over_children(by_node) - by_node).clip(0)
        is_split, in_leaf = tree.n_children > 0, tree.n_children[owners] == 0
        columns = np.append(tree.feature[is_split], linear.features[in_leaf])
        variances = np.append(by_test[is_split], by_term[in_leaf])
        return np.bincount(columns, variances, tree.n_features) / (variances.sum() or 1)
