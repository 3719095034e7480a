"""What a fit on Dask cannot do."""

from dtree.parameters import is_whole
from dtree.pruning import Pruner
from dtree.pruning.base import Needs
from dtree.recipe import Recipe


def check_for_dask(recipe: Recipe, pruner: Pruner, needs: Needs) -> None:
    """Refuse, before any work, what takes all the rows in one place."""
    if recipe.needs_rows:
        problem = recipe.needs_rows
    elif needs.refits and not is_whole(getattr(pruner, "cv", 0)):
        problem = (
            "A splitter or a list of folds names rows by their position (give cv a number, and "
            "pass groups to keep rows together)"
        )
    elif needs.training_rows and not needs.refits:
        problem = (
            f"pruning={pruner!r} raises subtrees, which takes the rows themselves (use "
            "dtree.pruning.ErrorBased(subtree_raising=False))"
        )
    else:
        return
    raise ValueError(f"{problem}, so it cannot be used with a Dask collection.")
