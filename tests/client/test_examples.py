"""The docstrings of the public Python interface, and the examples in them."""

import dataclasses
import doctest
import inspect
import shutil

import cv2
import pytest

import crosscam
from crosscam import results
from tests.support import film

METHODS = [method for name, method in inspect.getmembers(crosscam.Store, callable) if not name.startswith("_")]
PUBLIC = (crosscam, crosscam.run, crosscam.open_store, crosscam.Store, *METHODS)
WITH_EXAMPLES = [each for each in PUBLIC if ">>>" in each.__doc__]


@pytest.fixture(scope="module")
def folder(filmed_store, videos, tmp_path_factory):
    """Holds the files that the examples name. The store is a copy, because a run changes it."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(filmed_store, folder / "store", ignore=shutil.ignore_patterns("run"))
    for video in videos:
        shutil.copy(video, folder)
    cv2.imwrite(str(folder / "photo.png"), film.person("dark"))
    with crosscam.open_store(folder / "store"):
        yield folder


@pytest.mark.parametrize("subject", WITH_EXAMPLES, ids=lambda subject: subject.__name__)
def test_the_example_gives_what_it_shows(subject, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with crosscam.open_store("store") as store:
        names = {"crosscam": crosscam, "store": store}
        example = doctest.DocTestParser().get_doctest(subject.__doc__, names, subject.__name__, None, None)
        outcome = doctest.DocTestRunner(verbose=False).run(example)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


def test_the_main_entry_points_have_examples_and_every_result_class_a_docstring():
    names = {each.__name__ for each in WITH_EXAMPLES}
    assert names >= {"crosscam", "run", "open_store", "Store", "identities", "people", "history", "search"}
    for name, result in inspect.getmembers(results, dataclasses.is_dataclass):
        assert not result.__doc__.startswith(f"{name}("), "that is the docstring which dataclasses make up"
