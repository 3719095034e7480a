"""Fitting: corners where a tree library is apt to be slow."""

import signal
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from bench import RELEASE, Contender, Job, scaled
from bench.data import Dataset, flights, synthetic
from bench.job import Figures
from bench.peers import both_carts, dtree_cart, leaves
from bench.report import duration, verdict
from bench.suites.options import sparse

CHAIN_DEPTH = 10_000


def many_outputs(n_rows: int, n_outputs: int) -> Dataset:
    data, rng = synthetic(n_rows, 20, None), np.random.default_rng(1)
    slopes = rng.standard_normal((20, n_outputs)) / 4
    noise = rng.standard_normal((len(data.y), n_outputs))
    return replace(data, y=data.y[:, None] + np.tanh(data.X) @ slopes + noise)


def dummies() -> Dataset:
    """Return the flights with a boolean column for each carrier and airport."""
    import pandas as pd

    data = flights()
    return replace(data, X=pd.get_dummies(data.X.drop(columns="tailnum")))


def first_rows(share: float, data: Dataset) -> Dataset:
    n_rows = round(len(data.y) * share)
    return replace(data, X=data.X[:n_rows], y=data.y[:n_rows])


def many_classes_with_missing(n_rows: int, **options: float) -> Dataset:
    data = synthetic(n_rows, 10, 20, **options)
    data.X[np.random.default_rng(1).random(data.X.shape) < 0.15] = np.nan
    return data


def chain() -> Dataset:
    """Return alternating labels along one column, so that each split takes off one row."""
    x = np.arange(scaled(CHAIN_DEPTH) + 1)
    return Dataset(x[:, None].astype(float), x % 2, None, x[:0])


def fitting(estimator: str) -> Contender:
    import dtree

    return Contender(lambda data: getattr(dtree, estimator)().fit(data.X, data.y))


def longest_wait_for_signal(data: Dataset) -> Figures:
    """Return the longest time in an oblique fit during which Python handles no signal (Unix)."""
    fit, times = fitting("ObliqueTreeClassifier").run, [perf_counter()]
    previous = signal.signal(signal.SIGALRM, lambda *_: times.append(perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        fit(data)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    seconds = float(np.diff([*times, perf_counter()]).max())
    return {"time": duration(seconds), "target": verdict("1 s", seconds <= 1)}


def with_empty_columns(data: Dataset) -> Dataset:
    """Return the same stored cells in a matrix ten times as wide."""
    X = data.X.copy()
    X.resize(X.shape[0], 10 * X.shape[1])
    return replace(data, X=X)


def size(model: Any, data: Dataset) -> Figures:
    return {**leaves(model, data), "depth": model.get_depth()}


def jobs() -> Iterator[Job]:
    job = partial(Job, figures=size)
    for n_rows, n_outputs in (20_000, 100), (5000, 1000):
        name = f"regression, {n_rows:,} x 20, {n_outputs:,} outputs, depth 10"
        data = partial(many_outputs, n_rows, n_outputs)
        yield job(name, data, both_carts(max_depth=10), {"scikit-learn": 2})

    name = "the flights through get_dummies, depth 12"
    yield job(name, dummies, both_carts(max_depth=12), {"scikit-learn": 10})
    contenders = both_carts(max_depth=12, max_features="sqrt")
    yield job(f'{name}, max_features="sqrt"', dummies, contenders, {"scikit-learn": 2})

    stump = dtree_cart(criterion="absolute_error", max_depth=1)
    yield job(
        "absolute_error, a stump, 1.28M x 5",
        partial(synthetic, 1_280_000, 5, None),
        {"dtree": stump, "dtree, 160,000 rows": Contender(stump.run, partial(first_rows, 1 / 8))},
        {"dtree, 160,000 rows": 1 / 16},
    )

    c45 = fitting("C45Classifier")
    tenth = Contender(c45.run, partial(first_rows, 1 / 10))
    yield job(
        "C4.5, 20 classes, 15% missing, 100,000 x 10",
        partial(many_classes_with_missing, 100_000),
        {"dtree": c45, "dtree, 10,000 rows": tenth, RELEASE: c45},
        {RELEASE: 3},
    )
    yield job(
        "C4.5, 20 classes of pure noise, 15% missing, 20,000 x 10",
        partial(many_classes_with_missing, 20_000, noise=1e6),
        {"dtree": c45, RELEASE: c45},
        {RELEASE: 3},
    )

    yield job(
        f"max_leaf_nodes on a chain {CHAIN_DEPTH:,} deep",
        chain,
        {"dtree": dtree_cart(max_leaf_nodes=scaled(CHAIN_DEPTH)), "dtree, no limit": dtree_cart()},
        {"dtree, no limit": 1 / 3},
    )

    name, oblique = "oblique, sparse 3,000 x 3,000, 60,000 cells", fitting("ObliqueTreeClassifier")
    data = partial(sparse, 3000, 3000, 60_000 / 3000**2)
    wider = Contender(oblique.run, with_empty_columns)
    yield job(name, data, {"dtree": oblique, "dtree, ten times as wide": wider, RELEASE: oblique})
    yield Job(f"{name}: wait for Ctrl-C", data, {"dtree": longest_wait_for_signal}, timed=False)
