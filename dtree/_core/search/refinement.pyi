from typing import Any

import numpy as np

from dtree._core.problem import Problem

FIRST_BIN: int
PLACED: int

class BinScreen:
    def __init__(self, problem: Problem) -> None: ...
    def bounds(self, *arguments: Any) -> np.ndarray: ...

def divide_bins(*arguments: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def numbers_of(keys: np.ndarray) -> np.ndarray: ...
