"""The search itself: rollouts from the root down, with alternating optimisation between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from math import ceil
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from dtree._core.optimize.searcher import CodedRows, RowSet, Searcher
from dtree.growth.optimizing import drafts
from dtree.growth.optimizing.drafts import Test, count_leaves
from dtree.growth.optimizing.views import Views
from dtree.prepared.edges import spread_rows
from dtree.threads import PerThread, Workers, even_spans

EffortName = Literal["fast", "thorough"]
Map = Callable[[Callable[..., Any], list[tuple[Any, ...]]], list[Any]]


@dataclass(frozen=True)
class Effort:
    """How widely to search.

    Attributes
    ----------
    max_rows, n_bins : int
        The rows that the search reads, and the quantiles of each column.
    n_candidates, n_finalists : int
        The tests that a node completes to a tree, and the best of those trees that it sweeps.
    lookahead_cuts : int
        The cuts of each column that are judged together with the best tests below them.
    """

    max_rows: int
    n_bins: int
    n_candidates: int
    n_finalists: int
    lookahead_cuts: int


EFFORTS = {
    "fast": Effort(1 << 17, 64, 8, 3, 0),
    "thorough": Effort(1 << 18, 128, 16, 3, 8),
}

_TRIAL_ROWS = 4096  # on which candidates are completed, for each 16 leaves
_OVERGROWTH = 1.5
_N_SWEEPS = 2
_N_REGROWTHS = 2
_LOOKAHEAD_CANDIDATES = 4
_DISTINCT_CUTS = 32  # closer cuts of one column count as one candidate
# A change in a node of n cases needs 1 + _CAUTION_CASES / n times the evidence, up to a limit.
_CAUTION_CASES, _MOST_CAUTION = 700, 6


@dataclass
class _Place:
    """A subtree that is to be improved within a budget of leaves and depth."""

    rows: np.ndarray
    draft: np.ndarray
    max_leaves: int
    max_depth: int
    children: tuple["_Place", ...] = ()

    def joined(self) -> np.ndarray:
        if not self.children:
            return self.draft
        return drafts.join(self.draft[0], *(child.joined() for child in self.children))


class Search:
    """Improves trees on some coded rows. The result does not depend on the threads."""

    def __init__(
        self,
        coded: CodedRows,
        views: Views,
        effort: Effort,
        min_evidence: float,
        workers: Workers,
    ) -> None:
        self._coded, self._views, self._effort = coded, views, effort
        self._min_evidence, self._workers = min_evidence, workers
        self._call = PerThread(Searcher).call

    def improve(self, draft: np.ndarray, max_leaves: int, max_depth: int) -> np.ndarray:
        """Return the best tree that the search finds from a draft."""
        rows = np.arange(self._views.codes.shape[1], dtype=np.int32)
        node = RowSet(self._coded, rows, has_histogram=True)
        root = _Place(rows, draft, max_leaves, max_depth)
        rivals = self._rivals(root, self._workers.map)
        starts = [self._better(node, draft, rivals[0]) if rivals else draft]
        for rival in [*rivals, draft]:
            if self._is_new(drafts.first_test(rival), map(drafts.first_test, starts)):
                starts.append(rival)
        n_roots = 2 if max_leaves <= 8 else 3  # first tests that are searched to the bottom
        roots = [_Place(rows, own, max_leaves, max_depth) for own in starts[:n_roots]]
        places = [child for root in roots for child in self._divide(root, node)]
        while places:
            if len(places) < self._workers.n_threads:
                below = [self._descend(place, self._workers.map) for place in places]
            else:
                places.sort(key=lambda place: -len(place.rows) * place.max_leaves)
                below = self._workers.map(self._descend, [(place, _serial) for place in places])
            places = list(chain(*below))
        best, *others = self._workers.map(self._regrow, [(root, node) for root in roots])
        for other in others:
            best = self._better(node, best, other)
        return best

    def _descend(self, place: _Place, run: Map) -> list[_Place]:
        """Give a subtree its best rival's tests if those prove better. Return the places below."""
        node = RowSet(self._coded, place.rows)
        if rivals := self._rivals(place, run):
            place.draft = self._better(node, place.draft, rivals[0])
        return self._divide(place, node)

    def _rivals(self, place: _Place, run: Map) -> list[np.ndarray]:
        """Return trees that start with other tests, the best on the trial rows first."""
        rows, size = place.rows, _TRIAL_ROWS * ceil(place.max_leaves / 16)
        if len(rows) > size and place.max_leaves > 2:
            rows = rows[spread_rows(len(rows), size)]
        trial = RowSet(self._coded, rows, len(rows) / len(place.rows), has_histogram=True)
        stumps = drafts.stumps(self._candidates(place, trial, run))
        spans = even_spans(len(stumps), 1 if run is _serial else self._workers.n_threads)
        found = run(self._complete, [(place, trial, stumps[start:stop]) for start, stop in spans])
        completed = _best_first(chain(*found))
        if place.max_leaves == 2:
            return completed
        finalists = completed[: self._effort.n_finalists]
        return _best_first(run(self._call, [(Searcher.swept, trial, own, 1) for own in finalists]))

    def _candidates(self, place: _Place, trial: RowSet, run: Map) -> list[Test]:
        """Return the best cut, the strongest tests from further down, and then other columns'."""
        by_view = _best_first(self._call(Searcher.best_tests, trial))
        if place.max_leaves == 2:
            return by_view[:1]
        effort, wide, ahead = self._effort, place.draft, []
        size = effort.n_candidates
        if effort.lookahead_cuts and place.max_leaves > 3:
            task = Searcher.look_ahead, trial, effort.lookahead_cuts, place.max_depth == 2
            spans = even_spans(
                self._views.n_ordered, 1 if run is _serial else self._workers.n_threads
            )
            found = run(self._call, [(*task, *span) for span in spans])
            ahead = _best_first(chain(*found))[:_LOOKAHEAD_CANDIDATES]
        if count_leaves(wide) <= size:  # grow it, at any depth, until it has that many tests
            n_leaves = size + 1
            ((_, wide),) = self._call(
                Searcher.complete, trial, wide[None], n_leaves, n_leaves, size
            )
        inner = _best_first(self._call(Searcher.inner_tests, trial, wide))
        chosen: list[Test] = []
        for test in filter(None, chain(by_view[:1], *zip_longest(ahead, inner), by_view[1:])):
            if len(chosen) < min(size, 2 * place.max_leaves) and self._is_new(test, chosen):
                chosen.append(test)
        return chosen

    def _is_new(self, test: Test, known: Iterable[Test]) -> bool:
        view, cut, categories = test
        near = self._views.views[view].n_bins // _DISTINCT_CUTS
        return not any(
            (other_view, other_categories) == (view, categories) and abs(other_cut - cut) <= near
            for other_view, other_cut, other_categories in known
        )

    def _complete(self, place: _Place, node: RowSet, given: np.ndarray) -> Any:
        n_leaves = place.max_leaves
        n_grown = n_leaves if n_leaves <= 3 else ceil(_OVERGROWTH * n_leaves)
        return self._call(Searcher.complete, node, given, n_leaves, n_grown, place.max_depth)

    def _better(self, node: RowSet, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Return the new tree, swept on all of a node's rows, if there is evidence for it."""
        loss, new = self._call(Searcher.swept, node, new, _N_SWEEPS if count_leaves(new) > 2 else 0)
        if loss == np.inf or np.array_equal(old, new):
            return old
        needed = self._min_evidence * min(1 + _CAUTION_CASES / node.n_cases, _MOST_CAUTION)
        return new if self._call(Searcher.evidence, node, old, new) > needed else old

    def _divide(self, place: _Place, node: RowSet) -> list[_Place]:
        """Share a subtree's rows and leaves between its sides, and return those worth a search."""
        if len(place.draft) == 1 or place.max_leaves == 2:
            return []
        sides, depth = drafts.subtrees(place.draft), place.max_depth - 1
        most, spare = 1 << depth, place.max_leaves - count_leaves(place.draft)
        right = min(place.max_leaves - min(count_leaves(sides[0]) + spare // 2, most), most)
        budgets = min(place.max_leaves - right, most), right
        rows = self._call(Searcher.divide, node, place.draft)
        place.children = tuple(_Place(rows[i], sides[i], budgets[i], depth) for i in range(2))
        # A side of two leaves needs no search: `_regrow` sweeps it, which finds its best test.
        return [child for child in place.children if child.max_leaves > 2 and len(child.rows) > 1]

    def _regrow(self, root: _Place, node: RowSet) -> np.ndarray:
        """Grow the whole tree further and prune it back, which moves leaves between branches."""
        draft = root.joined()
        for _ in range(_N_REGROWTHS):
            ((_, regrown),) = self._complete(root, node, draft[None])
            if (found := self._better(node, draft, regrown)) is draft:
                break
            draft = found
        return draft


def _serial(function: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> list[Any]:
    return [function(*task) for task in tasks]


def _best_first(rated: Iterable[tuple[float, Any]]) -> list[Any]:
    """Return things in the order of their losses."""
    return [thing for _, thing in sorted(rated, key=itemgetter(0))]
