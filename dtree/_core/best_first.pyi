import numpy as np

def best_first(
    first_child: np.ndarray, n_children: np.ndarray, gains: np.ndarray, max_leaves: int
) -> np.ndarray: ...
