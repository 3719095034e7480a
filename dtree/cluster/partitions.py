"""X, y and weights as matching partitions, and ways to map and reduce them."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from dtree.cluster import is_dask
from dtree.data.messages import blame
from dtree.data.sources import not_two_dimensional
from dtree.reading import Inputs

_FAN_IN = 8
# Dask has no public mark of a shuffle. These are in the names of a frame's, and not of an array's.
_SHUFFLES = re.compile("(disk|task|simple|p2p)shuffle|hashjoinp2p", re.IGNORECASE)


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


def _is_shuffled(data: Any) -> bool:
    """Return whether a collection comes from a frame's shuffle, sort or join."""
    if is_frame(data):
        names = {type(step).__name__ for step in data.expr.lower_completely().walk()}
    else:
        names = {key[0] if isinstance(key, tuple) else key for key in data.__dask_graph__()}
    return any(_SHUFFLES.search(str(name)) for name in names)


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


def _in_content_order(pieces: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return a partition's frames in an order that holds even if Dask shuffles them anew."""
    from pandas.util import hash_pandas_object

    if len(set(map(len, pieces))) > 1:  # the first pass over them reports this
        return pieces
    order = np.lexsort([hash_pandas_object(piece, index=False) for piece in pieces])
    return tuple(piece.iloc[order] for piece in pieces)


def _in_partition(
    index: int, function: Callable[..., Any], frames: list[str], unread: set[str], *pieces: Any
) -> Any:
    """Call a function on one partition's data, given the frames' tuple and a dict of the rest."""
    data = dict(zip(frames, pieces[0], strict=True)) | pieces[1]
    lengths = {name: len(piece) for name, piece in data.items() if getattr(piece, "ndim", 1)}
    try:
        if len(set(lengths.values())) > 1:
            raise ValueError(f"inconsistent numbers of samples, {lengths}.")
        if "X" in frames:
            data |= {name: _in_order(name, data[name], data["X"]) for name in pieces[1]}
        given = {name: piece for name, piece in data.items() if name not in unread}
        return function(**given) if any(lengths.values()) else None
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
    data in memory. A shuffle may divide and order rows otherwise each time that it runs. So if
    `has_passes`, a shuffled X is persisted, with each partition in the order of its rows' hashes.
    """

    def __init__(self, inputs: Inputs, has_passes: bool = False) -> None:
        X, y = inputs.X, inputs.y
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        self.X, self.y = by_rows(X), y
        for name, data in inputs._asdict().items():
            if is_dask(data) and not is_frame(data) and _is_shuffled(data):
                raise ValueError(
                    f"{name} is an array made from a shuffled, sorted or joined frame, so its rows "
                    "have no fixed order. Pass the Dask frame itself, with columns of that frame."
                )
        self.is_shuffled = _is_shuffled(self.X)
        self._persists = has_passes and self.is_shuffled
        self.has_groups = inputs.groups is not None
        # Dask's optimiser moves a choice of columns ahead of a repartition by size, which then cuts
        # X and y in different places. Such frames are read as they are written.
        frames = filter(is_frame, inputs)
        optimised = all(len(_pieces(frame)) == frame.npartitions for frame in frames)
        self._pieces = partial(_pieces, optimised=optimised)
        self.count = len(self._pieces(self.X))
        given = inputs._replace(X=self.X)._asdict()
        self._frames = {name: data for name, data in given.items() if is_frame(data)}
        self._bundles: dict[tuple[str, ...], list[Delayed]] = {}
        self._others: dict[str, list[Any]] = {}
        for name, data in given.items():
            if is_frame(data):
                count = len(self._pieces(data))
            elif data is not None:
                self._others[name] = _pieces(data) if name == "X" else self._divide(name, data)
                count = len(self._others[name])
            if count != self.count:
                raise ValueError(
                    f"{name} has {count} partitions, but X has {self.count}. Take them from one "
                    "frame, or divide them alike."
                )

    def _of_each(self, function: Callable[[Any], Any]) -> tuple[Any, ...]:
        """Return the result of a function for each partition of X."""
        if self.is_shuffled:
            pieces = [call(itemgetter(0), own) for own in self._bundle(tuple(self._frames))]
        else:
            pieces = self._pieces(self.X)
        return dask.compute(*(call(function, piece) for piece in pieces))

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        if not is_frame(self.X) and self.X.shape[0] == self.X.shape[0]:
            return self.X.chunks[0]
        return self._of_each(len)

    @cached_property
    def _indexes(self) -> tuple[Any, ...]:
        return self._of_each(attrgetter("index"))

    def _divide(self, name: str, data: Any) -> list[Any]:
        if isinstance(data, int | float) or getattr(data, "ndim", 1) == 0:
            return [np.asarray(data)] * self.count
        has_labels = hasattr(data, "iloc") and not _counts_rows(data.index)
        if not has_labels and self.is_shuffled:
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
            bundles = self._pieces(together)
            if self._persists:
                bundles = list(dask.persist(*(call(_in_content_order, own) for own in bundles)))
            self._bundles[names] = bundles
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
        # A sort of fewer columns would be divided at other quantiles, so all of them are read.
        frames = [name for name in self._frames if name not in unread or self.is_shuffled]
        others = {name: pieces for name, pieces in self._others.items() if name not in unread}
        bundles: Sequence[Any] = self._bundle(tuple(frames)) if frames else [()] * self.count
        each = [functions] * self.count if callable(functions) else functions
        return [
            call(
                partial(_in_partition, index, function, frames, unread),
                bundle,
                {name: pieces[index] for name, pieces in others.items()},  # type: ignore[arg-type]
            )
            for index, (function, bundle) in enumerate(zip(each, bundles, strict=True))
        ]
