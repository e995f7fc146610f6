import pytest

from crosscam.errors import CrosscamError
from crosscam.models import catalogue, weights


def require(*names):
    """Skips, with the reason, where these catalogue models cannot be had."""
    try:
        for name in names:
            weights.fetch(catalogue.CATALOGUE[name])
    except CrosscamError as error:
        pytest.skip(f"needs weights: {error}")
