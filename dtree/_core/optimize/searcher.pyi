import numpy as np

from dtree._core.objective import Objective

MAX_LEAVES: int
MAX_CATEGORIES: int

_Proposals = list[tuple[float, tuple[int, int, int]]]

class CodedRows:
    def __init__(
        self,
        codes: np.ndarray,
        n_bins: list[int],
        n_ordered: int,
        y: np.ndarray,
        n_classes: int,
        weights: np.ndarray | None,
        cases: np.ndarray | None,
        objective: Objective,
        error_factor: float,
        category_penalty: float,
        min_count: float,
        min_weight: float,
    ) -> None: ...

class RowSet:
    rows: np.ndarray
    n_cases: float
    def __init__(
        self,
        coded: CodedRows,
        rows: np.ndarray,
        fraction: float = 1,
        has_histogram: bool = False,
    ) -> None: ...

class Searcher:
    def best_tests(self, node: RowSet) -> _Proposals: ...
    def look_ahead(
        self, node: RowSet, n_steps: int, is_last: bool, start: int, stop: int
    ) -> _Proposals: ...
    def inner_tests(self, node: RowSet, tree_lines: np.ndarray) -> _Proposals: ...
    def complete(
        self,
        node: RowSet,
        given: np.ndarray,
        max_leaves: int,
        grown_leaves: int,
        max_depth: int,
    ) -> list[tuple[float, np.ndarray]]: ...
    def swept(
        self, node: RowSet, tree_lines: np.ndarray, n_sweeps: int
    ) -> tuple[float, np.ndarray]: ...
    def evidence(self, node: RowSet, old_lines: np.ndarray, new_lines: np.ndarray) -> float: ...
    def divide(self, node: RowSet, tree_lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
