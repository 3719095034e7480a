"""A tree as one web page in which it can be folded, panned and zoomed."""

import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from dtree.export.describe.figures import Figures
from dtree.export.describe.names import printable
from dtree.export.describe.outline import outline
from dtree.export.describe.wording import MAX_LEVELS, Wording
from dtree.export.draw.cards import BAND, GAP, LINE, TEXT_STYLE, Cards
from dtree.export.draw.svg import depth_that_fits
from dtree.export.output import OutFile, deliver


def export_html(
    model: Any,
    out_file: OutFile = None,
    *,
    title: str | None = None,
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
) -> str | None:
    """Write a whole tree as one offline page, which opens at its top.

    Click a node to fold or unfold it, drag to pan, and scroll to zoom.

    Parameters
    ----------
    model : estimator
        A fitted model.
    out_file : path or text file, optional
        Where to write. By default the text is returned.
    title : str, optional
        The page's title; by default, the model's class.
    feature_names, class_names, show_missing, max_levels
        As in `export_text`.
    event, X, y, sample_weight, node_ids, fill_colors
        As in `export_svg`.

    Returns
    -------
    str or None
        The HTML, unless `out_file` is given.
    """
    words = Wording(
        "export_html", model, feature_names, class_names, show_missing, max_levels, style="card"
    )
    artist = Cards(words, Figures(words.model, X, y, sample_weight, event), node_ids, fill_colors)
    nodes = [(entry.parent, *artist.card(entry)) for entry in outline(words)]
    data = {"nodes": nodes, "openDepth": depth_that_fits(words.tree), "gap": GAP, "band": BAND}
    legend, width, height = artist.legend(420)
    assets = files(__package__)
    page = Template(assets.joinpath("viewer.html").read_text("utf-8")).substitute(
        title=escape(printable(words.model.estimator_name if title is None else str(title))),
        summary=f"{words.tree.n_leaves:,} leaves, depth {words.tree.max_depth:,}",
        legend=f'<svg width="{width:.0f}" height="{height}" {TEXT_STYLE}>{legend}</svg>',
        text_style=TEXT_STYLE,
        line=LINE,
        # Users' text is escaped in the markup already, so only our own tags could end the script.
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("</", "<\\/"),
        script=assets.joinpath("viewer.js").read_text("utf-8"),
    )
    return deliver(page, out_file, "HTML")
