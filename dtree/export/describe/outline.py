"""A tree in reading order: each node, with the clause on the branch that leads to it."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dtree.export.describe.clauses import Clause, Clauses
from dtree.export.describe.wording import Wording
from dtree.tree import FRACTIONAL, Tree


@dataclass(slots=True)
class OutlineEntry:
    """A node as a reader meets it.

    Attributes
    ----------
    node, depth : int
        The node and the number of tests above it.
    parent : int
        The position of its parent in the outline; -1 for the root.
    clause : Clause or None
        The branch that leads here, less what the tests above have ruled out. None at the root.
    complete : frozenset of int
        Of the columns whose missing values are shown, those where none can come this far.
    categories : dict of Clause
        By column, the categories that the tests above let through.
    is_fallback : bool
        True for the categories that `node` has no branch for, and so answers itself. The entry
        comes after the node's children, as if it were a last leaf.
    branches : sequence of Clause
        Those of the node's own test, even if the outline does not follow them.
    """

    node: int
    depth: int
    parent: int
    clause: Clause | None
    complete: frozenset[int]
    categories: dict[int, Clause]
    is_fallback: bool = False
    branches: Sequence[Clause] = ()


def is_multiway(tree: Tree, node: int) -> bool:
    """Return whether a node has a branch for each of its categories, as in ID3 and C4.5."""
    return bool(tree.n_levels.item(node)) and tree.missing_branch.item(node) == FRACTIONAL


def outline(
    words: Wording, max_depth: int | None = None, max_branches: int | None = None
) -> Iterator[OutlineEntry]:
    """Yield the nodes down to `max_depth`, following the `max_branches` heaviest of each."""
    tree, clauses, shows_missing = words.tree, Clauses(words.model), words.shows_missing
    n_children, first_child = tree.n_children.data, tree.first_child.data
    # A stack in place of recursion, since a tree may be thousands of tests deep.
    waiting, position = [OutlineEntry(0, 0, -1, None, frozenset(), {})], -1
    while waiting:
        entry = waiting.pop()
        node = entry.node
        position += 1
        if n_children[node] and not entry.is_fallback:
            branches = entry.branches = clauses.of_branches(node)
            if branches[0].codes is not None:
                below = _by_category(tree, clauses, entry, position, max_branches)
                waiting += reversed(below) if entry.depth != max_depth else ()
            elif entry.depth != max_depth:
                child, depth = first_child[node], entry.depth + 1
                left, right = branches
                if shows_missing[left.feature]:
                    waiting.append(_follow(clauses, entry, position, child + 1, right))
                    waiting.append(_follow(clauses, entry, position, child, left))
                else:  # The usual case has nothing to rule out.
                    complete, known = entry.complete, entry.categories
                    waiting.append(OutlineEntry(child + 1, depth, position, right, complete, known))
                    waiting.append(OutlineEntry(child, depth, position, left, complete, known))
        yield entry


def _by_category(
    tree: Tree, clauses: Clauses, entry: OutlineEntry, position: int, max_branches: int | None
) -> list[OutlineEntry]:
    """Return the heaviest children of a test on categories in order, and then its fallback."""
    ways = enumerate(entry.branches, tree.first_child.item(entry.node))
    below = [_follow(clauses, entry, position, child, clause) for child, clause in ways]
    if max_branches is not None:
        below = heapq.nlargest(max_branches, below, lambda child: tree.share[child.node])
        below.sort(key=lambda child: child.node)
    if is_multiway(tree, entry.node):
        unlisted = clauses.of_fallback(entry.node)
        fallback = _follow(clauses, entry, position, entry.node, unlisted)
        if unlisted.known:
            below.append(fallback)
    return below


def _follow(
    clauses: Clauses, entry: OutlineEntry, position: int, child: int, clause: Clause
) -> OutlineEntry:
    """Return the entry at the end of a branch, and drop from `clause` what cannot reach it."""
    feature, complete, categories = clause.feature, entry.complete, entry.categories
    if feature in complete:
        clause.missing = 0.0
    elif not clause.missing:
        complete = complete | {feature}
    if clause.codes is not None:
        left = clauses.both(categories[feature], clause) if feature in categories else clause
        if not left.negated:
            clause.codes, clause.negated, clause.known = left.codes, False, left.known
        categories = categories | {feature: left}
    return OutlineEntry(
        child, entry.depth + 1, position, clause, complete, categories, child == entry.node
    )
