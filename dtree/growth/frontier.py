"""A batch of open nodes, and the kernel calls that take it one step down."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from dtree._core.batch import SPLIT, Batch, Task
from dtree._core.children import apply_splits
from dtree._core.partition import move_lists, move_rows
from dtree._core.splitter import Splitter
from dtree.threads import Workers, even_spans
from dtree.tree import offsets_of

# Blended rows multiply, so children that would hold more cells than this are grown in turns.
BATCH_CELLS = 1 << 23
_CELLS_BESIDE_LISTS = 6
_SPLITS_AT_A_TIME = 1 << 17
_WORK_PER_ROW = 3
_SPANS_PER_THREAD = 4

Terms = tuple[np.ndarray, np.ndarray, np.ndarray]  # int32 features, weights, fills
Levels = tuple[np.ndarray, np.ndarray]  # int32 codes and branches
Span = tuple[int, int]


@dataclass(slots=True)
class Step:
    """The splits of a frontier's nodes, and the children that they make.

    A node that stays a leaf has a split with no children.
    """

    splits: np.ndarray
    levels: Levels | None
    terms: Terms | None
    first_children: np.ndarray
    children: np.ndarray


class Kernels:
    """What all frontiers of one fit share."""

    def __init__(self, task: Task, workers: Workers) -> None:
        self.task, self.workers = task, workers
        self._idle: list[Splitter] = []

    def search(self, method: Callable[..., None], *arguments: Any) -> None:
        """Call a method of `Splitter` on one that no other thread is using."""
        try:
            splitter = self._idle.pop()
        except IndexError:
            splitter = Splitter(self.task)
        method(splitter, *arguments)
        self._idle.append(splitter)


def spans_by_size(sizes: np.ndarray, parts: int) -> list[Span]:
    """Cut a sequence into at most `parts` spans of about equal total size."""
    if parts == 1:
        return [(0, len(sizes))]
    ends = sizes.cumsum()
    cuts = (ends - sizes / 2).searchsorted(np.arange(1, parts) * (ends[-1] / parts))
    return list(pairwise(sorted({0, *cuts.tolist(), len(sizes)})))


class Frontier:
    """Open nodes of one depth, with their rows.

    Attributes
    ----------
    nodes : ndarray
        The nodes' records.
    batch : Batch
        Their rows.
    """

    _apply_splits = staticmethod(apply_splits)

    def __init__(self, kernels: Kernels, batch: Batch, nodes: np.ndarray, depth: int) -> None:
        self.kernels, self.batch, self.nodes, self.depth = kernels, batch, nodes, depth
        self.task, self.workers = kernels.task, kernels.workers

    def node_spans(self, work: int) -> list[Span]:
        """Share the nodes among threads, for a job of `work` cells."""
        parts = self.workers.parts_for(work)
        if parts == 1 or len(self.nodes) == 1:
            return [(0, len(self.nodes))]
        if self.workers.parts_for(work // (8 * _SPANS_PER_THREAD)) > 1:
            parts *= _SPANS_PER_THREAD  # threads that finish early take more
        return spans_by_size(self.nodes["count"], parts)

    def _tiles(self, n_columns: int, work: int) -> tuple[list[Span], list[Span]]:
        """Share nodes and columns among threads; columns only if a few nodes have most rows."""
        parts = self.workers.parts_for(work)
        if parts == 1 or self.nodes["count"].max() * parts * 3 < self.batch.size:
            return self.node_spans(work), [(0, n_columns)]
        columns = even_spans(n_columns, parts * 3 if self.task.has_categories else parts)
        return spans_by_size(self.nodes["count"], -(-parts // len(columns))), columns

    def _cells(self, n_columns: int) -> int:
        """Count the cells in that many dense columns, or else the sparse ones."""
        if self.batch.cell_array is None:
            return self.batch.size * n_columns
        return int(self.nodes["cell_count"].sum()) * 4 + self.batch.size * self.batch.n_lists

    def best_splits(self) -> np.ndarray:
        """Return each node's best split; its score is -inf if there is none."""
        task, n_nodes = self.task, len(self.nodes)
        search = partial(self.kernels.search, Splitter.best_splits, self.batch, self.nodes)
        work = self._cells(task.max_features or task.n_columns) * task.cell_cost
        if task.max_features:
            nodes, columns = self.node_spans(work), [(0, task.n_columns)]
        else:
            nodes, columns = self._tiles(task.n_columns, work)
        found = np.empty((len(columns), n_nodes), SPLIT)
        self.workers.run(
            search,
            [(found[i], *span, *group) for i, group in enumerate(columns) for span in nodes],
        )
        if len(columns) == 1:
            return found[0]
        floor = found["floor"].max(axis=0)
        group = (found["peak"] >= floor).argmax(axis=0)
        splits = found.ravel().take(group * n_nodes + np.arange(n_nodes))
        # Very seldom, a group's choice ties with its own best but not with the best of all.
        for node in np.flatnonzero(splits["score"] < floor).tolist():
            search(splits, node, node + 1, 0, task.n_columns)
        return splits

    def column_splits(self, work: int) -> np.ndarray:
        """Return the best split of each node and column, which is a job of `work` cells."""
        found = np.zeros((len(self.nodes), self.task.n_columns), SPLIT)
        nodes, columns = self._tiles(self.task.n_columns, work)
        self.workers.run(
            partial(self.kernels.search, Splitter.column_splits, self.batch, self.nodes, found),
            [(*span, *group) for group in columns for span in nodes],
        )
        return found

    def pick_splits(self, pick: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Return the splits whose columns ``pick(nodes, splits[node, column])`` gives.

        It gives -1 for a node that has no winner.
        """
        n_columns = self.task.n_columns
        splits = np.empty(len(self.nodes), SPLIT)
        n_turns = len(self.nodes) * n_columns // _SPLITS_AT_A_TIME + 1
        for start, stop in even_spans(len(self.nodes), n_turns):
            part = Frontier(self.kernels, self.batch, self.nodes[start:stop], self.depth)
            found = part.column_splits(self._cells(n_columns) * 2 // n_turns)
            winners = pick(part.nodes, found)
            cells = np.arange(stop - start) * n_columns + np.maximum(winners, 0)
            found.ravel().take(cells, out=splits[start:stop])
            splits["score"][start:stop][winners < 0] = -np.inf
        return splits

    def cut_projections(self, n_terms: np.ndarray, terms: Terms) -> np.ndarray:
        """Return the best cut of one projection per node, whose terms lie end to end."""
        splits = np.zeros(len(self.nodes), SPLIT)
        splits["n_terms"], splits["term_start"] = n_terms, offsets_of(n_terms)[:-1]
        search = partial(self.kernels.search, Splitter.cut_projections, self.batch, self.nodes)
        self.workers.run(partial(search, splits, terms), self.node_spans(self.batch.size * 20))
        return splits

    def split(self, splits: np.ndarray, terms: Terms | None) -> Step:
        """Finish the splits in place, and describe their children."""
        levels = None
        if self.task.has_categories:
            splits["n_levels"][splits["n_children"] == 0] = 0
            level_starts = offsets_of(splits["n_levels"])
            if level_starts[-1]:
                splits["level_start"] = level_starts[:-1]
                levels = np.empty(level_starts[-1], np.int32), np.empty(level_starts[-1], np.int32)
                search = partial(self.kernels.search, Splitter.list_levels, self.batch, self.nodes)
                spans = self.node_spans(self.batch.size * _WORK_PER_ROW)
                self.workers.run(partial(search, splits, *levels), spans)
        return self.apply(splits, levels, terms)

    def apply(self, splits: np.ndarray, levels: Levels | None, terms: Terms | None) -> Step:
        """Do as `split`, for splits whose levels are already listed."""
        spans = self.node_spans(self.batch.size * _WORK_PER_ROW)
        firsts = offsets_of(splits["n_children"])
        children = np.empty(firsts[-1], self.task.node_dtype)
        arguments = self.task, self.batch, self.nodes, splits, levels, terms, firsts, children
        self.workers.run(partial(self._apply_splits, *arguments), spans)
        return Step(splits, levels, terms, firsts, children)

    def descend(self, step: Step, is_open: np.ndarray) -> list[Callable[[], "Frontier"]]:
        """Return calls that each move the rows of some open children into a frontier."""
        opened = is_open.nonzero()[0]
        if not len(opened):
            return []
        counts = step.children["count"]
        if not self.task.blends or counts.sum() == self._count_split_rows(step):
            return [partial(self.move, step, opened, in_place=True)]
        self.batch.weigh_rows()
        n_cells = int(counts[opened].sum()) * (self.batch.n_lists + _CELLS_BESIDE_LISTS)
        return [
            partial(self.move, step, opened[start:stop], in_place=False)
            for start, stop in spans_by_size(counts[opened], n_cells // BATCH_CELLS + 1)
        ]

    def _count_split_rows(self, step: Step) -> int:
        return int(self.nodes["count"][step.splits["n_children"] > 0].sum())

    def move(self, step: Step, opened: np.ndarray, in_place: bool) -> "Frontier":
        """Return the frontier of some children. `in_place` overwrites the sorted lists."""
        task, batch, children = self.task, self.batch, step.children
        starts = offsets_of(children["count"][opened])
        children["start"][opened] = starts[:-1]
        successor = batch.successor(task, starts[-1])
        if in_place:
            successor.inherit_lists(batch)
        elif batch.n_lists:
            children["list_start"][opened] = starts[:-1]
            successor.use_lists(np.empty((batch.n_lists, successor.size), np.uint32), None)
        arguments = task, batch, successor, in_place, self.nodes, step.first_children, children
        moving = batch.size if in_place else successor.size
        self.workers.run(partial(move_rows, *arguments), self.node_spans(moving * _WORK_PER_ROW))
        n_lists = batch.n_lists + (successor.cell_array is not None)
        if n_lists:
            nodes, lists = self._tiles(n_lists, self._cells(n_lists) // 2)
            self.workers.run(
                partial(move_lists, *arguments),
                [(*span, *group) for group in lists for span in nodes],
            )
        frontier = Frontier(self.kernels, successor, children.take(opened), self.depth + 1)
        if not in_place:
            children["start"][opened] = -1  # their siblings may have a turn yet
        return frontier
