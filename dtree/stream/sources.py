"""The column names and the batches of each library's lazy source."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakSet

from dtree.data import Schema
from dtree.data.messages import shown
from dtree.data.sources import Source, open_source

# A batch should be long enough to hide Python's work on each column, and no longer.
BATCH_CELLS, LEAST_BATCH_ROWS = 1 << 22, 1 << 13
_DECRYPTION = "parquet_decryption_config", "decryption_properties"
_begun_readers: WeakSet[Any] = WeakSet()


class Stream(NamedTuple):
    """A source that has not been read.

    Attributes
    ----------
    labels : tuple of str
        The column names.
    read : callable
        From ascending column positions and a wished-for number of rows to frames in row order.
    """

    labels: tuple[str, ...]
    read: Callable[[list[int], int], Iterable[Any]]

    def batches(
        self, positions: Sequence[int]
    ) -> Generator[tuple[int, dict[int, Any]], None, None]:
        """Yield each batch's number of rows, and its columns at some positions."""
        wanted = sorted(set(positions)) or [0]  # it takes one column to count the rows
        labels, is_empty = tuple(self.labels[position] for position in wanted), True
        for frame in self.read(wanted, max(BATCH_CELLS // len(wanted), LEAST_BATCH_ROWS)):
            source = open_source(frame)
            if source.labels != labels:
                raise ValueError(
                    f"X lists the columns {shown(list(labels))}, but gave "
                    f"{shown(list(source.labels or ()))}. Give each column a name of its own."
                )
            if source.n_rows:
                is_empty = False
                yield source.n_rows, dict(zip(wanted, source.columns(), strict=True))
        if is_empty:
            raise ValueError("X has no rows, but at least one is needed.")

    def header(self, positions: Sequence[int]) -> Source:
        """Return some columns as a source without rows, for checks that need only their names."""
        labels = tuple(self.labels[position] for position in positions)
        return Source(0, len(labels), labels, positions.__getitem__)


class Selection(NamedTuple):
    """The columns to read from a stream.

    Attributes
    ----------
    stream : Stream
        The rows.
    features : dict of int to int
        The position in the stream of each column of X that is needed.
    named : dict of str to list of int
        The positions of each other argument's columns.
    schema : Schema
        The columns of X: as trained or, if `is_training`, only their number and labels.
    is_training : bool
        Whether the types of the columns are yet to be found from these rows.
    """

    stream: Stream
    features: dict[int, int]
    named: dict[str, list[int]]
    schema: Schema
    is_training: bool


def _lazy_frame(frame: Any) -> Stream:
    def read(positions: list[int], n_rows: int) -> Iterable[Any]:
        chosen = frame.select(sys.modules["polars"].nth(positions))
        return chosen.collect_batches(chunk_size=n_rows, maintain_order=True)

    return Stream(tuple(frame.collect_schema().names()), read)


def _dataset(dataset: Any) -> Stream:
    names = tuple(dataset.schema.names)

    def read(positions: list[int], n_rows: int) -> Iterable[Any]:
        batches = dataset.to_batches(
            columns=[names[position] for position in positions],
            batch_size=n_rows,
            batch_readahead=2,
            fragment_readahead=1,
            use_threads=False,  # a threaded scan queues decoded batches without bound
            fragment_scan_options=_scan_options(dataset),
        )
        return _gathered(batches, n_rows)

    return Stream(names, read)


def _scan_options(dataset: Any) -> Any:
    """Return a Parquet data set's options without `pre_buffer`, which holds on to whole files."""
    own: Any = getattr(getattr(dataset, "format", None), "default_fragment_scan_options", None)
    if not getattr(own, "pre_buffer", False):
        return None
    if any(getattr(own, name, None) for name in _DECRYPTION):  # a copy would lose the keys
        return None
    options = copy(own)
    options.pre_buffer = False
    return options


def _reader(reader: Any) -> Stream:
    # After an error, a second try would otherwise learn from the remaining rows alone.
    if reader in _begun_readers:
        raise ValueError("X is a RecordBatchReader, which can be read only once. Make a new one.")

    def read(positions: list[int], n_rows: int) -> Iterable[Any]:
        _begun_readers.add(reader)
        return _gathered((batch.select(positions) for batch in reader), n_rows)

    return Stream(tuple(reader.schema.names), read)


def _scanner(scanner: Any) -> Stream:
    names = tuple(scanner.projected_schema.names)
    return Stream(names, lambda *request: _reader(scanner.to_reader()).read(*request))


def _relation(relation: Any) -> Stream:
    names = tuple(relation.columns)

    def read(positions: list[int], n_rows: int) -> Iterable[Any]:
        # Positions will not do in SQL: after a join, they count a shared key twice.
        if len(set(map(str.lower, names))) < len(names):  # nor will these names
            with relation.arrow(n_rows) as reader:
                yield from (batch.select(positions) for batch in reader)
            return
        quoted = ('"' + names[position].replace('"', '""') + '"' for position in positions)
        with relation.project(", ".join(quoted)).arrow(n_rows) as reader:
            yield from reader

    return Stream(names, read)


def _gathered(batches: Iterable[Any], n_rows: int) -> Iterator[Any]:
    """Yield Arrow batches as tables, short ones together."""
    as_table = sys.modules["pyarrow"].Table.from_batches
    waiting, n_waiting, is_ordered = [], 0, None
    for batch in batches:
        if is_ordered is None:
            # The order of such categories is settled by all batches together, and not by a few.
            is_ordered = any(getattr(dtype, "ordered", False) for dtype in batch.schema.types)
        waiting.append(batch)
        n_waiting += len(batch)
        if 2 * n_waiting >= n_rows or is_ordered:
            yield as_table(waiting)
            waiting, n_waiting = [], 0
    if waiting:
        yield as_table(waiting)


# By name, so that no library need be imported.
_OPENERS = {
    ("polars", "LazyFrame"): _lazy_frame,
    ("pyarrow", "Dataset"): _dataset,
    ("pyarrow", "Scanner"): _scanner,
    ("pyarrow", "RecordBatchReader"): _reader,
    ("duckdb", "DuckDBPyRelation"): _relation,
}


@lru_cache(maxsize=256)
def _opener(cls: type) -> Callable[[Any], Stream] | None:
    names = ((base.__module__.partition(".")[0].lstrip("_"), base.__name__) for base in cls.__mro__)
    return next(filter(None, map(_OPENERS.get, names)), None)


def is_stream(data: Any) -> bool:
    """Return whether `data` is one of the lazy sources."""
    return _opener(data.__class__) is not None


def open_stream(data: Any) -> Stream:
    """Return a lazy source as a stream, without reading a row."""
    opener = _opener(data.__class__)
    assert opener is not None
    return opener(data)
