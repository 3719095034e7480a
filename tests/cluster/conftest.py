import dask
import pytest


@pytest.fixture
def single_threaded():
    """Use Dask's own simplest scheduler, and hand over only small nodes, so that both paths run."""
    with dask.config.set({"scheduler": "sync", "dtree.subtree-size": "15 kB"}):
        yield
