"""What sends a row down each branch of a tree: the one description that every export reads."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from dtree.estimators.base import TreeEstimator
from dtree.tree import BLEND, OBLIQUE, Tree

Relation = Literal["<=", ">", "known", "missing", "in"]


class Term(NamedTuple):
    """One addend of an oblique test: `weight` x the column's value, or x `fill` if missing."""

    feature: int
    weight: float
    fill: float


class Branch(NamedTuple):
    """One way out of a node.

    Attributes
    ----------
    child : int
        The node that it leads to.
    relation : {"<=", ">", "known", "missing", "in"}
        What a value that is not missing must meet: a side of the split's threshold, nothing more
        ("known"), or being one of `codes`. No such value meets "missing".
    codes : tuple of int
        For "in", indices into the column's levels, ascending.
    takes_missing : bool
        Whether missing values come here whole. So do levels unseen in training, which count as
        missing, and the known levels that no branch of the split lists.
    share : float
        The branch's part of the node's weight, which is its factor if the split blends.
    """

    child: int
    relation: Relation
    codes: tuple[int, ...]
    takes_missing: bool
    share: float


class Split(NamedTuple):
    """The test at one node.

    Attributes
    ----------
    node : int
        The node.
    kind : {"ordered", "missing", "levels", "oblique"}
        A threshold on a column, known against missing values, sets of levels, or a threshold on
        the sum of `terms`.
    feature : int
        The column, unless the split is oblique.
    terms : tuple of Term
        An oblique split's addends, summed from zero in this order. A sum that is NaN, as infinite
        values can make it, counts as missing.
    threshold, low, high : float
        For "ordered" and "oblique": the exact threshold, in the units of `Column`, and the
        node's training values on either side of it.
    blends : bool
        If true, no branch takes missing values (or unseen levels) whole: they get the sum over the
        branches of `share` x the subtree's answer. A known level that no branch lists stops here,
        and gets this node's own value.
    branches : tuple of Branch
        In the order of the children.
    """

    node: int
    kind: Literal["ordered", "missing", "levels", "oblique"]
    feature: int
    terms: tuple[Term, ...]
    threshold: float
    low: float
    high: float
    blends: bool
    branches: tuple[Branch, ...]


def fitted_tree(model: Any) -> Tree:
    """Return the tree of a fitted model, or raise an error that says what `model` is instead."""
    if not isinstance(model, TreeEstimator):
        kind = type(model)
        raise TypeError(
            f"A {kind.__module__}.{kind.__qualname__} is not an estimator instance from dtree."
        )
    return model._fitted_tree()


def split_at(tree: Tree, node: int) -> Split | None:
    """Return the test at `node`, or None if it is a leaf."""
    n_children = tree.n_children.item(node)
    if not n_children:
        return None
    feature, threshold = tree.feature.item(node), tree.threshold.item(node)
    kind: Literal["ordered", "missing", "levels", "oblique"] = "ordered"
    relations: tuple[Relation, ...] = ("<=", ">")
    terms: tuple[Term, ...] = ()
    codes: list[list[int]] = [[] for _ in range(n_children)]
    if feature == OBLIQUE:
        kind, span = "oblique", slice(*tree.term_offsets[node : node + 2])
        arrays = tree.term_features, tree.term_weights, tree.term_fills
        terms = tuple(map(Term, *(array[span].tolist() for array in arrays)))
    elif tree.n_levels.item(node):
        kind, span = "levels", slice(*tree.level_offsets[node : node + 2])
        relations = ("in",) * n_children
        listed = tree.level_codes[span].tolist(), tree.level_branches[span].tolist()
        for code, branch in zip(*listed, strict=True):
            codes[branch].append(code)
    elif threshold == math.inf:
        kind, relations = "missing", ("known", "missing")
    first, missing = tree.first_child.item(node), tree.missing_branch.item(node)
    branches = tuple(
        Branch(first + at, relation, tuple(codes[at]), at == missing, tree.share.item(first + at))
        for at, relation in enumerate(relations)
    )
    low, high = tree.cut_low.item(node), tree.cut_high.item(node)
    return Split(node, kind, feature, terms, threshold, low, high, missing == BLEND, branches)


class Visit(NamedTuple):
    """A node, with the split and branch that lead to it (None at the root) and its own split."""

    node: int
    depth: int
    parent: Split | None
    branch: Branch | None
    split: Split | None


def walk(tree: Tree, max_depth: int | None = None) -> Iterator[Visit]:
    """Yield the nodes down to `max_depth` in reading order: a node, then each of its subtrees."""
    waiting: list[tuple[int, int, Split | None, Branch | None]] = [(0, 0, None, None)]
    while waiting:
        node, depth, parent, branch = waiting.pop()
        split = split_at(tree, node)
        yield Visit(node, depth, parent, branch, split)
        if split is not None and depth != max_depth:
            waiting += [(way.child, depth + 1, split, way) for way in reversed(split.branches)]
