"""Cross-validation on Dask, and fits that do not depend on the order of the rows."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support.dask_data import FEATURES, assert_same_model, divided, mixed_frame

from dtree import DecisionTreeClassifier as Classifier
from dtree import DecisionTreeRegressor as Regressor
from dtree.cluster import folds
from dtree.pruning import CostComplexity, ReducedError

pytestmark = pytest.mark.usefixtures("single_threaded")
FRAME = mixed_frame(900).assign(shop=lambda frame: frame.index % 41)
TWO_FOLDS = {"pruning": CostComplexity(cv=2), "max_depth": 5, "random_state": 3}


@pytest.mark.parametrize(
    ("model", "y", "frame", "names"),
    [
        (Classifier(max_features=5, **TWO_FOLDS), "label", FRAME, {}),
        (Classifier(max_bins=16, **TWO_FOLDS), "label", FRAME, {"groups": "shop"}),
        (
            Regressor(**TWO_FOLDS),
            "target",
            pd.concat([FRAME[::3]] * 3),
            {"sample_weight": "weight"},
        ),
    ],
)
def test_the_folds_are_those_of_a_local_fit(model, y, frame, names):
    on_dask, local = (
        clone(model).fit(
            data[FEATURES], data[y], **{key: data[name] for key, name in names.items()}
        )
        for data in (divided(frame, [0, 0.4]), frame)
    )
    assert_same_model(on_dask, local)
    for own, expected in zip(on_dask.pruning_path_, local.pruning_path_, strict=True):
        np.testing.assert_allclose(own, expected, 1e-7, 1e-12)


@pytest.mark.parametrize("pruner", [CostComplexity(cv=2), ReducedError()])
def test_copies_stay_together_among_too_many_rows_to_compare(pruner, monkeypatch):
    monkeypatch.setattr(folds, "MOST_ROWS_COMPARED", 5000)
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(1000, 2)), (6, 1)), np.tile(rng.integers(0, 2, 1000), 6)
    model = Classifier(pruning=pruner).fit(da.from_array(X, (3500, 2)), y)
    assert model.score(X, y) < 0.9  # a tree that validates on copies keeps all of this noise


def test_rows_that_are_equal_by_chance_are_divided_among_too_many_rows(monkeypatch):
    monkeypatch.setattr(folds, "MOST_ROWS_COMPARED", 5000)
    rng = np.random.default_rng(0)
    X = rng.integers(0, 8, (6000, 2))
    rule = rng.integers(0, 2, (8, 8))[tuple(X.T)]
    model = Classifier(pruning=CostComplexity(cv=2))
    model.fit(da.from_array(X, (3500, 2)), rule ^ (rng.random(len(X)) < 0.1))
    assert model.score(X, rule) == 1  # a fold that lacked a cell could not learn its class


def test_the_bins_of_a_shuffled_frame_depend_on_its_rows_alone():
    rng, n = np.random.default_rng(0), 100_000
    frame = pd.DataFrame(rng.normal(size=(n, 2)) * (rng.random((n, 1)) < 0.5)).add_prefix("x")
    frame["y"] = frame["x0"] + frame["x1"] > rng.normal(size=n)
    lazy, model = dd.from_pandas(frame, 2), Classifier(max_bins=255, max_depth=3)
    first = clone(model).fit(lazy.shuffle("x0"), "y")
    other = lazy.shuffle("x1").repartition(npartitions=3)
    assert_same_model(model.fit(other, "y"), first, exactly=True)


@pytest.mark.parametrize("groups", [None, "shop"])
def test_the_hold_out_of_a_shuffled_frame_depends_on_its_rows_alone(groups):
    frame = pd.concat([FRAME, FRAME[::9]])[["x", "z", "wood", "label", "shop"]]
    lazy, model = dd.from_pandas(frame, 3), Classifier(pruning="reduced_error", max_depth=4)
    first = clone(model).fit(lazy.shuffle("shop"), "label", groups=groups)
    other = lazy.shuffle("wood").repartition(npartitions=5)
    assert_same_model(model.fit(other, "label", groups=groups), first, exactly=True)
