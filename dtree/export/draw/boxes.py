"""Nodes as the boxes of figures that scikit-learn draws, for Graphviz and matplotlib."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dtree.export.arguments import check_options
from dtree.export.describe import rounding
from dtree.export.describe.figures import Figures
from dtree.export.describe.formulas import Formula
from dtree.export.describe.outline import OutlineEntry, is_multiway, outline
from dtree.export.describe.wording import AROUND, Wording, spelt
from dtree.export.draw.colors import PALETTE, class_colors, highest_rate, places_in_range, tint
from dtree.export.draw.typeset import wrapped
from dtree.model import FittedModel

# Control characters never stand in users' text as shown, so they can mark a subscript.
SUBSCRIPT, END_SUBSCRIPT = "\x0e", "\x0f"
_CUT_FILL = "#c0c0c0"
_DARKEST = 0.7  # Black text stays legible on this much of any colour in the palette.


@dataclass(slots=True)
class Box:
    """A node's text and fill, and the text on the branch above it.

    Attributes
    ----------
    name : str
        The node's number; with "_other" for the categories that it has no branch for.
    parent : int
        The position of its parent among the boxes; -1 for the root.
    """

    name: str
    parent: int
    depth: int
    is_end: bool
    text: str
    branch: str
    fill: str | None


class _Keys(NamedTuple):
    """What stands before each figure in a box."""

    impurity: str
    value: str
    rate: str
    samples: str = "samples = "
    mean: str = "observed mean = "
    prediction: str = "class = "


_NO_KEYS = _Keys("", "", "", "", "", "")


class Boxes:
    """The boxes of one model, and `notes` on them. The arguments are those of `export_graphviz`."""

    def __init__(
        self,
        function: str,
        model: FittedModel,
        figures: Figures,
        *,
        max_depth: int | None,
        feature_names: Any,
        class_names: Any,
        label: str,
        filled: bool,
        fill_colors: Any,
        impurity: bool,
        node_ids: bool,
        proportion: bool,
        precision: int | None,
        show_missing: bool | None,
        max_levels: int | None,
        special_characters: bool = False,
    ) -> None:
        check_options(function, max_depth=max_depth, label=label, precision=precision)
        # Under costs the counts do not show the prediction, and nor does an event's shading.
        is_needed = model.costs is not None or figures.event is not None
        self._shows_class = is_needed if class_names is None else class_names is not False
        if isinstance(class_names, bool):
            class_names = [f"y[{code}]" for code in range(model.tree.max_n_classes)]
        unnamed = f"x{SUBSCRIPT}{{}}{END_SUBSCRIPT}" if special_characters else "x[{}]"
        self._words = Wording(
            function,
            model,
            feature_names,
            class_names,
            show_missing,
            max_levels,
            precision,
            "box",
            unnamed,
        )
        self._figures, self.notes = figures, figures.notes()
        self._around = AROUND | ({"<=": ("≤ ", "")} if special_characters else {})
        self._max_depth, self._label, self._node_ids = max_depth, label, node_ids
        self._proportion = proportion
        weighted = "weighted " * (figures.is_weighted and model.classes is not None)
        event = "" if figures.event is None else self._words.classes[0][figures.event]
        criterion = "weighted " * model.is_class_weighted + model.criterion
        self._keys = _Keys(
            f"{criterion} = ", f"{weighted}value = ", f"{weighted}rate of {event} = "
        )
        # The impurity is that of growth, so it would not belong beside other rows' figures.
        self._shows_impurity = impurity and figures.given is None
        self._fills = self._paint(fill_colors) if filled or figures.event is not None else None

    def _paint(self, fill_colors: Any) -> list[str]:
        """Colour by the event's rate, the class and its lead, the value or else the purity."""
        model, tree, event = self._words.model, self._words.tree, self._figures.event
        palette = class_colors(model, fill_colors, event)[0]
        colors = [PALETTE[1] if fill_colors is None else palette[0]] * tree.node_count
        if event is not None:
            scale = np.array([0, highest_rate(model, event)])
            strengths = places_in_range(self._figures.value[: tree.node_count, 0, event], scale)
            colors = [palette[event]] * tree.node_count
        elif tree.n_outputs > 1:
            strengths = places_in_range(-tree.impurity, -tree.impurity)
        elif tree.max_n_classes > 1:
            second, first = np.partition(tree.value[:, 0], -2)[:, -2:].T
            strengths = (first - second) / (1 - second)
            colors = [palette[code] for code in model.node_winners[:, 0].tolist()]
        else:
            strengths = places_in_range(tree.value[:, 0, 0], tree.value[:, 0, 0])
        darkest = _DARKEST if fill_colors is None or event is not None else 1
        return list(map(tint, colors, (strengths * darkest).tolist()))

    def __iter__(self) -> Iterator[Box]:
        """Yield the boxes in reading order. Those past `max_depth` are "(...)"."""
        words = self._words
        last_depth = None if self._max_depth is None else self._max_depth + 1
        asks: list[bool] = []
        for position, entry in enumerate(outline(words, last_depth)):
            node, parent, depth = entry.node, entry.parent, entry.depth
            # A binary test is a question, which its branches answer with True and False.
            ways = entry.branches
            asks.append(bool(ways) and (ways[0].codes is None or not is_multiway(words.tree, node)))
            branch = ""
            if clause := entry.clause:
                if asks[parent]:
                    branch = "True" if position == parent + 1 else "False"
                else:
                    branch = "\n".join(wrapped(spelt(("", *words.phrase(clause)[1:]))))
                if clause.missing and (missing := words.missing(clause)):
                    branch += f"\n{missing}"
            if depth == last_depth:
                text, fill = "(...)", self._fills and _CUT_FILL
            else:
                text = self._text(entry, asks[-1])
                fill = self._fills and ("#ffffff" if entry.is_fallback else self._fills[node])
            name = f"{node}_other" if entry.is_fallback else str(node)
            is_end = not ways or depth == last_depth
            yield Box(name, parent, depth, is_end, text, branch, fill or None)

    def _text(self, entry: OutlineEntry, asks: bool) -> str:
        is_labelled = self._label == "all" or (self._label == "root" and entry.parent < 0)
        lines = [f"{'node ' * is_labelled}#{entry.node}"] if self._node_ids else []
        if entry.branches:
            first = entry.branches[0]
            phrase = self._words.phrase(first)
            test = spelt(phrase, self._around) if asks else phrase[0]
            lines += wrapped(test) if first.codes is not None or first.feature < 0 else [test]
        return "\n".join(lines + self._figure_lines(entry, self._keys if is_labelled else _NO_KEYS))

    def _figure_lines(self, entry: OutlineEntry, keys: _Keys) -> list[str]:
        """Return a node's figures and its prediction."""
        words, figures, node = self._words, self._figures, entry.node
        place, lines = figures.place(entry), []
        # The impurity is that of a mean, so beside a formula it would pass for the formula's error.
        has_formula = words.model.linear is not None and not entry.branches
        if self._shows_impurity and place is not None and not has_formula:
            lines.append(keys.impurity + words.number(words.tree.impurity.item(node)))
        size = 0 if place is None else figures.n_rows.item(place)
        if self._proportion:
            lines.append(f"{keys.samples}{size / figures.n_rows.item(0):.1%}")
        else:
            lines.append(keys.samples + (f"{size:.2f}" if size % 1 else str(int(size))))
        if not words.is_classifier:
            if not has_formula:
                lines.append(keys.value + words.answer(node) + words.constraint(node))
            else:
                lines.append(keys.value + "\n".join(Formula(words, node).lines()))
            if figures.given is not None and place is not None:
                lines.append(keys.mean + words.targets(figures.value[place]))
            return lines
        if place is not None:
            lines.append(keys.value + self._class_weights(place))
            if figures.event is not None:
                rate = figures.value.item(place, 0, figures.event)
                lines.append(keys.rate + rounding.percent(rate, 1))
        if words.tree.n_outputs == 1 and (self._shows_class or entry.is_fallback):
            lines.append(keys.prediction + words.answer(node))
        return lines

    def _class_weights(self, place: int) -> str:
        outputs = self._figures.class_weights(place, 1.0 if self._proportion else None)
        lists = [
            [str(round(w)) for w in own if abs(w - round(w)) <= 1e-9 * w < 1e6] for own in outputs
        ]
        if self._proportion or sum(map(len, lists)) < sum(map(len, outputs)):  # Some are not whole.
            lists = [list(map(self._words.number, own)) for own in outputs]
        text = "\n".join([f"[{', '.join(own)}]" for own in lists])
        return "\n".join(wrapped(f"[{text}]" if len(lists) > 1 else text, 72))
