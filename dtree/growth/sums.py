"""Histograms of whole frontiers, built apart from the search that reads them."""

from dataclasses import dataclass

import numpy as np

from dtree._core.batch import Task
from dtree._core.summed import add_histograms, sums_per_bin
from dtree.growth.bins import Bins
from dtree.growth.frontier import Frontier, Step
from dtree.tree import offsets_of


def first_bins_of(bins: Bins, n_levels: np.ndarray) -> np.ndarray:
    """Return where each column's bins start in a node's histograms, and where the last end."""
    n_bins = n_levels.astype(np.int64) + 1
    n_bins[bins.columns] = np.diff(bins.starts)
    return offsets_of(n_bins).astype(np.int64)


def count_sums(task: Task, nodes: np.ndarray, n_bins: int, is_weighted: bool) -> np.ndarray:
    """Return how many numbers each node's histograms take."""
    widths = np.empty(len(nodes), np.int64)
    sums_per_bin(task, nodes, is_weighted, widths)
    return widths * n_bins


@dataclass(frozen=True, eq=False)
class Subtraction:
    """Which of some children take their histograms from their parent's, less their sibling's.

    Attributes
    ----------
    larger, smaller : ndarray of int
        Pairs of siblings, by position among the children. The smaller is built from rows.
    parents : ndarray
        The record of each pair's parent.
    parent_sums : ndarray or None
        The histograms of the parents' frontier.
    """

    larger: np.ndarray
    smaller: np.ndarray
    parents: np.ndarray
    parent_sums: np.ndarray | None

    @staticmethod
    def is_exact(task: Task, is_weighted: bool) -> bool:
        """Return whether bins hold only whole counts. No others are subtracted."""
        return bool(task.has_classes) and task.n_outputs == 1 and not is_weighted

    @classmethod
    def of_none(cls) -> "Subtraction":
        """Return the subtraction that leaves every node to be built."""
        none = np.empty(0, np.intp)
        return cls(none, none, none, None)

    @classmethod
    def among(
        cls, frontier: Frontier, step: Step, opened: np.ndarray, is_weighted: bool
    ) -> "Subtraction":
        """Pair the children of binary splits where both are among `opened`, which ascends."""
        task, sums = frontier.task, frontier.batch.sum_array
        if not cls.is_exact(task, is_weighted):
            return cls.of_none()
        parents = step.first_children.searchsorted(opened, "right") - 1
        is_pair = (parents[1:] == parents[:-1]) & (step.splits["n_children"][parents[1:]] == 2)
        lefts = np.flatnonzero(is_pair)
        counts = step.children["count"][opened]
        right_is_larger = counts[lefts + 1] > counts[lefts]
        larger, smaller = lefts + right_is_larger, lefts + ~right_is_larger
        return cls(larger, smaller, frontier.nodes.take(parents[lefts]), sums)

    def lay_out(self, children: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Give the children their `sums_start`; return those to build, whose sums come first."""
        built = np.delete(np.arange(len(children)), self.larger)
        order = np.concatenate([built, self.larger])
        children["sums_start"][order] = offsets_of(sizes[order])[:-1]
        return built

    def complete(self, task: Task, children: np.ndarray, sums: np.ndarray, n_bins: int) -> None:
        """Fill the larger siblings' histograms, which must be zero so far."""
        if self.parent_sums is not None:
            larger = children.take(self.larger)
            add_histograms(task, larger, sums, self.parents, self.parent_sums, n_bins, 1)
            add_histograms(task, larger, sums, children.take(self.smaller), sums, n_bins, -1)
