"""Pruning through the estimators: every pairing, awkward trees, and the errors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from support.pruning_reference import assert_same_tree, mixed_data, sample_of

import dtree
from dtree import DecisionTreeClassifier, DecisionTreeRegressor
from dtree.pruning import CostComplexity, EntropyLoss, ErrorBased, PrePruning, ReducedError
from dtree.pruning.validation import node_sums
from dtree.sampling.splits import folds, hold_out

CLASSIFIERS = [
    DecisionTreeClassifier, dtree.ID3Classifier, dtree.C45Classifier, dtree.ObliqueTreeClassifier,
]  # fmt: skip
REGRESSORS = [DecisionTreeRegressor, dtree.ObliqueTreeRegressor]
FOR_ALL = ["pre", "reduced_error", "cv", CostComplexity(0.01)]
FOR_CLASSES = [*FOR_ALL, "error_based", ErrorBased(subtree_raising=False), EntropyLoss(6.0)]
PAIRINGS = [(learner, pruning) for learner in CLASSIFIERS for pruning in FOR_CLASSES] + [
    (learner, pruning) for learner in REGRESSORS for pruning in FOR_ALL
]
CART_PAIRINGS = [pair for pair in PAIRINGS if pair[0].__name__.startswith("Decision")]


def name_of(value):
    return getattr(value, "__name__", None) or str(value)


def data_for(learner, seed=0, n_rows=400, **options):
    return mixed_data(seed, n_rows, 0 if learner in REGRESSORS else 2, **options)


def assert_statistics_are_those_of_the_rows(model, X, y):
    tree, reached = model.tree_, model.decision_path(X).toarray().T
    counts = reached @ np.eye(2)[y]
    np.testing.assert_array_equal(tree.n_node_samples, counts.sum(axis=1))
    np.testing.assert_allclose(tree.value[:, 0], counts / counts.sum(axis=1, keepdims=True))
    measure = dtree.gini if type(model) is DecisionTreeClassifier else dtree.entropy
    np.testing.assert_allclose(tree.impurity, [measure([0, 1], c) for c in counts], atol=1e-12)


@pytest.mark.parametrize(("learner", "pruning"), PAIRINGS, ids=name_of)
def test_every_pairing_gives_a_smaller_useful_tree_on_every_run(learner, pruning):
    X, y = data_for(learner, gaps=0.03)
    model = learner(pruning=pruning).fit(X, y)
    assert 1 < model.get_n_leaves() < learner(pruning=None).fit(X, y).get_n_leaves()
    assert model.score(*data_for(learner, 1)) > (0.1 if learner in REGRESSORS else 0.6)
    assert_same_tree(clone(model).fit(X, y).tree_, pickle.loads(pickle.dumps(model)).tree_)
    assert hasattr(model, "pruning_path_") == (pruning == "cv")


@pytest.mark.parametrize(
    ("learner", "pruning"), [p for p in PAIRINGS if p[1] != "pre"], ids=name_of
)
def test_prune_equals_a_fit_and_leaves_the_model_alone(learner, pruning):
    (X, y), (X_val, y_val) = data_for(learner, gaps=0.03), data_for(learner, 1)
    validation = {"X_val": X_val, "y_val": y_val} if pruning == "reduced_error" else {}
    weights = np.arange(len(y)) % 3
    # Only a fit sweeps an oblique tree.
    settings = {"max_sweeps": 0} if hasattr(learner(), "max_sweeps") else {}
    model = learner(pruning=None, **settings).fit(X, y, weights)
    tree, pruned = model.tree_, model.prune(pruning, X, y, weights, **validation)
    assert (model.tree_, model.pruning, repr(pruned.pruning)) == (tree, None, repr(pruning))
    assert_same_tree(pruned.tree_, clone(pruned).fit(X, y, weights, **validation).tree_)


@pytest.mark.parametrize(("learner", "pruning"), CART_PAIRINGS, ids=name_of)
def test_sparse_input_a_repeated_output_and_tiny_weights_change_nothing(learner, pruning):
    X, y = data_for(learner)
    X = X[["a", "b"]].to_numpy().clip(-0.3) + 0.3
    tree = learner(pruning=pruning).fit(X, y).tree_
    assert tree.node_count > 1
    for rows in ((sparse.csr_array(X), y), (X, np.c_[y, y]), (X, y, np.full(len(y), 2.0**-30))):
        other = learner(pruning=pruning).fit(*rows).tree_
        np.testing.assert_array_equal(other.threshold, tree.threshold)
        np.testing.assert_allclose(other.value[:, -1], tree.value[:, 0])


@pytest.mark.parametrize("pruning", FOR_CLASSES, ids=name_of)
def test_class_weights_move_weight_between_cases_and_add_none(pruning):
    X, y = mixed_data(0, 400, 2)
    X = X[["a", "b"]]
    weighted = DecisionTreeClassifier(pruning=pruning).fit(X, y, (1 + 3 * y) / 4)
    model = DecisionTreeClassifier(pruning=pruning, class_weight={0: 64, 1: 256}).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), weighted.predict_proba(X))


def test_class_weights_apply_to_validation_rows():
    validation = {"X_val": [[0], [0], [0]], "y_val": [0, 1, 1]}
    X, y = [[0], *[[1]] * 9], [0, *[1] * 9]
    for class_weight, n_leaves in ((None, 1), ({0: 3}, 2)):
        model = DecisionTreeClassifier(pruning="reduced_error", class_weight=class_weight)
        assert model.fit(X, y, **validation).get_n_leaves() == n_leaves


@pytest.mark.parametrize("pruning", ["error_based", EntropyLoss(5.0)], ids=name_of)
def test_a_weight_counts_as_so_many_cases(pruning):
    X, y = mixed_data(0, 200, 2)
    X, repeats = X[["a", "b"]], np.arange(200) % 4
    rows = np.repeat(np.arange(200), repeats)
    weighted = DecisionTreeClassifier(pruning=pruning).fit(X, y, repeats)
    repeated = DecisionTreeClassifier(pruning=pruning).fit(X.iloc[rows], y[rows])
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))


@pytest.mark.parametrize(("learner", "pruning"), CART_PAIRINGS, ids=name_of)
def test_pruned_monotonic_trees_stay_monotonic(learner, pruning):
    X, y = data_for(learner, n_rows=1500)
    model = learner(pruning=pruning, monotonic_cst=[1, 0]).fit(X[["a", "b"]].to_numpy(), y)
    grid = np.dstack(np.meshgrid(*[np.linspace(-3, 3, 80)] * 2)).reshape(-1, 2)
    values = model.predict(grid) if learner in REGRESSORS else model.predict_proba(grid)[:, 1]
    steps = np.diff(values.reshape(80, 80), axis=1)
    assert steps.min() >= 0
    assert steps.max() > 0


@pytest.mark.parametrize("learner", [DecisionTreeClassifier, dtree.ObliqueTreeClassifier])
def test_raising_recounts_binary_trees(learner):
    X, y = mixed_data(3, 4000, 2, gaps=0.05)
    full = learner(pruning=None).fit(X, y)
    model = full.prune("error_based", X, y)
    unraised = full.prune(ErrorBased(subtree_raising=False)).tree_
    assert not np.array_equal(model.tree_.n_node_samples, unraised.n_node_samples)
    assert_statistics_are_those_of_the_rows(model, X, y)
    tree, reached = model.tree_, model.decision_path(X).toarray().T > 0
    for node in np.flatnonzero((tree.feature >= 0) & np.isfinite(tree.threshold)):
        values = X.iloc[reached[node], tree.feature[node]]
        assert tree.cut_low[node] == values[values <= tree.threshold[node]].max()
        assert tree.cut_high[node] == values[values > tree.threshold[node]].min()


@pytest.mark.parametrize(("seed", "n_levels"), [(228, 8), (158, 15), (201, 15)])
def test_raising_adds_no_leaf_below_the_least_weight(seed, n_levels):
    X, y = mixed_data(seed, 150, n_levels=n_levels)
    tree = dtree.C45Classifier(min_weight_fraction_leaf=0.01).fit(X, y).tree_
    assert tree.weighted_n_node_samples.min() >= 1.5


def test_every_pruner_copes_with_a_tree_of_depth_1199():
    X, y = np.arange(1200.0)[:, None], np.arange(1200) % 2
    model = DecisionTreeClassifier().fit(X, y, np.full(1200, 50))
    assert model.get_depth() == 1199
    for pruner in ("error_based", ErrorBased(subtree_raising=False), CostComplexity(1e-6)):
        assert model.prune(pruner, X, y, np.full(1200, 50)).get_depth() == 1199
    for pruner in (ReducedError(prune_ties=True), EntropyLoss(0.5)):
        assert model.prune(pruner, X_val=X, y_val=y).get_depth() == 1199
    assert (
        model.prune(CostComplexity(cv=2), X, y, np.full(1200, 50)).pruning_path_.leaves[0] == 1200
    )


def test_path_alphas_come_once_and_are_never_negative():
    model = DecisionTreeRegressor()
    path = model.cost_complexity_pruning_path([[0], [1], [2], [3]], [0, 2, 10, 12])
    assert (path.ccp_alphas.tolist(), path.impurities.tolist()) == ([0, 0.5, 25], [0, 1, 26])
    assert not hasattr(model, "tree_")
    X, y = [[0]] * 5 + [[1]] * 10, [0, 0, 1, 1, 1] * 3
    assert DecisionTreeClassifier().cost_complexity_pruning_path(X, y).ccp_alphas.tolist() == [0]
    sizes = [DecisionTreeClassifier(ccp_alpha=a).fit(X, y).get_n_leaves() for a in (0, 1e-300)]
    assert sizes == [2, 1]


def test_cv_keeps_two_risks_of_one_majority_class():
    X, y = [[0]] * 200 + [[1]] * 200, [1] * 10 + [0] * 190 + [1] * 80 + [0] * 120
    model = DecisionTreeClassifier(pruning="cv").fit(X, y)
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.05, 0.4])
    assert not hasattr(model.set_params(pruning=None).fit(X, y), "pruning_path_")


@pytest.mark.parametrize("pruning", ["pre", "reduced_error", "cv"])
def test_the_unit_and_origin_of_the_target_decide_nothing(pruning):
    X, y = mixed_data(0, 400, 0)
    y = (y * 64).round()
    trees = [
        DecisionTreeRegressor(pruning=pruning).fit(X, target).tree_
        for target in (y, y * 2.0**-100, y * 2.0**300, y + 1.7e9)
    ]
    for tree in trees[1:]:
        np.testing.assert_array_equal(tree.threshold, trees[0].threshold)
    for unit in (1e-200, 1e200):
        with pytest.raises(ValueError, match="Rescale y"):
            DecisionTreeRegressor(pruning=pruning).fit(X, y * unit)


@pytest.mark.parametrize(("learner", "pruning"), CART_PAIRINGS, ids=name_of)
def test_a_constant_target_gives_one_leaf(learner, pruning):
    assert learner(pruning=pruning).fit(np.eye(8), np.ones(8, int)).get_n_leaves() == 1


def test_rows_are_set_aside_by_stratum_and_by_seed():
    y = np.repeat([0, 1, 2, 3], [3, 1, 76, 20])
    sample = sample_of(DecisionTreeClassifier(), np.arange(100)[:, None], y)
    training, held = hold_out(sample, 0.25, 0)
    assert np.bincount(y[held.rows]).tolist() == [0, 0, 19, 5]
    assert sorted([*training.rows, *held.rows]) == list(range(100))
    assert hold_out(sample, 0.25, 1)[1].rows.tolist() != held.rows.tolist()
    parts = [held.rows for _, held in folds(sample, 4, 0)]
    assert sorted(np.concatenate(parts)) == list(range(100))
    assert [np.bincount(y[rows])[2:].tolist() for rows in parts] == [[19, 5]] * 4
    sample = sample_of(DecisionTreeRegressor(), np.zeros((200, 1)), np.arange(200.0))
    assert np.bincount(hold_out(sample, 0.25, 0)[1].rows // 20).tolist() == [5] * 10


@pytest.mark.parametrize("learner", [dtree.ID3Classifier, DecisionTreeRegressor])
def test_node_sums_add_up_over_parts_of_the_rows(learner):
    X, y = data_for(learner, gaps=0.1)
    model = learner(max_depth=4).fit(X, y)
    sample = sample_of(model, X, y, np.arange(1, 401))
    whole, *parts = (
        node_sums(rows, model.tree_, "squared_error" if learner in REGRESSORS else "brier")
        for rows in (sample, *hold_out(sample, 0.3, 0))
    )
    total = parts[0] + parts[1]
    np.testing.assert_allclose(total.amounts, whole.amounts)
    assert total.totals == whole.totals


def test_an_unknown_validation_label_is_always_wrong():
    model = DecisionTreeClassifier().fit([[0], [0], [1]], ["ash", "ash", "elm"])
    validation = {"X_val": [[1]] * 3, "y_val": ["oak", "oak", "ash"]}
    assert model.prune("reduced_error", **validation).get_n_leaves() == 1


def test_a_search_can_set_a_pruners_parameters():
    model = DecisionTreeClassifier(pruning=EntropyLoss(0.0))
    search = GridSearchCV(model, {"pruning__alpha": [8.0, 1e6]}, cv=2).fit(*mixed_data(0, 400, 2))
    assert (search.best_estimator_.pruning.alpha, model.pruning.alpha) == (8, 0)


X8, Y8 = pd.DataFrame({"a": range(8), "b": [0.5] * 8}), np.arange(8) // 4


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (DecisionTreeClassifier(pruning="post"), {}, "'pruning' parameter"),
        (DecisionTreeClassifier(pruning=ReducedError), {}, "an instance"),
        (DecisionTreeRegressor(pruning="error_based"), {}, "classifiers only"),
        (DecisionTreeRegressor(pruning=EntropyLoss(1)), {}, "classifiers only"),
        (DecisionTreeRegressor(pruning=CostComplexity(loss="brier")), {}, "suit a regressor"),
        (DecisionTreeRegressor(pruning=CostComplexity(loss="poisson")), {}, "needs criterion"),
        (DecisionTreeClassifier(pruning="cv", ccp_alpha=0.1), {}, "both set the complexity"),
        (DecisionTreeClassifier(pruning=EntropyLoss(-1)), {}, "'alpha'"),
        (DecisionTreeClassifier(pruning=CostComplexity(np.nan)), {}, "'alpha'"),
        (DecisionTreeClassifier(pruning=CostComplexity(cv=1)), {}, "'cv'"),
        (DecisionTreeClassifier(pruning=CostComplexity(cv=9)), {}, "Too few rows"),
        (DecisionTreeClassifier(pruning=ErrorBased(0.7)), {}, "'confidence'"),
        (DecisionTreeClassifier(pruning=PrePruning(validation_fraction=1)), {}, "fraction"),
        (DecisionTreeClassifier(pruning=PrePruning(validation_fraction=0.1)), {}, "Too few rows"),
        (DecisionTreeClassifier(pruning="pre"), {"y": np.arange(8)}, "Too few rows"),
        (DecisionTreeClassifier(), {"X_val": X8, "y_val": Y8}, "uses no validation"),
        (dtree.C45Classifier(), {"X_val": X8, "y_val": Y8}, "uses no validation"),
        (DecisionTreeClassifier(pruning="cv"), {"sample_weight_val": Y8}, "uses no validation"),
    ],
)
def test_fit_refuses(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X8, "y": Y8} | arguments)


@pytest.mark.parametrize(
    ("learner", "arguments", "message"),
    [
        (DecisionTreeClassifier, {"y_val": None}, "together"),
        (DecisionTreeClassifier, {"X_val": X8[["a"]]}, "(?s)validation set.*missing:\n- b"),
        (DecisionTreeClassifier, {"y_val": Y8[:5]}, "validation set.*5 rows"),
        (DecisionTreeClassifier, {"y_val": Y8 + 5}, "none of the labels"),
        (DecisionTreeClassifier, {"sample_weight_val": -Y8}, "validation set.*negative"),
        (DecisionTreeRegressor, {"y_val": np.c_[Y8, Y8]}, "2 outputs"),
    ],
)
def test_a_bad_validation_set_is_named(learner, arguments, message):
    with pytest.raises(ValueError, match=message):
        learner(pruning="pre").fit(X8, Y8, **{"X_val": X8, "y_val": Y8} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None,), "needs a pruner"),
        (("pre",), "while a tree grows"),
        (("reduced_error", X8, Y8), "needs X_val"),
        (("cv",), "grow its folds"),
        (("error_based",), "subtree_raising=False"),
        (("error_based", X8[:6], Y8[:6]), "grew on 8 rows"),
        (("cv", X8, Y8, Y8 + 1), "total weight"),
        (("error_based", X8, Y8 + 1), "other outputs or classes"),
        (("error_based", X8 + 10, Y8), "none of them reaches"),
    ],
)
def test_prune_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(X8, Y8).prune(*arguments)


def test_prune_needs_a_fitted_model():
    with pytest.raises(NotFittedError):
        DecisionTreeClassifier().prune(EntropyLoss(1))
