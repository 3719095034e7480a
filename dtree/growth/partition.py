"""Splits applied to rows in memory: the children's statistics, and their rows and indices."""

from functools import partial

import numpy as np

from dtree._core.batch import Batch
from dtree._core.bookkeeping import cut_into_parts, put_records
from dtree._core.partition.children import apply_splits
from dtree._core.partition.indices import move_indices
from dtree._core.partition.merging import adopt_children, merge_nodes
from dtree._core.partition.rows import move_rows
from dtree._core.problem import Problem
from dtree.growth.frontier import Categories, Step, Terms
from dtree.growth.sharing import Parts, node_spans, tiles
from dtree.threads import Workers
from dtree.tree import offsets_of, ranges

# Threads share a large node in runs of about this many rows. The number does not depend on the
# threads, so neither do the sums.
PART_ROWS = 1 << 14
_WORK_PER_ROW = 3


def describe_children(
    problem: Problem,
    batch: Batch,
    nodes: np.ndarray,
    splits: np.ndarray | None,
    lists: tuple[Categories | None, Terms | None],
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray, Parts | None]:
    """Place the splits and note each row's branch. Without splits, each node has one child.

    Return where each node's children start, their records, and any parts that were used.
    """
    n_children = np.ones(len(nodes), np.intp) if splits is None else splits["n_children"]
    firsts, work = offsets_of(n_children), batch.size * _WORK_PER_ROW
    can_merge = problem.objective.has_sums and not (problem.is_fractional or problem.random_cuts)
    if batch.size < 2 * PART_ROWS or not can_merge or nodes["count"].max() < 2 * PART_ROWS:
        children = np.empty(firsts[-1], problem.node_dtype)
        apply = partial(apply_splits, problem, batch, nodes, splits, *lists, firsts, children)
        workers.run(apply, node_spans(workers, nodes["count"], work))
        return firsts, children, None

    n_parts = np.maximum(nodes["count"] // PART_ROWS, 1)
    parts, owners = cut_into_parts(nodes, n_parts)
    part_firsts, index_starts = offsets_of(n_children[owners]), parts["index_start"].copy()
    parts["index_start"][n_parts[owners] > 1] = -1  # an index is of a whole node
    part_splits = None if splits is None else splits.take(owners)
    pieces = np.empty(part_firsts[-1], problem.node_dtype)
    arguments = problem, batch, parts, part_splits, *lists, part_firsts, pieces
    workers.run(partial(apply_splits, *arguments), node_spans(workers, parts["count"], work))
    parts["index_start"] = index_starts
    if splits is not None and part_splits is not None:
        put_records(splits, np.arange(len(splits)), part_splits.take(offsets_of(n_parts)[:-1]))
    children = np.zeros(firsts[-1], problem.node_dtype)
    piece_owners = ranges(firsts[owners], n_children[owners])
    merge_nodes(problem, children, pieces, piece_owners)
    adopt_children(problem, nodes, firsts, children)
    children["missing_share"] = 1
    return firsts, children, Parts(parts, part_firsts, piece_owners, pieces["count"])


def _moves_of_parts(parts: Parts, children: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the parts as nodes, with children that start where each part's rows go."""
    pieces, order = children.take(parts.owners), np.argsort(parts.owners, kind="stable")
    before = offsets_of(parts.counts[order])[:-1]
    pieces["first_position"][order] = before - offsets_of(children["count"])[parts.owners[order]]
    pieces["start"] += pieces["first_position"] * (pieces["start"] >= 0)
    return parts.nodes, parts.first_children, pieces


def move_to_children(
    problem: Problem,
    batch: Batch,
    nodes: np.ndarray,
    step: Step,
    moved: np.ndarray,
    in_place: bool,
    workers: Workers,
) -> Batch:
    """Return a batch with the rows of the children `moved`. `in_place` overwrites the indices."""
    children = step.children
    starts = offsets_of(children["count"][moved])
    children["start"][moved] = starts[:-1]
    successor = batch.successor(problem, starts[-1], in_place)
    if successor.n_indices and not in_place:
        indexed = moved[children["index_start"][moved] >= 0]
        children["index_start"][indexed] = successor.reserve_indices(children["count"][indexed])
        children["index_stride"][indexed] = children["count"][indexed]
    family = nodes, step.first_children, children
    movers = family if step.parts is None else _moves_of_parts(step.parts, children)
    work = (batch.size if in_place else successor.size) * _WORK_PER_ROW
    move = partial(move_rows, problem, batch, successor, in_place, *movers)
    workers.run(move, node_spans(workers, movers[0]["count"], work))

    n_indices = batch.n_indices + (successor.cell_array is not None)
    move = partial(move_indices, problem, batch, successor, in_place, *family)
    if (
        n_indices
        and batch.cell_array is None
        and workers.parts_for(batch.size * n_indices // 2) == 1
    ):
        move(0, len(nodes), 0, n_indices)
    elif n_indices:
        sizes = nodes["count"] * (nodes["index_start"] >= 0)
        work = int(sizes.sum()) * batch.n_indices // 2
        if batch.cell_array is not None:
            work += 2 * int(nodes["cell_count"].sum())
        spans, groups = tiles(workers, sizes, n_indices, work)
        workers.run(move, [(*span, *group) for group in groups for span in spans])
    return successor
