"""polars columns to cells."""

import sys
from itertools import pairwise
from typing import Any

import numpy as np

from dtree._core.table.dictionary import group_strings
from dtree.data.arrays import array_cells, text_cells
from dtree.data.cells import Cells, blank_cells, zone_name
from dtree.data.distinct import encode_array
from dtree.data.libraries.shared import FEW_ROWS, among_missing, fits_float64, objects
from dtree.data.messages import unusable


def polars_cells(column: Any, all_declared: bool) -> Cells:
    """Read a series. Without `all_declared`, unused categories may be left out."""
    pl = sys.modules["polars"]
    dtype = column.dtype
    base = dtype.base_type()
    if dtype.is_float():
        return array_cells(column.to_numpy())
    if column.name.startswith("^"):  # a series' methods would read such a name as a pattern
        column = column.alias("")
    n_nulls = column.null_count()
    if base is pl.Enum and all_declared:
        cells = text_cells(dtype.categories.to_list(), _polars_codes(column), declared=True)
        return cells._replace(ordered=True)
    if n_nulls == len(column):
        return blank_cells(len(column))
    if base in (pl.String, pl.Categorical, pl.Enum):
        return _polars_text(column)._replace(is_categorical=base is not pl.String)
    if base is pl.Decimal or (dtype.is_integer() and base.__name__.endswith("128")):
        # A decimal's text is parsed to the nearest float, which a direct cast can miss.
        exact = column.cast(pl.String) if base is pl.Decimal else column
        floats = exact.cast(pl.Float64).to_numpy()
        if fits_float64(floats, getattr(dtype, "scale", 0), lambda: _most_digits(exact)):
            return array_cells(floats)
    elif dtype.is_integer() or base is pl.Boolean:
        if not n_nulls:
            return array_cells(column.to_numpy())
        filled = column.fill_null(strategy="zero")
        return array_cells(filled.to_numpy(), column.is_null().to_numpy())
    elif base is pl.Time:
        return Cells("time", column.to_physical().cast(pl.Duration("ns")).to_numpy())
    elif dtype.is_temporal():
        zone = zone_name(getattr(dtype, "time_zone", None))
        return array_cells(column.to_numpy())._replace(time_zone=zone)
    elif dtype.is_nested():
        raise unusable(f"dtype {dtype}")
    return array_cells(objects(column.to_list()))


def _most_digits(texts: Any) -> int:
    return texts.str.replace(".", "", literal=True).str.strip_chars("-0").str.len_bytes().max()


def _polars_text(column: Any) -> Cells:
    pl = sys.modules["polars"]
    if len(column) <= FEW_ROWS:
        return array_cells(objects(column.to_list()))
    if column.dtype != pl.String:
        # A Categorical shares its categories with other columns, so only those in use are taken.
        codes, indices = encode_array(_polars_codes(column))
        rows = np.empty(len(codes), np.intp)
        rows[indices] = np.arange(len(indices))
        return array_cells(objects(column.gather(rows).to_list())).select(indices)
    known = column.drop_nulls()
    offsets = np.zeros(len(known) + 1, np.int64)
    np.cumsum(known.str.len_bytes().to_numpy(), dtype=np.int64, out=offsets[1:])
    # One polars string holds under 4 GB, so the text is joined a part at a time.
    cuts = np.unique(np.r_[0, offsets.searchsorted(np.arange(0, offsets[-1], 2**30)), len(known)])
    parts = (known[a:b].str.join("").cast(pl.Binary).item() for a, b in pairwise(cuts.tolist()))
    first_rows, indices = group_strings(offsets, np.frombuffer(b"".join(parts), np.uint8))
    if len(known) < len(column):
        indices = among_missing(indices, column.is_not_null().to_numpy())
    return text_cells(known.gather(first_rows).to_list(), indices)


def _polars_codes(column: Any) -> np.ndarray:
    codes = column.to_physical()
    if codes.null_count():
        codes = codes.cast(sys.modules["polars"].Int32).fill_null(-1)
    return codes.to_numpy()
