import numpy as np

from dtree._core.table.matrix import Matrix

def hash_rows(matrix: Matrix, chosen: np.ndarray | None) -> np.ndarray: ...
