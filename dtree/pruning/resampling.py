"""Stratified, repeatable ways to set rows aside."""

from collections.abc import Iterator

import numpy as np

from dtree.sample import Sample

_TARGET_STRATA = 10


def _by_stratum(sample: Sample, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the rows, grouped by stratum and shuffled within, and the strata.

    A stratum is a class, or a tenth of the range of ranks, of the first output.
    """
    # Unlike Generator, RandomState promises the same numbers in every version of NumPy.
    shuffled = np.random.RandomState(seed % 2**32).permutation(sample.n_rows)
    strata = sample.y[shuffled, 0]
    if sample.classes is None:
        ranks = np.arange(1, _TARGET_STRATA) * sample.n_rows // _TARGET_STRATA
        strata = np.sort(strata)[ranks].searchsorted(strata, "right")
    order = strata.astype(np.min_scalar_type(strata.max())).argsort(kind="stable")
    return shuffled[order], strata[order]


def _divide(sample: Sample, aside: np.ndarray) -> tuple[Sample, Sample]:
    is_aside = np.zeros(sample.n_rows, bool)
    is_aside[aside] = True
    return sample.subset(np.flatnonzero(~is_aside)), sample.subset(np.flatnonzero(is_aside))


def hold_out(sample: Sample, fraction: float, seed: int) -> tuple[Sample, Sample]:
    """Return training and validation rows. Every class keeps a training row."""
    order, strata = _by_stratum(sample, seed)
    # The small addend makes, say, 100 x 0.29 come to 29 rows.
    is_held = np.diff(np.floor(np.arange(sample.n_rows + 1) * fraction + 1e-9)) > 0
    if sample.classes is not None:
        keeps_a_row = np.bincount(strata, ~is_held) > 0
        is_first = np.diff(strata, prepend=-1) > 0
        is_held &= keeps_a_row[strata] | ~is_first
    if is_held.all() or not is_held.any():
        raise ValueError(
            f"Too few rows to hold out validation_fraction={fraction} of n_samples="
            f"{sample.n_rows} and still train on every class. Pass X_val and y_val, or choose a "
            "pruner that needs no validation rows."
        )
    return _divide(sample, order[is_held])


def folds(sample: Sample, n_folds: int, seed: int) -> Iterator[tuple[Sample, Sample]]:
    """Yield the training and validation rows of each fold."""
    if sample.n_rows < n_folds:
        raise ValueError(
            f"Too few rows to hold out: cv={n_folds} folds need {n_folds} rows, but "
            f"n_samples={sample.n_rows}."
        )
    order, _ = _by_stratum(sample, seed)
    for fold in range(n_folds):
        yield _divide(sample, order[fold::n_folds])
