"""What oblique trees learn, and how their tests relate to the ordinary ones."""

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge

import dtree
from dtree import ObliqueTreeClassifier, ObliqueTreeRegressor
from dtree.growth.learners import oblique
from dtree.pruning import EntropyLoss, ErrorBased, LeafCharge, TermCharge
from dtree.tree import OBLIQUE

pytestmark = pytest.mark.filterwarnings("error")
both_kinds = pytest.mark.parametrize("kind", [ObliqueTreeClassifier, ObliqueTreeRegressor])


def slanted(kind, n_rows=400, n_columns=6, seed=0, n_classes=3):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    y = X[:, 0] + X[:, 1] - X[:, 2] + 0.3 * rng.standard_normal(n_rows)
    if kind is ObliqueTreeClassifier:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    return X, y


def root_terms(model):
    tree = model.tree_
    count = tree.n_terms[0]
    return dict(zip(tree.term_features[:count].tolist(), tree.term_weights[:count], strict=True))


def assert_counts_match_routing(model, X):
    tree = model.tree_
    arrived = np.bincount(model.apply(X), minlength=tree.node_count)
    assert np.array_equal(tree.sum_over_leaves(arrived), tree.n_node_samples)
    for array in (tree.term_weights, tree.term_fills, tree.value):
        assert np.isfinite(array).all()


@pytest.mark.parametrize("seed", range(3))
def test_one_hyperplane_takes_few_leaves(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((10_000, 10))
    y = X @ rng.standard_normal(10) > seed / 2
    model = ObliqueTreeClassifier().fit(X[:6667], y[:6667])
    assert model.score(X[6667:], y[6667:]) >= 0.99
    assert model.get_n_leaves() <= 4


def test_watermelons_take_fewer_leaves_than_a_staircase(shared_data):
    frame = pd.read_csv(shared_data / "textbook" / "watermelon_3.0_alpha.csv")
    X, y = frame.iloc[:, -3:-1], frame.iloc[:, -1]
    model = ObliqueTreeClassifier(pruning=None).fit(X, y)
    assert model.score(X, y) == 1
    assert model.get_n_leaves() < dtree.ID3Classifier().fit(X, y).get_n_leaves() == 5


def test_many_classes_beat_c45_with_half_the_leaves():
    X, y = load_digits(return_X_y=True)
    ours, c45 = (
        kind().fit(X[::2], y[::2]) for kind in (ObliqueTreeClassifier, dtree.C45Classifier)
    )
    assert ours.score(X[1::2], y[1::2]) > c45.score(X[1::2], y[1::2]) + 0.05
    assert 2 * ours.get_n_leaves() <= c45.get_n_leaves()


def test_regression_beats_cross_validated_cart_on_a_slope():
    X, y = slanted(ObliqueTreeRegressor, 1000)
    ours = ObliqueTreeRegressor().fit(X[:500], y[:500])
    cart = dtree.DecisionTreeRegressor(pruning="cv").fit(X[:500], y[:500])
    assert ours.score(X[500:], y[500:]) > cart.score(X[500:], y[500:]) + 0.1


@both_kinds
def test_weights_are_in_the_columns_units_and_useless_terms_go(kind):
    X, y = slanted(kind, 5000, 10, n_classes=2)
    X[:, 1] *= 100
    terms = root_terms(kind(max_depth=1).fit(X, y))
    assert len(terms) <= 4  # one of the seven useless columns may pass by chance
    assert 1 in terms.values()
    assert [terms[1] / terms[0], terms[2] / terms[0]] == pytest.approx([0.01, -1], rel=0.1)


@both_kinds
@pytest.mark.parametrize("max_terms", [2, 3])
def test_max_terms_keeps_the_best_columns(kind, max_terms):
    X, y = slanted(kind, n_columns=12)
    model = kind(max_terms=max_terms, pruning=None).fit(X, y)
    assert model.tree_.n_terms.max() == max_terms
    assert set(root_terms(model)) <= {0, 1, 2}


def test_one_term_gives_the_ordinary_tree():
    X, y = slanted(ObliqueTreeClassifier)
    ours = ObliqueTreeClassifier(max_terms=1, pruning=None).fit(X, y).tree_
    cart = dtree.DecisionTreeClassifier(criterion="entropy").fit(X, y).tree_
    assert np.array_equal(ours.feature, cart.feature)
    assert np.array_equal(ours.threshold, cart.threshold)


@both_kinds
@pytest.mark.parametrize("max_terms", [0, 1.5, "all"])
def test_bad_max_terms(kind, max_terms):
    with pytest.raises(ValueError, match="max_terms"):
        kind(max_terms=max_terms).fit(*slanted(kind))


@both_kinds
def test_a_column_that_is_enough_stands_alone(kind):
    X, _ = slanted(kind)
    assert kind().fit(X, X[:, 4] > 0.3).tree_.feature.tolist() == [4, -2, -2]


@both_kinds
def test_no_split_gains_less_than_the_best_ordinary_one(kind):
    X, y = slanted(kind, 200)
    model = kind(pruning=None).fit(X, y)
    tree, paths = model.tree_, model.decision_path(X).toarray().astype(bool)
    gains = tree.impurity_decrease() * len(X) / tree.n_node_samples
    for node in np.flatnonzero(tree.feature == OBLIQUE):
        rows = paths[:, node]
        stump = kind(max_terms=1, max_depth=1, pruning=None).fit(X[rows], y[rows]).tree_
        assert gains[node] >= stump.impurity_decrease()[0] * (1 - 1e-6)
    assert tree.feature[0] == OBLIQUE


def test_categories_split_beside_oblique_tests():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((600, 2)), columns=["a", "b"])
    frame["tree"] = rng.choice(["ash", "elm", "oak"], 600)
    y = np.where(frame["tree"] == "elm", 2, frame["a"] > frame["b"])
    model = ObliqueTreeClassifier().fit(frame, y)
    assert 2 in model.tree_.feature
    assert set(model.tree_.term_features) == {0, 1}
    assert model.score(frame, y) > 0.98


@both_kinds
def test_a_missing_value_stands_at_the_nodes_mean(kind):
    X, y = slanted(kind, n_classes=2)
    X += 5
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    model = kind(max_depth=1, max_sweeps=0).fit(X, y)
    means = np.nanmean(X, axis=0)
    assert model.tree_.feature[0] == OBLIQUE
    assert model.tree_.term_fills == pytest.approx(means[model.tree_.term_features])
    assert np.array_equal(model.apply(X), model.apply(np.where(np.isnan(X), means, X)))


@both_kinds
@pytest.mark.parametrize("seed", range(4))
def test_units_change_no_prediction(kind, seed):
    X, y = slanted(kind, 900, seed=seed)
    X[:, 3] = X[:, 0]
    X[:, 4] = X[:, 4] > 1.5
    factors = np.array([1e-150, 3.7, 1e150, 0.1, 1e9, 1 / 3])
    plain = kind(pruning=None).fit(X[:400], y[:400])
    scaled = kind(pruning=None).fit(X[:400] * factors, y[:400])
    assert np.array_equal(plain.apply(X), scaled.apply(X * factors))


@both_kinds
def test_dates_take_part_in_sums(kind):
    X, y = slanted(kind, n_columns=3)
    X[:, 0] = np.round(X[:, 0] * 3600)
    frame = pd.DataFrame(X, columns=["when", "b", "c"])
    frame["when"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(X[:, 0], unit="s")
    model = kind().fit(frame, y)
    assert 0 in root_terms(model)
    assert np.array_equal(model.apply(frame), kind().fit(X, y).apply(X))


@both_kinds
@pytest.mark.parametrize("wild", [1e9, 1e300, np.inf])
def test_wild_values_do_not_hide_the_direction(kind, wild):
    X, y = slanted(kind, 1000, n_classes=2)
    X[:3, 0], X[2:5, 1] = wild, -wild
    model = kind(pruning=None).fit(X, y)
    terms = root_terms(model)
    assert [terms[1] / terms[0], terms[2] / terms[0]] == pytest.approx([1, -1], rel=0.3)
    assert_counts_match_routing(model, X)


@both_kinds
@pytest.mark.parametrize("shape", [(1, 3), (2, 3), (12, 3000), (60, 5), (300, 4)])
def test_degenerate_columns_and_one_row_classes(kind, shape):
    X = np.random.default_rng(0).standard_normal(shape)
    constants = np.full((len(X), 3), [0.1, np.nan, np.inf])
    X = np.column_stack([X, constants, X[:, 0], X[:, 0] - 2 * X[:, 1], X[:, 1] * 1e-310])
    y = np.arange(len(X)) % 40
    model = kind(pruning=None).fit(X, y)
    assert np.array_equal(model.predict(X), y)
    assert_counts_match_routing(model, X)


@both_kinds
def test_wide_data_finds_its_few_columns(kind):
    X, y = slanted(kind, 600, 1500, n_classes=2)
    terms = root_terms(kind(max_terms=3, max_depth=1).fit(X[:, ::-1], y))
    assert sorted(terms) == [1497, 1498, 1499]


@both_kinds
@pytest.mark.parametrize("seed", range(4))
def test_whole_weights_are_repeated_rows(kind, seed):
    X, y = slanted(kind, 300, seed=seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(X))
    weighted = kind().fit(X, y, weights)
    repeated = kind().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert np.array_equal(weighted.apply(X), repeated.apply(X))
    assert weighted.tree_.term_weights == pytest.approx(repeated.tree_.term_weights)


@both_kinds
def test_weights_that_sum_to_one_count_as_rows(kind):
    X, y = slanted(kind)
    shares = np.full(len(X), 1 / len(X))
    assert np.array_equal(kind().fit(X, y, shares).apply(X), kind().fit(X, y).apply(X))


@both_kinds
@pytest.mark.parametrize("exponents", [(-25, 0), (0, 25), (250, 251)])
def test_extreme_weights(kind, exponents):
    X, y = slanted(kind)
    weights = 10 ** np.random.default_rng(0).uniform(*exponents, len(X))
    model = kind().fit(X, y, weights)
    assert_counts_match_routing(model, X)
    assert model.score(X, y, weights) > 0.8


@both_kinds
def test_least_leaf_weight_holds(kind):
    X, y = slanted(kind, n_classes=8)
    tree = kind(min_weight_fraction_leaf=0.2, pruning=None).fit(X, y).tree_
    assert tree.feature[0] == OBLIQUE
    assert tree.n_node_samples.min() >= 0.2 * len(X)


@both_kinds
def test_threads_change_nothing_in_sampled_nodes(kind):
    X, y = slanted(kind, oblique.ROWS_PER_DEPTH * 2)
    one, many = (kind(max_depth=6, pruning=None, n_jobs=n).fit(X, y) for n in (1, 5))
    for name, array in one.tree_.arrays().items():
        assert np.array_equal(array, getattr(many.tree_, name)), name
    assert_counts_match_routing(one, X)
    assert one.score(X, y) > 0.85


def test_a_sampled_node_sees_a_rare_class(monkeypatch):
    monkeypatch.setattr(oblique, "ROWS_PER_DEPTH", 1)
    X = np.random.default_rng(0).standard_normal((100_000, 4))
    y = X[:, 0] + X[:, 1] > 4.7
    model = ObliqueTreeClassifier(max_depth=1, pruning=None).fit(X, y)
    terms = root_terms(model)
    assert y.sum() < 60
    assert 0.5 < terms[0] / terms[1] < 2


def test_a_sampled_node_with_more_classes_than_its_least_quota(monkeypatch):
    monkeypatch.setattr(oblique, "ROWS_PER_DEPTH", 1)
    monkeypatch.setattr(oblique, "MIN_ROWS_DRAWN", 20)
    X, y = slanted(ObliqueTreeClassifier, 2000, n_classes=100)
    weights = np.random.default_rng(0).exponential(size=len(X)) ** 4
    model = ObliqueTreeClassifier(max_depth=4, pruning=None).fit(X, y, weights)
    assert model.tree_.feature[0] == OBLIQUE
    assert_counts_match_routing(model, X)


@both_kinds
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", ["narrow", "wide", "weighted", "wild", "sampled"])
def test_sparse_rows_give_the_dense_tree(kind, dtype, case, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (500, 20 if case == "narrow" else 400)).astype(dtype)
    X[rng.random(X.shape) > np.geomspace(0.9, 0.002, X.shape[1])] = 0
    y = X @ rng.standard_normal(X.shape[1])
    y = np.digitize(y, np.quantile(y, [0.3, 0.6])) if kind is ObliqueTreeClassifier else y
    weights = rng.lognormal(0, 1, 500) if case == "weighted" else None
    if case == "wild":
        X[(rng.random(X.shape) < 0.05) & (X != 0)] = np.nan
        X[(rng.random(X.shape) < 0.01) & (X != 0)] = 1e9
    if case == "sampled":
        monkeypatch.setattr(oblique, "ROWS_PER_DEPTH", 200)
        monkeypatch.setattr(oblique, "MIN_ROWS_DRAWN", 100)
    dense, sparse = (
        kind(pruning=None, max_depth=4, n_jobs=3).fit(form, y, weights).tree_
        for form in (X, scipy.sparse.csr_array(X))
    )
    assert np.count_nonzero(dense.n_terms) > 1
    for name in "feature", "n_node_samples", "term_features", "term_weights", "term_fills":
        assert np.array_equal(getattr(sparse, name), getattr(dense, name)), name


def minimise_huberised_hinge(design, labels, cases, ridges):
    def objective(weights):
        slack = np.maximum(1 - labels * (design @ weights), 0)
        loss = cases @ np.where(slack <= 1, slack**2, 2 * slack - 1) + ridges @ weights**2
        return loss, 2 * (ridges * weights - (cases * labels * np.minimum(slack, 1)) @ design)

    return scipy.optimize.minimize(objective, np.zeros(len(ridges)), jac=True, tol=1e-9).x


def minimise_squares(design, targets, cases, ridges):
    scales = ridges**-0.5  # one penalty on rescaled columns is a ridge for each
    return scales * Ridge(1.0, fit_intercept=False).fit(design * scales, targets, cases).coef_


@both_kinds
@pytest.mark.parametrize("seed", range(4))
def test_the_direction_is_the_one_that_other_solvers_find(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((300, 7)) @ (np.eye(7) + 0.3 * rng.random((7, 7)))
    y = X @ [1, -1, 0.7, -0.5, 0, 0, 0] + 0.4 + 0.5 * rng.standard_normal(300)
    X, cases = X * np.geomspace(0.01, 100, 7) + 5, rng.integers(1, 4, 300).astype(float)
    if kind is ObliqueTreeClassifier:  # flipped labels reach the straight part of the loss
        y = np.where((y > 0) ^ (rng.random(300) < 0.08), 1, -1)
        minimise, response, tolerance = minimise_huberised_hinge, y, 2e-3
    else:
        minimise, response, tolerance = minimise_squares, y - np.average(y, weights=cases), 1e-9
    terms = root_terms(kind(max_depth=1, pruning=None).fit(X, y, cases))
    assert {0, 1, 2} <= set(terms) != set(range(7))

    centred = X - np.average(X, axis=0, weights=cases)
    spreads = np.sqrt(np.average(centred**2, axis=0, weights=cases))
    design = np.column_stack([np.ones(300), centred / spreads])
    ridges = 0.2 * 8 * (cases.sum() / 100) ** 0.3 * np.array([1e-3] + [1] * 7)
    first = minimise(design, response, cases, ridges)[1:]
    ridges[1:] /= 0.1 + 0.9 * np.abs(first) / np.sqrt(np.mean(first**2))
    kept = [0, *(column + 1 for column in terms)]
    expected = minimise(design[:, kept], response, cases, ridges[kept])[1:]
    found = np.array(list(terms.values())) * spreads[list(terms)]
    lead = np.abs(expected).argmax()
    np.testing.assert_allclose(found / found[lead], expected / expected[lead], atol=tolerance)


@both_kinds
def test_bins_leave_sums_exact(kind):
    X, y = slanted(kind, 3000)
    binned = kind(max_bins=8, pruning=None).fit(X, y)
    assert root_terms(binned) == root_terms(kind(max_sweeps=0).fit(X, y))
    assert_counts_match_routing(binned, X)


@pytest.mark.parametrize(
    ("kind", "pruning"),
    [(ObliqueTreeClassifier, pruning) for pruning in ("term_charge", "error_based", EntropyLoss(5))]
    + [(ObliqueTreeRegressor, "leaf_charge")]
    + [
        (kind, pruning)
        for kind in (ObliqueTreeClassifier, ObliqueTreeRegressor)
        for pruning in ("pre", "reduced_error", "cv")
    ],
)
def test_every_pruner_applies(kind, pruning):
    X, y = slanted(kind, 1200)
    model = kind(pruning=pruning).fit(X[:800], y[:800])
    assert 1 < model.get_n_leaves() < kind(pruning=None).fit(X[:800], y[:800]).get_n_leaves()
    assert model.score(X[800:], y[800:]) > 0.8


@pytest.mark.parametrize(("factor", "offset"), [(1e-100, 0), (1e100, 0), (-3, 1.7e9)])
def test_the_leaf_charge_is_free_of_the_targets_unit(factor, offset):
    X, y = slanted(ObliqueTreeRegressor)
    plain, scaled = (ObliqueTreeRegressor().fit(X, target) for target in (y, y * factor + offset))
    assert np.array_equal(plain.apply(X), scaled.apply(X))


def test_the_leaf_charge_tells_noise_from_a_clean_step():
    rng = np.random.default_rng(0)
    noise = ObliqueTreeRegressor().fit(rng.random((500, 5)), rng.standard_normal(500))
    step = ObliqueTreeRegressor().fit(np.arange(8)[:, None], [0, 0, 0, 0, 1, 1, 1, 1])
    assert (noise.get_n_leaves(), step.get_n_leaves()) == (1, 2)


def test_higher_charges_prune_more():
    X, y = slanted(ObliqueTreeRegressor)
    model = ObliqueTreeRegressor(pruning=None).fit(X, y)
    free, usual, dear_terms = (
        model.prune(pruner).get_n_leaves()
        for pruner in (LeafCharge(0, per_term=0), LeafCharge(), LeafCharge(per_term=50))
    )
    assert model.get_n_leaves() == free > usual > dear_terms


def test_the_term_charge_prunes_lucky_sums():
    X, y = slanted(ObliqueTreeClassifier, 1500, 60, n_classes=2)
    y ^= np.random.default_rng(1).random(len(y)) < 0.2
    model = ObliqueTreeClassifier(pruning=None).fit(X, y)
    plain, free, usual = (
        model.prune(pruner).get_n_leaves()
        for pruner in (ErrorBased(0.005, subtree_raising=False), TermCharge(0), TermCharge())
    )
    assert plain == free > usual == 2


def test_the_leaf_charge_is_higher_where_the_noise_is():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 3))
    y = (X[:, 0] > 0.95) * (30 + 10 * rng.standard_normal(4000)) + 0.1 * rng.standard_normal(4000)
    assert ObliqueTreeRegressor().fit(X, y).get_n_leaves() <= 4


def test_the_leaf_charge_is_for_regressors():
    with pytest.raises(ValueError, match="regressors only"):
        ObliqueTreeClassifier(pruning="leaf_charge").fit([[0], [1]], [0, 1])
