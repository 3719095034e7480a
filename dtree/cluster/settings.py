"""The sizes that Dask's configuration may set."""

from typing import NamedTuple

import dask
from dask.utils import parse_bytes

_STEP_BYTES = 1 << 25


def _size(key: str) -> int | None:
    if (value := dask.config.get(key, None)) is None:
        return None
    try:
        return parse_bytes(value)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(
            f'{key} in Dask\'s configuration must be a size, such as "64 MiB". Got {value!r}.'
        ) from None


class Settings(NamedTuple):
    """The most bytes in one step's answer and, if it is set, in a node that one worker finishes."""

    step_bytes: int
    subtree_bytes: int | None

    @classmethod
    def read(cls) -> "Settings":
        """Return the settings of Dask's current configuration."""
        return cls(_size("dtree.step-size") or _STEP_BYTES, _size("dtree.subtree-size"))
