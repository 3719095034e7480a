"""Sample weights and class weights."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .messages import READ_ERRORS
from .schema import Classes
from .targets import finite_numbers, label_values, plain_list, read_columns


def read_weights(
    sample_weight: Any, n_rows: int | None = None, is_part: bool = False
) -> np.ndarray | None:
    """Return the weights as contiguous float64, perhaps the caller's own array, or None.

    A single number is every row's weight, and needs `n_rows`. If the rows are only part of the
    data, they may all weigh 0.
    """
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real) or getattr(sample_weight, "ndim", None) == 0:
        if n_rows is None:
            raise ValueError("sample_weight must have one number for each row.")
        sample_weight = np.full(n_rows, sample_weight)
    columns = read_columns(sample_weight, n_rows, "sample_weight", finite_numbers)
    if len(columns) != 1:
        raise ValueError(f"sample_weight must be 1-D, but it has {len(columns)} columns.")
    weights = np.ascontiguousarray(columns[0], np.float64)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {(weights < 0).argmax()}.")
    return weights if is_part else _check_total(weights, "sample_weight")


def weigh_classes(
    class_weight: Any, classes: Sequence[Classes], codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """Return `weights` times the weight of each row's classes.

    Parameters
    ----------
    class_weight : None, "balanced", dict, or list with a dict for each output
        "balanced" gives every class the same total weight, `weights` included.
    classes : sequence of Classes
        The classes of each output.
    codes : ndarray of shape (n_rows, n_outputs)
        Class codes. An unknown label, -1, has a class weight of 1.
    weights : ndarray or None
        Sample weights, which are not changed.
    """
    if class_weight is None:
        return weights
    factors = class_factors(class_weight, classes, count_classes(classes, codes, weights))
    return _check_total(times_factors(factors, codes, weights), "class_weight times sample_weight")


def count_classes(
    classes: Sequence[Classes], codes: np.ndarray, weights: np.ndarray | None
) -> list[np.ndarray]:
    """Return, for each output, the total sample weight of each class."""
    return [
        np.bincount(column + 1, weights, len(known.labels) + 1)[1:]
        for column, known in zip(codes.T, classes, strict=True)
    ]


def class_factors(
    class_weight: Any, classes: Sequence[Classes], counts: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return, for each output, the weight of each class."""
    settings = settings_per_output(class_weight, len(classes))
    return [
        _listed(setting, known) if isinstance(setting, Mapping) else _balanced(own)
        for setting, known, own in zip(settings, classes, counts, strict=True)
    ]


def times_factors(
    factors: Sequence[np.ndarray], codes: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return the weights times the factors of each row's classes."""
    result = np.ones(len(codes)) if weights is None else weights.copy()
    for own, column in zip(factors, codes.T, strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            result *= np.append(own, 1.0).take(column)
    return result


def _check_total(weights: np.ndarray, what: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise ValueError(f"{what} is zero in every row.")
    if not math.isfinite(total):
        raise ValueError(f"{what} adds up to more than float64 holds. Scale the weights down.")
    return weights


def settings_per_output(class_weight: Any, n_outputs: int) -> list[Any]:
    """Return "balanced" or a dict for each output, refusing any other form."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return [class_weight] * n_outputs
    settings = [class_weight] if isinstance(class_weight, Mapping) else class_weight
    if not isinstance(settings, list) or not all(isinstance(item, Mapping) for item in settings):
        raise ValueError(
            'class_weight must be None, "balanced", a dict or a list of dicts, '
            f"not {class_weight!r}."
        )
    if len(settings) != n_outputs:
        raise ValueError(
            "For multi-output, class_weight should be a list of dicts: the number of elements in "
            f"class_weight should match number of outputs, {n_outputs}, but is {len(settings)}."
        )
    return settings


def _balanced(totals: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return totals.sum() / np.where(totals > 0, np.count_nonzero(totals) * totals, 1)


def as_label(key: Any) -> Any:
    """Return a key of `class_weight` in the plain form that `label_values` gives."""
    if type(key) in (str, int):
        return key
    try:
        value = plain_list(np.fromiter([key], object, 1))[0]
    except (*READ_ERRORS, IndexError):
        return key
    # Labels do not keep their zone.
    return value.replace(tzinfo=None) if getattr(value, "tzinfo", None) else value


def _listed(weight_of: Mapping[Any, Any], classes: Classes) -> np.ndarray:
    for label, weight in weight_of.items():
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
            raise ValueError(
                f"class_weight for {label!r} must be a finite number of at least 0, not {weight!r}."
            )
    labels = label_values(classes)
    weight_of = {as_label(key): weight for key, weight in weight_of.items()}
    unlisted = [label for label in labels if label not in weight_of]
    # A fold may lack a listed class, but a stray key beside an unlisted class is a misspelling.
    if unlisted and len(labels) - len(unlisted) != len(weight_of):
        strays = [key for key in weight_of if key not in labels]
        raise ValueError(
            f"The classes, {unlisted[:5]}, are not in class_weight, which has {strays[:5]}."
        )
    return np.array([weight_of.get(label, 1.0) for label in labels], np.float64)
