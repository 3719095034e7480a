from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Outside answers to check against, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not in ../shared/data")
    return folder
