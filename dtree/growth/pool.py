"""The histograms of large nodes, kept so that only the smaller of two siblings reads its rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dtree._core.batch import Batch
from dtree._core.bookkeeping import cut_into_parts
from dtree._core.problem import Problem
from dtree._core.search.stored import Histograms, bin_sizes, build_histograms, inherit_histograms
from dtree.growth.frontier import Step
from dtree.growth.sharing import node_spans
from dtree.prepared.bins import aligned_empty
from dtree.threads import Workers

# Below these sizes, building a node's histograms again costs less than keeping them.
CELLS_PER_SUM = 8
LEAST_ROWS = 512
LEAST_CELLS = 1 << 19
# Subtracted sums keep the rounding of the node that they were built for. They are built again
# once the loss or the weight has fallen to this part of that node's.
_LEAST_SHARE = 1e-4


class Siblings(NamedTuple):
    """Pairs of children, of which the larger takes its parent's histograms less the smaller's."""

    parents: np.ndarray
    larger: np.ndarray
    smaller: np.ndarray

    @classmethod
    def of(cls, step: Step, has_histograms: np.ndarray) -> "Siblings":
        """Pair the children of the binary splits of some of a frontier's nodes."""
        parents = np.flatnonzero(has_histograms & (step.splits["n_children"] == 2))
        lefts, counts = step.first_children[parents], step.children["count"]
        right_is_larger = counts[lefts + 1] > counts[lefts]
        return cls(parents, lefts + right_is_larger, lefts + ~right_is_larger)

    def only(self, mask: np.ndarray) -> "Siblings":
        """Return the pairs in a mask."""
        return Siblings(*(own[mask] for own in self))


def has_exact_sums(problem: Problem, is_weighted: bool) -> bool:
    """Return whether bins hold only whole counts, which subtract exactly."""
    return bool(problem.has_classes) and problem.n_outputs == 1 and not is_weighted


def pays(problem: Problem, n_rows: int) -> bool:
    """Return whether subtraction over so many rows saves more than its bookkeeping costs."""
    return n_rows * problem.layout.n_coded >= LEAST_CELLS


def _scales(nodes: np.ndarray) -> np.ndarray:
    return np.column_stack([nodes["weight"], nodes["weight"] * nodes["impurity"]])


class HistogramPool:
    """Room for the histograms of each node of at least `least_rows` rows."""

    def __init__(self, problem: Problem, batch: Batch, root: np.ndarray, workers: Workers) -> None:
        self._problem, self._workers = problem, workers
        layout, is_weighted = problem.layout, batch.weight_array is not None
        self._node_size = layout.n_coded_bins * int(bin_sizes(problem, root, is_weighted)[0])
        self.least_rows = max(CELLS_PER_SUM * self._node_size // layout.n_coded, LEAST_ROWS)
        capacity = batch.size // self.least_rows
        self.histograms = Histograms(
            aligned_empty(capacity * self._node_size, np.float64),
            layout.n_coded_bins,
            is_weighted,
            has_exact_sums(problem, is_weighted),
        )
        self._least_scales = np.zeros((capacity, 2))

    def plan(self, nodes: np.ndarray, step: Step, is_open: np.ndarray) -> Siblings:
        """Hand each parent's histograms to its larger child, and return the pairs where it did."""
        children = step.children
        pairs = Siblings.of(step, nodes["histogram_start"] >= 0)
        larger, starts = children.take(pairs.larger), nodes["histogram_start"][pairs.parents]
        inherits = is_open[pairs.larger] & self._is_large(larger)
        if not self.histograms.is_exact:
            inherits &= (_scales(larger) > self._least_scales[starts // self._node_size]).all(
                axis=1
            )
        children["histogram_start"][pairs.larger[inherits]] = starts[inherits]
        return pairs.only(inherits)

    def _is_large(self, nodes: np.ndarray) -> np.ndarray:
        return (nodes["count"] >= self.least_rows) & (nodes["index_start"] < 0)

    def fill(
        self,
        batch: Batch,
        parents: np.ndarray,
        children: np.ndarray,
        is_open: np.ndarray,
        pairs: Siblings,
    ) -> None:
        """Build the histograms of the large open children, whose rows have moved to `batch`."""
        problem, histograms, starts = self._problem, self.histograms, children["histogram_start"]
        is_built = is_open & self._is_large(children) & (starts < 0)
        is_free = np.ones(len(self._least_scales), bool)
        is_free[starts[pairs.larger] // self._node_size] = False
        places = np.flatnonzero(is_free)[: np.count_nonzero(is_built)]
        starts[is_built] = places * self._node_size
        self._least_scales[places] = _scales(children.compress(is_built)) * _LEAST_SHARE
        if problem.n_classes != 2:  # else a child's bins already have the form of its parent's
            arguments = children.take(pairs.larger), parents.take(pairs.parents), histograms
            inherit = partial(inherit_histograms, problem, histograms, *arguments)
            self._workers.run_spans(inherit, len(pairs.larger), len(pairs.larger) * self._node_size)

        is_built[pairs.smaller] = True
        built = np.flatnonzero(is_built)
        if len(built):
            partners = np.full(len(children), -1)
            partners[pairs.smaller] = pairs.larger
            siblings = children.take(partners[built])
            siblings["histogram_start"][partners[built] < 0] = -1
            self._build(batch, children.take(built), siblings)

    def _build(self, batch: Batch, nodes: np.ndarray, siblings: np.ndarray) -> None:
        """Share even one node's rows among threads. Rounding here never decides a split."""
        workers, n_rows = self._workers, int(nodes["count"].sum())
        work = n_rows * self._problem.layout.n_coded + len(nodes) * self._node_size
        share = max(n_rows // (2 * workers.parts_for(work) - 1), self.least_rows)
        n_parts = -(-nodes["count"] // share)
        summed = nodes["histogram_start"][(n_parts > 1) & (nodes["histogram_start"] >= 0)]

        def clear(first: int, stop: int) -> None:
            for start in summed[first:stop].tolist():
                self.histograms.array[start : start + self._node_size] = 0

        workers.run_spans(clear, len(summed), len(summed) * self._node_size)
        parts, owners = cut_into_parts(nodes, n_parts)
        arguments = batch, self.histograms, parts, siblings.take(owners), n_parts[owners] > 1
        sizes = parts["count"] + self.least_rows // CELLS_PER_SUM
        workers.run(
            partial(build_histograms, self._problem, *arguments), node_spans(workers, sizes, work)
        )
