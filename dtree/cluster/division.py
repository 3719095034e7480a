"""How each partition's rows divide into training and held-out ones."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import numpy as np

from dtree.cluster.partitions import Partitions
from dtree.cluster.targets import TargetReader
from dtree.prepared.edges import sampled_rows
from dtree.sample import Sample
from dtree.sampling.holdout import HoldOut, TooFewRowsError, strata_of, stratum_edges
from dtree.sampling.keys import row_keys, scramble
from dtree.sampling.splits import Split, divide
from dtree.tree import offsets_of


class Division(NamedTuple):
    """How one partition's rows of positive weight divide into training and held-out ones.

    Attributes
    ----------
    split : callable or None
        From the partition's sample to those two. A row's weight may be shared between them.
    """

    n_rows: int
    n_training: int
    n_held: int = 0
    split: Callable[[Sample], Split] | None = None

    def divide(self, sample: Sample) -> tuple[Sample, Sample | None]:
        """Return the training rows, and any that are held out."""
        if sample.n_rows != self.n_rows:
            raise ValueError(
                f"it had {self.n_rows} rows, and now has {sample.n_rows}. "
                "Seed what is random in the collection, or persist it."
            )
        return self.split(sample) if self.split and self.n_held else (sample, None)


def share_out(rows: np.ndarray, counts: list[int]) -> list[np.ndarray]:
    """Return, for ascending row numbers among all rows, each partition's own."""
    starts = offsets_of(np.array(counts))
    pieces = np.split(rows, rows.searchsorted(starts[1:-1]))
    return [piece - start for piece, start in zip(pieces, starts, strict=False)]


def _count_rows(targets: TargetReader, y: Any, **data: Any) -> int:
    if targets.factors is None and not data:
        return len(y)
    return len(targets.first_output(y=y, **data))


def count_rows(partitions: Partitions, targets: TargetReader) -> list[int]:
    """Return each partition's number of rows of positive weight."""
    counts = [count or 0 for count in dask.compute(*partitions.map(partial(_count_rows, targets)))]
    if not any(counts):
        raise ValueError("There are no rows, or their weight is zero in every row.")
    return counts


def _split_by_list(held: np.ndarray, count: np.ndarray, sample: Sample) -> Split:
    return divide(sample, held, count)


def by_list(held: np.ndarray, count: np.ndarray) -> Division:
    """Return the division that holds out `held` of each row's `count` parts."""
    dtype = np.min_scalar_type(count.max(initial=0))
    split = partial(_split_by_list, held.astype(dtype), count.astype(dtype))
    return Division(len(held), int((held < count).sum()), int((held > 0).sum()), split)


def _take(targets: TargetReader, rows: np.ndarray, **data: Any) -> np.ndarray:
    return targets.first_output(**data)[rows]


def _count_strata(targets: TargetReader, edges: Any, n_strata: int, **data: Any) -> np.ndarray:
    return np.bincount(strata_of(targets.first_output(**data), edges), minlength=n_strata)


def by_rank(
    partitions: Partitions, targets: TargetReader, counts: list[int], fraction: float, seed: int
) -> list[Division]:
    """Hold out single rows, which takes only the size of each partition's strata."""
    edges = None
    if targets.classes is None:
        takes = [
            partial(_take, targets, own) for own in share_out(sampled_rows(sum(counts)), counts)
        ]
        pieces = dask.compute(*partitions.map(takes))
        edges = stratum_edges(np.concatenate([piece for piece in pieces if piece is not None]))
        n_strata = len(edges) + 1
    else:
        n_strata = len(targets.classes[0].labels)
    pieces = dask.compute(*partitions.map(partial(_count_strata, targets, edges, n_strata)))
    sizes = np.array([np.zeros(n_strata, int) if piece is None else piece for piece in pieces])
    choice = HoldOut(sizes.sum(axis=0), fraction, seed, keeps_each=edges is None)
    ends = sizes.cumsum(axis=0)
    n_held = np.diff([choice.count_held(end) for end in ends], prepend=0).tolist()
    return [
        Division(count, count - held, held, partial(_split_by_rank, choice, edges, before))
        for count, held, before in zip(counts, n_held, ends - sizes, strict=True)
    ]


def _split_by_rank(
    choice: HoldOut, edges: np.ndarray | None, before: np.ndarray, sample: Sample
) -> Split:
    is_held = choice.is_held(strata_of(sample.y[:, 0], edges), before)
    return divide(sample, is_held, np.ones(sample.n_rows, int))


class _Lots(NamedTuple):
    """Gives each row of a partition a number in [0, 1), by its content or else by its place."""

    seed: int
    first_row: int | None

    def draw(self, sample: Sample) -> np.ndarray:
        if self.first_row is None:
            keys = row_keys(sample.table, sample.rows)
        else:
            keys = scramble(np.arange(sample.n_rows) + self.first_row)
        return (scramble(keys + np.uint64(self.seed % 2**64)) >> np.uint64(11)) / 2.0**53

    def count_between(
        self, read: Callable[..., Sample], edges: np.ndarray, **data: Any
    ) -> np.ndarray:
        return np.bincount(
            edges.searchsorted(self.draw(read(**data)), "right"), None, len(edges) + 1
        )

    def split(self, low: float, high: float, sample: Sample) -> Split:
        lots = self.draw(sample)
        return divide(sample, (low <= lots) & (lots < high), np.ones(sample.n_rows, int))


def by_lots(
    partitions: Partitions,
    read: Callable[..., Sample],
    counts: list[int],
    edges: np.ndarray,
    seed: int,
    by_content: bool,
) -> Iterator[list[Division]]:
    """Yield the divisions that hold out the rows whose lots lie between each pair of edges."""
    starts = offsets_of(np.array(counts))[:-1].tolist()
    lots = [_Lots(seed, None if by_content else start) for start in starts]
    found = dask.compute(
        *partitions.map([partial(own.count_between, read, edges) for own in lots], True)
    )
    sizes = np.array([np.zeros(len(edges) + 1, int) if own is None else own for own in found])
    for n_held, span in zip(sizes.T[1:].tolist(), pairwise(edges), strict=False):
        if not 0 < sum(n_held) < sum(counts):
            raise TooFewRowsError("Too few distinct rows to hold out, as copies stay together.")
        yield [
            Division(count, count - held, held, partial(own.split, *span))
            for count, held, own in zip(counts, n_held, lots, strict=True)
        ]
