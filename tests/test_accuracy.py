"""Fails when accuracy drops. The floors lie a little under docs/benchmarks.md, since processors round differently."""

import pytest

import crosscam
from benchmarks.scenes import accuracy, sources_of


@pytest.mark.parametrize(("name", "idf1", "precision"), [("terrace", 80, 90), ("walk", 90, 95), ("street", 74, None)])
def test_scenes_keep_their_accuracy(shared, tmp_path, name, idf1, precision):
    scene = shared / "scenes" / name
    crosscam.run(sources_of(scene), tmp_path / "store")
    scores = accuracy(scene, tmp_path / "store")
    assert scores["idf1"] >= idf1
    assert scores["unidentified"] <= 5
    if precision:
        assert scores["link_precision"] >= precision
        assert scores["identities"] == pytest.approx(scores["people"], rel=0.2, abs=3)
