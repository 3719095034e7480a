"""Fits on a real cluster of worker processes."""

import itertools
import os

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.model_selection import KFold
from support.dask_data import FEATURES, assert_same_model, divided, fit_both, mixed_frame

import dtree
from dtree.cluster.remote import RemoteShards
from dtree.cluster.subtrees import Subtrees
from dtree.pruning import CostComplexity

FRAME = mixed_frame()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=str(tmp_path_factory.mktemp("dask")),
    )
    # On a busy machine, the cluster would give a killed worker up before it has restarted.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patience, cluster, Client(cluster) as client:
        yield client


def test_parquet_to_predictions(client, tmp_path):
    dd.from_pandas(FRAME, 4).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    model = dtree.DecisionTreeRegressor(max_bins=64, max_depth=4, pruning="reduced_error")
    model = fit_both(model, lazy.compute(), "target", "weight", lazy=lazy)
    np.testing.assert_array_equal(
        model.predict(lazy[FEATURES]).compute(), model.predict(FRAME[FEATURES])
    )


def test_rows_keep_their_labels_through_a_shuffle(client):
    lazy = dd.from_pandas(FRAME[["x", "day", "label"]], 6).shuffle("day", shuffle_method="p2p")
    model = dtree.DecisionTreeClassifier(max_bins=64, max_depth=3)
    fit_both(model, FRAME, lazy=lazy, features=["x"], exactly=True)


def test_a_shuffled_frame_gives_one_tree_every_time(client):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90_000, 3)), columns=["a", "b", "key"])
    frame["y"] = frame["a"] * frame["b"] + rng.normal(size=len(frame))
    lazy = dd.from_pandas(frame, 4).shuffle("key", npartitions=2, shuffle_method="p2p")
    model = dtree.DecisionTreeRegressor(max_bins=255, max_depth=2, pruning="reduced_error")
    first = clone(model).fit(lazy, "y")
    assert_same_model(model.fit(lazy, "y"), first, exactly=True)


def test_the_default_estimator_with_cross_validation(client):
    model = dtree.DecisionTreeClassifier(pruning=CostComplexity(cv=2))
    assert fit_both(model, FRAME, lazy=divided(FRAME, [0.4]), exactly=True).get_n_leaves() > 10


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (dtree.DecisionTreeClassifier(splitter="random"), "splitter="),
        (dtree.DecisionTreeClassifier(pruning=CostComplexity(cv=KFold())), "Give cv a number"),
        (dtree.DecisionTreeClassifier(pruning="error_based"), "subtree_raising=False"),
        (dtree.DecisionTreeClassifier(categorical_features=["nope"]), "no column of X"),
        (dtree.DecisionTreeRegressor(criterion="absolute_error"), "needs medians"),
        (dtree.DecisionTreeClassifier(monotonic_cst=[1]), "monotonic_cst"),
        (dtree.ID3Classifier(), "unless it has max_bins"),
        (dtree.C45Classifier(), "unless it has max_bins"),
        (dtree.C45Classifier(max_bins=8), "subtree_raising=False"),
        (dtree.ObliqueTreeClassifier(), "fits directions"),
        (dtree.OptimizedTreeClassifier(), "on a Dask collection"),
        (dtree.OptimizedTreeRegressor(), "on a Dask collection"),
        (dtree.LinearTreeRegressor(), "on a Dask collection"),
    ],
)
def test_what_cannot_work_is_refused_before_any_task_runs(client, model, message):
    lazy, scheduler = divided(FRAME), client.cluster.scheduler
    n_tasks = scheduler.n_tasks
    with pytest.raises(ValueError, match=message):
        model.fit(lazy[FEATURES], FRAME["odd"])
    assert scheduler.n_tasks == n_tasks
    lazy["odd"].sum().compute()
    assert scheduler.n_tasks > n_tasks


@pytest.mark.parametrize(
    ("max_bins", "owner", "method", "n_calls"),
    [
        (64, RemoteShards, "sum_histograms", 3),
        (None, RemoteShards, "divide_bins", 2),
        (None, Subtrees, "graft", 1),
    ],
)
def test_a_worker_killed_during_the_fit_does_not_change_the_tree(
    client, monkeypatch, max_bins, owner, method, n_calls
):
    client.wait_for_workers(2, timeout=120)
    original, calls, killed = getattr(owner, method), itertools.count(1), []

    def kill_a_worker_first(*arguments):
        if next(calls) == n_calls:
            held = client.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            assert held[victim]
            killed.append(client.run(os.getpid, workers=[victim])[victim])
            psutil.Process(killed[0]).kill()
        return original(*arguments)

    monkeypatch.setattr(owner, method, kill_a_worker_first)
    model = dtree.DecisionTreeClassifier(max_bins=max_bins)
    with dask.config.set({"dtree.subtree-size": "15 kB"}):
        fit_both(model, FRAME, lazy=divided(FRAME, [0.3, 0.6]), exactly=True)
    assert killed[0] not in client.run(os.getpid).values()
