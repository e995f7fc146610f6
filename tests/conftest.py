import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"
if (SHARED / "models").is_dir():
    os.environ.setdefault("CROSSCAM_MODELS", str(SHARED / "models"))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "scenes").is_dir():
        pytest.skip("needs the research footage in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def models():
    from crosscam.errors import ModelError
    from crosscam.runtime import catalogue, weights

    try:
        for name in (catalogue.DEFAULT_DETECTOR, catalogue.DEFAULT_EMBEDDER):
            weights.fetch(catalogue.CATALOGUE[name])
    except ModelError as error:
        pytest.skip(f"needs the default weights: {error}")
