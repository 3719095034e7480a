"""Dask: two workers against one process."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from bench import RELEASE, Job, scaled
from bench.data import Dataset, synthetic
from bench.job import SelfTimed
from bench.report import verdict

N_COLUMNS = 28
PART_ROWS = 1_000_000
WORKER_BYTES = 650_000_000
BINNED, EXACT = {"max_bins": 255, "max_depth": 10}, {"max_depth": 10}


def as_frame(X: np.ndarray, y: np.ndarray) -> Any:
    import pandas as pd

    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(np.int8))


def table(n_rows: int, n_categories: int = 0, is_noise: bool = False) -> Any:
    import pandas as pd

    data, rng = synthetic(n_rows, N_COLUMNS), np.random.default_rng(0)
    frame = as_frame(data.X, rng.permutation(data.y) if is_noise else data.y)
    if n_categories:
        names = [f"shop {number}" for number in range(n_categories)]
        frame["shop"] = pd.Categorical.from_codes(rng.integers(0, n_categories, len(frame)), names)
    return frame


def write_parquet(folder: str, frame: Any, rows_per_file: int, name: str = "part") -> None:
    for start in range(0, len(frame), rows_per_file):
        path = Path(folder) / f"{name}.{start:012}.parquet"
        part = frame.iloc[start : start + rows_per_file]
        part.to_parquet(path, compression=None, use_dictionary=False, index=False)


@contextmanager
def two_workers(memory_limit: int | None = None) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    with (
        tempfile.TemporaryDirectory() as spill,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=spill,
            silence_logs=40,
        ) as workers,
        Client(workers) as client,
    ):
        yield client


def fit(parameters: dict[str, Any], frame: Any) -> Any:
    import dtree

    return dtree.DecisionTreeClassifier(**parameters).fit(frame.drop(columns="y"), frame["y"])


def best_of_two(run: Callable[[], Any]) -> SelfTimed:
    seconds = []
    for _ in range(2):
        start = perf_counter()
        result = run()
        seconds.append(perf_counter() - start)
    return SelfTimed(min(seconds), result)


def in_one_process(parameters: dict[str, Any], frame: Any) -> SelfTimed:
    return best_of_two(partial(fit, parameters, frame))


def in_memory(parameters: dict[str, Any], frame: Any) -> SelfTimed:
    """Time a fit on partitions that the workers already hold."""
    import dask.dataframe as dd

    with two_workers() as client:
        size = scaled(PART_ROWS)
        parts = [frame.iloc[start : start + size].copy() for start in range(0, len(frame), size)]
        lazy = dd.from_delayed(client.scatter(parts, hash=False), frame.iloc[:0], verify_meta=False)
        return best_of_two(partial(fit, parameters, lazy))


def from_parquet(on_dask: bool, frame: Any) -> SelfTimed:
    import dask.dataframe as dd
    import pandas as pd

    with tempfile.TemporaryDirectory() as folder:
        write_parquet(folder, frame, scaled(PART_ROWS))
        if not on_dask:
            return best_of_two(lambda: fit(BINNED, pd.read_parquet(folder)))
        with two_workers():
            return best_of_two(lambda: fit(BINNED, dd.read_parquet(folder)))


def tree_figures(model: Any, _: Any) -> dict[str, Any]:
    """Return figures that are equal for equal trees."""
    tree = model.tree_
    loss = (tree.impurity * tree.n_node_samples)[tree.n_children == 0].sum()
    return {"leaves": f"{tree.n_leaves:,}", "training loss": f"{loss:.12g}"}


def beyond_memory(parameters: dict[str, Any], data: Dataset) -> dict[str, Any]:
    """Fit on two workers whose memory limits add up to under a third of the files."""
    import dask.dataframe as dd

    with tempfile.TemporaryDirectory() as folder:
        # Each further copy has its values nudged, so that no row repeats.
        for copy in range(-(-scaled(int(3.05 * 2 * WORKER_BYTES)) // data.X.nbytes)):
            frame = as_frame(data.X + np.float32(copy / 1000), data.y)
            write_parquet(folder, frame, 250_000, f"copy{copy:04}")
        n_bytes = sum(path.stat().st_size for path in Path(folder).iterdir())
        with two_workers(WORKER_BYTES) as client:
            workers, start = set(client.nthreads()), perf_counter()
            model = fit(parameters, dd.read_parquet(folder))
            seconds, n_lost = perf_counter() - start, len(workers - set(client.nthreads()))
    times, test = n_bytes / (2 * WORKER_BYTES), as_frame(data.X_test, data.y_test)
    return {
        "time": f"{seconds:.3g} s",
        "target": verdict("3x the memory", times >= 3),
        "held-out score": model.score(test.drop(columns="y"), test["y"]),
        "result": f"{model.tree_.n_node_samples[0]:,} rows in {n_bytes / 1e9:.2f} GB of files, "
        f"{times:.1f}x the workers' limits; {n_lost} workers lost",
    }


def compared(name: str, data: Callable[[], Any], parameters: dict[str, Any], **more: Any) -> Job:
    """Return a job whose ratios are the time on Dask over that of one process."""
    local = partial(in_one_process, parameters)
    contenders = {"dtree": local, "dtree on Dask": partial(in_memory, parameters)}
    return Job(name, data, contenders | more, figures=tree_figures, slow_seconds=0)


def jobs() -> Iterator[Job]:
    ten_million = partial(table, 10_000_000)
    release = {RELEASE: partial(in_one_process, BINNED)}
    yield compared("10M x 28, depth 10, 255 bins", ten_million, BINNED, **release)
    yield compared("10M x 28, depth 10, exact", ten_million, EXACT)
    yield compared(
        "10M x 28 and 100,000 categories, depth 10, 255 bins",
        partial(ten_million, 100_000),
        BINNED,
        **release,
    )
    yield compared("3M x 28, full depth, exact", partial(table, 3_000_000), {})
    yield compared(
        "3M x 28 of noise, depth 10, exact", partial(table, 3_000_000, is_noise=True), EXACT
    )
    yield Job(
        "10M x 28 from Parquet, depth 10, 255 bins",
        ten_million,
        {"dtree": partial(from_parquet, False), "dtree on Dask": partial(from_parquet, True)},
        figures=tree_figures,
        slow_seconds=0,
    )
    yield Job(
        "Parquet larger than memory, 255 bins",
        partial(synthetic, 1_000_000, N_COLUMNS),
        {"dtree on Dask": partial(beyond_memory, BINNED)},
        timed=False,
    )
