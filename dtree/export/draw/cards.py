"""The SVG of one node and of the label on the branch above it, for `svg` and `html` to place."""

import math
from html import escape
from typing import Any, NamedTuple

import numpy as np

from dtree.export.describe import rounding
from dtree.export.describe.clauses import Clause
from dtree.export.describe.figures import Figures
from dtree.export.describe.formulas import Formula
from dtree.export.describe.memo import Memo
from dtree.export.describe.outline import OutlineEntry
from dtree.export.describe.wording import Wording, spelt
from dtree.export.draw.colors import OTHER, PALE, class_colors, highest_rate, places_in_range, tint
from dtree.export.draw.typeset import text_width, wrapped

INK, MUTED, LINE, PAPER, PILL = "#1f2328", "#505a66", "#a5afba", "#fff", "#eceff3"
TEXT_STYLE = (
    f'font-family="Helvetica, Arial, \'Liberation Sans\', sans-serif" font-size="12" fill="{INK}" '
    'text-anchor="middle"'
)
GAP = 14  # The space between neighbours in a row.
BAND = 38  # The space between rows, where the links bend.
STEM = 7  # The space between a label and its card.
_TITLE_SIZE, _LABEL_SIZE, _NOTE_SIZE = 14, 12, 11
_PADDING, _BAR, _LEAST_WIDTH = 10, 7, 84
_STYLES = {
    _TITLE_SIZE: f' font-size="{_TITLE_SIZE}" font-weight="bold"',
    _LABEL_SIZE: "",
    _NOTE_SIZE: f' font-size="{_NOTE_SIZE}" fill="{MUTED}"',
}
# What stands before the operand on a branch, whose subject is on the card above it.
_SIGNS = {"<=": "≤ ", ">=": "≥ ", "<": "< ", ">": "> ", "!=": "not ", "not in": "all but "}
_DARKEST = 0.62  # Text stays legible on this much of an event's colour.
_KEY_STEPS = 6


class Card(NamedTuple):
    """A node's drawing. The origin is the middle of the card's top edge; the label is above it."""

    markup: str
    width: float
    height: float
    label_height: float
    link_width: float
    color: str


def _text(text: str, size: int, top: int) -> tuple[str, int, int]:
    """Return the markup of a text that starts at `top`, its padded width, and where it ends."""
    markup, width = "", 0.0
    for line in wrapped(text):
        markup += f'<text y="{top + size}"{_STYLES[size]}>{escape(line, False)}</text>'
        width, top = max(width, text_width(line, size, size == _TITLE_SIZE)), top + size + 4
    return markup, 2 * int(width / 2 + _PADDING + 0.5), top


def _height(text: str, size: int) -> int:
    return len(wrapped(text)) * (size + 4)


def _box(width: int, top: int, height: int, attributes: str) -> str:
    return f'<rect x="{-width // 2}" y="{top}" width="{width}" height="{height}" {attributes}/>'


def _bar(left: float, top: int, width: float, color: str) -> str:
    return f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{_BAR}" fill="{color}"/>'


def _gauge(width: int, top: int, length: int, color: str) -> str:
    return _bar(-width / 2, top, width, PALE) + _bar(-width / 2, top, length, color)


def _size(weight: float, n_rows: float) -> str:
    """Return a node's rows or, if they are weighted or fractional instances, their weight."""
    if not math.isclose(weight, n_rows):
        return f"weight {rounding.count(weight)}"
    return "1 row" if n_rows == 1 else f"{rounding.count(n_rows)} rows"


class Cards:
    """Draws the nodes of one model. `node_ids` and `fill_colors` are as in `export_svg`."""

    def __init__(
        self, words: Wording, figures: Figures, node_ids: bool = False, fill_colors: Any = None
    ) -> None:
        self._words, self._figures, self._node_ids = words, figures, node_ids
        tree = self._tree = words.tree
        self._colors = class_colors(words.model, fill_colors, figures.event)
        # Most titles, notes and gauges recur.
        self._texts: Memo[Any, tuple[str, int, int]] = Memo(lambda key: _text(*key))
        self._sizes: Memo[Any, str] = Memo(lambda key: _size(*key))
        self._gauges: Memo[Any, str] = Memo(lambda key: _gauge(*key))
        self._n_leaves = tree.sum_over_leaves(np.ones(tree.node_count))
        if figures.event is not None:
            self._highest_rate = highest_rate(words.model, figures.event)
        elif not words.is_classifier:
            shown = tree.value if figures.given is None else figures.value
            self._places = places_in_range(shown[:, :, 0], tree.value[:, :, 0])

    def card(self, entry: OutlineEntry, is_cut: bool = False, n_hidden: int = 0) -> Card:
        """Draw an entry, which `is_cut` if none of its branches show; `n_hidden` if some do not."""
        words, figures, node = self._words, self._figures, entry.node
        is_end, place = not entry.branches or is_cut, figures.place(entry)
        answer = words.answer(node)
        title = answer if is_end else words.phrase(entry.branches[0])[0]
        if is_end and figures.event is not None:  # A bare class would seem to head the rate.
            title = f"predict {answer}"
        lines = self._figure_lines(node, place, None if is_end else answer)
        if words.model.linear is not None and is_end:
            title = f"mean {answer}"
            if not entry.branches:
                formula = Formula(words, node)
                lines, answer = (
                    [(line, _LABEL_SIZE) for line in formula.lines()] + lines,
                    str(formula),
                )
        if is_cut:
            lines.append((f"{self._n_leaves[node]:,.0f} leaves below", _NOTE_SIZE))
        elif n_hidden:
            lines.append((f"{n_hidden:,} lighter branches not shown", _NOTE_SIZE))
        if self._node_ids:
            lines.append((f"node {node}", _NOTE_SIZE))
        heading, title_width, bottom = self._texts[title, _TITLE_SIZE, 6]
        width = max(title_width, _LEAST_WIDTH)
        for line, size in lines:
            markup, line_width, bottom = self._texts[line, size, bottom]
            heading, width = heading + markup, max(width, line_width)
        height = bottom + 9 + self._tree.n_outputs * (_BAR + 3)
        color, strength = self._color(node, place, is_end)
        fill = tint(color, strength) if strength else "#ffffff"
        dashes = ' stroke-dasharray="4 3"' if is_cut or entry.is_fallback else ""
        style = (
            f'rx="8" fill="{fill}" stroke="{color if is_end else LINE}" stroke-width="1.5"{dashes}'
        )
        label, label_width, label_height = self._label(entry.clause) if entry.clause else ("", 0, 0)
        bars = "" if place is None else self._bars(place, width - 2 * _PADDING, bottom + 3)
        markup = (
            f"<title>{escape(self._tooltip(entry, place, answer), False)}</title>{label}"
            f"{_box(width, 0, height, style)}{heading}{bars}"
        )
        share = 0.0 if place is None else figures.weight.item(place) / figures.weight.item(0)
        link_width = int(12.5 + 90 * share) / 10
        return Card(markup, max(width, label_width), height, label_height, link_width, color)

    def _figure_lines(
        self, node: int, place: int | None, answer: str | None
    ) -> list[tuple[str, int]]:
        """Return the lines under a title, with their font sizes. A leaf's `answer` is its title."""
        words, figures = self._words, self._figures
        if place is None:
            return [("no rows", _NOTE_SIZE)]
        weight, n_rows = figures.weight.item(place), figures.n_rows.item(place)
        size = self._sizes[weight, n_rows]
        weighted = "weighted " if figures.is_weighted else ""
        if figures.event is not None:
            rate = rounding.percent(figures.value.item(place, 0, figures.event), 1)
            share = rounding.percent(weight / figures.weight.item(0))
            name = words.classes[0][figures.event]
            return [(f"{weighted}{name}: {rate}", _LABEL_SIZE), (f"{size} ({share})", _LABEL_SIZE)]
        notes = [size]
        if not words.is_classifier:
            if figures.given is not None:
                notes.insert(0, f"observed mean {words.targets(figures.value[place])}")
            elif remark := words.constraint(node):
                notes.insert(0, remark.lstrip())
            if answer is not None:
                notes.insert(0, f"{'value' if words.model.linear is None else 'mean'} {answer}")
        elif answer is None and self._tree.n_outputs == 1:
            confidence = figures.value.item(place, 0, words.model.node_winners.item(node))
            notes = [f"{weighted}{rounding.percent(confidence)} of {size}"]
        return [(note, _NOTE_SIZE) for note in notes]

    def _color(self, node: int, place: int | None, is_end: bool) -> tuple[str, float]:
        """Return a card's colour, and the strength of it in the card's fill."""
        if place is not None and (event := self._figures.event) is not None:
            rate = self._figures.value.item(place, 0, event)
            return self._colors[0][event], _DARKEST * min(rate / self._highest_rate, 1)
        if place is None or not is_end:
            return LINE, 0.0
        if self._tree.n_outputs > 1:
            return OTHER, 0.1
        if self._words.is_classifier:
            return self._colors[0][self._words.model.node_winners.item(node)], 0.16
        return self._colors[0][0], 0.03 + 0.25 * self._places.item(place)

    def _label(self, clause: Clause) -> tuple[str, int, int]:
        _, operator, operand = self._words.phrase(clause)
        text = _SIGNS.get(operator, "") + operand
        missing = "" if self._words.fraction_note else self._words.missing(clause)
        height = _height(text, _LABEL_SIZE) + (_height(missing, _NOTE_SIZE) if missing else 0) + 5
        top = -height - STEM
        markup, width, bottom = _text(text, _LABEL_SIZE, top + 2)
        if missing:
            note, note_width, _ = self._texts[missing, _NOTE_SIZE, bottom]
            markup, width = markup + note, max(width, note_width)
        return _box(width - 4, top, height, f'rx="10" fill="{PILL}"') + markup, width - 4, -top

    def _bars(self, place: int, width: int, top: int) -> str:
        """Draw each output's class shares, or where its value lies among all the nodes' values."""
        markup = ""
        for output, colors in enumerate(self._colors):
            left, y = -width / 2, top + output * (_BAR + 3)
            if not self._words.is_classifier:
                length = round(self._places.item(place, output) * width)
                markup += self._gauges[width, y, length, colors[0]]
                continue
            shares: dict[str, float] = {}
            values = self._figures.value[place, output].tolist()
            for color, share in zip(colors, values, strict=False):
                if share > 0:
                    shares[color] = shares.get(color, 0.0) + share
            for color, share in shares.items():
                markup += _bar(left, y, share * width, color)
                left += share * width
        return markup

    def _tooltip(self, entry: OutlineEntry, place: int | None, answer: str) -> str:
        words, lines = self._words, []
        if entry.clause:
            missing = words.missing(entry.clause)
            lines.append(f"{spelt(words.phrase(entry.clause))}{missing and ' '}{missing}")
        if entry.branches and (fills := words.fills(entry.branches[0])):
            lines.append(fills)
        lines.append(f"node {entry.node}: {answer}")
        if words.is_classifier and place is not None:
            outputs = zip(words.classes, self._figures.class_weights(place), strict=True)
            for names, weights in outputs:
                pairs = zip(names, weights, strict=True)
                lines.append(", ".join([f"{name}: {rounding.count(w)}" for name, w in pairs if w]))
        return "\n".join(lines)

    def _keys(self) -> list[list[tuple[list[str], str]]]:
        """Return the lines of the legend. Each item has some colours and what they stand for."""
        if (event := self._figures.event) is not None:
            strengths = np.linspace(0.04, _DARKEST, _KEY_STEPS).tolist()
            shades = [tint(self._colors[0][event], strength) for strength in strengths]
            highest = rounding.percent(self._highest_rate)
            return [[(shades, f"{self._words.classes[0][event]}: 0% to {highest}")]]
        lines = []
        for colors, names in zip(self._colors, self._words.classes, strict=False):
            is_shared = colors.count(OTHER) > 1
            pairs = zip(colors, names, strict=True)
            keys = [([color], name) for color, name in pairs if color != OTHER or not is_shared]
            lines.append(keys + [([OTHER], "other classes")] * is_shared)
        return lines

    def legend(self, most_width: float) -> tuple[str, float, float]:
        """Return the key to the colours and the notes, from the origin, and its size."""
        parts, width, top = [], 0.0, 5
        for keys in self._keys():
            left = 10.0
            for colors, name in keys:
                text, indent = name.replace("\n", " "), 11 * len(colors) + 5
                needed = indent + text_width(text, _LABEL_SIZE) + 10
                if left > 10 and left + needed > most_width:
                    left, top = 10.0, top + 18
                parts += [
                    f'<rect x="{left + 11 * at:.0f}" y="{top + 3}" width="11" height="11" '
                    f'fill="{color}"/>'
                    for at, color in enumerate(colors)
                ]
                parts.append(
                    f'<text x="{left + indent:.0f}" y="{top + 13}">{escape(text, False)}</text>'
                )
                left += needed
                width = max(width, left)
            top += 18
        notes = filter(None, [self._words.fraction_note, *self._figures.notes()])
        for line in [line for note in notes for line in wrapped(note, 44)]:
            parts.append(
                f'<text x="10" y="{top + 12}" font-size="{_NOTE_SIZE}" fill="{MUTED}">{line}</text>'
            )
            width, top = max(width, text_width(line, _LABEL_SIZE) + 20), top + 14
        if not parts:
            return "", 0, 0
        panel = f'<rect width="{width:.0f}" height="{top + 5}" rx="8" fill="{PAPER}"/>'
        return f'<g text-anchor="start">{panel}{"".join(parts)}</g>', width, top + 5
