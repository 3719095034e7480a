import numpy as np

from dtree._core.batch import Batch, Task

def sums_per_bin(task: Task, nodes: np.ndarray, is_weighted: bool, out: np.ndarray) -> None: ...
def apply_summed_splits(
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
def merge_nodes(task: Task, nodes: np.ndarray, others: np.ndarray) -> None: ...
def add_histograms(
    task: Task,
    nodes: np.ndarray,
    sums: np.ndarray,
    others: np.ndarray,
    other_sums: np.ndarray,
    n_bins: int,
    sign: float,
) -> None: ...
