"""A tree as an SVG picture."""

from html import escape
from itertools import accumulate
from typing import Any

from dtree.export.arguments import check_options
from dtree.export.describe.figures import Figures
from dtree.export.describe.names import name_text
from dtree.export.describe.outline import outline
from dtree.export.describe.wording import MAX_LEVELS, Wording
from dtree.export.draw.cards import BAND, GAP, LINE, PAPER, TEXT_STYLE, Cards
from dtree.export.draw.layout import row_heights, tidy_layout
from dtree.export.draw.typeset import text_width, wrapped
from dtree.export.output import OutFile, deliver
from dtree.tree import Tree

_MARGIN, _TITLE_SIZE = 8, 17
_PREVIEW_DEPTH, _PREVIEW_WIDTH = 4, 12


def export_svg(
    model: Any,
    out_file: OutFile = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    show_missing: bool | None = None,
    max_levels: int | None = MAX_LEVELS,
    event: Any = None,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    node_ids: bool = False,
    fill_colors: Any = None,
    title: str | None = None,
) -> str | None:
    """Draw a tree as SVG, with no other program or library.

    A node shows its column or its prediction, and a bar of its class shares. A branch is as thick
    as its part of the rows. The picture reads on light and on dark pages.

    Parameters
    ----------
    model : estimator
        A fitted model.
    out_file : path or text file, optional
        Where to write. By default the text is returned.
    max_depth : int, optional
        The depth of the last nodes to draw, the root's being 0.
    feature_names, class_names, show_missing, max_levels
        As in `export_text`.
    event : label, optional
        A class whose rate every node shows, and is shaded by.
    X, y, sample_weight : optional
        Rows, such as a holdout, whose figures to show in place of the training rows'.
    node_ids : bool, default=False
        Whether to show each node's index in `tree_`, as `apply` and `leaf_table` give it.
    fill_colors : list, dict or str, optional
        A colour for each class, in order or by label; or one colour for a regressor or an `event`.
        "#rrggbb" needs no other library. Any other of matplotlib's colours needs matplotlib.
    title : str, optional
        A heading.

    Returns
    -------
    str or None
        The SVG, unless `out_file` is given.
    """
    check_options("export_svg", max_depth=max_depth)
    words = Wording(
        "export_svg", model, feature_names, class_names, show_missing, max_levels, style="card"
    )
    artist = Cards(words, Figures(words.model, X, y, sample_weight, event), node_ids, fill_colors)
    return deliver(_draw(words, artist, title, max_depth), out_file, "SVG")


def preview(model: Any) -> str:
    """Return the SVG of as much of the top of a model's tree as fits in a notebook's cell."""
    words = Wording("preview", model, max_levels=4, style="card")
    artist = Cards(words, Figures(words.model))
    return _draw(words, artist, None, depth_that_fits(words.tree), _PREVIEW_WIDTH)


def depth_that_fits(tree: Tree) -> int:
    """Return the greatest depth, at least 1, whose nodes fit across a screen."""
    n_ends = 1
    for depth, nodes in enumerate(tree.depth_slices[:_PREVIEW_DEPTH]):
        n_ends += int((tree.n_children[nodes] - 1).clip(0).sum())
        if n_ends > _PREVIEW_WIDTH:
            return max(depth, 1)
    return _PREVIEW_DEPTH


def _heading(title: str) -> tuple[str, int, int]:
    """Return the markup of a title on its panel, from the origin, and its width and height."""
    lines, step = wrapped(title, 80) or [""], _TITLE_SIZE + 5
    width = round(max(text_width(line, _TITLE_SIZE, bold=True) for line in lines)) + 20
    height = step * len(lines) + 8
    style = f'font-size="{_TITLE_SIZE}" font-weight="bold" text-anchor="start"'
    markup = f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>'
    for at, line in enumerate(lines, 1):
        markup += f'<text x="10" y="{step * at - 1}" {style}>{escape(line, False)}</text>'
    return markup, width, height


def _draw(
    words: Wording,
    artist: Cards,
    title: Any,
    max_depth: int | None,
    max_branches: int | None = None,
) -> str:
    cards, parents, depths = [], [], []
    for entry in outline(words, max_depth, max_branches):
        is_cut = bool(entry.branches) and entry.depth == max_depth
        n_hidden = 0 if max_branches is None else max(len(entry.branches) - max_branches, 0)
        cards.append(artist.card(entry, is_cut, n_hidden))
        parents.append(entry.parent)
        depths.append(entry.depth)
    centres, tree_width = tidy_layout(parents, [card.width for card in cards], GAP)
    legend, legend_width, legend_height = artist.legend(max(tree_width, 300))
    name = "Decision tree" if title is None else name_text(title, multiline=True)
    heading, heading_width, heading_height = ("", 0, 0) if title is None else _heading(name)
    width = round(max(tree_width, legend_width, heading_width)) + 2 * _MARGIN
    left = (width - tree_width) / 2

    labels = row_heights(depths, [card.label_height for card in cards])
    bodies = row_heights(depths, [card.height for card in cards])
    # The legend shares the root's row if it fits beside the root.
    is_beside = legend_width + GAP < centres[0] - cards[0].width / 2 and legend_height <= bodies[0]
    top = _MARGIN + (heading_height + 4 if heading else 0)
    first = top + (0 if is_beside or not legend else legend_height + GAP)
    steps = [label + body + BAND for label, body in zip(labels, bodies, strict=True)]
    starts = list(accumulate(steps, initial=first))
    height = starts[-1] - BAND + _MARGIN

    xs = [f"{centre + left:.1f}" for centre in centres]
    ys = [round(start + label) for start, label in zip(starts, labels, strict=False)]
    # Links bend only in the band between two rows, so they cross no card or label.
    bends = [[f"{end - BAND * part:.0f}" for part in (1, 0.35, 0.65, 0)] for end in starts]
    links, nodes = [], []
    for card, parent, depth, x in zip(cards, parents, depths, xs, strict=True):
        y = ys[depth]
        nodes.append(f'<g transform="translate({x} {y})">{card.markup}</g>\n')
        if depth:
            above, (start, leaving, arriving, end) = xs[parent], bends[depth]
            links.append(
                f'<path d="M{above} {ys[depth - 1] + 9}V{start}C{above} {leaving} {x} {arriving} '
                f'{x} {end}V{y}" stroke-width="{card.link_width}"/>\n'
            )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height:.0f}" '
        f'viewBox="0 0 {width} {height:.0f}" role="img" aria-label="{escape(name)}" '
        f"{TEXT_STYLE}>\n"
        f'<g fill="none" stroke="{LINE}">\n{"".join(links)}</g>\n'
        f'<g transform="translate({_MARGIN} {_MARGIN})">{heading}</g>\n'
        f'<g transform="translate({_MARGIN} {top})">{legend}</g>\n'
        f"<g>\n{''.join(nodes)}</g>\n</svg>\n"
    )
