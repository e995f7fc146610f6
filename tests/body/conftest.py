import pytest

from crosscam.body import Fitter
from crosscam.errors import ModelError
from crosscam.media.pictures import read_picture


@pytest.fixture(scope="session")
def fitter(models):
    try:
        return Fitter()
    except ModelError as error:
        pytest.skip(f"needs the keypoint and mask weights: {error}")


@pytest.fixture(scope="session")
def crop_paths(shared):
    return sorted((shared / "scenes/market/Market-1501-v15.09.15/bounding_box_train").glob("*.jpg"))[5::320][:40]


@pytest.fixture(scope="session")
def crops(crop_paths):
    return [read_picture(path) for path in crop_paths]
