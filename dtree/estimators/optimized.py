"""Small trees that a search makes more accurate than greedy ones."""

from typing import ClassVar, Literal, get_args

from dtree.estimators.base import Marks, Pruning, Seed, Shrinkage, TreeEstimator
from dtree.estimators.cart import count_rows
from dtree.estimators.classifier import ClassWeight, Costs, TreeClassifier
from dtree.estimators.regressor import TreeRegressor
from dtree.growth.learners import Learner
from dtree.growth.optimizing import EffortName, OptimizedLearner
from dtree.parameters import NONE, SHARED, fraction, one_of, real, whole
from dtree.sample import Summary

ObjectiveName = Literal["accuracy", "probability"]
_ALLOWED = SHARED | {
    "max_leaf_nodes": (NONE, whole(2)),
    "min_samples_leaf": (whole(1), fraction(or_one=False)),
    "effort": (one_of(*get_args(EffortName)),),
    "min_evidence": (real(0),),
}


class _Optimized(TreeEstimator):
    _takes_several_outputs = False
    max_bins = None
    max_leaf_nodes: int | None
    min_samples_leaf: float
    effort: EffortName
    min_evidence: float

    def _needs_rows(self) -> str:
        return f"{type(self).__name__} tries many trees on the rows themselves"

    def _learner(self, summary: Summary) -> Learner:
        min_count = count_rows(self.min_samples_leaf, summary.n_rows)
        return OptimizedLearner(
            **self._shared_settings(min_samples_leaf=min_count),
            max_leaf_nodes=self.max_leaf_nodes,
            effort=self.effort,
            counts_errors=getattr(self, "objective", None) == "accuracy",
            min_evidence=float(self.min_evidence),
        )


class OptimizedTreeClassifier(_Optimized, TreeClassifier):
    """The most accurate classification tree of a given size that a quick search finds.

    The search starts from the tree of `DecisionTreeClassifier` under the same limits, and never
    ends with a worse `objective` on the training rows. It proves no optimum. The result is an
    ordinary binary tree.

    Parameters
    ----------
    max_leaf_nodes : int or None, default=16
        Most leaves. A tree of over 64 keeps its top greedy tests, and is searched below them.
    max_depth : int, optional
        Most tests on a path. By default there is no limit.
    min_samples_leaf : int or float, default=1
        Fewest rows in a leaf, whatever they weigh; a float is a part of all rows.
    effort : {"fast", "thorough"}, default="fast"
        How many tests to try at each node.
    objective : {"accuracy", "probability"}, default="accuracy"
        Whether to lower the errors or the Brier score. Take "probability" to rank rows, or where
        a class is rare.
    min_evidence : float, default=0.5
        The standard errors by which a change must lower the training loss, so that the search
        does not fit noise. Small nodes need up to six times as many. 0 takes every gain.
    min_weight_fraction_leaf : float, default=0.0
        Least part of the total weight that a leaf may have.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class. "balanced" gives every class the same total weight.
    costs : dict, optional
        The cost of each ``(actual, predicted)`` pair; an error that is not listed costs 1. Growth,
        pruning and `predict` follow it, while `predict_proba` stays the true rate.
    random_state : int, RandomState or Generator, optional
        Seeds a pruner's choice of held-out rows and folds. The search itself draws nothing.
    pruning : str, pruner or None
        A pruner from `dtree.pruning`, or the name of one, such as "cv". It acts after the search.
    shrinkage : "auto", float or None, default="auto"
        How strongly to pull each leaf's value towards those above it, where its splits have
        little evidence. "auto" is 5. It changes no test, and no leaf's class.
    categorical_features : "auto", or list of labels, indices or bools, default="auto"
        Columns to treat as categories, beside those of text and of categorical dtypes.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use. It never changes the tree.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import dtree
    >>> rows = [[a, b] for a in range(20) for b in range(20)]
    >>> labels = [(a < 10) == (b < 10) for a, b in rows]
    >>> dtree.OptimizedTreeClassifier(max_depth=2).fit(rows, labels).score(rows, labels)
    1.0
    """

    _allowed: ClassVar = _ALLOWED | {"objective": (one_of(*get_args(ObjectiveName)),)}

    def _impurity_name(self) -> str:
        return "gini"

    def __init__(
        self,
        *,
        max_leaf_nodes: int | None = 16,
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        effort: EffortName = "fast",
        objective: ObjectiveName = "accuracy",
        min_evidence: float = 0.5,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: ClassWeight = None,
        costs: Costs = None,
        random_state: Seed = None,
        pruning: Pruning = None,
        shrinkage: Shrinkage = "auto",
        categorical_features: Marks = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class OptimizedTreeRegressor(_Optimized, TreeRegressor):
    """The most accurate regression tree of a given size that a quick search finds.

    The search starts from the tree of `DecisionTreeRegressor` under the same limits, and never
    ends with a higher squared error on the training rows, before `shrinkage`. It proves no optimum.
    The result is an ordinary binary tree.

    Parameters
    ----------
    max_leaf_nodes : int or None, default=16
        Most leaves. A tree of over 64 keeps its top greedy tests, and is searched below them.
    max_depth : int, optional
        Most tests on a path. By default there is no limit.
    min_samples_leaf : int or float, default=1
        Fewest rows in a leaf, whatever they weigh; a float is a part of all rows.
    effort : {"fast", "thorough"}, default="fast"
        How many tests to try at each node.
    min_evidence : float, default=0.5
        The standard errors by which a change must lower the training loss, so that the search
        does not fit noise. Small nodes need up to six times as many. 0 takes every gain.
    min_weight_fraction_leaf : float, default=0.0
        Least part of the total weight that a leaf may have.
    random_state : int, RandomState or Generator, optional
        Seeds a pruner's choice of held-out rows and folds. The search itself draws nothing.
    pruning : str, pruner or None
        A pruner from `dtree.pruning`, or the name of one, such as "cv". It acts after the search.
    shrinkage : "auto", float or None, default="auto"
        How strongly to pull each leaf's value towards those above it, where its splits have
        little evidence. "auto" is 5. It changes no test, and no leaf's class.
    categorical_features : "auto", or list of labels, indices or bools, default="auto"
        Columns to treat as categories, beside those of text and of categorical dtypes.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use. It never changes the tree.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import dtree
    >>> rows = [[a, b] for a in range(20) for b in range(20)]
    >>> targets = [(a < 10) == (b < 10) for a, b in rows]
    >>> model = dtree.OptimizedTreeRegressor(max_depth=2, shrinkage=None).fit(rows, targets)
    >>> model.score(rows, targets)
    1.0
    """

    _allowed: ClassVar = _ALLOWED

    def __init__(
        self,
        *,
        max_leaf_nodes: int | None = 16,
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        effort: EffortName = "fast",
        min_evidence: float = 0.5,
        min_weight_fraction_leaf: float = 0.0,
        random_state: Seed = None,
        pruning: Pruning = None,
        shrinkage: Shrinkage = "auto",
        categorical_features: Marks = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
