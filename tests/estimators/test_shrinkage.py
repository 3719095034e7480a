"""Hierarchical shrinkage: its formula, and what it must leave alone."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.every_learner import (
    CLASSIFIERS,
    ESTIMATORS,
    assert_same_tree,
    column,
    each,
    noisy_rows,
    unpruned,
)

import dtree
from dtree.pruning import MaxSize

Classifier, Regressor = dtree.DecisionTreeClassifier, dtree.DecisionTreeRegressor
COSTS = {(1, 0): 7, (2, 0): 3, (0, 2): 0.5}


def three_classes(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4)).round(1)
    return X, np.digitize(X[:, 0] + X[:, 1] + rng.normal(size=400), [0, 2])


def test_a_step_keeps_the_part_that_the_formula_gives():
    X, y = column([0, 0, 0, 1, 1]), np.array([1.0, 2, 3, 7, 9])
    gain = 5 * y.var() - 3 * y[:3].var() - 2 * y[3:].var()
    for setting, strength in [("auto", 5), (0.5, 0.5)]:
        noise, sizes = (5 * y.var() - gain + 4 * y.var()) / (5 - 2 + 4), np.array([3, 2])
        kept = np.minimum(gain / (gain + strength * noise), sizes / (sizes + strength / 5))
        predicted = Regressor(shrinkage=setting).fit(X, y).predict([[0], [1]])
        assert_allclose(predicted, y.mean() + kept * (np.array([2, 8]) - y.mean()))


def test_a_tiny_leaf_is_unsure_however_large_its_parent():
    X = column(range(5000))
    for n_odd, claim in [(1, 0.5), (3, 0.75)]:
        model = Classifier(shrinkage="auto").fit(X, X[:, 0] < n_odd)
        assert model.predict_proba([[0]])[0, 1] == pytest.approx(claim, abs=0.001)


@each(CLASSIFIERS)
@pytest.mark.parametrize("options", [{}, {"costs": COSTS}, {"class_weight": "balanced"}])
def test_no_leaf_is_certain_or_changes_its_class(cls, options):
    X, y = three_classes()
    plain, model = (
        unpruned(cls, shrinkage=setting, min_weight_fraction_leaf=0.004, **options).fit(X, y)
        for setting in (None, "auto")
    )
    assert_array_equal(model.tree_.threshold, plain.tree_.threshold)
    assert_array_equal(model.predict(X), plain.predict(X))
    shares = model.predict_proba(X)
    assert shares.min() > 0
    assert_allclose(shares.sum(axis=1), 1)
    if "costs" not in options:
        assert_array_equal(shares.argmax(axis=1), model.predict(X))
    assert dtree.leaf_table(model, event=1) == dtree.leaf_table(plain, event=1)


def test_held_out_losses_fall():
    (X, y), (new_X, new_y) = three_classes(), three_classes(1)
    for cls, answer, truth in [
        (Classifier, "predict_proba", np.eye(3)[new_y]),
        (Regressor, "predict", new_y),
    ]:
        plain, shrunk = (
            np.mean((getattr(cls(shrinkage=setting).fit(X, y), answer)(new_X) - truth) ** 2)
            for setting in (None, "auto")
        )
        assert shrunk < 0.85 * plain


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_units_change_nothing_and_values_stay_in_range(criterion):
    X, y = three_classes()
    model = Regressor(criterion=criterion, shrinkage="auto")
    expected = model.fit(X, y).predict(X)
    assert 0 <= expected.min() < expected.max() <= 2
    assert criterion != "poisson" or expected.min() > 0
    for unit in (2.0**-300, 2.0**300):
        assert_allclose(model.fit(X, y * unit).predict(X) / unit, expected)
    assert_allclose(model.fit(X, y, np.full(len(y), 2.0**-40)).predict(X), expected)
    assert np.corrcoef(model.fit(X, y * 1e300).predict(X) / 1e300, y)[0, 1] > 0.8


def test_weights_count_as_copies_with_several_outputs():
    X, y = three_classes()
    y, copies = np.column_stack([y, X[:, 2] > 0]), np.arange(len(y)) % 3 + 1
    for cls in (Classifier, Regressor):
        weighted = cls(max_depth=3, shrinkage=20).fit(X, y, copies)
        copied = cls(max_depth=3, shrinkage=20).fit(X.repeat(copies, 0), y.repeat(copies, 0))
        assert_allclose(weighted.tree_.value, copied.tree_.value, atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_constraints_hold(seed):
    X, y = noisy_rows(300, 3, seed)
    grid = np.repeat(X[:60, None], 80, axis=1)
    grid[:, :, 0] = np.linspace(-3, 3, 80)
    options = {"monotonic_cst": [1, 0, 0], "shrinkage": 30}
    answers = [Regressor(**options).fit(X, y).predict(grid.reshape(-1, 3))]
    for costs in (None, {(1, 0): 3}):
        model = Classifier(costs=costs, **options).fit(X, y)
        answers.append(model.predict_proba(grid.reshape(-1, 3))[:, 1])
    for answer in answers:
        assert np.diff(answer.reshape(60, 80)).min() >= 0


@pytest.mark.parametrize("options", [{}, {"costs": COSTS}, {"class_weight": {0: 3}}])
def test_pruning_and_editing_shrink_once(options):
    X, y = three_classes()
    model = Classifier(shrinkage="auto", max_depth=6, **options).fit(X, y)
    shallow = Classifier(shrinkage="auto", max_depth=2, **options).fit(X, y)
    for other in (model.prune(MaxSize(max_depth=2)), model.collapse([3, 4, 5, 6])):
        assert_allclose(other.tree_.value, shallow.tree_.value)
        assert str(dtree.export_rules(other)[0]) == str(dtree.export_rules(shallow)[0])
    assert_allclose(model.refit(X, y).tree_.value, model.tree_.value)
    later = model.prune("error_based", X, y)
    assert_allclose(
        later.tree_.value, model.set_params(pruning="error_based").fit(X, y).tree_.value
    )


@each(ESTIMATORS)
def test_a_saved_model_keeps_both_values(cls):
    X, y = noisy_rows()
    model, file = cls(shrinkage="auto").fit(X, y), io.BytesIO()
    model.save(file)
    loaded = dtree.load(io.BytesIO(file.getvalue()))
    assert_same_tree(loaded, model)
    assert str(dtree.export_rules(loaded)) == str(dtree.export_rules(model))
    assert_same_tree(cls(shrinkage=0).fit(X, y), cls(shrinkage=None).fit(X, y))


def test_shap_values_add_up_and_means_stay_observed():
    X, y = noisy_rows()
    model = Regressor(max_depth=4, shrinkage="auto").fit(X, y)
    shap = dtree.shap_values(model, X)
    assert_allclose(shap.values.sum(axis=1) + shap.base_values, model.predict(X))
    table = dtree.leaf_table(model)
    assert_allclose(table["mean"], dtree.leaf_table(model, X, y)["mean"])
    assert not np.allclose(table["mean"], table["prediction"])


@pytest.mark.parametrize("setting", [-1, np.nan, np.inf, "cv", True])
def test_a_wrong_setting_is_refused(setting):
    with pytest.raises(ValueError, match="'shrinkage' parameter"):
        Classifier(shrinkage=setting).fit([[0], [1]], [0, 1])
