"""Answers for a stream, a batch at a time."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from dtree.data import Table
from dtree.data.features import BatchEncoder
from dtree.model import FittedModel
from dtree.stream.opening import select_for_model


def predict_in_batches(method: Callable[[Table], Any], X: Any, model: FittedModel) -> Any:
    """Return what a method gives for all rows: an array, or a list with one for each output."""
    selection = select_for_model(X, {}, model.schema, model.estimator_name, model.columns_read)
    encoder, answers = BatchEncoder(model.schema, selection.features), []
    with closing(selection.stream.batches(list(selection.features.values()))) as batches:
        for n_rows, columns in batches:
            answers.append(method(encoder.encode(n_rows, columns.__getitem__)))
    encoder.raise_doubts()
    if isinstance(answers[0], list):
        return list(map(np.concatenate, zip(*answers, strict=True)))
    return np.concatenate(answers)
