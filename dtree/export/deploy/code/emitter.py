"""A tree as the body of one function, in any language of the table."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from dtree.export.deploy.branching import fall_through, least_nesting, node_tests, stopping_nodes
from dtree.export.deploy.code.languages import Language, c_type
from dtree.export.deploy.request import Answer, used_columns
from dtree.export.deploy.values import double_or_text_keys, float32_excess, time_kind, value_kind
from dtree.export.describe.conditions import NodeTest, Outcome
from dtree.model import FittedModel
from dtree.model.linear import MISSING, NUMBER, LinearModels

# Python allows 100 levels of indentation, and C promises 127 of blocks.
_MAX_NESTING = 40

Content = TypeVar("Content", bound=int | str)
Line = tuple[int, str]  # a level of indentation, and the text


class Emitter:
    """Writes one function. A missing number is NaN in it, which meets no comparison."""

    def __init__(
        self, model: FittedModel, language: Language, names: Sequence[Any] | None, answer: Answer
    ) -> None:
        self._model, self._language, self._names, self._answer = model, language, names, answer
        self._test_at, self._constant = (
            node_tests(model),
            lru_cache(None, typed=True)(language.constant),
        )
        self._variables: dict[int, str] = {}
        self._keys: dict[int, list[list[str]]] = {}
        self._kinds: dict[int, str] = {}
        taken = set(language.reserved)
        for feature in used_columns(model, answer):
            column = model.schema.column(feature)
            variable = _variable(str(names[feature]) if names else "", feature, taken)
            taken.add(variable)
            self._variables[feature] = variable
            self._kinds[feature] = time_kind(column) or value_kind(column)
            if column.categories:
                keys = double_or_text_keys(model.schema, feature)
                self._keys[feature] = [list(map(language.constant, same)) for same in keys]
                if isinstance(keys[0][0], str):
                    self._kinds[feature] = "text"

    def function(self, name: str) -> str:
        """Return the source of the function that gives the answer."""
        answer = self._answer
        language, result = self._language, c_type(answer.labels or answer.by_node)
        has_text = "text" in self._kinds.values()
        parameters = "const double *numbers" + ", const char *const *texts" * has_text
        whole = answer.amounts is None
        body = self._whole_rows(answer) if whole else self._fractional_instances(answer, result)
        lines = [language.header.format(name=name, type=result, parameters=parameters)]
        for level, text in (*self._read_row(answer), *body):
            lines += [line and language.indent * level + line for line in text.split("\n")]
        return "\n".join([*lines, language.footer])

    def _read_row(self, answer: Answer) -> Iterator[Line]:
        language, kinds = self._language, self._kinds
        helpers: list[Line] = []
        called = " ".join(language.reads[kind] for kind in set(kinds.values()))
        for name, source in reversed(language.helpers.items()):  # a helper calls only earlier ones
            if f"{name}(" in called:
                called += source
                helpers.insert(0, (1, source))
        if "datetime." in repr([answer.by_node[0], self._names]) and language.has_objects:
            yield 1, "import datetime"
        yield from helpers
        for feature, variable in self._variables.items():
            key = self._names[feature] if self._names and language.reads_by_name else feature
            yield (
                1,
                language.reads[kinds[feature]].format(
                    variable=variable, key=language.constant(key)
                ),
            )
        if language.scalar and (answer.linear or len(self._model.tree.term_features)):
            yield 1, language.scalar

    def _whole_rows(self, answer: Answer) -> Iterator[Line]:
        """Yield an ``if`` for each branch but one, which the statements after them serve."""
        needs = least_nesting(self._model.tree)
        waiting: list[tuple[int, int | str]] = [(1, 0)]  # subtrees, and finished text
        while waiting:
            level, item = waiting.pop()
            if isinstance(item, str):
                yield level, item
                continue
            result = self._statement(f"return {self._constant(answer.by_node[item])}")
            if not needs[item]:
                yield level, self._linear(answer.linear, item) if answer.linear else result
                continue
            test = self._test_at(item)
            yield from ((level, text) for text in self._projection(test))
            if test.is_fractional:
                yield from self._block(level, self._takes_none(test), result)
            last = fall_through(test, needs, _MAX_NESTING - level)
            waiting.append((level, last.child))
            for branch in reversed(test.branches):
                if branch is not last:
                    waiting += self._block(level, self._takes(test, branch), branch.child)[::-1]

    def _fractional_instances(self, answer: Answer, result: str) -> Iterator[Line]:
        """Yield statements that keep a weight for each depth, and add up in `predict`'s order."""
        assert answer.amounts is not None
        language, tree, n_sums = self._language, self._model.tree, answer.amounts.shape[1]
        for feature, keys in self._keys.items():  # an unseen category counts as missing
            is_text = self._kinds[feature] == "text"
            missing = language.missing_text if is_text else self._constant(math.nan)
            is_unseen = language.negation.format(self._among(feature, range(len(keys))))
            forget = self._statement(f"{self._variables[feature]} = {missing}")
            yield from self._block(1, is_unseen, forget)
        yield 1, language.zeros.format(name="total", count=n_sums)
        yield 1, language.zeros.format(name="weight", count=tree.max_depth + 1)
        yield 1, self._statement("weight[0] = 1.0")
        stops = stopping_nodes(self._model)
        is_end = tree.n_children == 0
        is_end[list(stops)] = True
        adds = tree.sum_over_subtree((is_end & answer.amounts.any(axis=1)).astype(float)) > 0
        depths = (tree.compute_node_depths() - 1).tolist()
        waiting: list[tuple[int, int | str]] = [(1, 0)]
        while waiting:
            level, item = waiting.pop()
            if isinstance(item, str):
                yield level, item
                continue
            weight = f"weight[{depths[item]}]"
            if not tree.n_children[item]:
                yield from ((level, text) for text in self._add(weight, answer.amounts[item]))
                continue
            test = self._test_at(item)
            is_missing = self._is_missing(test.feature)
            if item in stops and answer.amounts[item].any():
                is_unlisted = [language.negation.format(is_missing), self._takes_none(test)]
                added = "\n".join(self._add(weight, answer.amounts[item]))
                yield from self._block(level, language.conjunction.join(is_unlisted), added)
            below = f"weight[{depths[item] + 1}]"
            for branch in reversed(test.branches):
                child = branch.child
                if not adds[child]:
                    continue
                # Past the limit on nesting, a weight of 0 is carried down in place of a skip.
                is_skipped = tree.n_children[child] and level < _MAX_NESTING
                subtree = (
                    self._block(level, f"{below} > 0", child) if is_skipped else [(level, child)]
                )
                known = self._choice(self._takes(test, branch), weight, "0.0")
                part = self._choice(is_missing, f"{weight} * {branch.share!r}", known)
                waiting += [*subtree[::-1], (level, self._statement(f"{below} = {part}"))]
        if answer.labels is None:
            yield 1, self._statement("return total[0]")
        else:
            labels = ", ".join(map(self._constant, answer.labels))
            details = {"type": result, "count": n_sums, "tolerance": answer.tolerance}
            yield 1, language.winner.format(labels=labels, **details)

    def _add(self, weight: str, amounts: np.ndarray) -> Iterator[str]:
        for at in np.flatnonzero(amounts).tolist():
            yield self._add_product(f"total[{at}]", weight, self._constant(amounts.item(at)))

    def _projection(self, test: NodeTest) -> Iterator[str]:
        """Yield the statements that work out an oblique test's sum."""
        if test.terms:
            yield self._statement("sum = 0.0")
        for feature, weight, fill in test.terms:
            value = self._choice(self._is_missing(feature), repr(fill), self._variables[feature])
            yield self._add_product("sum", repr(weight), f"({value})")

    def _linear(self, linear: LinearModels, node: int) -> str:
        """Return the statements that work out a leaf's linear model and return the result."""
        lines = [self._statement(f"sum = {linear.intercept.item(node)!r}")]
        for feature, code, weight, low, high, fill in linear.terms(node):
            variable, is_missing = self._variables[feature], self._is_missing(feature)
            if code == NUMBER:
                value = self._choice(is_missing, repr(fill), self._held(variable, low, high))
            else:
                is_met = is_missing if code == MISSING else self._among(feature, [code])
                value = self._choice(is_met, "1.0", "0.0")
            lines.append(self._add_product("sum", repr(weight), f"({value})"))
        result = self._held("sum", linear.least.item(node), linear.greatest.item(node))
        return "\n".join([*lines, self._statement(f"return {result}")])

    def _held(self, value: str, low: float, high: float) -> str:
        at_most = self._choice(f"{value} > {high!r}", repr(high), value)
        return self._choice(f"{value} < {low!r}", repr(low), at_most)

    def _takes(self, test: NodeTest, branch: Outcome) -> str:
        """Return the condition under which a whole row takes `branch`."""
        language, is_first = self._language, branch is test.branches[0]
        if branch.takes_missing:
            others = [way for way in test.branches if way is not branch]
            if test.kind == "missing" and not is_first:
                return self._is_missing(test.feature)
            if test.kind == "categories":
                return self._takes_none(test._replace(branches=tuple(others)))
            return language.negation.format(self._takes(test, others[0]))
        if test.kind == "categories":
            return self._among(test.feature, branch.codes)
        if test.kind == "missing" and is_first:
            return language.negation.format(self._is_missing(test.feature))
        cut = self._constant(test.threshold)
        if test.boundary != test.threshold:
            excess = float32_excess(test.threshold, test.boundary)
            cut = language.float32.format(cut) if language.float32 else f"{cut} + {excess!r}"
        value = "sum" if test.terms else self._variables[test.feature]
        return f"{value} {'<=' if is_first else '>'} {cut}"

    def _takes_none(self, test: NodeTest) -> str:
        if test.kind != "categories":
            return self._is_missing(test.feature)
        codes = (code for branch in test.branches for code in branch.codes)
        return self._language.negation.format(self._among(test.feature, codes))

    def _among(self, feature: int, codes: Iterable[int]) -> str:
        keys = [key for code in codes for key in self._keys[feature][code]]
        if not keys:
            return self._constant(False)
        return self._language.among(self._variables[feature], keys, self._kinds[feature] == "text")

    def _is_missing(self, feature: int) -> str:
        language, is_text = self._language, self._kinds[feature] == "text"
        template = language.is_missing_text if is_text else language.is_missing_number
        return template.format(self._variables[feature])

    def _block(
        self, level: int, condition: str, content: Content
    ) -> list[tuple[int, Content | str]]:
        lines: list[tuple[int, Content | str]]
        lines = [(level, self._language.block.format(condition)), (level + 1, content)]
        return [*lines, (level, end)] if (end := self._language.block_end) else lines

    def _statement(self, text: str) -> str:
        return text + self._language.end

    def _choice(self, condition: str, then: str, otherwise: str) -> str:
        return self._language.choice.format(condition=condition, then=then, otherwise=otherwise)

    def _add_product(self, total: str, left: str, right: str) -> str:
        language = self._language
        return language.add_product.format(total=total, left=left, right=right, end=language.end)


def _variable(name: str, feature: int, taken: set[str]) -> str:
    """Return a variable's name that recalls the column's, in lower case so that it is no macro."""
    variable = re.sub("[^a-z0-9]+", "_", name.lower())[:40].strip("_")
    if not variable[:1].isalpha():
        variable = f"x{variable or feature}"
    while variable in taken:
        variable += f"_{feature}"
    return variable
