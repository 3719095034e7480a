"""Ways to prune a tree. Pass one as ``pruning=``, or to ``model.prune``."""

from collections.abc import Callable
from functools import partial

from dtree.pruning.base import Pruner
from dtree.pruning.cost_complexity import CostComplexity, PruningPath
from dtree.pruning.entropy_loss import EntropyLoss
from dtree.pruning.error_based import ErrorBased
from dtree.pruning.leaf_charge import LeafCharge
from dtree.pruning.reduced_error import PrePruning, ReducedError

NAMED: dict[str, Callable[[], Pruner]] = {
    "pre": PrePruning,
    "reduced_error": ReducedError,
    "error_based": ErrorBased,
    "cv": CostComplexity,
    "strict": partial(ErrorBased, 0.001, subtree_raising=False),
    "leaf_charge": LeafCharge,
}

__all__ = [
    "CostComplexity",
    "EntropyLoss",
    "ErrorBased",
    "LeafCharge",
    "PrePruning",
    "Pruner",
    "PruningPath",
    "ReducedError",
]
