"""The open nodes of one depth, and the search for their splits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dtree._core.batch import Batch
from dtree._core.problem import SPLIT, Problem
from dtree._core.search.splitter import Splitter
from dtree._core.search.stored import Histograms
from dtree.growth.sharing import Parts, Span, node_spans, tiles
from dtree.threads import PerThread, Workers, even_spans
from dtree.tree import offsets_of, ranges

_SPLITS_AT_A_TIME = 1 << 17
_WORK_PER_ROW = 3

Terms = tuple[np.ndarray, np.ndarray, np.ndarray]  # int32 features, weights, fills
Categories = tuple[np.ndarray, np.ndarray]  # int32 codes and branches


@dataclass(slots=True)
class Step:
    """The splits of a frontier's nodes, and the children that they make.

    A node that stays a leaf has a split with no children.
    """

    splits: np.ndarray
    categories: Categories | None
    terms: Terms | None
    first_children: np.ndarray
    children: np.ndarray
    parts: Parts | None = None


class Kernels:
    """What all frontiers of one fit share."""

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self.problem, self.workers = problem, workers
        self.search = PerThread(partial(Splitter, problem)).call
        # Roughly the nanoseconds that it takes to search one cell.
        is_plain = 0 < problem.n_classes <= 2 and not (
            problem.layout.has_categories or problem.random_cuts or problem.max_features
        )
        self.cell_cost = 2 - is_plain if problem.objective.has_sums else 16


class Frontier:
    """Open nodes of one depth. Subclasses keep their rows, in memory or on a cluster.

    Attributes
    ----------
    nodes : ndarray
        The nodes' records.
    batch : Batch or None
        Their rows, if those are here.
    histograms : Histograms or None
        The stored histograms of some of them; of all, if the rows are not here.
    """

    batch: Batch | None = None
    histograms: Histograms | None = None

    def __init__(self, kernels: Kernels, nodes: np.ndarray, n_rows: int, depth: int) -> None:
        self.kernels, self.nodes, self.depth = kernels, nodes, depth
        self.problem, self.workers, self.n_rows = kernels.problem, kernels.workers, n_rows

    def apply(self, splits: np.ndarray, categories: Categories | None, terms: Terms | None) -> Step:
        """Place the thresholds of splits whose categories are listed, and describe the children."""
        raise NotImplementedError

    def descend(self, step: Step, is_open: np.ndarray) -> list[Callable[[], "Frontier"]]:
        """Return calls that each make a frontier of some of the open children."""
        raise NotImplementedError

    def node_spans(self, work: int) -> list[Span]:
        """Share the nodes among threads, for a job of `work` cells."""
        return node_spans(self.workers, self.nodes["count"], work)

    def searcher(self, method: Callable[..., None], nodes: np.ndarray) -> Callable[..., None]:
        """Return a method of `Splitter`, bound to some of the nodes."""
        return partial(self.kernels.search, method, self.batch, self.histograms, nodes)

    def count_cells(self, nodes: np.ndarray, n_columns: int) -> int:
        """Count the cells of some nodes in that many dense columns, or else the sparse ones."""
        n_rows = self.n_rows if nodes is self.nodes else int(nodes["count"].sum())
        if self.batch is None or self.batch.cell_array is None:
            return n_rows * n_columns
        return int(nodes["cell_count"].sum()) * 4 + n_rows * self.batch.n_indices

    def best_splits(self) -> np.ndarray:
        """Return each node's best split; its score is -inf if there is none."""
        return self.search_nodes(self.nodes)

    def search_nodes(self, nodes: np.ndarray, most_sorted: float | None = None) -> np.ndarray:
        """Return the best splits of some nodes, which are screened if `most_sorted` is given."""
        problem, n_nodes, n_columns = self.problem, len(nodes), self.problem.layout.n_columns
        search = partial(self.searcher(Splitter.best_splits, nodes), most_sorted or np.inf)
        work = self.count_cells(nodes, problem.max_features or n_columns) * self.kernels.cell_cost
        if self.workers.parts_for(work) == 1:
            splits = np.empty(n_nodes, SPLIT)
            search(splits, 0, n_nodes, 0, n_columns)
            return splits
        if problem.max_features or most_sorted is not None:
            spans, columns = node_spans(self.workers, nodes["count"], work), [(0, n_columns)]
        else:
            spans, columns = tiles(
                self.workers, nodes["count"], n_columns, work, problem.layout.has_categories
            )
        found = np.empty((len(columns), n_nodes), SPLIT)
        self.workers.run(
            search,
            [(found[i], *span, *group) for i, group in enumerate(columns) for span in spans],
        )
        if len(columns) == 1:
            return found[0]
        floor = found["floor"].max(axis=0)
        group = (found["peak"] >= floor).argmax(axis=0)
        splits = found.ravel().take(group * n_nodes + np.arange(n_nodes))
        # Very seldom, a group's choice ties with its own best but not with the best of all.
        for node in np.flatnonzero(splits["score"] < floor).tolist():
            search(splits, node, node + 1, 0, n_columns)
        return splits

    def column_splits(self, nodes: np.ndarray) -> np.ndarray:
        """Return the best split of each of some nodes on each column."""
        layout = self.problem.layout
        found = np.zeros((len(nodes), layout.n_columns), SPLIT)
        work = 2 * self.count_cells(nodes, layout.n_columns)
        spans, columns = tiles(
            self.workers, nodes["count"], layout.n_columns, work, layout.has_categories
        )
        self.workers.run(
            partial(self.searcher(Splitter.column_splits, nodes), found),
            [(*span, *group) for group in columns for span in spans],
        )
        return found

    def pick_splits(self, pick: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Return the splits whose columns ``pick(nodes, splits[node, column])`` gives.

        It gives -1 for a node that has no winner.
        """
        n_nodes, n_columns = len(self.nodes), self.problem.layout.n_columns
        splits = np.empty(n_nodes, SPLIT)
        for start, stop in even_spans(n_nodes, n_nodes * n_columns // _SPLITS_AT_A_TIME + 1):
            found = self.column_splits(self.nodes[start:stop])
            winners = pick(self.nodes[start:stop], found)
            cells = np.arange(stop - start) * n_columns + np.maximum(winners, 0)
            found.ravel().take(cells, out=splits[start:stop])
            splits["score"][start:stop][winners < 0] = -np.inf
        return splits

    def cut_projections(self, n_terms: np.ndarray, terms: Terms) -> np.ndarray:
        """Return the best cut of one projection per node, whose terms lie end to end."""
        splits = np.zeros(len(self.nodes), SPLIT)
        splits["n_terms"], splits["term_start"] = n_terms, offsets_of(n_terms)[:-1]
        search = partial(self.searcher(Splitter.cut_projections, self.nodes), splits, terms)
        self.workers.run(search, self.node_spans(self.n_rows * 20))
        return splits

    def split(self, splits: np.ndarray, terms: Terms | None) -> Step:
        """Finish the splits in place, and describe their children."""
        has_categories = self.problem.layout.has_categories
        return self.apply(splits, self._list_categories(splits) if has_categories else None, terms)

    def _list_categories(self, splits: np.ndarray) -> Categories | None:
        counts = splits["n_categories"]
        counts[splits["n_children"] == 0] = 0
        starts = offsets_of(counts)
        if not starts[-1]:
            return None
        splits["category_start"] = starts[:-1]
        codes, branches = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32)
        search = partial(
            self.searcher(Splitter.list_categories, self.nodes), splits, codes, branches
        )
        self.workers.run(search, self.node_spans(self.n_rows * _WORK_PER_ROW))
        if counts.sum() == starts[-1]:
            return codes, branches
        used = ranges(starts[:-1], counts)
        splits["category_start"] = offsets_of(counts)[:-1]
        return codes[used], branches[used]

    def has_fractional_rows(self, step: Step) -> bool:
        """Return whether a step sends any row down several branches."""
        return self.problem.is_fractional and bool(
            step.children["count"].sum() > self.nodes["count"][step.splits["n_children"] > 0].sum()
        )
