"""An estimator's parameters, as the fit pipeline reads them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dtree.data import Schema
from dtree.growth.learners import Learner
from dtree.parameters import draw_seed
from dtree.pruning.base import Context, Needs
from dtree.reading import Reader
from dtree.sample import Summary


class LinearLeaves(NamedTuple):
    """How the leaves' linear models are fitted."""

    shrinkage: float
    max_terms: int


@dataclass(frozen=True, eq=False)
class Recipe:
    """What an estimator's checked parameters ask of the pipeline.

    Attributes
    ----------
    reader : Reader
        Encodes the rows.
    learner_for : callable
        Resolves the parameters of growth against a `Summary` of the training rows.
    context : Context
        The learner as a pruner sees it, as yet without rows.
    needs_rows : str or None
        Why the learner cannot grow from histograms, as it must on Dask.
    shrinkage : float
        The strength of hierarchical shrinkage; 0 for none.
    directions_for : callable
        From a schema to each column's monotonic constraint, or to None.
    """

    reader: Reader
    learner_for: Callable[[Summary], Learner]
    context: Context
    tie_tolerance: float
    needs_rows: str | None
    ccp_alpha: float
    max_bins: int | None
    random_state: Any
    n_jobs: int | None
    shrinkage: float
    directions_for: Callable[[Schema], np.ndarray | None]
    linear: LinearLeaves | None = None

    def seed_for(self, needs: Needs) -> int:
        """Return the seed that picks held-out rows and folds."""
        is_random = self.random_state is not None and (needs.held_out or needs.refits)
        return draw_seed(self.random_state) if is_random else 0
