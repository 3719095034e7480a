"""Monotonic constraints on values that did not come from growth."""

import numpy as np

from dtree.tree import Tree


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
