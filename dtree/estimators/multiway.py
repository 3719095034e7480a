"""ID3 and C4.5: a branch for each category, and missing values down every branch."""

from typing import ClassVar, Literal

from dtree.estimators.base import Marks, Pruning, Seed, Shrinkage
from dtree.estimators.classifier import ClassWeight, Costs, TreeClassifier
from dtree.growth.learners import C45Learner, Id3Learner, Learner
from dtree.growth.learners.c45 import EPSILON
from dtree.parameters import SHARED, Allowed, one_of, real
from dtree.sample import Summary


class _Multiway(TreeClassifier):
    _takes_several_outputs = False

    min_gain: float

    def _needs_rows(self) -> str | None:
        if self.max_bins is None:  # only CART's gain has bounds that rule bins out
            return f"{type(self).__name__} sorts all rows unless it has max_bins. Try max_bins=255"
        return None


class ID3Classifier(_Multiway):
    """The textbook ID3 tree.

    A categorical column gets a branch for each category, and a numeric one is cut at a midpoint.
    A row with a missing value goes down every branch, with its weight times the branch's share.

    Parameters
    ----------
    criterion : {"entropy", "gain_ratio", "gini"}, default="entropy"
        The highest information gain, the highest gain ratio or the lowest Gini index wins.
    min_gain : float, default=0.0
        A node whose best split scores less than this becomes a leaf.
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
    max_bins : int, optional
        Split only between so many bins of each column, from 2 to 65,535. The default is exact.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use. It never changes the tree.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import dtree
    >>> dtree.ID3Classifier().fit([["ash"], ["elm"], ["oak"]], [0, 1, 2]).get_n_leaves()
    3
    """

    _allowed: ClassVar = SHARED | {
        "criterion": (one_of("entropy", "gain_ratio", "gini"),),
        "min_gain": (real(0),),
    }
    criterion: str

    def __init__(
        self,
        *,
        criterion: Literal["entropy", "gain_ratio", "gini"] = "entropy",
        min_gain: float = 0.0,
        max_depth: int | None = None,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: ClassWeight = None,
        costs: Costs = None,
        random_state: Seed = None,
        pruning: Pruning = None,
        shrinkage: Shrinkage = None,
        categorical_features: Marks = "auto",
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _learner(self, summary: Summary) -> Learner:
        by_ratio = self.criterion == "gain_ratio"
        return Id3Learner(**self._shared_settings(), by_ratio=by_ratio, min_gain=self.min_gain)


class C45Classifier(_Multiway):
    """Quinlan's C4.5, which gives the trees of Weka's J48.

    By default it is pruned by pessimistic error, with subtree raising.

    Parameters
    ----------
    min_weight_leaf : float, default=2
        Cases that at least two branches of a split must each have.
    min_gain : float, default=0.0
        A node whose best split scores less than this becomes a leaf.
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
    max_bins : int, optional
        Split only between so many bins of each column, from 2 to 65,535. The default is exact.
    n_jobs : int, optional
        Threads to use; by default, the cores that the process may use. It never changes the tree.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import dtree
    >>> model = dtree.C45Classifier().fit([[x] for x in range(10)], [0] * 5 + [1] * 5)
    >>> float(model.tree_.threshold[0])
    4.0
    """

    _allowed: ClassVar = SHARED | {
        "min_weight_leaf": (
            Allowed("a positive number", lambda value: real(0).accepts(value) and value > 0),
        ),
        "min_gain": (real(0),),
    }
    _tie_tolerance = EPSILON
    min_weight_leaf: float

    def __init__(
        self,
        *,
        min_weight_leaf: float = 2,
        min_gain: float = 0.0,
        max_depth: int | None = None,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: ClassWeight = None,
        costs: Costs = None,
        random_state: Seed = None,
        pruning: Pruning = "error_based",
        shrinkage: Shrinkage = None,
        categorical_features: Marks = "auto",
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _learner(self, summary: Summary) -> Learner:
        return C45Learner(
            **self._shared_settings(), min_cases=self.min_weight_leaf, min_gain=self.min_gain
        )
