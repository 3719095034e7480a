"""What a fit on Dask cannot do, and what can be checked before any task runs."""

from typing import Any

from dtree.cluster.partitions import by_rows, is_frame
from dtree.cluster.settings import Settings
from dtree.data import Schema
from dtree.data.labels import marked_columns, plain_labels
from dtree.parameters import is_whole
from dtree.pruning import Pruner
from dtree.pruning.base import Needs
from dtree.recipe import Recipe


def _obstacle(recipe: Recipe, pruner: Pruner, needs: Needs) -> str | None:
    if recipe.needs_rows:
        return recipe.needs_rows
    if needs.refits and not is_whole(getattr(pruner, "cv", 0)):
        return (
            "a splitter or a list of folds names rows by their position. Give cv a number, and "
            "pass groups to keep rows together"
        )
    if needs.training_rows and not needs.refits:
        return (
            f"pruning={pruner!r} raises subtrees, which takes the rows themselves. Use "
            "dtree.pruning.ErrorBased(subtree_raising=False)"
        )
    return None


def check_for_dask(X: Any, recipe: Recipe, pruner: Pruner, needs: Needs) -> None:
    """Refuse what takes all the rows in one place, and parameters that do not suit X's columns."""
    if obstacle := _obstacle(recipe, pruner, needs):
        raise ValueError(f"This cannot be fitted on a Dask collection: {obstacle}.")
    n_columns, labels = by_rows(X).shape[1], plain_labels(X.columns) if is_frame(X) else None
    marked_columns(recipe.reader.categorical_features, n_columns, labels)
    recipe.directions_for(Schema(n_columns, labels))
    Settings.read()
