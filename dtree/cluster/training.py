"""Training rows that are a Dask collection, as the fit pipeline sees them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import dask
import numpy as np

from dtree.cluster.division import Division, count_rows
from dtree.cluster.folds import Divider
from dtree.cluster.inspection import Findings, Inspection
from dtree.cluster.partitions import Partitions, call, total
from dtree.cluster.refusals import check_for_dask
from dtree.cluster.rows import ClusterRows
from dtree.cluster.shards import Plan, make_shard
from dtree.cluster.targets import find_classes, make_reader
from dtree.cluster.validation import held_rows, sums_on_workers
from dtree.data import Schema
from dtree.growth.learners import Learner
from dtree.growth.loop import StoppingRule, grow
from dtree.model.observed import leaf_totals
from dtree.pruning.base import FoldScorer, Needs, Pruner
from dtree.pruning.validation import NodeSums
from dtree.reading import Inputs
from dtree.recipe import Recipe
from dtree.sample import Sample, Summary
from dtree.tree import Tree


def _prepare(read: Callable[..., Sample], plan: Plan, division: Division, **data: Any) -> Any:
    """Return a partition's shard or, if it has any held-out rows, both."""
    training, held = division.divide(read(**data))
    shard = make_shard(plan, training) if training.n_rows else None
    return (shard, held_rows(held)) if division.n_held else shard


def _leaf_totals(read: Callable[..., Sample], tree: Tree, division: Division, **data: Any) -> Any:
    return leaf_totals(division.divide(read(**data))[0], tree, n_jobs=1)


class DividedRows:
    """The partitions' rows under one hold-out or fold, or all of them."""

    def __init__(self, inspection: Inspection, schema: Schema, found: Findings | None) -> None:
        self._inspection, self._found = inspection, inspection.finish(schema, found)
        summary, totals = self._found.summary, self._found.totals
        assert summary is not None
        self.summary = replace(summary, schema=schema, case_weight=totals.case_weight)

    def _map(self, function: Callable[..., Any], argument: Any) -> list[Any]:
        partitions, targets, divisions, _ = self._inspection
        read = partial(targets.training_sample, self.summary.schema)
        return partitions.map([partial(function, read, argument, own) for own in divisions], True)

    def grow(self, learner: Learner, stopping_rules: Sequence[StoppingRule] = ()) -> Tree:
        """Bin the partitions, keep them on the workers, and return the unpruned tree."""
        ordered = np.flatnonzero(learner.category_counts(self.summary.schema) == 0)
        rows = ClusterRows(self.summary, self._found.bins(ordered, learner.max_bins), learner)
        shards, held = [], []
        for task, own in zip(
            self._map(_prepare, rows.plan), self._inspection.divisions, strict=True
        ):
            if own.n_held:
                held.append(call(itemgetter(1), task))
            if own.n_training:
                shards.append(call(itemgetter(0), task) if own.n_held else task)
        shards, self._held = dask.persist(shards, held)
        rows.attach(shards, bool(stopping_rules))
        self._facts = rows.facts
        return grow(rows, stopping_rules)

    def held_out_sums(self, tree: Tree, loss: str) -> NodeSums:
        """Return what the held-out rows come to in a tree, once growth has begun."""
        return sums_on_workers(self._held, tree, loss)

    def leaf_totals(self, tree: Tree) -> np.ndarray:
        """Return the totals from which the observed counts follow. This reads X again."""
        return total(self._map(_leaf_totals, tree))

    def schema_for(self, tree: Tree) -> Schema:
        """Return the schema, with the facts about the columns that the tree tests."""
        tested = {column: self._facts[column] for column in tree.router.tested_columns}
        return replace(self.summary.schema, facts=tested)


class ClusterTraining(DividedRows):
    """Training rows that stay on Dask's workers."""

    def __init__(self, inputs: Inputs, recipe: Recipe, pruner: Pruner, needs: Needs) -> None:
        check_for_dask(inputs.X, recipe, pruner, needs)
        reader = recipe.reader
        partitions = Partitions(inputs, has_passes=True)
        classes = find_classes(partitions) if reader.is_classifier else None
        targets = make_reader(partitions, classes, reader)
        counts = count_rows(partitions, targets)
        inspection = Inspection(
            partitions, targets, [Division(count, count) for count in counts], recipe.max_bins
        )
        found = inspection.first_look(reader.categorical_features)
        schema = found.draft.settle()
        self._divider = Divider(partitions, targets, schema, counts, recipe.seed_for(needs))
        if needs.held_out:
            inspection = inspection._replace(divisions=self._divider.hold_out(needs.held_out))
        # Parsed text and ordered categories have their final values only under the whole schema.
        is_stale = needs.held_out or any(
            own.from_text or own.ordered for own in schema.typed.values()
        )
        super().__init__(inspection, schema, None if is_stale else found)
        reader.check_outputs(inputs.y, self.summary.n_outputs)

    def score_folds(
        self, learner_for: Callable[[Summary], Learner], cv: Any, score: FoldScorer
    ) -> list[Any]:
        """Grow a tree on each fold's training rows, and score it on the fold's other rows."""
        scores = []
        for divisions in self._divider.folds(cv):
            fold = DividedRows(
                self._inspection._replace(divisions=divisions), self.summary.schema, None
            )
            tree = fold.grow(replace(learner_for(fold.summary), warns=False))
            scores.append(score(tree, fold.held_out_sums))
        return scores
