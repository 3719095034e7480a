"""What all classifiers share."""

from collections.abc import Mapping
from typing import Any, Literal, cast

import numpy as np

from dtree.cluster import is_dask
from dtree.data import encode_labels, read_weights, warn_of_shuffled_index
from dtree.estimators.base import TreeEstimator, is_lazy
from dtree.model import fitted_model
from dtree.reading import Inputs, opened_to_score
from dtree.tree import routing

ClassWeight = Literal["balanced"] | Mapping[Any, float] | list[Mapping[Any, float]] | None
Costs = Mapping[tuple[Any, Any], float] | None


class TreeClassifier(TreeEstimator):
    """A tree that predicts classes.

    The annotations are those of one output in memory, so that such code needs no casts.
    """

    _estimator_type = "classifier"

    class_weight: ClassWeight
    costs: Costs

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels; a list of arrays if there are several outputs."""
        labels = [classes.labels for classes in self._after_fit("classes_").classes or ()]
        return labels[0] if len(labels) == 1 else cast(np.ndarray, labels)

    @property
    def n_classes_(self) -> int:
        """The number of classes; an array if there are several outputs."""
        counts = self.tree_.n_classes
        return counts[0] if len(counts) == 1 else cast(int, counts)

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return each row's most likely class or, under `costs`, that of least expected cost.

        Parameters
        ----------
        X : array, list of rows, data frame or sparse matrix
            The features.
        check_input : bool, default=True
            Accepted for scikit-learn's ensembles.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            Labels. Of tied classes the first wins: in declared order if `y` was categorical, else
            in the order of `classes_`.
        """
        if is_lazy(X):
            return self._lazily("predict", X)
        model, table = self._read(X)
        return model.classify(table, self.n_jobs, as_labels=True)

    def predict_proba(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the class shares of each row's leaf.

        Parameters
        ----------
        X : array, list of rows, data frame or sparse matrix
            The features.
        check_input : bool, default=True
            Accepted for scikit-learn's ensembles.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or a list with one for each output
            Probabilities, in the order of `classes_`.
        """
        if is_lazy(X):
            return self._lazily("predict_proba", X)
        model, table = self._read(X)
        tree = model.tree
        shares = routing.predict_values(tree, table, self.n_jobs)
        if tree.n_outputs == 1:
            return shares[:, 0]
        outputs = enumerate(tree.n_classes)
        return cast(np.ndarray, [shares[:, output, :count] for output, count in outputs])

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the natural logarithm of `predict_proba`, which is -inf for a share of 0."""
        if is_lazy(X):
            return self._lazily("predict_log_proba", X)
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if isinstance(shares, np.ndarray) else list(map(np.log, shares))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the weighted share of rows whose labels are all predicted right.

        Parameters
        ----------
        X : array, list of rows, data frame or sparse matrix
            The features.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), or column name
            The true labels.
        sample_weight : array-like of shape (n_rows,) or column name, optional
            Row weights.

        Returns
        -------
        float
            The accuracy.
        """
        with opened_to_score(fitted_model(self), Inputs(X, y, sample_weight)) as rows:
            return self._score(rows.X, rows.y, rows.sample_weight)

    def _score(self, X: Any, y: Any, sample_weight: Any) -> float:
        if is_dask(X):
            from dtree.cluster.predict import measure_partitions

            weights, scores = measure_partitions(self.score, X, y, sample_weight)
            return float(np.average(scores, weights=weights))
        model, table = self._read(X)
        codes = model.classify(table, self.n_jobs, as_labels=False)
        warn_of_shuffled_index(X, y=y, sample_weight=sample_weight)
        is_right = (codes == encode_labels(y, model.classes or (), len(codes))).all(axis=1)
        return float(np.average(is_right, weights=read_weights(sample_weight, len(codes))))
