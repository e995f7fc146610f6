"""Tracks from the user's own tracker: a CSV file with `camera,track,time,image`."""

import csv
import itertools
import math
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from crosscam.config import camera_name
from crosscam.errors import InputError
from crosscam.ingest.limits import check_camera_count
from crosscam.messages import BATCH_SECONDS, Crop, Run, Segment, Source, TrackBatch, stable_id
from crosscam.pictures import read_crop, read_picture
from crosscam.times import is_dated, parse_time

COLUMNS = ("camera", "track", "time", "image")
MAX_CSV_BYTES = 256_000_000
MAX_LINE_LETTERS = 100_000
MAX_TRACK_NAME = 200
QUOTED_LETTERS = 200
HEADER_WITHIN_LINES = 20
SHORTENED_NUMBER = re.compile(r"\d([.,]\d{1,5})?E\+(09|[1-9]\d)")
DAY_NUMBERS = (36_526, 73_051)
"""The years 2000 to 2099, as a spreadsheet counts."""
FASTEST_FRAME_SECONDS = 0.002
SAME_MOMENT_SECONDS = 1e-4
MAX_CROPS_PER_TRACK = 32
"""A tracker may list every frame. More than this, spread over the track, adds only cost."""


class Row(NamedTuple):
    time: float
    track: str
    image: str


class StoredPart(NamedTuple):
    """How much of a track an earlier edition of the file has put in the store."""

    until: float
    open_track: str | None
    """Set if that run stopped before the track's end."""


def read_rows(path: Path, zone: tzinfo) -> dict[str, list[Row]]:
    """Each camera's rows in order of time, with every image proved readable."""
    cameras: dict[str, list[Row]] = defaultdict(list)
    dated = set()
    for line, (camera, track, time, image) in _records(path):
        try:
            if shortened := next(filter(SHORTENED_NUMBER.fullmatch, (track, time)), None):
                raise InputError(f"a spreadsheet has rounded {shortened}; format its column as text and fill it again")
            row = Row(parse_time(time, zone), sys.intern(track), str(path.parent / image.replace("\\", "/")))
            if not os.path.isfile(row.image):  # noqa: PTH113 - Path.is_file raises for a name that is too long
                raise InputError(f"there is no image {row.image[-QUOTED_LETTERS:]!r}")
            dated.add(is_dated(row.time))
            if len(dated) > 1:
                raise InputError("some times are dates and others are seconds from a start; use one kind")
            cameras[camera_name(camera)].append(row)
            check_camera_count(len(cameras))
        except (InputError, ValueError) as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not cameras:
        raise InputError(f"{path}: has no rows below its header")
    if _are_day_numbers([np.unique([row.time for row in rows]) for rows in cameras.values()]):
        raise InputError(
            f"{path}: its times look like a spreadsheet's day numbers, not seconds; "
            "format the column as yyyy-mm-dd hh:mm:ss.000 and save it again"
        )
    thinned = {camera: _thinned(sorted(set(rows))) for camera, rows in cameras.items()}
    for image in sorted({row.image for rows in thinned.values() for row in rows}):
        read_picture(Path(image))  # Now, so that a run does not stop part-way.
    return thinned


def _are_day_numbers(cameras: list[np.ndarray]) -> bool:
    """As seconds, these would be the frames of a camera faster than any, or all within a moment, hours from zero."""
    first, last = min(times[0] for times in cameras), max(times[-1] for times in cameras)
    steps = np.concatenate([np.diff(times) for times in cameras])
    too_fast = len(steps) > 0 and bool(np.mean(steps < FASTEST_FRAME_SECONDS) >= 0.5)
    if DAY_NUMBERS[0] <= first and last < DAY_NUMBERS[1]:
        return too_fast or (last - first < 1 and any((times != times.round(3)).any() for times in cameras))
    return too_fast and first >= 0 and last < 1  # A time of day alone is a fraction of day 0.


def _records(path: Path) -> Iterator[tuple[int, list[str]]]:
    try:
        if path.stat().st_size > MAX_CSV_BYTES:
            raise InputError(f"{path}: over the limit of 256 MB; split it by time")
        with path.open(encoding="utf-8-sig") as file:
            yield from _values(path, _lines(path, file))
    except UnicodeError:
        raise InputError(f'{path}: not UTF-8 text; save it as "CSV UTF-8"') from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file, or a quotation mark is never closed: {error}") from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_LETTERS + 1):
        if len(line) > MAX_LINE_LETTERS:
            raise InputError(f"{path}: has a line of over {MAX_LINE_LETTERS:,} characters")
        yield line


def _values(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    header_line, delimiter, names = _find_header(path, lines)
    places = [names.index(column) for column in COLUMNS]
    reader, read = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    for record in reader:
        line, read = header_line + read + 1, reader.line_num
        cells = [cell.strip() for cell in record]
        # Files that were joined end to end repeat their header.
        if not any(cells) or [cell.lower().strip('\ufeff"') for cell in cells] == names:
            continue
        if any(cell.partition("\n")[2].count(delimiter) >= len(names) - 1 for cell in cells):
            raise InputError(f"{path}, line {line}: a quotation mark is not closed, and swallows the rows below")
        values = [cells[place] if place < len(cells) else "" for place in places]
        if not all(values):
            raise InputError(f"{path}, line {line}: {COLUMNS[values.index('')]} is empty")
        if any(cells[len(names) :]):
            raise InputError(f"{path}, line {line}: has more values than the header has names")
        if len(values[1]) > MAX_TRACK_NAME:
            raise InputError(f"{path}, line {line}: a track's name has over {MAX_TRACK_NAME} characters")
        if delimiter == ";":  # Spreadsheets use semicolons where the comma is the decimal mark.
            values[2] = values[2].replace(",", ".")
        yield line, values


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, HEADER_WITHIN_LINES), 1):
        for delimiter in ",;\t|":
            names = [
                name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ]
            if set(COLUMNS) <= set(names):
                if repeated := [column for column in COLUMNS if names.count(column) > 1]:
                    raise InputError(f"{path}, line {number}: has two columns called {repeated[0]}")
                return number, delimiter, names
    raise InputError(f"{path}: has no header with the columns {','.join(COLUMNS)}")


def _thinned(rows: list[Row]) -> list[Row]:
    tracks = defaultdict(list)
    for row in rows:
        tracks[row.track].append(row)
    steps = range(MAX_CROPS_PER_TRACK)
    return sorted({each[round(k * (len(each) - 1) / steps[-1])] for each in tracks.values() for k in steps})


def fingerprint(rows: list[Row]) -> str:
    """Depends on what the rows say, not on how the file was saved or where it lies."""
    return stable_id([(row.time, row.track, Path(row.image).name, Path(row.image).stat().st_size) for row in rows])


def read_batches(
    run: Run, source: Source, rows: list[Row], stored: Mapping[str, StoredPart], after: int, then: float
) -> Iterator[TrackBatch]:
    """One camera's rows past position `after`. `then` is when the camera's next source starts."""
    shift = source.start - rows[0].time
    ends = {row.track: row.time + shift for row in rows}
    sent: Counter[str] = Counter()
    position = 0
    for _, group in itertools.groupby(rows, lambda row: math.floor(row.time / BATCH_SECONDS)):
        tracks, before = defaultdict(list), position
        for row in group:
            position, time = position + 1, row.time + shift
            if row.track not in stored or time > stored[row.track].until + SAME_MOMENT_SECONDS:
                tracks[row.track].append(row._replace(time=time))
        sent.update(tracks.keys())
        if position <= after:
            continue
        segments = [
            Segment(
                track=(stored[name].open_track if name in stored else None) or stable_id(source.id, name),
                number=sent[name] - 1,
                source=source.id,
                start=own[0].time,
                end=own[-1].time,
                held_until=ends[name],
                closed=own[-1].time == ends[name],
                crops=[Crop(row.time, read_crop(Path(row.image))) for row in own],
                name=name,
            )
            for name, own in tracks.items()
        ]
        last = position == len(rows)
        watermark = then if last else rows[position].time + shift
        yield TrackBatch(run, source, position, time, watermark, segments, position - before, last)
