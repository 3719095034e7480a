"""The prepared table: one-byte codes that lose nothing, and one table for many sets of rows."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from support.paths import PATHS, force_path
from support.problems import AWKWARD_COLUMNS, random_problem
from support.reference import assert_same_tree

from dtree import threads
from dtree._core.objective import OBJECTIVES
from dtree._core.table.matrix import Matrix
from dtree._core.vector.dispatch import use_avx2
from dtree.growth.learners import C45Learner, CartLearner, Id3Learner, Limits, ObliqueLearner
from dtree.growth.local import LocalRows
from dtree.growth.loop import grow
from dtree.prepared.exact import exact_bins
from dtree.reading import Inputs, Reader
from dtree.threads import Workers


def encoded(X, n_jobs=1):
    with Workers(n_jobs) as workers:
        columns = np.arange(X.shape[1])
        return exact_bins(Matrix(X), columns, np.zeros_like(columns), 100, workers)


def check_codes(X, bins, codes, unindexed):
    for place, column in enumerate(bins.columns):
        span = slice(*bins.starts[place : place + 2])
        lows, highs, is_mixed = bins.lows[span], bins.highs[span], bins.is_mixed[span]
        order = X[:, column].argsort()
        x, own = X[order, column].astype(float), codes[order, place].astype(int)
        assert np.array_equal(own == len(lows) - 1, np.isnan(x))
        x, own = x[x == x], own[x == x]
        steps = np.diff(own)
        assert np.all(steps >= 0)
        assert not steps[x[1:] == x[:-1]].any()
        is_pure = ~is_mixed[own]
        assert np.array_equal(x[is_pure], lows[own[is_pure]])
        assert np.array_equal(x[is_pure], highs[own[is_pure]])
        assert column not in unindexed or is_pure.all()


@pytest.mark.parametrize("name", AWKWARD_COLUMNS)
def test_codes_keep_the_order_and_a_pure_bin_has_one_value(name, monkeypatch):
    monkeypatch.setattr(threads, "MIN_WORK_PER_THREAD", 50)
    rng = np.random.default_rng(list(name.encode()))
    for n_rows in (1, 7, 1003, 20_001):
        x = AWKWARD_COLUMNS[name](rng, n_rows)
        x = x.astype(np.result_type(x, np.float32))
        X = np.column_stack([x, -x, np.sort(x), np.where(rng.random(n_rows) < 0.2, np.nan, x)])
        check_codes(X, *encoded(X, n_jobs=3))


@pytest.mark.parametrize("rare", [0.5, -1, 3, 300, 1 + 2.0**-52, 5e-324, 2.0**32 + 1, -np.inf])
def test_a_value_that_the_sample_misses_is_not_taken_for_a_common_one(rare):
    common = np.random.default_rng(0).integers(3, size=50_000).astype(float)
    X = np.column_stack([common, common / 2, common > 0, common * 0, common * np.nan])
    X[-1] = X[12_345] = rare
    check_codes(X, *encoded(X))


def test_the_portable_build_writes_the_codes_of_the_avx2_build():
    if not use_avx2(True):
        pytest.skip("this processor or build has no AVX2")
    rng = np.random.default_rng(1)
    X = np.column_stack([make(rng, 5003) for make in AWKWARD_COLUMNS.values()])
    bins, codes, _ = encoded(X)
    try:
        use_avx2(False)
        portable_bins, portable_codes, _ = encoded(X)
    finally:
        use_avx2(True)
    assert np.array_equal(codes[:, : X.shape[1]], portable_codes[:, : X.shape[1]])
    assert np.array_equal(bins.lows, portable_bins.lows)


def test_few_values_get_a_bin_each_and_many_are_spread_out():
    rng = np.random.default_rng(2)
    z = rng.normal(size=50_000)
    X = np.column_stack([z, np.exp(9 * z), 1.7e15 + z * 1e6, z.round().clip(-2, 2) / 3, z > 3])
    bins, codes, unindexed = encoded(X)
    assert sorted(unindexed) == [3, 4]
    for place in np.flatnonzero(bins.columns < 3):
        assert np.bincount(codes[:, place]).max() < len(z) / 25


LEARNERS = {
    "gini": (CartLearner, "gini"),
    "squared_error": (CartLearner, "squared_error"),
    "absolute_error": (CartLearner, "absolute_error"),
    "id3": (Id3Learner, "entropy"),
    "c45": (C45Learner, "entropy"),
    "oblique": (ObliqueLearner, "gini"),
}


@pytest.mark.parametrize("path", [*PATHS, "sparse"])
@pytest.mark.parametrize("name", LEARNERS)
def test_subsets_of_rows_grow_on_a_shared_table_as_on_their_own(name, path, monkeypatch):
    force_path(monkeypatch, path)
    kind, criterion = LEARNERS[name]
    rng = np.random.default_rng([len(name), len(path)])
    X, y, weights = random_problem(rng, criterion, 1500, len(path) % 2, True, 14)
    sample = read_sample(X, y, weights, criterion, path == "sparse")
    learner = kind(objective=OBJECTIVES[criterion], limits=Limits(max_depth=5))
    # The table is first prepared for rows that lack some classes, categories and values.
    masks = [(y < y.max()) & (X[:, 4] > 2) & (X[:, 1] < 1), rng.random(1500) < 0.7, y == y]
    table = None
    with Workers(2) as workers:
        for mask in masks:
            subset = sample.subset(np.flatnonzero(mask))
            shared = LocalRows(subset, learner, workers, table, is_shared=True)
            assert table in (None, shared.table)
            table, alone = shared.table, replace(subset, table=subset.own_table(), rows=None)
            assert_same_tree(grow(shared), grow(LocalRows(alone, learner, workers)), exact=False)


def read_sample(X, y, weights, criterion, is_sparse):
    reader = Reader(
        "test", OBJECTIVES[criterion].has_classes, False, "auto" if is_sparse else [4], None
    )
    return reader.training(Inputs(scipy.sparse.csr_array(X) if is_sparse else X, y, weights, None))
