import numpy as np

from dtree._core.batch import Batch, Task

def use_vectors(wanted: bool) -> bool: ...
def move_rows(
    task: Task,
    batch: Batch,
    successor: Batch,
    in_place: bool,
    nodes: np.ndarray,
    first_children: np.ndarray,
    children: np.ndarray,
    start: int,
    stop: int,
) -> None: ...
def move_lists(
    task: Task,
    batch: Batch,
    successor: Batch,
    in_place: bool,
    nodes: np.ndarray,
    first_children: np.ndarray,
    children: np.ndarray,
    start: int,
    stop: int,
    first_list: int,
    stop_list: int,
) -> None: ...
