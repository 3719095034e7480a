"""Describe one column at fit, and encode one column against a description."""

from collections.abc import Sequence

import numpy as np

from dtree._core.table.dictionary import spread_codes

from .arrays import parsed_cells
from .categories import family, family_of, kind_of, plain_values
from .cells import Cells
from .floats import may_merge, ordered_values, refuse_merges
from .limits import MAX_CATEGORIES, check_limit
from .lookup import Unseen, category_codes
from .messages import shown
from .schema import NUMBER, Column
from .text import PARSERS, plain_form

_READ_FROM_TEXT = {
    "decimal": Column("number", from_text=True),
    "date": Column("date", from_text=True),
    "datetime": Column("datetime", from_text=True),
    "zoned": Column("datetime", time_zone="UTC", from_text=True),
}


def describe_column(
    cells: Cells, as_category: bool = False, present: np.ndarray | None = None
) -> Column | None:
    """Return how a training column is to be encoded, or None if it has no values to go by.

    Parameters
    ----------
    cells : Cells
        The column. Text counts as categories here: see `describe_text`.
    as_category : bool
        Treat it as categories whatever it holds.
    present : ndarray of bool or None
        The rows that count.
    """
    if as_category or cells.declared or cells.kind == "text":
        found = _categories(cells.coded(), present)
        return Column("category", found, cells.time_zone, cells.ordered) if found else None
    if cells.is_blank():
        return None
    if may_merge(cells.values):
        refuse_merges(cells.values[cells.known() & cells.in_use(present)])
    return NUMBER if cells.kind == "number" else Column(cells.kind, (), cells.time_zone)


def describe_text(texts: Sequence[str], refuse_ambiguous: bool = True) -> Column | None:
    """Return the column of numbers or dates that distinct `texts` plainly are, if any."""
    form = plain_form(texts, refuse_ambiguous)
    return None if form is None else _READ_FROM_TEXT[form]


def encode_column(cells: Cells, column: Column, unseen: Unseen | None = None) -> np.ndarray:
    """Return the number that a tree tests for each row of `cells`.

    Parameters
    ----------
    cells : Cells
        The column as given.
    column : Column
        The column as trained.
    unseen : Unseen or None
        If given, it counts the categories that training did not have.
    """
    is_category = column.kind == "category"
    kind = kind_of(column.categories[0]) if column.kind == "category" else column.kind
    if cells.kind == "text" and kind in PARSERS:
        cells = parsed_cells(cells, kind)
    zoned = column.time_zone is not None
    trained = family_of(column.categories[0]) if is_category else family(kind, zoned)
    given = family(cells.kind, cells.time_zone is not None)
    if given != trained:
        if cells.is_blank():
            is_temporal = column.kind not in ("number", "boolean", "category")
            return np.full(cells.n_rows, np.nan, np.float64 if is_temporal else np.float32)
        example = f", such as {shown(column.categories[0])}" if is_category else ""
        raise TypeError(
            f"it holds {given}, but the model was trained on {trained}{example}. "
            f"Convert values such as {shown(cells.first_value())} to those."
        )
    if not is_category:
        return ordered_values(cells)
    cells = cells.coded()
    values = plain_values(cells)
    codes = category_codes(cells, values, column, unseen is not None and unseen.lenient)
    if unseen is not None:
        unseen.count(cells, values, codes)
    assert cells.indices is not None
    return spread_codes(codes, cells.indices)


def _categories(cells: Cells, present: np.ndarray | None) -> tuple[object, ...]:
    if present is not None and not cells.declared:
        cells = cells._replace(values=cells.values[cells.in_use(present)])
    check_limit(len(cells.values), MAX_CATEGORIES, "categories")
    values = plain_values(cells)
    categories = dict.fromkeys(values)
    if cells.kind == "number" and len(categories) < len(values):
        # Whole numbers stay exact, so only the others can have merged.
        refuse_merges(cells.values[[isinstance(value, float) for value in values]])
    return tuple(categories if cells.declared else sorted(categories))
