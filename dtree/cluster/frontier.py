"""Open nodes whose rows are on the workers, and whose summed histograms are on the client."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from dtree._core.partition.merging import apply_to_histograms
from dtree._core.search.stored import Histograms, bin_sizes, inherit_histograms, subtract_histograms
from dtree.cluster import shards
from dtree.cluster.refinement import NodeSearch, Refiner
from dtree.cluster.remote import RemoteShards
from dtree.cluster.shards import ChosenSplits
from dtree.cluster.subtrees import Subtrees
from dtree.growth.frontier import Categories, Frontier, Kernels, Step, Terms
from dtree.growth.pool import Siblings, has_exact_sums
from dtree.tree import offsets_of


class Shared(NamedTuple):
    """What all frontiers of one fit share.

    Attributes
    ----------
    refiner : Refiner or None
        It finds the splits, if a cut may fall inside a bin.
    subtrees : Subtrees or None
        It takes the nodes that one worker can finish, if any may be handed over.
    most_bytes, most_rows : int
        The limits of one step, which only its last node may pass.
    """

    remote: RemoteShards
    kernels: Kernels
    refiner: Refiner | None
    subtrees: Subtrees | None
    most_bytes: int
    most_rows: int


class ClusterFrontier(Frontier):
    """Open nodes with their histograms. `parts` are the shards' shares of their rows."""

    histograms: Histograms

    def __init__(
        self,
        shared: Shared,
        nodes: np.ndarray,
        depth: int,
        histograms: Histograms,
        parts: Sequence[Delayed],
    ) -> None:
        super().__init__(shared.kernels, nodes, int(nodes["count"].sum()), depth)
        self._shared, self.histograms, self._parts = shared, histograms, parts
        self._searches: list[NodeSearch] = []

    def best_splits(self) -> np.ndarray:
        """Return each node's best split; its score is -inf if there is none."""
        if self._shared.refiner is None:
            return super().best_splits()
        divide = partial(self._shared.remote.divide_bins, self._parts, self.nodes)
        self._searches = self._shared.refiner.search(self.nodes, self.histograms, divide)
        return np.concatenate([search.split for search in self._searches])

    def apply(self, splits: np.ndarray, categories: Categories | None, terms: Terms | None) -> Step:
        """Place the thresholds of splits whose categories are listed, and describe the children."""
        problem, histograms, firsts = (
            self.problem,
            self.histograms,
            offsets_of(splits["n_children"]),
        )
        children = np.empty(firsts[-1], problem.node_dtype)
        if self._shared.refiner is None:
            arguments = self.nodes, splits, categories, firsts, children
            apply_to_histograms(problem, histograms, *arguments)
        for index, search in enumerate(self._searches):
            own = children[firsts[index] : firsts[index + 1]]
            search.apply(splits[index : index + 1], categories, own)
        self._chosen, self._searches = ChosenSplits(self.nodes, splits.copy(), categories), []
        if len(children) and not problem.has_classes:  # only the rows give their exact means
            described = self._shared.remote.describe_children(
                self._parts, self._chosen, histograms.is_weighted
            )
            for name in ("weight", "impurity", "stats"):
                children[name] = described[name]
        return Step(splits, categories, terms, firsts, children)

    def descend(self, step: Step, is_open: np.ndarray) -> list[Callable[[], Frontier]]:
        """Hand over the children that a worker can finish, and divide the others into steps."""
        shared, opened = self._shared, is_open.nonzero()[0]
        is_weighted = self.histograms.is_weighted or self.has_fractional_rows(step)
        children = step.children.take(opened)
        n_bytes = 8 * self.histograms.n_bins * bin_sizes(self.problem, children, is_weighted)
        if shared.subtrees is not None:
            is_taken = shared.subtrees.pays(children, self.depth + 1, n_bytes)
            for group in shared.subtrees.groups(children["count"][is_taken]):
                taken = opened[is_taken][group]
                nodes, move = step.children.take(taken), self._mover(step, taken, is_weighted)
                shared.subtrees.hand_over(nodes, self.depth + 1, move, self._parts)
            opened, children, n_bytes = (own[~is_taken] for own in (opened, children, n_bytes))
        if not len(opened):
            return []
        batches = offsets_of(n_bytes)[:-1] // shared.most_bytes
        batches += offsets_of(children["count"])[:-1] // shared.most_rows
        bounds = [0, *(np.flatnonzero(np.diff(batches)) + 1), len(opened)]
        return [
            partial(self._advance, step, opened[start:stop], is_weighted)
            for start, stop in pairwise(bounds)
        ]

    def _mover(self, step: Step, moved: np.ndarray, is_weighted: bool) -> shards.Mover:
        return partial(shards.advance, self._chosen, moved, step.children.take(moved), is_weighted)

    def _advance(self, step: Step, opened: np.ndarray, is_weighted: bool) -> Frontier:
        problem, remote, nodes = self.problem, self._shared.remote, step.children.take(opened)
        # The histograms decide the splits here, so only whole counts may be subtracted.
        pairs = Siblings.of(step, np.full(len(self.nodes), has_exact_sums(problem, is_weighted)))
        pairs = pairs.only(np.isin(pairs.larger, opened) & np.isin(pairs.smaller, opened))
        larger, smaller = opened.searchsorted(pairs.larger), opened.searchsorted(pairs.smaller)
        built = np.delete(np.arange(len(nodes)), larger)
        moved = remote.map(self._mover(step, opened, is_weighted), self._parts)
        histograms, parts = remote.sum_histograms(moved, nodes, built, is_weighted)
        heirs, parents = nodes.take(larger), self.nodes.take(pairs.parents)
        inherit_histograms(problem, histograms, heirs, parents, self.histograms, 0, len(heirs))
        subtract_histograms(problem, histograms, heirs, nodes.take(smaller))
        return ClusterFrontier(self._shared, nodes, self.depth + 1, histograms, parts)
