"""What a worker does with a binned partition.

Every function here is pure, so Dask can run it again when a worker is lost. Data is held in
tuples of arrays, whose size Dask can tell when it decides what to spill to disk.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dtree._core.batch import Batch
from dtree._core.problem import Problem
from dtree._core.search.refinement import divide_bins
from dtree._core.search.stored import Histograms, bin_sizes, build_histograms
from dtree._core.table.matrix import Matrix
from dtree._core.table.prepared import Layout, PreparedTable
from dtree.cluster.memory import empty_columns, empty_like
from dtree.data.facts import Facts, find_facts
from dtree.growth.frontier import Categories, Kernels, Step
from dtree.growth.learners import Learner
from dtree.growth.local import describe_root
from dtree.growth.local_frontier import LocalFrontier
from dtree.growth.pool import has_exact_sums
from dtree.growth.rows import in_units, least_amount, number_present, stacked_labels
from dtree.prepared.bins import CODE_PADDING
from dtree.sample import Sample
from dtree.sampling.keys import row_keys
from dtree.threads import Workers
from dtree.tree import offsets_of


@dataclass(frozen=True, eq=False)
class Plan:
    """The facts of a fit that every worker needs."""

    learner: Learner
    layout: Layout
    n_outputs: int
    n_classes: int
    target_unit: float
    weight_unit: float
    is_weighted: bool
    counts_units: bool

    def problem(self) -> Problem:
        """Return as much of the problem as it takes to apply splits."""
        is_fractional = self.learner.missing_values == "fractional"
        sizes = self.n_outputs, self.n_classes
        return Problem(self.layout, self.learner.objective, *sizes, is_fractional=is_fractional)


class Shard(NamedTuple):
    """One partition's training rows, binned. `lows` has the least value that each bin got.

    `values` is an array or a list of columns. In a binned fit, the coded columns are None.
    `code_buffer` holds the rows of codes and the padding after them, which the kernels may read.

    If the plan counts units, `keys` has a hash of each row before binning, and `sample_weight` the
    weights without class factors.
    """

    plan: Plan
    n_rows: int
    code_buffer: np.ndarray
    values: Any
    labels: np.ndarray | None
    targets: np.ndarray | None
    weights: np.ndarray | None
    lows: np.ndarray
    facts: dict[int, Facts]
    read_bytes: int
    keys: np.ndarray | None = None
    sample_weight: np.ndarray | None = None

    @property
    def codes(self) -> np.ndarray:
        """A row of codes for each row."""
        width = (len(self.code_buffer) - CODE_PADDING) // self.n_rows
        return self.code_buffer[:-CODE_PADDING].reshape(self.n_rows, width)

    def column(self, index: int) -> np.ndarray:
        """Return the values of a column that the shard has them for."""
        return self.values[index] if isinstance(self.values, list) else self.values[:, index]

    def batch(self, part: "Part") -> Batch:
        """Return the kernels' view of some of the rows."""
        table = coded_table(self.plan.layout, self.values, self.codes)
        (branches,) = empty_columns([np.int32], len(part.rows))
        return Batch(table, part.rows, part.labels, part.targets, part.weights, branches)


def coded_table(layout: Layout, values: Any, codes: np.ndarray) -> PreparedTable:
    """Return the table of some codes, and of values as a shard has them."""
    if isinstance(values, list):
        unread = np.broadcast_to(0.0, len(codes))
        values = [unread if column is None else column for column in values]
    return PreparedTable(layout, Matrix(values), codes)


class Part(NamedTuple):
    """A shard's share of a frontier: how many rows it has in each node, and a batch's arrays."""

    counts: np.ndarray
    rows: np.ndarray
    labels: np.ndarray | None
    targets: np.ndarray | None
    weights: np.ndarray | None


Mover = Callable[[Shard, Part], Part]  # from a share of some nodes to that of some children


@dataclass(frozen=True, eq=False)
class ChosenSplits:
    """A frontier's nodes with the splits that the client chose."""

    nodes: np.ndarray
    splits: np.ndarray
    categories: Categories | None


class Outline(NamedTuple):
    """What growth starts from.

    Attributes
    ----------
    root, lows : ndarray
        The record of all the rows, and the lowest value in each bin.
    least_amount : float
        The least positive weight x target, if the objective needs it.
    row_bytes, read_bytes : int
        The size of a row that is handed over to another worker, and of the largest partition.
    facts : dict
        What each column's values are like.
    """

    root: np.ndarray
    lows: np.ndarray
    least_amount: float
    row_bytes: int
    read_bytes: int
    facts: dict[int, Facts]


class BinRequest(NamedTuple):
    """Bins to be divided, in order of node, column and value. `divide_bins` explains them."""

    nodes: np.ndarray
    places: np.ndarray
    codes: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    n_parts: np.ndarray


class FinerBins(NamedTuple):
    """The answer to a request: a key, the lowest and highest value, and the sums of each bin.

    The sums are as wide as those of the node with the most classes, and padded with zeros.
    """

    keys: np.ndarray
    ends: np.ndarray
    sums: np.ndarray


def _count_bytes(values: Any) -> int:
    if isinstance(values, list):
        return sum(map(_count_bytes, values))
    return 0 if values is None else values.data.nbytes  # of an array or a sparse matrix


def make_shard(plan: Plan, sample: Sample) -> Shard:
    """Bin a partition's training rows."""
    table = sample.own_table()
    codes, lows = plan.layout.bins.encode(Matrix(table.values), None, Workers(1))
    values, is_exact = table.values, plan.learner.max_bins is None
    if not (is_exact and isinstance(values, np.ndarray) and values.flags.c_contiguous):
        counts = enumerate(plan.layout.category_counts)
        values = [table.column(index) if count or is_exact else None for index, count in counts]
    targets, weights = in_units(sample, plan.target_unit, plan.weight_unit)
    if not plan.is_weighted:
        weights = None
    elif weights is None:  # all of this partition's weights are 1
        weights = np.full(sample.n_rows, 1 / plan.weight_unit)
    # A view would keep the whole partition in memory.
    targets, weights = (None if own is None else own.copy() for own in (targets, weights))
    labels = sample.y.astype(np.min_scalar_type(plan.n_classes)) if targets is None else None
    facts = find_facts(table, range(table.n_columns), None)
    read_bytes = _count_bytes(sample.table.values)
    buffer = np.lib.stride_tricks.as_strided(codes, [codes.size + CODE_PADDING], [codes.itemsize])
    shard = Shard(
        plan, sample.n_rows, buffer, values, labels, targets, weights, lows, facts, read_bytes
    )
    if not plan.counts_units:
        return shard
    given = sample.sample_weight
    return shard._replace(
        keys=row_keys(table), sample_weight=None if given is None else given.copy()
    )


def _all_rows(shard: Shard) -> Part:
    labels = shard.labels
    if labels is not None:
        labels = stacked_labels(shard.plan.problem(), labels.astype(np.int32))
    rows = np.arange(shard.n_rows, dtype=np.int32)
    return Part(np.array([len(rows)]), rows, labels, shard.targets, shard.weights)


def describe_shard(shard: Shard) -> Outline:
    """Return the outline of the shard's rows alone."""
    plan, batch = shard.plan, shard.batch(_all_rows(shard))
    root = describe_root(plan.problem(), batch, plan.learner.seed, Workers(1))
    needs_counts = plan.learner.objective.needs_counts
    least = least_amount(shard.targets, shard.weights) if needs_counts else 0
    moved = [batch.label_array, batch.target_array, batch.weight_array, shard.values]
    moved += [] if plan.learner.max_bins is None else [shard.codes]
    row_bytes = _count_bytes(moved) // shard.n_rows
    return Outline(root, shard.lows, least, row_bytes, shard.read_bytes, shard.facts)


def root_part(root: np.ndarray, shard: Shard) -> Part:
    """Return the shard's share of the root."""
    part = _all_rows(shard)
    return part if part.labels is None else part._replace(labels=number_present(root, part.labels))


def _frontier(nodes: np.ndarray, shard: Shard, part: Part, is_weighted: bool) -> LocalFrontier:
    """Return nodes that have the statistics of all partitions, and the rows of this one."""
    nodes, batch = nodes.copy(), shard.batch(part)
    nodes["count"], nodes["start"] = part.counts, offsets_of(part.counts)[:-1]
    if is_weighted:
        batch.weigh_rows()
    return LocalFrontier(Kernels(shard.plan.problem(), Workers(1)), batch, nodes, 0)


def sum_bins(
    nodes: np.ndarray, built: np.ndarray, n_sums: int, is_weighted: bool, shard: Shard, part: Part
) -> np.ndarray:
    """Return the `n_sums` numbers in the histograms of the nodes `built`, then all row counts."""
    frontier = _frontier(nodes, shard, part, is_weighted)
    problem, n_bins = frontier.problem, shard.plan.layout.n_bins
    has_counts = has_exact_sums(problem, is_weighted)  # whole counts travel in fewer bytes
    sums = np.zeros(
        n_sums + len(nodes), np.min_scalar_type(part.counts.max()) if has_counts else float
    )
    sums[n_sums:] = part.counts
    occupied = frontier.nodes.take(built[part.counts[built] > 0])
    starts, sizes = (
        occupied["histogram_start"].copy(),
        n_bins * bin_sizes(problem, occupied, is_weighted),
    )
    # All nodes are built in one buffer, so that it stays in the cache.
    histograms = Histograms(np.empty(sizes.max(initial=0)), n_bins, is_weighted, is_exact=True)
    no_siblings, is_part = occupied.copy(), np.zeros(len(occupied), bool)
    occupied["histogram_start"], no_siblings["histogram_start"] = 0, -1
    build = partial(
        build_histograms, problem, frontier.batch, histograms, occupied, no_siblings, is_part
    )
    for index, (start, size) in enumerate(zip(starts.tolist(), sizes.tolist(), strict=True)):
        build(index, index + 1)
        sums[start : start + size] = histograms.array[:size]
    return sums


def merge_finer_bins(*parts: FinerBins | None) -> FinerBins | None:
    """Add up the bins of equal keys, and put them in order."""
    if not (found := [part for part in parts if part is not None and len(part.keys)]):
        return None
    keys, ends, sums = map(np.concatenate, zip(*found, strict=True))
    order = keys.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    lows = np.minimum.reduceat(ends[order, 0], starts)
    ends = np.column_stack([lows, np.maximum.reduceat(ends[order, 1], starts)])
    return FinerBins(keys[order[starts]], ends, np.add.reduceat(sums.take(order, axis=0), starts))


def sum_finer_bins(
    nodes: np.ndarray, request: BinRequest, width: int, shard: Shard, part: Part
) -> FinerBins | None:
    """Return what the shard's rows come to in the parts of some bins, with `width` sums each."""
    frontier, found = _frontier(nodes, shard, part, shard.plan.is_weighted), []
    is_new = (np.diff(request.nodes, prepend=-1) != 0) | (np.diff(request.places, prepend=-1) != 0)
    for start, stop in pairwise([*np.flatnonzero(is_new).tolist(), len(is_new)]):
        if part.counts[index := request.nodes[start]]:
            column = frontier.nodes[index : index + 1], request.places[start], start
            bins = (array[start:stop] for array in request[2:])
            keys, ends, sums = divide_bins(frontier.problem, frontier.batch, *column, *bins)
            if sums.shape[1] < width:
                sums = np.pad(sums, [(0, 0), (0, width - sums.shape[1])])
            found.append(FinerBins(keys, ends, sums))
    return merge_finer_bins(*found)


def _split(
    chosen: ChosenSplits, frontier: LocalFrontier, needed: np.ndarray
) -> tuple[Step, np.ndarray]:
    """Split the needed nodes that have rows here; also say which of all children that makes."""
    splits, applies = chosen.splits.copy(), needed & (frontier.nodes["count"] > 0)
    made = np.flatnonzero(np.repeat(applies, splits["n_children"]))
    splits["n_children"] *= applies
    return frontier.apply(splits, chosen.categories, None), made


def describe_children(
    chosen: ChosenSplits, is_weighted: bool, shard: Shard, part: Part
) -> np.ndarray:
    """Return the records that the children would have if these were all the rows."""
    frontier = _frontier(chosen.nodes, shard, part, is_weighted)
    step, made = _split(chosen, frontier, np.ones(len(chosen.nodes), bool))
    children = np.zeros(chosen.splits["n_children"].sum(), step.children.dtype)
    children[made] = step.children
    return children


def advance(
    chosen: ChosenSplits,
    opened: np.ndarray,
    children: np.ndarray,
    is_weighted: bool,
    shard: Shard,
    part: Part,
) -> Part:
    """Return the shard's share of the children `opened`, whose records are `children`."""
    frontier = _frontier(chosen.nodes, shard, part, is_weighted)
    needed = np.zeros(len(chosen.nodes), bool)
    needed[chosen.splits["n_children"].cumsum().searchsorted(opened, "right")] = True
    step, made = _split(chosen, frontier, needed)
    own = np.flatnonzero(np.isin(made, opened) & (step.children["count"] > 0))
    places = opened.searchsorted(made[own])
    # These decide how a child numbers its classes and weighs its fractional instances.
    for name in ("stats", "missing_share"):
        step.children[name][own] = children[name][places]
    counts = np.zeros(len(opened), np.int64)
    counts[places] = step.children["count"][own]
    if shard.plan.n_outputs == 1 and not frontier.problem.is_fractional:
        room = empty_like(part[1:], int(counts.sum()))
        frontier.batch.use_spare(Batch(frontier.batch.table, *room))
    # A move in place overwrites only presorted indices. There are none, so it is pure too.
    batch = frontier.move(step, own, in_place=not frontier.problem.is_fractional)
    return Part(counts, batch.row_array, batch.label_array, batch.target_array, batch.weight_array)
