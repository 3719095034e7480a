"""Streamed sources: Parquet through polars, pyarrow and DuckDB."""

import importlib
import multiprocessing
import os
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from bench import Job, scaled
from bench.data import synthetic
from bench.report import verdict

N_COLUMNS = 28
PART_ROWS = 1_000_000
LIBRARIES = ["polars", "pyarrow.dataset", "duckdb"]
NAMES = [f"x{column}" for column in range(N_COLUMNS)]
# The files take minutes to write, so they are kept for the next run.
FOLDER = Path(os.environ.get("DTREE_BENCH_FILES", Path(tempfile.gettempdir()) / "dtree-bench"))


def parquet_file(n_parts: int) -> Path:
    """Return one file with a row group for each part, and the label in the column y."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = FOLDER / f"{n_parts}x{scaled(PART_ROWS)}x{N_COLUMNS}.parquet"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        schema = pa.schema([*((name, pa.float32()) for name in NAMES), ("y", pa.int8())])
        unfinished = path.with_suffix(".part")
        with pq.ParquetWriter(unfinished, schema, use_dictionary=False) as writer:
            for part in range(1, n_parts + 1):
                data = synthetic(PART_ROWS, N_COLUMNS, part=part)
                writer.write_table(pa.table([*data.X.T, data.y.astype(np.int8)], schema=schema))
        unfinished.rename(path)
    return path


def open_source(library: str, path: Path) -> Any:
    module = importlib.import_module(library)
    name = {"polars": "scan_parquet", "pyarrow.dataset": "dataset", "duckdb": "read_parquet"}
    return getattr(module, name[library])(str(path))


def fit(X: Any, **parameters: Any) -> Any:
    import dtree

    return dtree.DecisionTreeClassifier(max_depth=10, **parameters).fit(X, "y")


def against_collecting(library: str, path: Path) -> dict[str, Any]:
    """Time a fit on a source, and one on the frame that its own library collects."""
    method = {"polars": "collect", "pyarrow.dataset": "to_table", "duckdb": "to_arrow_table"}
    best, trees = [np.inf, np.inf], [{}, {}]
    for is_collected in (True, False) * 3:
        start, X = perf_counter(), open_source(library, path)
        model = fit(getattr(X, method[library])() if is_collected else X)
        best[is_collected] = min(best[is_collected], perf_counter() - start)
        trees[is_collected] = model.tree_.arrays()
    is_same = all(np.array_equal(array, trees[1][name]) for name, array in trees[0].items())
    return {
        "time": f"{best[0]:.3g} s",
        "target": verdict("at most 1.5x", best[0] <= 1.5 * best[1]),
        "result": f"{best[0] / best[1]:.2f}x the {best[1]:.3g} s of collecting and fitting; "
        f"{'the same' if is_same else '**another**'} tree",
    }


def anonymous_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+) kB", status)[0]) * 1024


def _watch_fit(library: str, path: Path, parameters: dict[str, Any]) -> tuple[float, int, Any]:
    """Return the time, the whole process's peak anonymous memory, and the model."""
    with ThreadPoolExecutor(1) as thread:
        start, peak = perf_counter(), 0
        fitting = thread.submit(lambda: fit(open_source(library, path), **parameters))
        while wait([fitting], timeout=0.005).not_done:
            peak = max(peak, anonymous_bytes())
        return perf_counter() - start, peak, fitting.result()


def in_little_memory(library: str, path: Path, **parameters: Any) -> dict[str, Any]:
    import polars as pl

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        seconds, peak, model = child.submit(_watch_fit, library, path, parameters).result()
    n_rows, held = model.tree_.n_node_samples[0], synthetic(PART_ROWS, N_COLUMNS, part=1)
    share = peak / (n_rows * N_COLUMNS * 4)
    return {
        "time": f"{seconds:.3g} s",
        "target": verdict("at most 0.6x X", share <= 0.6),
        "held-out score": model.score(pl.from_numpy(held.X_test, NAMES), held.y_test),
        "result": f"{n_rows:,} rows in {peak / 1e9:.2f} GB of anonymous memory, {share:.2f}x X",
    }


def jobs() -> Iterator[Job]:
    yield Job(
        "10M x 28 from Parquet, exact, depth 10",
        partial(parquet_file, 10),
        {f"dtree, {name}": partial(against_collecting, name) for name in LIBRARIES},
        timed=False,
    )
    yield Job(
        "100M x 28 from Parquet, exact, depth 10",
        partial(parquet_file, 100),
        {"dtree, polars": partial(in_little_memory, "polars")},
        timed=False,
    )
