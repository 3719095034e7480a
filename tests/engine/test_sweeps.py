"""What the sweeps over a pruned oblique tree gain, and what they must leave intact."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import roc_auc_score

from dtree import ObliqueTreeClassifier, ObliqueTreeRegressor
from dtree.growth import sweeps
from dtree.pruning import CostComplexity, MaxSize

pytestmark = pytest.mark.filterwarnings("error")
both_kinds = pytest.mark.parametrize("kind", [ObliqueTreeClassifier, ObliqueTreeRegressor])


def folded(kind, n_rows=1500, seed=0):
    """Return rows whose target bends along slanted lines, which greedy growth places badly."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 6))
    y = np.abs(X[:, 0] + X[:, 1]) + np.maximum(X[:, 2] - X[:, 3], X[:, 4])
    y += 0.2 * rng.standard_normal(n_rows)
    return X, np.digitize(y, [0.8, 1.6, 2.6]) if kind is ObliqueTreeClassifier else y


def is_same(first, second):
    ours, theirs = first.tree_.arrays(), second.tree_.arrays()
    return all(np.array_equal(ours[name], theirs[name], equal_nan=True) for name in ours)


def assert_describes_its_rows(model, X, y, weights):
    tree, paths = model.tree_, model.decision_path(X).toarray()
    assert paths.sum(axis=0).min() > 0
    assert np.array_equal(paths.sum(axis=0), tree.n_node_samples)
    totals = weights @ paths
    assert totals == pytest.approx(tree.weighted_n_node_samples)
    answers = np.eye(y.max() + 1)[y] if y.dtype.kind == "i" else y[:, None]
    assert paths.T @ (answers * weights[:, None]) / totals[:, None] == pytest.approx(
        tree.value[:, 0]
    )


@both_kinds
def test_sweeps_predict_better_with_no_more_leaves(kind):
    X, y = folded(kind, 6000)
    grown, swept = (kind(max_sweeps=n).fit(X[:2000], y[:2000]) for n in (0, 3))
    assert swept.score(X[2000:], y[2000:]) > grown.score(X[2000:], y[2000:]) + 0.015
    assert swept.get_n_leaves() <= grown.get_n_leaves()


@both_kinds
def test_without_sweeps_or_a_pruner_the_tests_stay_as_grown(kind):
    X, y = folded(kind)
    whole = kind(pruning=None).fit(X, y)
    assert is_same(whole, kind(pruning=None, max_sweeps=0).fit(X, y))
    assert is_same(whole.prune(kind().pruning), kind(max_sweeps=0).fit(X, y))


@both_kinds
@pytest.mark.parametrize("max_sweeps", [-1, 1.5, None])
def test_bad_max_sweeps(kind, max_sweeps):
    with pytest.raises(ValueError, match="max_sweeps"):
        kind(max_sweeps=max_sweeps).fit(*folded(kind, 20))


@both_kinds
@pytest.mark.parametrize("seed", range(4))
def test_nodes_describe_the_rows_of_a_raw_weighted_table(kind, seed):
    X, y = folded(kind, seed=seed)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(np.where(rng.random(X.shape) < 0.05, np.nan, X)).add_prefix("x")
    frame["x4"] = pd.cut(frame["x4"], 6, labels=list("dafbec"), ordered=False)
    weights = rng.lognormal(0, 0.5, len(y))
    model = kind(max_terms=3).fit(frame, y, weights)
    assert not is_same(model, kind(max_terms=3, max_sweeps=0).fit(frame, y, weights))
    assert model.tree_.n_terms.max() == 3
    assert_describes_its_rows(model, frame, y, weights)


@both_kinds
def test_the_values_beside_each_cut_are_those_of_its_rows(kind):
    X, y = folded(kind)
    model = kind().fit(X, y)
    tree, paths = model.tree_, model.decision_path(X).toarray().astype(bool)
    for node in np.flatnonzero(tree.n_children):
        own = slice(*tree.term_offsets[node : node + 2])
        values = X[:, tree.term_features[own]] @ tree.term_weights[own]
        values = values if tree.n_terms[node] else X[:, tree.feature[node]]
        first = tree.first_child[node]
        sides = values[paths[:, first]].max(), values[paths[:, first + 1]].min()
        assert (tree.cut_low[node], tree.cut_high[node]) == pytest.approx(sides)


@both_kinds
def test_threads_and_sparse_storage_change_nothing(kind):
    X, y = folded(kind, 3000)
    X[np.abs(X) < 0.4] = 0
    model = kind(n_jobs=1).fit(X, y)
    assert is_same(model, kind(n_jobs=5).fit(X, y))
    assert is_same(model, kind(n_jobs=3).fit(scipy.sparse.csr_array(X), y))


@both_kinds
def test_units_change_no_swept_prediction(kind):
    X, y = folded(kind)
    scaled = X * [1e-150, 3.7, 1e150, 0.1, 1e9, 1 / 3]
    assert np.array_equal(kind().fit(X, y).apply(X), kind().fit(scaled, y).apply(scaled))


@both_kinds
def test_wild_values_do_not_widen_the_bands(kind):
    X, y = folded(kind, 5000)
    X[:3, 0], X[2:5, 1], X[5:8, 2] = np.inf, -np.inf, 1e300
    grown, swept = (kind(max_sweeps=n).fit(X[:2000], y[:2000]) for n in (0, 3))
    assert swept.score(X[2000:], y[2000:]) > grown.score(X[2000:], y[2000:])
    assert_describes_its_rows(swept, X[:2000], y[:2000], np.ones(2000))


@both_kinds
@pytest.mark.parametrize("fraction", [0.02, 0.05, 0.1])
def test_limits_hold(kind, fraction):
    X, y = folded(kind)
    pruning = MaxSize(max_leaf_nodes=12)
    model = kind(min_weight_fraction_leaf=fraction, max_depth=4, pruning=pruning).fit(X, y)
    assert model.tree_.n_node_samples.min() >= fraction * len(y)
    assert model.get_depth() <= 4
    assert model.get_n_leaves() <= 12


@pytest.mark.parametrize(
    "settings", [{"class_weight": {1: 10}}, {"costs": {(1, 0): 10}}], ids=["weights", "costs"]
)
def test_sweeps_follow_what_errors_cost(settings):
    X, y = folded(ObliqueTreeRegressor, 9000)
    y = (y > 3.5).astype(int)

    def cost(max_sweeps):
        model = ObliqueTreeClassifier(max_sweeps=max_sweeps, max_depth=3, **settings)
        return (model.fit(X[:3000], y[:3000]).predict(X[3000:]) != y[3000:]) @ (1 + 9 * y[3000:])

    assert cost(3) < cost(0)


def test_clean_steps_stay_tests_on_one_column():
    X = np.exp(2 * np.random.default_rng(0).standard_normal((2000, 6)))
    y = np.digitize(X[:, 0], [0.1, 0.5, 1.5, 2.2, 20]) % 2
    assert is_same(*(ObliqueTreeClassifier(max_sweeps=n).fit(X, y) for n in (0, 3)))


def test_a_lookup_table_that_was_learnt_stays_learnt():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        entries = rng.integers(0, 40, 2000)
        X, y = rng.standard_normal((40, 4))[entries], rng.integers(0, 6, 40)[entries]
        assert ObliqueTreeClassifier().fit(X, y).score(X, y) == 1


def test_a_cross_validated_tree_still_ranks_rare_events():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 10))
    odds = np.exp(2.5 * (X[:, 0] > 1) + X[:, 1] * (X[:, 2] > 0) + 0.9 * X[:, 3] - 4)
    y = rng.random(len(X)) < odds / (1 + odds)
    pruning = CostComplexity("cv", cv=3)
    models = (ObliqueTreeClassifier(pruning=pruning, max_sweeps=n) for n in (0, 3))
    grown, swept = (
        roc_auc_score(y[1::2], model.fit(X[::2], y[::2]).predict_proba(X[1::2])[:, 1])
        for model in models
    )
    assert swept >= grown - 0.005


@both_kinds
def test_a_large_fit_sweeps_a_draw_and_counts_all_rows(kind, monkeypatch):
    X, y = folded(kind, 12_000)
    whole = kind(max_depth=3).fit(X, y)
    monkeypatch.setattr(sweeps, "MAX_ROWS", 1)
    model = kind(max_depth=3).fit(X, y)
    assert not is_same(model, whole)
    assert model.score(X, y) > kind(max_depth=3, max_sweeps=0).fit(X, y).score(X, y)
    assert_describes_its_rows(model, X, y, np.ones(len(y)))


def test_a_chain_deeper_than_the_sweeps_reach():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 64, 1800)
    X = np.eye(64)[y] + 0.15 * rng.standard_normal((1800, 64))
    model = ObliqueTreeClassifier(max_terms=2).fit(X, y)
    assert model.get_depth() > sweeps.MAX_HEIGHT + 5
    assert_describes_its_rows(model, X, y, np.ones(len(y)))
