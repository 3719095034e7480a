"""The SVG of one node and of the label on the branch above it, for `svg` and `html` to place."""

from html import escape
from typing import NamedTuple

import numpy as np

from dtree.export import rounding
from dtree.export.clauses import Clause
from dtree.export.colors import OTHER, PALETTE, class_colors, places_in_range, tint
from dtree.export.outline import Entry
from dtree.export.typeset import text_width, wrapped
from dtree.export.wording import Wording

INK, MUTED, LINE, PAPER, PILL = "#1f2328", "#505a66", "#a5afba", "#fff", "#eceff3"
TEXT_STYLE = (
    f'font-family="Helvetica, Arial, \'Liberation Sans\', sans-serif" font-size="12" fill="{INK}" '
    'text-anchor="middle"'
)
GAP = 14  # between neighbours in a row
BAND = 38  # between rows, where the links bend
STEM = 7  # between a label and its card
_TITLE_SIZE, _LABEL_SIZE, _NOTE_SIZE = 14, 12, 11
_PADDING, _BAR, _LEAST_WIDTH = 10, 7, 84
_SYMBOLS = {"<= ": "≤ ", "!= ": "not ", "= ": "", "is ": ""}


class Card(NamedTuple):
    """A node's drawing. The origin is the middle of the card's top edge; the label is above it."""

    markup: str
    width: float
    height: float
    label_height: float
    link_width: float
    color: str


class _Line(NamedTuple):
    text: str
    size: int
    attributes: str


def _lines(text: str, size: int) -> list[_Line]:
    style = {
        _TITLE_SIZE: f' font-size="{size}" font-weight="bold"',
        _LABEL_SIZE: "",
        _NOTE_SIZE: f' font-size="{size}" fill="{MUTED}"',
    }[size]
    return [_Line(line, size, style) for line in wrapped(text)]


def _measure(lines: list[_Line]) -> tuple[int, int]:
    width = max([text_width(text, size, size == _TITLE_SIZE) for text, size, _ in lines])
    return 2 * round(width / 2 + _PADDING), sum([line.size + 4 for line in lines])


def _texts(lines: list[_Line], top: int) -> str:
    parts = []
    for text, size, attributes in lines:
        parts.append(f'<text y="{top + size}"{attributes}>{escape(text, False)}</text>')
        top += size + 4
    return "".join(parts)


def _box(width: float, top: float, height: float, attributes: str) -> str:
    return f'<rect x="{-width / 2:g}" y="{top}" width="{width}" height="{height}" {attributes}/>'


def _rows(weight: float, n_rows: int) -> str:
    """Return a node's size: its rows or, if they are weighted or blended, their weight."""
    if weight != n_rows:
        return f"weight {rounding.count(weight)}"
    return "1 row" if n_rows == 1 else f"{n_rows:,} rows"


class Cards:
    """Draws the nodes of one model."""

    def __init__(self, words: Wording) -> None:
        self._words, self._tree = words, words.tree
        self._colors = class_colors(words.tree)
        self._n_leaves = words.tree.sum_over_leaves(np.ones(words.tree.node_count))
        if not words.is_classifier:
            self._places = places_in_range(words.tree.value[:, :, 0])

    def card(self, entry: Entry, is_cut: bool = False, n_hidden: int = 0) -> Card:
        """Draw an entry, which `is_cut` if none of its branches show; `n_hidden` if some do not."""
        words, node = self._words, entry.node
        is_end = entry.split is None or is_cut
        weight = self._tree.weighted_n_node_samples.item(node)
        size = _rows(weight, self._tree.n_node_samples.item(node))
        if entry.is_fallback:
            title, notes, weight = words.answer(node), ["no rows"], 0.0
        elif is_end:
            title, notes = words.answer(node), [size]
            if words.is_classifier and self._tree.n_outputs == 1:
                notes = [f"{rounding.percent(words.confidences.item(node))} of {size}"]
            if is_cut:
                notes.append(f"{self._n_leaves[node]:,.0f} leaves below")
        else:
            title, notes = entry.ways[0].subject, [size]
            if not words.is_classifier:
                notes.insert(0, f"value {words.answer(node)}")
            if n_hidden:
                notes.append(f"{n_hidden:,} lighter branches not shown")
        lines = _lines(title, _TITLE_SIZE) + _lines("\n".join(notes), _NOTE_SIZE)
        width, text_height = _measure(lines)
        width = max(width, _LEAST_WIDTH)
        bars_top = text_height + 9
        height = bars_top + self._tree.n_outputs * (_BAR + 3) + 6
        color, strength = self._color(node) if is_end else (LINE, 0.0)
        dashes = ' stroke-dasharray="4 3"' if is_cut or entry.is_fallback else ""
        style = f'rx="8" fill="{tint(color, strength)}" stroke="{color}" stroke-width="1.5"{dashes}'
        label, label_width, label_height = self._label(entry.clause)
        markup = (
            f"<title>{escape(self._tooltip(entry), False)}</title>{label}"
            f"{_box(width, 0, height, style)}{_texts(lines, 6)}"
            f"{self._bars(node, width - 2 * _PADDING, bars_top)}"
        )
        link_width = round(1.2 + 9 * weight / self._tree.weighted_n_node_samples.item(0), 1)
        return Card(markup, max(width, label_width), height, label_height, link_width, color)

    def _color(self, node: int) -> tuple[str, float]:
        if self._tree.n_outputs > 1:
            return OTHER, 0.1
        if self._words.is_classifier:
            return self._colors[0][self._words.winners.item(node)], 0.16
        return PALETTE[0], 0.03 + 0.25 * self._places.item(node)

    def _label(self, clause: Clause | None) -> tuple[str, int, int]:
        if clause is None:
            return "", 0, 0
        text = self._words.test(clause)
        for start, symbol in _SYMBOLS.items():
            if text.startswith(start):
                text = symbol + text.removeprefix(start)
                break
        else:
            if clause.codes is not None:
                text = "all but " * clause.negated + text[text.index("{") + 1 : -1]
        lines = _lines(text, _LABEL_SIZE)
        if (gap := self._words.gap(clause)) and not self._words.blend_note:
            lines += _lines(gap, _NOTE_SIZE)
        width, height = _measure(lines)
        width, height = width - 4, height + 5
        top = -height - STEM
        pill = _box(width, top, height, f'rx="10" fill="{PILL}"')
        return pill + _texts(lines, top + 2), width, height + STEM

    def _bars(self, node: int, width: int, top: int) -> str:
        """Draw each output's class shares, or where its value lies among all the nodes' values."""
        parts = []
        for output, colors in enumerate(self._colors):
            if self._words.is_classifier:
                shares: dict[str, float] = {}
                for color, share in zip(
                    colors, self._tree.value[node, output].tolist(), strict=False
                ):
                    shares[color] = shares.get(color, 0.0) + share
            else:
                place = self._places.item(node, output)
                shares = {PALETTE[0]: place, "#d5dae0": 1 - place}
            left, y = -width / 2, top + output * (_BAR + 3)
            for color, share in shares.items():
                if share > 0:
                    parts.append(
                        f'<rect x="{left:.1f}" y="{y}" width="{share * width:.1f}" '
                        f'height="{_BAR}" fill="{color}"/>'
                    )
                    left += share * width
        return "".join(parts)

    def _tooltip(self, entry: Entry) -> str:
        words = self._words
        lines = [] if entry.clause is None else [words.sentence(entry.clause)]
        if entry.ways and (fills := words.fills(entry.ways[0])):
            lines.append(fills)
        lines.append(f"node {entry.node}: {words.answer(entry.node)}")
        if words.is_classifier and not entry.is_fallback:
            for names, weights in zip(words.classes, words.class_weights(entry.node), strict=True):
                pairs = zip(names, weights, strict=True)
                lines.append(", ".join([f"{name}: {rounding.count(w)}" for name, w in pairs if w]))
        return "\n".join(lines)

    def legend(self, most_width: float) -> tuple[str, float, float]:
        """Return the key to the class colours, from the origin, and its width and height."""
        parts, width, top = [], 0.0, 5
        for output, names in enumerate(self._words.classes):
            keys = dict(zip(self._colors[output], names, strict=True))
            if self._colors[output].count(OTHER) > 1:
                del keys[OTHER]
                keys[OTHER] = "other classes"
            left = 10.0
            for color, name in keys.items():
                text = name.replace("\n", " ")
                needed = 16 + text_width(text, _LABEL_SIZE) + 10
                if left > 10 and left + needed > most_width:
                    left, top = 10.0, top + 18
                parts.append(
                    f'<rect x="{left:.0f}" y="{top + 3}" width="11" height="11" rx="2" '
                    f'fill="{color}"/><text x="{left + 16:.0f}" y="{top + 13}">'
                    f"{escape(text, False)}</text>"
                )
                left += needed
                width = max(width, left)
            top += 18
        for line in wrapped(self._words.blend_note, 36) if self._words.blend_note else ():
            parts.append(
                f'<text x="10" y="{top + 12}" font-size="{_NOTE_SIZE}" fill="{MUTED}">{line}</text>'
            )
            width, top = max(width, text_width(line, _NOTE_SIZE) + 20), top + 14
        if not parts:
            return "", 0, 0
        panel = f'<rect width="{width:.0f}" height="{top + 5}" rx="8" fill="{PAPER}"/>'
        return f'<g text-anchor="start">{panel}{"".join(parts)}</g>', width, top + 5
