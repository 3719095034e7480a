import numpy as np

from dtree._core.linear.moments import Moments

class NodeModels:
    slopes: memoryview
    means: memoryview
    deviations: memoryview
    spreads: memoryview
    levels: memoryview
    costs: memoryview
    def __init__(
        self,
        moments: Moments,
        parent: np.ndarray,
        case_weight: float,
        strength: float,
        max_terms: int,
    ) -> None: ...
