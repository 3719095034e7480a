"""CART: binary trees with scikit-learn's parameters."""

import math
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from dtree._core.objective import OBJECTIVES
from dtree.data import Schema, per_column
from dtree.estimators.base import Marks, Pruning, Seed, Shrinkage, TreeEstimator
from dtree.estimators.classifier import ClassWeight, Costs, TreeClassifier
from dtree.estimators.regressor import TreeRegressor
from dtree.growth.learners import CartLearner, Learner
from dtree.parameters import BOOL, NONE, SHARED, draw_seed, fraction, is_whole, one_of, real, whole
from dtree.recipe import Recipe
from dtree.sample import Summary

ClassCriterion = Literal["gini", "entropy", "log_loss"]
TargetCriterion = Literal["squared_error", "friedman_mse", "absolute_error", "poisson"]
_ALLOWED = SHARED | {
    "splitter": (one_of("best", "random"),),
    "min_samples_split": (whole(2), fraction(or_one=True)),
    "min_samples_leaf": (whole(1), fraction(or_one=False)),
    "max_features": (NONE, whole(1), fraction(or_one=True), one_of("sqrt", "log2")),
    "max_leaf_nodes": (NONE, whole(2)),
    "min_impurity_decrease": (real(0),),
    "ccp_alpha": (real(0),),
    "category_correction": (BOOL,),
}


def count_rows(limit: Any, n_rows: int) -> int:
    """Return a size limit that is a number of rows, or a part of them, as a number."""
    return min(int(limit), n_rows + 1) if is_whole(limit) else math.ceil(limit * n_rows)


class _Cart(TreeEstimator):
    criterion: str
    splitter: str
    min_samples_split: float
    min_samples_leaf: float
    max_features: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    category_correction: bool

    @property
    def max_features_(self) -> int:
        """The number of columns that `max_features` stands for."""
        return self._count_features(self.n_features_in_)

    def _count_features(self, n_columns: int) -> int:
        if self.max_features is None:
            return n_columns
        if is_whole(self.max_features):
            return int(self.max_features)
        if isinstance(self.max_features, str):
            return max(int(getattr(math, self.max_features)(n_columns)), 1)
        return max(int(self.max_features * n_columns), 1)

    def _recipe(self) -> Recipe:
        recipe = super()._recipe()
        if self.splitter == "random" and self.max_bins is not None:
            raise ValueError('splitter="random" searches no thresholds, so it takes no max_bins.')
        return recipe

    def _needs_rows(self) -> str | None:
        if not OBJECTIVES[self.criterion].has_sums:
            return f'criterion="{self.criterion}" needs medians, which histograms do not give'
        if self.splitter == "random":
            return 'splitter="random" draws thresholds from the rows themselves'
        return None

    def _learner(self, summary: Summary) -> Learner:
        if OBJECTIVES[self.criterion].needs_counts and summary.target_range:
            _check_counts(*summary.target_range)
        if self.monotonic_cst is not None:
            _check_for_constraints(summary.n_classes)
        n_columns = summary.schema.n_columns
        max_features = min(self._count_features(n_columns), n_columns)
        is_random = self.splitter == "random" or max_features < n_columns
        return CartLearner(
            **self._shared_settings(
                min_samples_split=count_rows(self.min_samples_split, summary.n_rows),
                min_samples_leaf=count_rows(self.min_samples_leaf, summary.n_rows),
            ),
            max_features=max_features if max_features < n_columns else 0,
            random_cuts=self.splitter == "random",
            monotonic=self._directions(summary.schema),
            seed=draw_seed(self.random_state) if is_random else 0,
            min_impurity_decrease=self.min_impurity_decrease,
            max_leaf_nodes=self.max_leaf_nodes,
            category_correction=bool(self.category_correction),
        )

    def _directions(self, schema: Schema) -> np.ndarray | None:
        if self.monotonic_cst is None:
            return None
        items = per_column(self.monotonic_cst, schema.labels, schema.n_columns, "monotonic_cst", 0)
        if wrong := [item for item in items if not (np.isscalar(item) and item in (-1, 0, 1))]:
            raise ValueError(
                f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {wrong[0]!r}."
            )
        directions = np.array(items, np.int8)
        if len(unordered := np.flatnonzero(directions * schema.n_unordered_categories)):
            raise ValueError(
                f"monotonic_cst constrains {schema.name(unordered[0])!r}, whose categories have "
                "no order. Give it an ordered categorical dtype."
            )
        return directions


def _check_for_constraints(n_classes: list[int]) -> None:
    if len(n_classes) > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if n_classes[0] > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification."
        )


def _check_counts(least: float, greatest: float) -> None:
    if least < 0:
        raise ValueError("Some value(s) of y are negative which is not allowed for Poisson loss.")
    if greatest == 0:
        raise ValueError("Sum of y is not positive, which Poisson loss needs.")


class DecisionTreeClassifier(_Cart, TreeClassifier):
    """A CART classification tree, with exact binary splits.

    Missing values go to the side that scores better. A categorical column splits into two sets of
    categories.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity to lower. "log_loss" is the same as "entropy".
    max_depth : int, optional
        Most tests on a path. By default there is no limit.
    splitter : {"best", "random"}, default="best"
        Whether each ordered column offers its best threshold or a random one.
    min_samples_split : int or float, default=2
        Fewest rows in a node that is split, whatever they weigh; a float is a part of all rows.
    min_samples_leaf : int or float, default=1
        Fewest rows in a leaf, whatever they weigh; a float is a part of all rows.
    max_features : int, float, "sqrt" or "log2", optional
        Columns drawn at each node. More are drawn if none of them can be split.
    max_leaf_nodes : int, optional
        Most leaves. The split with the greatest impurity decrease is always made next.
    min_impurity_decrease : float, default=0.0
        Least fall in impurity, times the node's part of the total weight, for a split.
    ccp_alpha : float, default=0.0
        The complexity parameter of cost-complexity pruning.
    monotonic_cst : array-like of shape (n_features,), or dict by column label, optional
        1 where the prediction may only rise with a column, -1 where it may only fall, else 0. For
        two classes it constrains the probability of the second.
    min_weight_fraction_leaf : float, default=0.0
        Least part of the total weight that a leaf may have.
    class_weight : dict, list of dict or "balanced", optional
        A factor on the weight of each class. "balanced" gives every class the same total weight.
    costs : dict, optional
        The cost of each ``(actual, predicted)`` pair; an error that is not listed costs 1. Growth,
        pruning and `predict` follow it, while `predict_proba` stays the true rate.
    random_state : int, RandomState or Generator, optional
        Seeds `max_features`, the random splitter, and the choice of held-out rows and folds.
        Without it, only the first two differ between runs.
    pruning : str, pruner or None
        A pruner from `dtree.pruning`, or the name of one, such as "cv".
    shrinkage : "auto" or float, optional
        How strongly to pull each leaf's value towards those above it, where its splits have
        little evidence. "auto" is 5. It changes no test, and no leaf's class.
    categorical_features : "auto", or list of labels, indices or bools, default="auto"
        Columns to treat as categories, beside those of text and of categorical dtypes.
    category_correction : bool, default=True
        Whether to allow for the selection bias towards many categories. False gives
        textbook CART's splits.
    max_bins : int, optional
        Split only between so many bins of each column, from 2 to 65,535. The default is exact.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use. It never changes the tree.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import dtree
    >>> rows = [["oak", 3.0], ["elm", 2.0], ["oak", None]]
    >>> dtree.DecisionTreeClassifier().fit(rows, [1, 0, 1]).predict([["elm", 9.0]])
    array([0])
    """

    _allowed: ClassVar = _ALLOWED | {"criterion": (one_of(*get_args(ClassCriterion)),)}

    def __init__(
        self,
        *,
        criterion: ClassCriterion = "gini",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        costs: Costs = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        pruning: Pruning = None,
        shrinkage: Shrinkage = None,
        categorical_features: Marks = "auto",
        category_correction: bool = True,
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class DecisionTreeRegressor(_Cart, TreeRegressor):
    """A CART regression tree, with exact binary splits.

    Missing values go to the side that scores better. A categorical column splits into two sets of
    categories.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss to lower. Leaves predict the median under "absolute_error", else the mean.
        "friedman_mse" is an older name for "squared_error".
    max_depth : int, optional
        Most tests on a path. By default there is no limit.
    splitter : {"best", "random"}, default="best"
        Whether each ordered column offers its best threshold or a random one.
    min_samples_split : int or float, default=2
        Fewest rows in a node that is split, whatever they weigh; a float is a part of all rows.
    min_samples_leaf : int or float, default=1
        Fewest rows in a leaf, whatever they weigh; a float is a part of all rows.
    max_features : int, float, "sqrt" or "log2", optional
        Columns drawn at each node. More are drawn if none of them can be split.
    max_leaf_nodes : int, optional
        Most leaves. The split with the greatest impurity decrease is always made next.
    min_impurity_decrease : float, default=0.0
        Least fall in impurity, times the node's part of the total weight, for a split.
    ccp_alpha : float, default=0.0
        The complexity parameter of cost-complexity pruning.
    monotonic_cst : array-like of shape (n_features,), or dict by column label, optional
        1 where the prediction may only rise with a column, -1 where it may only fall, else 0. For
        two classes it constrains the probability of the second.
    min_weight_fraction_leaf : float, default=0.0
        Least part of the total weight that a leaf may have.
    random_state : int, RandomState or Generator, optional
        Seeds `max_features`, the random splitter, and the choice of held-out rows and folds.
        Without it, only the first two differ between runs.
    pruning : str, pruner or None
        A pruner from `dtree.pruning`, or the name of one, such as "cv".
    shrinkage : "auto" or float, optional
        How strongly to pull each leaf's value towards those above it, where its splits have
        little evidence. "auto" is 5. It changes no test, and no leaf's class.
    categorical_features : "auto", or list of labels, indices or bools, default="auto"
        Columns to treat as categories, beside those of text and of categorical dtypes.
    category_correction : bool, default=True
        Whether to allow for the selection bias towards many categories. False gives
        textbook CART's splits.
    max_bins : int, optional
        Split only between so many bins of each column, from 2 to 65,535. The default is exact.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use. It never changes the tree.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import dtree
    >>> dtree.DecisionTreeRegressor().fit([[1], [2], [3]], [5.0, 5.0, 8.0]).predict([[2.6]])
    array([8.])
    """

    _allowed: ClassVar = _ALLOWED | {"criterion": (one_of(*get_args(TargetCriterion)),)}

    def __init__(
        self,
        *,
        criterion: TargetCriterion = "squared_error",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        pruning: Pruning = None,
        shrinkage: Shrinkage = None,
        categorical_features: Marks = "auto",
        category_correction: bool = True,
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
