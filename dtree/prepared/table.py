"""Choosing how each column is stored."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtree._core.table.matrix import Matrix
from dtree._core.table.prepared import Layout, PreparedTable
from dtree.prepared.bins import NO_BINS, quantile_bins
from dtree.prepared.exact import exact_bins, few_valued_columns
from dtree.sample import Sample
from dtree.threads import Workers

_MOST_SPARSE_CODES = 1 << 28


class TableNeeds(NamedTuple):
    """What a learner's searches need of a table.

    Attributes
    ----------
    category_counts : ndarray
        For each column, its number of categories, or 0 if it is cut as an ordered one.
    max_bins : int or None
        The most bins of an ordered column, if cuts may fall only between them.
    screens : bool
        Whether every ordered column needs codes, so that large nodes can rule bins out.
    few_values : int
        The most values that a column may have for histograms to replace its presorted index.
    presorts : bool
        Whether the other ordered columns are kept sorted, rather than sorted in each node.
    """

    category_counts: np.ndarray
    max_bins: int | None
    screens: bool
    few_values: int
    presorts: bool


def prepare(sample: Sample, needs: TableNeeds, workers: Workers) -> PreparedTable:
    """Return the prepared form of a sample's table. Only `max_bins` looks at which rows it has."""
    matrix, counts = Matrix(sample.table.values), needs.category_counts
    if needs.max_bins is None:
        return prepare_exactly(matrix, needs, workers)
    _check_binnable(sample, matrix)
    bins = quantile_bins(sample, (counts == 0).nonzero()[0], needs.max_bins, workers)
    codes, lows = bins.encode(matrix, sample.rows, workers)
    return PreparedTable(Layout(counts, replace(bins, lows=lows), bins.columns[:0]), matrix, codes)


def prepare_exactly(matrix: Matrix, needs: TableNeeds, workers: Workers) -> PreparedTable:
    """Return the prepared form of a table in which every cut may be tried."""
    counts = needs.category_counts
    ordered = (counts == 0).nonzero()[0]
    bins, codes, indexed = NO_BINS, None, ordered
    if matrix.is_sparse:
        indexed = ordered[:0]
    elif needs.screens or needs.few_values:
        coded = ordered if needs.screens else few_valued_columns(matrix, ordered, needs.few_values)
        bins, codes, unindexed = exact_bins(matrix, coded, counts, needs.few_values, workers)
        indexed = np.setdiff1d(ordered, unindexed, assume_unique=True)
    layout = Layout(counts, bins, indexed if needs.presorts else indexed[:0])
    return PreparedTable(layout, matrix, codes)


def _check_binnable(sample: Sample, matrix: Matrix) -> None:
    n_cells = matrix.n_rows * matrix.n_columns
    if matrix.is_sparse and n_cells > max(100 * sample.table.values.nnz, _MOST_SPARSE_CODES):
        raise ValueError(
            f"max_bins would store all {n_cells:,} cells of this sparse matrix. "
            "Leave it at None: exact training reads only the stored values."
        )
