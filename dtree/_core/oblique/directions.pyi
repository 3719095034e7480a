import numpy as np

from dtree._core.batch import Batch
from dtree._core.oblique.design import Design
from dtree._core.problem import Problem

class DirectionFitter:
    def __init__(self, design: Design) -> None: ...
    def fit_directions(
        self,
        problem: Problem,
        batch: Batch,
        nodes: np.ndarray,
        quotas: np.ndarray,
        splits_array: np.ndarray,
        terms: tuple[np.ndarray, np.ndarray, np.ndarray],
        start: int,
        stop: int,
    ) -> None: ...
