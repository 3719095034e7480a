"""Training rows that are a Dask collection, as the fit pipeline sees them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import dask
import numpy as np

from dtree.cluster.division import Division, count_rows, hold_out
from dtree.cluster.inspection import inspect
from dtree.cluster.partitions import Partitions, call, is_frame, total
from dtree.cluster.refusals import check_for_dask
from dtree.cluster.rows import ClusterRows
from dtree.cluster.shards import Plan, make_shard
from dtree.cluster.targets import find_classes, make_reader
from dtree.cluster.validation import held_rows, sums_on_workers
from dtree.data import Schema, merge_facts
from dtree.data.facts import find_facts
from dtree.data.labels import marked_columns, plain_labels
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
    """Return a partition's shard, its held-out rows and the facts about its columns."""
    training, held = division.divide(read(**data))
    if not training.n_rows:
        return None, held_rows(held), {}
    facts = find_facts(training.table, range(training.table.n_columns), training.rows)
    return make_shard(plan, training), held_rows(held), facts


def _leaf_totals(read: Callable[..., Sample], tree: Tree, division: Division, **data: Any) -> Any:
    return leaf_totals(division.divide(read(**data))[0], tree, n_jobs=1)


class ClusterTraining:
    """Training rows that stay on Dask's workers."""

    def __init__(self, inputs: Inputs, recipe: Recipe, pruner: Pruner, needs: Needs) -> None:
        max_bins = check_for_dask(recipe, pruner, needs)
        reader, held_out, seed = recipe.reader, needs.held_out, recipe.seed_for(needs)
        self._partitions = partitions = Partitions(inputs)
        X, marks = partitions.X, reader.categorical_features
        # This checks the marks before any partition is read.
        marked_columns(marks, X.shape[1], plain_labels(X.columns) if is_frame(X) else None)
        classes = find_classes(partitions) if reader.is_classifier else None
        targets = make_reader(partitions, classes, reader)
        counts = count_rows(partitions, targets)
        divisions = [Division(count, count) for count in counts]
        found = inspect(partitions, targets, divisions, marks, max_bins)
        schema = found.draft.settle()
        if held_out:
            divisions = hold_out(partitions, targets, schema, counts, held_out, seed)
        # Parsed text and ordered categories have their final values only under the whole schema.
        if held_out or any(own.from_text or own.ordered for own in schema.typed.values()):
            found = inspect(partitions, targets, divisions, schema, max_bins)
        assert found.summary is not None
        self.summary = replace(found.summary, schema=schema, case_weight=found.totals.case_weight)
        reader.check_outputs(inputs.y, self.summary.n_outputs)
        self._bins = partial(found.bins, max_bins=max_bins)
        self._read, self._divisions = partial(targets.training_sample, schema), divisions

    def _map(self, function: Callable[..., Any], argument: Any) -> list[Any]:
        tasks = [partial(function, self._read, argument, own) for own in self._divisions]
        return self._partitions.map(tasks, with_X=True)

    def grow(self, learner: Learner, stopping_rules: Sequence[StoppingRule] = ()) -> Tree:
        """Bin the partitions, keep them on the workers, and return the unpruned tree."""
        ordered = np.flatnonzero(learner.category_counts(self.summary.schema) == 0)
        rows = ClusterRows(self.summary, self._bins(ordered), learner)
        prepared = list(zip(self._map(_prepare, rows.plan), self._divisions, strict=True))
        shards, self._held, self._facts = dask.persist(
            [call(itemgetter(0), parts) for parts, division in prepared if division.n_training],
            [call(itemgetter(1), parts) for parts, division in prepared if division.n_held],
            [call(itemgetter(2), parts) for parts, division in prepared if division.n_training],
        )
        rows.attach(shards)
        return grow(rows, stopping_rules)

    def score_folds(
        self, learner_for: Callable[[Summary], Learner], cv: Any, score: FoldScorer
    ) -> list[Any]:
        """Refuse: `check_for_dask` lets no pruner through that grows folds."""
        raise NotImplementedError

    def held_out_sums(self, tree: Tree, loss: str) -> NodeSums:
        """Return what the held-out rows come to in a tree, once growth has begun."""
        return sums_on_workers(self._held, tree, loss)

    def leaf_totals(self, tree: Tree) -> np.ndarray:
        """Return the totals from which the observed counts follow. This reads X again."""
        return total(self._map(_leaf_totals, tree))

    def schema_for(self, tree: Tree) -> Schema:
        """Return the schema, with the facts about the columns that the tree tests."""
        facts = merge_facts(dask.compute(*self._facts))
        tested = {column: facts[column] for column in tree.router.tested_columns}
        return replace(self.summary.schema, facts=tested)
