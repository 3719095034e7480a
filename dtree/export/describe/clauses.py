"""What a branch asks of a column, as data, and how two such demands become one."""

import math
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from dtree.export.describe.conditions import NodeTest, Term, node_test
from dtree.model import FittedModel
from dtree.tree import FRACTIONAL

# A list this short reads better than the categories that it leaves out.
_FEW_CATEGORIES = 4
_SIGNS = ("<", ">", "=", "≤", "≥")
_BOUNDARY = attrgetter("boundary")


@dataclass(slots=True, eq=False)
class CutPoint:
    """A threshold on a column or a sum, with what it takes to round it.

    Attributes
    ----------
    boundary, threshold, feature, terms
        As in `NodeTest`.
    low, high : float
        The node's training values on either side.
    is_decimal : bool
        Whether the threshold is a short decimal, to be shown whole.
    wording : object
        Where `Wording` keeps its result, so that it rounds once for both branches.
    """

    boundary: float
    threshold: float
    low: float
    high: float
    is_decimal: bool
    feature: int
    terms: tuple[Term, ...] = ()
    wording: Any = field(default=None, init=False)


@dataclass(slots=True)
class Clause:
    """The values of a column, or of an oblique sum, that pass.

    Attributes
    ----------
    feature : int
        The column's position; `OBLIQUE` for a sum.
    missing : float
        The part of a missing value that passes.
    lower, upper : CutPoint or None
        Any other value must be above the first and at most the second.
    codes, negated
        The categories that pass or, if negated, those that do not.
    known : bool
        False if only a missing value passes.
    """

    feature: int
    missing: float
    lower: CutPoint | None = None
    upper: CutPoint | None = None
    codes: frozenset[int] | None = None
    negated: bool = False
    known: bool = True

    @property
    def terms(self) -> tuple[Term, ...]:
        """The addends of a sum; none for a column."""
        cut = self.lower or self.upper
        return cut.terms if cut else ()


class Clauses:
    """Makes and merges the clauses of one model."""

    def __init__(self, model: FittedModel) -> None:
        tree = self._tree = model.tree
        self._schema = model.schema
        # Views give Python numbers quickly, and cost nothing for the nodes that are not shown.
        self._feature, self._missing = tree.feature.data, tree.missing_branch.data
        self._boundary, self._threshold = tree.boundary.data, tree.threshold.data
        self._low, self._high = tree.cut_low.data, tree.cut_high.data
        self._is_decimal: Any = tree.is_decimal.data
        # Bands such as "<25" are listed, since "age > <25" cannot be read.
        self._banded = {
            index
            for index, column in self._schema.typed.items()
            if column.ordered and any(str(own).startswith(_SIGNS) for own in column.categories)
        }

    def of_branches(self, node: int) -> list[Clause]:
        """Return what each branch of a node asks."""
        feature, threshold, side = self._feature[node], self._threshold[node], self._missing[node]
        low, high, is_decimal = self._low[node], self._high[node], self._is_decimal[node]
        cut = CutPoint(self._boundary[node], threshold, low, high, is_decimal, feature)
        # The usual case needs no `NodeTest`. A test on categories has a threshold of NaN.
        if feature >= 0 and threshold < math.inf and side != FRACTIONAL:
            clauses = [Clause(feature, 1.0 - side, None, cut), Clause(feature, 0.0 + side, cut)]
        else:
            clauses = self._of_test(node_test(self._tree, node), cut)
        if feature in self._banded and clauses[0].upper:
            return [Clause(feature, own.missing, codes=self.codes(own)) for own in clauses]
        return clauses

    def _of_test(self, test: NodeTest, cut: CutPoint) -> list[Clause]:
        feature = test.feature
        parts = [b.share if test.is_fractional else float(b.takes_missing) for b in test.branches]
        if test.kind == "missing":
            return [Clause(feature, parts[0]), Clause(feature, parts[1], known=False)]
        if test.kind == "categories":
            return [
                self._unlisted(test, part, branch.child)
                if branch.takes_missing
                else Clause(feature, part, codes=frozenset(branch.codes))
                for branch, part in zip(test.branches, parts, strict=True)
            ]
        if test.kind == "oblique":  # Missing values are filled in before the sum is taken.
            cut.terms, parts = test.terms, [0.0, 0.0]
        return [Clause(feature, parts[0], None, cut), Clause(feature, parts[1], cut)]

    def of_fallback(self, node: int) -> Clause:
        """Return the clause for the known categories that a multiway node has no branch for."""
        return self._unlisted(node_test(self._tree, node), 0.0, node)

    def both(self, first: Clause, second: Clause) -> Clause:
        """Return the clause that passes what two clauses on one column both pass."""
        feature, missing = first.feature, first.missing * second.missing
        if first.codes is None and second.codes is None:
            lower, upper = first.lower or second.lower, first.upper or second.upper
            if first.lower and second.lower:
                lower = max(first.lower, second.lower, key=_BOUNDARY)
            if first.upper and second.upper:
                upper = min(first.upper, second.upper, key=_BOUNDARY)
            return Clause(feature, missing, lower, upper, None, False, first.known and second.known)
        ours, theirs = self.codes(first), self.codes(second)
        if first.negated:
            codes = ours | theirs if second.negated else theirs - ours
        else:
            codes = ours - theirs if second.negated else ours & theirs
        return self._listing(feature, missing, codes, first.negated and second.negated)

    def codes(self, clause: Clause) -> frozenset[int]:
        """Return a clause's `codes` or, for an ordered category, the codes within its cuts."""
        if clause.codes is not None:
            return clause.codes
        start = math.floor(clause.lower.boundary) + 1 if clause.lower else 0
        n_categories = len(self._schema.column(clause.feature).categories)
        stop = math.floor(clause.upper.boundary) + 1 if clause.upper else n_categories
        return frozenset(range(start, stop) if clause.known else ())

    def _unlisted(self, test: NodeTest, missing: float, child: int) -> Clause:
        """Return the clause for the categories that no branch lists, but for that to `child`."""
        listed = frozenset().union(*(b.codes for b in test.branches if b.child != child))
        return self._listing(test.feature, missing, listed, negated=True)

    def _listing(
        self, feature: int, missing: float, codes: frozenset[int], negated: bool
    ) -> Clause:
        """Return a clause that lists the categories that pass, unless they are many more."""
        n_categories = len(self._schema.column(feature).categories)
        if negated and codes and n_categories - len(codes) <= max(len(codes), _FEW_CATEGORIES):
            codes, negated = frozenset(range(n_categories)) - codes, False
        return Clause(feature, missing, None, None, codes, negated, negated or bool(codes))
