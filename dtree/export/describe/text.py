"""A tree as indented text."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtree.export.arguments import check_options
from dtree.export.describe.figures import EDITED, LINEAR, Figures
from dtree.export.describe.formulas import Formula
from dtree.export.describe.outline import OutlineEntry, outline
from dtree.export.describe.wording import AROUND, MAX_LEVELS, Wording, bracketed
from dtree.tree import OBLIQUE, Tree

# The extra spaces line a threshold up with that on the other branch.
_AROUND = AROUND | {">": (">  ", ""), "<": ("<  ", "")}


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    show_missing: bool | None = None,
    max_levels: int | None = MAX_LEVELS,
) -> str:
    """Return a tree as indented text, with a line for each branch and each leaf.

    Parameters
    ----------
    decision_tree : estimator
        A fitted model.
    feature_names, class_names : list or dict, optional
        Names to show in place of those seen in `fit`. A dict renames some columns or classes, by
        label. A list names all columns, or all classes of a single output in the order of
        `classes_`.
    max_depth : int or None, default=10
        The depth of the last tests to write, the root's being 0. None writes them all.
    spacing : int, default=3
        The width of an indent, less one.
    decimals : int, optional
        Decimal places. By default numbers have four significant digits. Either way, a threshold
        gets more if the training rows need them.
    show_weights : bool, default=False
        Whether a classifier's leaves show the observed weight of each class.
    show_missing : bool, optional
        Whether to say where missing values go. By default, only for columns that had some in
        training.
    max_levels : int or None, default=8
        Most categories to write in one list. None writes them all.

    Returns
    -------
    str
        The text, ending in a newline.

    Examples
    --------
    >>> import dtree
    >>> model = dtree.DecisionTreeClassifier().fit([[0.001], [0.003], [None]], ["a", "b", "b"])
    >>> print(dtree.export_text(model, feature_names=["dose"]), end="")
    |--- dose <= 0.002
    |   |--- class: a
    |--- dose >  0.002 or missing
    |   |--- class: b
    """
    check_options("export_text", max_depth=max_depth, spacing=spacing, decimals=decimals)
    words = Wording(
        "export_text", decision_tree, feature_names, class_names, show_missing, max_levels, decimals
    )
    last_depth = None if max_depth is None else max_depth + 1
    heights = _heights(words.tree, last_depth) if last_depth else np.empty(0)
    n_margins = 1 + min(last_depth or words.tree.max_depth, words.tree.max_depth)
    margins = [f"|{' ' * spacing}" * depth + f"|{'-' * spacing} " for depth in range(n_margins)]
    leaf, shows_missing = _leaf_writer(words, show_weights), words.shows_missing
    pieces: list[str] = []
    for entry in outline(words, last_depth):
        depth, clause = entry.depth, entry.clause
        if clause:
            name, operator, operand = words.phrase(clause)
            before, after = _AROUND[operator]
            if clause.missing and shows_missing[clause.feature] and (note := words.missing(clause)):
                after = f"{after} {note}"
            elif clause.feature == OBLIQUE and (note := words.fills(clause)):
                after = f" {note}"
            pieces += margins[depth - 1], name, " ", before, operand, after, "\n"
        if not entry.branches:
            pieces += margins[depth], leaf(entry), "\n"
        elif depth == last_depth:
            pieces.append(f"{margins[depth]}truncated branch of depth {heights.item(entry.node)}\n")
    pieces += [f"{LINEAR}\n"] * words.model.has_terms
    return "".join(pieces) + f"{EDITED}\n" * words.model.is_edited


def _heights(tree: Tree, depth: int) -> np.ndarray:
    """Return, for the nodes at `depth`, the number of nodes on the longest way down."""
    heights, ancestors = np.ones(tree.node_count, np.intp), np.arange(tree.node_count)
    for height, nodes in enumerate(tree.depth_slices[depth + 1 :], 2):
        ancestors[nodes] = ancestors.take(tree.parent[nodes])
        heights[ancestors[nodes]] = height
    return heights


def _leaf_writer(words: Wording, show_weights: bool) -> Callable[[OutlineEntry], str]:
    answer, figures = words.answer, Figures(words.model)

    def with_weights(entry: OutlineEntry) -> str:
        outputs = figures.class_weights(entry.node, 0.0 if figures.place(entry) is None else None)
        weights = bracketed([f"[{', '.join(map(words.number, own))}]" for own in outputs])
        remark = " (weighted counts)" * figures.is_weighted
        return f"weights: {weights} class: {answer(entry.node)}{remark}"

    if words.is_classifier and words.tree.n_outputs == 1 and not show_weights:
        texts, codes = [f"class: {name}" for name in words.classes[0]], words.model.node_winners
        return lambda entry: texts[codes.item(entry.node)]
    if words.is_classifier:
        return with_weights if show_weights else lambda entry: f"class: {answer(entry.node)}"
    if words.model.linear is not None:
        return lambda entry: f"value: {Formula(words, entry.node)}"
    start, end = ("value: [", "]") if words.tree.n_outputs == 1 else ("value: ", "")
    if words.model.is_monotonic:
        return lambda entry: f"{start}{answer(entry.node)}{end}{words.constraint(entry.node)}"
    if words.tree.n_outputs == 1:
        values = words.tree.value.ravel().data
        return lambda entry: f"value: [{words.target(values[entry.node], 0)}]"
    return lambda entry: f"{start}{answer(entry.node)}{end}"
