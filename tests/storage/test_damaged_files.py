"""Files are taken apart and put together here by docs/model-file.md, not by dtree's own code."""

import json
import pickle
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from support.shipping_cases import CART, case

import dtree

PREFIX = struct.Struct("<8sIIQII")
FUZZED = [
    "linear leaves",
    "mixed, shrunk",
    "mixed, ID3",
    "mixed, cross-validated",
    "oblique regressor",
    "two outputs, classifier",
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.dtree"


def take_apart(model, path):
    model.save(path)
    data = path.read_bytes()
    end = PREFIX.size + PREFIX.unpack_from(data)[2]
    return json.loads(data[PREFIX.size : end]), bytearray(data[end:])


def rewrite(path, data):
    path.unlink(missing_ok=True)  # some file systems flush a file that is overwritten, slowly
    path.write_bytes(data)


def put_together(path, header, body):
    """Write a file whose sizes and checksums are right, whatever it holds."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    sums = zlib.crc32(text), zlib.crc32(body)
    rewrite(path, PREFIX.pack(b"\x89DTREE\r\n", 2, len(text), len(body), *sums) + text + body)


def array_in(body, entry):
    entry = entry["$array"]
    return np.frombuffer(body, entry["stored"], np.prod(entry["shape"]), entry["offset"])


def test_the_documented_layout(path):
    model, X = case("depth 1,199, CART")
    header, body = take_apart(model, path)
    for name, array in model.tree_.arrays().items():
        np.testing.assert_array_equal(array_in(body, header["fitted"]["tree"][name]), array.ravel())
    put_together(path, header, body)
    np.testing.assert_array_equal(dtree.load(path).predict(X), model.predict(X))


def test_every_truncation_and_every_altered_byte_is_refused(path):
    case("only gaps tell")[0].save(path)
    data = path.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]):
            rewrite(path, damaged)
            with pytest.raises(ValueError, match=r"is damaged|not a dtree model|newer dtree"):
                dtree.load(path)


def test_the_message_names_the_cause(path):
    model, _ = case("mixed, CART")
    model.save(path)
    data = path.read_bytes()
    for message, damaged in {
        "truncated, with 500 of": data[:500],
        "are declared": data + b"\0",
        "truncated, with .* of 18,446": data[:16] + b"\xff" * 8 + data[24:],
        "checksum": data[:-1] + b"\x55",
        "format version 3, but this dtree reads up to version 2": data[:8] + b"\3" + data[9:],
        "not a dtree model file": pickle.dumps(model),
    }.items():
        rewrite(path, damaged)
        with pytest.raises(ValueError, match=f"model.dtree.*{message}"):
            dtree.load(path)


@pytest.mark.parametrize(
    ("name", "array", "at", "value", "message"),
    [
        ("mixed, CART", "n_children", 0, 0, "links are broken"),
        ("mixed, CART", "n_children", -1, 2, "links are broken"),
        ("mixed, CART", "feature", 0, 7, "out of range"),
        ("mixed, CART", "feature", -1, 0, "a leaf tests"),
        ("mixed, CART", "missing_branch", 0, 2, "out of range"),
        ("mixed, CART", "missing_branch", 0, -1, "at every test"),
        ("mixed, CART", "n_levels", -1, 1, "does not add up"),
        ("mixed, CART", "level_codes", -1, 7, "a category that its column lacks"),
        ("mixed, CART", "level_codes", 1, 0, "ascending"),
        ("mixed, CART", "level_branches", 0, 2, "out of range"),
        ("mixed, CART", "value", 0, 2, "class share"),
        ("mixed, CART", "weighted_n_node_samples", 3, np.nan, "weight"),
        ("mixed, CART", "n_node_samples", 3, -1, "negative"),
        ("mixed, ID3", "weighted_n_node_samples", 1, 0, "sum to 1"),
        ("mixed, regressor", "value", 5, np.inf, "not finite"),
        ("only gaps tell", "threshold", 0, np.nan, "threshold"),
        ("oblique regressor", "term_features", 0, 4, "categorical or blank"),
        ("oblique regressor", "term_features", 0, -1, "out of range"),
        ("oblique regressor", "term_fills", 0, np.nan, "not finite"),
    ],
)
def test_a_wrong_tree_with_a_right_checksum(path, name, array, at, value, message):
    header, body = take_apart(case(name)[0], path)
    array_in(body, header["fitted"]["tree"][array])[at] = value
    put_together(path, header, body)
    with pytest.raises(ValueError, match=f"is damaged: .*{message}"):
        dtree.load(path)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("estimator", "export_sql", "no estimator"),
        ("estimator", "ID3Classifier", "no attribute"),
        ("attributes/predict", 1, "no attribute"),
        ("attributes/n_jobs", "many", "n_jobs"),
        ("attributes/pruning", {"$pruner": ["os.getcwd", {}]}, "no pruner"),
        ("attributes/pruning", {"$pickle": ""}, "unknown"),
        ("fitted/criterion", "ginni", "criterion is unknown"),
        ("fitted/case_weight", 0, "weight of a case"),
        ("fitted/monotonic", "no", "no boolean"),
        ("fitted/classes", None, "belong to no array"),
        ("fitted/classes/0/labels", {"$objects": [1, 0, 2]}, "out of its place"),
        ("fitted/classes/0/labels/$array/dtype", "|O", "type is unknown"),
        ("fitted/schema/n_columns", 2**40, "number of columns"),
        ("fitted/schema/labels", {"$tuple": ["a"] * 7}, "name of their own"),
        ("fitted/schema/typed/1/levels", {"$tuple": ["a", 1]}, "mixed"),
        ("fitted/schema/typed/1/levels", {"$tuple": ["a"] * 7}, "twice"),
        ("fitted/schema/typed/1/index", 7, "does not exist"),
        ("fitted/tree/value/$array/shape", [2**40, 2**40, 3], "out of its place"),
        ("fitted/tree/feature/$array/offset", 0, "out of its place"),
    ],
)
def test_a_wrong_header_with_a_right_checksum(path, place, value, message):
    header, body = take_apart(case("mixed, CART")[0], path)
    *outer, last = place.split("/")
    entry = header
    for key in outer:
        entry = entry[int(key) if key.isdigit() else key]
    entry[last] = value
    put_together(path, header, body)
    with pytest.raises(ValueError, match=f"is damaged: .*{message}"):
        dtree.load(path)


def test_a_generator_that_would_read_outside_its_buffer(path):
    header, body = take_apart(CART(random_state=np.random.RandomState(0)), path)
    header["attributes"]["random_state"]["$random_state"]["state"]["pos"] = 10**8
    put_together(path, header, body)
    with pytest.raises(ValueError, match="position is out of range"):
        dtree.load(path)


@pytest.mark.parametrize("text", [b"[" * 200_000, b"9" * 200_000, b"", b"[]", b"\xff"], ids=len)
def test_a_header_that_is_no_model(path, text):
    put_together(path, text, b"")
    with pytest.raises(ValueError, match="is damaged"):
        dtree.load(path)


def places_in(header):
    waiting = [header]
    while waiting:
        entry = waiting.pop()
        for key in entry if isinstance(entry, dict) else range(len(entry)):
            yield entry, key
            if isinstance(entry[key], dict | list):
                waiting.append(entry[key])


def is_usable(path, X):
    """Load a file and use the model. Only a ValueError may come of it, and only from loading."""
    try:
        model = dtree.load(path)
    except ValueError:
        return False
    with suppress(ValueError, TypeError):  # the columns may now be others
        assert len(model.predict(X)) == len(X)
    if model.__sklearn_is_fitted__():
        assert model.get_depth() < model.tree_.node_count
    return True


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("name", FUZZED)
def test_fuzzed_headers(name, path):
    model, X = case(name)
    header, body = take_apart(model, path)
    rng, places, X = np.random.default_rng(0), list(places_in(header)), X.slice(0, 20)
    odd = [
        None,
        True,
        -1,
        0,
        1,
        3,
        2**31,
        2**70,
        0.5,
        np.nan,
        "",
        "<f8",
        "<U2",
        "date",
        [],
        [0],
        {},
    ]
    outcomes = set()
    for _ in range(400):
        (entry, key), (other, other_key) = (places[at] for at in rng.integers(len(places), size=2))
        original, borrowed = entry[key], json.loads(json.dumps(other[other_key]))
        entry[key] = odd[rng.integers(len(odd))] if rng.random() < 0.7 else borrowed
        put_together(path, header, body)
        outcomes.add(is_usable(path, X))
        entry[key] = original
    assert outcomes == {True, False}


@pytest.mark.parametrize("name", FUZZED)
def test_fuzzed_arrays(name, path):
    model, X = case(name)
    header, body = take_apart(model, path)
    rng, X, outcomes = np.random.default_rng(1), X.slice(0, 20), set()
    for _ in range(300):
        damaged = np.frombuffer(body, np.uint8).copy()
        at = rng.integers(len(body), size=rng.integers(1, 3)) & rng.choice([~0, ~7])
        damaged[at] = rng.choice([0, 1, 2, 3, 0x7F, 0x80, 0xFF], len(at))
        put_together(path, header, damaged.tobytes())
        outcomes.add(is_usable(path, X))
    assert outcomes == {True, False}
