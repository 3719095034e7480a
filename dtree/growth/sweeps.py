"""Tree alternating optimisation (Carreira-Perpinan and Tavallali, 2018) of a pruned oblique tree.

A sweep goes from the root down. It fits each test again to the rows that do better in one of its
subtrees than in the other, and then gives the leaves the values of their new rows.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dtree._core.oblique.design import Design, RootScales
from dtree._core.oblique.refitting import MAX_HEIGHT, Refitter
from dtree._core.oblique.soft import SoftTree
from dtree._core.table.matrix import Matrix
from dtree.growth.learners import ObliqueLearner
from dtree.growth.learners.oblique import MAX_COLUMNS, RELATIVE_TIE, WORK_PER_CELL, row_quotas
from dtree.growth.recounting import leaves_of, recount
from dtree.growth.settling import settle_tests
from dtree.growth.sharing import node_spans
from dtree.sample import Sample
from dtree.threads import PerThread, Workers
from dtree.tree import RAGGED_ARRAYS, Tree, breadth_first, take_nodes

# A row's loss is its error plus this much of its Brier score, so that probabilities count too.
_BRIER_SHARE = 0.1
# The sweeps of a larger fit see about this many rows, or this many for each leaf if that is more.
MAX_ROWS = 1 << 18
_ROWS_PER_LEAF = 512
# Past this factor on the leaves' impurity, the bands have blurred a clean pattern and not noise.
_MOST_RISE = 2.0
_N_SIDES = 2  # A refitted test's classes are its branches.


class Level(NamedTuple):
    """The splits of one depth that rows reach, and the rows' shares in each, end to end."""

    nodes: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class SweepingLearner(ObliqueLearner):
    """An oblique learner that sweeps its pruned tree up to `max_sweeps` times."""

    max_sweeps: int

    def refine(
        self,
        tree: Tree,
        sample: Sample,
        costs: np.ndarray | None,
        is_cautious: bool,
        n_jobs: int | None,
    ) -> Tree:
        """Return the tree after the sweeps, which may give up training rows for wider margins."""
        _, max_terms = self.term_columns(sample.schema)
        if not (self.max_sweeps and max_terms > 1 and tree.node_count > 1):
            return tree
        drawn, n_sweeps = _drawn(tree, sample, n_jobs), 0
        with Workers(n_jobs) as workers:
            sweeper = _Sweeper(tree, drawn, self, costs, workers)
            sweeper.descend(refits=False)
            while n_sweeps < self.max_sweeps and sweeper.descend(refits=True):
                n_sweeps += 1
        if not n_sweeps:
            return tree
        new = recount(_with_tests(tree, sweeper.soft), sample, self, n_jobs)
        least_weight = self.limits.min_weight_fraction * sample.total_weight * (1 - 1e-12)
        is_light = (new.n_node_samples == 0) | (new.weighted_n_node_samples < least_weight)
        if is_light.any():
            # The sweeps did not foresee the loss of a leaf that has rows.
            is_cautious |= bool(new.n_node_samples[is_light].any())
            new = recount(_without_branches(new, is_light), sample, self, n_jobs)
        before, after = (own.mean_over_leaves(own.impurity) for own in (tree, new))
        if after > before * (1 if is_cautious else _MOST_RISE):
            return tree
        return settle_tests(new, sample, 0, may_move=False)


def _drawn(tree: Tree, sample: Sample, n_jobs: int | None) -> Sample:
    """Return the rows to sweep on: all of a small sample, and a reweighted draw from a large one.

    Each class in each leaf gets an equal quota, so small leaves and rare classes stay whole.
    """
    n_wanted = max(MAX_ROWS, _ROWS_PER_LEAF * tree.n_leaves)
    if sample.n_rows <= n_wanted:
        return sample
    strata, weights = leaves_of(tree, sample, n_jobs), sample.weights_or_ones
    if sample.classes:
        strata = strata * tree.max_n_classes + sample.y[:, 0]
    sizes = np.sort(np.bincount(strata))
    drawn_at_size = sizes.cumsum() + sizes * np.arange(len(sizes))[::-1]
    quota = np.interp(n_wanted, drawn_at_size, sizes, left=n_wanted / len(sizes))
    chances = np.minimum(weights / np.bincount(strata, weights)[strata] * quota, 1)
    drawn = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    return replace(sample.subset(drawn), weights=weights[drawn] / chances[drawn])


class _Sweeper:
    """A tree in the course of its sweeps."""

    def __init__(
        self,
        tree: Tree,
        sample: Sample,
        learner: ObliqueLearner,
        costs: np.ndarray | None,
        workers: Workers,
    ) -> None:
        self._costs, self._workers, self._has_classes = costs, workers, sample.classes is not None
        n_rows, matrix = sample.n_rows, Matrix(sample.table.values)
        rows = np.arange(n_rows, dtype=np.int32) if sample.rows is None else np.array(sample.rows)
        self._root = Level(np.zeros(1, np.int64), np.array([0, n_rows]), rows, np.ones(n_rows))
        own_y, self._values = sample.y[:, 0], tree.value.reshape(tree.node_count, -1).copy()
        if not self._has_classes:  # in this unit no square overflows or vanishes
            centre, unit = tree.value[0, 0, 0] / 2, np.ptp(own_y / 2)
            own_y, self._values = (own_y / 2 - centre) / unit, (self._values / 2 - centre) / unit
        y, cases = np.zeros(matrix.n_rows, own_y.dtype), np.zeros(matrix.n_rows)
        y[rows], cases[rows] = own_y, sample.weights_or_ones / sample.case_weight

        columns, max_terms = learner.term_columns(sample.schema)
        self._max_terms = max_terms
        self._may_refit = _heights(tree) <= MAX_HEIGHT
        (quota,) = row_quotas(np.array([n_rows]), n_rows, _N_SIDES).tolist()
        scales = RootScales(matrix.n_columns)
        case_weight = 1.0  # The weights are in cases already.
        design = partial(Design, matrix, _N_SIDES, case_weight, columns, MAX_COLUMNS, quota, scales)
        self.soft = soft = SoftTree(tree, matrix, y, cases, max_terms)
        self._refitters = PerThread(lambda: Refitter(soft, design()))
        self._refitters.call(Refitter.load_root, rows, cases[rows], quota)

    def descend(self, refits: bool) -> bool:
        """Send the rows down, and update the leaves. Return whether any test was replaced."""
        n_nodes, width = self._values.shape
        self.soft.leaf_table = self._leaf_table()
        self.soft.leaf_sums = sums = np.zeros((n_nodes, width if self._has_classes else 2))
        level, is_replaced = self._root, np.zeros(n_nodes, np.uint8)
        while len(level.nodes):
            counts, seconds = np.diff(level.starts), np.empty(len(level.rows))
            quotas = row_quotas(counts, len(self._root.rows), _N_SIDES)
            quotas *= self._may_refit[level.nodes] & refits
            work = len(level.rows) * self._max_terms * (WORK_PER_CELL if refits else 1)
            self._workers.run(
                partial(self._refitters.call, Refitter.visit, level, quotas, seconds, is_replaced),
                node_spans(self._workers, counts, work),
            )
            level = Level(*self.soft.divide(level, seconds))
        cases = sums.sum(axis=1, keepdims=True) if self._has_classes else sums[:, :1]
        np.divide(sums[:, -width:], cases, out=self._values, where=cases > 0)
        return bool(is_replaced.any())

    def _leaf_table(self) -> np.ndarray:
        """Return each node's loss for each class, or else its prediction."""
        shares = self._values
        if not self._has_classes:
            return shares
        risks = 1 - shares if self._costs is None else shares @ self._costs
        winners = (risks <= risks.min(axis=1, keepdims=True) + RELATIVE_TIE).argmax(axis=1)
        if self._costs is None:
            errors = winners[:, None] != np.arange(shares.shape[1])
        else:
            errors = self._costs.T[winners] / self._costs.max()
        return errors + _BRIER_SHARE * ((shares**2).sum(axis=1, keepdims=True) - 2 * shares + 1)


def _heights(tree: Tree) -> np.ndarray:
    """Return the number of tests on the longest path from each node down."""
    heights = np.zeros(tree.node_count, np.intp)
    for nodes in reversed(tree.depth_slices[1:]):
        np.maximum.at(heights, tree.parent[nodes], heights[nodes] + 1)
    return heights


def _with_tests(tree: Tree, soft: SoftTree) -> Tree:
    """Return the tree with the tests of the sweeps. Its statistics are out of date."""
    splits, terms = soft.tests()
    arrays, is_split = tree.arrays(), tree.n_children > 0
    for name in ("feature", "threshold", "missing_branch", "n_levels", "n_terms"):
        arrays[name] = arrays[name].copy()
        arrays[name][is_split] = splits[name]
    is_listed = np.repeat(arrays["n_levels"] > 0, tree.n_levels)
    arrays |= {name: arrays[name][is_listed] for name in RAGGED_ARRAYS["n_levels"]}
    arrays |= {name: terms[name] for name in RAGGED_ARRAYS["n_terms"]}
    arrays["is_decimal"] = np.zeros(tree.node_count, bool)
    return _rearranged(tree.replace(**arrays), np.append(0, splits["children"]))


def _rearranged(tree: Tree, sources: np.ndarray) -> Tree:
    """Return the tree in which the subtree at ``sources[node]`` takes each node's place."""
    arrays = take_nodes(tree.arrays(), sources, tree.n_children[sources] == 0)
    return tree.replace(**breadth_first(arrays, tree.first_child[sources])[0])


def _without_branches(tree: Tree, is_dropped: np.ndarray) -> Tree:
    """Put the heavier branch in the place of each split that has a child in the mask."""
    weights, sources = tree.weighted_n_node_samples, np.arange(tree.node_count)
    for node in np.unique(tree.parent[is_dropped])[::-1].tolist():
        first = tree.first_child[node]
        sources[node] = sources[first + (weights[first + 1] > weights[first])]
    return _rearranged(tree, sources)
