"""The units of evidence in each category, against their definitions."""

import numpy as np
import pytest

from dtree.growth.evidence import Cases, Census, RowUnits, count_units
from dtree.reading import Inputs, Reader
from dtree.sampling.keys import keys_if_repeated


def sample_of(X, y, weights=None):
    """Column 0 is categorical."""
    return Reader("test", y.dtype.kind == "i", False, [0], None).training(Inputs(X, y, weights))


def cases_of(X, y, weights=None):
    sample = sample_of(X, y, weights)
    keys = keys_if_repeated(sample.table)
    return Cases(keys, sample.y, sample.sample_weight, sample.schema, sample.features_at)


@pytest.mark.parametrize("are_grouped", [False, True])
@pytest.mark.parametrize("is_class", [True, False])
def test_a_census_sums_the_squared_residual_of_each_unit(is_class, are_grouped):
    rng = np.random.default_rng(0)
    groups = rng.integers(60, size=200) if are_grouped else np.arange(200)
    codes, weights = np.r_[0:4, np.nan][groups % 5], rng.uniform(1, 3, 200)
    y = rng.integers(3, size=(200, 2)) if is_class else rng.normal(size=(200, 2))
    targets = y[:, :, None] == np.arange(3) if is_class else y
    means = np.average(targets, 0, weights)
    expected = np.zeros((3, 5))
    for group in np.unique(groups):
        own = weights * (groups == group) / 4
        residual = own @ (targets - means).reshape(200, -1)
        expected[:, group % 5] += own.sum(), 1, residual @ residual
    units = RowUnits(np.bincount(groups, weights)[groups], groups if are_grouped else None)
    found = Census({7: 4}, means, 4.0).take({7: codes}.get, y, weights, units)
    np.testing.assert_allclose(found, expected)


def test_a_census_of_a_subset_reads_its_own_rows():
    rng = np.random.default_rng(1)
    X, weights = np.c_[np.arange(300) // 100, rng.random(300)], rng.uniform(1, 2, 300)
    subset = sample_of(X, rng.normal(size=300), weights).subset(np.arange(150, 300))
    found = count_units(subset, subset.y, Census({0: 3}, np.zeros(1), 1.0))
    np.testing.assert_allclose(found[1], [0, 50, 100, 0])


def test_each_case_in_a_tiny_table_of_counts_is_a_unit():
    cases = cases_of(np.arange(6)[:, None], np.arange(6) % 2, np.arange(6) + 20.0)
    np.testing.assert_allclose(cases.units().weights, 1)


@pytest.mark.parametrize(
    ("n_pure", "n_mixed", "n_near_misses", "is_inflated"),
    [
        (100, 100, 0, True),
        (100, 100, 4, True),
        (100, 100, 6, False),  # as many cells have a label once as chance would give
        (15, 200, 0, False),  # too few have one label to tell
        (40, 40, 0, False),  # too small a table
    ],
)
def test_counts_are_inflated_if_pure_cells_have_no_near_misses(
    n_pure, n_mixed, n_near_misses, is_inflated
):
    cells = np.r_[0 : n_pure + n_mixed, 0:n_mixed]
    y = (np.arange(len(cells)) >= n_pure + n_mixed).astype(int)
    weights = np.full(len(y), 8.0)
    weights[:n_near_misses] = 1
    cases = cases_of(cells[:, None], y, weights)
    assert cases._has_inflated_counts(cells) == is_inflated


def test_weights_below_one_are_read_as_cases():
    cells, y = np.r_[0:100, 0:2000], np.repeat([1, 0], [100, 2000])
    weights = np.where(cells < 400, 1e-2, 1e-4)  # about 5 cases, or a twentieth of one
    assert cases_of(cells[:, None], y, weights)._has_inflated_counts(cells)


@pytest.mark.parametrize(
    ("n_probed", "n_copies", "n_rows", "n_categories", "are_units"),
    [
        (1000, 0, 1000, 100, True),
        (1000, 10, 1010, 100, False),  # a probe of all rows has no tolerance
        (1000, 10, 50_000, 100, True),
        (1000, 200, 50_000, 100, False),
        (1000, 1, 50_000, 49_000, False),  # chance spreads categories of one row little
        (100, 0, 50_000, 100, False),  # too few rows to tell
    ],
)
def test_a_probe_passes_if_its_copies_add_less_than_chance(
    n_probed, n_copies, n_rows, n_categories, are_units
):
    rng, rows = np.random.default_rng(2), np.r_[0:n_probed, 0:n_copies]
    X, y = np.c_[np.arange(n_probed) % 9, rng.random(n_probed)], rng.normal(size=n_probed)
    census = Census({0: n_categories}, np.zeros(1), 1.0)
    assert census.rows_are_units(cases_of(X[rows], y[rows]), n_rows) == are_units
