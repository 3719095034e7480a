"""Oblique trees: a node may test a weighted sum of columns."""

from typing import Any, ClassVar

from dtree.estimators.base import TreeEstimator
from dtree.estimators.classifier import TreeClassifier
from dtree.estimators.docs import with_shared_sections
from dtree.estimators.regressor import TreeRegressor
from dtree.growth.oblique import ObliqueRule
from dtree.growth.rows import Rows
from dtree.growth.settings import Settings
from dtree.parameters import NONE, SHARED, whole
from dtree.sample import Sample


class _Oblique(TreeEstimator):
    _allowed: ClassVar = SHARED | {"max_terms": (NONE, whole(1))}
    _takes_several_outputs = False
    _grows_from_histograms = False
    max_terms: int | None

    def _settings(self, sample: Sample) -> Settings:
        return self._shared_settings(self._impurity_name())

    def _rule(self, rows: Rows) -> ObliqueRule:
        return ObliqueRule(rows, self.max_terms)


@with_shared_sections
class ObliqueTreeClassifier(_Oblique, TreeClassifier):
    """A classification tree whose nodes may test a weighted sum of ordered columns.

    Each node divides its classes into two groups and fits a linear support vector machine to
    them. The best cut along that direction competes with the best split of any one column. In a
    sum, a missing value stands at the mean of the node's training rows. The default pruning is
    "term_charge".

    Parameters
    ----------
    max_terms : int, optional
        Most columns in one test. There are never more than 128.
    %(max_depth)s
    %(min_weight_fraction_leaf)s
    %(class_weight)s
    %(random_state)s
    %(pruning)s
    %(engine)s

    Attributes
    ----------
    %(attributes)s
    %(class_attributes)s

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
        max_depth: int | None = None,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: Any = None,
        random_state: Any = None,
        pruning: Any = "term_charge",
        categorical_features: Any = "auto",
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


@with_shared_sections
class ObliqueTreeRegressor(_Oblique, TreeRegressor):
    """A regression tree whose nodes may test a weighted sum of ordered columns.

    Each node fits a ridge regression. The best cut along that direction competes with the best
    split of any one column. In a sum, a missing value stands at the mean of the node's training
    rows. Leaves predict the mean. The default pruning is "leaf_charge".

    Parameters
    ----------
    max_terms : int, optional
        Most columns in one test. There are never more than 128.
    %(max_depth)s
    %(min_weight_fraction_leaf)s
    %(random_state)s
    %(pruning)s
    %(engine)s

    Attributes
    ----------
    %(attributes)s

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
        max_depth: int | None = None,
        min_weight_fraction_leaf: float = 0.0,
        random_state: Any = None,
        pruning: Any = "leaf_charge",
        categorical_features: Any = "auto",
        max_bins: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
