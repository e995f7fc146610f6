import itertools
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.ingest import crops_csv, plan
from crosscam.ingest.discover import Recording, discover
from crosscam.ingest.file_pattern import FilePattern
from crosscam.media import video
from crosscam.messages import Codec
from tests.support import film

UTC = ZoneInfo("UTC")


def clip(path, enters=0):
    return film.write_video(path, film.frames([("light", enters)], 2))


def sources(named, site=None, starts=None):
    site = site or Site()
    return [
        each.source for own in plan.place(discover(list(map(str, named)), site), site, starts or {}) for each in own
    ]


def test_files_are_cameras_named_by_their_stems(tmp_path):
    for n, name in enumerate(["north/video.mp4", "south/video.mp4", "south/a=b.MP4", "south/._a.mp4"]):
        clip(tmp_path / name, n / 10)
    found = sources([tmp_path])
    assert [source.camera for source in found] == ["a=b", "north/video", "south/video"]
    assert len({(source.timeline, source.start) for source in found}) == 1
    assert [source.camera for source in sources([tmp_path / "south/a=b.MP4"])] == ["a=b"]


def test_a_named_folder_is_one_camera_with_its_files_back_to_back(tmp_path):
    clip(tmp_path / "10.mp4"), clip(tmp_path / "9.mp4", 1)
    first, second = sources([f"door={tmp_path}"], starts={"door": "2027-01-01T00:00:00Z"})
    assert (Path(first.location).name, second.start - first.start, second.timeline) == ("9.mp4", 2, "site")
    assert first.view == second.view


def test_a_recorders_folder_runs_as_continuous_cameras(tmp_path):
    for n, name in enumerate(
        ["ch_1_20270101_090000", "ch_1_20270101_090003", "ch_1_20270101_100000", "ch_2_20270101_090000"]
    ):
        clip(tmp_path / f"{name}.mp4", n / 10)
    site = Site(file_pattern="{camera}_%Y%m%d_%H%M%S", timezone="Europe/Paris")
    found = sources([tmp_path], site)
    nine = datetime.fromisoformat("2027-01-01T09:00+01:00").timestamp()
    assert [(each.camera, each.start - nine) for each in found] == [
        ("ch_1", 0),
        ("ch_1", 2),
        ("ch_1", 3600),
        ("ch_2", 0),
    ]
    assert found[0].view == found[1].view != found[2].view
    clip(tmp_path / "stray.mp4")
    with pytest.raises(InputError, match=r"stray\.mp4: its name does not fit"):
        sources([tmp_path], site)


@pytest.mark.parametrize(
    "names",
    [
        [
            "10-25 01:50:00",
            "10-25 02:15:00",
            "10-25 02:40:00",
            "10-25 02:05:00",
            "10-25 02:30:00",
            "10-25 02:55:00",
            "10-25 03:20:00",
        ],
        ["03-29 01:25:00", "03-29 01:50:00", "03-29 03:15:00"],
    ],
)
def test_files_follow_each_other_when_the_clocks_change(tmp_path, names):
    footage = video.VideoInfo(Codec("h264", 0.04), 1500, (1, 1))
    recordings = [
        Recording(tmp_path, "video", "door", True, name, footage, clock=datetime.fromisoformat(f"2026-{name}"))
        for name in sorted(names)
    ]
    (own,) = plan.place({"door": recordings}, Site(timezone="Europe/Paris"), {})
    assert [each.recording.fingerprint for each in own] == names
    assert {later.source.start - planned.source.start for planned, later in itertools.pairwise(own)} == {1500}


def test_a_pattern_may_span_folders_and_hold_an_end_time():
    pattern = FilePattern("%Y-%m-%d/{camera}/%H.%M.%S-%H.%M.%S*")
    assert pattern.read(Path("/x/2027-01-02/yard/09.00.00-09.05.00[R].dav")) == ("yard", datetime(2027, 1, 2, 9))


def test_masks_for_a_camera_under_another_name_stop_the_run(tmp_path):
    site = Site(cameras={"Door": {"masks": [[(0, 0), (1, 0), (1, 1)]]}})
    with pytest.raises(InputError, match="masks for Door and nothing for door"):
        sources([clip(tmp_path / "door.mp4")], site)


def test_a_true_frame_rate_replaces_the_timestamps(tmp_path):
    (source,) = sources([clip(tmp_path / "door.mp4")], Site(cameras={"door": {"fps": 5}}))
    assert [frame.time for frame in video.read_frames(source)] == pytest.approx([n / 5 for n in range(20)])


@pytest.fixture
def table(tmp_path):
    (tmp_path / "crops").mkdir()
    cv2.imwrite(str(tmp_path / "crops" / "a.jpg"), film.person("light"))
    return tmp_path / "crops.csv"


@pytest.mark.parametrize(
    "text",
    [
        "camera,track,time,image\nc1,007,1.5,crops/a.jpg",
        "\ufeffExport\r\n\r\nImage;Camera;Track;Time;Note\r\ncrops\\a.jpg; c1 ;007;1,5;x\r\n;;;;\r\n",
        '"camera"\t"track"\t"time"\t"image"\rc1\t"007"\t1.50\tcrops/a.jpg\r',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, text):
    table.write_bytes(text.encode())
    ((camera, rows),) = crops_csv.read_rows(table, UTC).items()
    assert (camera, *rows.times, *rows.tracks, *rows.images) == ("c1", 1.5, "007", str(table.parent / "crops/a.jpg"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("c1,1,1/2/2027 9:00,crops/a.jpg", "line 2: .* is not a time"),
        ("c1,1,1800000000000,crops/a.jpg", "not milliseconds"),
        ("c1,1,1,crops/b.jpg", "line 2: there is no image"),
        ("c1,1,1,crops.csv", "not a picture"),
        ("c1,,1,crops/a.jpg", "line 2: track is empty"),
        ("c1,1,1,5,crops/a.jpg", "line 2: has more values"),
        ("c1,1,1,crops/a.jpg\nc1,1,2027-01-01T00:00,crops/a.jpg", "line 3: some times are dates"),
        ("c1,1,46388.3958333,crops/a.jpg\nc1,1,46388.3958449,crops/a.jpg", "day numbers"),
        ("c1,1,46388.3958333,crops/a.jpg\nc2,2,46388.6145833,crops/a.jpg", "day numbers"),
        ("c1,1,0.3958333,crops/a.jpg\nc1,1,0.3958449,crops/a.jpg", "day numbers"),
        ("c1,1,1.8E+09,crops/a.jpg", "line 2: a spreadsheet has rounded 1.8E"),
        ('c1,"1,1,crops/a.jpg\nc1,2,1,crops/a.jpg', "line 2: a quotation mark is not closed"),
        pytest.param("c1,1,1," + "x" * 200_000, "line of over", id="long line"),
        pytest.param("\n".join(f"c{n},1,1,crops/a.jpg" for n in range(2001)), "line 2002: 2,001 cameras", id="cameras"),
        ("", "no rows"),
    ],
)
def test_a_fault_in_a_table_is_named_with_its_line(table, rows, message):
    table.write_text(f"camera,track,time,image\n{rows}\n")
    with pytest.raises(InputError, match=message):
        crops_csv.read_rows(table, UTC)


def test_seconds_since_midnight_are_not_taken_for_day_numbers(table):
    table.write_text("camera,track,time,image\n" + "".join(f"c1,1,{46388 + n / 30},crops/a.jpg\n" for n in range(32)))
    assert len(crops_csv.read_rows(table, UTC)["c1"]) == 32


CELLS = st.sampled_from(
    ["c1", "7", "1.5", "-1e9", "nan", "2027-01-31T09:30", "0001-01-01", "9999-12-31T23:59", "crops/a.jpg", "crops", '"']
) | st.text(max_size=8)
ROWS = st.tuples(*(st.just(usual) | CELLS for usual in ("c1", "7", "1.5", "crops/a.jpg"))) | st.lists(CELLS, max_size=6)


@given(st.lists(ROWS, max_size=4), st.sampled_from(",;\t"), st.just(b"") | st.binary(max_size=4))
def test_any_table_is_read_or_refused_in_one_line(table, rows, delimiter, junk):
    lines = (delimiter.join(row) for row in [crops_csv.COLUMNS, *rows])
    table.write_bytes("\n".join(lines).encode() + junk)
    try:
        assert sources([table])
    except InputError as error:
        assert str(error).startswith(str(table))
        assert str(error).isprintable()
