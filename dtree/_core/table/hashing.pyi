from typing import Any

import numpy as np

def hash_rows(*arguments: Any) -> None: ...
def count_copies(
    keys: np.ndarray, counts: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]: ...
