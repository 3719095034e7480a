import numpy as np

from dtree._core.table.matrix import Matrix

class RootScales:
    def __init__(self, n_columns: int) -> None: ...

class Design:
    def __init__(
        self,
        matrix: Matrix,
        n_classes: int,
        case_weight: float,
        candidates: np.ndarray,
        max_columns: int,
        max_quota: int,
        root: RootScales,
    ) -> None: ...
