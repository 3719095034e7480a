"""The temporary files: what stays out of memory, when they go, and a disk that is full."""

import errno
import gc
import os
import signal
import sys
import tempfile
import threading
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from support.streams import assert_same_model, reader_of

from dtree import DecisionTreeClassifier as Classifier
from dtree import sample
from dtree.pruning import Pruner
from dtree.pruning.base import Needs
from dtree.stream import sources
from dtree.threads import Workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at files through /proc")


def table_of(n_rows, n_columns):
    """Return columns of four kinds in turn, a label y and weights w."""
    rng = np.random.default_rng(0)
    kinds = [
        lambda x: x,
        lambda x: pa.array((x * 1000).astype(np.int32), mask=x > 2),
        lambda x: (x * 1e6).astype(np.int64).astype("M8[s]"),
        lambda x: pa.array(["low", "high"]).take((x > 0).astype(np.int8)),
    ]
    values = rng.normal(size=(n_columns, n_rows))
    columns = {f"x{index}": kinds[index % 4](x) for index, x in enumerate(values)}
    return pa.table(columns | {"y": values[0] > values[1], "w": rng.random(n_rows) < 0.9})


TABLE = table_of(20_000, 8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sources, "BATCH_CELLS", 0)
    gc.disable()  # the files must not wait for the collector
    yield tmp_path
    gc.enable()


def open_files(folder):
    """Return the bytes of disk that each descriptor of a file in the folder holds."""
    sizes = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(link).startswith(str(folder)):
                sizes.append(link.stat().st_blocks * 512)
    return sizes


@contextmanager
def limited(name, most):
    import resource

    before = resource.getrlimit(limit := getattr(resource, name))
    resource.setrlimit(limit, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(limit, before)


@pytest.mark.parametrize("pruning", [None, "cv", "pre", "error_based"])
def test_the_files_are_closed_after_a_fit(pruning, folder):
    held = {"X_val": TABLE.to_reader(), "y_val": "y"} if pruning == "pre" else {}
    model = Classifier(max_depth=4, pruning=pruning).fit(TABLE.to_reader(), "y", "w", **held)
    assert not open_files(folder)
    model.score(TABLE.to_reader(), "y")
    assert not open_files(folder)


def stop(error):
    if error is KeyboardInterrupt:
        signal.raise_signal(signal.SIGINT)
    raise error


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("stage", ["reading", "pruning"])
def test_a_failure_frees_the_disk_although_its_traceback_is_kept(error, stage, folder):
    def fail():
        assert sum(open_files(folder)) > 100_000
        assert not list(folder.iterdir())  # so a killed process leaves nothing either
        stop(error)

    def batches():
        yield from TABLE.to_batches()
        if stage == "reading":
            fail()

    class Failing(Pruner):
        def prune(self, tree, context):
            fail()

    reader = pa.RecordBatchReader.from_batches(TABLE.schema, batches())
    with pytest.raises(error) as caught:
        Classifier(max_depth=2, pruning=Failing()).fit(reader, "y")
    assert not any(open_files(folder))
    # A debugger may still look at the arrays.
    assert all(repr(entry.locals) for entry in caught.traceback)


def test_a_thread_that_outlives_a_failure_keeps_its_rows():
    has_failed, workers, seen = threading.Event(), Workers(2), []

    class Abandoning(Pruner):
        def needs(self, context):
            return Needs(training_rows=True)

        def prune(self, tree, context):
            def task():
                if threading.current_thread() is threading.main_thread():
                    has_started.wait()
                    raise KeyboardInterrupt  # and a second one skips the wait for the other thread
                has_started.set()
                has_failed.wait()
                seen.append(context.training.table.column(0).copy())

            has_started = threading.Event()
            workers.run(task, [(), ()])

    with workers:
        with pytest.raises(KeyboardInterrupt):
            Classifier(max_depth=1, pruning=Abandoning()).fit(TABLE.to_reader(), "y")
        has_failed.set()
    np.testing.assert_array_equal(seen, [TABLE["x0"]])


@pytest.mark.parametrize("room", [0, 100_001])
def test_a_full_disk_is_a_clear_error(room, folder):
    model = Classifier(max_depth=1).fit(TABLE, "y")
    tree, reader = model.tree_, reader_of(TABLE.to_batches(5000))
    with limited("RLIMIT_FSIZE", room), pytest.raises(OSError, match="TMPDIR") as caught:
        model.fit(reader, "y")
    assert caught.value.errno == errno.EFBIG
    assert str(folder) in str(caught.value)
    assert not any(open_files(folder))
    assert model.tree_ is tree


def test_a_wide_table_opens_few_files(monkeypatch):
    monkeypatch.setattr(sources, "LEAST_BATCH_ROWS", 100)
    table, model = table_of(200, 400), Classifier(pruning="reduced_error")
    with limited("RLIMIT_NOFILE", len(os.listdir("/proc/self/fd")) + 200):
        model.fit(table.to_reader(100), "y", X_val=table.to_reader(100), y_val="y")
    expected = Classifier(pruning="reduced_error").fit(table, "y", X_val=table, y_val="y")
    assert_same_model(model, expected)


@pytest.mark.parametrize(
    "settings",
    [{}, {"pruning": "reduced_error"}, {"class_weight": {True: 1, False: 0}}],
    ids=str,
)
def test_x_is_never_copied_into_memory(settings, monkeypatch):
    monkeypatch.setattr(sample, "BLOCK_CELLS", 1 << 16)
    table, model = table_of(60_000, 64), Classifier(max_depth=2, max_bins=15, **settings)
    monkeypatch.setattr("dtree.prepared.bins._SKETCH_CELLS", 1 << 16)
    tracemalloc.start()
    try:
        model.fit(table.to_reader(8192), "y", "w")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    encoded = 60_000 * 16 * (8 + 8 + 8 + 4)
    assert peak < 0.5 * encoded
