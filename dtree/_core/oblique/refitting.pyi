import numpy as np

from dtree._core.oblique.design import Design
from dtree._core.oblique.soft import SoftTree

MAX_HEIGHT: int

class Refitter:
    def __init__(self, tree: SoftTree, design: Design) -> None: ...
    def load_root(self, rows: np.ndarray, cases: np.ndarray, quota: int) -> None: ...
    def visit(
        self,
        level: tuple[np.ndarray, ...],
        quotas: np.ndarray,
        second_shares: np.ndarray,
        is_replaced: np.ndarray,
        start: int,
        stop: int,
    ) -> None: ...
