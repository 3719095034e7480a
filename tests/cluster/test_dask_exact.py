"""Exact trees on Dask are the local ones, and their traffic is bounded."""

import dask
import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone
from support.dask_data import assert_same_model, divided, fit_both, mixed_frame

from dtree import DecisionTreeClassifier as Classifier
from dtree import DecisionTreeRegressor as Regressor
from dtree.cluster import refinement, remote, subtrees

pytestmark = pytest.mark.usefixtures("single_threaded")
FRAME = mixed_frame()
DIRECTIONS = [1, 0, -1, 0, 0, 0, 0, 0]


def fit_arrays(model, X, y):
    local = clone(model).fit(X, y)
    assert_same_model(model.fit(da.from_array(X, (len(X) // 2 + 7, -1)), y), local)
    return model


@pytest.mark.parametrize(
    ("model", "y", "weight"),
    [
        (Classifier(), "label", None),
        (Classifier(criterion="entropy", class_weight="balanced", max_depth=6), "odd", "weight"),
        (Classifier(max_features=2, random_state=0, max_depth=7), "label", None),
        (Classifier(max_leaf_nodes=30, min_samples_leaf=9), "label", None),
        (Classifier(min_impurity_decrease=0.001, min_weight_fraction_leaf=0.002), "odd", "weight"),
        (Classifier(max_depth=5), ["label", "odd"], None),
        (Regressor(min_samples_split=20), "target", "weight"),
        (Regressor(criterion="poisson", max_depth=5), "target", None),
        (Regressor(monotonic_cst=DIRECTIONS, max_depth=6), "target", None),
        (Regressor(max_depth=5), ["target", "x"], "weight"),
    ],
)
def test_the_default_is_the_local_exact_tree(model, y, weight):
    lazy, exactly = divided(FRAME, [0, 0.3]), y == "label"
    assert fit_both(model, FRAME, y, weight, exactly, lazy).get_n_leaves() > 10


def awkward_column(rng, n):
    values = [
        rng.normal(size=n).round(2),
        rng.normal(size=n) * (rng.random(n) < 0.4),
        10 ** rng.uniform(-200, 200, n) * rng.choice([-1, 1], n),
        1.7e15 + rng.integers(0, 5000, n),
        1 + rng.integers(0, 900, n) * 2.0**-52,
        np.ones(n),
    ][rng.integers(6)]
    return np.where(rng.random(n) < rng.choice([0, 0.2]), np.nan, values)


@pytest.mark.parametrize("seed", range(12))
def test_bins_that_are_divided_again_and_again(seed, monkeypatch):
    monkeypatch.setattr(refinement, "_LISTED_SHARE", 0)
    monkeypatch.setattr(refinement, "_LEAST_LISTED", 0)
    rng, n = np.random.default_rng(seed), 20_000
    X = np.column_stack([awkward_column(rng, n) for _ in range(3)])
    y = np.sin(X.argsort(axis=0).argsort(axis=0) @ rng.normal(size=(3, 2)) * 4 / n) * (seed % 2)
    y = (y + rng.normal(size=(n, 2)))[:, : 1 + (seed % 4 == 3)]
    options = {"max_depth": 3, "max_features": [None, 1][seed > 7], "random_state": 0}
    if seed % 3:
        fit_arrays(Classifier(**options), X, np.digitize(y, [0, 1][: seed % 3]))
    else:
        fit_arrays(Regressor(**options), X, y)


@pytest.mark.parametrize("kind", ["noise", "no cut gains", "frequent values"])
def test_traffic_and_the_client_s_bins_stay_bounded(kind, monkeypatch):
    rng, n, limit = np.random.default_rng(0), 40_000, 100_000
    X, y = rng.normal(size=(n, 3)), rng.integers(0, 2, n)
    if kind == "no cut gains":  # every value has one row of each class, so all cuts tie
        X, y = np.repeat(X[::2], 2, axis=0), np.arange(n) % 2
    elif kind == "frequent values":  # neighbours of other values, which share their bins
        X = np.where(rng.random(X.shape) < 0.9, rng.integers(0, 700, X.shape) / 100, X)
    answers, n_bins = [], []
    divide, search = remote.RemoteShards.divide_bins, refinement.NodeSearch._search

    def measured_divide(*arguments):
        finer = divide(*arguments)
        answers.append(sum(array.nbytes for array in finer))
        return finer

    def measured_search(self, lines):
        n_bins.append(len(lines.sums))
        search(self, lines)

    monkeypatch.setattr(remote.RemoteShards, "divide_bins", measured_divide)
    monkeypatch.setattr(refinement.NodeSearch, "_search", measured_search)
    with dask.config.set({"dtree.step-size": limit}):
        fit_arrays(Classifier(max_depth=1), X, y)
    assert max(answers) <= limit < X.nbytes / 9
    assert max(n_bins) < X.size / 10
    assert (sum(answers) > X.nbytes) == (kind == "no cut gains")


@pytest.mark.parametrize("max_bins", [None, 64])
def test_a_deep_tree_takes_few_steps_and_moves_only_what_fits(max_bins, monkeypatch):
    rng, limit, depths, sizes = np.random.default_rng(0), 150_000, [], []
    X, grow_subtrees = rng.normal(size=(20_000, 2)), subtrees._grow_subtrees

    def measured(nodes, depth, whole, *pieces):
        depths.append(depth)
        sizes.append(dask.sizeof.sizeof([tuple(piece) for piece in pieces]))
        return grow_subtrees(nodes, depth, whole, *pieces)

    monkeypatch.setattr(subtrees, "_grow_subtrees", measured)
    with dask.config.set({"dtree.subtree-size": limit if max_bins is None else limit // 4}):
        model = fit_arrays(Classifier(max_bins=max_bins), X, X.sum(1) > rng.normal(size=len(X)))
    assert max(depths) < 6 < 15 < model.get_depth()
    assert max(sizes) < 1.05 * limit


def test_a_column_whose_dtype_differs_between_partitions():
    frame = FRAME.assign(z=(FRAME["z"].fillna(0) * 1000).round().astype(float))
    lazy = divided(frame, [0.5]).map_partitions(
        lambda part: part.astype({"z": "int16"}) if part.index[0] else part, enforce_metadata=False
    )
    fit_both(Classifier(max_depth=8), frame, lazy=lazy, features=["x", "z"], exactly=True)
