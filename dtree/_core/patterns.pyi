import numpy as np

from dtree._core.batch import Batch, Task

def count_patterns(task: Task, batch: Batch, table: np.ndarray, start: int, stop: int) -> None: ...
