"""Oblique trees: accuracy, size and time under 4-fold cross-validation, with default settings.

STree gets one-hot, filled and standardised columns, outside the clock. It is slow on large tables,
so every learner gets at most 8,000 rows of each.
"""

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
from bench.peers import dtree_cart, held_out
from bench.tables import CLASSES, NOISY, REGRESSION, at_most, folds, standardised

SHARED = Path(__file__).parents[3] / "shared/data"
WATERMELONS = SHARED / "textbook/watermelon_3.0_alpha.csv"
MAX_ROWS = 8000

Rows = tuple[Any, np.ndarray]
Load = Callable[[], Rows]
Learner = Callable[[], Any]


class Result(NamedTuple):
    score: float  # accuracy or R², in percent
    leaves: float
    seconds: float


def stree() -> Any:
    from stree import Stree

    return Stree(random_state=0)


CLASSIFIERS: dict[str, Learner] = {
    "dtree oblique": dtree.ObliqueTreeClassifier,
    "dtree oblique, no sweeps": partial(dtree.ObliqueTreeClassifier, max_sweeps=0),
    "dtree C4.5": dtree.C45Classifier,
    "STree": stree,
}
REGRESSORS: dict[str, Learner] = {
    "dtree oblique": dtree.ObliqueTreeRegressor,
    "dtree oblique, no sweeps": partial(dtree.ObliqueTreeRegressor, max_sweeps=0),
    "dtree CART, cv": partial(dtree.DecisionTreeRegressor, pruning="cv"),
}


@cache
def cross_validate(learner: Learner, load: Load) -> Result:
    results = []
    for split in folds(*at_most(MAX_ROWS, *load())):
        model, data = learner(), standardised(split) if learner is stree else split
        with warnings.catch_warnings(action="ignore" if learner is stree else "error"):
            start = perf_counter()
            model.fit(data.X, data.y)
            seconds = perf_counter() - start
        leaves = model.nodes_leaves()[1] if learner is stree else model.get_n_leaves()
        results.append((100 * model.score(data.X_test, data.y_test), leaves, seconds))
    return Result(*np.mean(results, axis=0).tolist())


def summary(learner: Learner, loads: list[Load]) -> dict[str, float]:
    """Return the mean score, the geometric mean of the leaves and the time of one fit on each."""
    scores, leaves, seconds = np.array([cross_validate(learner, load) for load in loads]).T
    return {
        "score, %": float(scores.mean()),
        "leaves": float(np.exp(np.log(leaves).mean())),
        "fit, ms": float(1000 * seconds.sum()),
    }


def margins(loads: list[Load]) -> Figures:
    """Return the classifier's lead in each measure that has a target."""
    ours, _, c45, peer = (summary(learner, loads) for learner in CLASSIFIERS.values())
    leads = [
        cross_validate(dtree.ObliqueTreeClassifier, load).score - cross_validate(stree, load).score
        for load in loads
    ]
    return {
        "points over STree (2)": float(np.mean(leads)),
        "their median": float(np.median(leads)),
        "points over C4.5 (0)": ours["score, %"] - c45["score, %"],
        "times faster than STree (10)": peer["fit, ms"] / ours["fit, ms"],
        "leaves / C4.5's (0.5)": ours["leaves"] / c45["leaves"],
    }


def _real_jobs(title: str, sets: dict[str, Load], learners: dict[str, Learner]) -> Iterator[Job]:
    contenders = {name: partial(summary, learner) for name, learner in learners.items()}
    for name, load in sets.items():
        yield Job(f"{title}: {name}", partial(list, [load]), contenders, timed=False)
    every = partial(list, sets.values())
    yield Job(f"{title}: all {len(sets)} sets", every, contenders, timed=False)
    if learners is CLASSIFIERS:
        yield Job(f"{title}: targets", every, {"margins": margins}, timed=False)


def _uci(path: Path) -> Rows:
    with np.load(path) as arrays:
        return arrays["X"], arrays["y"].astype(int)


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


def _fit_to_depth_8(max_sweeps: int, data: Dataset) -> Any:
    return dtree.ObliqueTreeClassifier(max_depth=8, max_sweeps=max_sweeps).fit(data.X, data.y)


def jobs() -> Iterator[Job]:
    for group in ("tuning", "report"):
        loads = {name: table.load for name, table in (CLASSES[group] | NOISY[group]).items()}
        yield from _real_jobs(f"{group} classes", loads, CLASSIFIERS)
        loads = {name: table.load for name, table in REGRESSION[group].items()}
        yield from _real_jobs(f"{group} regression", loads, REGRESSORS)
    # Of these purely numeric sets, only "segment" took part in tuning.
    if paths := sorted(set(SHARED.glob("optimal/*.npz")) - {SHARED / "optimal/segment.npz"}):
        uci: dict[str, Load] = {path.stem: partial(_uci, path) for path in paths}
        yield from _real_jobs("numeric classes", uci, CLASSIFIERS)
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
            "dtree oblique, no sweeps": partial(_fit_to_depth_8, 0),
            "dtree oblique": partial(_fit_to_depth_8, 3),
            "dtree CART": dtree_cart(max_depth=8),
        },
        {"dtree CART": 1 / 5},
        figures=held_out,
    )
