"""The cells of a column's batches, joined into the cells that the whole column has.

Nothing is decided about a column here. The joined cells go to the same code as those of a frame in
memory, so the result cannot depend on how the rows fall into batches.
"""

from collections import defaultdict
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from dtree.data.categories import merge_orders
from dtree.data.cells import Cells, blank_cells
from dtree.data.libraries.shared import SAFE_DIGITS, objects
from dtree.stream.spool import Extent, Spool


class _Piece(NamedTuple):
    """One batch: its values or, if it is coded, its indices, and its mask as packed bits."""

    rows: slice
    values: Extent | np.ndarray
    mask: np.ndarray | None
    is_blank: bool


class SpooledColumn:
    """Writes each batch's cells to a spool. Only distinct texts and objects stay in memory."""

    def __init__(self, spool: Spool, keeps_order: bool) -> None:
        self._spool, self._keeps_order, self._n_rows = spool, keeps_order, 0
        self._pieces: list[_Piece] = []
        self._form: Cells | None = None  # of the batches that have a value, without their rows
        self._orders: dict[tuple[Any, ...], None] = {}
        self.index_of: dict[Any, int] = defaultdict(count().__next__)

    def append(self, cells: Cells) -> None:
        """Add the next rows."""
        if is_coded := cells.declared or cells.kind == "text":
            cells = cells.coded()
            values, mask, is_blank = self._indices(cells), None, not len(cells.values)
        elif cells.indices is not None:
            values, mask = cells.values.take(cells.indices), ~cells.per_row(cells.known(), False)
            is_blank = bool(mask.all())
        else:
            values, mask, is_blank = cells.values, cells.mask, cells.is_blank()
        if not is_blank:
            self._widen_form(cells, is_coded)
        rows = slice(self._n_rows, self._n_rows + len(values))
        stored = values if values.dtype == object else self._spool.append(values)
        bits = None if mask is None else np.packbits(mask)
        self._pieces.append(_Piece(rows, stored, bits, is_blank))
        self._n_rows = rows.stop

    def _indices(self, cells: Cells) -> np.ndarray:
        """Return each row's index among the values of all batches, by first appearance."""
        values = cells.values.tolist()
        if cells.ordered and self._keeps_order:
            self._orders[tuple(values)] = None
        indices = np.fromiter(map(self.index_of.__getitem__, values), np.int32, len(values))
        return cells.per_row(indices, -1)

    def _widen_form(self, cells: Cells, is_coded: bool) -> None:
        form, dtype = self._form, cells.values.dtype
        if form is not None:
            is_alike = dtype == form.values.dtype
            if (form.kind, form.time_zone) != (cells.kind, cells.time_zone) or not (
                is_alike or cells.kind == "number"
            ):
                raise TypeError("it has mixed types. Convert it to one type.")
            # Decimals come as floats, except from a batch in which one has too many digits.
            dtype = dtype if is_alike else np.dtype(object)
        indices = np.empty(0, np.int32) if is_coded else None
        self._form = cells._replace(values=np.empty(0, dtype), mask=None, indices=indices)

    def cells(self) -> Cells:
        """Return the cells of all rows, mapped from the spool if they lie there in one piece."""
        if (form := self._form) is None:
            return blank_cells(self._n_rows)
        if form.indices is None:
            values, mask = self._joined(form.values.dtype, 0)
            return form._replace(values=values, mask=mask)
        indices, distinct = self._joined(form.indices.dtype, -1)[0], list(self.index_of)
        if len(self._orders) > 1:
            distinct = list(merge_orders(list(self._orders), ordered=True))
            ranks = np.argsort([self.index_of[value] for value in distinct]).astype(np.int32)
            indices = np.append(ranks, np.int32(-1))[indices]
        if form.kind == "number" and form.values.dtype == object:
            distinct = list(map(_as_decimal, distinct))
        values = objects(distinct).astype(form.values.dtype, copy=False)
        return form._replace(values=values, indices=indices)

    def _joined(self, dtype: np.dtype, filler: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the pieces end to end, and their mask."""
        mask = np.zeros(self._n_rows, bool)
        for rows, _, bits, is_blank in self._pieces:
            if is_blank:
                mask[rows] = True
            elif bits is not None:
                mask[rows] = np.unpackbits(bits, count=rows.stop - rows.start)
        if (extent := self._whole_extent(dtype)) is not None:
            return self._spool.view(extent), mask if mask.any() else None
        joined = np.full(self._n_rows, filler, dtype)
        for rows, stored, _, is_blank in self._pieces:
            if not is_blank:
                values = self._spool.view(stored) if isinstance(stored, Extent) else stored
                if dtype.kind == "O":
                    mask[rows] |= values != values
                    values = objects(
                        list(map(_as_decimal, np.where(mask[rows], 0, values).tolist()))
                    )
                joined[rows] = values
        return joined, mask if mask.any() else None

    def _whole_extent(self, dtype: np.dtype) -> Extent | None:
        extents = [piece.values for piece in self._pieces if isinstance(piece.values, Extent)]
        if len(extents) < len(self._pieces) or {own.dtype for own in extents} != {dtype}:
            return None
        whole = Extent(extents[0].start, self._n_rows, dtype)
        return whole if whole.stop == extents[-1].stop else None


def _as_decimal(number: Any) -> Any:
    """Undo the conversion of a decimal to a float, so that it equals itself in other batches."""
    if not isinstance(number, float):
        return number
    short = Decimal(f"{number:.{SAFE_DIGITS}g}")
    return short if abs(short) < 10**SAFE_DIGITS and float(short) == number else Decimal(number)
