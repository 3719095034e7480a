"""Contenders that fit one tree to a `Dataset`, and the figures to compare them by.

Each imports its library and builds its estimator outside the clock.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.data import Dataset
from bench.job import Contender, Figures, options


def _cart(module: Any, parameters: dict[str, Any]) -> Contender:
    def fit(data: Dataset) -> Any:
        kind = module.DecisionTreeRegressor if data.is_regression else module.DecisionTreeClassifier
        return kind(random_state=0, **parameters).fit(data.X, data.y, sample_weight=data.weights)

    return Contender(fit)


def dtree_cart(**parameters: Any) -> Contender:
    """Fit dtree's classifier, or its regressor if the target is of floats."""
    import dtree

    return _cart(dtree, parameters)


def sklearn_cart(**parameters: Any) -> Contender:
    """Fit scikit-learn's tree, which has no setting for threads or speed."""
    import sklearn.tree

    return _cart(sklearn.tree, parameters)


def both_carts(**parameters: Any) -> dict[str, Contender]:
    return {"dtree": dtree_cart(**parameters), "scikit-learn": sklearn_cart(**parameters)}


@dataclass(frozen=True)
class _LightGbmTree:
    booster: Any
    is_regression: bool

    def predict(self, X: Any) -> np.ndarray:
        answers = self.booster.predict(X)
        return answers if self.is_regression else answers > 0.5

    def predict_proba(self, X: Any) -> np.ndarray:
        chance = self.booster.predict(X)
        return np.column_stack([1 - chance, chance])

    def get_n_leaves(self) -> int:
        return self.booster.dump_model()["tree_info"][0]["num_leaves"]


def lightgbm_tree(max_depth: int, **parameters: Any) -> Contender:
    """Build LightGBM's Dataset and one tree, for two classes or regression."""
    import lightgbm

    def fit(data: Dataset) -> _LightGbmTree:
        settings = {
            "objective": "regression" if data.is_regression else "binary",
            "learning_rate": 1.0,
            "max_depth": max_depth,
            "num_leaves": 2**max_depth,
            "num_threads": options.threads,
            # Its docs advise this layout for many rows and few threads. Naming it saves a trial.
            "force_row_wise": True,
            "metric": "None",
            "verbosity": -1,
        } | parameters
        rows = lightgbm.Dataset(data.X, data.y, weight=data.weights)
        # Without this, train() copies the model through its text form before it returns.
        booster = lightgbm.train(settings, rows, num_boost_round=1, keep_training_booster=True)
        return _LightGbmTree(booster, data.is_regression)

    return Contender(fit)


def leaves(model: Any, _: Dataset) -> Figures:
    return {"leaves": int(model.get_n_leaves())}


def held_out_score(model: Any, data: Dataset) -> Figures:
    """Return accuracy or R² on the test rows."""
    predicted = model.predict(data.X_test)
    if data.is_regression:
        score = 1 - np.mean((predicted - data.y_test) ** 2) / np.var(data.y_test)
    else:
        score = np.mean(predicted == data.y_test)
    return {"held-out score": float(score)}


def held_out(model: Any, data: Dataset) -> Figures:
    return {**held_out_score(model, data), **leaves(model, data)}


def held_out_auc(model: Any, data: Dataset) -> Figures:
    from sklearn.metrics import roc_auc_score

    auc = roc_auc_score(data.y_test, model.predict_proba(data.X_test)[:, 1])
    return {**held_out(model, data), "AUC": float(auc)}
