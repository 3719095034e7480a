"""Training and prediction on Dask collections. Only the submodules import Dask."""


def is_dask(data: object) -> bool:
    """Return whether `data` is a Dask array, data frame or series."""
    return hasattr(type(data), "__dask_graph__") and hasattr(type(data), "to_delayed")
