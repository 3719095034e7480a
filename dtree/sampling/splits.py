"""A sample divided into training and validation rows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dtree.prepared.edges import sampled_rows
from dtree.sample import Sample
from dtree.sampling.holdout import (
    HoldOut,
    TooFewRowsError,
    deal_folds,
    strata_of,
    stratum_edges,
)
from dtree.sampling.keys import keys_if_repeated
from dtree.sampling.units import Units, find_units, group_units

Split = tuple[Sample, Sample]  # the training rows and the validation rows


def units_of(sample: Sample, groups: np.ndarray | None) -> Units:
    """Return a sample's units. `groups` has a code for each row of its table."""
    if groups is not None:
        return group_units(groups if sample.rows is None else groups[sample.rows])
    keys = keys_if_repeated(sample.table, sample.rows)
    return find_units(keys, sample.y, sample.sample_weight, sample.schema, sample.features_at)


def divide(sample: Sample, held: np.ndarray, count: np.ndarray) -> Split:
    """Set aside `held` of each row's `count` equal parts, or the rows of a mask."""
    if held.dtype == bool:
        return sample.subset(np.flatnonzero(~held)), sample.subset(np.flatnonzero(held))
    return sample.part(count - held, count), sample.part(held, count)


def _strata(y: np.ndarray, rows: np.ndarray, sampled: np.ndarray | slice) -> np.ndarray:
    """Return the strata of some rows. Of those, the `sampled` ones place a target's edges."""
    values = y[rows, 0]
    return strata_of(values, None if y.dtype.kind == "i" else stratum_edges(values[sampled]))


def held_out_parts(units: Units, y: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Return how many of each row's units to hold out. Every class keeps a training unit."""
    strata = _strata(y, units.rows, sampled_rows(len(units.rows)))
    choice = HoldOut(np.bincount(strata), fraction, seed, keeps_each=y.dtype.kind == "i")
    return units.chosen_per_row(choice.is_held(strata))


def hold_out(sample: Sample, fraction: float, seed: int, groups: np.ndarray | None = None) -> Split:
    """Set aside a stratified part of the units."""
    units = units_of(sample, groups)
    return divide(sample, held_out_parts(units, sample.y, fraction, seed), units.parts)


def folded_parts(
    units: Units, y: np.ndarray, n_folds: int, seed: int, are_groups: bool
) -> Iterator[np.ndarray]:
    """Yield, for each stratified fold, how many of each row's units it holds out."""
    if (n_units := len(units.rows)) < n_folds:
        raise TooFewRowsError(
            f"Too few rows to hold out: cv={n_folds} needs {n_folds} distinct "
            f"{'groups' if are_groups else 'rows'}, but n_samples={len(y)} has {n_units}."
        )
    fold_of = deal_folds(_strata(y, units.rows, slice(None)), n_folds, seed)
    for fold in range(n_folds):
        yield units.chosen_per_row(fold_of == fold)


def folds(
    sample: Sample, n_folds: int, seed: int, groups: np.ndarray | None = None
) -> Iterator[Split]:
    """Yield stratified folds of the units."""
    units = units_of(sample, groups)
    for held in folded_parts(units, sample.y, n_folds, seed, groups is not None):
        yield divide(sample, held, units.parts)


def listed_folds(sample: Sample, pairs: Iterable[Any]) -> Iterator[Split]:
    """Yield the folds that pairs of indices into the sample's table give."""
    n_rows, n_folds = sample.table.n_rows, 0

    def part(indices: Any) -> Sample:
        times = np.bincount(np.arange(n_rows)[np.asarray(indices)], minlength=n_rows)
        times = times if sample.rows is None else times[sample.rows]
        if not times.any():
            raise TooFewRowsError("a side has no row of positive weight")
        return sample.part(times, np.ones_like(times))

    for n_folds, pair in enumerate(pairs, 1):
        try:
            training, held = map(part, pair)
        except (IndexError, TypeError, ValueError) as error:
            kind = TooFewRowsError if isinstance(error, TooFewRowsError) else ValueError
            raise kind(
                f"Fold {n_folds} of cv is no pair of training and validation indices into "
                f"{n_rows} rows: {error}."
            ) from None
        yield training, held
    if not n_folds:
        raise ValueError("cv gave no folds. A generator lasts for one fit, so pass a list.")
