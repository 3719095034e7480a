"""What all regressors share."""

from typing import Any

import numpy as np

from dtree.cluster import is_dask
from dtree.data import read_targets, read_weights, warn_of_shuffled_index
from dtree.estimators.base import TreeEstimator, is_lazy
from dtree.model import fitted_model
from dtree.reading import Inputs, opened_to_score


class TreeRegressor(TreeEstimator):
    """A tree that predicts numbers."""

    _estimator_type = "regressor"

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the value of each row's leaf.

        Parameters
        ----------
        X : array, list of rows, data frame or sparse matrix
            The features.
        check_input : bool, default=True
            Accepted for scikit-learn's ensembles.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The predicted targets.
        """
        if is_lazy(X):
            return self._lazily("predict", X)
        model, table = self._read(X)
        values = model.values(table, self.n_jobs)
        return values[:, 0, 0] if model.tree.n_outputs == 1 else values[:, :, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, averaged over the outputs.

        Parameters
        ----------
        X : array, list of rows, data frame or sparse matrix
            The features.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), or column name
            The true targets.
        sample_weight : array-like of shape (n_rows,) or column name, optional
            Row weights.

        Returns
        -------
        float
            R squared. For a constant target it is 1 if the predictions are exact, else 0.
        """
        with opened_to_score(fitted_model(self), Inputs(X, y, sample_weight)) as rows:
            return self._score(rows.X, rows.y, rows.sample_weight)

    def _score(self, X: Any, y: Any, sample_weight: Any) -> float:
        if is_dask(X):
            from dtree.cluster.predict import measure_partitions

            weights, parts = measure_partitions(self._errors, X, y, sample_weight)
            error, variance, _ = np.average(parts, axis=0, weights=weights)
            variance += _mean_and_variance(parts[:, 2], weights)[1]
        else:
            error, variance, _ = self._errors(X, y, sample_weight)
        unexplained = np.divide(error, variance, out=np.sign(error), where=variance > 0)
        return float(np.mean(1 - unexplained))

    def _errors(self, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, ...]:
        """Return each output's mean squared error, and the variance and mean of its targets."""
        predicted = self.predict(X)
        predicted = predicted.reshape(len(predicted), -1)
        targets = read_targets(y, len(predicted))
        if targets.shape != predicted.shape:
            raise ValueError(
                f"y has {targets.shape[1]} outputs; the model has {predicted.shape[1]}."
            )
        weights = read_weights(sample_weight, len(targets))
        warn_of_shuffled_index(X, y=y, sample_weight=sample_weight)
        mean, variance = _mean_and_variance(targets, weights)
        return np.average((targets - predicted) ** 2, axis=0, weights=weights), variance, mean


def _mean_and_variance(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
    shifted = values - values[0]  # constant values then have no variance at all
    mean = np.average(shifted, axis=0, weights=weights)
    return values[0] + mean, np.average((shifted - mean) ** 2, axis=0, weights=weights)
