"""Which rows to hold out for validation, once or fold by fold.

A stratum is a class, or a decile of the target, of the first output. A hold-out depends only on a
row's stratum and its rank within it, so parts of the rows can be divided separately.
"""

import numpy as np

from dtree.sampling.keys import scramble

_TARGET_STRATA = 10


class TooFewRowsError(ValueError):
    """There are too few rows to set some aside."""


def stratum_edges(targets: np.ndarray) -> np.ndarray:
    """Return the values that divide some targets into strata."""
    return np.sort(targets)[np.arange(1, _TARGET_STRATA) * len(targets) // _TARGET_STRATA]


def _order_by_stratum(strata: np.ndarray) -> np.ndarray:
    """Return the positions of the rows, stratum by stratum and in their own order within each."""
    return strata.astype(np.min_scalar_type(strata.max(initial=0))).argsort(kind="stable")


def strata_of(values: np.ndarray, edges: np.ndarray | None) -> np.ndarray:
    """Return the strata of targets or, if there are no `edges`, of class codes."""
    return values if edges is None else edges.searchsorted(values, "right")


def deal_folds(strata: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Return each row's fold. The rows of each stratum are shuffled and go to the folds in turn."""
    # Unlike Generator, RandomState promises the same numbers in every version of NumPy.
    shuffled = np.random.RandomState(seed % 2**32).permutation(len(strata))
    return _ranks(shuffled[_order_by_stratum(strata[shuffled])]) % n_folds


def _ranks(order: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order))
    return ranks


def _scramble(numbers: np.ndarray) -> np.ndarray:
    return (scramble(numbers) >> np.uint64(1)).astype(np.int64)


class HoldOut:
    """Cuts each stratum into even stretches, and holds out one row from each.

    Parameters
    ----------
    sizes : ndarray of int
        The rows in each stratum.
    fraction : float
        The part of the rows to hold out.
    seed : int
        Seeds the choice within each stretch.
    keeps_each : bool
        Whether every stratum must keep a training row.
    """

    def __init__(self, sizes: np.ndarray, fraction: float, seed: int, keeps_each: bool) -> None:
        # The small addend makes, say, 100 x 0.29 come to 29 rows.
        ends = np.floor(sizes.cumsum() * fraction + 1e-9).astype(np.int64)
        quotas = np.diff(ends, prepend=0).clip(0, np.maximum(sizes - keeps_each, 0))
        if not 0 < quotas.sum() < sizes.sum():
            raise TooFewRowsError(
                f"Too few rows to hold out validation_fraction={fraction} of n_samples="
                f"{sizes.sum()} and still train on every class. Pass X_val and y_val, or choose a "
                "pruner that needs no validation rows."
            )
        self._sizes, self._quotas = np.maximum(sizes, 1), quotas
        self._keys = _scramble(np.arange(len(sizes)) + (seed % 2**32 << 24) + 1) // 2

    def _stretches(self, strata: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the stretch that each rank is in, and the rank that is held out of it."""
        sizes, quotas = self._sizes[strata], np.maximum(self._quotas, 1)[strata]
        stretches = ranks * quotas // sizes
        starts, stops = -(-stretches * sizes // quotas), -(-(stretches + 1) * sizes // quotas)
        chosen = starts + _scramble(self._keys[strata] + stretches) % (stops - starts)
        return stretches, chosen

    def is_held(self, strata: np.ndarray, before: np.ndarray | int = 0) -> np.ndarray:
        """Return the mask of held-out rows among some that follow `before` of each stratum."""
        counts = np.bincount(strata, minlength=len(self._sizes))
        ranks = _ranks(_order_by_stratum(strata)) + (before + counts - counts.cumsum())[strata]
        return (self._stretches(strata, ranks)[1] == ranks) & (self._quotas > 0)[strata]

    def count_held(self, counts: np.ndarray) -> int:
        """Return how many rows are held out among the first `counts` of each stratum."""
        stretches, chosen = self._stretches(np.arange(len(counts)), counts)
        return int(np.minimum(stretches + (chosen < counts), self._quotas).sum())
