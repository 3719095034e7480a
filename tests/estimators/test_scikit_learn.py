"""The estimators inside scikit-learn, and the surface that its trees have."""

import inspect
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.tree
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingClassifier,
    BaggingRegressor,
)
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator
from support.every_learner import (
    CLASSIFIERS,
    ESTIMATORS,
    MULTIWAY,
    REGRESSORS,
    assert_same_tree,
    column,
    each,
    noisy_rows,
    unpruned,
)

import dtree

CART = [dtree.DecisionTreeClassifier, dtree.DecisionTreeRegressor]
X, y = noisy_rows(300)
NEW_X, NEW_Y = noisy_rows(300, seed=1)
WEIGHTS = np.random.default_rng(2).uniform(0.1, 3, len(y))


@pytest.fixture
def metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@each(
    [
        *ESTIMATORS,
        dtree.LinearTreeRegressor,
        dtree.OptimizedTreeClassifier,
        dtree.OptimizedTreeRegressor,
    ]
)
@pytest.mark.filterwarnings("ignore:.*does not inherit from")
def test_check_estimator(cls):
    results = check_estimator(cls(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_scikit_learn_is_not_needed():
    program = """
import sys
sys.modules["sklearn"] = None
import dtree
model = dtree.DecisionTreeClassifier()
try:
    model.predict([[0]])
except ValueError as error:
    print(type(error).__name__)
print(model.fit([[0], [1]], [0, 1]).score([[0], [1]], [0, 1]), model.decision_path([[0]]).nnz)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["NotFittedError", "1.0", "2"]


@each(CART)
def test_parameters_and_public_names_cover_scikit_learns(cls):
    theirs, ours = getattr(sklearn.tree, cls.__name__)().fit(X, y), cls().fit(X, y)
    defaults = theirs.get_params()
    defaults.pop("categorical_features", None)
    assert defaults.items() <= ours.get_params().items()
    for their, our in ((theirs, ours), (theirs.tree_, ours.tree_)):
        public = {name for name in dir(their) if name[0] != "_" and hasattr(their, name)}
        lacking = {name for name in public if not hasattr(our, name)}
        assert lacking <= {"compute_partial_dependence", "class_weight"}
    for name in ("fit", "predict", "apply", "decision_path", "score"):
        arguments = list(inspect.signature(getattr(theirs, name)).parameters)
        assert (
            list(inspect.signature(getattr(ours, name)).parameters)[: len(arguments)] == arguments
        )


@each(CART)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_tree_methods_agree_with_scikit_learns(cls, n_outputs):
    rows, new_rows = X.astype(np.float32), NEW_X.astype(np.float32)
    targets = np.c_[y, X[:, 2] > 0][:, :n_outputs]
    theirs, ours = (
        estimator(max_depth=3, min_samples_leaf=20).fit(rows, targets, WEIGHTS)
        for estimator in (getattr(sklearn.tree, cls.__name__), cls)
    )
    assert_allclose(ours.tree_.predict(new_rows), theirs.tree_.predict(new_rows))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    assert_array_equal(ours.tree_.apply(new_rows), ours.apply(new_rows))
    expected = theirs.decision_path(new_rows)
    for paths in (ours.decision_path(new_rows), ours.tree_.decision_path(new_rows)):
        assert (type(paths), paths.dtype) == (type(expected), expected.dtype)
        assert_array_equal(paths.indptr, expected.indptr)
        assert_array_equal(  # nodes are numbered differently
            ours.tree_.n_node_samples[paths.indices], theirs.tree_.n_node_samples[expected.indices]
        )


@each(ESTIMATORS)
def test_decision_paths_add_up_to_the_node_sizes(cls):
    model = unpruned(cls).fit(X, y)
    paths = model.decision_path(X)
    assert_array_equal(paths.toarray().sum(axis=0), model.tree_.n_node_samples)
    assert_array_equal(paths.indices[paths.indptr[1:] - 1], model.apply(X))
    assert (model.decision_path(sparse.csr_array(X)) != paths).nnz == 0
    assert cls().fit(X, y * 0).decision_path(X[:2]).toarray().tolist() == [[1], [1]]


@each(MULTIWAY)
def test_a_fractional_instance_passes_through_every_branch(cls):
    model = cls().fit(column(["ash", "elm", "oak"] * 4), [0, 1, 2] * 4)
    paths = model.decision_path([["elm"], [None]])
    assert paths.toarray().tolist() == [[1, 0, 1, 0], [1, 1, 1, 1]]


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="needs scikit-learn 1.9")
def test_decision_path_follows_the_sparse_interface_setting():
    with sklearn.config_context(sparse_interface="sparray"):
        assert type(CART[0]().fit(X, y).decision_path(X)) is sparse.csr_array


def test_fill_colors():
    model = CART[0]().fit([[0], [1]], [0, 1])
    dot = dtree.export_graphviz(model, filled=True, fill_colors=["red", (0, 0, 1)])
    assert re.findall('fillcolor="(.*)"', dot) == ["#ffffff", "#ff0000", "#0000ff"]
    boxes = dtree.plot_tree(model, filled=True, fill_colors=["r", "b"], ax=Figure().subplots())
    assert boxes[1].get_bbox_patch().get_facecolor() == (1, 0, 0, 1)
    with pytest.raises(ValueError, match="fill_colors has 1 elements"):
        dtree.export_graphviz(model, filled=True, fill_colors=["red"])


def test_split_kind():
    model = CART[0]().fit([["a", 0], ["a", 1], ["b", 0], ["b", 1]], [0, 0, 1, 2])
    assert model.tree_.split_kind.tolist() == [1, -1, 0, -1, -1]


def test_is_categorical():
    assert CART[0]().fit(X, y).is_categorical_ is None
    assert CART[0]().fit([[1, "a"], [2, "b"]], [0, 1]).is_categorical_.tolist() == [False, True]


def test_friedman_mse_is_squared_error():
    assert_same_tree(CART[1](criterion="friedman_mse").fit(X, WEIGHTS), CART[1]().fit(X, WEIGHTS))


def test_a_monotonic_cut_is_judged_by_the_medians_that_its_leaves_would_predict():
    # The left side's median is 5, though 0 would lose as little.
    for targets in ([0, 10, 4, 4], [10, 0, 4, 4], [6, 6, 0, 10]):
        model = CART[1](criterion="absolute_error", monotonic_cst=[1])
        assert model.fit(column([0, 0, 1, 1]), targets).get_n_leaves() == 1


@each(ESTIMATORS)
def test_pipeline_and_its_notebook_view(cls):
    pipeline = make_pipeline(StandardScaler(), cls(max_depth=3))
    assert cls.__name__ in estimator_html_repr(pipeline)
    scaled = StandardScaler().fit_transform(X)
    assert_same_tree(pipeline.fit(X, y)[-1], cls(max_depth=3).fit(scaled, y))
    assert f"{cls.__name__}(max_depth=3)" in pipeline._repr_mimebundle_()["text/html"]


@each(ESTIMATORS)
def test_grid_search_in_two_processes_on_a_raw_frame(cls):
    frame = pd.DataFrame({"x": X[:, 0], "sign": np.where(X[:, 1] > 0, "up", None)})
    search = GridSearchCV(cls(), {"max_depth": [1, 3]}, cv=3, n_jobs=2, error_score="raise")
    expected = [cross_val_score(cls(max_depth=depth), frame, y, cv=3).mean() for depth in (1, 3)]
    assert_allclose(search.fit(frame, y).cv_results_["mean_test_score"], expected)
    assert_same_tree(search.best_estimator_, cls(**search.best_params_).fit(frame, y))


@each(CLASSIFIERS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_classifier_ensembles_beat_their_member(cls, container):
    labels, new_labels = np.array(["no", "yes"])[[y, NEW_Y]]
    for ensemble, member in (
        (BaggingClassifier, unpruned(cls)),
        (AdaBoostClassifier, cls(max_depth=1)),
    ):
        model = ensemble(member, n_estimators=15, random_state=0).fit(container(X), labels)
        alone = member.fit(X, labels).score(NEW_X, new_labels)
        margin = 0.03 if "Oblique" in cls.__name__ else 0  # one oblique cut is the true boundary
        assert model.score(container(NEW_X), new_labels) > alone - margin


@each(REGRESSORS)
@pytest.mark.parametrize("ensemble", [BaggingRegressor, AdaBoostRegressor])
def test_regressor_ensembles_beat_their_member(cls, ensemble):
    member = unpruned(cls, max_depth=3)
    model = ensemble(member, n_estimators=15, random_state=0).fit(X, X.sum(axis=1))
    alone = member.fit(X, X.sum(axis=1)).score(NEW_X, NEW_X.sum(axis=1))
    assert model.score(NEW_X, NEW_X.sum(axis=1)) > alone


def test_boosting_gives_scikit_learns_model():
    theirs, ours = (
        AdaBoostClassifier(module.DecisionTreeClassifier(max_depth=1), n_estimators=20).fit(X, y)
        for module in (sklearn.tree, dtree)
    )
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@each(CLASSIFIERS)
def test_calibration_lowers_the_log_loss(cls):
    raw, calibrated = unpruned(cls), CalibratedClassifierCV(unpruned(cls), cv=3)
    raw_loss, calibrated_loss = (
        log_loss(NEW_Y, model.fit(X, y).predict_proba(NEW_X)) for model in (raw, calibrated)
    )
    assert calibrated_loss < raw_loss


@each(ESTIMATORS)
def test_feature_selection_and_partial_dependence(cls):
    assert RFE(cls(max_depth=3), n_features_to_select=2).fit(X, y).support_[:2].all()
    low, _, high = partial_dependence(cls().fit(X, y), X, [0], grid_resolution=3)["average"][0]
    assert high - low > 0.5


@each(ESTIMATORS)
@pytest.mark.usefixtures("metadata_routing")
def test_weights_are_routed(cls):
    model = cls(max_depth=3).set_fit_request(sample_weight="cost")
    model.set_score_request(sample_weight=True)
    train, test = np.arange(200), np.arange(200, 300)
    results = cross_validate(
        pickle.loads(pickle.dumps(clone(model))),
        X,
        y,
        cv=[(train, test)],
        params={"cost": WEIGHTS, "sample_weight": WEIGHTS[::-1]},
    )
    model.fit(X[train], y[train], WEIGHTS[train])
    assert results["test_score"][0] == model.score(X[test], y[test], WEIGHTS[::-1][test])
    assert model.get_metadata_routing().fit.requests["sample_weight"] == "cost"


@pytest.mark.usefixtures("metadata_routing")
def test_validation_rows_are_routed_through_a_pipeline():
    model = CART[0](pruning="reduced_error").set_fit_request(X_val=True, y_val=True)
    pipeline = Pipeline([("scale", StandardScaler()), ("tree", model)], transform_input=["X_val"])
    pipeline.fit(X, y, X_val=NEW_X, y_val=NEW_Y)
    scale = pipeline[0].transform
    assert_same_tree(pipeline[-1], clone(model).fit(scale(X), y, X_val=scale(NEW_X), y_val=NEW_Y))


def test_bad_requests():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        CART[0]().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(TypeError, match="fit takes no 'weight'"):
            CART[0]().set_fit_request(weight=True)
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(CART[0]()).fit(X, y, sample_weight=WEIGHTS)
