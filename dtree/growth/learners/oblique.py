"""Oblique splits: a fitted direction in each node competes with the best ordinary split."""

from dataclasses import dataclass

import numpy as np

from dtree._core.oblique.design import Design, RootScales
from dtree._core.oblique.directions import DirectionFitter
from dtree._core.problem import SPLIT
from dtree.data import Schema
from dtree.growth.frontier import Frontier, Terms
from dtree.growth.learners.base import Fit, Learner
from dtree.tree import offsets_of, ranges

# Fitting a direction is cubic in its columns, so wider nodes keep the most promising ones.
MAX_COLUMNS = 128
# Past this many rows, a depth's directions are fitted on about this many, shared out by node.
ROWS_PER_DEPTH = 1 << 15
MIN_ROWS_DRAWN = 1 << 10

_CASES_PER_TERM = 2
WORK_PER_CELL = 40
RELATIVE_TIE = 1e-9
# In so small a node, some column may match a split by luck. The direction has the wider margin.
_MAX_CASES_TO_WIN_TIES = 50.5
# What a regression term must gain, in units of the variance that its split leaves.
_PENALTY_PER_TERM = 3.0
# The classifier's own boundary has less variance than the best cut, so it is kept if it has this
# share of the best gain, less this many bits.
_BOUNDARY_SHARE = 0.9
_BOUNDARY_BITS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class ObliqueLearner(Learner):
    """A cut along the node's direction wins if it gains more than any one column can."""

    max_terms: int | None = None

    def term_columns(self, schema: Schema) -> tuple[np.ndarray, int]:
        """Return the columns that may be terms, and the most that one test may have."""
        columns = np.flatnonzero(schema.n_categories == 0).astype(np.int32)
        return columns, min(self.max_terms or MAX_COLUMNS, MAX_COLUMNS, len(columns))

    def choose(self, fit: Fit, frontier: Frontier, n_nodes: int) -> tuple[np.ndarray, Terms | None]:
        """Return each node's split, and the terms of the oblique ones."""
        splits = frontier.best_splits()
        columns, max_terms = self.term_columns(fit.summary.schema)
        if max_terms < 2:
            return splits, None
        at_boundary, terms = _fit_directions(fit, frontier, columns, max_terms)
        cuts = frontier.cut_projections(at_boundary["n_terms"], terms)
        wins = _beats(fit, frontier.nodes, cuts, splits["score"])
        if self.objective.has_classes:
            least = cuts["score"] * _BOUNDARY_SHARE - _BOUNDARY_BITS * fit.case_weight
            stands = _beats(fit, frontier.nodes, at_boundary, splits["score"])
            cuts = np.where(stands & (at_boundary["score"] > least), at_boundary, cuts)
        splits[wins] = cuts[wins]
        return splits, terms


def row_quotas(counts: np.ndarray, n_rows: int, n_classes: int) -> np.ndarray:
    """Return how many rows to fit each node's direction on, in a fit on `n_rows`."""
    least = max(MIN_ROWS_DRAWN, 2 * n_classes)
    return np.minimum(np.maximum(counts * ROWS_PER_DEPTH // n_rows, least), counts)


def _beats(fit: Fit, nodes: np.ndarray, cuts: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
    """Return the mask of oblique cuts that are preferred to splits of the given scores."""
    gains, cases = cuts["score"], nodes["weight"] / fit.case_weight
    loss = nodes["weight"] * nodes["impurity"]
    tie, penalty = RELATIVE_TIE * loss, 0.0
    if fit.summary.classes is None:
        penalty = _PENALTY_PER_TERM * cuts["n_terms"] * (loss - gains.clip(0, loss)) / cases
    ties = (ordinary - tie < gains) & (gains <= ordinary + tie)
    return (gains - penalty > ordinary + tie) | (ties & (cases < _MAX_CASES_TO_WIN_TIES))


def _fit_directions(
    fit: Fit, frontier: Frontier, columns: np.ndarray, max_terms: int
) -> tuple[np.ndarray, Terms]:
    """Return a split for each node, as `DirectionFitter` leaves it, and their terms end to end."""
    nodes, problem, batch = frontier.nodes, frontier.problem, frontier.batch
    assert batch is not None
    if frontier.depth == 0:
        fit.memo["root_scales"] = RootScales(problem.layout.n_columns)
    matrix, root = batch.table.matrix, fit.memo["root_scales"]
    counts, cases = nodes["count"], nodes["weight"] / fit.case_weight
    quotas = row_quotas(counts, int(fit.root["count"][0]), problem.n_stats)
    splits = np.zeros(len(nodes), SPLIT)
    room = np.minimum(cases / _CASES_PER_TERM * (1 + RELATIVE_TIE), max_terms)
    splits["n_terms"] = room
    starts = offsets_of(splits["n_terms"])
    splits["term_start"] = starts[:-1]
    terms = np.empty(starts[-1], np.int32), np.empty(starts[-1]), np.empty(starts[-1])

    def fit_span(start: int, stop: int) -> None:
        max_quota = int(quotas[start:stop].max())
        fitter = DirectionFitter(
            Design(
                matrix, problem.n_classes, fit.case_weight, columns, MAX_COLUMNS, max_quota, root
            )
        )
        fitter.fit_directions(problem, batch, nodes, quotas, splits, terms, start, stop)

    n_read = min(len(columns), MAX_COLUMNS) if matrix.is_sparse else len(columns)
    work = int(quotas.sum()) * n_read * WORK_PER_CELL
    frontier.workers.run(fit_span, frontier.node_spans(work))
    used = ranges(starts[:-1], splits["n_terms"])
    splits["term_start"] = offsets_of(splits["n_terms"])[:-1]
    return splits, (terms[0][used], terms[1][used], terms[2][used])
