"""Exact splits of nodes whose rows are on the workers.

The client screens each node's histograms. The workers divide the bins that survive, and the client
screens again, until no bin that holds several values can have the best cut or border on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtree._core.partition.merging import apply_to_histograms
from dtree._core.problem import SPLIT, Problem
from dtree._core.search.refinement import FIRST_BIN, PLACED, BinScreen, count_by_bin, numbers_of
from dtree._core.search.splitter import Splitter
from dtree._core.search.stored import Histograms, bin_sizes
from dtree._core.table.prepared import Layout
from dtree.cluster.shards import BinRequest, FinerBins
from dtree.growth.frontier import Categories
from dtree.prepared.bins import Bins

_LEAST_PARTS = 16  # into which a bin is divided
# A round reads a code of every row, and listing a row costs about 16 times that. So bins are listed
# once they hold at most this share of their nodes' rows, or too few rows to be worth a round.
_LISTED_SHARE = 1 / 16
_LEAST_LISTED = 1 << 17
# Where more cuts than this nearly tie, only the winner's bins stay apart, to bound the memory.
_MOST_TIES = 256

# From a request and the most sums in a bin to the workers' answer.
BinDivider = Callable[[BinRequest, int], FinerBins]


class _Lines(NamedTuple):
    """A node's own bins of the ordered columns, in order. Each column's last is for missing values.

    `places` and `codes` say which of the table's bins each lies in, if it is mixed.
    """

    places: np.ndarray
    codes: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    is_mixed: np.ndarray
    sums: np.ndarray

    def take(self, lines: np.ndarray) -> "_Lines":
        return _Lines._make(array.take(lines, axis=0) for array in self)

    def merged(self, is_kept: np.ndarray) -> "_Lines":
        """Merge each run of bins that are not kept into one, which is never divided again."""
        is_apart = is_kept | np.isnan(self.lows)
        # A column's first bin stays apart too, or a column that varies might seem not to.
        is_first = np.diff(self.places, prepend=-1) > 0
        starts = np.flatnonzero(is_apart | is_first | np.roll(is_apart | is_first, 1))
        return self.take(starts)._replace(
            highs=self.highs[np.append(starts[1:], len(is_kept)) - 1],
            is_mixed=(self.is_mixed & is_kept)[starts],
            sums=np.add.reduceat(self.sums, starts),
        )


@dataclass(frozen=True, eq=False)
class Refiner:
    """What the searches of all nodes share.

    Attributes
    ----------
    layout : Layout
        The table's columns and bins.
    problem_for : callable
        Returns the fit's problem on a node's own layout.
    most_bytes : int
        The most that the workers' answer to one request may take.
    """

    layout: Layout
    problem_for: Callable[[Layout], Problem]
    most_bytes: int

    def search(
        self, nodes: np.ndarray, histograms: Histograms, divide: BinDivider
    ) -> list["NodeSearch"]:
        """Return a finished search of each node. `divide` asks the workers."""
        n_bins, is_weighted = self.layout.n_bins, histograms.is_weighted
        sizes = n_bins * bin_sizes(self.problem_for(self.layout), nodes, is_weighted)
        searches = []
        for index, (start, size) in enumerate(zip(nodes["histogram_start"], sizes, strict=True)):
            sums = histograms.array[start : start + size].reshape(n_bins, -1)
            searches.append(NodeSearch(self, nodes[index : index + 1], sums, is_weighted))
        while waiting := [index for index, own in enumerate(searches) if len(own.open_lines)]:
            self._divide_once({index: searches[index] for index in waiting}, divide)
        return searches

    def _divide_once(self, searches: dict[int, "NodeSearch"], divide: BinDivider) -> None:
        """Divide as many open bins as one answer has room for."""
        described = [own.describe_open() for own in searches.values()]
        lines, counts, *facts = map(np.concatenate, zip(*described, strict=True))
        owners = np.repeat(list(searches), [len(own[0]) for own in described])
        widest = max(own.lines.sums.shape[1] for own in searches.values())
        room = max(self.most_bytes // (8 * (widest + 3)), _LEAST_PARTS)
        n_rows = sum(own.n_rows for own in searches.values())
        most_listed = min(max(_LISTED_SHARE * n_rows, _LEAST_LISTED), room)
        is_listed = (counts <= _LEAST_PARTS) | (counts.sum() <= most_listed)
        n_parts = np.clip(np.sqrt(counts) // 2, _LEAST_PARTS, room).astype(np.int64) * ~is_listed
        # Small bins go first, so that one bin's parts are settled before more are made.
        order = counts.argsort(kind="stable")
        asked = np.sort(order[np.where(is_listed, counts, n_parts)[order].cumsum() <= room])
        lines, owners = lines[asked], owners[asked]
        finer = divide(BinRequest(owners, *(array[asked] for array in (*facts, n_parts))), widest)
        numbers = numbers_of(finer.keys)
        for owner in np.unique(owners).tolist():
            first, stop = owners.searchsorted([owner, owner + 1])
            own = slice(*numbers.searchsorted([first, stop]))
            divided = lines[first:stop], lines[numbers[own]]
            searches[owner].replace(*divided, finer.ends[own], finer.sums[own])


class NodeSearch:
    """The search of one node, over bins of its own that grow finer where the best cut may be.

    Attributes
    ----------
    split : ndarray
        The best split between bins, as one record. It is the best of all once no line is open.
    open_lines : ndarray
        The bins among `lines` that must yet be divided.
    """

    def __init__(
        self, refiner: Refiner, node: np.ndarray, sums: np.ndarray, is_weighted: bool
    ) -> None:
        self._refiner, self._is_weighted, bins = refiner, is_weighted, refiner.layout.bins
        self._node, self.split = node.copy(), np.empty(1, SPLIT)
        self._node["histogram_start"], self.n_rows = 0, int(node["count"][0])
        sums, self._category_sums = np.split(sums, [len(bins.lows)])
        places = np.repeat(np.arange(len(bins.columns)), np.diff(bins.starts))
        codes = np.arange(len(places)) - bins.starts[places]
        lines = _Lines(places, codes, bins.lows, bins.highs, bins.is_mixed, sums)
        self._search(lines.take(np.flatnonzero(sums.any(axis=1) | np.isnan(bins.lows))))

    def _search(self, lines: _Lines) -> None:
        table = self._refiner.layout
        starts = np.append(0, np.flatnonzero(np.isnan(lines.lows)) + 1)
        columns = table.bins.columns
        bins = Bins(columns, starts, lines.lows, lines.highs, lines.is_mixed, len(columns))
        layout = Layout(table.category_counts, bins, columns[:0])
        self._problem = problem = self._refiner.problem_for(layout)
        sums = np.concatenate([lines.sums, self._category_sums])
        self._histograms = Histograms(sums, layout.n_bins, self._is_weighted, is_exact=True)
        given, is_compared = (self._histograms, self._node), np.zeros(table.n_columns, np.uint8)
        Splitter(problem).split_at_edges(*given, self.split, is_compared)
        split = self.split[0]
        survives = BinScreen(problem).bounds(*given, split["peak"], is_compared) > -np.inf
        if problem.max_features:  # more columns are drawn if a lone bin turns out to hold one value
            survives[starts[:-1][(np.diff(starts) == 2) & (is_compared[columns] > 0)]] = True
        if not (survives & lines.is_mixed).any():
            self.lines, self.open_lines = lines, np.empty(0, np.intp)
            return
        if np.count_nonzero(survives & ~lines.is_mixed) > _MOST_TIES:
            survives &= lines.is_mixed
            if split["n_children"] and not split["n_categories"]:
                sides = FIRST_BIN - np.array([split["low_at"], split["high_at"]])
                survives[starts[columns.searchsorted(split["feature"])] + sides[sides >= 0]] = True
        self.lines = lines.merged(survives)
        self.open_lines = np.flatnonzero(self.lines.is_mixed)

    def describe_open(self) -> tuple[np.ndarray, ...]:
        """Return the line, number of rows, place, code and two ends of each open bin."""
        own = self.lines.take(self.open_lines)
        counts = count_by_bin(self._problem, self._node, own.sums, self._is_weighted)
        return self.open_lines, counts, own.places, own.codes, own.lows, own.highs

    def replace(
        self, divided: np.ndarray, sources: np.ndarray, ends: np.ndarray, sums: np.ndarray
    ) -> None:
        """Put finer bins, each from one of the lines `divided`, in their place and search again."""
        kept = np.delete(np.arange(len(self.lines.lows)), divided)
        old, (lows, highs), sums = self.lines, ends.T, sums[:, : self.lines.sums.shape[1]]
        finer = _Lines(old.places[sources], old.codes[sources], lows, highs, lows < highs, sums)
        joined = _Lines._make(map(np.concatenate, zip(old.take(kept), finer, strict=True)))
        self._search(joined.take(np.concatenate([kept, sources]).argsort(kind="stable")))

    def apply(self, split: np.ndarray, categories: Categories | None, children: np.ndarray) -> None:
        """Place the threshold of the node's split, and describe its children from the bins."""
        firsts, arguments = np.array([0, len(children)]), (self._histograms, self._node, split)
        apply_to_histograms(self._problem, *arguments, categories, firsts, children)
        split["low_at"] = PLACED
