import pytest

from crosscam.errors import ModelError
from crosscam.runtime import catalogue, weights


def require(*names):
    """Skips, with the reason, where these catalogue models cannot be had."""
    try:
        for name in names:
            weights.fetch(catalogue.CATALOGUE[name])
    except ModelError as error:
        pytest.skip(f"needs weights: {error}")
