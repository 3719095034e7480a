from typing import Any

import numpy as np

from dtree._core.table.matrix import Matrix

def group_by_node(nodes: np.ndarray, n_nodes: int) -> tuple[np.ndarray, np.ndarray]: ...

class Moments:
    def __init__(self, design: Any, n_parts: int) -> None: ...
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def count(
        self,
        design: Any,
        matrix: Matrix,
        rows: np.ndarray | None,
        targets: np.ndarray,
        weights: np.ndarray,
        part: int,
        positions: np.ndarray,
    ) -> None: ...
    def merge(self, owners: np.ndarray) -> None: ...
