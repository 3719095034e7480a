"""y, sample_weight and groups as the names of a frame's columns."""

import dask.dataframe as dd
import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.streams import assert_same_model

from dtree import DecisionTreeClassifier, DecisionTreeRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=300), "^b$": rng.choice(["p", "q"], 300)})
FRAME = X.assign(
    y=X["a"] + (X["^b$"] == "p") + rng.normal(size=300) > 0,
    w=rng.integers(0, 3, 300),
    g=rng.integers(0, 30, 300),
)[["y", "a", "w", "^b$", "g"]]
HOLDERS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "table": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "narwhals": narwhals.from_native,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_names_stand_for_columns(holder):
    frame, settings = HOLDERS[holder](FRAME), {"max_bins": 255, "pruning": "reduced_error"}
    model = DecisionTreeClassifier(**settings).fit(frame, "y", "w", groups="g")
    expected = DecisionTreeClassifier(**settings).fit(X, FRAME["y"], FRAME["w"], groups=FRAME["g"])
    assert_same_model(model, expected)
    assert model.score(frame, "y", "w") == pytest.approx(model.score(X, FRAME["y"], FRAME["w"]))
    assert_same_model(
        model.prune("reduced_error", X_val=frame, y_val="y"),
        model.prune("reduced_error", X_val=X, y_val=FRAME["y"]),
    )
    several = DecisionTreeRegressor(max_bins=255, max_depth=2).fit(frame, ["w", "g"])
    assert (several.n_outputs_, several.schema_.labels) == (2, ("y", "a", "^b$"))
    assert list(frame.column_names if holder in ("table", "batch") else frame.columns) == [*FRAME]


def test_a_feature_of_the_model_may_also_be_named():
    model = DecisionTreeClassifier().fit(FRAME[["a", "w"]], FRAME["y"])
    assert model.score(FRAME, "y", "w") == model.score(FRAME, FRAME["y"], FRAME["w"])


def test_a_list_with_a_string_for_each_row_holds_labels():
    frame = pd.DataFrame({"cat": [1, 0], "dog": [0, 1], "size": [3, 9]})
    assert DecisionTreeClassifier().fit(frame, ["cat", "dog"]).classes_.tolist() == ["cat", "dog"]


@pytest.mark.parametrize(
    ("data", "y", "message"),
    [
        (FRAME, "Y", "y names 'Y', but X has no columns of that name. Its columns are .'y', 'a'"),
        (FRAME, ["z", "y"], "y names 'z'"),
        (FRAME, ("y", "z"), "y names 'z'"),
        (FRAME, pd.Index(["y", "z"]), "y names 'z'"),
        (FRAME, ["cat", "dog"], "inconsistent numbers of samples"),
        (FRAME[["y", "a", "y"]], "y", "X has 2 columns of that name"),
        (FRAME[["y"]], "y", r"0 feature\(s\)"),
        (np.eye(3), "y", "X must be a data frame, not ndarray"),
    ],
)
def test_wrong_names_are_refused(data, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        DecisionTreeClassifier().fit(data, y)
