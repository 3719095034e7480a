"""Monotonic constraints on values that did not come from growth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtree.tree import Tree


def has_constraints(monotonic_cst: Any) -> bool:
    """Return whether the parameter constrains any column."""
    if monotonic_cst is None:
        return False
    is_mapping = isinstance(monotonic_cst, Mapping)
    return bool(np.any([*monotonic_cst.values()] if is_mapping else monotonic_cst))


def constrained(tree: Tree, value: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Clip the values as growth does: two children stay on their sides of their midpoint."""
    values = value[:, 0, -1]
    lower, upper = np.full(len(values), -np.inf), np.full(len(values), np.inf)
    for depth in tree.depth_slices[1:]:
        parents = tree.parent[depth]
        lower[depth], upper[depth] = lower[parents], upper[parents]
        split = parents[::2][directions[tree.feature[parents[::2]]] != 0]
        first, falls = tree.first_child[split], directions[tree.feature[split]] < 0
        middle = ((values[first] + values[first + 1]) / 2).clip(lower[split], upper[split])
        upper[first + falls] = lower[first + ~falls] = middle
    clipped = values.clip(lower, upper)
    return np.column_stack([1 - clipped, clipped] if value.shape[2] == 2 else [clipped])[:, None]
