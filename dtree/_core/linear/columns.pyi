import numpy as np

from dtree._core.table.matrix import Matrix

def ranges_within(
    matrix: Matrix,
    columns: np.ndarray,
    fences: np.ndarray,
    rows: np.ndarray | None,
    start: int,
    stop: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def explained_variances(
    matrix: Matrix,
    columns: np.ndarray,
    bounds: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray | None,
    targets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray: ...
def copy_cells(matrix: Matrix, columns: np.ndarray, rows: np.ndarray) -> np.ndarray: ...
def standardise(lines: np.ndarray, shares: np.ndarray) -> None: ...
def strongest_pair(
    lines: np.ndarray, targets: np.ndarray, shares: np.ndarray
) -> tuple[int, int, float]: ...
