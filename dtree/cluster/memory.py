"""Fresh arrays for tasks, which are pure and so cannot reuse those of the step before."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_HUGE_PAGE = 1 << 21


def empty_columns(dtypes: Sequence[Any], size: int) -> list[Any]:
    """Return an array of each dtype that is not None.

    They share one block. NumPy asks for huge pages for a large one, and without those, page faults
    take about as long as filling the arrays does.
    """
    sizes = [
        0 if dtype is None else -(-size * np.dtype(dtype).itemsize // 8) * 8 for dtype in dtypes
    ]
    step = _HUGE_PAGE if sum(sizes) >= _HUGE_PAGE else 8
    block = np.empty(sum(sizes) + 2 * step, np.uint8)
    blocks = np.split(block[-block.ctypes.data % step :], np.cumsum(sizes))
    pairs = zip(blocks, dtypes, strict=False)
    return [None if dtype is None else own.view(dtype)[:size] for own, dtype in pairs]


def empty_like(arrays: Sequence[Any], size: int) -> list[Any]:
    """Return the `empty_columns` that have the dtypes of some arrays."""
    return empty_columns([getattr(array, "dtype", None) for array in arrays], size)
