"""What sends a row down each branch of a tree: the one description that every export reads."""

import math
from typing import Literal, NamedTuple

from dtree.tree import FRACTIONAL, OBLIQUE, Tree

TestKind = Literal["threshold", "missing", "categories", "oblique"]
Relation = Literal["<=", ">", "known", "missing", "in"]
_new = tuple.__new__  # It takes half the time of a named tuple's own constructor.


class Term(NamedTuple):
    """One addend of an oblique test: `weight` x the column's value, or x `fill` if missing."""

    feature: int
    weight: float
    fill: float


class Outcome(NamedTuple):
    """One branch of a test.

    Attributes
    ----------
    child : int
        The node that it leads to.
    relation : {"<=", ">", "known", "missing", "in"}
        What a value that is not missing must meet: a side of the threshold, nothing more
        ("known"), or being one of `codes`. No such value meets "missing".
    codes : tuple of int
        For "in", indices into the column's categories, ascending.
    takes_missing : bool
        Whether missing values come here whole. So do categories unseen in training, which count
        as missing, and the known categories that no branch lists.
    share : float
        The branch's part of the node's weight, which is its part of a fractional instance.
    """

    child: int
    relation: Relation
    codes: tuple[int, ...]
    takes_missing: bool
    share: float


class NodeTest(NamedTuple):
    """The test at one node.

    Attributes
    ----------
    node : int
        The node.
    kind : {"threshold", "missing", "categories", "oblique"}
        A threshold on a column, known against missing values, sets of categories, or a threshold
        on the sum of `terms`. The first two also apply to the codes of an ordered category.
    feature : int
        The column, unless the test is oblique.
    terms : tuple of Term
        An oblique test's addends, summed from zero in this order. A sum that is NaN, as infinite
        values can make it, counts as missing.
    threshold : float
        The cut as people read it, in the units of `Column`.
    boundary : float
        The highest value that meets "<=", which runnable exports compare with. It exceeds
        `threshold` only where that is a short decimal whose float32 form is higher.
    is_fractional : bool
        If true, a missing value or an unseen category becomes fractional instances: it gets the
        sum over the branches of `share` x the subtree's answer. A known category that no branch
        lists stops here, and gets this node's own value.
    branches : tuple of Outcome
        In the order of the children.
    """

    node: int
    kind: TestKind
    feature: int
    terms: tuple[Term, ...]
    threshold: float
    boundary: float
    is_fractional: bool
    branches: tuple[Outcome, ...]


def node_test(tree: Tree, node: int) -> NodeTest:
    """Return the test at `node`, which must not be a leaf."""
    feature, threshold = tree.feature.item(node), tree.threshold.item(node)
    first, missing = tree.first_child.item(node), tree.missing_branch.item(node)
    boundary, is_fractional = tree.boundary.item(node), missing == FRACTIONAL
    if feature >= 0 and threshold < math.inf:  # The usual case; that of categories is NaN.
        left = _new(Outcome, (first, "<=", (), missing == 0, tree.share.item(first)))
        right = _new(Outcome, (first + 1, ">", (), missing == 1, tree.share.item(first + 1)))
        fields = node, "threshold", feature, (), threshold, boundary, is_fractional, (left, right)
        return _new(NodeTest, fields)
    kind: TestKind = "threshold"
    relations: list[Relation] = ["<=", ">"]
    terms: tuple[Term, ...] = ()
    codes: list[list[int]] = [[] for _ in range(tree.n_children.item(node))]
    if feature == OBLIQUE:
        kind, span = "oblique", slice(*tree.term_offsets[node : node + 2])
        arrays = tree.term_features, tree.term_weights, tree.term_fills
        terms = tuple(map(Term, *(array[span].tolist() for array in arrays)))
    elif tree.n_levels.item(node):
        kind, span = "categories", slice(*tree.level_offsets[node : node + 2])
        relations = ["in"] * len(codes)
        listed = tree.level_codes[span].tolist(), tree.level_branches[span].tolist()
        for code, branch in zip(*listed, strict=True):
            codes[branch].append(code)
    elif threshold == math.inf:
        kind, relations = "missing", ["known", "missing"]
    branches = tuple(
        Outcome(first + at, relation, tuple(codes[at]), at == missing, tree.share.item(first + at))
        for at, relation in enumerate(relations)
    )
    return NodeTest(node, kind, feature, terms, threshold, boundary, is_fractional, branches)


def with_listed_categories(test: NodeTest, n_categories: int) -> NodeTest:
    """Return a test on an ordered category as the equal test on sets; any other test as it is.

    `n_categories` is that of the tested column, and 0 if it is no category. A branch that only
    missing values take lists no codes.
    """
    if not n_categories or test.kind not in ("threshold", "missing"):
        return test
    n_left = math.floor(min(test.boundary, n_categories - 1)) + 1
    sides = zip(test.branches, (range(n_left), range(n_left, n_categories)), strict=True)
    branches = tuple(side._replace(relation="in", codes=tuple(codes)) for side, codes in sides)
    return test._replace(kind="categories", branches=branches)
