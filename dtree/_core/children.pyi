import numpy as np

from dtree._core.batch import Batch, Task

def describe_whole(task: Task, batch: Batch, seed: int) -> np.ndarray: ...
def apply_splits(
    task: Task,
    batch: Batch,
    nodes: np.ndarray,
    splits_array: np.ndarray,
    levels: tuple[np.ndarray, ...] | None,
    terms: tuple[np.ndarray, ...] | None,
    first_children: np.ndarray,
    children: np.ndarray,
    start: int,
    stop: int,
) -> None: ...
