from typing import Any

import numpy as np

from dtree._core.table.matrix import Matrix

class Layout:
    bins: Any
    category_counts: np.ndarray
    indexed_columns: np.ndarray
    n_columns: int
    n_coded: int
    n_ordered: int
    n_indexed: int
    n_coded_bins: int
    n_bins: int
    has_categories: bool
    def __init__(
        self, category_counts: np.ndarray, bins: Any, indexed_columns: np.ndarray
    ) -> None: ...
    def bins_of(self, column: int) -> slice: ...

class PreparedTable:
    layout: Layout
    matrix: Matrix
    code_array: np.ndarray | None
    orders: np.ndarray | None
    def __init__(
        self,
        layout: Layout,
        matrix: Matrix,
        codes: np.ndarray | None,
        orders: np.ndarray | None = None,
    ) -> None: ...
