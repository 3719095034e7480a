"""A model's clauses and predictions in words."""

import heapq
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from dtree.export.arguments import check_options, column_names, names_of_classes
from dtree.export.describe import rounding
from dtree.export.describe.clauses import Clause, CutPoint
from dtree.export.describe.memo import Memo
from dtree.export.describe.names import category_text, name_text
from dtree.model import fitted_model
from dtree.tree import FRACTIONAL, OBLIQUE

MAX_LEVELS = 8
_EXACT_WHOLES = 2**53  # Below this, a float holds every whole number.

Operator = Literal["<=", "<", ">=", ">", "=", "!=", "in", "not in", "is"]
# A subject, an operator and an operand, such as ("age", "<=", "30") or ("town", "in", "Ayr, Ely").
Phrase = tuple[str, Operator, str]


# What stands before and after the operand in a line of text.
AROUND = {operator: (f"{operator} ", "") for operator in get_args(Operator)}
AROUND |= {"in": ("in {", "}"), "not in": ("not in {", "}")}


def spelt(phrase: Phrase, around: Mapping[str, tuple[str, str]] = AROUND) -> str:
    """Return a phrase as text, such as "age <= 30" or "town in {Ayr, Ely}"."""
    subject, operator, operand = phrase
    before, after = around[operator]
    return f"{subject} {before}{operand}{after}" if subject else f"{before}{operand}{after}"


class Wording:
    """The words for one fitted model, under the options that exports share.

    Parameters
    ----------
    function : str
        The export, for messages.
    estimator : estimator
        A fitted model.
    feature_names, class_names, show_missing, max_levels, decimals
        As in `export_text`.
    style : {"text", "card", "box"}
        In cards and boxes, a newline in a name starts a line. Boxes follow scikit-learn's drawings:
        numbers lose their trailing zeros, and `class_names` may have names to spare.
    unnamed : str
        The format of the name of a column that has no label.
    """

    def __init__(
        self,
        function: str,
        estimator: Any,
        feature_names: Any = None,
        class_names: Any = None,
        show_missing: bool | None = None,
        max_levels: int | None = None,
        decimals: int | None = None,
        style: Literal["text", "card", "box"] = "text",
        unnamed: str = "feature_{}",
    ) -> None:
        check_options(function, show_missing=show_missing, max_levels=max_levels)
        model = self.model = fitted_model(estimator)
        self.tree, self.schema = model.tree, model.schema
        self._values = self.tree.value.ravel().data
        self.is_classifier = model.classes is not None
        self._show_missing, self._max_levels = show_missing, max_levels
        self._decimals, self._multiline, self._unnamed = decimals, style != "text", unnamed
        self._digits = rounding.DIGITS if decimals is None else decimals
        fixed = rounding.at_most_places if style == "box" else rounding.to_places
        self._write: rounding.Writer = rounding.significant if decimals is None else fixed
        # scikit-learn's form stays in text with `decimals`, and in the boxes of a bare array.
        self._rounds_decimals = style == "text" and decimals is not None
        is_bare = style == "box" and not self.schema.is_labelled
        self._reads_wholes = not (self._rounds_decimals or is_bare)
        self._given = None if feature_names is None else column_names(feature_names, self.schema)
        self.names: Memo[int, str] = Memo(self._name)
        self.shows_missing: Memo[int, bool] = Memo(self._shows_missing)
        self._scales: Memo[int, str] = Memo(self._scale)
        self._categories: Memo[tuple[int, int], str] = Memo(lambda key: self.category(*key))
        outputs = names_of_classes(class_names, model.classes or (), has_spares=style == "box")
        self.classes = [[name_text(name, self._multiline) for name in own] for own in outputs]

    def label(self, feature: int) -> Any:
        """Return the name of a column as it was given, of any type."""
        if self._given is not None:
            return self._given[feature]
        labels = self.schema.labels
        return labels[feature] if labels and self.schema.is_labelled else self.schema.name(feature)

    def _name(self, feature: int) -> str:
        if self._given is None and not self.schema.is_labelled:
            return self._unnamed.format(feature)
        return name_text(self.label(feature), self._multiline)

    def _shows_missing(self, feature: int) -> bool:
        if self._show_missing is not None:
            return bool(self._show_missing)
        facts = self.schema.facts.get(feature)
        return facts is None or facts.has_missing

    def _scale(self, feature: int) -> str:
        """Return the kind of a column, telling "binary" and "whole" from other numbers."""
        kind, facts = self.schema.column(feature).kind, self.schema.facts.get(feature)
        if kind == "number" and facts and facts.is_whole and self._reads_wholes:
            return "binary" if facts.is_binary else "whole"
        return kind

    def category(self, feature: int, code: int) -> str:
        """Return a category of a column."""
        return category_text(self.schema.column(feature).categories[code])

    def phrase(self, clause: Clause) -> Phrase:
        """Return what a branch asks. `missing` tells of missing values, unless only they pass."""
        if not clause.known:
            return self.names[clause.feature], "is", "missing"
        if cut := clause.upper or clause.lower:
            cut.wording = cut.wording or self.sides(cut)
            return cut.wording[0 if clause.upper else 1]
        name, codes = self.names[clause.feature], clause.codes
        if codes is None:
            return name, "is", "not missing"
        shown = heapq.nsmallest(self._max_levels or len(codes), codes)
        texts = [self._categories[clause.feature, code] for code in shown]
        if len(codes) == 1:
            return name, "!=" if clause.negated else "=", texts[0]
        if len(shown) < len(codes):
            texts.append(f"... {len(codes) - len(shown):,} more")
        return name, "not in" if clause.negated else "in", ", ".join(texts)

    def sides(self, cut: CutPoint, as_number: bool = False) -> tuple[Phrase, Phrase]:
        """Return the phrases for the values up to a cut and above it.

        If `as_number`, they allow for fractions even in a column of whole numbers.
        """
        feature, boundary = cut.feature, cut.boundary
        name = self.sum(cut) if cut.terms else self.names[feature]
        scale = "number" if as_number else self._scales[feature]
        if scale != "number":
            if scale == "category":
                text = self.category(feature, math.floor(boundary))
                return (name, "<=", text), (name, ">", text)
            if scale in ("binary", "boolean") and 0 <= boundary < 1:
                no, yes = ("0", "1") if scale == "binary" else ("False", "True")
                return (name, "=", no), (name, "=", yes)
            if scale == "whole" and abs(boundary) < _EXACT_WHOLES:
                last = math.floor(boundary)
                return (name, "<=", str(last)), (name, ">=", str(last + 1))
            if scale not in ("whole", "binary", "boolean"):
                column = self.schema.column(feature)
                text = rounding.time_between(column, cut.threshold, cut.low, cut.high)
                return (name, "<=", text), (name, ">", text)
        text, is_strict = rounding.threshold_text(
            cut, self._write, self._digits, self._rounds_decimals
        )
        if is_strict:
            return (name, "<", text), (name, ">=", text)
        return (name, "<=", text), (name, ">", text)

    def sum(self, cut: CutPoint, values: Sequence[float] | None = None) -> str:
        """Return an oblique sum, with the digits that `values`, or typical ones, need."""
        features, weights, fills = zip(*cut.terms, strict=True)
        error = rounding.slack(cut.threshold, cut.low, cut.high) / 2
        sizes = rounding.weights_near(list(map(abs, weights)), values or fills, error)
        text = ""
        for size, weight, feature in zip(sizes, weights, features, strict=True):
            if text:
                text += ("\n" if self._multiline else " ") + ("- " if weight < 0 else "+ ")
            elif weight < 0:
                text = "-"
            text += self.names[feature] if size == "1" else f"{size}*{self.names[feature]}"
        return text

    def sentence(self, clause: Clause) -> str:
        """Return a clause that may have two cuts, such as "20 < age <= 35"."""
        name, _, operand = phrase = self.phrase(clause)
        text = spelt(phrase)
        if not (clause.known and clause.lower and clause.upper):
            return text
        _, above, least = self.phrase(Clause(clause.feature, 0.0, clause.lower))
        is_discrete = self._scales[clause.feature] in ("whole", "category")
        if is_discrete and clause.upper.boundary // 1 - clause.lower.boundary // 1 == 1:
            return f"{name} = {operand}"
        return f"{least} {'<' if above == '>' else '<='} {text}"

    def missing(self, clause: Clause) -> str:
        """Return "or missing", with the part that passes if it is a fraction; or nothing."""
        if not (clause.missing and clause.known and self.shows_missing[clause.feature]):
            return ""
        part = "" if clause.missing == 1 else f" ({rounding.percent(clause.missing)})"
        return f"or missing{part}"

    def fills(self, clause: Clause) -> str:
        """Return what an oblique sum takes missing values to be; or nothing."""
        if clause.feature != OBLIQUE:
            return ""
        terms = [term for term in clause.terms if self.shows_missing[term.feature]]
        pairs = [
            f"{self.names[term.feature]} = {rounding.significant(term.fill)}" for term in terms
        ]
        return f"(if missing: {', '.join(pairs)})" if pairs else ""

    @cached_property
    def fraction_note(self) -> str:
        """One sentence that can stand for `missing` on every branch of an ID3 or C4.5 tree."""
        features = set(self.tree.feature[self.tree.missing_branch == FRACTIONAL].tolist())
        if not any(self.shows_missing[feature] for feature in features):
            return ""
        return "A missing value takes every branch, in proportion to the branch's weight."

    def number(self, value: float) -> str:
        """Return a weight or an impurity."""
        return self._write(value, self._digits)

    def number_near(self, value: float, error: float) -> str:
        """Return a number with the digits that keep it within `error`."""
        return rounding.number_near(value, error, self._write, self._digits)

    @cached_property
    def _spreads(self) -> list[float]:
        values = self.tree.value[:, :, 0]
        return (values.max(axis=0) / 2 - values.min(axis=0) / 2).tolist()

    def target(self, value: float, output: int) -> str:
        """Return a predicted number, with more digits where all predictions lie close together."""
        if self._decimals is None and 0 < 10 * (spread := self._spreads[output]) <= abs(value):
            return self._write(value, self._digits + int(math.log10(abs(value) / spread)))
        return self._write(value, self._digits)

    def targets(self, values: np.ndarray) -> str:
        """Return a regression value of shape (n_outputs, 1), in brackets if there are several."""
        return bracketed([self.target(value, at) for at, (value,) in enumerate(values.tolist())])

    def answer(self, node: int) -> str:
        """Return a node's prediction, in brackets if there are several outputs."""
        if not self.is_classifier:
            if self.tree.n_outputs == 1:
                return self.target(self._values[node], 0)
            return self.targets(self.tree.value[node])
        if self.tree.n_outputs == 1:
            return self.classes[0][self.model.node_winners.item(node)]
        codes = self.model.node_winners[node].tolist()
        return bracketed([names[code] for names, code in zip(self.classes, codes, strict=True)])

    def constraint(self, node: int) -> str:
        """Return a remark, after a space, if `monotonic_cst` moved a predicted number."""
        if not self.model.is_monotonic or self.is_classifier:
            return ""
        if self.model.lacks_observed:
            return " (constrained)"
        mean = self.targets(self.model.observed.value[node])
        cause = "constrained" if self.model.unshrunk is None else "constrained and shrunk"
        return "" if mean == self.answer(node) else f" ({cause}; observed mean {mean})"

    def predictions(self, values: np.ndarray) -> list[Any]:
        """Return what `predict` makes of each of `values`, with a tuple for several outputs."""
        if self.model.classes is None:
            return per_line(values[:, :, 0].T.tolist())
        outputs = zip(self.model.classes, self.model.winners(values).T, strict=True)
        return per_line([plain(classes.labels[codes]) for classes, codes in outputs])


def per_line(outputs: list[list[Any]]) -> list[Any]:
    """Return the items of the one output, or a tuple of all outputs' items for each line."""
    return outputs[0] if len(outputs) == 1 else list(zip(*outputs, strict=True))


def bracketed(texts: Sequence[str]) -> str:
    """Return the one text, or several as a list."""
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def plain(labels: np.ndarray) -> list[Any]:
    """Return labels as Python values. Times stay NumPy's, as nanoseconds would become ints."""
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()
