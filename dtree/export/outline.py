"""A tree in reading order, each node with the clauses that lead to it."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from dtree.export.clauses import Clause, both
from dtree.export.conditions import Split, split_at
from dtree.export.wording import Wording

Path = dict[int, Clause]  # by column; each oblique test has a negative key of its own


class Entry(NamedTuple):
    """A node as a reader meets it.

    Attributes
    ----------
    node, depth : int
        The node and the number of tests above it.
    parent : int
        The position of its parent among the entries; -1 for the root.
    clause : Clause or None
        The branch that leads here, less what the tests above have ruled out.
    path : dict of Clause
        All the tests above, merged by column.
    split : Split or None
        The node's own test, even if the outline stops here.
    ways : list of Clause
        The `clause` of each of that test's branches.
    is_fallback : bool
        True for the levels that `node` has no branch for, and so answers itself. The entry comes
        after the node's children, as if it were a last leaf.
    """

    node: int
    depth: int
    parent: int
    clause: Clause | None
    path: Path
    split: Split | None
    ways: list[Clause]
    is_fallback: bool


def _narrowed(words: Wording, path: Path, own: Clause) -> tuple[Clause, Path]:
    """Return how to show a branch below `path`, and the path with the branch added."""
    key = -1 - len(path) if own.terms else own.feature
    if key not in path:
        return own, path | {key: own}
    above = path[key]
    merged = both(above, own, words.n_levels(own.feature))
    if merged.codes is not None and not merged.negated:
        own = merged._replace(missing=own.missing)
    return own if above.missing else own._replace(missing=0.0), path | {key: merged}


def outline(
    words: Wording, max_depth: int | None = None, max_branches: int | None = None
) -> Iterator[Entry]:
    """Yield the nodes down to `max_depth`, following a node's `max_branches` heaviest branches."""
    tree = words.tree
    waiting: list[tuple[int, int, int, Clause | None, Path, bool]] = [(0, 0, -1, None, {}, False)]
    position = -1
    while waiting:
        node, depth, parent, clause, path, is_fallback = waiting.pop()
        position += 1
        split = None if is_fallback else split_at(tree, node)
        if split is None:
            yield Entry(node, depth, parent, clause, path, None, [], is_fallback)
            continue
        ways = [_narrowed(words, path, own) for own in words.clauses(split)]
        yield Entry(node, depth, parent, clause, path, split, [way[0] for way in ways], False)
        if depth == max_depth:
            continue
        if split.blends and split.kind == "levels":
            rest, rest_path = _narrowed(words, path, words.other_levels(split))
            if rest.known:
                waiting.append((node, depth + 1, position, rest, rest_path, True))
        branches = split.branches
        followed = list(range(len(branches)))
        if max_branches is not None:
            shares = [way.share for way in branches]
            followed = sorted(heapq.nlargest(max_branches, followed, shares.__getitem__))
        for at in reversed(followed):
            waiting.append((branches[at].child, depth + 1, position, *ways[at], False))
