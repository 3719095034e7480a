"""The growth loop that every learner runs."""

from collections.abc import Sequence

import numpy as np

from dtree.growth.assembly import Assembly
from dtree.growth.learners.base import StoppingRule
from dtree.growth.progress import Progress
from dtree.growth.rows import Rows
from dtree.tree import Tree

__all__ = ["StoppingRule", "grow", "grow_nodes"]

# Costs in cells searched: of a step beyond its cells, and the growth that must pass, for each node
# of the tree so far, before the learner's stopping rules are asked again.
_CELLS_PER_STEP = 20_000
_CELLS_PER_NODE_ASKED = 200


def _stays_split(tree: Tree, rules: Sequence[StoppingRule]) -> np.ndarray:
    return np.logical_and.reduce([rule(tree) for rule in rules])


def _within_limits(assembly: Assembly, rules: Sequence[StoppingRule]) -> np.ndarray:
    """Return the mask of nodes, as growth numbers them, that no stopping rule has cut off."""
    tree, order = assembly.tree()
    alive = tree.reachable(_stays_split(tree, rules))
    return alive if order is None else alive[np.argsort(order)]


def grow(rows: Rows, stopping_rules: Sequence[StoppingRule] = ()) -> Tree:
    """Return the tree of the rows' learner."""
    grown = grow_nodes(rows, stopping_rules)
    tree = rows.learner.finish(rows, grown)
    # The last step may have made splits that the rules have not seen.
    is_new = stopping_rules and tree is not grown
    return tree.collapse(_stays_split(tree, stopping_rules)) if is_new else tree


def grow_nodes(rows: Rows, stopping_rules: Sequence[StoppingRule] = ()) -> Tree:
    """Grow the nodes below the rows' root, a frontier of open ones at a time.

    Asking the rules takes a pass over the whole tree. The learner's own only save work, and cut the
    same tree at the end, so they are asked only as often as the growth in between pays for.
    `stopping_rules` are asked after every step.
    """
    learner, assembly = rows.learner, Assembly(rows)
    rules = [*learner.stopping_rules(), *stopping_rules]
    waiting = [rows.first_frontier] if learner.may_split(rows, rows.root, 0)[0] else []
    n_columns, cells_grown = rows.summary.schema.n_columns, 0
    with Progress(rows.root, learner.limits.max_depth, learner.verbose) as progress:
        while waiting:
            frontier = waiting.pop()()
            step = frontier.split(*learner.choose(rows, frontier, assembly.n_nodes))
            learner.bound_children(rows, frontier.nodes, step)
            assembly.add(frontier.nodes, frontier.depth, step)
            is_open = learner.may_split(rows, step.children, frontier.depth + 1)
            cells_grown += _CELLS_PER_STEP + frontier.count_cells(frontier.nodes, n_columns)
            is_due = cells_grown >= _CELLS_PER_NODE_ASKED * assembly.n_nodes
            is_due &= assembly.n_nodes > learner.max_nodes
            if (stopping_rules or is_due) and is_open.any():
                is_open &= _within_limits(assembly, rules)[step.children["id"]]
                cells_grown = 0
            progress.advance(frontier.nodes, step.children, is_open, frontier.depth)
            waiting += frontier.descend(step, is_open)
    tree = rows.graft_subtrees(*assembly.tree())
    return tree.collapse(_stays_split(tree, rules)) if rules else tree
