"""The shards of a fit on the workers, and the sums that the client asks of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from dtree._core.partition.merging import merge_nodes
from dtree._core.search.stored import Histograms, bin_sizes
from dtree.cluster import shards
from dtree.cluster.partitions import call, reduce
from dtree.cluster.shards import BinRequest, ChosenSplits, FinerBins, Outline, Plan
from dtree.data import merge_facts
from dtree.tree import offsets_of

_CHANGED = (
    "A partition was computed again and came out different. Seed what is random in the "
    "collection, or write it to files first."
)


def _add_histograms(*sums: np.ndarray) -> np.ndarray:
    dtype = sums[0].dtype
    if dtype.kind == "u":
        dtype = np.min_scalar_type(sum(int(counts.max()) for counts in sums))
    total = sums[0].astype(dtype)
    for other in sums[1:]:
        total += other
    return total


def _merge_records(plan: Plan, first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    problem, merged = plan.problem(), first.copy()
    for other in others:
        merge_nodes(problem, merged, other, np.arange(len(other)))
    return merged


def _merge_roots(plan: Plan, *parts: Outline) -> Outline:
    roots, lows, amounts, row_bytes, read_bytes, facts = zip(*parts, strict=True)
    root, sizes = _merge_records(plan, *roots), (max(row_bytes), max(read_bytes))
    return Outline(root, np.min(lows, axis=0), min(amounts), *sizes, merge_facts(facts))


def check_counts(counts: np.ndarray, nodes: np.ndarray) -> None:
    """Raise unless the workers found as many rows in some nodes as they did before."""
    if not np.array_equal(counts, nodes["count"]):
        raise RuntimeError(_CHANGED)


@dataclass(frozen=True, eq=False)
class RemoteShards:
    """The persisted shards that follow a plan. `parts` are their shares of a frontier."""

    plan: Plan
    shards: Sequence[Delayed]

    def map(self, function: Callable[..., Any], parts: Sequence[Delayed]) -> list[Delayed]:
        """Call a function on each shard and its part."""
        return [call(function, *pair) for pair in zip(self.shards, parts, strict=True)]

    def describe_root(self) -> Outline:
        """Return the outline of all the rows."""
        described = [call(shards.describe_shard, shard) for shard in self.shards]
        return reduce(partial(_merge_roots, self.plan), described).compute()

    def root_parts(self, root: np.ndarray) -> list[Delayed]:
        """Return the shards' shares of the root."""
        return [call(partial(shards.root_part, root), shard) for shard in self.shards]

    def describe_children(
        self, parts: Sequence[Delayed], chosen: ChosenSplits, is_weighted: bool
    ) -> np.ndarray:
        """Return the records of the children of some splits, from their rows."""
        described = self.map(partial(shards.describe_children, chosen, is_weighted), parts)
        return reduce(partial(_merge_records, self.plan), described).compute()

    def sum_histograms(
        self, parts: Sequence[Delayed], nodes: np.ndarray, built: np.ndarray, is_weighted: bool
    ) -> tuple[Histograms, list[Delayed]]:
        """Make room for the nodes' histograms, and have the workers fill those of `built`.

        Also return the parts, which the workers now keep.
        """
        n_bins = self.plan.layout.n_bins
        sizes = n_bins * bin_sizes(self.plan.problem(), nodes, is_weighted)
        order = np.concatenate([built, np.setdiff1d(np.arange(len(nodes)), built)])
        nodes["histogram_start"][order] = offsets_of(sizes[order])[:-1]
        n_sums = int(sizes[built].sum())
        own_sums = self.map(partial(shards.sum_bins, nodes, built, n_sums, is_weighted), parts)
        total, *parts = dask.persist(reduce(_add_histograms, own_sums), *parts)
        summed = total.compute()
        check_counts(summed[n_sums:], nodes)
        sums = np.empty(sizes.sum())
        sums[:n_sums] = summed[:n_sums]
        return Histograms(sums, n_bins, is_weighted, is_exact=True), list(parts)

    def divide_bins(
        self, parts: Sequence[Delayed], nodes: np.ndarray, request: BinRequest, width: int
    ) -> FinerBins:
        """Return the finer bins that a request asks for, with `width` sums each."""
        own = self.map(partial(shards.sum_finer_bins, nodes, request, width), parts)
        if (finer := reduce(shards.merge_finer_bins, own).compute()) is None:
            raise RuntimeError(_CHANGED)
        return finer
