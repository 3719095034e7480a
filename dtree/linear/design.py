"""The variables that a tree's linear models choose their terms from."""

from dataclasses import dataclass

import numpy as np

from dtree._core.linear.columns import standardise
from dtree.linear.columns import Columns, count_cases, dense_columns, scales_for
from dtree.model.linear import MISSING, NUMBER
from dtree.sample import Sample
from dtree.threads import Workers
from dtree.tree import offsets_of

MOST_TERMS = 128


@dataclass(frozen=True, eq=False)
class Design:
    """Numbers, the target, the constant 1, and indicators of missing values and of categories.

    Attributes
    ----------
    features, codes : ndarray of shape (n_variables,)
        As in `LinearModels`. They mean nothing for the target and the constant.
    lows, highs, scales, missing_indicator : ndarray of shape (n_numbers + 1,)
        For the numbers and the target: the range to hold them in, the power of two that brings it
        near 1, and the variable that marks a missing value, or -1.
    categorical, category_starts, indicator_of : ndarray
        The columns with indicators of categories, and where each one's start in the last array,
        which has the variable of each category, or -1.
    """

    features: np.ndarray
    codes: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    scales: np.ndarray
    missing_indicator: np.ndarray
    categorical: np.ndarray
    category_starts: np.ndarray
    indicator_of: np.ndarray

    @property
    def target(self) -> int:
        """The variable that is the target, and so the count of numbers. The constant follows it."""
        return len(self.lows) - 1

    @property
    def predictors(self) -> np.ndarray:
        """All variables but the target and the constant."""
        return np.delete(np.arange(len(self.features)), [self.target, self.target + 1])

    def standardised(self, sample: Sample, variables: np.ndarray) -> np.ndarray:
        """Return a line for each of some ascending predictors, with 0 for a missing number."""
        lines = dense_columns(sample, self.features[variables])
        numbers = variables[variables < self.target, None]
        held, marks = lines[: len(numbers)], lines[len(numbers) :]
        held.clip(self.lows[numbers], self.highs[numbers], out=held)
        held *= self.scales[numbers]
        codes = self.codes[variables[len(numbers) :], None]
        marks[:] = np.where(codes == MISSING, np.isnan(marks), marks == codes)
        standardise(lines, sample.weights_or_ones / sample.total_weight)
        return lines


def choose_design(sample: Sample, weights: np.ndarray, workers: Workers) -> Design:
    """Return the variables that vary. Of too many, keep those that explain most on their own."""
    schema, columns = sample.schema, Columns(sample, weights, workers)
    least, greatest = sample.summary.target_range or (0, 0)
    numbers = np.flatnonzero(schema.n_categories == 0).astype(np.int32)
    cases = count_cases(sample)
    if columns.matrix.is_sparse and len(numbers) > MOST_TERMS:
        numbers = _most_telling(columns.explained_in_sparse(), cases)

    lows, highs, has_missing = columns.ranges(numbers)
    kept = np.flatnonzero((lows < highs) | (has_missing & (lows == highs)))
    owners, codes = columns.frequent_categories()
    if len(kept) + len(codes) > MOST_TERMS:
        explained = [columns.explained(numbers[kept], lows[kept], highs[kept])]
        for column in np.unique(owners).tolist():
            explained.append(columns.explained_by_categories(column, codes[owners == column]))
        best = _most_telling(np.concatenate(explained), cases)
        chosen = best[best >= len(kept)] - len(kept)
        kept, owners, codes = kept[best[best < len(kept)]], owners[chosen], codes[chosen]

    numbers, gaps = numbers[kept], np.flatnonzero(has_missing[kept])
    lows, highs = columns.without_outliers(numbers, lows[kept], highs[kept])
    lows, highs = np.append(lows, least), np.append(highs, greatest)
    missing_indicator = np.full(len(lows), -1, np.int32)
    missing_indicator[gaps] = len(numbers) + 2 + np.arange(len(gaps))
    categorical, places = np.unique(owners, return_inverse=True)
    starts = offsets_of(schema.n_categories[categorical].astype(np.intp))
    indicator_of = np.full(starts[-1], -1, np.int32)
    indicator_of[starts[places] + codes] = len(numbers) + 2 + len(gaps) + np.arange(len(codes))
    return Design(
        np.concatenate([numbers, [0, 0], numbers[gaps], owners], dtype=np.int32),
        np.concatenate(
            [np.repeat([NUMBER, MISSING], [len(numbers) + 2, len(gaps)]), codes], dtype=np.int32
        ),
        lows,
        highs,
        scales_for(lows, highs),
        missing_indicator,
        categorical,
        starts,
        indicator_of,
    )


def _most_telling(explained: np.ndarray, cases: float) -> np.ndarray:
    """Return the positions of the greatest amounts, ascending. NaN comes last."""
    # Picking many of very many columns would let the models fit a few rows' noise.
    count = min(max(MOST_TERMS**3 / len(explained) ** 2, cases / 8, 16), MOST_TERMS)
    return np.sort(np.argsort(-explained, kind="stable")[: int(count)]).astype(np.int32)
