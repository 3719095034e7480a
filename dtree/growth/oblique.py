"""Oblique splits: a fitted direction in each node competes with the best ordinary split."""

import numpy as np

from dtree._core.design import Design
from dtree._core.directions import Finder
from dtree.growth.frontier import Frontier, Terms
from dtree.growth.rows import Rows
from dtree.growth.rules import Rule
from dtree.tree import offsets_of, ranges

MAX_COLUMNS = 128
ROWS_PER_LEVEL = 1 << 15
MIN_ROWS_DRAWN = 1 << 10
KNOBS = {
    "ridge": 1.0, "ridge_power": 0, "shrink": 0.01, "starts": 3, "rounds": 3, "cut_cost": 0.0,
    "drop": 0.5, "drop_rel": 0, "smooth": 0.1, "flat": 0, "loo": 0, "soft": 1, "balance": 0,
    "adapt": 0, "rest": 0, "ridges": 0, "power": 1, "mix": 0, "clip": 6, "grow": 0,
    "c0": 0.5, "c1": 0, "c2": 0, "ct": 0, "ca": 0,
}  # fmt: skip


class ObliqueRule(Rule):
    """A projection wins if it gains more than any one column, after a charge for its freedom."""

    def __init__(self, rows: Rows, max_terms: int | None) -> None:
        super().__init__(rows)
        self._columns = np.flatnonzero(rows.n_levels == 0).astype(np.int32)
        self._max_terms = min(max_terms or MAX_COLUMNS, MAX_COLUMNS, len(self._columns))
        self._spreads = np.zeros(rows.task.n_columns)

    def choose(self, frontier: Frontier) -> tuple[np.ndarray, Terms | None]:
        """Return each node's split, and the terms of the oblique ones."""
        splits = frontier.best_splits()
        if self._max_terms < 2:
            return splits, None
        nodes, k = frontier.nodes, KNOBS
        n_terms, terms, reports = self._directions(frontier)
        oblique = frontier.cut_projections(n_terms, terms)
        charge = reports @ [k["c0"], k["c1"], k["c2"]] + k["ct"] * n_terms - k["ca"]
        charge = np.maximum(charge, 0) + 1e-9 * nodes["weight"] / self.rows.case_weight
        charge *= self.rows.case_weight * (1 if self.rows.task.has_classes else nodes["impurity"])
        wins = oblique["score"] - charge > splits["score"]
        splits[wins] = oblique[wins]
        return splits, terms

    def _directions(self, frontier: Frontier) -> tuple[np.ndarray, Terms, np.ndarray]:
        nodes, task = frontier.nodes, frontier.task
        counts, cases = nodes["count"], nodes["weight"] / self.rows.case_weight
        quotas = counts * ROWS_PER_LEVEL // self.rows.sample.n_rows
        quotas = np.minimum(np.maximum(quotas, MIN_ROWS_DRAWN), counts)
        starts = offsets_of(np.minimum(cases / 2 + 1e-6, self._max_terms).astype(np.intp))
        terms = np.empty(starts[-1], np.int32), np.empty(starts[-1]), np.empty(starts[-1])
        n_terms, reports = np.empty(len(nodes), np.int64), np.zeros((len(nodes), 3))

        def find(start: int, stop: int) -> None:
            max_rows = int(quotas[start:stop].max()) + 2 * task.n_stats
            design = Design(
                task, self._columns, max_rows, MAX_COLUMNS, self._spreads, not frontier.depth, KNOBS
            )
            Finder(design, max_rows, self._max_terms, KNOBS).find_directions(
                frontier.batch, nodes, quotas, starts, terms, n_terms, reports, start, stop
            )

        work = int(quotas.sum()) * len(self._columns) * 20
        frontier.workers.run(find, frontier.node_spans(work))
        n_terms[n_terms < 2] = 0
        used = ranges(starts[:-1], n_terms)
        return n_terms, (terms[0][used], terms[1][used], terms[2][used]), reports
