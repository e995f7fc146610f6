"""Reading video in the forms that cameras, phones and editors write. No model is needed."""

import itertools
from fractions import Fraction

import cv2
import numpy as np
import pytest

from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.ingest import discover, limits
from crosscam.ingest.stage import group_packets
from crosscam.media import decoding, video
from crosscam.messages import Source
from tests.support import film

PICTURES = list(film.frames([("light", 0), ("dark", 0.8)], 2))
B_FRAMES = {"bf": "3", "b_strategy": "0", "sc_threshold": "0"}


def source_of(path):
    return Source("id", "frames" if path.is_dir() else "video", "door", str(path), "timeline", 0, "view")


def read(path):
    return list(video.read_frames(source_of(path)))


def difference(frame, picture):
    return float(cv2.absdiff(frame.picture(), np.ascontiguousarray(picture)).mean())


def assert_shows(frames, pictures, tolerance=4):
    assert [frame.number for frame in frames] == list(range(1, len(pictures) + 1))
    assert [frame.time for frame in frames] == pytest.approx([n / film.FPS for n in range(len(pictures))], abs=0.002)
    for frame, picture in zip(frames, pictures, strict=True):
        assert frame.size == picture.shape[:2]
        assert difference(frame, picture) < tolerance
    assert max(frames[0].thumbnail(40).shape) == 40


def with_context(**facts):
    def adjust(stream):
        for name, value in facts.items():
            setattr(stream.codec_context, name, value)

    return adjust


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((f"a.{suffix}", "libx264", B_FRAMES) for suffix in ("mp4", "mov", "mkv", "ts", "flv", "avi", "h264")),
        ("open-gop.mp4", "libx264", {**B_FRAMES, "x264-params": "open-gop=1"}),
        ("10-bit.mkv", "libx264", {"pixels": "yuv420p10le"}),
        ("444.mp4", "libx264", {"pixels": "yuv444p"}),
        ("full-range.mp4", "libx264", {"pixels": "yuvj420p"}),
        ("hlg.mov", "libx265", {"pixels": "yuv420p10le", "color_trc": "arib-std-b67", "color_primaries": "bt2020"}),
        ("a.hevc", "libx265", {}),
        ("a.webm", "libvpx-vp9", {}),
        ("a.mpg", "mpeg2video", {"bf": "2"}),
        ("xvid.avi", "mpeg4", {"bf": "2"}),
        ("a.wmv", "wmv2", {}),
        ("mjpeg.avi", "mjpeg", {"pixels": "yuvj422p", "qmax": "3"}),
        ("ffv1.mkv", "ffv1", {}),
        ("utvideo.avi", "utvideo", {}),
        ("qtrle.mov", "qtrle", {"pixels": "rgb24"}),
        ("raw.avi", "rawvideo", {}),
        ("rgb.mov", "png", {"pixels": "rgba"}),
    ],
)
def test_every_container_and_codec_gives_the_same_frames(tmp_path, caplog, name, codec, options):
    path = film.write_video(tmp_path / name, PICTURES, codec, **options)
    assert_shows(read(path), PICTURES)
    assert video.probe(path).seconds == pytest.approx(2, abs=0.35)
    assert not caplog.text


def test_a_run_of_jpegs_is_a_video_and_one_is_not(tmp_path):
    jpegs = [cv2.imencode(".jpg", picture)[1].tobytes() for picture in PICTURES]
    (tmp_path / "a.mjpg").write_bytes(b"".join(jpegs))
    (tmp_path / "b.mjpg").write_bytes(jpegs[0])
    assert len(read(tmp_path / "a.mjpg")) == len(PICTURES)
    with pytest.raises(InputError, match="a picture, not a video"):
        read(tmp_path / "b.mjpg")


def test_odd_sizes_and_grey(tmp_path):
    odd = [cv2.cvtColor(cv2.cvtColor(each[:191, :317], cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) for each in PICTURES]
    assert_shows(read(film.write_video(tmp_path / "a.mkv", odd, "libvpx-vp9")), odd)
    assert_shows(read(film.write_video(tmp_path / "b.mkv", odd, "ffv1", pixels="gray")), odd)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_video_is_turned_as_a_player_turns_it(tmp_path, degrees, mirrored):
    stored = [np.rot90(np.fliplr(picture) if mirrored else picture, -degrees // 90) for picture in PICTURES]
    path = film.write_video(
        tmp_path / "a.mp4", stored, adjust=lambda each: each.set_display_rotation(degrees, mirrored)
    )
    assert_shows(read(path), PICTURES)


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    narrow = [cv2.resize(picture, None, fx=0.5, fy=1, interpolation=cv2.INTER_AREA) for picture in PICTURES]
    path = film.write_video(tmp_path / "a.ts", narrow, adjust=with_context(sample_aspect_ratio=Fraction(2)))
    assert_shows(read(path), PICTURES, tolerance=6)
    assert video.probe(path).size == (film.HEIGHT, film.WIDTH)


def test_the_container_overrides_the_shape_of_the_pixels(tmp_path):
    path = film.write_video(tmp_path / "a.mp4", PICTURES, adjust=with_context(sample_aspect_ratio=Fraction(2)))
    path.write_bytes(path.read_bytes().replace(b"pasp\0\0\0\2\0\0\0\1", b"pasp\0\0\0\3\0\0\0\2"))
    assert video.probe(path).size == (film.HEIGHT, film.WIDTH * 3 // 2)


def test_interlaced_video_shows_one_moment(tmp_path):
    woven = np.array(PICTURES[:-1])
    woven[:, 1::2] = np.array(PICTURES[1:])[:, 1::2]
    frames = read(film.write_video(tmp_path / "a.ts", woven, **{"x264-params": "tff=1"}))
    fields = [cv2.resize(picture[::2], (film.WIDTH, film.HEIGHT)) for picture in PICTURES[:-1]]
    assert_shows(frames, fields)
    assert difference(frames[-1], woven[-1]) > 4


def test_a_clock_that_jumps_back_drops_nothing(tmp_path):
    halves = [
        film.write_video(tmp_path / f"{at}.ts", PICTURES[at : at + 10], times=[start + n / 10 for n in range(10)])
        for at, start in ((0, 500), (10, 3))
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    assert_shows(read(tmp_path / "a.ts"), PICTURES)
    assert video.probe(tmp_path / "a.ts").seconds == pytest.approx(2)


@pytest.mark.parametrize("suffix", ["ts", "mkv", "avi", "flv"])
def test_a_file_that_is_cut_short_is_used_as_far_as_it_goes(tmp_path, caplog, suffix):
    path = film.write_video(tmp_path / f"a.{suffix}", PICTURES * 3)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5 | 1])
    assert 28 <= len(read(path)) <= 42
    assert "cut short" in caplog.text


def test_reading_carries_on_after_a_hole(tmp_path, caplog):
    path = film.write_video(tmp_path / "a.ts", PICTURES * 3)
    data = path.read_bytes()
    middle = len(data) // 2 // 188 * 188
    path.write_bytes(data[:middle] + bytes(188 * 2000) + data[middle:])
    assert read(path)[-1].time == pytest.approx(5.9)
    assert "damaged part-way" in caplog.text


def test_a_file_that_vanishes_after_it_was_checked_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.mp4: No such file"):
        list(video.read_packets(source_of(tmp_path / "gone.mp4")))


def test_a_damaged_picture_in_a_folder_keeps_its_number(tmp_path):
    for number, picture in enumerate(PICTURES[:3]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), picture)
    (tmp_path / "1.png").write_bytes(b"")
    assert [(frame.number, frame.repeats) for frame in read(tmp_path)] == [(1, False), (2, True), (3, False)]


def sparsely(path, first_chunk=0, frames=0, time=None):
    source, codec = source_of(path), video.probe(path).codec
    decoder = decoding.Decoder(source, codec, frames, time, sparse=True)
    chunks = itertools.islice(enumerate(group_packets(source, codec, video.read_packets(source))), first_chunk, None)
    for number, (_, packets, keyframe, _) in chunks:
        for index, packet in enumerate(packets):
            yield from decoder.decode(packet, number if keyframe and not index else None)
    yield from decoder.drain()


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", B_FRAMES),
        ("a.ts", "libx264", {**B_FRAMES, "x264-params": "open-gop=1"}),
        ("a.avi", "mjpeg", {"pixels": "yuvj420p"}),
    ],
)
def test_skipping_frames_changes_no_number_time_or_picture(tmp_path, monkeypatch, name, codec, options):
    monkeypatch.setattr(decoding, "SKIPPED_FROM_PIXELS", 0)
    path = film.write_video(tmp_path / name, PICTURES * 4, codec, rate=25, g="26", **options)
    every, sparse = read(path), list(sparsely(path))
    assert [(frame.number, frame.time) for frame in sparse] == [(frame.number, frame.time) for frame in every]
    decoded = [frame for frame in sparse if not frame.repeats]
    assert len(decoded) < 0.7 * len(every)
    assert np.diff([frame.time for frame in decoded]).max() < decoding.LONGEST_SKIP_SECONDS
    assert all((frame.picture() == every[frame.number - 1].picture()).all() for frame in decoded)

    at = next(frame for frame in sparse if frame.opens_chunk)
    resumed = sparsely(path, at.opens_chunk, at.number - 1, sparse[at.number - 2].time)
    assert [outline(frame) for frame in resumed] == [outline(frame) for frame in sparse[at.number - 1 :]]


def outline(frame):
    return frame.number, frame.time, frame.repeats


def test_frames_over_the_limit_are_refused(tmp_path, monkeypatch):
    for module in (video, decoding):
        monkeypatch.setattr(module, "MAX_FRAME_PIXELS", 2 * film.WIDTH * film.HEIGHT)
    large = cv2.resize(PICTURES[0], None, fx=3, fy=3)
    for name in ("large.mp4", "large.ts"):
        with pytest.raises(InputError, match="8192x4320"):
            read(film.write_video(tmp_path / name, [large] * 3))
    grows = film.write_video(tmp_path / "grows.ts", PICTURES)
    grows.write_bytes(grows.read_bytes() + (tmp_path / "large.ts").read_bytes())
    assert {frame.size for frame in read(grows)} == {(film.HEIGHT, film.WIDTH)}
    for number, picture in enumerate([PICTURES[0], large]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), picture)
    with pytest.raises(InputError, match=r"1\.png: 960x576 is over the limit"):
        read(tmp_path)


def test_too_many_cameras_are_refused_before_any_file_is_opened(tmp_path):
    for number in range(limits.MAX_CAMERAS + 1):
        (tmp_path / f"{number}.mp4").touch()
    with pytest.raises(InputError, match="2,001 cameras are over the limit"):
        discover.discover([str(tmp_path)], Site())


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = film.write_video(
        tmp_path / "a.mp4", PICTURES, adjust=lambda stream: stream.metadata.update(handler_name="Tuer")
    )
    assert b"Tuer" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Tuer", b"T\xfcr!"))
    assert video.probe(path).size == (film.HEIGHT, film.WIDTH)
