import numpy as np

from dtree._core.problem import Problem
from dtree._core.table.prepared import PreparedTable

class Batch:
    table: PreparedTable
    size: int
    n_indices: int
    row_array: np.ndarray
    label_array: np.ndarray | None
    target_array: np.ndarray | None
    weight_array: np.ndarray | None
    index_array: np.ndarray | None
    cell_array: np.ndarray | None
    def __init__(
        self,
        table: PreparedTable,
        rows: np.ndarray,
        labels: np.ndarray | None,
        targets: np.ndarray | None,
        weights: np.ndarray | None,
        branches: np.ndarray | None = None,
    ) -> None: ...
    def add_indices(self, n_indices: int) -> None: ...
    def reserve_indices(self, counts: np.ndarray) -> np.ndarray: ...
    def use_cells(self, cells: np.ndarray) -> None: ...
    def weigh_rows(self) -> None: ...
    def use_spare(self, spare: Batch) -> None: ...
    def successor(self, problem: Problem, size: int, in_place: bool) -> Batch: ...
