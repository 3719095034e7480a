"""The search itself: rollouts from the root down, with alternating optimisation between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import ceil
from typing import Any, Literal

import numpy as np

from dtree._core.optimize.searcher import CodedRows, Node, Searcher
from dtree.growth.optimizing import drafts
from dtree.growth.optimizing.drafts import Test, count_leaves
from dtree.growth.optimizing.views import Views
from dtree.prepared.edges import spread_rows
from dtree.threads import Workers, even_spans

EffortName = Literal["fast", "thorough"]


@dataclass(frozen=True)
class Effort:
    n_bins: int
    n_candidates: int
    n_passes: int
    trial_rows: int
    lookahead_steps: int
    most_rows: int
    n_sweeps: int = 1
    over: float = 1.5
    twig_steps: int = 0
    last_factor: float = 1.0


SMALL = 0
SMALL_0 = 300
EFFORTS = {
    "fast": Effort(64, 8, 1, 4096, 0, 1 << 18),
    "thorough": Effort(128, 16, 1, 4096, 8, 1 << 20),
}


@dataclass
class _Place:
    """A subtree that is to be improved within a budget of leaves and depth."""

    rows: np.ndarray
    draft: np.ndarray
    max_leaves: int
    max_depth: int
    children: tuple["_Place", "_Place"] | None = None

    def joined(self) -> np.ndarray:
        if self.children is None:
            return self.draft
        return drafts.join(self.draft[0], *(child.joined() for child in self.children))


class Search:
    """Improves trees on some coded rows."""

    def __init__(
        self,
        coded: CodedRows,
        views: Views,
        effort: Effort,
        error_factor: float,
        min_evidence: float,
        workers: Workers,
    ) -> None:
        self._coded, self._views, self._effort, self._workers = coded, views, effort, workers
        self._error_factor, self._min_evidence = error_factor, min_evidence
        self._idle: list[Searcher] = []

    def improve(self, draft: np.ndarray, max_leaves: int, max_depth: int) -> np.ndarray:
        """Return the best tree that the search finds from a draft."""
        rows = np.arange(self._views.codes.shape[1], dtype=np.int32)
        for _ in range(self._effort.n_passes):
            places = [root := _Place(rows, draft, max_leaves, max_depth)]
            while places:
                places = self._improve_places(places)
            root = _Place(rows, root.joined(), max_leaves, max_depth)
            self._error_factor *= self._effort.last_factor
            (found,) = self._map(self._polish, [(root,)])
            if np.array_equal(found, draft):
                break
            draft = found
        return draft

    def _map(self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Return ``function(searcher, *task)`` for each task, from any thread."""
        results: list[Any] = [None] * len(tasks)

        def run(index: int, task: tuple[Any, ...]) -> None:
            try:
                searcher = self._idle.pop()
            except IndexError:
                searcher = Searcher()
            results[index] = function(searcher, *task)
            self._idle.append(searcher)

        self._workers.run(run, list(enumerate(tasks)))
        return results

    def _improve_places(self, places: list[_Place]) -> list[_Place]:
        """Try other tests at the roots of some subtrees, and return the subtrees below those."""
        trials = self._map(self._trial_rows, [(place,) for place in places])
        n_parts = ceil(self._workers.n_threads / len(places))
        spans = even_spans(self._views.n_ordered, n_parts)
        tasks = [(*pair, *span) for pair in zip(places, trials) for span in spans]
        found = self._map(self._look_ahead, tasks)
        ahead = [sum(found[i : i + len(spans)], []) for i in range(0, len(found), len(spans))]
        tests = self._map(self._candidates, list(zip(places, trials, ahead, strict=True)))
        tasks = [
            (places[i], trials[i], drafts.stump(test))
            for i, own in enumerate(tests)
            for test in own
        ]
        completed = iter(self._map(self._complete, tasks))
        rivals = [[next(completed) for _ in own] for own in tests]
        self._map(self._adopt, list(zip(places, rivals, strict=True)))
        below = [child for place in places for child in place.children or ()]
        return [place for place in below if place.max_leaves > 1 and len(place.rows) > 1]

    def _node(self, rows: np.ndarray, fraction: float = 1.0, histogram: bool = False) -> Node:
        return Node(self._coded, rows, self._error_factor, fraction, histogram)

    def _trial_rows(self, _: Searcher, place: _Place) -> Node:
        """Return the rows on which candidates are completed."""
        n_rows, size = len(place.rows), self._effort.trial_rows * ceil(place.max_leaves / 16)
        if n_rows <= size or place.max_leaves == 2:
            return self._node(place.rows, histogram=True)
        return self._node(place.rows[spread_rows(n_rows, size)], size / n_rows, histogram=True)

    def _look_ahead(
        self, searcher: Searcher, place: _Place, trial: Node, start: int, stop: int
    ) -> list[tuple[float, Test]]:
        n_steps = self._effort.lookahead_steps
        if place.max_depth == 2 and place.max_leaves == 4:
            n_steps = self._effort.twig_steps or n_steps
        if place.max_leaves < 4 or not n_steps:
            return []
        return searcher.look_ahead(trial, n_steps, start, stop)

    def _candidates(
        self, searcher: Searcher, place: _Place, trial: Node, ahead: list[tuple[float, Test]]
    ) -> list[Test]:
        """Return the tests to try: the best cut, and the strongest ones from further down."""
        by_view = _ranked(searcher.best_tests(trial))
        if place.max_leaves == 2:
            return by_view[:1]
        n_wanted, wide = self._effort.n_candidates, place.draft
        if count_leaves(wide) <= n_wanted:
            wide = searcher.complete(trial, wide, n_wanted + 1, n_wanted + 1, n_wanted, 0)[1]
        inner = _ranked(searcher.inner_tests(trial, wide))
        mixed = [test for pair in zip_longest(_ranked(ahead), inner) for test in pair if test]
        chosen: list[Test] = []
        for test in [*by_view[:1], *mixed, *by_view[1:]]:
            near = self._views.views[test[0]].n_bins // 32
            if not any(
                other[::2] == test[::2] and abs(other[1] - test[1]) <= near for other in chosen
            ):
                chosen.append(test)
                if len(chosen) == min(n_wanted, 2 * place.max_leaves):
                    break
        return chosen

    def _complete(
        self, searcher: Searcher, place: _Place, node: Node, given: np.ndarray
    ) -> tuple[float, np.ndarray]:
        n_leaves = place.max_leaves
        n_grown = n_leaves if n_leaves <= 3 else ceil(self._effort.over * n_leaves)
        return searcher.complete(
            node, given, n_leaves, n_grown, place.max_depth, self._effort.n_sweeps
        )

    def _adopt(
        self, searcher: Searcher, place: _Place, rivals: list[tuple[float, np.ndarray]]
    ) -> None:
        """Take the best rival if it proves better on all rows, and share the budget out."""
        node = self._node(place.rows)
        if rivals:
            rival = min(rivals, key=lambda found: found[0])[1]
            place.draft = self._better(searcher, node, place.draft, rival)
        if len(place.draft) > 1 and place.max_leaves > 2:
            sides = drafts.subtrees(place.draft)
            most, depth = 1 << min(place.max_depth - 1, 30), place.max_depth - 1
            spare = place.max_leaves - count_leaves(place.draft)
            left = min(count_leaves(sides[0]) + spare // 2, most)
            right = min(place.max_leaves - left, most)
            left = min(place.max_leaves - right, most)
            rows = searcher.divide(node, place.draft)
            place.children = (
                _Place(rows[0], sides[0], left, depth),
                _Place(rows[1], sides[1], right, depth),
            )

    def _better(
        self, searcher: Searcher, node: Node, old: np.ndarray, new: np.ndarray
    ) -> np.ndarray:
        loss, new = searcher.swept(node, new, 2)
        is_better = loss < np.inf and searcher.evidence(node, old, new) > self._min_evidence * (
            1 + SMALL / (SMALL_0 + len(node.rows))
        )
        return new if is_better else old

    def _polish(self, searcher: Searcher, place: _Place) -> np.ndarray:
        """Regrow and prune the whole tree, which moves leaves between its branches."""
        node, draft = self._node(place.rows, histogram=True), place.draft
        for _ in range(2):
            regrown = self._complete(searcher, place, node, draft)[1]
            if (found := self._better(searcher, node, draft, regrown)) is draft:
                break
            draft = found
        return draft


def _ranked(proposals: Iterable[tuple[float, Test]]) -> list[Test]:
    return [test for _, test in sorted(proposals, key=lambda proposal: -proposal[0])]
