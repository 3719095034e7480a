"""A stream read once into temporary files, from which it serves as a frame in memory does."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import numpy as np

from dtree.data.columns import describe_text
from dtree.data.limits import MAX_CATEGORIES, MAX_ROWS, check_limit
from dtree.data.messages import READ_ERRORS, blame, column_subject
from dtree.data.series import column_cells
from dtree.data.sources import Source
from dtree.data.targets import is_numpy_text
from dtree.stream.columns import SpooledColumn
from dtree.stream.sources import Selection
from dtree.stream.spool import Scratch, SpooledArrays

# A column with a file of its own is mapped as it was written. Columns that share a file are copied
# once more, but a process may open as few as 256 files, and each takes two of those.
MOST_FILES = 40
_TEXTS_TO_JUDGE = 1000


@contextmanager
def _progress(verbose: bool) -> Iterator[Callable[[int], object]]:
    if not verbose:
        yield lambda n_rows: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc="reading", unit=" rows", unit_scale=True) as bar:
        yield bar.update


def store(selection: Selection, scratch: Scratch, verbose: bool) -> dict[str, Source]:
    """Read a stream, and return X and the named arguments. Each column of X can be read once."""
    stream, features, named, schema, is_training = selection
    keys = [("X", index) for index in features]
    keys += [(name, index) for name, own in named.items() for index in range(len(own))]
    positions: dict[str, Mapping[int, int] | Sequence[int]] = {"X": features, **named}
    spools = [scratch.spool() for _ in range(min(len(keys), MOST_FILES))]
    columns = {
        key: SpooledColumn(spools[at * len(spools) // len(keys)], is_training or key[0] != "X")
        for at, key in enumerate(keys)
    }

    @contextmanager
    def blamed(name: str, index: int) -> Iterator[None]:
        try:
            yield
        except READ_ERRORS as error:
            subject = column_subject(schema.labels, index) if name == "X" else name
            raise blame(subject, error) from None

    n_rows, has_numpy_text = 0, False
    batches = stream.batches([positions[name][index] for name, index in keys])
    with closing(batches), _progress(verbose) as advance:
        for size, natives in batches:
            check_limit(n_rows := n_rows + size, MAX_ROWS, "rows")
            for (name, index), column in columns.items():
                native, is_feature = natives[positions[name][index]], name == "X"
                kind = schema.column(index).kind if is_feature and not is_training else None
                with blamed(name, index):
                    column.append(column_cells(native, kind))
                    if is_feature and is_training:
                        _refuse_many_categories(column)
                if name == "y" and len(named[name]) == 1:
                    has_numpy_text = is_numpy_text(native)
            advance(size)
            del natives, native  # a batch may be a whole row group
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()

    # Taking a column out frees its file as soon as it has been encoded.
    stored = {
        "X": Source(
            n_rows,
            schema.n_columns,
            schema.labels,
            lambda index: columns.pop(("X", index)).cells(),
            new_list=lambda: SpooledArrays(scratch.spool()),
        )
    }
    for name, own in named.items():
        with blamed(name, 0):
            cells = [columns.pop((name, index)).cells() for index in range(len(own))]
        stored[name] = Source(
            n_rows, len(own), None, cells.__getitem__, has_numpy_text=has_numpy_text
        )
    return stored


def _refuse_many_categories(column: SpooledColumn) -> None:
    """Refuse identifiers before they fill the memory. Numbers and dates as text have no limit."""
    if len(column.index_of) > MAX_CATEGORIES:
        texts = list(map(str, islice(column.index_of, _TEXTS_TO_JUDGE)))
        if describe_text(texts, refuse_ambiguous=False) is None:
            check_limit(len(column.index_of), MAX_CATEGORIES, "categories")


def for_splitter(X: Any, y: Any, groups: Any) -> tuple[Any, Any, Any]:
    """Return the arguments of a scikit-learn splitter. A stored X has only its length to give."""
    if not isinstance(X, Source):
        return X, y, groups
    return np.empty((X.n_rows, 0)), _as_array(y), None if groups is None else _as_array(groups)


def _as_array(source: Source) -> np.ndarray:
    columns = [
        cells.values if cells.indices is None else cells.values[cells.indices]
        for cells in source.columns()
    ]
    return columns[0] if len(columns) == 1 else np.column_stack(columns)
