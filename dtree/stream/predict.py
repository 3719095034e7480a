"""Answers for a stream, a batch at a time."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from dtree.data import Schema, Table
from dtree.data.features import BatchEncoder
from dtree.stream.opening import trained_positions
from dtree.stream.sources import open_stream


def predict_in_batches(
    method: Callable[[Table], Any], X: Any, schema: Schema, owner: str, tested: Sequence[int]
) -> Any:
    """Return what a method gives for all rows: an array, or a list with one for each output."""
    stream = open_stream(X)
    position_of = trained_positions(stream, range(len(stream.labels)), schema, owner, tested)
    encoder, answers = BatchEncoder(schema, position_of), []
    with closing(stream.batches(list(position_of.values()))) as batches:
        for n_rows, columns in batches:
            answers.append(method(encoder.encode(n_rows, columns.__getitem__)))
    encoder.raise_doubts()
    if isinstance(answers[0], list):
        return list(map(np.concatenate, zip(*answers, strict=True)))
    return np.concatenate(answers)
