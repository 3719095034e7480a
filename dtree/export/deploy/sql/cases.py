"""The answer for a row that stays whole, as nested CASE expressions."""

from collections.abc import Callable

from dtree.export.deploy.branching import fall_through
from dtree.export.deploy.sql.conditions import Conditions
from dtree.export.describe.conditions import NodeTest, Outcome


def case_expression(
    test_at: Callable[[int], NodeTest],
    needs: list[int],
    conditions: Conditions,
    answer: Callable[[int], str],
    first_arms: list[str],
) -> str:
    """Return the `answer` of the node where a row stops.

    A subtree that `needs` more levels than the engine has is flattened: each of its WHENs repeats
    the conditions that lead to it.
    """
    if not (needs[0] or first_arms):
        return answer(0)
    lines = ["CASE", *(f"  {arm}" for arm in first_arms)]
    # Finished lines, and subtrees with their level and what each of their WHENs must repeat.
    waiting: list[str | tuple[int, int, str]] = ["END", (0, 1, "")]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            lines.append(item)
            continue
        node, level, repeated = item
        indent, room = "  " * level, conditions.dialect.max_nesting - level
        if not needs[node]:
            arm = f"WHEN {repeated} THEN" if repeated else "ELSE"
            lines.append(f"{indent}{arm} {answer(node)}")
            continue
        test, lead = test_at(node), repeated and f"{repeated} AND "
        if test.is_fractional:
            lines.append(f"{indent}WHEN {lead}{conditions.takes_none(test)} THEN {answer(node)}")
        if len(test.branches) > 2:
            test = _with_equal_leaves_joined(test, needs, answer)
        last = fall_through(test, needs, room)
        waiting.append((last.child, level, repeated))
        for branch in reversed(test.branches):
            if branch is last:
                continue
            child, condition = branch.child, lead + conditions.takes(test, branch)
            if 0 < needs[child] <= room:
                opening = f"{indent}WHEN {condition} THEN CASE"
                waiting += [f"{indent}END", (child, level + 1, ""), opening]
            else:
                waiting.append((child, level, condition))
    return "\n".join(lines)


def _with_equal_leaves_joined(
    test: NodeTest, needs: list[int], answer: Callable[[int], str]
) -> NodeTest:
    """Return a multiway test with one branch for all the leaves that give the same answer."""
    groups: dict[int | str, list[Outcome]] = {}
    for way in test.branches:
        is_apart = needs[way.child] or way.takes_missing
        groups.setdefault(way.child if is_apart else answer(way.child), []).append(way)
    joined = (
        ways[0]._replace(codes=tuple(code for way in ways for code in way.codes))
        for ways in groups.values()
    )
    return test._replace(branches=tuple(joined))
