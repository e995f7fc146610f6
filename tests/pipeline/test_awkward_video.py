"""Footage in the forms that users bring, through whole runs. test_video.py has more forms, down to their frames."""

import csv
import json
from collections import defaultdict
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import crosscam
from crosscam.errors import InputError
from tests.support import film

PASSES = [("light", 1), ("dark", 3)]
PICTURES = list(film.frames(PASSES, 6.5))
TIMES = [number / film.FPS for number in range(len(PICTURES))]
ACCENTED = "Caméra 1 (entrée)"


def write_awkward(folder):
    def write(name, pictures=PICTURES, *codec, **options):
        return film.write_video(folder / name, pictures, *codec, **options)

    (folder / f"{ACCENTED}.MP4").write_bytes(write("clean.mp4").read_bytes())
    late = write("late-start.ts", times=[5000 + time for time in TIMES]).read_bytes()
    write("mjpeg.avi", PICTURES, "mjpeg", pixels="yuvj420p")
    hevc = write("hevc.ts", PICTURES, "libx265").read_bytes()
    write("rotated.mp4", [np.rot90(each, -1) for each in PICTURES], adjust=lambda s: s.set_display_rotation(90))
    kept = [number for number in range(len(TIMES)) if number % 5 not in (2, 4)]
    write("dropped-frames.mp4", [PICTURES[n] for n in kept], times=[TIMES[n] for n in kept])
    ntsc = Fraction(24000, 1001)
    write("ntsc-rate.mp4", [PICTURES[round(n / ntsc * film.FPS)] for n in range(154)], rate=ntsc)
    halves = [
        write(".small.ts", PICTURES[:25], times=[5 + time for time in TIMES]),
        write(
            ".large.ts", [cv2.resize(each, None, fx=2, fy=2) for each in PICTURES[25:]], times=[7.5 + t for t in TIMES]
        ),
    ]
    (folder / "resolution-change.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    write("blocked-view.mp4", [each * (not 40 <= n < 52) for n, each in enumerate(PICTURES)])
    with av.open(str(folder / "hevc.ts")) as container:
        positions = [packet.pos for packet in container.demux()]
    (folder / "starts-mid-gop.ts").write_bytes(hevc[positions[3] :])
    (folder / "cut-short.ts").write_bytes(late[: len(late) * 5 // 6 | 1])


def exported(store, kind):
    with crosscam.open_store(store) as opened:
        (path,) = opened.export(kind, store.with_suffix(f".{kind}.csv"))
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def awkward(models, tmp_path_factory):
    """Each file is a camera of one run through the command line: its folder, boxes by camera, and warnings."""
    folder = tmp_path_factory.mktemp("awkward")
    write_awkward(folder / "videos")
    done = film.cli("run", folder / "videos", "--store", folder / "store", "--json")
    assert json.loads(done.stdout)["identities"] == len(PASSES)
    cameras = defaultdict(list)
    for row in exported(folder / "store", "boxes"):
        cameras[row["camera"]].append(row)
    return folder, cameras, done.stderr


@pytest.mark.parametrize(
    "camera",
    [
        *("clean", ACCENTED, "late-start", "mjpeg", "hevc", "rotated", "dropped-frames", "ntsc-rate"),
        *("resolution-change", "blocked-view", "starts-mid-gop", "cut-short"),
    ],
)
def test_the_same_people_are_in_the_same_places_at_the_same_times(awkward, camera):
    _, cameras, _ = awkward
    names = dict(zip(dict.fromkeys(row["identity"] for row in cameras["clean"]), PASSES, strict=True))
    assert {row["identity"] for row in cameras[camera]} == names.keys()
    errors = []
    for row in cameras[camera]:
        time = float(row["time"]) + (camera == "starts-mid-gop")  # Its first second cannot be decoded.
        scale = 2 if camera == "resolution-change" and time >= 2.5 else 1
        errors.append(float(row["x"]) / scale - 10 - (time - names[row["identity"]][1]) / film.PASS_SECONDS * 230)
    assert np.percentile(np.abs(errors), 90) < 15


def test_only_what_could_not_be_used_is_warned_of(awkward):
    warnings = awkward[2]
    assert "starts-mid-gop.ts: starts between keyframes" in warnings
    assert "cut-short.ts: is cut short" in warnings
    assert not any(name in warnings for name in (".mp4", ".avi", "hevc.ts", "late-start.ts"))


def test_python_gives_what_the_command_line_gives_and_a_second_run_adds_nothing(awkward, tmp_path, caplog):
    folder, *_ = awkward
    first = crosscam.run(folder / "videos", tmp_path / "store")
    assert exported(tmp_path / "store", "boxes") == exported(folder / "store", "boxes")
    assert "cut-short.ts: is cut short" in caplog.text
    again = crosscam.run(folder / "videos", tmp_path / "store")
    assert (again.frames, again.already_stored, again.tracks) == (0, first.sources, first.tracks)


def infrared():
    noise = np.random.default_rng(0)
    for picture in PICTURES:
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) + noise.normal(0, 6, picture.shape[:2])
        yield cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)


@pytest.mark.parametrize(
    ("pictures", "starts"),
    [
        pytest.param(infrared, [[1], [3]], id="infrared"),
        pytest.param(lambda: (np.hstack([each, each]) for each in PICTURES), [[1], [1], [3], [3]], id="twins"),
        pytest.param(lambda: film.frames([("dark", 0), ("dark", 9)], 12), [[0, 9]], id="one person"),
        pytest.param(
            lambda: [*PICTURES, *PICTURES[:1] * 2995, *PICTURES], [[1, 307], [3, 309]], id="five empty minutes"
        ),
        pytest.param(lambda: PICTURES[:1] * 20, [], id="nobody"),
    ],
)
def test_a_camera_alone_counts_its_people(models, tmp_path, pictures, starts):
    path = film.write_video(tmp_path / "door.mp4", pictures(), preset="ultrafast")
    crosscam.run(path, tmp_path / "store")
    with crosscam.open_store(tmp_path / "store") as store:
        assert film.journeys(store) == [[("door", start) for start in own] for own in starts]
        (tracks,) = store.export("tracks", tmp_path / "tracks.csv")
    assert len(tracks.read_text().splitlines()) == 1 + sum(map(len, starts))


def test_namesakes_and_odd_names_are_cameras_and_a_clock_nine_seconds_ahead_still_links(models, videos, tmp_path):
    for side, original in zip(("north", "south"), videos, strict=True):
        (tmp_path / side).mkdir()
        (tmp_path / side / "video.mp4").write_bytes(original.read_bytes())
    short, names = (
        film.write_video(tmp_path / "a.mp4", PICTURES[10:30]),
        ["=1+1", "<b>x</b>", "a:b", "../x", 'a" or "1'],
    )
    sources = [tmp_path / "north/video.mp4", tmp_path / "south/video.mp4", *(f"{name}={short}" for name in names)]
    starts = {None: "2027-01-31T09:00:00Z", "north/video": "2027-01-31T09:00:09Z"}
    assert crosscam.run(sources, tmp_path / "store", start=starts).identities == 2
    rows = exported(tmp_path / "store", "tracks")
    assert sorted(row["camera"] for row in rows) == sorted(["'=1+1", *names[1:], *["north/video", "south/video"] * 2])
    with crosscam.open_store(tmp_path / "store") as store:
        assert [len(store.identities(cameras=[name])) for name in names] == [1] * len(names)


def write_audio(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux([*stream.encode(silence), *stream.encode()])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda _: None, "no such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("words " * 99), "not a video"),
        (lambda path: path.write_bytes(film.write_video(path, PICTURES).read_bytes()[:2000]), "index is missing"),
        (write_audio, "only audio"),
    ],
)
def test_an_unreadable_source_is_named_before_any_work(videos, tmp_path, write, cause):
    write(bad := tmp_path / "bad.mp4")
    with pytest.raises(InputError, match=rf"bad\.mp4: .*{cause}") as raised:
        crosscam.run([videos[0], bad], tmp_path / "store")
    if write is write_audio or "index" in cause:  # Those of which FFmpeg has something to say too.
        done = film.cli("run", videos[0], bad, "--store", tmp_path / "store")
        assert (done.returncode, done.stderr.count("\n"), str(raised.value) in done.stderr) == (2, 1, True)
    assert not (tmp_path / "store").exists()
