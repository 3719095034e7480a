"""Oblique trees: a node may test a weighted sum of columns."""

from typing import ClassVar

from dtree.estimators.base import Marks, Pruning, Seed, Shrinkage, TreeEstimator
from dtree.estimators.classifier import ClassWeight, Costs, TreeClassifier
from dtree.estimators.regressor import TreeRegressor
from dtree.growth.learners import Learner
from dtree.growth.sweeps import SweepingLearner
from dtree.parameters import BOOL, NONE, SHARED, whole
from dtree.sample import Summary


class _Oblique(TreeEstimator):
    _allowed: ClassVar = SHARED | {
        "max_terms": (NONE, whole(1)),
        "max_sweeps": (whole(0),),
        "category_correction": (BOOL,),
    }
    _takes_several_outputs = False
    max_terms: int | None
    max_sweeps: int
    category_correction: bool

    def _needs_rows(self) -> str:
        return f"{type(self).__name__} fits directions to the rows themselves"

    def _learner(self, summary: Summary) -> Learner:
        return SweepingLearner(
            **self._shared_settings(),
            max_terms=self.max_terms,
            max_sweeps=self.max_sweeps,
            category_correction=bool(self.category_correction),
        )


class ObliqueTreeClassifier(_Oblique, TreeClassifier):
    """A classification tree whose nodes may test a weighted sum of ordered columns.

    Each node divides its classes into two groups and fits a linear support vector machine to
    them. The best cut along that direction competes with the best split of any one column. After
    pruning, by default "term_charge", sweeps fit each test again to suit the subtrees below it. In
    a sum, a missing value stands at the mean of the rows that the test was fitted to.

    Parameters
    ----------
    max_terms : int, optional
        Most columns in one test. There are never more than 128.
    max_sweeps : int, default=3
        Most passes that fit each test of the pruned tree again, given the subtrees below it. With
        0, or with ``pruning=None``, the tests stay as they were grown.
    max_depth : int, optional
        Most tests on a path. By default there is no limit.
    min_weight_fraction_leaf : float, default=0.0
        Least part of the total weight that a leaf may have.
    class_weight : dict, list of dict or "balanced", optional
        A factor on the weight of each class. "balanced" gives every class the same total weight.
    costs : dict, optional
        The cost of each ``(actual, predicted)`` pair; an error that is not listed costs 1. Growth,
        pruning and `predict` follow it, while `predict_proba` stays the true rate.
    random_state : int, RandomState or Generator, optional
        Seeds the choice of held-out rows and folds, which without it is the same on every run.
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
    >>> rows = [[a, b] for a in range(10) for b in range(10)]
    >>> dtree.ObliqueTreeClassifier().fit(rows, [a > b for a, b in rows]).get_n_leaves()
    2
    """

    def __init__(
        self,
        *,
        max_terms: int | None = None,
        max_sweeps: int = 3,
        max_depth: int | None = None,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: ClassWeight = None,
        costs: Costs = None,
        random_state: Seed = None,
        pruning: Pruning = "term_charge",
        shrinkage: Shrinkage = None,
        categorical_features: Marks = "auto",
        category_correction: bool = True,
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class ObliqueTreeRegressor(_Oblique, TreeRegressor):
    """A regression tree whose nodes may test a weighted sum of ordered columns.

    Each node fits a ridge regression. The best cut along that direction competes with the best
    split of any one column. After pruning, by default "leaf_charge", sweeps fit each test again to
    suit the subtrees below it. In a sum, a missing value stands at the mean of the rows that the
    test was fitted to. Leaves predict the mean.

    Parameters
    ----------
    max_terms : int, optional
        Most columns in one test. There are never more than 128.
    max_sweeps : int, default=3
        Most passes that fit each test of the pruned tree again, given the subtrees below it. With
        0, or with ``pruning=None``, the tests stay as they were grown.
    max_depth : int, optional
        Most tests on a path. By default there is no limit.
    min_weight_fraction_leaf : float, default=0.0
        Least part of the total weight that a leaf may have.
    random_state : int, RandomState or Generator, optional
        Seeds the choice of held-out rows and folds, which without it is the same on every run.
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
    >>> rows = [[a, b] for a in range(10) for b in range(10)]
    >>> model = dtree.ObliqueTreeRegressor(max_depth=1).fit(rows, [a + 2 * b for a, b in rows])
    >>> model.tree_.term_weights.round(2)
    array([0.5, 1. ])
    """

    def __init__(
        self,
        *,
        max_terms: int | None = None,
        max_sweeps: int = 3,
        max_depth: int | None = None,
        min_weight_fraction_leaf: float = 0.0,
        random_state: Seed = None,
        pruning: Pruning = "leaf_charge",
        shrinkage: Shrinkage = None,
        categorical_features: Marks = "auto",
        category_correction: bool = True,
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
