"""What a fit on Dask cannot do."""

from dtree.pruning import Pruner
from dtree.pruning.base import Needs
from dtree.recipe import Recipe


def check_for_dask(recipe: Recipe, pruner: Pruner, needs: Needs) -> int:
    """Refuse, before any work, what histograms cannot give. Return `max_bins`."""
    if recipe.needs_rows:
        problem = recipe.needs_rows
    elif recipe.max_bins is None:
        raise ValueError(
            "Fitting on a Dask collection needs max_bins: set max_bins=255, say. For an exact "
            "tree, bring the data into memory with compute()."
        )
    elif needs.refits:
        problem = f'pruning={pruner!r} grows folds (use ccp_alpha or "reduced_error")'
    elif needs.training_rows:
        problem = (
            f"pruning={pruner!r} raises subtrees, which takes the rows themselves (use "
            "dtree.pruning.ErrorBased(subtree_raising=False))"
        )
    else:
        return recipe.max_bins
    raise ValueError(f"{problem}, so it cannot be used with a Dask collection.")
