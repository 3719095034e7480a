"""Shrinkage and linear leaves, on real tables that took no part in choosing their settings."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import dtree
from bench import RELEASE, Contender, Job
from bench.data import Dataset, synthetic
from bench.job import Figures
from bench.peers import held_out
from bench.tables import CLASSES, NOISY, REGRESSION, folds

# Without shrinkage a leaf may give 0, so its loss would be infinite.
LEAST_PROBABILITY = 1e-3

Sets = dict[str, list[Dataset]]


def _sets(*groups: Any) -> Sets:
    tables = {name: table for group in groups for name, table in group["report"].items()}
    return {name: list(folds(*table.load())) for name, table in tables.items()}


def _loss(data: Dataset, **parameters: Any) -> float:
    if data.is_regression:
        return 1 - _score(dtree.DecisionTreeRegressor(**parameters), data)
    model = dtree.DecisionTreeClassifier(**parameters).fit(data.X, data.y)
    given = model.predict_proba(data.X_test)[np.arange(len(data.y_test)), data.y_test]
    return -np.log(given.clip(LEAST_PROBABILITY)).mean()


def _score(model: Any, data: Dataset) -> float:
    return model.fit(data.X, data.y).score(data.X_test, data.y_test)


def _falls_in_loss(n_leaves: int, sets: Sets) -> Figures:
    falls = []
    for splits in sets.values():
        plain, shrunk = (
            sum(_loss(data, max_leaf_nodes=n_leaves, shrinkage=setting) for data in splits)
            for setting in (None, "auto")
        )
        falls.append(100 * (1 - shrunk / plain))
    return {"sets": len(falls), "mean fall, %": np.mean(falls), "least fall, %": min(falls)}


def _scores(estimator: str, parameters: dict[str, Any], sets: Sets) -> Figures:
    model, scores, leaves = getattr(dtree, estimator)(**parameters), {}, []
    for name, splits in sets.items():
        found = [(_score(model, data), model.get_n_leaves()) for data in splits]
        scores[name], n_leaves = np.mean(found, axis=0)
        leaves.append(n_leaves)
    return {"mean R²": np.mean([*scores.values()]), "median leaves": np.median(leaves)} | scores


def _fit(estimator: str, data: Dataset) -> Any:
    return getattr(dtree, estimator)(max_leaf_nodes=8).fit(data.X, data.y)


def _fit_each(estimator: str, sets: Sets) -> None:
    for splits in sets.values():
        _fit(estimator, splits[0])


def _prediction(estimator: str) -> Contender:
    return Contender(lambda run: run(), lambda data: partial(_fit(estimator, data).predict, data.X))


def jobs() -> Iterator[Job]:
    linear, greedy = "LinearTreeRegressor", "DecisionTreeRegressor"
    for loss, groups in (("log loss", (CLASSES, NOISY)), ("squared error", (REGRESSION,))):
        yield Job(
            f'held-out {loss} with shrinkage="auto", 4 folds',
            partial(_sets, *groups),
            {f"dtree, {size} leaves": partial(_falls_in_loss, size) for size in (32, 256)},
            timed=False,
        )
    yield Job(
        "held-out R² of linear leaves, 4 folds",
        partial(_sets, REGRESSION),
        {
            "dtree, 8 linear leaves": partial(_scores, linear, {}),
            "dtree, 8 linear leaves of 3 terms": partial(_scores, linear, {"max_terms": 3}),
            "dtree, 8 constant leaves": partial(_scores, greedy, {"max_leaf_nodes": 8}),
            'dtree, pruning="cv"': partial(_scores, greedy, {"pruning": "cv"}),
        },
        timed=False,
    )
    large = partial(synthetic, 1_000_000, 28, None)
    for name, data, fit, figures in [
        ("the same tables", partial(_sets, REGRESSION), _fit_each, None),
        ("1M x 28", large, _fit, held_out),
    ]:
        constant = partial(fit, greedy)
        yield Job(
            f"fit 8 linear leaves, {name}",
            data,
            {"dtree": partial(fit, linear), "dtree, constant leaves": constant, RELEASE: constant},
            {RELEASE: 1 / 3},
            figures=figures,
        )
    yield Job(
        "predict with 8 linear leaves, 1M x 28",
        large,
        {"dtree": _prediction(linear), "dtree, constant leaves": _prediction(greedy)},
    )
