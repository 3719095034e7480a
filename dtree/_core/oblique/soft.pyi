import numpy as np

from dtree._core.table.matrix import Matrix
from dtree.tree import Tree

class SoftTree:
    leaf_table: np.ndarray
    leaf_sums: np.ndarray
    def __init__(
        self, tree: Tree, matrix: Matrix, y: np.ndarray, cases: np.ndarray, max_terms: int
    ) -> None: ...
    def divide(
        self, level: tuple[np.ndarray, ...], second_shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
    def tests(self) -> tuple[np.ndarray, np.ndarray]: ...
