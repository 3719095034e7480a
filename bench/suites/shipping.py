"""Saving, loading and shipping a tree of about 100,000 leaves, and running exported SQL."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dtree
from bench import RELEASE, Contender, Job, options, scaled
from bench.data import synthetic

# Learner, rows and classes. A regressor has a leaf for each row, so its fit is the shortest.
TREES = {
    "classifier": (dtree.DecisionTreeClassifier, 1_000_000, 2),
    "regressor": (dtree.DecisionTreeRegressor, 100_000, None),
    "ID3": (dtree.ID3Classifier, 1_000_000, 2),
}
EXPORTS = {
    "export_sql": lambda model: dtree.export_sql(model, "duckdb").encode(),
    "export_code": lambda model: dtree.export_code(model, "c").encode(),
    "export_onnx": lambda model: dtree.export_onnx(model).SerializeToString(),
    "to_sklearn": lambda model: dtree.to_sklearn(model).tree_.__getstate__()["nodes"].data,
}


class Fitted(NamedTuple):
    model: Any
    X: np.ndarray
    y: np.ndarray


@cache
def fitted(name: str, divisor: int = 1) -> Fitted:
    learner, n_rows, n_classes = TREES[name]
    data = synthetic(n_rows // divisor, 28, n_classes)
    return Fitted(learner().fit(data.X, data.y), data.X, data.y)


def write_and_sync(path: Path, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)
        os.fsync(file.fileno())


def storage_jobs(name: str, path: Path) -> Iterator[Job]:
    def saved(data: Fitted) -> Path:
        data.model.save(path)
        return path

    def figures(_: Any, data: Fitted) -> dict[str, float]:
        return {"leaves": data.model.get_n_leaves(), "MB": path.stat().st_size / 1e6}

    data, tenth = partial(fitted, name), {"dtree fit": 10}
    fit = {"dtree fit": lambda data: type(data.model)().fit(data.X, data.y)}
    saving = {
        "dtree save": saved,
        "write and fsync": Contender(
            partial(write_and_sync, path), lambda data: saved(data).read_bytes()
        ),
        "dtree pickle": lambda data: pickle.dumps(data.model),
    }
    loading = {
        "dtree load": Contender(dtree.load, saved),
        "read": Contender(Path.read_bytes, saved),
        "dtree unpickle": Contender(pickle.loads, lambda data: pickle.dumps(data.model)),
    }
    yield Job(f"save, {name}", data, saving | fit, tenth, figures)
    yield Job(f"load, {name}", data, loading | fit, tenth, figures)


def growth_job(export: str, name: str) -> Job:
    """Export a tree, and one a tenth its size: linear growth keeps the ratios alike."""

    def figures(result: tuple[Any, Any], _: Any) -> dict[str, float]:
        return {"leaves": result[0].get_n_leaves(), "MB": memoryview(result[1]).nbytes / 1e6}

    def contender(divisor: int) -> Contender:
        return Contender(
            lambda model: (model, EXPORTS[export](model)), lambda _: fitted(name, divisor).model
        )

    sizes = {"dtree, a tenth of the rows": contender(10), "dtree": contender(1)}
    return Job(f"{export}, {name}", lambda: None, sizes, figures=figures)


def plain_case(model: Any, node: int = 0) -> str:
    """Write the nested CASE that a person would: right only where nothing is missing."""
    tree = model.tree_
    if not tree.n_children[node]:
        return str(tree.value[node, 0].argmax())
    left, right = (plain_case(model, tree.first_child[node] + side) for side in (0, 1))
    test = f"feature_{tree.feature[node]} <= {tree.boundary[node]:.17e}"
    return f"CASE WHEN {test} THEN {left} ELSE {right} END"


def duckdb_job(dtype: type) -> Job:
    """Score a table with a tree of depth 10, planning included."""

    def data() -> tuple[Any, Any]:
        import duckdb
        import pyarrow as pa

        rows, database = synthetic(scaled(1_000_000), 28, 2), duckdb.connect()
        model = dtree.DecisionTreeClassifier(max_depth=10).fit(rows.X, rows.y)
        names = [f"feature_{at}" for at in range(rows.X.shape[1])]
        database.register("given", pa.table(list(rows.X.T.astype(dtype)), names))
        database.execute(f"SET threads = {options.threads}; CREATE TABLE t AS FROM given")
        return database, model

    def contender(write: Callable[[Any], str]) -> Contender:
        return Contender(
            lambda ready: ready[0].execute(ready[1]).fetchone()[0],
            lambda data: (data[0], f"SELECT sum({write(data[1])}) FROM t"),
        )

    contenders = {
        "dtree": contender(partial(dtree.export_sql, dialect="duckdb")),
        "plain CASE": contender(plain_case),
    }
    name, target = f"DuckDB, depth 10, {np.dtype(dtype)}", {"plain CASE": 1 / 1.3}
    return Job(name, data, contenders, target, lambda total, _: {"sum of labels": total})


def jobs() -> Iterator[Job]:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("classifier", "regressor"):
            yield from storage_jobs(name, Path(folder, "model.dtree"))
    for export in EXPORTS:
        yield growth_job(export, "classifier")
    writing = Contender(EXPORTS["export_sql"], lambda _: fitted("classifier", 10).model)
    contenders = {"dtree": writing, RELEASE: writing}
    yield Job("export_sql against the release", lambda: None, contenders, {RELEASE: 1 / 1.05})
    yield growth_job("export_sql", "ID3")
    yield growth_job("export_onnx", "ID3")
    fitted.cache_clear()
    yield from map(duckdb_job, (np.float64, np.float32))
