"""What ID3 and C4.5 share."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from dtree.data.messages import warn
from dtree.growth.learners.base import Fit, Learner
from dtree.tree import Tree

# A column is like an identifier if it has this many categories, and fewer rows than this in each.
_LEAST_IDENTIFIERS = 10
_ROWS_PER_IDENTIFIER = 4


def majority_errors(weights: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Return the weight that each node misclassifies as a leaf."""
    return weights - class_weights.max(axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class MultiwayLearner(Learner):
    """A branch for each category, and fractional instances. A split must reach `min_gain`."""

    branching: ClassVar[Literal["binary", "multiway"]] = "multiway"
    missing_values: ClassVar[Literal["best_side", "fractional"]] = "fractional"

    min_gain: float = 0.0

    def finish(self, fit: Fit, tree: Tree) -> Tree:
        """Return the tree, with a warning if an identifier took it over or left it empty."""
        counts, n_rows = fit.category_counts, fit.summary.n_rows
        is_suspect = (counts >= _LEAST_IDENTIFIERS) & (counts * _ROWS_PER_IDENTIFIER > n_rows)
        for column in np.flatnonzero(is_suspect & self.warns).tolist():
            splits = (tree.feature == column) & (tree.n_children >= _LEAST_IDENTIFIERS)
            weights = tree.weighted_n_node_samples
            if 2 * weights[splits].sum() >= weights[0] or (
                tree.node_count == 1 and tree.impurity[0]
            ):
                warn(
                    f"Column {fit.summary.schema.name(column)!r} has {counts[column]:,} categories "
                    f"for {n_rows:,} rows, like an identifier. A branch for each will not "
                    "generalise, and may leave the tree with no other split. Drop the column, or "
                    "use DecisionTreeClassifier."
                )
        return tree
