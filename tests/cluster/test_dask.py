"""Dask collections give the local model. These tests use Dask's own single-threaded scheduler."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support.dask_data import FEATURES, assert_same_model, divided, fit_both, mixed_frame

import dtree
from dtree import DecisionTreeClassifier as Classifier
from dtree import DecisionTreeRegressor as Regressor
from dtree.cluster import folds, shards
from dtree.pruning import EntropyLoss, ErrorBased, PrePruning, ReducedError

FRAME = mixed_frame()
SMALL = {"max_bins": 32, "max_depth": 5}
C45 = dtree.C45Classifier(pruning=ErrorBased(subtree_raising=False), **SMALL)

pytestmark = pytest.mark.usefixtures("single_threaded")


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": None},
        {"criterion": "entropy", "max_bins": 1000},
        {"max_bins": 2},
        {"max_features": 3, "random_state": 1},
        {"min_samples_leaf": 0.02, "min_samples_split": 200},
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.003, "min_weight_fraction_leaf": 0.02},
        {"ccp_alpha": 0.004},
        {"categorical_features": ["day", "flag"]},
    ],
    ids=str,
)
def test_unweighted_classes_give_the_very_tree(options):
    assert fit_both(Classifier(**SMALL | options), FRAME, exactly=True).get_n_leaves() > 3


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Classifier(class_weight="balanced", **SMALL), "label"),
        (Classifier(class_weight={"low": 0, "mid": 3}, **SMALL), "label"),
        (Classifier(**SMALL), ["label", "odd"]),
        (Classifier(costs={("high", "low"): 6}, **SMALL), "label"),
        (Classifier(monotonic_cst=[1, 0, -1, 0, 0, 0, 0, 0], **SMALL), "odd"),
        (Regressor(**SMALL), "target"),
        (Regressor(**SMALL), ["target", "x"]),
        (Regressor(criterion="poisson", **SMALL), "target"),
        (Regressor(monotonic_cst=[1, 0, -1, 0, 0, 0, 0, 0], **SMALL), "target"),
        (dtree.ID3Classifier(**SMALL), "label"),
        (dtree.ID3Classifier(criterion="gain_ratio", **SMALL), "label"),
        (C45, "label"),
    ],
)
def test_every_learner_gives_the_local_tree(model, y, weight):
    assert fit_both(model, FRAME, y, weight).get_n_leaves() > 3


@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), (1e200, 0), (1e-200, 0), (0, 1234.56)])
def test_regression_keeps_its_precision(scale, offset):
    frame = FRAME.assign(steps=(FRAME["wood"] == "oak") * scale + offset, tiny=1e-250)
    model = fit_both(Regressor(**SMALL), frame, "steps", "tiny")
    assert model.get_n_leaves() == (2 if scale else 1)
    assert not model.tree_.impurity[model.tree_.n_children == 0].any()


@pytest.mark.parametrize("chunks", [(200_000, 3), (23_456, 2), ((0, 1, 150_000, 0, 49_999), 1)])
def test_sampled_edges_do_not_depend_on_the_partitions(chunks):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 3)).astype(np.float32)
    X[:, 0].sort()
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X)) > 0
    weights = (X[:, 2] < 1).astype(float)
    model, lazy = Classifier(max_bins=255, max_depth=5), da.from_array(X, chunks)
    local = clone(model).fit(X, y, weights)
    assert_same_model(model.fit(lazy, da.from_array(y, 70_000), weights), local, exactly=True)


def test_categoricals_whose_levels_differ_between_partitions():
    dtypes = {"town": "category", "label": "category"}
    lazy = divided(FRAME, [0.3, 0.6]).astype(dtypes)
    assert not lazy["town"].cat.known
    frame = lazy.compute().assign(town=FRAME["town"].astype("category"))
    fit_both(Classifier(**SMALL), frame, lazy=lazy, exactly=True)


@pytest.mark.parametrize("pruning", [None, "reduced_error"])
@pytest.mark.parametrize("model", [Classifier(**SMALL), dtree.ID3Classifier(**SMALL), C45])
def test_ordered_categories_and_parsed_text(model, pruning):
    frame = FRAME.assign(
        x=pd.cut(FRAME["x"], 6, labels=list("fedcba")),
        z=FRAME["z"].astype(float).round(2).map(str).replace("nan", "?"),
        day=FRAME["day"].dt.strftime("%Y-%m-%d"),
    )
    fitted = fit_both(clone(model).set_params(pruning=pruning), frame)
    assert [fitted.schema_.column(index).kind for index in (2, 4)] == ["number", "date"]
    is_cut = ~np.isnan(fitted.tree_.threshold[fitted.tree_.feature == 0])
    assert set(is_cut) == {not isinstance(model, dtree.ID3Classifier)}


def test_a_pandas_y_is_aligned_or_refused():
    frame = FRAME.sample(frac=1, random_state=0)
    lazy, model = dd.from_pandas(frame, 3)[FEATURES], Classifier(**SMALL)  # this sorts the rows
    local = clone(model).fit(FRAME[FEATURES], FRAME["label"], FRAME["weight"])
    assert_same_model(model.fit(lazy, frame["label"], frame["weight"]), local)
    assert model.score(lazy, frame["label"]) == pytest.approx(local.score(lazy, FRAME["label"]))
    by_day = dd.from_pandas(FRAME, 3).set_index("day")[["x"]]
    for X, y in [(by_day, FRAME["label"]), (lazy, frame["label"].rename(lambda at: at + 1))]:
        with pytest.raises(ValueError, match=r"index of y|y has no index"):
            model.fit(X, y)
    assert model.fit(lazy.shuffle("wood"), frame["flag"]).score(lazy, frame["flag"]) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda lazy: lazy.repartition(partition_size="50kB"),
        lambda lazy: lazy.set_index("flag"),
        lambda lazy: lazy.set_index("day", npartitions=2),
        lambda lazy: lazy.assign(same=1).set_index("same"),
        lambda lazy: lazy.set_index("target", partition_size=1e4),
    ],
)
def test_partitions_that_the_optimiser_would_change(change):
    lazy = change(dd.from_pandas(FRAME, 6))
    X, y = lazy[["x", "z"]], lazy["x"] > 0
    assert Classifier(**SMALL).fit(X, y).score(X, y) > 0.97


@pytest.mark.parametrize("sort", ["set_index", "sort_values"])
def test_sorted_files_whose_quantiles_depend_on_the_columns_read(sort, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9000, 6))).add_prefix("x")
    dd.from_pandas(frame.assign(y=frame["x0"] > 0), 6).to_parquet(tmp_path)
    lazy = getattr(dd.read_parquet(tmp_path), sort)("x1")
    assert Classifier(max_depth=2).fit(lazy, "y").score(lazy, "y") == 1


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
@pytest.mark.parametrize(
    "change",
    [
        lambda lazy: lazy.shuffle("z"),
        lambda lazy: lazy.sort_values("target"),
        lambda lazy: lazy.set_index("target"),
        lambda lazy: lazy.merge(lazy[["target"]], on="target", broadcast=False),
    ],
)
def test_rows_without_a_fixed_order_are_never_paired_by_position(change, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        lazy = change(dd.from_pandas(FRAME[["x", "z", "target", "odd"]], 3))
        for X in (lazy[["x"]], lazy[["x"]].to_dask_array()):
            with pytest.raises(ValueError, match="no fixed order"):
                Classifier().fit(X, lazy["odd"].to_dask_array())


def test_an_array_s_own_permutation_has_a_fixed_order():
    order = np.random.default_rng(0).permutation(len(FRAME))
    X = da.from_array(FRAME[["x"]].to_numpy(), 1000)[order]
    assert Classifier().fit(X, X[:, 0] > 0).get_n_leaves() == 2


def test_a_bad_setting_is_named_before_any_work():
    with dask.config.set({"dtree.step-size": "lots"}), pytest.raises(ValueError, match="step-size"):
        Classifier().fit(unreadable(), "odd")


@pytest.mark.parametrize(("kind", "y"), [(Classifier, "label"), (Regressor, "target")])
def test_copies_counts_and_groups_are_held_out_as_in_memory(kind, y, monkeypatch):
    model = kind(pruning="reduced_error", **SMALL)
    fit_both(model, pd.concat([FRAME[::3]] * 3, ignore_index=True), y, "weight")
    counts = FRAME.assign(target=FRAME["target"].clip(upper=5).round(), count=FRAME.index % 4)
    fit_both(model, counts, y, "count", features=["wood", "flag"])
    frame = FRAME.assign(shop=(FRAME.index % 41).astype(str))
    on_dask, local = (
        clone(model).fit(data[FEATURES], data[y], data["weight"], groups=data["shop"])
        for data in (divided(frame), frame)
    )
    assert_same_model(on_dask, local)
    monkeypatch.setattr(folds, "MOST_ROWS_COMPARED", 10)
    fit_both(model, FRAME, y)


def test_categories_alone():
    fit_both(dtree.ID3Classifier(**SMALL), FRAME, features=["town", "wood"])


def test_parquet_files_with_y_of_any_form(tmp_path):
    dd.from_pandas(FRAME, 5).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    local = fit_both(Classifier(**SMALL), lazy.compute(), lazy=lazy, exactly=True)
    for y in (FRAME["label"], FRAME["label"].tolist(), da.from_array(FRAME["label"].to_numpy(str))):
        assert_same_model(clone(local).fit(lazy[FEATURES], y, 1.0), local, exactly=True)


@pytest.mark.parametrize("model", [Classifier(), Regressor(max_leaf_nodes=20), C45])
def test_a_step_stays_within_its_byte_budget(model, monkeypatch):
    sizes, sum_bins = [], shards.sum_bins

    def measured(*arguments):
        sums = sum_bins(*arguments)
        sizes.append(8 * len(sums))
        return sums

    monkeypatch.setattr(shards, "sum_bins", measured)
    model = clone(model).set_params(max_bins=32, max_depth=6)
    y, lazy = "target" if isinstance(model, Regressor) else "label", divided(FRAME, [0.5])
    with dask.config.set({"dtree.subtree-size": 0}):
        fit_both(model, FRAME, y, lazy=lazy)
    one_node, unbounded = sizes[0], max(sizes)
    sizes.clear()
    with dask.config.set({"dtree.subtree-size": 0, "dtree.step-size": 2 * one_node}):
        fit_both(model, FRAME, y, lazy=lazy)
    assert max(sizes) < 3.5 * one_node < unbounded


@pytest.mark.parametrize("pruner", [PrePruning(), ReducedError(validation_fraction=0.6)])
@pytest.mark.parametrize(("kind", "y"), [(Classifier, "label"), (Regressor, "target")])
def test_the_rows_held_out_are_those_of_a_local_fit(kind, y, pruner):
    pruned = fit_both(kind(pruning=pruner, **SMALL), FRAME, y, "weight")
    assert 1 < pruned.get_n_leaves() < 32


@pytest.mark.parametrize("pruner", [PrePruning(), ReducedError(), EntropyLoss(5)])
def test_validation_rows_may_be_lazy_or_in_memory(pruner):
    model, lazy = dtree.ID3Classifier(pruning=pruner, **SMALL), divided(FRAME, [0.5])

    def fit(data, held):
        given = {"X_val": held[FEATURES], "y_val": held["label"]}
        given["sample_weight_val"] = held["weight"]
        return clone(model).fit(data[FEATURES], data["label"], **given)

    held = mixed_frame(seed=1)
    local = fit(FRAME, held)
    for pair in [(lazy, held), (lazy, divided(held)), (FRAME, divided(held))]:
        assert_same_model(fit(*pair), local)


def test_the_pruning_path_is_the_local_one():
    model = Classifier(ccp_alpha=0.01, **SMALL)
    lazy, local = (
        model.cost_complexity_pruning_path(data[FEATURES], data["label"])
        for data in (divided(FRAME, [0.5]), FRAME)
    )
    assert lazy.ccp_alphas.tolist() == local.ccp_alphas.tolist()
    assert not hasattr(model, "tree_")


def unreadable():
    """Return a frame whose every partition fails, to show that none was read."""
    return dd.from_map(lambda _: 1 / 0, range(2), meta=FRAME.iloc[:0])


def test_bad_data_is_named():
    lazy, fit = divided(FRAME, [0.5]), Classifier(max_bins=8).fit
    X, y = lazy[FEATURES], lazy["label"]
    mixed = dd.from_map(lambda x: pd.DataFrame({"x": [x, x]}), [1.5, "a"], enforce_metadata=False)
    for arguments, message in [
        ((X, None), "requires y"),
        ((X["x"], y), "must be 2-D"),
        ((X, y.repartition(npartitions=3)), "y has 3 partitions, but X has 2"),
        ((X, divided(FRAME, [0.4])["label"]), "In partition .: inconsistent numbers"),
        ((X, FRAME["label"][1:]), "y has 2999 rows, but X has 3000"),
        ((X, lazy["late"]), "In partition 0: y.*missing"),
        ((X, y, lazy["x"]), "sample_weight is negative"),
        ((X, y, lazy["weight"] * 0), "zero in every row"),
        ((X[lazy["x"] > 9], y[lazy["x"] > 9]), "y is empty"),
        ((mixed, [0, 1, 0, 1]), "Column 'x' of X: 'a' is not a plain number"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            fit(*arguments)


def test_predictions_on_a_frame_are_lazy_and_keep_its_index():
    lazy = divided(FRAME)
    model = pickle.loads(pickle.dumps(fit_both(C45, FRAME)))
    assert isinstance(model.predict(unreadable()[FEATURES]), dd.Series)
    for name in ("predict", "predict_proba", "predict_log_proba", "apply"):
        answers = getattr(model, name)(lazy[FEATURES]).compute()
        np.testing.assert_array_equal(answers, getattr(model, name)(FRAME[FEATURES]))
        assert answers.index.equals(FRAME.index)
    assert model.predict_proba(lazy[FEATURES]).columns.tolist() == ["high", "low", "mid"]
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(unreadable()[FEATURES[1:]])


@pytest.mark.parametrize("y", ["flag", ["flag", "odd"]])
@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_predictions_and_scores_on_an_array(kind, y):
    X, y, weights = (FRAME[names].to_numpy() for names in (["x", "z"], y, "weight"))
    model, lazy = kind(max_depth=3).fit(X, y), da.from_array(X, ((0, 100, 2900), 1))
    assert model.score(lazy, y, weights) == pytest.approx(model.score(X, y, weights), 1e-12)
    if kind is Classifier:
        np.testing.assert_array_equal(*dask.compute(*map(model.predict_proba, (lazy, X))))
    answers, expected = model.predict(lazy), model.predict(X)
    model.fit(X, ~y)
    assert (answers.shape, answers.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(answers.compute(), expected)
