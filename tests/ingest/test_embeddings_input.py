"""Reading a crops.csv with the user's own embeddings, up to the batches that it becomes."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosscam
from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.ingest import crop_rows, crops_csv, plan
from crosscam.ingest.discover import discover
from crosscam.ingest.embeddings import Embeddings
from crosscam.ingest.stage import read_recordings
from crosscam.messages import Run
from crosscam.models.catalogue import supplied_card
from crosscam.runtime.embedder import Embedder
from tests.support import tables
from tests.support.tables import Line

LINES = tables.walks()
GOOD = np.array([line.embedding for line in LINES], np.float32)


def planned(table, embeddings):
    return plan.place(discover([str(table)], Site(), Embeddings(embeddings)), Site(), {})


def batches_of(cameras):
    return [batch for batch in read_recordings(Run("run", len(cameras)), cameras) if batch.position]


def crops_of(cameras):
    return [crop for batch in batches_of(cameras) for segment in batch.segments for crop in segment.crops]


def source_ids(table, embeddings):
    return [each.source.id for own in planned(table, embeddings) for each in own]


def with_row(index, value, dtype=np.float32):
    array = GOOD.astype(dtype)
    array[index] = value
    return array


def test_each_crop_has_its_own_rows_embedding_at_unit_length(tmp_path):
    table, embeddings = tables.write(tmp_path, [Line("a", "1", 2, [0, 3e30, 4e30]), Line("a", "1", 1, [2e-30, 0, 0])])
    header, later, earlier = table.read_text().splitlines()
    table.write_text("\n".join(["An export", header, later, "", ",,", header, earlier]))
    crops = crops_of(planned(table, embeddings))
    assert [(crop.time, crop.image, crop.supplied_by) for crop in crops] == [(n, b"", "supplied-3") for n in (1, 2)]
    vectors = [np.frombuffer(crop.embedding, np.float32) for crop in crops]
    np.testing.assert_allclose(vectors, [[1, 0, 0], [0, 0.6, 0.8]], atol=1e-6)


@pytest.mark.parametrize(("dtype", "order"), [("<f2", "C"), ("<f8", "C"), (">f4", "C"), ("<f4", "F")])
def test_neither_the_order_of_the_rows_nor_the_arrays_layout_changes_a_batch(tmp_path, dtype, order):
    expected = batches_of(planned(*tables.write(tmp_path, LINES)))
    table, embeddings = tables.write(tmp_path, LINES[::-1])
    np.save(embeddings, np.array(GOOD[::-1], dtype, order=order))
    assert batches_of(planned(table, embeddings)) == expected


def test_rows_of_one_moment_are_one_crop_only_if_their_embeddings_are_the_same(tmp_path):
    assert len(crops_of(planned(*tables.write(tmp_path, LINES + LINES)))) == len(LINES)


def test_a_long_track_is_thinned_with_its_embeddings(tmp_path):
    crops = crops_of(planned(*tables.write(tmp_path, [Line("a", "1", time, [time, 1]) for time in range(100)])))
    assert (len(crops), crops[0].time, crops[-1].time) == (crop_rows.MAX_CROPS_PER_TRACK, 0, 99)
    slopes = [np.divide(*np.frombuffer(crop.embedding, np.float32)) for crop in crops]
    assert slopes == pytest.approx([crop.time for crop in crops])


def test_a_source_is_known_by_its_own_embeddings(tmp_path):
    table, embeddings = tables.write(tmp_path, LINES)
    door, hall = source_ids(table, embeddings)
    np.save(embeddings, with_row(0, 1))
    changed_door, same_hall = source_ids(table, embeddings)
    assert (changed_door != door, same_hall) == (True, hall)


def test_a_camera_resumes_after_any_batch_with_the_same_batches(tmp_path):
    ((recording,), _) = planned(*tables.write(tmp_path, LINES))
    whole = batches_of([[recording]])
    for done, batch in enumerate(whole, 1):
        assert batches_of([[dataclasses.replace(recording, position=batch.position)]]) == whole[done:]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (GOOD[1:], "has 47 rows, but .* has 48"),
        (GOOD[:0], "has 0 rows"),
        (GOOD.T, "transpose"),
        (GOOD[:, 0], r"has shape \(48,\)"),
        (GOOD[:, None], r"has shape \(48, 1, 64\)"),
        (GOOD[:, :1], "2 to 4,096 dimensions"),
        (np.ones((48, 4097), np.float16), "2 to 4,096 dimensions"),
        (GOOD.astype(int), "holds int64"),
        (GOOD.astype(complex), "holds complex128"),
        (GOOD.astype(object), "not an array of numbers"),
        (with_row((3, 5), np.nan), "index 3, for line 5 of .* holds NaN"),
        (with_row((47, 0), -np.inf), "index 47, for line 49 of .* infinity"),
        (with_row((0, 0), 1e300, np.float64), "line 2 .* too large"),
        (with_row(9, 0), "index 9, for line 11 of .* is all zeros"),
    ],
)
def test_a_bad_array_is_named_before_a_store_is_made(tmp_path, monkeypatch, array, message):
    monkeypatch.setattr("crosscam.ingest.embeddings.CHECKED_AT_ONCE", 4 * tables.DIMENSIONS)
    table, embeddings = tables.write(tmp_path, LINES)
    np.save(embeddings, array)
    with pytest.raises(InputError, match=message):
        crosscam.run(table, tmp_path / "store", embeddings=embeddings)
    assert not (tmp_path / "store").exists()


def test_other_kinds_of_file_are_named(tmp_path):
    table, embeddings = tables.write(tmp_path, LINES)
    np.savez(tmp_path / "many.npz", GOOD)
    (tmp_path / "pickled.npy").write_bytes(pickle.dumps(GOOD))
    (tmp_path / "short.npy").write_bytes(embeddings.read_bytes()[:-1])
    for name, message in {
        "many.npz": "not a .npy file",
        "pickled.npy": "not a .npy file",
        table.name: "not a .npy file",
        "short.npy": "cut short",
        "absent.npy": "no such file",
    }.items():
        with pytest.raises(InputError, match=message):
            Embeddings(tmp_path / name)


@given(st.integers(0, 140), st.integers(0, 255))
def test_an_array_with_a_damaged_byte_is_read_or_refused_in_one_line(tmp_path, place, value):
    table, embeddings = tables.write(tmp_path, LINES)
    damaged = bytearray(embeddings.read_bytes())
    damaged[place] = value
    embeddings.write_bytes(damaged)
    try:
        assert len(crops_of(planned(table, embeddings))) == len(LINES)
    except InputError as error:
        assert str(error).startswith(str(embeddings))
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["door.mp4"], "door.mp4: is not a crops.csv"),
        (["crops.csv", "door.mp4"], "door.mp4: is not a crops.csv"),
        (["crops.csv", "other.csv"], "one crops.csv, not 2"),
        ([], "nothing to read"),
    ],
)
def test_embeddings_go_with_one_table_and_nothing_else(tmp_path, sources, message):
    _, embeddings = tables.write(tmp_path, LINES)
    (tmp_path / "door.mp4").touch(), (tmp_path / "other.csv").touch()
    with pytest.raises(InputError, match=message):
        crosscam.run([tmp_path / name for name in sources], tmp_path / "store", embeddings=embeddings)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("reid", [None, "supplied-64"])
def test_a_table_without_images_asks_for_embeddings(tmp_path, reid):
    table, _ = tables.write(tmp_path, LINES)
    with pytest.raises(InputError, match="needs --embeddings"):
        crosscam.run(table, tmp_path / "store", reid=reid)


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(crops_csv, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="line 12: over the limit of 10 rows"):
        planned(*tables.write(tmp_path, LINES))


def test_over_a_thousand_cameras_are_read_in_order_of_time(tmp_path):
    lines = [Line(f"c{camera}", "1", 7 * camera % 100 + step, [1, 2]) for camera in range(1200) for step in (0, 3)]
    times = [batch.time for batch in batches_of(planned(*tables.write(tmp_path, lines)))]
    assert times == sorted(line.time for line in lines)


def test_a_model_passes_its_own_supplied_embeddings_on_and_refuses_anothers(tmp_path):
    batches = batches_of(planned(*tables.write(tmp_path, LINES)))
    assert Embedder(supplied_card(tables.DIMENSIONS)).embed_batches(batches) == batches
    with pytest.raises(InputError, match="another model's embedding"):
        Embedder(supplied_card(32)).embed_batches(batches)
