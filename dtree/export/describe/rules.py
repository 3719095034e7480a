"""A tree as one rule for each leaf."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dtree.export.describe import rounding
from dtree.export.describe.clauses import Clause, Clauses
from dtree.export.describe.figures import Figures
from dtree.export.describe.formulas import Formula
from dtree.export.describe.outline import OutlineEntry, outline
from dtree.export.describe.wording import Wording
from dtree.tree import OBLIQUE


class Condition(NamedTuple):
    """What a rule asks of one column, or of one oblique sum. Only `text` is rounded.

    Attributes
    ----------
    column : label or None
        The column's label; None for a sum.
    lower, upper : float or None
        The value must be above `lower` and at most `upper`. Booleans are 0 and 1, and times are
        microseconds: since 1970 for dates and datetimes, and since midnight for times of day.
    levels : tuple or None
        The categories that pass or, if `negated`, the only training categories that do not. An
        ordered category has these too, and no bounds.
    negated : bool
        See `levels`.
    known : bool
        False if nothing but a missing value passes.
    missing : float
        The part of a missing value, or of an unseen category, that passes: 0, 1 or, in ID3 and
        C4.5, a fraction.
    terms : tuple of (label, float, float)
        For a sum: each column, its weight, and the value that it has if it is missing.
    text : str
        The condition in words.
    """

    column: Any
    lower: float | None
    upper: float | None
    levels: tuple[Any, ...] | None
    negated: bool
    known: bool
    missing: float
    terms: tuple[tuple[Any, float, float], ...]
    text: str

    def __str__(self) -> str:
        return self.text


class Rule(NamedTuple):
    """The conditions under which one node answers.

    Attributes
    ----------
    node : int
        The index into the arrays of `tree_`.
    text : str
        The conditions and the prediction in words.
    prediction : label or float
        As `predict` gives it; a tuple if there are several outputs; the formula of a linear leaf.
    support : float
        The observed part of the training rows that reached the node. `sample_weight` counts, and
        `class_weight` does not.
    confidence : float or None
        The predicted class's observed share there, as a mean if there are several outputs. None
        for regression, and where there are no rows.
    n_rows : int
        Training rows that reached the node, whole or in part.
    conditions : tuple of Condition
        One for each column on the path, and one for each oblique test.
    """

    node: int
    text: str
    prediction: Any
    support: float
    confidence: float | None
    n_rows: int
    conditions: tuple[Condition, ...]

    def __str__(self) -> str:
        weighted = "weighted " * isinstance(self, WeightedRule)
        figures = f"{weighted}support {rounding.percent(self.support)}"
        if self.confidence is not None:
            figures += f", {weighted}confidence {rounding.percent(self.confidence)}"
        return f"{self.text}  [{figures if self.n_rows else 'no rows'}]"


class WeightedRule(Rule):
    """A rule of a model that was saved without observed counts, so its figures are weighted."""

    __slots__ = ()


class Rules(list[Rule]):
    """A list of `Rule`, one for each leaf, that prints a line for each.

    Attributes
    ----------
    fallbacks : list of Rule
        For ID3 and C4.5, the rules for known categories that a node has no branch for. The node
        answers them itself, and they have no rows.
    """

    def __init__(self, rules: Iterable[Rule] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(rules)
        self._note = " ".join(filter(None, notes))
        self.fallbacks: list[Rule] = []

    def __repr__(self) -> str:
        return "\n".join(map(str, filter(None, [*self, *self.fallbacks, self._note])))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would otherwise print any list in its own way

    def rule_table(self) -> dict[str, list[Any]]:
        """Return columns for a data frame with a row for each rule, less its `conditions`.

        If the figures are not observed ones, a column `is_weighted` says so.
        """
        table = {name: [getattr(rule, name) for rule in self] for name in Rule._fields[:-1]}
        if self and isinstance(self[0], WeightedRule):
            table["is_weighted"] = [True] * len(self)
        return table

    def condition_table(self) -> dict[str, list[Any]]:
        """Return columns for a data frame with a row for each condition, under its rule's `node`.

        A frame's column has one type, so labels and categories are given as text, and `terms` as
        three lists: `term_columns`, `term_weights` and `term_fills`.
        """
        every = [condition for rule in self for condition in rule.conditions]
        table: dict[str, list[Any]] = {"node": [r.node for r in self for _ in r.conditions]}
        table |= {name: [getattr(one, name) for one in every] for name in Condition._fields}
        table["column"] = [None if one.terms else str(one.column) for one in every]
        table["levels"] = [None if own is None else list(map(str, own)) for own in table["levels"]]
        terms = table.pop("terms")
        for at, name in enumerate(["term_columns", "term_weights", "term_fills"]):
            table[name] = [
                [term[at] if at else str(term[0]) for term in own] or None for own in terms
            ]
        return table


def premises(words: Wording) -> Iterator[tuple[OutlineEntry, str, tuple[Condition, ...]]]:
    """Yield each leaf and fallback, with the conditions above it in words and as data."""
    clauses = Clauses(words.model)
    # The conditions at each depth of the current path, by column; each sum has a negative key of
    # its own. Each is worded once, where it last changed.
    stack: list[dict[int, tuple[Clause, Condition, str]]] = [{}]
    for entry in outline(words):
        if clause := entry.clause:
            del stack[entry.depth :]
            path = stack[-1]
            key = -entry.depth if clause.feature == OBLIQUE else clause.feature
            if key in path:
                clause = clauses.both(path[key][0], clause)
            stack.append(path | {key: _condition(words, clauses, clause)})
        if not entry.branches:
            parts = stack[-1].values()
            premise = " and ".join([text for _, _, text in parts])
            yield entry, premise, tuple([condition for _, condition, _ in parts])


def _condition(words: Wording, clauses: Clauses, clause: Clause) -> tuple[Clause, Condition, str]:
    """Return a clause with its public form, and its text for use between "and"s."""
    text = operand = words.sentence(clause)
    if not words.fraction_note and (missing := words.missing(clause)):
        text = f"{text} {missing}"
        operand = f"({text})"
    lower = upper = listed = None
    if categories := words.schema.column(clause.feature).categories:
        listed = tuple([categories[code] for code in sorted(clauses.codes(clause))])
    else:
        lower = clause.lower.boundary if clause.lower else None
        upper = clause.upper.boundary if clause.upper else None
    if clause.feature == OBLIQUE:
        column = None
        terms = tuple([(words.label(at), weight, fill) for at, weight, fill in clause.terms])
        operand = f"{text} {fills}" if (fills := words.fills(clause)) else text
    else:
        column, terms = words.label(clause.feature), ()
    data = column, lower, upper, listed, clause.negated, clause.known, clause.missing, terms
    return clause, Condition(*data, text), operand


def export_rules(
    model: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    show_missing: bool | None = None,
    max_levels: int | None = None,
) -> Rules:
    """Return one rule for each leaf, with the tests on each column merged.

    Parameters
    ----------
    model : estimator
        A fitted model.
    feature_names, class_names, show_missing, max_levels
        As in `export_text`. The last three change only the rules' text. By default a rule lists
        all of its categories.

    Returns
    -------
    Rules
        A list of `Rule`. ``print`` writes a line for each, and its `rule_table` and
        `condition_table` load into any library's data frame.

    Examples
    --------
    >>> import dtree
    >>> model = dtree.DecisionTreeClassifier().fit([[15], [25], [45], [50]], list("abaa"))
    >>> print(dtree.export_rules(model, feature_names=["age"])[1])
    if 21 <= age <= 35 then b  [support 25%, confidence 100%]
    """
    words = Wording("export_rules", model, feature_names, class_names, show_missing, max_levels)
    figures = Figures(words.model)
    supports = (figures.weight / figures.weight[0]).tolist()
    predictions = words.predictions(words.tree.value)
    confidences = [None] * words.tree.node_count
    if words.is_classifier:
        shares = np.take_along_axis(figures.value, words.model.node_winners[:, :, None], axis=2)
        confidences = shares.mean(axis=(1, 2)).tolist()
    kind = WeightedRule if figures.is_weighted and words.is_classifier else Rule
    rules = Rules(notes=[words.fraction_note, *figures.notes()])
    for entry, premise, conditions in premises(words):
        node = entry.node
        answer = words.answer(node) + words.constraint(node)
        if words.model.linear is not None:
            answer = predictions[node] = str(Formula(words, node))
        text = f"if {premise} then {answer}" if premise else f"always {answer}"
        support, confidence, n_rows = (
            (0.0, None, 0)
            if figures.place(entry) is None
            else (supports[node], confidences[node], figures.n_rows.item(node))
        )
        rule = kind(node, text, predictions[node], support, confidence, n_rows, conditions)
        (rules.fallbacks if entry.is_fallback else rules).append(rule)
    return rules
