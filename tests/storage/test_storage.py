import copy
import datetime as dt
import gzip
import io
import itertools
import os
import pickle
import resource
import stat
from decimal import Decimal
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from saved_models.write import FOLDER, expected_answers, rows
from sklearn.base import clone
from support.shipping_cases import C45, CART, CASES, ID3, REGRESSOR, case, mixed

import dtree
from dtree import pruning
from dtree.model import fitted_model


class Subclass(CART):
    def __init__(self, note=None, max_depth=None):
        super().__init__(max_depth=max_depth)
        self.note = note


class OwnPruner(pruning.ErrorBased):
    pass


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(model):
        model.save(tmp_path / "model.dtree")
        return dtree.load(str(tmp_path / "model.dtree"))

    return save_and_load


def assert_same_model(twin, model, X):
    assert type(twin) is type(model)
    assert repr(twin) == repr(model)
    assert vars(twin).keys() == vars(model).keys()
    assert repr(twin.schema_) == repr(model.schema_)  # which tells 1 from True
    assert repr(fitted_model(twin).classes) == repr(fitted_model(model).classes)
    for name, array in model.tree_.arrays().items():
        np.testing.assert_array_equal(getattr(twin.tree_, name), array, strict=True)
        assert getattr(twin.tree_, name).tobytes() == array.tobytes()
    np.testing.assert_array_equal(twin.predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize("name", CASES)
def test_round_trip(name, reloaded):
    model, X = case(name)
    assert_same_model(reloaded(model), model, X)
    assert_same_model(pickle.loads(pickle.dumps(model)), model, X)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (CART, {"max_bins": 4, "class_weight": "balanced"}),
        (CART, {"splitter": "random", "random_state": 0, "max_leaf_nodes": 9}),
        (REGRESSOR, {"criterion": "absolute_error", "pruning": "reduced_error"}),
        (REGRESSOR, {"criterion": "poisson", "pruning": "cv"}),
        (ID3, {"pruning": "error_based", "class_weight": {0: 1e-25}}),
        (ID3, {"pruning": pruning.EntropyLoss(0.5), "max_bins": 8}),
        (C45, {"pruning": pruning.PrePruning(validation_fraction=0.4)}),
        (dtree.ObliqueTreeClassifier, {"pruning": "error_based"}),
        (dtree.ObliqueTreeRegressor, {}),
    ],
)
def test_the_checks_pass_whatever_grew_the_tree(learner, options, reloaded):
    model, X = mixed(learner, **options)
    assert_same_model(reloaded(model), model, X)


@pytest.mark.parametrize(
    "values",
    [
        [-(10**400), 10**5000],
        ["\ud83c", "\ud83c\udf33", "\U0001f333", "a\0"],
        [dt.timedelta(days=-99_999, microseconds=1), dt.timedelta(0)],
        [Decimal(10**30 + 1), Decimal(2)],
    ],
    ids=["integers", "surrogates", "durations", "decimals"],
)
def test_odd_levels_stay_exact(values, reloaded):
    X = np.array(values, object)[:, None]
    model = reloaded(ID3(categorical_features=[0]).fit(X, range(len(X))))
    assert model.predict(X).tolist() == list(range(len(X)))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["青", "b"], ">U9"),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([1, 2], np.float16),
        np.array([1, 2**70 + 1], object),
        np.array([Decimal(10**30 + 1), Decimal(2)]),
        np.array(["2024-01", "1950-02"], "M8[M]"),
        np.array([1000, 2000], "M8[ns]"),
        np.array([b"a", b"b"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_kind(labels, reloaded):
    model = CART().fit([[0], [1]], labels)
    twin = reloaded(model)
    assert twin.predict([[0], [1]]).tolist() == model.predict([[0], [1]]).tolist()
    assert twin.classes_.dtype == model.classes_.dtype.newbyteorder("=")


def test_parameters_need_no_pickle(reloaded):
    parameters = {
        "class_weight": [{np.int64(0): 2.5, "$date": 1, dt.date(2024, 1, 1): 1}, {"a": 1}],
        "monotonic_cst": np.array([1, 0, -1], np.int8),
        "max_depth": np.uint8(3),
        "categorical_features": ("a", "b"),
        "pruning": pruning.CostComplexity(np.float32(0.1), one_se=True),
    }
    twin = reloaded(CART(**parameters))
    assert not twin.__sklearn_is_fitted__()
    assert {name: repr(getattr(twin, name)) for name in parameters} == {
        name: repr(value) for name, value in parameters.items()
    }
    for names in (pd.Index(["a"]), {"a"}, {"a": 1}.keys(), np.array(["a"])):
        assert list(reloaded(CART(categorical_features=names)).categorical_features) == ["a"]


@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.Generator])
def test_a_random_generator_goes_on_where_it_was(kind, bits, reloaded):
    source = kind(getattr(np.random, bits)(5))
    source.normal()
    twin = reloaded(CART(random_state=source)).random_state
    assert type(twin) is kind
    assert twin.normal(size=3).tolist() == source.normal(size=3).tolist()


def test_the_pruning_path_is_kept(reloaded):
    model, _ = case("mixed, cross-validated")
    path = reloaded(model).pruning_path_
    assert type(path) is type(model.pruning_path_)
    np.testing.assert_equal(tuple(path), tuple(model.pruning_path_))


def test_a_loaded_model_can_be_pruned_and_refitted(reloaded):
    model, X = case("mixed, CART")
    twin, pruner = reloaded(model), pruning.CostComplexity(0.01)
    assert_same_model(twin.prune(pruner), model.prune(pruner), X)
    assert twin.fit(X, np.zeros(len(X))).get_n_leaves() == 1


def test_pickles_and_copies_keep_subclasses_and_all_attributes(tmp_path):
    X, y = np.arange(300.0)[:, None], np.arange(300) % 2
    with sklearn.config_context(enable_metadata_routing=True):
        model = Subclass(Path("notes"), 200).set_fit_request(sample_weight="w")
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()
    model.fit(X, y).extra_ = range(3)
    joblib.dump(model, tmp_path / "model.joblib")
    mapped = joblib.load(tmp_path / "model.joblib", mmap_mode="r")
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), copy.copy(model), mapped):
        assert_same_model(twin, model, X)
        assert twin.extra_ == range(3)
        assert twin.get_metadata_routing().fit.requests["sample_weight"] == "w"
    assert clone(mapped).get_metadata_routing().fit.requests["sample_weight"] == "w"


def test_a_pickle_names_no_inner_class():
    assert pickle.dumps(case("mixed, CART")[0]).count(b"dtree.") == 1


def test_a_pickle_is_checked_like_a_file():
    state = case("mixed, CART")[0].__getstate__()
    with pytest.raises(ValueError, match=r"format version 99.*newer"):
        CART().__setstate__(state | {"version": 99})
    state["fitted"]["tree"]["feature"] = state["fitted"]["tree"]["feature"] + 7
    with pytest.raises(ValueError, match="pickled DecisionTreeClassifier is damaged"):
        CART().__setstate__(state)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (Subclass(), TypeError, "subclass Subclass. Pickle it"),
        (CART(pruning=OwnPruner()), TypeError, "Cannot save 'pruning'.*OwnPruner"),
        (CART(class_weight=print), TypeError, "Cannot save 'class_weight'"),
        (CART(max_depth=-1), ValueError, "'max_depth' parameter"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(model, error, message, tmp_path):
    with pytest.raises(error, match=message):
        model.save(tmp_path / "model.dtree")
    assert not os.listdir(tmp_path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.dtree"
    case("only gaps tell")[0].save(path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    larger, _ = case("depth 1,199, CART")
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*model\.dtree"):
            larger.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert os.listdir(tmp_path) == ["model.dtree"]


def test_saving_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "model.dtree", tmp_path / "latest"
    CART().save(path)
    path.chmod(0o600)
    link.symlink_to(path)
    ID3().save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert type(dtree.load(path)) is ID3
    with pytest.raises(ValueError, match="not a regular file"):
        CART().save(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"absent/model\.dtree"):
        CART().save(tmp_path / "absent" / "model.dtree")


def test_the_same_model_gives_the_same_bytes(tmp_path, reloaded):
    model, _ = case("mixed, C4.5")
    reloaded(model).save(tmp_path / "again.dtree")
    assert (tmp_path / "again.dtree").read_bytes() == (tmp_path / "model.dtree").read_bytes()


@pytest.mark.parametrize(
    ("version", "learner"),
    [
        (version, name)
        for version in ("version-1", "version-2")
        for name in expected_answers(FOLDER / version)
    ],
)
def test_saved_files_predict_as_they_did(learner, version):
    model = dtree.load(FOLDER / version / f"{learner}.dtree")
    assert type(model) is getattr(dtree, learner)
    expected = expected_answers(FOLDER / version)[learner]
    assert len(set(expected["predict"])) > 2
    for method, answers in expected.items():
        assert getattr(model, method)(rows()).tolist() == answers


class Trickle(io.RawIOBase):
    """A stream that cannot seek and moves a few bytes a call, as a pipe may."""

    def __init__(self):
        self.data = bytearray()

    def write(self, block):
        self.data += bytes(block[:13])
        return min(len(block), 13)

    def read(self, size):
        taken = bytes(self.data[: min(size, 13)])
        del self.data[: len(taken)]
        return taken


def test_open_files_hold_the_same_bytes_and_may_hold_several_models(tmp_path):
    (model, X), stream, path = case("mixed, CART"), Trickle(), tmp_path / "model.dtree"
    model.save(path)
    model.save(stream)
    assert stream.data == path.read_bytes()
    with gzip.open(path, "wb") as file:
        model.save(file)
        dtree.ID3Classifier().save(file)
    with gzip.open(path) as file:
        for source in (stream, file):
            np.testing.assert_array_equal(dtree.load(source).predict(X), model.predict(X))
        assert repr(dtree.load(file)) == "ID3Classifier()"
    model.save(stream)
    with pytest.raises(ValueError, match="truncated"):
        dtree.load(io.BytesIO(stream.data[:-9]))
    for call, wrong in itertools.product((dtree.load, model.save), (io.StringIO(), None, 3)):
        with pytest.raises(TypeError, match="binary mode"):
            call(wrong)


def test_a_weighted_model_of_format_1_says_that_it_lacks_observed_counts(tmp_path):
    folder = Path(__file__).parents[1] / "saved_models" / "version-1"
    for name, lacks in (("DecisionTreeClassifier", True), ("C45Classifier", False)):
        dtree.load(folder / f"{name}.dtree").save(tmp_path / "again.dtree")
        model = dtree.load(tmp_path / "again.dtree").prune(dtree.pruning.EntropyLoss(5))
        assert fitted_model(model).lacks_observed == lacks


def test_a_pickle_from_before_a_parameter_existed_takes_its_default():
    state = dtree.DecisionTreeClassifier().__getstate__()
    del state["attributes"]["category_correction"]
    model = object.__new__(dtree.DecisionTreeClassifier)
    model.__setstate__(state)
    assert model.get_params() == dtree.DecisionTreeClassifier().get_params()
