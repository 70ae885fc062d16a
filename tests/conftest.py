import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The directory of third-party reference results and surveys, whose licences keep them out of this repository."""
    directory = os.environ.get("CLAMIX_SHARED")
    if not directory:
        pytest.skip("CLAMIX_SHARED does not name the directory of reference data")
    return Path(directory)
