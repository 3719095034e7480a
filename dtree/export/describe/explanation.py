"""Why a model answers one row as it does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dtree.data import Table, read_features
from dtree.data.labels import are_labels, plain_labels
from dtree.export.describe import rounding
from dtree.export.describe.clauses import Clause, Clauses, CutPoint
from dtree.export.describe.formulas import Formula
from dtree.export.describe.memo import Memo
from dtree.export.describe.wording import MAX_LEVELS, Phrase, Wording, bracketed, plain, spelt
from dtree.model import FittedModel
from dtree.stream.sources import is_stream
from dtree.tree import FRACTIONAL, OBLIQUE, routing


class Path(NamedTuple):
    """The way that a row, or a part of it, took.

    Attributes
    ----------
    node : int
        Where it ended, as an index into the arrays of `tree_`.
    share : float
        The part of the row that came this way.
    conditions : tuple of str
        Each test that it met from the root down, with the row's value.
    prediction : label or float
        The node's own answer; a tuple if there are several outputs.
    """

    node: int
    share: float
    conditions: tuple[str, ...]
    prediction: Any


@dataclass(frozen=True, repr=False)
class Explanation:
    """A prediction and the reasons for it. It prints as text.

    Attributes
    ----------
    prediction : label or float
        As `predict` gives it; a tuple if there are several outputs.
    probabilities : dict, tuple of dict or None
        Each label's probability, as `predict_proba` gives it, with a dict for each of several
        outputs. None for regression.
    paths : tuple of Path
        The largest share first. There are several only if ID3 or C4.5 shared out a missing value.
    """

    prediction: Any
    probabilities: Any
    paths: tuple[Path, ...]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


def explain(
    model: Any,
    row: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_levels: int | None = MAX_LEVELS,
) -> Explanation:
    """Return the conditions that one row meets, and the result.

    Parameters
    ----------
    model : estimator
        A fitted model.
    row : sequence, dict, Series, or a frame or matrix of one row
        The values, in the order of the training columns or under their labels.
    feature_names, class_names, max_levels
        As in `export_text`.

    Returns
    -------
    Explanation
        The prediction, and each path with its share. Every threshold has enough digits to be true
        of this row.

    Examples
    --------
    >>> import dtree
    >>> model = dtree.DecisionTreeClassifier().fit([[2], [3]], ["low", "high"])
    >>> dtree.explain(model, [2.50000001], feature_names=["dose"])
    dose > 2.5 (is 2.50000001)
    => high (100%)
    """
    words = Wording("explain", model, feature_names, class_names, False, max_levels)
    tree, table = words.tree, _read_row(words.model, row)
    _, nodes, shares = next(routing.leaf_weights(tree, table))
    order = np.lexsort((nodes, -shares))
    nodes, shares = nodes[order], shares[order]
    steps = _Steps(words, table)
    values, is_linear = words.model.values(table), words.model.linear is not None
    answers = words.predictions(values if is_linear else tree.value[nodes])
    paths = tuple(
        map(Path, nodes.tolist(), shares.tolist(), map(steps.to, nodes.tolist()), answers)
    )

    lines: list[str] = []
    for at, path in enumerate(paths):
        if len(paths) == 1:
            lines += path.conditions
        else:
            lines.append(f"{rounding.percent(path.share)} of the row:")
            result = _result(words, tree.value[path.node], nodes[at : at + 1], np.ones(1))
            lines += [f"    {line}" for line in (*path.conditions, result)]
    if is_linear:
        lines += Formula(words, nodes.item()).worked_out(table, values.item())
    else:
        lines.append(_result(words, values[0], nodes, shares))
    probabilities: Any = None
    if words.model.classes is not None:
        outputs = zip(words.model.classes, values[0].tolist(), strict=True)
        dicts = [dict(zip(plain(own.labels), row, strict=False)) for own, row in outputs]
        probabilities = dicts[0] if len(dicts) == 1 else tuple(dicts)
    return Explanation(words.predictions(values)[0], probabilities, paths, "\n".join(lines))


def _result(words: Wording, values: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> str:
    """Return the prediction for `values`, which some `shares` of some `nodes` gave."""
    model = words.model
    if not words.is_classifier:
        return f"=> {words.targets(values)}{words.constraint(nodes.item(0))}"
    texts = []
    for output, code in enumerate(model.winners(values[None])[0].tolist()):
        figure = rounding.percent(values[output, code])
        if model.is_class_weighted or model.is_monotonic or model.unshrunk is not None:
            observed = rounding.percent(shares @ model.observed.value[nodes, output, code])
            cause = "constrained" if model.is_monotonic else "shrunk"
            cause = "weighted" if model.is_class_weighted else cause
            if model.lacks_observed:
                figure = f"{cause} {figure}"
            elif observed != figure:
                figure = f"observed {observed}, {cause} {figure}"
        texts.append(f"{words.classes[output][code]} ({figure})")
    reason = "" if model.costs is None else ", for the least expected cost"
    return f"=> {bracketed(texts)}{reason}"


def _read_row(model: FittedModel, row: Any) -> Table:
    schema = model.schema
    is_series = hasattr(row, "iloc") and row.ndim == 1
    if is_series and schema.is_labelled and are_labels(plain_labels(row.index)):
        row = dict(row.items())
    elif hasattr(row, "_asdict") and schema.names is not None:
        row = row._asdict()
    if not (isinstance(row, Mapping) or is_stream(row)) and len(getattr(row, "shape", ())) != 2:
        if isinstance(row, str | bytes) or not np.iterable(row):
            raise TypeError(f"row must hold a value for each column, but is {row!r}.")
        row = list(row)
        if not (row and isinstance(row[0], list | tuple | np.ndarray)):
            row = [row]
        schema = replace(schema, labels=None)  # One row's order is plain, so no warning is due.
    table = read_features(row, schema, model.estimator_name, tested=model.columns_read)
    if table.n_rows != 1:
        raise ValueError(f"explain takes one row, but got {table.n_rows}.")
    return table


class _Steps:
    """The words for each branch that one row takes."""

    def __init__(self, words: Wording, table: Table) -> None:
        self._words, self._table = words, table
        self._branches: Memo[int, list[Clause]] = Memo(Clauses(words.model).of_branches)
        self._texts: dict[int, str] = {}

    def to(self, end: int) -> tuple[str, ...]:
        """Return the steps from the root to a node where the row ends."""
        tree, texts, node = self._words.tree, [], end
        if tree.n_children[end]:
            feature = tree.feature.item(end)
            category = self._words.category(feature, int(self._value(feature)))
            texts.append(f"{self._words.names[feature]} = {category}, which has no branch here")
        while node:
            parent = tree.parent.item(node)
            if node not in self._texts:
                clause = self._branches[parent][node - tree.first_child.item(parent)]
                self._texts[node] = self._step(
                    clause, tree.missing_branch.item(parent) == FRACTIONAL
                )
            texts.append(self._texts[node])
            node = parent
        return tuple(reversed(texts))

    def _value(self, feature: int) -> float:
        return float(self._table.column(feature)[0])

    def _step(self, clause: Clause, is_fractional: bool) -> str:
        words, feature, cut = self._words, clause.feature, clause.upper or clause.lower
        is_above = clause.upper is None
        if cut and feature == OBLIQUE:
            return self._oblique_step(cut, is_above)
        value, column = self._value(feature), words.schema.column(feature)
        if math.isnan(value):
            text = f"{words.names[feature]} is missing{' or unseen' if column.categories else ''}"
            part = f"{rounding.percent(clause.missing)} of it" if is_fractional else "it"
            return f"{text}, so {part} goes with {words.sentence(clause)}" if clause.known else text
        if column.categories:
            shown = words.category(feature, int(value))
        elif column.kind == "boolean" and value in (0, 1):
            shown = str(bool(value))
        elif column.kind in ("number", "boolean"):
            typed = rounding.as_typed(value)
            if cut:
                typed, cut = _true_of_number(cut, value, typed)
            value, shown = typed, rounding.full(typed)
        else:
            shown = rounding.exact_time(column, value)
        phrase = self._side(cut, is_above, value) if cut else words.phrase(clause)
        return spelt(phrase) if phrase[1:] == ("=", shown) else f"{spelt(phrase)} (is {shown})"

    def _side(self, cut: CutPoint, is_above: bool, value: float) -> Phrase:
        """Return a side of a cut in words that allow for a value unlike those of training."""
        cut = _counting(cut, value)
        phrase = self._words.sides(cut)[is_above]
        is_number = self._words.schema.column(cut.feature).kind in ("number", "boolean")
        if is_number and (value % 1 or (phrase[1] == "=" and value not in (0, 1))):
            return self._words.sides(cut, True)[is_above]
        return phrase

    def _oblique_step(self, cut: CutPoint, is_above: bool) -> str:
        words, total, values, notes = self._words, 0.0, [], ""
        for feature, weight, fill in cut.terms:
            value = self._value(feature)
            if math.isnan(value):
                value = fill
                notes += f", with {rounding.full(fill)} for the missing {words.names[feature]}"
            values.append(value)
            total += weight * value
        cut = _counting(cut, total)
        _, operator, operand = words.sides(cut)[is_above]
        error = rounding.slack(cut.threshold, cut.low, cut.high) / 2
        shown = rounding.number_near(total, error, rounding.significant, rounding.DIGITS)
        return f"{spelt((words.sum(cut, values), operator, operand))} (is {shown}{notes})"


def _counting(cut: CutPoint, value: float) -> CutPoint:
    """Return `cut` with `value` counted among the training values on either side of it."""
    if cut.low < value <= cut.threshold:
        return replace(cut, low=value)
    return replace(cut, high=value) if cut.threshold < value < cut.high else cut


def _true_of_number(cut: CutPoint, value: float, typed: float) -> tuple[float, CutPoint]:
    """Return a form of the value and of the cut that read as the tree compared them.

    They differ from `typed` and `cut` only for a value between a decimal and its float32 form.
    """
    if cut.low == cut.threshold and (threshold := rounding.as_typed(cut.low)) < cut.high:
        cut = replace(cut, threshold=threshold, low=threshold)
    is_left = value <= cut.boundary
    for shown in (typed, value):
        if (shown <= cut.threshold) == is_left:
            return shown, cut
    room = abs(cut.boundary - cut.threshold)
    low, high = (value, cut.boundary + room) if is_left else (cut.boundary - room, value)
    return value, replace(cut, threshold=cut.boundary, low=low, high=high, is_decimal=False)
