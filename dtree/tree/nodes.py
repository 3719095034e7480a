"""The structure of a tree, and the ways to cut and renumber it."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from dtree._core.offsets import offsets_of
from dtree._core.tree.subtrees import reachable
from dtree._core.tree.traverse import Router

LEAF = -2  # in `feature` and `threshold`, as in scikit-learn
OBLIQUE = -3  # in `feature`
FRACTIONAL = -1  # in `missing_branch`: a missing value takes every branch, as fractional instances
_EMPTY_LEAF_SHARE = 1e-20  # of the lightest other leaf's weight

NODE_ARRAYS: dict[str, type] = {
    "n_children": np.intp,
    "feature": np.intp,
    "threshold": np.float64,
    "is_decimal": np.bool_,
    "cut_low": np.float64,
    "cut_high": np.float64,
    "missing_branch": np.intp,
    "n_levels": np.intp,
    "n_terms": np.intp,
    "n_node_samples": np.intp,
    "weighted_n_node_samples": np.float64,
    "impurity": np.float64,
    "value": np.float64,
}
# Lists of varying length, end to end in node order, under the node array that counts them.
RAGGED_ARRAYS: dict[str, dict[str, type]] = {
    "n_levels": {"level_codes": np.int32, "level_branches": np.int32},
    "n_terms": {"term_features": np.int32, "term_weights": np.float64, "term_fills": np.float64},
}
ARRAYS = NODE_ARRAYS | RAGGED_ARRAYS["n_levels"] | RAGGED_ARRAYS["n_terms"]
LEAF_TEST = {
    "n_children": 0,
    "feature": LEAF,
    "threshold": LEAF,
    "is_decimal": False,
    "cut_low": LEAF,
    "cut_high": LEAF,
    "missing_branch": 1,
    "n_levels": 0,
    "n_terms": 0,
}


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return ``arange(start, start + count)`` for each pair, end to end."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)


def frozen(array: np.ndarray) -> np.ndarray:
    """Return the array, made read-only."""
    array.flags.writeable = False
    return array


class Nodes:
    """The arrays of a `dtree.tree.Tree`, which describes them, and what follows from them."""

    n_children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    is_decimal: np.ndarray
    cut_low: np.ndarray
    cut_high: np.ndarray
    missing_branch: np.ndarray
    n_levels: np.ndarray
    n_terms: np.ndarray
    n_node_samples: np.ndarray
    weighted_n_node_samples: np.ndarray
    impurity: np.ndarray
    value: np.ndarray
    level_codes: np.ndarray
    level_branches: np.ndarray
    term_features: np.ndarray
    term_weights: np.ndarray
    term_fills: np.ndarray

    def __init__(
        self, arrays: Mapping[str, np.ndarray], n_features: int, n_classes: np.ndarray
    ) -> None:
        for name, dtype in ARRAYS.items():
            setattr(self, name, frozen(np.ascontiguousarray(arrays[name], dtype)))
        self.n_features = n_features
        self.n_classes = n_classes
        self.node_count, self.n_outputs, self.max_n_classes = self.value.shape
        self.capacity = self.node_count

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.arrays(), self.n_features, self.n_classes)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays that define the tree, by name."""
        return {name: getattr(self, name) for name in ARRAYS}

    def replace(self, **arrays: np.ndarray) -> Self:
        """Return a copy with some arrays replaced."""
        return type(self)(self.arrays() | arrays, self.n_features, self.n_classes)

    @cached_property
    def boundary(self) -> np.ndarray:
        """The highest value that takes branch 0: the threshold, or a decimal one's float32 form."""
        boundary, decimals = self.threshold.copy(), self.threshold[self.is_decimal]
        boundary[self.is_decimal] = np.maximum(decimals, decimals.astype(np.float32))
        return frozen(boundary)

    @cached_property
    def first_child(self) -> np.ndarray:
        """Each node's first child; for a leaf, where its children would start."""
        return frozen(offsets_of(self.n_children)[:-1] + 1)

    @cached_property
    def parent(self) -> np.ndarray:
        """Each node's parent; -1 for the root."""
        parents = np.repeat(np.arange(self.node_count), self.n_children)
        return frozen(np.concatenate([[-1], parents]))

    @cached_property
    def share(self) -> np.ndarray:
        """Each node's part of its parent's weight, which a fractional instance takes."""
        weight = self.weighted_n_node_samples
        return frozen(np.concatenate([[1.0], weight[1:] / weight[self.parent[1:]]]))

    @cached_property
    def level_offsets(self) -> np.ndarray:
        """Where each node's part of `level_codes` and `level_branches` starts."""
        return frozen(offsets_of(self.n_levels))

    @cached_property
    def term_offsets(self) -> np.ndarray:
        """Where each node's part of the term arrays starts."""
        return frozen(offsets_of(self.n_terms))

    @cached_property
    def depth_slices(self) -> list[slice]:
        """The nodes at each depth, from the root down."""
        bounds = [0, 1]
        while bounds[-1] < self.node_count:
            bounds.append(int(self.first_child[bounds[-1]]))
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    @property
    def max_depth(self) -> int:
        """Number of tests on the longest path."""
        return len(self.depth_slices) - 1

    @property
    def n_leaves(self) -> int:
        """Number of leaves."""
        return self.node_count - int(np.count_nonzero(self.n_children))

    @cached_property
    def router(self) -> Router:
        """The compiled form that sends rows down. It checks and copies what it reads."""
        return Router(self)

    def compute_node_depths(self) -> np.ndarray:
        """Return each node's depth, counting the root as 1 like scikit-learn."""
        sizes = [nodes.stop - nodes.start for nodes in self.depth_slices]
        return np.repeat(np.arange(1, len(sizes) + 1), sizes)

    def sum_over_children(self, amounts: np.ndarray) -> np.ndarray:
        """Return, for each node, the sum of one amount per node over its children."""
        return np.bincount(self.parent[1:], amounts[1:], self.node_count)

    def sum_over_subtree(self, amounts: np.ndarray) -> np.ndarray:
        """Return, for each node, the sum of an amount of any shape over it and all below it."""
        totals = amounts.copy()
        for nodes, children in reversed(list(pairwise(self.depth_slices))):
            split = nodes.start + np.flatnonzero(self.n_children[nodes])
            starts = self.first_child[split] - children.start
            totals[split] += np.add.reduceat(totals[children], starts)
        return totals

    def sum_over_leaves(self, amounts: np.ndarray) -> np.ndarray:
        """Return, for each node, the sum of one amount per node over the leaves below it."""
        return self.sum_over_subtree(np.where(self.n_children == 0, amounts, 0.0))

    def mean_over_leaves(self, amounts: np.ndarray) -> float:
        """Return the mean of one amount per node over the leaves, by their weights."""
        weights = self.weighted_n_node_samples
        return float((amounts * (weights / weights[0]))[self.n_children == 0].sum())

    def impurity_decrease(self) -> np.ndarray:
        """Return the fall in weight x impurity at each node, per unit of the root's weight."""
        loss = self.impurity * (self.weighted_n_node_samples / self.weighted_n_node_samples[0])
        return np.where(self.n_children > 0, np.maximum(loss - self.sum_over_children(loss), 0), 0)

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Return the impurity decrease due to each column.

        An oblique test credits its columns equally.
        """
        decrease = self.impurity_decrease()
        if normalize and decrease.max() > 1e290:  # their sum could overflow
            decrease /= decrease.max()
        plain = self.feature >= 0
        per_term = np.repeat(decrease / np.maximum(self.n_terms, 1), self.n_terms)
        importances = np.bincount(
            np.concatenate([self.feature[plain], self.term_features]),
            np.concatenate([decrease[plain], per_term]),
            self.n_features,
        ).astype(np.float64)
        total = importances.sum()
        return importances / total if normalize and total > 0 else importances

    def reachable(self, stays_split: np.ndarray) -> np.ndarray:
        """Return a mask of the nodes whose ancestors are all in the mask `stays_split`."""
        return reachable(self.parent, np.ascontiguousarray(stays_split).view(np.uint8))

    def collapse(self, stays_split: np.ndarray) -> Self:
        """Return a copy in which every node outside the mask `stays_split` is a leaf."""
        kept = np.flatnonzero(self.reachable(stays_split))
        arrays = take_nodes(self.arrays(), kept, ~stays_split[kept])
        return type(self)(arrays, self.n_features, self.n_classes)

    def nodes_of_top(self, top: "Nodes") -> np.ndarray:
        """Return the number here of each node of `top`, a copy with some subtrees collapsed."""
        nodes = [np.zeros(1, np.intp)]
        for depth in top.depth_slices:
            nodes.append(ranges(self.first_child[nodes[-1]], top.n_children[depth]))
        return np.concatenate(nodes)

    def graft(self, subtrees: Mapping[int, "Nodes"]) -> Self:
        """Return a copy in which some nodes, and all below them, give way to other trees."""
        trees: list[Nodes] = [self, *subtrees.values()]
        starts = offsets_of(np.array([tree.node_count for tree in trees]))
        joined = {name: np.concatenate([getattr(tree, name) for tree in trees]) for name in ARRAYS}
        links = np.concatenate([tree.first_child + starts[i] for i, tree in enumerate(trees)])
        sources = np.arange(starts[-1])
        sources[list(subtrees)] = starts[1:-1]
        arrays = take_nodes(joined, sources, joined["n_children"][sources] == 0)
        return self.replace(**breadth_first(arrays, links[sources])[0])

    def with_leaf_weights(self, weights: np.ndarray) -> Self:
        """Return a copy whose leaves have new weights, and whose other nodes have their sums.

        A leaf of no weight gets a tiny one, so that every branch still has a `share`.
        """
        least = _EMPTY_LEAF_SHARE * weights[weights > 0].min()
        weights = self.sum_over_leaves(np.where(weights > 0, weights, least))
        return self.replace(weighted_n_node_samples=weights)


def breadth_first(
    arrays: Mapping[str, np.ndarray], first_child: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return a tree's arrays renumbered breadth first, and each node's old number.

    Node 0 must be the root, and siblings adjacent. Nodes that nothing leads to are dropped.
    """
    n_children = arrays["n_children"]
    depths = [np.zeros(1, np.intp)]
    while len(nodes := depths[-1]):
        depths.append(ranges(first_child[nodes], n_children[nodes]))
    order = np.concatenate(depths)
    return take_nodes(arrays, order, n_children[order] == 0), order


def take_nodes(
    arrays: Mapping[str, np.ndarray], nodes: np.ndarray, is_leaf: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the arrays of some nodes, without the tests of those in the mask `is_leaf`."""
    taken = {name: arrays[name].take(nodes, axis=0) for name in NODE_ARRAYS}
    leaves = np.flatnonzero(is_leaf)
    for name, blank in LEAF_TEST.items():
        taken[name][leaves] = blank
    for counter, names in RAGGED_ARRAYS.items():
        listing = np.flatnonzero(taken[counter])
        starts = offsets_of(arrays[counter])[nodes[listing]] if len(listing) else listing
        items = ranges(starts, taken[counter][listing])
        taken |= {name: arrays[name][items] for name in names}
    return taken
