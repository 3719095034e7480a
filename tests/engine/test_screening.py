"""Ruling bins out must never change a tree, on nodes large enough for it to happen."""

import numpy as np
import pytest
from support.paths import force_path
from support.problems import cart
from support.reference import CLASS_CRITERIA, assert_same_tree

import dtree
from dtree.growth import local_frontier, pool, shared_search

N_ROWS = 40_000
OBJECTIVES = [
    ("gini", 2),
    ("gini", 5),
    ("entropy", 2),
    ("entropy", 4),
    ("squared_error", 0),
    ("poisson", 0),
]


def awkward_table(rng, n_rows=N_ROWS):
    """Columns with heavy tails, ties, sentinels and outliers, and the signal that they carry."""
    z = rng.normal(size=(n_rows, 8))
    X = np.column_stack(
        [
            z[:, 0],
            np.exp(9 * z[:, 1]),
            z[:, 2].round(),
            np.maximum(z[:, 3], 0),
            z[:, 4].round(2),
            np.tan(np.pi * (rng.random(n_rows) - 0.5)),
            z[:, 5] > 3.3,
            1.7e15 + np.floor(z[:, 6] * 1e6),
            np.where(rng.random(n_rows) < 0.4, -999, z[:, 7]),
            -z[:, 0],
        ]
    )
    X[:3, 0], X[3:6, 2] = [np.inf, -np.inf, 1e300], [0.5, -77, 1e-300]
    return X, z[:, 0] * z[:, 2] + np.sin(2 * z[:, 1]) + X[:, 3] + 4 * X[:, 6] + z[:, 6] / 2


def target(rng, signal, criterion, n_classes):
    y = signal + rng.normal(size=len(signal))
    if criterion in CLASS_CRITERIA:
        return y.argsort().argsort() ** 2 * n_classes // len(y) ** 2
    if criterion == "poisson":
        return rng.poisson(np.exp(y.clip(max=6) / 2 - 2)).astype(float)
    y[rng.integers(len(y), size=4)] = [1e7, -1e4, 300, 80]
    return y


def trees_by_path(monkeypatch, model, *data):
    trees = [model.fit(*data).tree_]
    for path, n_jobs in ("presorted", 1), ("screened", 3), ("handed over", 2):
        force_path(monkeypatch, path)
        trees.append(model.set_params(n_jobs=n_jobs).fit(*data).tree_)
    return trees


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "n_classes"), OBJECTIVES)
def test_every_path_gives_one_tree(criterion, n_classes, weighted, has_missing, monkeypatch):
    rng = np.random.default_rng([len(criterion), n_classes, weighted, has_missing])
    X, signal = awkward_table(rng)
    if has_missing:
        X[rng.random(X.shape) < 0.1] = np.nan
    weights = rng.lognormal(size=N_ROWS) if weighted else None
    y = target(rng, signal, criterion, n_classes)
    first, *others = trees_by_path(monkeypatch, cart(criterion, max_depth=7), X, y, weights)
    assert first.node_count > 30
    for other in others:
        assert_same_tree(first, other)


@pytest.mark.parametrize(
    "limit",
    [
        {"min_samples_leaf": 700},
        {"min_weight_fraction_leaf": 0.02},
        {"monotonic_cst": [1, -1, 0, 1, 0, 0, -1, 1, 0, 0]},
        {"max_features": 3, "random_state": 0},
    ],
    ids=lambda limit: next(iter(limit)),
)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_a_cut_that_a_limit_forbids_sets_no_gain_to_beat(criterion, limit, monkeypatch):
    rng = np.random.default_rng(len(criterion))
    X, signal = awkward_table(rng, 15_000)
    X[rng.random(X.shape) < 0.05] = np.nan
    data = X, target(rng, signal, criterion, 2), np.full(len(X), 0.1)
    first, *others = trees_by_path(monkeypatch, cart(criterion, max_depth=6, **limit), *data)
    for other in others:
        assert_same_tree(first, other)


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("learner", [dtree.ID3Classifier, dtree.ObliqueTreeClassifier])
def test_other_learners_screen_too(learner, has_missing, monkeypatch):
    rng = np.random.default_rng(1)
    X, signal = awkward_table(rng, 12_000)
    X[:, 9] = rng.integers(4, size=len(X))
    y = target(rng, signal + 2 * (X[:, 9] == 2), "gini", 3)
    X[rng.random(len(X)) < 0.1 * has_missing, 9] = np.nan
    model = learner(max_depth=5, pruning=None, categorical_features=[9])
    first, *others = trees_by_path(monkeypatch, model, X[6:], y[6:])
    for other in others:
        assert_same_tree(first, other)


@pytest.mark.parametrize(("criterion", "n_classes"), OBJECTIVES)
def test_a_narrow_spike_inside_a_bin_is_found(criterion, n_classes, monkeypatch):
    # A run of low targets is followed by as many high ones, so the edges around them show little.
    X, y = np.arange(20_000.0)[:, None], np.arange(20_000) % max(n_classes, 2)
    for start in range(200, 260, 7):
        spiked = y.copy()
        spiked[start : start + 40] = 0
        spiked[start + 40 : start + 80] = 1
        model = cart(criterion, max_depth=1)
        first, *others = trees_by_path(monkeypatch, model, X, spiked + 1)
        assert start < first.threshold[0] < start + 90
        for other in others:
            assert_same_tree(first, other)


@pytest.mark.parametrize(("noise", "is_presorted"), [(0.3, False), (1e6, True)])
def test_only_a_root_of_noise_is_handed_over(noise, is_presorted, monkeypatch):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(600_000, 4)).astype(np.float32)
    calls, presort = [], local_frontier.presort
    monkeypatch.setattr(local_frontier, "presort", lambda *own: calls.append(presort(*own)))
    cart("gini", max_depth=4).fit(X, X[:, 0] + X[:, 1] * X[:, 2] > rng.normal(0, noise, len(X)))
    assert bool(calls) == is_presorted


def test_a_gain_that_no_real_cut_reaches_is_dropped(monkeypatch):
    # Rounding can make a forbidden cut seem legal. Wrong sums in one column stand in for that.
    rng = np.random.default_rng(4)
    X = rng.normal(size=(3000, 3))
    y, model = X[:, 0] / 2 + X[:, 1] + rng.normal(size=3000), cart("squared_error", max_depth=1)
    expected, fill = model.fit(X, y).tree_, pool.HistogramPool.fill

    def fill_wrongly(self, *arguments):
        fill(self, *arguments)
        self.histograms.array.reshape(-1, 4)[:200, 0] *= 4
        spoilt.append(self)

    spoilt = []
    force_path(monkeypatch, "screened")
    monkeypatch.setattr(pool.HistogramPool, "fill", fill_wrongly)
    assert_same_tree(model.fit(X, y).tree_, expected)
    assert spoilt


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_a_tight_bound_does_not_hide_the_first_of_two_tied_cuts(criterion):
    x, weights = np.arange(200.0), np.r_[np.ones(199), 1 + 1e-10]  # the second leads by a hair
    for size in range(10, 60):  # so that the cut falls at each place in a block of rows
        y = (x < size) | (x >= 200 - size)
        assert (
            cart(criterion, max_depth=1).fit(x[:, None], y, weights).tree_.threshold[0]
            == size - 0.5
        )


@pytest.mark.parametrize("path", ["presorted", "screened"])
def test_bounds_allow_for_a_mean_that_no_float_holds(path, monkeypatch):
    force_path(monkeypatch, path)
    rng = np.random.default_rng(5)
    X = rng.normal(size=(4000, 3))
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=4000), [-1, 0, 2])
    near, far = (cart("squared_error", max_depth=5).fit(X, y + at).tree_ for at in (0, 2.0**52))
    assert np.array_equal(near.threshold, far.threshold)


@pytest.mark.parametrize("n_classes", [3, 9, 16, 17])
def test_long_runs_of_one_class_are_counted(n_classes, monkeypatch):
    rng = np.random.default_rng(n_classes)
    X = rng.integers([4, 30], size=(6000, 2))
    y = np.where(X[:, 0] == 1, 0, (X[:, 1] + rng.integers(2, size=6000)) % n_classes)
    first, *others = trees_by_path(monkeypatch, cart("gini", max_depth=3), X, y)
    for other in others:
        assert_same_tree(first, other)


@pytest.mark.parametrize(("target", "weight"), [(1e9, 1), (1e10, 1), (1e16, 1), (100, 1e15)])
def test_huge_rows_leave_no_rounding_in_other_nodes(target, weight, monkeypatch):
    rng = np.random.default_rng(6)
    X, weights = rng.normal(size=(6000, 4)), rng.uniform(1, 2, 6000)
    y, is_huge = X[:, 1] * X[:, 2] + X[:, 3] + rng.normal(size=6000), X[:, 0] > 1.5
    y[is_huge], weights[is_huge] = target, weight
    first, *others = trees_by_path(monkeypatch, cart("squared_error", max_depth=5), X, y, weights)
    assert first.node_count > 20
    for other in others:
        assert_same_tree(first, other)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("path", ["histogram", "screened"])
def test_weights_far_apart_are_neither_merged_nor_subtracted(path, criterion, monkeypatch):
    rng = np.random.default_rng(7)
    X = rng.integers(6, size=(30_000, 3))
    y = (X.sum(axis=1) + rng.integers(6, size=len(X)) > 10).astype(int)
    weights = np.where(rng.random(len(X)) < 0.002, 1e14, 1) * rng.uniform(1, 2, len(X))
    trees = []
    for own in ("presorted", path):
        force_path(monkeypatch, own)
        trees.append(cart(criterion, max_depth=6).fit(X, y, weights).tree_)
    assert_same_tree(*trees, exact=False)


@pytest.mark.parametrize(("heaviest", "is_kept"), [(1e6, True), (1e8, False)])
def test_histograms_are_kept_only_if_the_weights_are_close(heaviest, is_kept, monkeypatch):
    X, fills, fill = np.random.default_rng(7).normal(size=(500, 2)), [], pool.HistogramPool.fill
    force_path(monkeypatch, "screened")
    monkeypatch.setattr(pool.HistogramPool, "fill", lambda *own: fills.append(fill(*own)))
    cart("squared_error", max_depth=2).fit(X, X[:, 0], np.r_[heaviest, np.ones(499)])
    assert bool(fills) == is_kept


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_threads_share_some_of_the_columns_that_survive(criterion, monkeypatch):
    rng = np.random.default_rng(10)
    x = rng.normal(size=6000)
    X = x[:, None] + rng.normal(0, 0.01, (6000, 8))  # so alike that the screen leaves them all
    y = x + rng.normal(size=6000) > 0
    monkeypatch.setattr(shared_search, "_MOST_CELLS", 0)
    first, *others = trees_by_path(monkeypatch, cart(criterion, max_depth=3), X, y)
    for other in others:
        assert_same_tree(first, other)


def test_a_root_is_handed_over_if_most_columns_survive_at_their_ends(monkeypatch):
    rng = np.random.default_rng(11)
    X, calls, presort = rng.normal(size=(60_000, 20)), [], local_frontier.presort
    monkeypatch.setattr(local_frontier, "presort", lambda *own: calls.append(presort(*own)))
    monkeypatch.setattr(local_frontier, "SCREEN_COST", 0)
    y = np.zeros(len(X))
    y[X.argmax(axis=0)] = 1
    cart("squared_error", max_depth=8).fit(X, y)
    assert len(calls) == 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_the_blocks_of_many_classes_hide_no_cut(criterion, weighted):
    rng, x = np.random.default_rng(12), np.arange(1500.0)[:, None]
    for n_classes in [3, 4, 7] * 15:
        y = rng.integers(n_classes, size=len(x))
        weights = rng.lognormal(size=len(x)) if weighted else np.ones(len(x))
        left = ((y[:, None] == np.arange(n_classes)) * weights[:, None]).cumsum(axis=0)
        sides = np.stack([left, left[-1] - left])[:, :-1]
        shares = np.maximum(sides / sides.sum(axis=2, keepdims=True), 1e-300)
        losses = (sides * (1 - shares if criterion == "gini" else -np.log(shares))).sum(axis=(0, 2))
        tree = cart(criterion, max_depth=1).fit(x, y, weights if weighted else None).tree_
        assert losses[int(tree.threshold[0])] == pytest.approx(losses.min(), rel=1e-12)


def test_one_heavy_row_hides_no_cut_of_many_classes():
    x = np.arange(30.0)[:, None]
    for seed in range(200):
        rng = np.random.default_rng(seed)
        y, weights = rng.integers(3, size=30), rng.random(30) + 0.1
        weights[rng.integers(30)] = 1e10
        rows = (y[:, None] == np.arange(3)) * weights[:, None]
        sides = np.stack([rows.cumsum(axis=0)[:-1], rows[::-1].cumsum(axis=0)[-2::-1]])
        losses = ((sides * np.roll(sides, 1, 2)).sum(axis=2) / sides.sum(axis=2)).sum(axis=0)
        threshold = cart("gini", max_depth=1).fit(x, y, weights).tree_.threshold[0]
        assert losses[int(threshold)] < losses.min() + 1e-3


def test_a_rough_entropy_does_not_decide_between_close_cuts():
    x = np.arange(400.0)
    for size in range(20, 120, 3):
        y = 1 * (x < size) + 2 * (x >= 400 - size)
        for lead, threshold in (1e-6, 399.5 - size), (-1e-6, size - 0.5):
            weights = np.r_[np.ones(399), 1 + lead]
            tree = cart("entropy", max_depth=1).fit(x[:, None], y, weights).tree_
            assert tree.threshold[0] == threshold


def test_a_column_with_fractional_instances_is_not_ruled_out(monkeypatch):
    # The second column gains 0.5 bits, but only 0.31 if its missing values all take one side.
    rng = np.random.default_rng(8)
    y = np.arange(4000) % 2
    X = rng.random((4000, 2)) + np.column_stack([y ^ (rng.random(4000) < 0.15), y])
    X[:2000, 1] = np.nan
    force_path(monkeypatch, "screened")
    assert dtree.ID3Classifier(max_depth=1).fit(X, y).tree_.feature[0] == 1


def test_weighted_siblings_with_different_classes_are_subtracted(monkeypatch):
    rng = np.random.default_rng(9)
    X, weights = rng.normal(size=(8000, 3)), rng.uniform(1, 2, 8000)
    y = np.digitize(X[:, 1] + X[:, 2] + rng.normal(size=8000), [0, 2]) + 3 * (X[:, 0] > 0.2)
    first, *others = trees_by_path(monkeypatch, cart("gini", max_depth=4), X, y, weights)
    for other in others:
        assert_same_tree(first, other)
