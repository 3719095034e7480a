"""Each lazy source gives the model and the answers of its collected frame."""

import time

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from sklearn.model_selection import GroupKFold, StratifiedKFold
from support.streams import SOURCES, assert_same_model, reader_of

import dtree
from dtree import DecisionTreeClassifier as Classifier
from dtree import DecisionTreeRegressor as Regressor
from dtree import sample
from dtree.pruning import CostComplexity
from dtree.stream import sources, storing

N_ROWS = 1500
FEATURES = ["x", "count", "town", "day", "a.b"]


def trips():
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=N_ROWS).astype(np.float32), np.arange(N_ROWS)
    towns = np.array(["Ayr", "Ely", "Rye", "Wem", None])[rng.integers(0, 3, N_ROWS) + rows // 500]
    count, hours = rng.integers(0, 9, N_ROWS), rng.integers(0, 900, N_ROWS)
    delay = x + (towns == "Rye") + count / 4 + hours / 500 + rng.normal(size=N_ROWS) / 2
    return pa.table(
        {
            "x": x,
            "late": np.where(delay > 2, "late", "early"),
            "count": pa.array(count, mask=(rows > 1200) & (count == 4)),
            "town": pa.array(towns, pa.string()),
            "day": np.datetime64("2024-01-01", "us") + hours * np.timedelta64(1, "h"),
            "a.b": rng.random(N_ROWS) < 0.5,
            "delay": delay,
            "weight": rng.integers(0, 3, N_ROWS),
            "driver": [f"d{number}" for number in rng.integers(0, 50, N_ROWS)],
        }
    )


TRIPS = trips()
FRAME = pl.from_arrow(TRIPS)


@pytest.fixture(autouse=True)
def short_batches(monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 0)
    monkeypatch.setattr(sources, "LEAST_BATCH_ROWS", 400)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trips")
    for start in range(0, N_ROWS, 500):
        part = TRIPS.drop_columns("delay").slice(start, 500)
        pq.write_table(part, folder / f"{start:04}.parquet", row_group_size=300)
    return folder


@pytest.mark.parametrize("library", SOURCES)
def test_a_source_is_its_collected_frame(library, folder):
    scan, collect = SOURCES[library]
    frame = collect(scan(folder))
    model, expected = Classifier(pruning="cv"), Classifier(pruning="cv")
    model.fit(scan(folder), "late", "weight", groups="driver")
    X = frame.select(FEATURES)
    expected.fit(X, frame["late"], frame["weight"], groups=frame["driver"])
    assert_same_model(model, expected)
    assert model.get_n_leaves() > 3
    for method in "predict", "predict_proba", "predict_log_proba", "apply":
        answers = getattr(model, method)(scan(folder))
        np.testing.assert_array_equal(answers, getattr(model, method)(X), strict=True)
    score = model.score(scan(folder), "late", "weight")
    assert score == model.score(X, frame["late"], frame["weight"])


MODELS = [
    (Classifier(max_bins=16, class_weight="balanced", pruning="reduced_error"), "late"),
    (Classifier(max_depth=3, class_weight={"late": 2}), "late"),
    (Classifier(max_depth=4, pruning=CostComplexity(cv=StratifiedKFold(3))), "late"),
    (Classifier(splitter="random", random_state=0, pruning="pre"), "late"),
    (Classifier(max_depth=4), ["late", "driver"]),
    (dtree.C45Classifier(), "late"),
    (dtree.ID3Classifier(pruning="reduced_error"), "late"),
    (dtree.ObliqueTreeClassifier(max_depth=3), "late"),
    (dtree.OptimizedTreeClassifier(max_depth=2), "late"),
    (dtree.LinearTreeRegressor(max_depth=2), "delay"),
    (Regressor(criterion="absolute_error", max_depth=3), "delay"),
    (Regressor(monotonic_cst={"x": 1}, max_depth=4, pruning="cv"), "delay"),
    (Regressor(max_depth=4), ["delay", "weight"]),
]


@pytest.mark.parametrize(("model", "y"), MODELS, ids=str)
def test_every_learner_and_pruner(model, y):
    frame = FRAME.select(*FEATURES, *([y] if isinstance(y, str) else y))
    expected = type(model)(**model.get_params(deep=False)).fit(FRAME[FEATURES], FRAME[y])
    assert_same_model(model.fit(frame.lazy(), y), expected)
    np.testing.assert_equal(model.predict(FRAME.lazy()), expected.predict(FRAME))
    if hasattr(model, "predict_proba"):
        np.testing.assert_equal(model.predict_proba(FRAME.lazy()), expected.predict_proba(FRAME))
    assert model.score(FRAME.lazy(), y) == expected.score(FRAME, FRAME[y])


def test_a_splitter_gets_the_groups():
    pruning, frame = CostComplexity(cv=GroupKFold(3)), FRAME.select(*FEATURES, "delay", "driver")
    model, expected = (
        Regressor(max_depth=4, pruning=pruning).fit(X, "delay", groups="driver")
        for X in (frame.lazy(), frame)
    )
    np.testing.assert_equal(model.pruning_path_, expected.pruning_path_)


def test_validation_rows_pruning_and_editing():
    X, y, w = FRAME[FEATURES], FRAME["late"], FRAME["weight"]
    training = FRAME.select(*FEATURES, "late").lazy()
    # Columns that the model lacks are never read, whatever they hold.
    held = FRAME[:600].lazy().with_columns(extra=pl.concat_list("x"))
    lazily = {"X_val": held, "y_val": "late", "sample_weight_val": "weight"}
    plainly = {"X_val": X[:600], "y_val": y[:600], "sample_weight_val": w[:600]}
    assert_same_model(
        Classifier(pruning="pre").fit(training, "late", **lazily),
        Classifier(pruning="pre").fit(X, y, **plainly),
    )
    model = Classifier(max_depth=5).fit(X, y)
    for own, expected in [
        (model.prune("reduced_error", **lazily), model.prune("reduced_error", **plainly)),
        (
            model.prune("cv", FRAME.lazy(), "late", groups="driver"),
            model.prune("cv", X, y, groups=FRAME["driver"]),
        ),
        (model.refit(held, "late", "weight"), model.refit(*plainly.values())),
        (model.split(1, training, "late", "town"), model.split(1, X, y, "town")),
    ]:
        assert_same_model(own, expected)


def test_the_figures_of_a_holdout():
    model = Regressor(max_depth=3).fit(FRAME[FEATURES], FRAME["delay"])
    expected = dtree.leaf_table(model, FRAME, FRAME["delay"], sample_weight=FRAME["weight"])
    for X in FRAME, FRAME.lazy():
        np.testing.assert_equal(
            dtree.leaf_table(model, X, "delay", sample_weight="weight"), expected
        )


def test_subsets_are_routed_in_blocks_with_the_same_result(monkeypatch):
    def models():
        weighted = Classifier(pruning="reduced_error", class_weight={"late": 0, "early": 1})
        yield weighted.fit(FRAME[FEATURES], FRAME["late"])
        yield Classifier(pruning="cv").fit(FRAME[FEATURES], FRAME["late"], FRAME["weight"])
        constrained = Regressor(monotonic_cst={"x": 1}, pruning="reduced_error")
        yield constrained.fit(FRAME[FEATURES], FRAME["delay"])

    expected = list(models())
    monkeypatch.setattr(sample, "BLOCK_CELLS", 500)
    for model, whole in zip(models(), expected, strict=True):
        assert_same_model(model, whole)


def test_files_with_their_own_dictionaries_and_a_hive_partition(tmp_path):
    table = TRIPS.select(["x", "town", "late", "weight"])
    ds.write_dataset(table, tmp_path, format="parquet", partitioning=["weight"])
    parquet = ds.ParquetFileFormat(dictionary_columns=["town", "late"])
    partitioning = ds.partitioning(pa.schema([("weight", pa.int8())]))
    dataset = ds.dataset(tmp_path, format=parquet, partitioning=partitioning)
    assert_same_model(
        Classifier().fit(dataset, "late"), Classifier().fit(dataset.to_table(), "late")
    )
    assert dataset.format.default_fragment_scan_options.pre_buffer


def test_a_relation_keeps_its_order_and_its_types():
    relation = duckdb.sql(
        "SELECT (i % 7 / 4)::DECIMAL(6, 2) AS price, i::HUGEINT AS i, i % 3 = 0 AS y, "
        "(['b', 'a'][i % 2 + 1])::ENUM('b', 'a') AS kind FROM range(9000) t(i) ORDER BY hash(i)"
    )
    table = relation.to_arrow_table()
    model = Classifier(max_depth=6).fit(relation, "y")
    assert_same_model(model, Classifier(max_depth=6).fit(table, "y"))
    np.testing.assert_array_equal(model.apply(relation), model.apply(table))


@pytest.mark.parametrize("how", ["left", "outer"])
def test_a_join_on_a_shared_key_keeps_its_columns_apart(how):
    left = duckdb.sql('SELECT i % 20 town, i AS "k""m" FROM range(900) t(i)').set_alias("a")
    right = duckdb.sql("SELECT i town, i % 2 late, i % 7 a FROM range(25) t(i)").set_alias("b")
    joined = left.join(right, "town", how)
    model = Regressor().fit(joined, "late")
    assert_same_model(model, Regressor().fit(joined.to_arrow_table(), "late"))
    # With a condition, both keys stay. The model needs neither.
    model = Regressor().fit(joined.project("a, late"), "late")
    both = left.join(right, "a.town = b.town", how)
    assert model.score(both, "late") == pytest.approx(model.score(both.to_arrow_table(), "late"))


def test_batches_must_have_the_columns_that_were_listed():
    stream = sources.Stream(("x", "late"), lambda positions, n_rows: [TRIPS.select(["late", "x"])])
    with pytest.raises(ValueError, match=r"lists the columns .'x', 'late'., but gave .'late'"):
        next(stream.batches([0, 1]))


def test_a_hive_partition_of_nulls(tmp_path):
    table = TRIPS.select(["x", "town", "late"])
    ds.write_dataset(
        table, tmp_path, format="parquet", partitioning=["town"], partitioning_flavor="hive"
    )
    dataset = ds.dataset(tmp_path, partitioning=ds.HivePartitioning.discover(infer_dictionary=True))
    model, whole = Classifier().fit(dataset, "late"), dataset.to_table()
    assert_same_model(model, Classifier().fit(whole, "late"))
    assert sorted(model.schema_.column(1).categories) == ["Ayr", "Ely", "Rye", "Wem"]
    assert model.score(table, "late") == 1


def test_a_pandas_index_is_no_feature(tmp_path):
    pd.DataFrame({"x": [1, 2, 3], "y": [0, 0, 1]}, [7, 3, 9]).to_parquet(tmp_path / "a.parquet")
    assert Classifier().fit(ds.dataset(tmp_path), "y").schema_.labels == ("x",)


def test_a_tree_of_one_leaf_counts_the_rows():
    model = Regressor().fit(FRAME.lazy().select("x", y=1.5), "y")
    np.testing.assert_array_equal(model.predict(FRAME.lazy()), np.full(N_ROWS, 1.5))
    assert model.score(FRAME.lazy().with_columns(y=1.5), "y") == 1


def test_verbose_shows_the_reading(capsys):
    Classifier(max_depth=1, verbose=True).fit(FRAME.lazy(), "late")
    assert "reading: 1.50k rows" in capsys.readouterr().err
    Classifier(max_depth=1).fit(FRAME.lazy(), "late")
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"y": "Late"}, "y names 'Late', but X has no columns of that name"),
        ({}, {"y": None}, "y must be the name of one of its columns"),
        ({}, {"y": np.zeros(N_ROWS)}, "y must be the name of one of its columns"),
        ({}, {"y": "late", "groups": [1, 2]}, "groups must be the name"),
        ({}, {"y": TRIPS.column_names}, r"0 feature\(s\)"),
        ({"categorical_features": ["late"]}, {"y": "late"}, "'late', which is no column of X"),
        ({"class_weight": "balance"}, {"y": "late"}, "class_weight must be"),
        ({"monotonic_cst": {"X": 1}}, {"y": "late"}, "monotonic_cst names 'X'"),
        ({"splitter": "random", "max_bins": 8}, {"y": "late"}, "takes no max_bins"),
        (
            {"pruning": "pre"},
            {"y": "late", "X_val": FRAME.lazy().drop("x"), "y_val": "late"},
            "validation set.*feature names should match",
        ),
        (
            {"pruning": "pre"},
            {"y": "late", "X_val": FRAME.lazy(), "y_val": "Late"},
            "validation set.*y names 'Late'",
        ),
    ],
)
def test_wrong_names_are_refused_before_any_row_is_read(settings, arguments, message):
    reader = reader_of(TRIPS.to_batches())
    with pytest.raises((TypeError, ValueError), match=message):
        Classifier(**settings).fit(reader, **arguments)
    assert reader.read_all().num_rows == N_ROWS


def test_calls_that_need_their_rows_in_memory_say_so():
    model = Classifier(max_depth=1).fit(FRAME[FEATURES], FRAME["late"])
    for call in model.decision_path, lambda X: dtree.explain(model, X):
        with pytest.raises(TypeError, match="Collect it into memory first"):
            call(FRAME.lazy().head(1))


def test_a_reader_that_was_begun_is_refused():
    def batches():
        yield from TRIPS.to_batches(300)[:1]
        raise OSError("the line is down")

    model, used = Classifier(max_depth=1), reader_of(TRIPS.to_batches())
    broken = pa.RecordBatchReader.from_batches(TRIPS.schema, batches())
    with pytest.raises(OSError, match="the line is down"):
        model.fit(broken, "late")
    model.fit(used, "late")
    for call in lambda: model.predict(used), lambda: model.fit(broken, "late"):
        with pytest.raises(ValueError, match="can be read only once"):
            call()


def test_a_data_set_is_not_read_ahead_of_a_slow_consumer(tmp_path):
    table = pa.table({"x": np.random.default_rng(0).random(1_000_000)})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=10_000, use_dictionary=False)
    before = pa.total_allocated_bytes()
    batches = sources.open_stream(ds.dataset(tmp_path)).batches([0])
    next(batches)
    time.sleep(0.5)
    assert pa.total_allocated_bytes() - before < table.nbytes / 4
    batches.close()


def test_an_interval_is_a_duration():
    query = (
        "SELECT CASE WHEN i % 9 > 0 THEN TIMESTAMP '2024-01-01' + to_minutes(7 * i) - "
        "TIMESTAMP '2024-01-03' END took, i // 300 y FROM range(900) t(i)"
    )
    model = Classifier().fit(duckdb.sql(query), "y")
    assert_same_model(model, Classifier().fit(duckdb.sql(query).df(), "y"))
    with pytest.raises(ValueError, match=r"'took' of X: an interval of months"):
        model.predict(duckdb.sql("SELECT INTERVAL 1 MONTH took"))


@pytest.mark.parametrize(("limit", "what"), [("MAX_ROWS", "rows"), ("MAX_CATEGORIES", "categ")])
def test_a_limit_stops_the_reading(limit, what, monkeypatch):
    monkeypatch.setattr(storing, limit, 500)
    table = pa.table({"id": [f"id{row}" for row in range(N_ROWS)], "y": TRIPS["late"]})
    reader = reader_of(table.to_batches(300))
    with pytest.raises(ValueError, match=f"600 {what}.* more than the limit"):
        Classifier().fit(reader, "y")
    assert reader.read_all().num_rows == 900
