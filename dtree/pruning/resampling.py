"""Stratified, repeatable ways to set rows aside."""

from collections.abc import Iterator

import numpy as np

from dtree.growth.edges import sampled_rows
from dtree.pruning.holdout import HoldOut, strata_of, stratum_edges
from dtree.sample import Sample


def _by_stratum(sample: Sample, seed: int) -> np.ndarray:
    """Return the positions of the rows, grouped by stratum and shuffled within."""
    # Unlike Generator, RandomState promises the same numbers in every version of NumPy.
    shuffled = np.random.RandomState(seed % 2**32).permutation(sample.n_rows)
    values = sample.y[shuffled, 0]
    strata = strata_of(values, None if sample.classes else stratum_edges(values))
    return shuffled[strata.astype(np.min_scalar_type(strata.max())).argsort(kind="stable")]


def _divide(sample: Sample, aside: np.ndarray) -> tuple[Sample, Sample]:
    is_aside = np.zeros(sample.n_rows, bool)
    is_aside[aside] = True
    return sample.subset(np.flatnonzero(~is_aside)), sample.subset(np.flatnonzero(is_aside))


def hold_out(sample: Sample, fraction: float, seed: int) -> tuple[Sample, Sample]:
    """Return training and validation rows. Every class keeps a training row."""
    values = sample.y[:, 0]
    edges = None if sample.classes else stratum_edges(values[sampled_rows(sample.n_rows)])
    strata = strata_of(values, edges)
    is_held = HoldOut(np.bincount(strata), fraction, seed, edges is None).is_held(strata)
    return _divide(sample, np.flatnonzero(is_held))


def folds(sample: Sample, n_folds: int, seed: int) -> Iterator[tuple[Sample, Sample]]:
    """Yield the training and validation rows of each fold."""
    if sample.n_rows < n_folds:
        raise ValueError(
            f"Too few rows to hold out: cv={n_folds} folds need {n_folds} rows, but "
            f"n_samples={sample.n_rows}."
        )
    order = _by_stratum(sample, seed)
    for fold in range(n_folds):
        yield _divide(sample, order[fold::n_folds])
