"""The growth loop that every learner runs."""

from collections.abc import Callable, Sequence

import numpy as np

from dtree.growth.assembly import Assembly
from dtree.growth.progress import Progress
from dtree.growth.rows import Rows
from dtree.growth.rules import Rule
from dtree.tree import Tree

# Given the tree so far, the mask of nodes that may stay split. Nothing grows below the others.
Limiter = Callable[[Tree], np.ndarray]


def _stays_split(tree: Tree, limiters: Sequence[Limiter]) -> np.ndarray:
    return np.logical_and.reduce([limiter(tree) for limiter in limiters])


def _within_limits(assembly: Assembly, limiters: Sequence[Limiter]) -> np.ndarray:
    """Return the mask of nodes, as growth numbers them, that no limiter has cut off."""
    tree, order = assembly.tree()
    alive = tree.reachable(_stays_split(tree, limiters))
    return alive if order is None else alive[np.argsort(order)]


def grow(rows: Rows, rule: Rule, limiters: Sequence[Limiter] = ()) -> Tree:
    """Grow a tree, a batch of open nodes at a time."""
    assembly = Assembly(rows, rule.thresholds)
    waiting = [rows.first_frontier] if rule.may_split(rows.root, 0)[0] else []
    with Progress(rows.root, rows.settings) as progress:
        while waiting:
            frontier = waiting.pop()()
            step = frontier.split(*rule.choose(frontier))
            rule.bound_children(frontier.nodes, step)
            assembly.add(frontier.nodes, frontier.depth, step)
            is_open = rule.may_split(step.children, frontier.depth + 1)
            if limiters and is_open.any():
                is_open &= _within_limits(assembly, limiters)[step.children["id"]]
            progress.advance(frontier.nodes, step.children, is_open, frontier.depth)
            waiting += frontier.descend(step, is_open)
    tree, _ = assembly.tree()
    return rule.finish(tree.collapse(_stays_split(tree, limiters)) if limiters else tree)
