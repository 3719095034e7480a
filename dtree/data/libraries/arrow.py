"""pyarrow columns to cells."""

import sys
from typing import Any

import numpy as np

from dtree._core.table.dictionary import group_strings
from dtree.data.arrays import array_cells, text_cells
from dtree.data.categories import merge_orders
from dtree.data.cells import Cells, blank_cells, zone_name
from dtree.data.libraries.shared import FEW_ROWS, among_missing, fits_float64, objects, used_codes
from dtree.data.messages import unusable

_MOST_DAYS = 10**8  # int64 holds this many days as microseconds


def arrow_cells(column: Any, all_declared: bool = True) -> Cells:
    """Read a plain or chunked array. Without `all_declared`, unused categories may be left out."""
    pa = sys.modules["pyarrow"]
    types, dtype = pa.types, column.type
    if types.is_floating(dtype) or (types.is_integer(dtype) and not column.null_count):
        return array_cells(_arrow_numpy(column))
    if types.is_dictionary(dtype):
        dictionary, indices = _arrow_dictionary(column, dtype.ordered and all_declared)
        if not all_declared and len(indices) < len(dictionary):
            used, indices = used_codes(indices)
            dictionary = dictionary.take(used)
        cells = arrow_cells(dictionary).select(indices, declared=True)
        return cells._replace(ordered=dtype.ordered)
    if getattr(dtype, "extension_name", None) in ("pandas.interval", "pandas.period"):
        values = dtype.to_pandas_dtype().__from_arrow__(column)
        return array_cells(objects(list(map(str, values))), np.asarray(values.isna()))
    if column.null_count == len(column):
        return blank_cells(len(column))
    if types.is_string(dtype) or types.is_large_string(dtype) or dtype == "string_view":
        if len(column) > FEW_ROWS:
            return _arrow_text(column)
    elif types.is_integer(dtype) or types.is_boolean(dtype):
        if not column.null_count:
            return array_cells(_arrow_numpy(column))
        filled = column.fill_null(False if types.is_boolean(dtype) else 0)
        return array_cells(_arrow_numpy(filled), _arrow_numpy(column.is_null()))
    elif types.is_decimal(dtype):
        texts = column.cast(pa.string())
        floats = _arrow_numpy(texts.cast(pa.float64()))
        if fits_float64(floats, dtype.scale, lambda: _most_digits(texts)):
            return array_cells(floats)
    elif types.is_time(dtype):
        ticks = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
        return Cells("time", _arrow_numpy(ticks))
    elif types.is_date(dtype):
        return Cells("date", _arrow_numpy(column).astype("M8[D]", copy=False))
    elif types.is_timestamp(dtype) or types.is_duration(dtype):
        zone = zone_name(getattr(dtype, "tz", None))
        return array_cells(_arrow_numpy(column))._replace(time_zone=zone)
    elif types.is_interval(dtype):
        return _arrow_durations(column)
    elif types.is_nested(dtype) and not types.is_run_end_encoded(dtype):
        raise unusable(f"dtype {dtype}")
    return array_cells(objects(column.to_pylist()))


def _most_digits(texts: Any) -> int:
    import pyarrow.compute as pc

    digits = pc.ascii_trim(pc.replace_substring(texts, ".", ""), "-0")
    return pc.max(pc.binary_length(digits)).as_py()


def _arrow_durations(column: Any) -> Cells:
    """Read intervals of months, days and nanoseconds, as DuckDB gives a difference of times."""
    column = column.combine_chunks() if hasattr(column, "chunks") else column
    is_null = _arrow_numpy(column.is_null())
    records = np.frombuffer(column.buffers()[1], "i4, i4, i8", len(column), 16 * column.offset)
    months, days, nanoseconds = (np.where(is_null, 0, records[f"f{at}"]) for at in range(3))
    if months.any():
        raise ValueError("an interval of months or years has no fixed length. Convert it to days.")
    if (nanoseconds % 1000).any() or (np.abs(days, dtype=np.int64) > _MOST_DAYS).any():
        raise ValueError("its intervals must be whole microseconds, and under 270,000 years.")
    return array_cells(days.astype("m8[D]") + (nanoseconds // 1000).astype("m8[us]"), is_null)


def _arrow_text(column: Any) -> Cells:
    if column.type == "string_view":  # it has no offsets, and pyarrow 17 cannot cast it
        dictionary, indices = _arrow_dictionary(column.dictionary_encode())
        return text_cells(dictionary.to_pylist(), indices)
    column = column.cast("large_string")
    if hasattr(column, "chunks"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    known = column.drop_null() if column.null_count else column
    _, offsets, data = known.buffers()
    starts = np.frombuffer(offsets, np.int64, len(known) + 1, 8 * known.offset)
    first_rows, indices = group_strings(starts, np.frombuffer(data or b"", np.uint8))
    if column.null_count:
        indices = among_missing(indices, _arrow_numpy(column.is_valid()))
    return text_cells(known.take(first_rows).to_pylist(), indices)


def _arrow_numpy(column: Any) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


def _without_null_category(chunk: Any) -> Any:
    """Move a dictionary's nulls to its indices, since pyarrow cannot unite such dictionaries."""
    if not chunk.dictionary.null_count:
        return chunk
    pa, is_known = sys.modules["pyarrow"], _arrow_numpy(chunk.dictionary.is_valid())
    places = pa.array((is_known.cumsum() - 1).clip(0), chunk.type.index_type, mask=~is_known)
    return pa.DictionaryArray.from_arrays(
        places.take(chunk.indices), chunk.dictionary.drop_null(), ordered=chunk.type.ordered
    )


def _arrow_dictionary(column: Any, keep_order: bool = False) -> tuple[Any, np.ndarray]:
    """Return one dictionary for all chunks, and each row's index in it."""
    pa = sys.modules["pyarrow"]
    if hasattr(column, "chunks") and column.num_chunks == 1:
        column = column.chunk(0)
    elif hasattr(column, "chunks"):
        # A cast loses the dictionary of a chunk without rows for some index types, so none counts.
        chunks = [_without_null_category(chunk) for chunk in column.chunks if len(chunk)]
        # Together the chunks may have more categories than their own index type can count.
        wide = pa.dictionary(pa.int32(), column.type.value_type)
        column = pa.chunked_array(chunks, column.type).cast(wide).combine_chunks()
        if keep_order and any(chunk.dictionary != column.dictionary for chunk in chunks):
            orders = [chunk.dictionary.to_pylist() for chunk in chunks]
            order = merge_orders(orders, ordered=True)
            rank_of = {value: rank for rank, value in enumerate(order)}
            ranks = pa.array(map(rank_of.get, column.dictionary.to_pylist()), pa.int32())
            dictionary = pa.array(order, column.type.value_type)
            column = pa.DictionaryArray.from_arrays(ranks.take(column.indices), dictionary)
    indices = column.indices
    if indices.null_count or indices.type == "uint64":
        indices = indices.cast("int64").fill_null(-1)
    return column.dictionary, _arrow_numpy(indices)
