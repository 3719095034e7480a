import numpy as np

from dtree._core.batch import Batch

def count_patterns(
    batch: Batch, n_codes: np.ndarray, table: np.ndarray, start: int, stop: int
) -> None: ...
