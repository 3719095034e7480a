"""The search for a better tree of the greedy tree's size."""

from dtree.growth.optimizing.learner import OptimizedLearner
from dtree.growth.optimizing.search import EffortName

__all__ = ["EffortName", "OptimizedLearner"]
