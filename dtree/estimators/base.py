"""What all estimators share."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from dtree._core.objective import OBJECTIVES
from dtree.analysis import editing
from dtree.cluster import is_dask
from dtree.data import (
    Schema,
    Table,
    read_features,
)
from dtree.estimators.protocol import ScikitLearnProtocol
from dtree.estimators.storable import Storable
from dtree.fit import fit, prune
from dtree.growth.learners import Learner, Limits
from dtree.model import FittedModel, fitted_model
from dtree.model.monotonic import has_constraints
from dtree.model.shrinkage import AUTO_STRENGTH
from dtree.parameters import SHARED, check_parameters
from dtree.pruning import Pruner, PrunerName, PruningPath
from dtree.pruning.base import Context
from dtree.pruning.weakest_links import impurity_path
from dtree.reading import Inputs, Reader
from dtree.recipe import Recipe
from dtree.sample import Summary
from dtree.stream.predict import predict_in_batches
from dtree.stream.sources import is_stream
from dtree.tree import Tree, routing
from dtree.tree.paths import decision_path

Pruning = PrunerName | Pruner | None
Shrinkage = float | Literal["auto"] | None
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
Marks = Literal["auto", "from_dtype"] | Iterable[Any] | None


def is_lazy(X: Any) -> bool:
    """Return whether X is a stream or a Dask collection."""
    return is_stream(X) or is_dask(X)


class ImpurityPath(dict[str, np.ndarray]):
    """The result of `cost_complexity_pruning_path`, whose keys are also attributes."""

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class TreeEstimator(Storable, ScikitLearnProtocol):
    """A single decision tree. Subclasses hold the parameters, and turn them into a learner."""

    _allowed: ClassVar = SHARED
    _has_linear_leaves: ClassVar[bool] = False
    _tie_tolerance: ClassVar[float] = 1e-12

    max_depth: int | None
    min_weight_fraction_leaf: float
    random_state: Seed
    pruning: Pruning
    shrinkage: Shrinkage
    categorical_features: Marks
    max_bins: int | None
    n_jobs: int | None
    verbose: bool

    def _store(self, parameters: dict[str, Any]) -> None:
        """Keep a constructor's arguments, given as its ``locals()``."""
        for name, value in parameters.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def _learner(self, summary: Summary) -> Learner:
        """Resolve the parameters of growth against the training rows."""
        raise NotImplementedError

    def _needs_rows(self) -> str | None:
        """Return why the tree cannot grow from histograms, if it cannot."""
        return None

    def _directions(self, schema: Schema) -> np.ndarray | None:
        """Return each column's monotonic constraint, if there are any."""
        return None

    def _impurity_name(self) -> str:
        """Return the kernels' name for what `tree_.impurity` measures."""
        default = "entropy" if self._estimator_type == "classifier" else "squared_error"
        criterion = getattr(self, "criterion", default)
        return OBJECTIVES["entropy" if criterion == "gain_ratio" else criterion].name

    def _check_restored(self, model: FittedModel) -> None:
        if (model.classes is None) != (self._estimator_type == "regressor"):
            raise ValueError("a classifier must have classes, and a regressor none")
        if model.tree.n_outputs > 1 and not self._takes_several_outputs:
            raise ValueError(f"{type(self).__name__} takes one output")
        if (model.linear is not None) != self._has_linear_leaves:
            raise ValueError(f"the leaves are not those of a {type(self).__name__}")

    def _shared_settings(self, **limits: int) -> dict[str, Any]:
        """Return what every learner takes, with the given limits on the rows in a node."""
        return {
            "objective": OBJECTIVES[self._impurity_name()],
            "limits": Limits(
                self.max_depth, min_weight_fraction=self.min_weight_fraction_leaf, **limits
            ),
            "max_bins": self.max_bins,
            "verbose": self.verbose,
        }

    def _recipe(self) -> Recipe:
        check_parameters(self, self._allowed)
        is_classifier = self._estimator_type == "classifier"
        reader = Reader(
            type(self).__name__,
            is_classifier,
            self._takes_several_outputs,
            self.categorical_features,
            getattr(self, "class_weight", None),
            getattr(self, "costs", None),
            self.verbose,
        )
        context = Context(
            self._impurity_name(),
            is_classifier,
            has_constraints(getattr(self, "monotonic_cst", None)),
            self.min_weight_fraction_leaf,
        )
        return Recipe(
            reader,
            self._learner,
            context,
            self._tie_tolerance,
            self._needs_rows(),
            getattr(self, "ccp_alpha", 0.0),
            self.max_bins,
            self.random_state,
            self.n_jobs,
            AUTO_STRENGTH if self.shrinkage == "auto" else float(self.shrinkage or 0),
            self._directions,
        )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow the tree, and prune it if `pruning` says so.

        Parameters
        ----------
        X : array, list of rows, data frame or sparse matrix of shape (n_rows, n_columns)
            The features, with strings, dates and missing values as they are. It may be a Dask
            collection, or a source to read in batches: a polars LazyFrame, a pyarrow Dataset,
            Scanner or RecordBatchReader, or a DuckDB relation.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), or column names
            The labels or targets. A column of X that an argument names is no feature.
        sample_weight : array-like of shape (n_rows,) or column name, optional
            The cases that each row stands for, scaled up if their mean is below 1. A row of weight
            0 is absent.
        check_input : bool, default=True
            Accepted for scikit-learn's ensembles. Input is always checked.
        groups : array-like of shape (n_rows,) or column name, optional
            A label for each training row. A pruner that sets rows aside keeps each group together.
        X_val, y_val, sample_weight_val : optional
            Validation rows, for the pruners that use them.

        Returns
        -------
        self
            The fitted estimator.
        """
        inputs = Inputs(X, y, sample_weight, groups)
        validation = Inputs(X_val, y_val, sample_weight_val)
        self._model = fit(self._recipe(), self.pruning, inputs, validation)
        return self

    def prune(
        self,
        pruner: PrunerName | Pruner,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Return a pruned copy of the model, without growing its tree again.

        Parameters
        ----------
        pruner : str or pruner
            A post-pruner from `dtree.pruning`, or "reduced_error", "error_based" or "cv".
        X, y, sample_weight : optional
            The training rows. Only subtree raising and cross-validation need them.
        groups : array-like of shape (n_rows,) or column name, optional
            A label for each training row. A pruner that sets rows aside keeps each group together.
        X_val, y_val, sample_weight_val : optional
            Validation rows, for the pruners that use them.

        Returns
        -------
        estimator
            The copy, with `pruner` as its `pruning` parameter.
        """
        inputs = Inputs(X, y, sample_weight, groups)
        validation = Inputs(X_val, y_val, sample_weight_val)
        twin = self._with(prune(self._recipe(), fitted_model(self), pruner, inputs, validation))
        twin.pruning = copy(pruner)
        return twin

    def _with(self, model: FittedModel) -> Self:
        twin = copy(self)
        twin._model = model
        return twin

    def split(
        self,
        node: int,
        X: Any,
        y: Any,
        column: Any,
        at: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
    ) -> Self:
        """Return a copy with a test of your choice at a node, and new subtrees below it.

        The subtrees are grown and pruned under the model's parameters. The other tests stay, and
        every node is counted afresh from the rows.

        Parameters
        ----------
        node : int
            A node or a leaf, by its number.
        X, y, sample_weight, groups
            The training rows, as for `fit`.
        column : label or int
            The column to test.
        at : value or collection of categories, optional
            The highest value, or the categories, of the first branch. By default it is the
            column's best split.

        Returns
        -------
        estimator
            The edited copy. Its nodes are numbered anew.
        """
        inputs, model = Inputs(X, y, sample_weight, groups), fitted_model(self)
        recipe = self._recipe()
        with recipe.reader.opened(inputs, model.schema) as inputs:
            return self._with(editing.split(recipe, model, self.pruning, node, inputs, column, at))

    def collapse(self, nodes: int | Iterable[int]) -> Self:
        """Return a copy in which some nodes are leaves.

        Parameters
        ----------
        nodes : int or iterable of int
            The nodes, by their numbers.

        Returns
        -------
        estimator
            The edited copy. Its nodes are numbered anew.
        """
        return self._with(editing.collapse(fitted_model(self), nodes))

    def refit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return a copy with the same tests, whose nodes are counted from other rows.

        Parameters
        ----------
        X, y, sample_weight
            The rows, as for `fit`. A node that none of them reaches answers as its parent does.

        Returns
        -------
        estimator
            The edited copy. Its nodes keep their numbers.
        """
        inputs = Inputs(X, y, sample_weight)
        return self._with(editing.refit(self._recipe(), fitted_model(self), inputs))

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> ImpurityPath:
        """Grow an unpruned tree, and return the alphas at which pruning changes it.

        The estimator itself stays as it is.

        Parameters
        ----------
        X, y, sample_weight
            The training rows, as for `fit`.

        Returns
        -------
        dict, whose keys are also attributes
            `ccp_alphas` ascends from 0 and has each alpha once. `impurities` has the weighted mean
            impurity of the leaves at each.
        """
        recipe = replace(self._recipe(), ccp_alpha=0.0)
        model = fit(recipe, None, Inputs(X, y, sample_weight), Inputs(None, None))
        model.require_constant_leaves("cost_complexity_pruning_path", "Tune max_leaf_nodes.")
        alphas, impurities = impurity_path(model.with_altered_priors().tree)
        return ImpurityPath(ccp_alphas=alphas, impurities=impurities)

    def _after_fit(self, name: str) -> FittedModel:
        """Return the model, for an attribute that only a fitted estimator has."""
        if (model := self._model) is None:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r} before fit.")
        return model

    def _read(self, X: Any) -> tuple[FittedModel, Table]:
        model = fitted_model(self)
        return model, read_features(
            X, model.schema, model.estimator_name, tested=model.columns_read
        )

    @property
    def tree_(self) -> Tree:
        """The nodes, as read-only arrays."""
        return self._after_fit("tree_").tree

    @tree_.setter
    def tree_(self, tree: Tree) -> None:
        self._model = fitted_model(self).with_tree(tree)

    @property
    def schema_(self) -> Schema:
        """The kind of each column, and the categories of the categorical ones."""
        return self._after_fit("schema_").schema

    @property
    def pruning_path_(self) -> PruningPath:
        """The alphas, leaves and losses that cross-validation chose from."""
        if (path := self._after_fit("pruning_path_").pruning_path) is None:
            raise AttributeError('pruning_path_ is set only by pruning="cv".')
        return path

    def _repr_svg_(self) -> str | None:
        """Return the top of a fitted tree, for a notebook to show."""
        from dtree.export.draw.svg import preview

        return preview(self) if self.__sklearn_is_fitted__() else None

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        picture = self._repr_svg_()
        return {"text/plain": repr(self)} | ({} if picture is None else {"image/svg+xml": picture})

    def _lazily(self, method: str, X: Any) -> Any:
        """Return what a method gives for a stream as arrays, or for Dask as Dask collections."""
        if is_stream(X):
            return predict_in_batches(getattr(self, method), X, fitted_model(self))
        from dtree.cluster.predict import predict_lazily

        twin = copy(self)  # a later fit must not change the answers
        twin.n_jobs = 1  # Dask runs the partitions side by side
        classes = fitted_model(twin).classes if "proba" in method else None
        return predict_lazily(getattr(twin, method), X, classes)

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return each row's label or target."""
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of a classifier, or the R squared of a regressor."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the node that answers for each row.

        That is a leaf, except in ID3 and C4.5: there it may be the node that shares the row
        among its branches for a missing value, or that has no branch for the row's category.

        Parameters
        ----------
        X : array, list of rows, data frame or sparse matrix
            The features.
        check_input : bool, default=True
            Accepted for scikit-learn's ensembles.

        Returns
        -------
        ndarray of shape (n_rows,)
            Indices into the arrays of `tree_`.
        """
        if is_lazy(X):
            return self._lazily("apply", X)
        model, table = self._read(X)
        return routing.apply(model.tree, table, self.n_jobs)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return the nodes that each row passes through. This needs SciPy.

        Parameters
        ----------
        X : array, list of rows, data frame or sparse matrix
            The features.
        check_input : bool, default=True
            Accepted for scikit-learn's ensembles.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            In CSR format: 1 where the row, or in ID3 and C4.5 a part of it, reaches the node.
        """
        model, table = self._read(X)
        return decision_path(model.tree, table, self.n_jobs)

    def get_depth(self) -> int:
        """Return the number of tests on the longest path."""
        return fitted_model(self).tree.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return fitted_model(self).tree.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the total impurity decrease."""
        return fitted_model(self).tree.compute_feature_importances()

    @property
    def n_features_in_(self) -> int:
        """Number of columns seen in `fit`."""
        return self.schema_.n_columns

    @property
    def n_outputs_(self) -> int:
        """Number of outputs seen in `fit`."""
        return self.tree_.n_outputs

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """The mask of categorical columns; None if there are none."""
        mask = self.schema_.n_categories > 0
        return mask if mask.any() else None

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The column names seen in `fit`, if they were all strings."""
        if self.schema_.names is None:
            raise AttributeError("feature_names_in_ is set only by fitting on named columns.")
        return np.array(self.schema_.names, object)
