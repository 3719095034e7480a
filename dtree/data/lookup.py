"""Match values with training categories, and tell new categories from old ones respelt."""

import datetime as dt
from itertools import repeat
from typing import Any

import numpy as np

from .cells import Cells
from .messages import shown
from .schema import Column
from .spelling import interval_key, spelling_key

# This many values of which none is known are more likely a wrong column than new categories.
SIZEABLE_BATCH = 20


def category_codes(cells: Cells, values: list[Any], column: Column, lenient: bool) -> np.ndarray:
    """Return the float32 index of each of the plain `values` of `cells`, or NaN if it is unseen."""
    if len(values) == len(column.categories) and tuple(values) == column.categories:
        return np.arange(len(values), dtype=np.float32)
    wanted = type(column.categories[0])
    if values and wanted is dt.datetime and type(values[0]) is dt.date:
        values = [dt.datetime.combine(day, dt.time()) for day in values]
    elif values and wanted is dt.date and type(values[0]) is dt.datetime:
        values = [at.date() if at.time() == dt.time() else None for at in values]
    codes = np.fromiter(map(column.index_of.get, values, repeat(np.nan)), np.float32, len(values))
    unseen = np.isnan(codes).nonzero()[0].tolist()
    if unseen and cells.values.dtype.kind == "f":
        _refuse_rounded([values[index] for index in unseen], column.categories)
    if unseen and wanted is str and not lenient and (intervals := column.index_of_interval):
        codes[unseen] = [intervals.get(interval_key(values[index]), np.nan) for index in unseen]
    return codes


class Unseen:
    """Counts the values of a column that are no training category, over any number of batches."""

    def __init__(self, column: Column, lenient: bool = False) -> None:
        self._column, self.lenient = column, lenient
        self._n_values = self._n_unseen = 0
        self._example: Any = None
        self._respelt: dict[str, int] = {}
        self._uncounted: np.ndarray | None = None

    def count(self, cells: Cells, values: list[Any], codes: np.ndarray) -> None:
        """Add some rows, given the plain `values` of their coded `cells` and the codes of those."""
        assert cells.indices is not None
        self._count_values()
        self._uncounted, is_unseen = cells.indices, np.isnan(codes)
        if not is_unseen.any():
            return
        counts = np.bincount(np.add(cells.indices, 1, dtype=np.intp), minlength=len(codes) + 1)[1:]
        unseen = np.flatnonzero(is_unseen & (counts > 0)).tolist()
        if unseen and not self._n_unseen:
            self._example = values[unseen[0]]
        self._n_unseen += counts[unseen].sum()
        for at in unseen if cells.kind == "text" else ():
            if spelling_key(values[at]) in self._column.by_spelling:
                self._respelt[values[at]] = self._respelt.get(values[at], 0) + counts[at]

    def _count_values(self) -> int:
        # This is put off, since one batch without unseen values never needs it.
        if self._uncounted is not None:
            self._n_values += int(np.count_nonzero(self._uncounted >= 0))
            self._uncounted = None
        return self._n_values

    def doubt(self) -> str | None:
        """Return a reason to warn of the unseen values, or raise if most rows are respelt."""
        if not self._n_unseen:
            return None
        n_values, column = self._count_values(), self._column
        if self._respelt:
            commonest = max(self._respelt, key=self._respelt.__getitem__)
            original = column.by_spelling[spelling_key(commonest)]
            new, old = shown(commonest), shown(original)
            if spelling_key(new) == spelling_key(old) and not (new + old).isascii():
                new, old = f"{new} ({commonest!a})", f"{old} ({original!a})"
            what = f"spelt otherwise than in training, such as {new} for {old}"
            if 2 * sum(self._respelt.values()) > n_values and not self.lenient:
                raise ValueError(f"most of its values are {what}. Spell them as in training.")
            return (
                f"some of its values are {what}, and count as unknown. Spell them as in training."
            )
        if n_values >= SIZEABLE_BATCH and self._n_unseen == n_values:
            return (
                f"none of its values was seen in training. It has {shown(self._example)}, "
                f"where training had {shown(column.categories[0])}."
            )
        return None


def _refuse_rounded(unseen: list[Any], categories: tuple[Any, ...]) -> None:
    """Raise ValueError if an unseen fraction is a category that changed its precision."""
    given, known = (np.array([x for x in xs if type(x) is float]) for xs in (unseen, categories))
    for exact, other in (given, known), (known, given):
        with np.errstate(over="ignore"):
            rounded = exact.astype(np.float32).astype(np.float64)
        if len(twins := exact[np.isfinite(rounded) & np.isin(rounded, other)]):
            raise ValueError(
                f"the category {twins[0]} is float32 on one side of fit and float64 on the other, "
                "so it does not match. Use the dtype that the column had in fit."
            )
