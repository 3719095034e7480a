"""The search for a better small tree."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from support.every_learner import assert_same_tree

import dtree
from dtree._core.vector.dispatch import use_avx2
from dtree.growth.optimizing import search

Classifier, Regressor = dtree.OptimizedTreeClassifier, dtree.OptimizedTreeRegressor
EFFORTS = pytest.mark.parametrize("effort", ["fast", "thorough"])


def raw_table(seed, n_rows=None):
    """Return a frame with every kind of column, a numeric target with interactions, and weights."""
    rng = np.random.default_rng(seed)
    n_rows = n_rows or int(rng.choice([30, 300, 3000]))
    X = pd.DataFrame(
        {
            "normal": rng.normal(size=n_rows),
            "tails": rng.standard_cauchy(n_rows).astype(np.float32),
            "count": rng.poisson(2, n_rows),
            "mostly_zero": rng.exponential(size=n_rows).round(2) * (rng.random(n_rows) < 0.2),
            "colour": rng.choice(list("rgbcm"), n_rows),
            "shop": rng.integers(0, 40, n_rows).astype(str).astype(object) + "s",
            "day": np.datetime64("2020-01-01") + rng.integers(0, 900, n_rows).astype("m8[D]"),
            "constant": 1.0,
        }
    )
    y = (X.normal > 0) * (X["count"] > 1) + (X.colour.isin(["r", "m"]) != (X.tails > 0.5)) * 1.0
    y += X.shop.str[0].isin(["1", "3"]) * rng.random() + rng.normal(0, rng.random(), n_rows)
    for name in rng.choice(["normal", "tails", "colour", "shop", "day"], seed % 4, replace=False):
        X.loc[rng.random(n_rows) < 0.2, name] = None
    weights = [None, rng.integers(0, 4, n_rows), rng.lognormal(0, 3, n_rows)][seed % 3]
    return X, y.to_numpy(), weights


def as_classes(y, n_classes):
    return np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1]).searchsorted(y)


def leaf_impurity(model):
    tree, leaves = model.tree_, model.tree_.n_children == 0
    return np.average(tree.impurity[leaves], weights=tree.weighted_n_node_samples[leaves])


def random_limits(seed):
    rng = np.random.default_rng(seed + 1000)
    return {
        "max_leaf_nodes": [2, 3, 5, 16, 16, 40, 100, None][rng.integers(8)],
        "max_depth": [None, 1, 2, 3, 5, 8][rng.integers(6)],
        "min_samples_leaf": [1, 1, 7, 0.05][rng.integers(4)],
        "min_weight_fraction_leaf": [0.0, 0.0, 0.03][rng.integers(3)],
    }


def assert_is_sound(model, greedy, X, y, weights, limits):
    """The tree keeps its limits, has its own rows' statistics, and trains no worse than greedy."""
    tree, leaves = model.tree_, model.tree_.n_children == 0
    assert model.get_n_leaves() <= (limits["max_leaf_nodes"] or np.inf)
    assert model.get_depth() <= (limits["max_depth"] or np.inf)
    cases = np.ones(len(y)) if weights is None else weights
    least = limits["min_samples_leaf"]
    least = np.ceil(least * np.count_nonzero(cases)) if isinstance(least, float) else least
    ends = model.apply(X)
    counts, sizes = (np.bincount(ends, own, tree.node_count)[leaves] for own in (cases > 0, cases))
    assert_array_equal(counts, tree.n_node_samples[leaves])
    assert_allclose(sizes, tree.weighted_n_node_samples[leaves])
    assert tree.node_count == 1 or counts.min() >= least
    assert sizes.min() >= limits["min_weight_fraction_leaf"] * cases.sum() * (1 - 1e-9)
    if getattr(model, "objective", None) == "accuracy":
        assert model.score(X, y, weights) >= greedy.score(X, y, weights) - 1e-9
    else:
        assert leaf_impurity(model) <= leaf_impurity(greedy) * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(90))
def test_trees_keep_their_limits_and_never_train_worse_than_greedy(seed):
    X, y, weights = raw_table(seed)
    limits = random_limits(seed)
    own = {"effort": ["fast", "thorough"][seed % 7 == 0], "min_evidence": [0, 0.5][seed % 2]}
    if seed % 5 < 2:
        model, greedy = Regressor(**limits, **own), dtree.DecisionTreeRegressor(**limits)
    else:
        y = as_classes(y, [2, 3, 6, 50][seed // 5 % 4])
        model = Classifier(**limits, **own, objective=["accuracy", "probability"][seed % 5 == 4])
        greedy = dtree.DecisionTreeClassifier(**limits)
    assert_is_sound(model.fit(X, y, weights), greedy.fit(X, y, weights), X, y, weights, limits)


def least_loss(X, y, weights, depth, leaf_loss):
    """Try every tree, with missing values on either side of each cut."""
    sides = []
    for _, values in X.items():
        cuts = [values <= cut for cut in values.dropna().unique()]
        sides += [side.to_numpy() for cut in cuts for side in (cut, cut | values.isna())]

    @cache
    def best(key, depth):
        rows = np.frombuffer(key, bool)
        losses = [leaf_loss(y[rows], weights[rows])]
        for side in sides if depth else ():
            if (rows & side).any() and (rows & ~side).any():
                losses.append(sum(best((rows & own).tobytes(), depth - 1) for own in (side, ~side)))
        return min(losses)

    return best(np.ones(len(y), bool).tobytes(), depth)


@pytest.mark.parametrize("seed", range(8))
def test_the_thorough_search_reaches_the_best_tree_of_depth_two_on_few_values(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 6, (150, 4)).astype(float)).mask(rng.random((150, 4)) < 0.1)
    y = ((X[0] > 2) != (X[1] > 1)) + 0.3 * (X[2] > 3) + rng.normal(0, 0.5, 150)
    y, weights = y.to_numpy(), rng.integers(1, 1 + [1, 5][seed % 2], 150)
    settings = {"max_depth": 2, "effort": "thorough", "min_evidence": 0, "shrinkage": None}

    def squares(y, weights):
        return weights @ (y - np.average(y, weights=weights)) ** 2

    errors = Regressor(**settings).fit(X, y, weights).predict(X) - y
    assert weights @ errors**2 == pytest.approx(least_loss(X, y, weights, 2, squares))
    y = as_classes(y, 2 + seed // 4)
    least = least_loss(X, y, weights, 2, lambda y, w: w.sum() - np.bincount(y, w).max())
    assert weights @ (Classifier(**settings).fit(X, y, weights).predict(X) != y) == least


@EFFORTS
@pytest.mark.parametrize("kind", ["numbers", "categories", "missing", "sparse", "wide"])
def test_it_finds_the_interaction_that_a_decoy_hides_from_greedy_growth(kind, effort):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (4000, 150 if kind == "wide" else 5))
    y = (X[:, 0] > 0.1234) != (X[:, 1] > -0.2)
    X[:, 2] = y + rng.normal(0, 2, len(y))
    if kind == "categories":
        X = pd.DataFrame(X)
        X[0] = np.where(X[0] > 0.1234, rng.choice(list("ace"), 4000), rng.choice(list("bd"), 4000))
    elif kind == "missing":
        X[(X[:, 0] < 0.1234) & (rng.random(4000) < 0.5), 0] = np.nan
    elif kind == "sparse":
        X = scipy.sparse.csr_array(X * (abs(X) > 0.1))
    assert dtree.DecisionTreeClassifier(max_depth=2).fit(X, y).score(X, y) < 0.8
    assert Classifier(max_depth=2, effort=effort).fit(X, y).score(X, y) == 1
    assert Regressor(max_depth=2, effort=effort, shrinkage=None).fit(X, y).score(X, y) == 1


@EFFORTS
@pytest.mark.parametrize("cls", [Classifier, Regressor])
def test_threads_and_vector_instructions_change_nothing(cls, effort):
    X, y, weights = raw_table(2, 9000)
    y = as_classes(y, 4)
    one = cls(effort=effort, n_jobs=1).fit(X, y, weights)
    for n_jobs in (2, 5):
        assert_same_tree(one, cls(effort=effort, n_jobs=n_jobs).fit(X, y, weights))
    try:
        use_avx2(False)
        assert_same_tree(one, cls(effort=effort).fit(X, y, weights))
    finally:
        use_avx2(True)


@pytest.mark.parametrize("power", [-400, 400])
def test_the_units_of_targets_and_weights_change_nothing(power):
    X, y, weights = raw_table(2, 2000)
    plain = Regressor().fit(X, y, weights).apply(X)
    assert_array_equal(Regressor().fit(X, y * 2.0**power, weights).apply(X), plain)
    assert_array_equal(Regressor().fit(X, y, weights * 2.0 ** (power // 100)).apply(X), plain)


def test_the_guard_leaves_the_greedy_tree_of_small_noise_mostly_alone():
    def count_changed(**settings):
        n_changed = 0
        for seed in range(20):
            rng = np.random.default_rng(seed)
            X, y = rng.normal(size=(80, 5)), rng.normal(size=80)
            greedy = dtree.DecisionTreeRegressor(max_depth=3).fit(X, y)
            model = Regressor(max_depth=3, **settings).fit(X, y)
            n_changed += leaf_impurity(model) < leaf_impurity(greedy) * (1 - 1e-9)
        return n_changed

    assert count_changed(min_evidence=0) >= 18
    assert count_changed() <= 4


def test_the_guard_counts_the_cases_in_a_table_of_counts():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (20_000, 3))
    y = (X[:, 0] == X[:, 1]) != (rng.random(20_000) < 0.3)
    X[:, 2] = y != (rng.random(20_000) < 0.4)
    rows, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    for cls in Classifier, Regressor:
        model = cls(max_depth=2).fit(rows[:, :3], rows[:, 3], counts)
        assert_allclose(model.predict(X), cls(max_depth=2).fit(X, 1 * y).predict(X))
        assert model.feature_importances_[2] == 0


def test_without_evidence_the_tree_is_the_greedy_one():
    X, y, weights = raw_table(1, 2000)
    model = Regressor(min_evidence=1e9, shrinkage=None).fit(X, y, weights)
    assert_same_tree(model, dtree.DecisionTreeRegressor(max_leaf_nodes=16).fit(X, y, weights))


def test_a_column_of_ids_is_not_searched_for_luck():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3))).assign(id=rng.integers(0, 500, 3000).astype(str))
    y = X[0] * X[1] + X[2] + rng.normal(size=3000) > 0
    X["id"] = ("n" + X["id"]).astype("category")
    assert Classifier(effort="thorough").fit(X, y).feature_importances_[3] == 0


def test_thresholds_lie_halfway_between_the_values_of_their_own_node():
    X, y, _ = raw_table(3, 3000)
    X = X.select_dtypes("number").to_numpy()
    model = Regressor(min_evidence=0).fit(X, y)
    assert leaf_impurity(model) < leaf_impurity(
        dtree.DecisionTreeRegressor(max_leaf_nodes=16).fit(X, y)
    )
    tree, paths = model.tree_, model.decision_path(X).toarray() > 0
    for node in np.flatnonzero(tree.n_children * np.isfinite(tree.threshold)):
        values = X[paths[:, node], tree.feature[node]]
        low, high = (
            values[values <= tree.threshold[node]].max(),
            values[values > tree.threshold[node]].min(),
        )
        assert (tree.cut_low[node], tree.cut_high[node]) == (low, high)
        assert tree.threshold[node] == pytest.approx((low + high) / 2)
        if not np.isnan(values).any():
            sides = tree.n_node_samples[tree.first_child[node] :][:2]
            assert sides[tree.missing_branch[node]] == sides.max()


@pytest.mark.parametrize("limits", [{"min_samples_leaf": 400}, {"min_weight_fraction_leaf": 0.04}])
def test_a_search_on_a_sample_keeps_the_limits_of_all_rows(monkeypatch, limits):
    monkeypatch.setitem(search.EFFORTS, "fast", search.Effort(1500, 64, 8, 3, 0))
    limits = random_limits(0) | {"max_leaf_nodes": 16, "max_depth": None} | limits
    for seed in range(4):
        X, y, weights = raw_table(3 * seed + seed % 2, 10_000)
        greedy = dtree.DecisionTreeRegressor(**limits).fit(X, y, weights)
        assert_is_sound(Regressor(**limits).fit(X, y, weights), greedy, X, y, weights, limits)


def test_a_large_tree_is_searched_below_its_top():
    X, y, _ = raw_table(0, 20_000)
    model = Regressor(max_leaf_nodes=300).fit(X, y)
    greedy = dtree.DecisionTreeRegressor(max_leaf_nodes=300).fit(X, y)
    assert model.tree_.feature[0] == greedy.tree_.feature[0]
    assert model.get_n_leaves() <= 300
    assert leaf_impurity(model) < leaf_impurity(greedy)


def test_infinite_and_all_missing_columns_are_searched():
    rng = np.random.default_rng(0)
    X = rng.choice([-np.inf, -1e308, 0, 1e308, np.inf, np.nan], (2000, 5))
    X[:, 4] = np.nan
    y = (X[:, 0] == np.inf) != ((X[:, 1] == -np.inf) | np.isnan(X[:, 1]))
    X[:, 2] = y + rng.normal(0, 0.7, 2000)
    assert Classifier(max_depth=2, effort="thorough").fit(X, y).score(X, y) == 1


def test_pruners_act_on_the_searched_tree():
    X, y, _ = raw_table(0, 2000)
    y = as_classes(y, 2)
    full, pruned = (Classifier(max_leaf_nodes=40, pruning=own).fit(X, y) for own in (None, "cv"))
    assert pruned.get_n_leaves() < full.get_n_leaves()
    assert pruned.tree_.threshold[0].tobytes() == full.tree_.threshold[0].tobytes()


def test_pre_pruning_judges_the_splits_that_the_search_adds():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 10))
    y = (X[:, 0] > 0.5) != (rng.random(3000) < 0.3)
    assert Classifier(pruning="pre").fit(X, y).get_n_leaves() <= 4


@pytest.mark.parametrize(
    "setting",
    [{"effort": "slow"}, {"objective": "auc"}, {"min_evidence": -1}, {"max_leaf_nodes": 1}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Classifier(**setting).fit([[0], [1]], [0, 1])
