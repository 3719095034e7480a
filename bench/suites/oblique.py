"""Oblique trees: accuracy, size and time under 3-fold cross-validation, with default settings."""

import csv
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import dtree
from bench import Job
from bench.data import Dataset, synthetic
from bench.job import Figures
from bench.numeric_sets import CLASSIFICATION, REGRESSION, Rows
from bench.peers import dtree_cart, held_out

WATERMELONS = Path(__file__).parents[3] / "shared/data/textbook/watermelon_3.0_alpha.csv"

Load = Callable[[], Rows]
Learner = Callable[[], Any]


class Result(NamedTuple):
    score: float  # accuracy or R², in percent
    leaves: float
    seconds: float  # of the three fits


def stree() -> Any:
    """Return STree behind the imputing and standardising that it needs, outside the clock."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from stree import Stree

    return make_pipeline(SimpleImputer(), StandardScaler(), Stree(random_state=0))


CLASSIFIERS: dict[str, Learner] = {
    "dtree oblique": dtree.ObliqueTreeClassifier,
    "dtree C4.5": dtree.C45Classifier,
    "STree": stree,
}
REGRESSORS: dict[str, Learner] = {
    "dtree oblique": dtree.ObliqueTreeRegressor,
    "dtree CART, cv": partial(dtree.DecisionTreeRegressor, pruning="cv"),
}


@cache
def cross_validate(learner: Learner, load: Load) -> Result:
    from sklearn.model_selection import KFold, StratifiedKFold

    X, y = load()
    folds = (KFold if y.dtype.kind == "f" else StratifiedKFold)(3, shuffle=True, random_state=0)
    results = []
    for train, test in folds.split(X, y):
        model, X_train, X_test = learner(), X[train], X[test]
        if learner is stree:
            X_train, X_test = model[:-1].fit_transform(X_train), model[:-1].transform(X_test)
            model = model[-1]
        with warnings.catch_warnings(action="ignore" if learner is stree else "error"):
            start = perf_counter()
            model.fit(X_train, y[train])
            seconds = perf_counter() - start
        leaves = model.nodes_leaves()[1] if learner is stree else model.get_n_leaves()
        results.append((100 * model.score(X_test, y[test]), leaves, seconds * 3))
    return Result(*np.mean(results, axis=0).tolist())


def summary(learner: Learner, loads: list[Load]) -> Figures:
    """Return the mean score, the geometric mean of the leaves and the total time."""
    scores, leaves, seconds = np.array([cross_validate(learner, load) for load in loads]).T
    return {
        "score, %": float(scores.mean()),
        "leaves": float(np.exp(np.log(leaves).mean())),
        "fit, ms": float(1000 * seconds.sum()),
    }


def margins(loads: list[Load]) -> Figures:
    """Return the classifier's lead in each measure that has a target."""
    ours, c45, peer = (
        {name: float(value) for name, value in summary(learner, loads).items()}
        for learner in CLASSIFIERS.values()
    )
    return {
        "points over STree (1)": ours["score, %"] - peer["score, %"],
        "points over C4.5 (0)": ours["score, %"] - c45["score, %"],
        "times faster than STree (10)": peer["fit, ms"] / ours["fit, ms"],
        "leaves / C4.5's (0.5)": ours["leaves"] / c45["leaves"],
    }


def _real_jobs(kind: str, groups: dict[str, Any], learners: dict[str, Learner]) -> Iterator[Job]:
    contenders = {name: partial(summary, learner) for name, learner in learners.items()}
    for group, sets in groups.items():
        for name, load in sets.items():
            yield Job(f"{group} {kind}: {name}", partial(list, [load]), contenders, timed=False)
        every = partial(list, sets.values())
        yield Job(f"{group} {kind}: all {len(sets)} sets", every, contenders, timed=False)
        if learners is CLASSIFIERS:
            yield Job(f"{group} {kind}: targets", every, {"margins": margins}, timed=False)


def hyperplane() -> Rows:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10_000, 10))
    return X, X @ rng.standard_normal(10) > 0


def watermelons() -> Dataset:
    with WATERMELONS.open(encoding="utf-8") as file:
        cells = np.array(list(csv.reader(file))[1:])
    X, y = cells[:, -3:-1].astype(float), cells[:, -1]
    return Dataset(X, y, X, y)


def _training_fit(model: Any, data: Dataset) -> Figures:
    model.fit(data.X, data.y)
    return {"score, %": 100 * model.score(data.X, data.y), "leaves": model.get_n_leaves()}


def jobs() -> Iterator[Job]:
    yield from _real_jobs("classes", CLASSIFICATION, CLASSIFIERS)
    yield from _real_jobs("regression", REGRESSION, REGRESSORS)
    yield Job(
        "one hyperplane, 10,000 x 10",
        lambda: [hyperplane],
        {name: partial(summary, learner) for name, learner in CLASSIFIERS.items()},
        timed=False,
    )
    if WATERMELONS.exists():
        unpruned = {
            "dtree oblique": dtree.ObliqueTreeClassifier(pruning=None),
            "dtree ID3": dtree.ID3Classifier(),
        }
        yield Job(
            "watermelons, unpruned, on the training rows",
            watermelons,
            {name: partial(_training_fit, model) for name, model in unpruned.items()},
            timed=False,
        )
    yield Job(
        "1M x 28, depth 8",
        partial(synthetic, 1_000_000, 28),
        {
            "dtree oblique": lambda data: dtree.ObliqueTreeClassifier(max_depth=8).fit(
                data.X, data.y
            ),
            "dtree CART": dtree_cart(max_depth=8),
        },
        {"dtree CART": 1 / 5},
        figures=held_out,
    )
