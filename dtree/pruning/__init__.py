"""Five ways to prune a tree. Pass one as ``pruning=``, or to ``model.prune``."""

from dtree.pruning.base import Pruner
from dtree.pruning.cost_complexity import CostComplexity, PruningPath
from dtree.pruning.entropy_loss import EntropyLoss
from dtree.pruning.error_based import ErrorBased
from dtree.pruning.reduced_error import PrePruning, ReducedError

NAMED: dict[str, type[Pruner]] = {
    "pre": PrePruning,
    "reduced_error": ReducedError,
    "error_based": ErrorBased,
    "cv": CostComplexity,
}

__all__ = [
    "CostComplexity",
    "EntropyLoss",
    "ErrorBased",
    "PrePruning",
    "Pruner",
    "PruningPath",
    "ReducedError",
]
