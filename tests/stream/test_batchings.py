"""A column is read as that of the collected frame, however its rows fall into batches."""

import datetime as dt
import re
import warnings
from decimal import Decimal
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from support.streams import assert_same_model, reader_of

import dtree
from dtree.stream import sources, storing

N_ROWS = 900
DAY = dt.datetime(2024, 1, 1)
WORDS = ["oak", "elm", "", "Ünï", "ash", "yew", "fir"]


def late(value, usual):
    """Return a column's values with an odd one in place of the greatest."""
    return lambda k: value if k == 39 else usual(k)


# From a whole number below 40 to a value, and the value's type.
COLUMNS = {
    "float32": (lambda k: k / 7, pa.float32()),
    "float16": (lambda k: np.float16(k / 4), pa.float16()),
    "late fraction": (late(0.5, float), pa.float64()),
    "int8": (int, pa.int8()),
    "too wide for float32": (lambda k: 2**24 + k, pa.int32()),
    "too wide for float64": (late(2**60 + 1, lambda k: 2**60 - 1024 * k), pa.int64()),
    "uint64": (lambda k: 2**63 + 4096 * k, pa.uint64()),
    "boolean": (lambda k: k > 20, pa.bool_()),
    "nothing": (lambda k: None, pa.null()),
    "words": (lambda k: WORDS[k // 6], pa.string()),
    "views": (lambda k: WORDS[k // 6], pa.string_view()),
    "bytes": (lambda k: WORDS[k // 6].encode(), pa.binary()),
    "whole numbers as text": (str, pa.string()),
    "late decimal point": (late("7.5", str), pa.string()),
    "late placeholder": (late("?", str), pa.string()),
    "late word": (late("pending", lambda k: f"{k}.5"), pa.large_string()),
    "dates as text": (lambda k: str(DAY.date() + dt.timedelta(k)), pa.string()),
    "late time of day": (late("2024-05-01 10:30", lambda k: f"{2000 + k}-01-31"), pa.string()),
    "date": (lambda k: DAY.date() + dt.timedelta(k), pa.date32()),
    "zoned": (lambda k: DAY + dt.timedelta(hours=k), pa.timestamp("ms", "Europe/Oslo")),
    "nanoseconds that merge": (late(2**60 + 1, lambda k: 2**60 - 4096 * k), pa.timestamp("ns")),
    "time": (lambda k: dt.time(k // 2, k), pa.time64("us")),
    "duration": (lambda k: dt.timedelta(minutes=k), pa.duration("s")),
    "decimal": (lambda k: Decimal(k) / 10, pa.decimal128(9, 2)),
    "late long decimal": (
        late(Decimal("1e17") + 1, lambda k: Decimal(k) / 10),
        pa.decimal128(30, 2),
    ),
    "decimals that merge": (
        late(Decimal("0.100000000000000001"), lambda k: Decimal(k // 9) / 10),
        pa.decimal128(38, 18),
    ),
    "padded decimal": (lambda k: Decimal(k) / 10, pa.decimal128(38, 18)),
    "lists": (lambda k: [k], pa.list_(pa.int8())),
}
DICTIONARIES = ["words", "int8", "float32", "date", "zoned", "dates as text", "late long decimal"]
CASES = [(name, None) for name in COLUMNS]
CASES += [(name, ordered) for name in DICTIONARIES for ordered in (False, True)]


def random_batches(rng, name, ordered):
    """Return batches of a column x, with runs of nulls, and of labels and weights."""
    value_of, dtype = COLUMNS[name]
    keys = rng.integers(0, 40, N_ROWS)
    keys = np.sort(keys) if rng.random() < 0.5 else keys
    is_null = rng.random(N_ROWS) < rng.choice([0, 0.1])
    if rng.random() < 0.6:
        is_null[slice(*np.sort(rng.choice([0, 40, 400, 860, N_ROWS], 2)))] = True
    labels = (keys + rng.integers(0, 9, N_ROWS)) // 12
    weights = np.where((keys == 39) & (rng.random() < 0.5), 0.0, 1.0)
    cuts = [0, *np.sort(rng.choice([0, 1, 40, 300, 400, 700, 860, 899], 4)), N_ROWS]
    batches = []
    for rows in map(slice, *zip(*pairwise(cuts), strict=True)):
        own = zip(keys[rows].tolist(), is_null[rows], strict=True)
        values = [None if is_missing else value_of(key) for key, is_missing in own]
        column = pa.array(values, dtype)
        if ordered is not None:
            listed = [*keys[rows].tolist(), 3] if not ordered else sorted(keys[rows].tolist())
            listed = list(dict.fromkeys(map(value_of, listed)))
            codes = pa.array([None if v is None else listed.index(v) for v in values], pa.int8())
            column = pa.DictionaryArray.from_arrays(codes, pa.array(listed, dtype), ordered=ordered)
        batches.append(pa.record_batch({"x": column, "y": labels[rows], "w": weights[rows]}))
    return batches


def outcome(run, *arguments):
    """Return a call's result or the text of its refusal, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = run(*arguments)
        except (TypeError, ValueError) as error:
            result = f"{type(error).__name__}: {error}"
    return result, [str(warning.message) for warning in caught]


def compare(lazy, whole, marks):
    """Check fit, predict and score on a source against the frame."""

    def fit(X, y="y"):
        return dtree.DecisionTreeClassifier(categorical_features=marks).fit(X, y, "w")

    for target in "y", "x":
        marks = marks if target == "y" else None
        (model, _), (expected, _) = outcome(fit, lazy(), target), outcome(fit, whole, target)
        if isinstance(expected, str):
            # A pair that merges may be named in either order, and with other trailing zeros.
            assert len({re.sub(r"\S+ and \S+ are diff", "", own) for own in (model, expected)}) == 1
            continue
        assert_same_model(model, expected)
        for run in model.predict_proba, lambda X: model.score(X, target):  # noqa: B023
            np.testing.assert_equal(outcome(run, lazy()), outcome(run, whole))


@pytest.mark.parametrize(("name", "ordered"), CASES)
def test_arrow_batches(name, ordered, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 0)
    rng = np.random.default_rng(CASES.index((name, ordered)))
    for _ in range(6):
        monkeypatch.setattr(sources, "LEAST_BATCH_ROWS", rng.choice([0, 0, 500]))
        monkeypatch.setattr(storing, "MOST_FILES", rng.choice([1, 40]))
        batches = random_batches(rng, name, ordered)
        marks = ["x"] if rng.random() < 0.3 else None
        compare(lambda: reader_of(batches), pa.Table.from_batches(batches), marks)  # noqa: B023


POLARS_CASES = [(name, None) for name in COLUMNS] + [
    ("words", pl.Categorical),
    ("whole numbers as text", pl.Categorical),
    ("words", pl.Enum([*WORDS, "unused"])),
    ("too wide for float64", pl.Int128),
]


@pytest.mark.parametrize(("name", "dtype"), POLARS_CASES, ids=str)
def test_polars_batches(name, dtype, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 0)
    rng = np.random.default_rng(POLARS_CASES.index((name, dtype)))
    for n_rows in 37, 299, 430:
        monkeypatch.setattr(sources, "LEAST_BATCH_ROWS", n_rows)
        frame = pl.from_arrow(pa.Table.from_batches(random_batches(rng, name, None)))
        frame = frame.cast({"x": dtype}) if dtype else frame
        compare(frame.lazy, frame, ["x"] if rng.random() < 0.3 else None)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["new"] * 30 + ["oak"] * 30, None),
        (["new"] * 15 + ["old"] * 15, "none of its values was seen"),
        (["OAK"] * 30 + ["elm"] * 31, "some of its values are spelt otherwise"),
        (["elm"] * 29 + ["OAK"] * 30, "most of its values are spelt otherwise"),
    ],
)
def test_unseen_categories_are_judged_over_all_batches(values, message, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 0)
    monkeypatch.setattr(sources, "LEAST_BATCH_ROWS", 15 if "old" in values else 30)
    model = dtree.DecisionTreeClassifier().fit(pl.DataFrame({"x": ["oak", "elm"]}), [0, 1])
    frame = pl.DataFrame({"x": values})
    result, warned = outcome(model.predict, frame.lazy())
    np.testing.assert_equal((result, warned), outcome(model.predict, frame))
    assert message in f"{result}{warned}" if message else not warned
