from pathlib import Path

import numpy as np
import pytest

from crosscam.errors import InputError
from crosscam.trainer.datasets import Sample, read_dataset
from crosscam.trainer.ranking import rank, squared_distances
from crosscam.trainer.reranking import reranked_distances


def samples(*names):
    """`a1` is person a in camera 1."""
    return [Sample(Path(f"{index}.jpg"), *name) for index, name in enumerate(names)]


def lay_out(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def labels(part):
    return [(each.person, each.camera) for each in part]


def test_a_worked_ranking():
    gallery = samples("a1", "b1", "a2", "c2", "a3", "b2")
    ranking = rank(np.array([[0, 1, 2, 3, 4, 5], [5, 0, 4, 3, 2, 1], [0] * 6]), samples("a1", "b2", "c2"), gallery)
    first, second = ranking.answers
    assert first.average_precision == pytest.approx((1 / 2 + 2 / 4) / 2)
    assert first.nearest == gallery[1:]
    assert second.average_precision == 1
    assert ranking.scores == {"mAP": 75, "rank1": 50, "rank5": 100, "rank10": 100}
    assert ranking.cmc.tolist() == [50] + [100] * 39


def test_embeddings_that_are_all_alike_score_worst():
    assert rank(np.zeros((1, 3)), samples("a1"), samples("a2", "b1", "c1")).answers[0].first_match == 3


@pytest.mark.parametrize(
    ("gallery", "cause"), [(["a1", "b1"], "another camera"), (["b2"], "none of the queries' people"), ([], "gallery")]
)
def test_where_the_protocol_cannot_apply_the_cause_is_named(gallery, cause):
    with pytest.raises(InputError, match=cause):
        rank(np.zeros((1, len(gallery))), samples("a1"), samples(*gallery))


def reranked_by_the_book(vectors, queries, k1=20, k2=6, share=0.3):
    distances = ((vectors[:, None] - vectors) ** 2).sum(axis=2)
    distances /= distances.max(axis=1, keepdims=True)
    order = distances.argsort(axis=1)

    def reciprocal(one, k):
        return {other for other in order[one, : k + 1] if one in order[other, : k + 1]}

    encoded = np.zeros_like(distances)
    for one in range(len(vectors)):
        own = reciprocal(one, k1)
        closer = (reciprocal(other, k1 // 2) for other in own)
        members = list(own.union(*(each for each in closer if 3 * len(each & own) > 2 * len(each))))
        encoded[one, members] = np.exp(-distances[one, members]) / np.exp(-distances[one, members]).sum()
    encoded = encoded[order[:, :k2]].mean(axis=1)
    pairs = encoded[:queries, None], encoded[queries:]
    jaccard = 1 - np.minimum(*pairs).sum(axis=2) / np.maximum(*pairs).sum(axis=2)
    return (1 - share) * jaccard + share * distances[:queries, queries:]


@pytest.mark.parametrize("count", [3, 15, 300])
def test_reranking_agrees_with_the_dense_formulas(count):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(20, 16))[random.integers(20, size=count)] + random.normal(0, 0.7, (count, 16))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    queries, gallery = np.split(vectors, [count // 3])
    assert np.allclose(list(squared_distances(queries, gallery)), ((queries[:, None] - gallery) ** 2).sum(axis=2))
    assert np.allclose(list(reranked_distances(queries, gallery)), reranked_by_the_book(vectors, count // 3), atol=1e-5)


def test_market_drops_junk_and_keeps_distractors(tmp_path):
    gallery = ("-1_c1s1_0_00.jpg", "0000_c2s1_1_00.jpg", "1488_c3s1_2_00.jpg.jpg", "Thumbs.db", "._1488_c3s1_2_00.jpg")
    names = ("query/1488_c1s1_3_00.JPG", "bounding_box_train/0002_c1s1_4_03.jpg")
    lay_out(tmp_path / "unzipped", *names, *(f"bounding_box_test/{name}" for name in gallery))
    for folder in (tmp_path, tmp_path / "unzipped"):
        found = read_dataset(folder)
        assert labels(found.gallery) == [("0", "2"), ("1488", "3")]
        assert (labels(found.query), labels(found.train)) == ([("1488", "1")], [("2", "1")])


def test_duke_names(tmp_path, caplog):
    lay_out(tmp_path, "query/0005_c2_f0046985.jpg", "bounding_box_test/0005_c8_f0051781.jpg", "query/holiday.jpg")
    found = read_dataset(tmp_path)
    assert (labels(found.query), labels(found.gallery), found.train) == ([("5", "2")], [("5", "8")], [])
    assert "holiday.jpg" in caplog.text


@pytest.mark.parametrize("pictures", ["{}", "mask_{}_v2"])
def test_msmt17_lists(tmp_path, pictures):
    for name, part, camera in (
        ("train", "train", 1),
        ("val", "train", 2),
        ("query", "test", 3),
        ("gallery", "test", 14),
    ):
        path = f"0000/0000_008_{camera:02}_0303morning_0019_2.jpg"
        lay_out(tmp_path / pictures.format(part), path)
        (tmp_path / f"list_{name}.txt").write_text(f"\ufeff{path} 0\r\n\r\n", "utf-8")
    found = read_dataset(tmp_path)
    everything = [*found.train, *found.query, *found.gallery]
    assert labels(everything) == [("0", "1"), ("0", "2"), ("0", "3"), ("0", "14")]
    assert all(each.path.exists() for each in everything)


def test_occluded_reid_asks_with_the_occluded_pictures(tmp_path):
    found = read_dataset(lay_out(tmp_path, "occluded_body_images/001/001_01.tif", "whole_body_images/001/001_01.tif"))
    assert (labels(found.query), labels(found.gallery), found.train) == ([("1", "occluded")], [("1", "whole")], [])


def test_in_a_folder_per_person_each_picture_is_asked_against_all_others(tmp_path):
    found = read_dataset(lay_out(tmp_path, "red coat/a.png", "red coat/b.png", "Zoë/a.png"))
    assert found.train == found.query == found.gallery
    assert [each.first_match for each in rank(1 - np.eye(3), found.query, found.gallery).answers] == [2, 2]


@pytest.mark.parametrize(("names", "cause"), [((), "No such file"), (("a.jpg",), "neither pictures named like")])
def test_a_folder_that_is_no_data_set(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(lay_out(tmp_path / "data", *names))
