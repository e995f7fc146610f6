import json
import shutil

import numpy as np
import pytest

from crosscam.engines.cache import Cache
from crosscam.errors import InputError
from crosscam.trainer.datasets import read_folder
from tests.support.training import crosscam


@pytest.fixture
def evaluate(models, cache_file):
    return lambda *arguments: json.loads(crosscam("evaluate", *arguments, "--json", "--cache", cache_file))


@pytest.mark.parametrize("options", [(), ("--rerank",)])
def test_the_default_model_tells_twelve_people_apart(evaluate, people, options):
    scores = evaluate(people, *options)
    assert 90 < scores["mAP"] <= 100
    assert 90 < scores["rank1"] <= scores["rank5"] <= scores["rank10"] <= 100
    assert scores["queries"] == scores["gallery"] == len(read_folder(people))


def test_other_queries_replace_the_data_sets_own(evaluate, people, tmp_path):
    first, *_, last = read_folder(people)
    shutil.copyfile(last.path, tmp_path / first.path.name)
    scores = evaluate(people, "--query", tmp_path)
    assert (scores["queries"], scores["rank1"]) == (1, 0)


def test_a_trained_model_is_evaluated(evaluate, people, mv_reid):
    assert evaluate(people, "--reid", mv_reid)["mAP"] > 80


def test_the_report_keeps_names_as_text_and_a_corrupt_picture_is_skipped(evaluate, people, tmp_path, caplog):
    data = shutil.copytree(people, tmp_path / "<i>data")
    for index, person in enumerate(sorted(data.iterdir())):
        for picture in list(person.iterdir()):
            picture.rename(picture.with_stem(picture.stem + '"><script>'))
        person.rename(data / f"<b>{index}")
    (data / "<b>0/empty.jpg").touch()
    assert evaluate(data, "--report", tmp_path / "report.html")["gallery"] == len(read_folder(people))
    assert "empty.jpg" in caplog.text
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not any(tag in page for tag in ("<script", "<b>", "<i>"))
    assert all(text in page for text in ("&lt;script&gt;", "&lt;b&gt;0", "&lt;i&gt;data", "data:image/svg+xml"))
    assert page.count("data:image/jpeg") == 11 * page.count('class="query"') == 11 * 40


def test_one_camera_is_refused_with_the_reason(evaluate, people, tmp_path):
    for sample in read_folder(people):
        shutil.copyfile(sample.path, tmp_path / f"{sample.person}_c1_{sample.camera}.jpg")
    with pytest.raises(InputError, match="another camera"):
        evaluate(tmp_path)


def test_the_cache_goes_by_model_and_pixels_and_outlives_its_process(tmp_path):
    crop, calls = np.zeros((4, 2, 3), np.uint8), []

    def count(_):
        calls.append(None)
        return np.array([len(calls)])

    asked = [("a", crop), ("a", crop.copy()), ("b", crop), ("a", crop + 1), ("a", crop.reshape(2, 4, 3)), ("b", crop)]
    assert [Cache(tmp_path / "cache").get(*each, count, np.int32)[0] for each in asked] == [1, 1, 2, 3, 4, 2]
    (tmp_path / "notes").write_text("not a database, but long enough for its header to be read")
    with pytest.raises(InputError, match="cannot be used as a cache"):
        Cache(tmp_path / "notes")
