"""X, y and weights as matching partitions, and ways to map and reduce them."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from dtree.cluster import is_dask
from dtree.data.messages import blame
from dtree.data.sources import not_two_dimensional
from dtree.reading import Inputs

_FAN_IN = 8
BUCKET_ROWS = 1 << 22  # one task compares the hashes of about this many rows at most


def call(function: Callable[..., Any], *inputs: Delayed) -> Delayed:
    """Return a lazy call. Bind other arguments with `partial`, so that Dask leaves them alone."""
    return delayed(function, pure=False)(*inputs)


def reduce(merge: Callable[..., Any], items: Sequence[Delayed]) -> Delayed:
    """Merge items on the workers, a few at a time and in a fixed order, so that sums repeat."""
    while len(items) > 1:
        items = [call(merge, *items[at : at + _FAN_IN]) for at in range(0, len(items), _FAN_IN)]
    return items[0]


def _add(*parts: Any) -> Any:
    found = [part for part in parts if part is not None]
    return sum(found[1:], found[0]) if found else None


def total(items: Sequence[Delayed]) -> Any:
    """Return the sum of the items that are not None."""
    return reduce(_add, items).compute()


def is_frame(data: Any) -> bool:
    """Return whether `data` is a Dask data frame or series."""
    return is_dask(data) and not hasattr(type(data), "chunks")


def by_rows(X: Any) -> Any:
    """Return 2-D features whose partitions each hold whole rows."""
    if X.ndim != 2:
        raise not_two_dimensional((float("nan"),) if is_frame(X) else X.shape)  # type: ignore[arg-type]
    return X if is_frame(X) else X.rechunk({1: -1})


def _together(*pieces: Any) -> tuple[Any, ...]:
    return pieces


def _pieces(data: Any, optimised: bool = True) -> list[Delayed]:
    if not is_frame(data):
        return list(data.to_delayed().ravel())
    # Tuning would merge Parquet partitions by how many columns are read, so y's would not match.
    with dask.config.set({"optimization.tune.active": False}):
        return data.to_delayed(optimize_graph=optimised)


def _in_order(name: str, piece: Any, X: Any) -> Any:
    """Return aligned pandas data in the order of a partition, which a shuffle may have changed."""
    if not hasattr(piece, "iloc") or piece.index.equals(X.index):
        return piece
    return _aligned(name, piece, [X.index], may_count_rows=False)


def _in_content_order(data: dict[str, Any]) -> dict[str, Any]:
    """Return a partition's data in an order that holds even if Dask shuffles it anew each time."""
    import pandas as pd

    pieces = {name: piece for name, piece in data.items() if hasattr(piece, "iloc")}
    keys = {name: pd.util.hash_pandas_object(own, index=False) for name, own in pieces.items()}
    # Groups only break ties, since most passes do not read them.
    order = np.lexsort([keys[name] for name in reversed(Inputs._fields) if name in keys])
    return data | {name: piece.iloc[order] for name, piece in pieces.items()}


def _in_partition(
    index: int, function: Callable[..., Any], frames: list[str], sorts: bool, *pieces: Any
) -> Any:
    """Call a function on one partition's data, given the frames' tuple and a dict of the rest."""
    data = dict(zip(frames, pieces[0], strict=True)) | pieces[1]
    lengths = {name: len(piece) for name, piece in data.items() if getattr(piece, "ndim", 1)}
    try:
        if len(set(lengths.values())) > 1:
            raise ValueError(f"inconsistent numbers of samples, {lengths}.")
        if "X" in frames:
            data |= {name: _in_order(name, data[name], data["X"]) for name in pieces[1]}
        if not any(lengths.values()):
            return None
        return function(**_in_content_order(data) if sorts else data)
    except (TypeError, ValueError) as error:
        raise blame(f"In partition {index}", error) from None


def _counts_rows(index: Any) -> bool:
    return np.array_equal(index, np.arange(len(index)))


def _aligned(name: str, data: Any, indexes: Sequence[Any], may_count_rows: bool = True) -> Any:
    """Return pandas data in the order of a Dask frame's rows, which Dask may have sorted."""
    index = indexes[0].append(list(indexes[1:]))
    if index.equals(data.index):
        return data
    if may_count_rows and _counts_rows(data.index):
        if all(map(_counts_rows, indexes)):  # as in partitions that were read from files
            return data.set_axis(index)
    elif index.is_unique and data.index.is_unique:
        positions = data.index.get_indexer(index)
        if positions.min() >= 0:
            return data.iloc[positions]
    raise ValueError(
        f"The index of {name} does not say which rows of X it belongs to. Take {name} from the "
        f"same Dask frame, or pass {name}.to_numpy() if it is in the order of X.compute()."
    )


class Partitions:
    """The rows of a Dask X, with the matching rows of y, the weights and the groups.

    Those may be Dask collections that are divided as X is, Dask arrays of known chunks, or
    data in memory. If `needs_order`, the rows of a shuffled X come in one order in every pass.
    """

    def __init__(self, inputs: Inputs, needs_order: bool = False) -> None:
        X, y = inputs.X, inputs.y
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        self.X, self.y = by_rows(X), y
        self._sorts = needs_order and self._is_shuffled
        self.has_groups = inputs.groups is not None
        # Dask's optimiser moves a choice of columns ahead of a repartition by size, which then cuts
        # X and y in different places. Such frames are read as they are written.
        frames = filter(is_frame, inputs)
        optimised = all(len(_pieces(frame)) == frame.npartitions for frame in frames)
        self._pieces = partial(_pieces, optimised=optimised)
        self.count = len(self._pieces(self.X))
        self._frames: dict[str, Any] = {}
        self._bundles: dict[tuple[str, ...], list[Delayed]] = {}
        self._others: dict[str, list[Any]] = {}
        for name, data in inputs._replace(X=self.X)._asdict().items():
            if is_frame(data):
                self._frames[name], count = data, len(self._pieces(data))
            elif data is not None:
                self._others[name] = _pieces(data) if name == "X" else self._divide(name, data)
                count = len(self._others[name])
            if count != self.count:
                raise ValueError(
                    f"{name} has {count} partitions, but X has {self.count}. Take them from one "
                    "frame, or divide them alike."
                )

    @cached_property
    def _is_shuffled(self) -> bool:
        steps = self.X.expr.lower_completely().walk() if is_frame(self.X) else ()
        return any(word in type(step).__name__ for step in steps for word in ("Shuffle", "P2P"))

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        if not is_frame(self.X) and self.X.shape[0] == self.X.shape[0]:
            return self.X.chunks[0]
        return dask.compute(*(call(len, piece) for piece in self._pieces(self.X)))

    @cached_property
    def _indexes(self) -> tuple[Any, ...]:
        return dask.compute(*(call(attrgetter("index"), piece) for piece in self._pieces(self.X)))

    def _divide(self, name: str, data: Any) -> list[Any]:
        if isinstance(data, int | float) or getattr(data, "ndim", 1) == 0:
            return [np.asarray(data)] * self.count
        has_labels = hasattr(data, "iloc") and not _counts_rows(data.index)
        if not has_labels and self._is_shuffled:
            raise ValueError(
                f"X comes from a shuffle, a sort or a join, so its rows have no fixed order, and "
                f"{name} has no index to match them by. Take {name} from the same Dask frame."
            )
        if is_dask(data):
            data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
            if data.shape[0] != data.shape[0]:  # chunks of unknown length
                return _pieces(data)
        if len(data) != sum(self._lengths):
            raise ValueError(
                f"{name} has {len(data)} rows, but X has {sum(self._lengths)}: inconsistent "
                "numbers of samples."
            )
        if is_dask(data):
            return _pieces(data.rechunk({0: self._lengths}))
        if hasattr(data, "iloc") and is_frame(self.X):
            data = _aligned(name, data, self._indexes)
        rows, bounds = getattr(data, "iloc", data), accumulate(self._lengths, initial=0)
        return [delayed(rows[slice(*span)], traverse=False) for span in pairwise(bounds)]

    def _bundle(self, names: tuple[str, ...]) -> Sequence[Any]:
        """Return, for each partition, a tuple of its pieces of some frames."""
        if names not in self._bundles:
            # One expression for all: a shuffle that ran once for each might order rows otherwise.
            first, *rest = (self._frames[name] for name in names)
            options = {"enforce_metadata": False, "transform_divisions": False}
            together = first.map_partitions(_together, *rest, meta=first._meta, **options)
            self._bundles[names] = self._pieces(together)
        return self._bundles[names]

    def map(
        self,
        functions: Callable[..., Any] | Sequence[Callable[..., Any]],
        with_X: bool = False,
        with_groups: bool = False,
    ) -> list[Delayed]:
        """Call a function, or one for each, on every partition's `y`, `sample_weight` and `X`.

        They are passed by name, if there are any. An empty partition gives None.
        """
        unread = {name for name, is_read in (("X", with_X), ("groups", with_groups)) if not is_read}
        frames = [name for name in self._frames if name not in unread]
        others = {name: pieces for name, pieces in self._others.items() if name not in unread}
        bundles: Sequence[Any] = self._bundle(tuple(frames)) if frames else [()] * self.count
        each = [functions] * self.count if callable(functions) else functions
        return [
            call(
                partial(_in_partition, index, function, frames, self._sorts),
                bundle,
                {name: pieces[index] for name, pieces in others.items()},  # type: ignore[arg-type]
            )
            for index, (function, bundle) in enumerate(zip(each, bundles, strict=True))
        ]
