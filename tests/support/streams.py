"""One table as each lazy source, and the comparison of two models."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds


def reader_of(batches):
    return pa.RecordBatchReader.from_batches(batches[0].schema, iter(batches))


# From a folder of Parquet files to a lazy source, and from that to the frame in memory.
SOURCES = {
    "polars": (lambda folder: pl.scan_parquet(folder / "*.parquet"), pl.LazyFrame.collect),
    "dataset": (ds.dataset, lambda dataset: dataset.to_table()),
    "scanner": (lambda folder: ds.dataset(folder).scanner(), ds.Scanner.to_table),
    "reader": (
        lambda folder: ds.dataset(folder).scanner(batch_size=170).to_reader(),
        lambda reader: reader.read_all(),
    ),
    "duckdb": (
        lambda folder: duckdb.read_parquet(str(folder / "*.parquet")),
        lambda relation: relation.to_arrow_table(),
    ),
}


def assert_same_model(model, expected):
    assert model.schema_ == expected.schema_
    for name, array in expected.tree_.arrays().items():
        np.testing.assert_array_equal(getattr(model.tree_, name), array, name)
    for own, other in zip(model._model.classes or (), expected._model.classes or (), strict=True):
        np.testing.assert_array_equal(own.labels, other.labels, strict=True)
        np.testing.assert_array_equal(own.tie_order, other.tie_order)
        assert own.n_declared == other.n_declared
    for own, other in zip(model._model.observed, expected._model.observed, strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-12)
