"""What the readers of all three libraries need."""

from collections.abc import Callable
from typing import Any

import numpy as np

# float64 tells apart all decimals of up to 15 digits.
SAFE_DIGITS = 15
# Below this, Python objects are quicker than a query.
FEW_ROWS = 256


def objects(values: list[Any]) -> np.ndarray:
    """Return a list as a 1-D object array, whatever its items are."""
    return np.fromiter(values, object, len(values))


def among_missing(indices: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Return the indices of all rows, given those of the rows that are not missing."""
    spread = np.full(len(is_known), -1, indices.dtype)
    spread[is_known] = indices
    return spread


def fits_float64(floats: np.ndarray, scale: int, count_digits: Callable[[], int]) -> bool:
    """Return whether decimals of `scale` fractional digits stay apart as these floats.

    `count_digits` gives the most digits that one has, without leading and trailing zeros.
    """
    largest = np.fmax.reduce(np.abs(floats))
    return largest < 10.0 ** (SAFE_DIGITS - scale) or (
        largest < 10.0**SAFE_DIGITS and count_digits() <= SAFE_DIGITS
    )


def used_codes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes that are not -1, and each row's index among them."""
    known = codes >= 0
    return codes[known], np.where(known, known.cumsum() - 1, -1)
