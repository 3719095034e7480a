"""Errors and warnings about input."""

import sys
import warnings
from types import FrameType

# What reading a bad value may raise. Decimals and huge numbers give the last.
READ_ERRORS = (TypeError, ValueError, ArithmeticError)
_OWN_MODULES = "dtree.", "contextlib"
COMPLEX = "Complex data not supported."


def unusable(what: object) -> TypeError:
    """Return the error for a type that no tree can test."""
    return TypeError(
        f"{what} cannot be used. Each value of the argument must be a string, a number, "
        "a boolean, a date, a time or a duration."
    )


def blame(subject: str, error: Exception) -> Exception:
    """Return `error` with the column or argument that caused it in front."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{subject}: {error}")


def column_subject(labels: tuple[object, ...] | None, index: int) -> str:
    """Return how a message names a column of X."""
    return f"Column {index if labels is None else shown(labels[index], 200)} of X"


def blame_column(labels: tuple[object, ...] | None, index: int, error: Exception) -> Exception:
    """Return `error` with the column of X that caused it in front."""
    return blame(column_subject(labels, index), error)


def shown(value: object, width: int = 80) -> str:
    """Return a value as a message quotes it."""
    text = repr(value) if isinstance(value, str | bytes) else str(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def warn(message: str) -> None:
    """Issue a UserWarning from the line that called the library."""
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, stacklevel=depth)
