"""One column of any library to cells."""

from typing import Any, Literal

import numpy as np

from .arrays import array_cells
from .cells import Cells
from .libraries.arrow import arrow_cells
from .libraries.pandas import pandas_cells
from .libraries.polars import polars_cells
from .libraries.shared import FEW_ROWS, objects
from .schema import Kind

Library = Literal["pandas", "polars", "pyarrow"]

_LIBRARIES: dict[str, Library] = {"pandas": "pandas", "polars": "polars", "pyarrow": "pyarrow"}


def library_of(data: object) -> Library | None:
    """Return "pandas", "polars" or "pyarrow" if `data` is of one of its classes or a subclass."""
    for cls in type(data).__mro__:
        if library := _LIBRARIES.get(cls.__module__.partition(".")[0]):
            return library
    return None


def column_cells(column: Any, trained_kind: Kind | None = None) -> Cells:
    """Read a 1-D array or a column of any of the three libraries. Cells are returned as they are.

    Given the kind that the column had in training, a categorical's order and unused categories may
    be left out, so that a few rows cost little however many categories their dtype declares.
    """
    if isinstance(column, np.ndarray):
        return array_cells(column)
    if type(column) is Cells:
        return column
    library = library_of(column)
    if library == "polars" and trained_kind == "category" and len(column) <= FEW_ROWS:
        # Even asking for the dtype of an Enum reads all its categories.
        values = objects(column.to_list())
        if set(map(type, values)) <= {str, type(None)}:
            return array_cells(values)
    read = {"pandas": pandas_cells, "polars": polars_cells}.get(library or "", arrow_cells)
    return read(column, trained_kind is None)
