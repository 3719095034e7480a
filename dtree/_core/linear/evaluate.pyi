from typing import Any

import numpy as np

from dtree._core.table.matrix import Matrix

NUMBER: int
MISSING: int

class Evaluator:
    def __init__(self, models: Any) -> None: ...
    def predict(
        self, matrix: Matrix, nodes: np.ndarray, out: np.ndarray, start: int, stop: int
    ) -> None: ...
