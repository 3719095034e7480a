"""Sharing a frontier's work among threads: by node, by column, or by parts of a node's rows."""

from typing import NamedTuple

import numpy as np

from dtree._core.bookkeeping import spans_by_size
from dtree.threads import Workers, even_spans

_SPANS_PER_THREAD = 4

Span = tuple[int, int]


class Parts(NamedTuple):
    """A frontier's nodes cut into runs of rows, and what each run gives to the node's children.

    Attributes
    ----------
    nodes : ndarray
        A record for each run.
    first_children : ndarray
        Where each run's lines start in the two arrays below.
    owners, counts : ndarray
        For each run and branch, the child and the number of rows that it gets.
    """

    nodes: np.ndarray
    first_children: np.ndarray
    owners: np.ndarray
    counts: np.ndarray


def node_spans(workers: Workers, sizes: np.ndarray, work: int) -> list[Span]:
    """Share nodes of these sizes among threads, for a job of `work` cells."""
    n_spans = workers.parts_for(work)
    if n_spans == 1 or len(sizes) == 1:
        return [(0, len(sizes))]
    if workers.parts_for(work // (8 * _SPANS_PER_THREAD)) > 1:
        n_spans *= _SPANS_PER_THREAD  # threads that finish early take more
    # The largest span goes first, so that it does not finish last.
    return [span[1:] for span in sorted(spans_by_size(sizes, n_spans), reverse=True)]


def tiles(
    workers: Workers, sizes: np.ndarray, n_columns: int, work: int, is_uneven: bool = False
) -> tuple[list[Span], list[Span]]:
    """Share nodes and columns among threads; columns only if a few nodes have most rows."""
    n_tiles = workers.parts_for(work)
    if n_tiles == 1 or sizes.max() * n_tiles * 3 < sizes.sum():
        return node_spans(workers, sizes, work), [(0, n_columns)]
    columns = even_spans(n_columns, n_tiles * 3 if is_uneven else n_tiles)
    return [span[1:] for span in spans_by_size(sizes, -(-n_tiles // len(columns)))], columns
