"""A tree to the subtree-raising kernel, and its nodes back to a tree."""

import numpy as np

from dtree._core.table.matrix import Matrix
from dtree._core.tree.costs import class_impurities
from dtree._core.tree.raising import Raiser
from dtree.pruning.base import Context
from dtree.tree import FRACTIONAL, LEAF, Tree, breadth_first, offsets_of, ranges, take_nodes

# Fractional instances can have each cell read so often that a copy by columns pays.
_READS_PER_CELL = 8


def prune_and_raise(
    tree: Tree, context: Context, confidence: dict[str, float], margin: float
) -> Tree:
    """Return the tree after C4.5's pruning, its statistics counted afresh from the rows."""
    sample = context.training
    assert sample is not None
    unit = context.case_weight
    cases = sample.weights_or_ones / unit
    values = sample.table.values
    if isinstance(values, np.ndarray) and tree.n_node_samples.sum() > _READS_PER_CELL * values.size:
        values = np.asfortranarray(values)
    raiser = Raiser(
        tree,
        Matrix(values),
        sample.y,
        sample.schema.n_categories.max(),
        confidence,
        margin,
        context.min_weight_fraction * cases.sum() * (1 - 1e-12),
    )
    rows = np.arange(sample.n_rows, dtype=np.int32) if sample.rows is None else sample.rows
    nodes, parent, sums = raiser.prune(rows, cases)

    order = np.lexsort((nodes["code"], parent))  # the root, then siblings side by side
    n_children = np.bincount(parent[1:], minlength=len(parent))[: len(parent)]
    first_child = offsets_of(n_children)[order] + 1
    nodes, n_children = nodes[order], n_children[order]
    amounts = sums[order].reshape(len(nodes), *tree.value.shape[1:])

    is_leaf = n_children == 0
    arrays = take_nodes(tree.arrays(), np.maximum(nodes["source"], 0), is_leaf)
    _list_categories(arrays, nodes["code"], first_child, n_children)
    arrays |= {name: np.where(is_leaf, LEAF, nodes[name]) for name in ("cut_low", "cut_high")}
    arrays |= {
        "n_children": n_children,
        "n_node_samples": nodes["count"],
        "weighted_n_node_samples": nodes["weight"] * unit,
        "value": amounts / nodes["weight"][:, None, None],
        "impurity": class_impurities(context.criterion, amounts),
    }
    return Tree(breadth_first(arrays, first_child)[0], tree.n_features, tree.n_classes)


def _list_categories(
    arrays: dict[str, np.ndarray],
    codes: np.ndarray,
    first_child: np.ndarray,
    n_children: np.ndarray,
) -> None:
    """Rewrite the lists of splits with a branch for each category, which may have gained some."""
    multiway = np.flatnonzero((arrays["n_levels"] > 0) & (arrays["missing_branch"] == FRACTIONAL))
    if len(multiway):  # a tree that has such splits has no other categorical ones
        counts = n_children[multiway]
        arrays["n_levels"][multiway] = counts
        arrays["level_codes"] = codes[ranges(first_child[multiway], counts)]
        arrays["level_branches"] = ranges(np.zeros_like(counts), counts)
