"""Linear leaves: what they fit, what they are safe from, and what they refuse."""

import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support.shipping_cases import RESPELT_ON_PURPOSE, case

import dtree
from dtree import LinearTreeRegressor as Linear


def regimes(n_rows=600, n_columns=4, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = np.where(X[:, 0] > 0, 20 + 2 * X[:, 1] - X[:, 2], X[:, 2] / 2 - 3 * X[:, 1])
    return X, y + rng.normal(0, noise, n_rows)


def held_out(signal, n_rows=2000, n_columns=5, spoil=lambda X: X, **parameters):
    """Return the model of a noisy signal, and its R squared on the signal in new rows."""
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, n_rows, n_columns))
    model = Linear(**parameters).fit(spoil(X.copy()), signal(X) + rng.normal(0, 0.3, n_rows))
    return model, model.score(new, signal(new))


def test_exact_pieces_are_recovered_with_no_needless_leaf_or_term():
    leaves = Linear().fit(*regimes(noise=0)).leaf_models_
    assert list(leaves) == [1, 2]
    assert leaves[1].slopes == pytest.approx({1: -3, 2: 0.5})
    assert leaves[2].slopes == pytest.approx({1: 2, 2: -1})
    assert [leaf.intercept for leaf in leaves.values()] == pytest.approx([0, 20], abs=1e-7)


@pytest.mark.parametrize("n_rows", [500, 12_001])
def test_every_node_without_shrinkage_is_least_squares(n_rows):
    X, y = regimes(n_rows, 3)
    rng = np.random.default_rng(1)
    weights, is_oak = rng.uniform(1, 3, n_rows), rng.random(n_rows) < 0.3
    is_missing = rng.random(n_rows) < 0.2
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(is_missing, np.nan, X[:, 1] + 1e6)})
    frame = frame.assign(c=X[:, 2], wood=np.where(is_oak, "oak", "elm"))
    y += 3 * is_oak + 4 * is_missing + X[:, 0] + 6 * X[:, 1] + 3 * X[:, 2]
    model = Linear(max_leaf_nodes=2, shrinkage=None).fit(frame, y, weights)
    assert model.get_n_leaves() == 2
    for own in (model, model.collapse(0)):
        for node, leaf in own.leaf_models_.items():
            rows = own.apply(frame) == node
            known = rows & ~is_missing
            fill = np.average(frame["b"][known], weights=weights[known])
            numbers = X[:, 0], frame["b"].fillna(fill) - 1e6, X[:, 2]
            design = np.column_stack([*numbers, is_missing, is_oak, np.ones(n_rows)])[rows]
            roots = np.sqrt(weights[rows])
            expected = np.linalg.lstsq(design * roots[:, None], y[rows] * roots)[0]
            assert leaf.fills["b"] == pytest.approx(fill, abs=1e-8)
            assert_allclose([*leaf.slopes.values(), *leaf.effects.values()], expected[:-1], 1e-6)
            assert_allclose(
                own.predict(frame[rows]), (design @ expected).clip(*leaf.bounds), 0, 1e-6
            )


@RESPELT_ON_PURPOSE
def test_leaf_models_and_formulas_say_what_predict_does():
    model, table = case("linear leaves")
    rules = {rule.node: rule.prediction for rule in dtree.export_rules(model)}
    rows = zip(table.to_pylist(), model.apply(table), model.predict(table), strict=True)
    for row, node, predicted in rows:
        leaf, given = model.leaf_models_[node], row
        row = {name: None if value != value else value for name, value in row.items()}
        held = {
            name: np.clip(fill if row[name] is None else row[name], *leaf.ranges[name])
            for name, fill in leaf.fills.items()
        }
        total = leaf.intercept + sum(slope * held[name] for name, slope in leaf.slopes.items())
        total += sum(effect for (name, key), effect in leaf.effects.items() if row[name] == key)
        assert np.clip(total, *leaf.bounds) == pytest.approx(predicted)
        text = re.sub(r"\[(\w+) is missing]", r"(row['\1'] is None)", rules[node])
        text = re.sub(r"\[(\w+) = (.*?)]", r'(str(row["\1"]) == "\2")', text)
        assert eval(text, held | {"row": row}) == pytest.approx(total, abs=0.03)
        assert dtree.explain(model, given).prediction == model.predict(given)[0] == predicted


def test_an_explanation_works_the_sum_out():
    days = pd.date_range("2024-03-01", periods=20)
    X = pd.DataFrame({"day": days, "dose": np.arange(20.0) * 7 % 5, "wood": ["elm", "oak"] * 10})
    model = Linear().fit(X, 10 + np.arange(20) / 2 - 3 * X["dose"] + 4 * (X["wood"] == "oak"))
    formula = "10 + 0.5*days(day - 2024-03-01) - 3*dose + 4*[wood = oak]"
    assert dtree.leaf_table(model)["prediction"] == [formula]
    assert dtree.export_text(model).startswith(f"|--- value: {formula}\n")
    assert str(dtree.explain(model, {"day": days[4], "dose": None, "wood": "oak"})) == (
        "start at 10\n"
        "+ 0.5*days(day - 2024-03-01) (is 2024-03-05) adds 2\n"
        "- 3*dose (is missing, counts as 2) adds -6\n"
        "+ 4*[wood = oak] adds 4\n"
        "=> 10"
    )
    assert str(dtree.explain(model, {"day": days[0], "dose": 9, "wood": "elm"})).endswith(
        "(is 9, counts as 4) adds -12\n=> -1 (the sum, -2, is outside the leaf's range)"
    )


def test_pictures_show_the_formulas_as_text():
    X, y = regimes(noise=0)
    model = Linear().fit(pd.DataFrame(X, columns=["a", "<b>", "c", "d"]), y)
    assert "+ 2*<b>" in ElementTree.fromstring(dtree.export_svg(model)).itertext()
    assert "+ 2.0*&lt;b&gt;" in dtree.export_graphviz(model, special_characters=True)
    assert "<b>" not in dtree.export_html(model)
    wide = np.random.default_rng(0).normal(size=(99, 9))
    assert "+ 4 more terms" in dtree.export_svg(Linear().fit(wide, wide.sum(axis=1)))


@pytest.mark.parametrize("n_rows", [2000, 10_000])
@pytest.mark.parametrize(
    "signal",
    [lambda X: 10 * X[:, 0] + 2 * (X[:, 1] > 0), lambda X: np.sign(X[:, 0]) * X[:, 1]],
    ids=["a step under a trend", "a slope that turns"],
)
def test_splits_that_means_do_not_show_are_found(signal, n_rows):
    model, score = held_out(signal, n_rows, max_leaf_nodes=2)
    assert abs(model.tree_.threshold[0]) < 0.1
    assert score > 0.97
    assert_allclose(model.tree_.value[0], model.tree_.share[1:] @ model.tree_.value[1:, 0, 0])


def test_columns_that_are_hardly_ever_known_do_no_harm():
    def spoil(X):
        X[2:, 2:] = np.nan
        return X

    model, score = held_out(lambda X: 10 * X[:, 0] + 2 * (X[:, 1] > 0), 20_000, spoil=spoil)
    assert model.tree_.feature[0] == 1
    assert score > 0.999


def test_few_rows_and_many_columns_stay_accurate():
    assert held_out(lambda X: X[:, :5].sum(axis=1), 200, 20)[1] > 0.97
    assert held_out(lambda X: X[:, 300:305].sum(axis=1), 400, 500)[1] > 0.95
    assert held_out(lambda X: X[:, :100].sum(axis=1), 300, 129)[1] > 0.9


def test_an_outlier_does_not_flatten_a_slope():
    def spoil(X):
        X[range(5), range(5)] = -9999, 1e300, np.inf, -np.inf, 1e6
        return X

    assert held_out(lambda X: X.sum(axis=1), spoil=spoil)[1] > 0.99


def test_a_heavy_tail_keeps_its_slope():
    X = np.exp(3 * np.random.default_rng(0).normal(size=(3000, 2)))
    assert_allclose(Linear().fit(X, X @ [1, 2]).predict(X), X @ [1, 2], atol=1e-3)


def test_collinear_constant_and_blank_columns_change_nothing():
    X, y = regimes()
    more = np.column_stack([X, 2 * X[:, 1], np.full(len(y), 0.1), np.full(len(y), np.nan)])
    model = Linear(max_leaf_nodes=2).fit(more, y)
    assert not {4, 5, 6} & {name for leaf in model.leaf_models_.values() for name in leaf.slopes}
    assert_allclose(model.predict(more), Linear(max_leaf_nodes=2).fit(X, y).predict(X), atol=0.03)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e150, 1e-150), (1e-300, 1e-300), (1e300, 1e300)])
def test_units_change_nothing(x_unit, y_unit):
    X, y = regimes()
    plain, scaled = Linear().fit(X, y), Linear().fit(X * x_unit, y * y_unit, np.full(600, 1e-200))
    assert_allclose(scaled.predict(X * x_unit) / y_unit, plain.predict(X), atol=1e-8)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-8)


def test_predictions_stay_in_the_training_range_whatever_the_input():
    X, y = regimes()
    wild = np.random.default_rng(0).choice([np.inf, -np.inf, np.nan, 1e308, -1e308, 0], (300, 4))
    for x_unit, y_unit in [(1, 1), (1e-300, 1e300), (1e300, 1e-300), (1, 5e306)]:
        predicted = Linear().fit(X * x_unit, y * y_unit).predict(wild) / y_unit
        assert y.min() - 1e-9 <= predicted.min() < predicted.max() <= y.max() + 1e-9


def test_weights_that_are_not_counts_add_no_evidence():
    X, y = regimes(200, 12, noise=3)
    plain = Linear().fit(X, y).predict(X)
    for weight in (2, 2.5, 1000):
        assert_allclose(Linear().fit(X, y, np.full(200, weight)).predict(X), plain)
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(800, 20)), rng.normal(size=800), rng.lognormal(5, 1.5, 400)
    assert Linear().fit(X[:400], y[:400], weights).score(X[400:], y[400:]) > -0.1


def test_more_leaves_fit_a_smooth_function_better():
    def signal(X):
        return 3 * np.sin(X[:, 0] * 2) + X[:, 1] ** 2 + 3 * X[:, 2] + 2 * X[:, 3]

    assert held_out(signal, 4000, max_leaf_nodes=32)[1] > 0.97


def test_one_leaf_is_a_linear_model_and_its_names_are_no_arithmetic():
    X = pd.DataFrame({"net-gross": np.arange(40.0)})
    assert Linear(max_leaf_nodes=1).fit(X, X["net-gross"] > 19).get_n_leaves() == 1
    assert (
        dtree.export_rules(Linear().fit(X, 1 - 2 * X["net-gross"]))[0].text
        == "always 1 - 2*(net-gross)"
    )


def test_a_constant_leaf_prints_its_value():
    X = np.arange(40.0)[:, None]
    assert dtree.leaf_table(Linear().fit(X, 1.0 * (X[:, 0] > 19)))["prediction"] == ["0", "1"]


def test_importances_allow_for_a_turning_slope_and_for_near_copies():
    X = regimes(2000)[0]
    turning = Linear().fit(X, np.sign(X[:, 0]) * X[:, 1])
    assert_allclose(turning.feature_importances_, [0.5, 0.5, 0, 0], atol=0.02)
    y, X[:, 1] = X[:, 1] + 3 * X[:, 2], X[:, 0] + X[:, 1] / 100
    assert Linear().fit(X, y).feature_importances_[2] == pytest.approx(0.9, abs=0.02)


def test_weights_count_as_copies():
    X, y = regimes(300, noise=2)
    X[::7, 1], copies = np.nan, np.arange(300) % 3
    copied = Linear().fit(X.repeat(copies, axis=0), y.repeat(copies))
    X[copies == 0, 2] = 1e9
    assert_allclose(Linear().fit(X, y, copies).predict(X), copied.predict(X))


@pytest.mark.parametrize("n_columns", [6, 300])
def test_every_kind_of_input_gives_the_same_model(n_columns):
    X, _ = regimes(1500, n_columns)
    X = (X * 4).round() * (np.abs(X) > 0.8)
    y = 30 * (X[:, 0] > 0) + X[:, 1] * np.where(X[:, 0] > 0, 3, 1) + X[:, -1]
    expected = Linear().fit(X, y).predict(X)
    assert_allclose(expected, y, atol=1e-4)
    for kind in (sparse.csc_array, np.float32, np.int8, np.asfortranarray, pd.DataFrame):
        assert_allclose(Linear().fit(kind(X), y).predict(kind(X)), expected, atol=1e-6)


def test_a_lazy_frame_and_threads_change_nothing():
    X, y = regimes(30_000, 12)
    frame = pl.DataFrame(X)
    one = Linear(n_jobs=1).fit(frame, y)
    three = Linear(n_jobs=3).fit(frame.with_columns(y=y).lazy(), "y")
    assert_array_equal(three.predict(frame.lazy()), one.predict(frame))
    assert_array_equal(pickle.loads(pickle.dumps(one)).predict(frame), one.predict(frame))


def test_limits_hold_and_importances_count_the_terms():
    X, y = regimes(noise=0)
    model = Linear(max_terms=1, max_leaf_nodes=5, min_weight_leaf=70).fit(X, y)
    assert {len(leaf.slopes) for leaf in model.leaf_models_.values()} == {1}
    assert model.get_n_leaves() <= 5
    assert model.tree_.n_node_samples.min() >= 70
    importances = Linear().fit(X, X[:, 0] + 2 * X[:, 1]).feature_importances_
    assert_allclose(importances, [0.2, 0.8, 0, 0], atol=0.03)


def test_a_refit_has_new_models_and_an_empty_leaf_takes_its_parents():
    X, y = regimes(noise=0)
    model, right = Linear().fit(X, y), X[:, 0] > 0
    assert_allclose(model.refit(X, 2 * y).predict(X), 2 * y, atol=1e-6)
    for leaf in model.refit(X[right], y[right]).leaf_models_.values():
        assert leaf.slopes == pytest.approx({1: 2, 2: -1})


def test_what_takes_leaves_as_constant_is_refused():
    X, y = regimes()
    model = Linear().fit(X, y)
    for call in (
        lambda: dtree.to_sklearn(model),
        lambda: dtree.shap_values(model, X),
        lambda: dtree.competing_splits(model, X, y),
        lambda: model.prune("cv", X, y),
        lambda: model.split(0, X, y, 1),
        lambda: model.cost_complexity_pruning_path(X, y),
        lambda: model.tree_.predict(X),
    ):
        with pytest.raises(ValueError, match="linear"):
            call()
    with pytest.raises(ValueError, match="output"):
        Linear().fit(X, X)
