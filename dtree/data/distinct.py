"""Dictionary encoding of 1-D arrays, without sorting all the rows where that can be avoided.

Each function returns the distinct values, in no promised order, and each row's index among them.
"""

import sys

import numpy as np

_SAMPLE_SIZE = 1024
_FEW_VALUES = 32
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


def encode_array(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Encode an array of any dtype that holds neither NaN nor NaT."""
    kind = values.dtype.kind
    if kind == "O":
        return encode_objects(values)
    if kind in "biu" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= 4 * len(values) + 1024 and high < 2**63:
            return _encode_by_counting(values, low, high)
    distinct = np.unique(values[:: len(values) // _SAMPLE_SIZE + 1])
    if len(values) < _SAMPLE_SIZE:
        return distinct, distinct.searchsorted(values)
    if len(distinct) <= _FEW_VALUES:
        return _encode_by_search(values, distinct)
    return _encode_many(values)


def encode_objects(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Encode hashable objects. A missing value is either a distinct value or has the index -1."""
    # pandas hashes three times as fast as a dict, but importing it would cost more than it saves.
    pandas = sys.modules.get("pandas")
    if pandas is None or len(values) < _SAMPLE_SIZE:
        objects = values.tolist()
        index_of = {value: index for index, value in enumerate(dict.fromkeys(objects))}
        indices = np.fromiter(map(index_of.__getitem__, objects), np.intp, len(objects))
        return np.fromiter(index_of, object, len(index_of)), indices
    # A None at the end keeps pandas 2 off its C-string table, which ends a string at a NUL.
    indices, distinct = pandas.factorize(np.append(values, np.array([None])))
    return distinct, indices[:-1]


def share_objects(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Group the rows that hold the very same object, or return None if few do.

    Parsers and unpicklers make one object for each repeated value, and its address is far quicker
    to hash than its text. Equal objects may remain among the values returned.
    """
    if len(values) < 4 * _SAMPLE_SIZE:
        return None
    values = np.ascontiguousarray(values)
    addresses = np.frombuffer(values, np.uintp)
    sample = np.sort(addresses[:: len(values) // (2 * _SAMPLE_SIZE)])
    n_sampled = np.count_nonzero(sample[1:] != sample[:-1]) + 1
    if n_sampled > 0.97 * len(sample):
        return None
    bits = min((128 * int(n_sampled)).bit_length(), 18)
    slots = np.multiply(addresses, _GOLDEN_RATIO, dtype=np.uint64)
    slots >>= np.uint64(64 - bits)
    slots = slots.view(np.int64)
    row_in_slot = np.full(1 << bits, -1, np.int32)
    row_in_slot[slots] = np.arange(len(values), dtype=np.int32)
    occupied = np.flatnonzero(row_in_slot >= 0)
    rows = row_in_slot[occupied]
    index_of_slot = np.empty(1 << bits, np.intp)
    index_of_slot[occupied] = np.arange(len(occupied))
    indices = index_of_slot.take(slots)
    # A row that lost its slot to another object stands for itself.
    evicted = np.flatnonzero(addresses[rows].take(indices) != addresses)
    indices[evicted] = np.arange(len(rows), len(rows) + len(evicted))
    return values[np.concatenate([rows, evicted])], indices


def _encode_by_counting(values: np.ndarray, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype.kind == "b":
        offsets = values.view(np.uint8) if low == 0 else np.zeros(len(values), np.uint8)
    elif low == 0 and values.dtype.kind == "i":
        offsets = values
    else:
        offsets = values.astype(np.intp)
        offsets -= low
    if high - low < 2:
        return np.array([low, high][: high - low + 1], values.dtype), offsets
    occupied = np.bincount(offsets).nonzero()[0]
    distinct = (occupied + low).astype(values.dtype)
    if len(occupied) > high - low:
        return distinct, offsets
    index_of = np.empty(high - low + 1, np.intp)
    index_of[occupied] = np.arange(len(occupied))
    return distinct, index_of.take(offsets)


def _encode_by_search(values: np.ndarray, common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    indices = common[:-1].searchsorted(values)
    rare = np.flatnonzero(common.take(indices) != values)
    if not len(rare):
        return common, indices
    others, other_indices = _encode_many(values[rare])
    indices[rare] = other_indices + len(common)
    return np.concatenate([common, others]), indices


def _encode_many(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype.kind in "US":
        distinct, indices = encode_objects(values.astype(object))
        return distinct.astype(values.dtype), indices
    return np.unique(values, return_inverse=True)
