import numpy as np

from dtree._core.batch import Batch, Task

class Splitter:
    def __init__(self, task: Task) -> None: ...
    def best_splits(
        self,
        batch: Batch,
        nodes: np.ndarray,
        out: np.ndarray,
        start: int,
        stop: int,
        first_column: int,
        stop_column: int,
    ) -> None: ...
    def column_splits(
        self,
        batch: Batch,
        nodes: np.ndarray,
        out: np.ndarray,
        start: int,
        stop: int,
        first_column: int,
        stop_column: int,
    ) -> None: ...
    def sum_bins(self, batch: Batch, nodes: np.ndarray, start: int, stop: int) -> None: ...
    def cut_projections(
        self,
        batch: Batch,
        nodes: np.ndarray,
        splits_array: np.ndarray,
        terms: tuple[np.ndarray, ...] | None,
        start: int,
        stop: int,
    ) -> None: ...
    def list_levels(
        self,
        batch: Batch,
        nodes: np.ndarray,
        splits_array: np.ndarray,
        level_codes: np.ndarray,
        level_branches: np.ndarray,
        start: int,
        stop: int,
    ) -> None: ...
