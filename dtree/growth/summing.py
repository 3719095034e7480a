"""The top of a binned tree, where only the smaller of two siblings needs a pass over its rows."""

from threading import Lock

import numpy as np

from dtree._core.batch import Batch
from dtree._core.splitter import Splitter
from dtree.growth.frontier import Frontier, Step
from dtree.growth.sums import Subtraction, count_sums

# Past either limit, keeping a level's histograms costs more than subtracting them saves.
MAX_BYTES = 1 << 22
MIN_CELLS_PER_SUM = 64


def with_sums(frontier: Frontier, first_bins: np.ndarray, subtraction: Subtraction) -> Frontier:
    """Return the frontier with its histograms built, if their sums are exact and that pays."""
    task, batch = frontier.task, frontier.batch
    if not Subtraction.is_exact(task, batch.weight_array is not None) or task.max_features:
        return frontier
    sizes = count_sums(task, frontier.nodes, first_bins[-1], False)
    if sizes.sum() > min(MAX_BYTES // 8, batch.size * task.n_columns // MIN_CELLS_PER_SUM):
        return frontier
    summing = SummingFrontier(frontier.kernels, batch, frontier.nodes, frontier.depth)
    summing.sum_bins(first_bins, sizes, subtraction)
    return summing


class SummingFrontier(Frontier):
    """A frontier that keeps its histograms for its children."""

    def sum_bins(self, first_bins: np.ndarray, sizes: np.ndarray, subtraction: Subtraction) -> None:
        """Build the histograms. Counts add exactly, so each thread takes a slice of every node."""
        built = self.nodes.take(subtraction.lay_out(self.nodes, sizes))
        n_slices = self.workers.parts_for(int(built["count"].sum()) * self.task.n_columns)
        sums, lock = np.zeros(sizes.sum()), Lock()

        def add_slice(index: int) -> None:
            nodes, own = built.copy(), np.zeros(len(sums))
            skipped = built["count"] * index // n_slices
            nodes["start"] += skipped
            nodes["count"] = built["count"] * (index + 1) // n_slices - skipped
            batch = Batch(self.batch.row_array, self.batch.label_array, None, None)
            batch.use_sums(own, first_bins)
            self.kernels.search(Splitter.sum_bins, batch, nodes, 0, len(nodes))
            with lock:
                np.add(sums, own, out=sums)

        self.workers.run(add_slice, [(index,) for index in range(n_slices)])
        subtraction.complete(self.task, self.nodes, sums, first_bins[-1])
        self.batch.use_sums(sums, first_bins)

    def move(self, step: Step, opened: np.ndarray, in_place: bool) -> Frontier:
        """Return the frontier of some children, with its histograms if those still pay."""
        subtraction = Subtraction.among(self, step, opened, self.batch.weight_array is not None)
        return with_sums(
            super().move(step, opened, in_place), self.batch.first_bin_array, subtraction
        )
