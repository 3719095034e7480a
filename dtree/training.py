"""What the fit pipeline needs of its training rows, and those rows in memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Protocol

import numpy as np

from dtree._core.table.prepared import PreparedTable
from dtree.data import Schema
from dtree.data.facts import find_facts
from dtree.growth.learners import Learner
from dtree.growth.local import LocalRows
from dtree.growth.loop import StoppingRule, grow
from dtree.model.observed import leaf_totals
from dtree.parameters import is_whole
from dtree.prepared.facts import known_facts
from dtree.pruning.base import FoldScorer
from dtree.pruning.validation import NodeSums, node_sums
from dtree.reading import Inputs, read_groups
from dtree.sample import Sample, Summary
from dtree.sampling.splits import folds, hold_out, listed_folds
from dtree.stream.storing import for_splitter
from dtree.threads import Workers, count_threads, even_spans
from dtree.tree import Tree

# Folds grow side by side, unless Python's own work would dominate or their rows would fill memory.
_FEW_CELLS, _MOST_CELLS_AT_ONCE = 1 << 18, 1 << 28


class Training(Protocol):
    """The rows of one fit, wherever they are kept, less any that are held out."""

    summary: Summary

    def grow(self, learner: Learner, stopping_rules: Sequence[StoppingRule] = ()) -> Tree:
        """Return the unpruned tree."""

    def held_out_sums(self, tree: Tree, loss: str) -> NodeSums:
        """Return what the held-out rows come to in a tree."""

    def leaf_totals(self, tree: Tree) -> np.ndarray:
        """Return the totals from which the observed counts follow."""

    def schema_for(self, tree: Tree) -> Schema:
        """Return the schema, with the facts about the columns that the tree tests."""

    def score_folds(
        self, learner_for: Callable[[Summary], Learner], cv: Any, score: FoldScorer
    ) -> list[Any]:
        """Grow a tree on each fold's training rows, and score it on the fold's other rows."""


class LocalTraining:
    """Training rows in this process's memory."""

    def __init__(
        self,
        inputs: Inputs,
        sample: Sample,
        n_jobs: int | None,
        held_out: float = 0,
        seed: int = 0,
        has_folds: bool = False,
    ) -> None:
        self._inputs, self._n_jobs, self._seed = inputs, n_jobs, seed
        self._has_folds = has_folds
        self._groups = read_groups(inputs.groups, sample.table.n_rows)
        if held_out:
            sample, self._held = hold_out(sample, held_out, seed, self._groups)
        self.sample, self.summary = sample, sample.summary
        self._table: PreparedTable | None = None  # the first tree prepares it for all

    def grow(self, learner: Learner, stopping_rules: Sequence[StoppingRule] = ()) -> Tree:
        """Return the unpruned tree."""
        with Workers(self._n_jobs) as workers:
            return self._grow_on(self.sample, learner, workers, stopping_rules)

    def _grow_on(
        self, sample: Sample, learner: Learner, workers: Workers, rules: Sequence[StoppingRule] = ()
    ) -> Tree:
        rows = LocalRows(sample, learner, workers, self._table, self._has_folds)
        self._table = self._table or rows.table
        return grow(rows, rules)

    def held_out_sums(self, tree: Tree, loss: str) -> NodeSums:
        """Return what the held-out rows come to in a tree."""
        return node_sums(self._held, tree, loss, self._n_jobs)

    def leaf_totals(self, tree: Tree) -> np.ndarray:
        """Return the totals from which the observed counts follow."""
        return leaf_totals(self.sample, tree, self._n_jobs)

    def schema_for(self, tree: Tree) -> Schema:
        """Return the schema, with the facts about the columns that the tree tests."""
        # The tree's router knows these too, but a fit need not pay for building it.
        tested = np.concatenate([tree.feature[tree.feature >= 0], tree.term_features])
        sample, columns = self.sample, np.bincount(tested).nonzero()[0].tolist()
        facts = known_facts(self._table, columns) if self._table and sample.rows is None else {}
        facts |= find_facts(sample.table, [c for c in columns if c not in facts], sample.rows)
        return replace(sample.schema, facts={column: facts[column] for column in columns})

    def score_folds(
        self, learner_for: Callable[[Summary], Learner], cv: Any, score: FoldScorer
    ) -> list[Any]:
        """Grow a tree on each fold's training rows, and score it on the fold's other rows."""
        X, y, _, groups = self._inputs
        if is_whole(cv):
            splits = folds(self.sample, cv, self._seed, self._groups)
        else:
            splits = listed_folds(
                self.sample, cv.split(*for_splitter(X, y, groups)) if hasattr(cv, "split") else cv
            )
        n_threads, table = count_threads(self._n_jobs), self.sample.table
        n_cells, scores = table.n_rows * table.n_columns, []
        at_once = min(n_threads, _MOST_CELLS_AT_ONCE // n_cells) if n_cells > _FEW_CELLS else 1
        while wave := list(islice(splits, max(at_once, 1))):
            # Seeds are drawn here, in the order of the folds, so that threads change nothing.
            learners = [replace(learner_for(part.summary), warns=False) for part, _ in wave]
            jobs = [(learner, *split) for learner, split in zip(learners, wave, strict=True)]
            scores += self._score_together(jobs, score, n_threads)
        return scores

    def _score_together(
        self, jobs: list[tuple[Learner, Sample, Sample]], score: FoldScorer, n_threads: int
    ) -> list[Any]:
        """Grow and score some folds side by side, each on its share of the threads."""
        teams = [Workers(stop - start) for start, stop in even_spans(n_threads, len(jobs))]
        scores = [None] * len(jobs)

        def run(index: int, learner: Learner, training: Sample, held: Sample) -> None:
            with teams[index] as team:
                tree = self._grow_on(training, learner, team)
            scores[index] = score(tree, partial(node_sums, held, n_jobs=team.n_threads))

        with Workers(len(jobs)) as workers:
            try:
                workers.run(run, [(index, *job) for index, job in enumerate(jobs)])
            finally:  # after an error or Ctrl-C, the other folds stop too
                for team in teams:
                    team.is_cancelled = True
        return scores
