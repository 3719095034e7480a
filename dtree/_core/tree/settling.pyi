import numpy as np

from dtree._core.table.matrix import Matrix

def settle(
    tree: object,
    matrix: Matrix,
    row_array: np.ndarray,
    leaf_losses: np.ndarray | None,
    y: np.ndarray | None,
    weights: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
