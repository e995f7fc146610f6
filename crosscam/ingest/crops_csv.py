"""Tracks from the user's own tracker: a CSV file with `camera,track,time,image`."""

import csv
import io
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from crosscam.config import camera_name
from crosscam.errors import InputError
from crosscam.messages import BATCH_SECONDS, Crop, Run, Segment, Source, TrackBatch, stable_id
from crosscam.pictures import read_crop, read_picture
from crosscam.times import is_dated, parse_time

COLUMNS = ("camera", "track", "time", "image")
MAX_CSV_BYTES = 256_000_000
HEADER_WITHIN_LINES = 20
MAX_CROPS_PER_TRACK = 32
"""A tracker may list every frame. More than this, spread over the track, adds only cost."""


class Row(NamedTuple):
    time: float
    track: str
    image: str


def read_rows(path: Path, zone: tzinfo) -> dict[str, list[Row]]:
    """Each camera's rows in order of time, with every image proved readable."""
    cameras: dict[str, list[Row]] = defaultdict(list)
    dated = set()
    for line, (camera, track, time, image) in _records(path):
        try:
            row = Row(parse_time(time, zone), track, str(path.parent / image.replace("\\", "/")))
            if not Path(row.image).is_file():
                raise InputError(f"there is no image {row.image}")
            dated.add(is_dated(row.time))
            if len(dated) > 1:
                raise InputError("some times are dates and others are seconds from a start; use one kind")
            cameras[camera_name(camera)].append(row)
        except (InputError, ValueError, OSError) as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not cameras:
        raise InputError(f"{path}: has no rows below its header")
    thinned = {camera: _thinned(sorted(set(rows))) for camera, rows in cameras.items()}
    for image in sorted({row.image for rows in thinned.values() for row in rows}):
        read_picture(Path(image))  # Now, because mending an image part-way would make the file a new source.
    return thinned


def _records(path: Path) -> Iterator[tuple[int, list[str]]]:
    try:
        if path.stat().st_size > MAX_CSV_BYTES:
            raise InputError(f"{path}: over the limit of 256 MB; split it by time")
        text = io.StringIO(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise InputError(f'{path}: not UTF-8 text; save it as "CSV UTF-8"') from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    try:
        header_line, delimiter, names = _find_header(path, text)
        places = [names.index(column) for column in COLUMNS]
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        for record in reader:
            cells = [cell.strip() for cell in record]
            if not any(cells) or [cell.lower() for cell in cells] == names:
                continue
            line = header_line + reader.line_num
            values = [cells[place] if place < len(cells) else "" for place in places]
            if not all(values):
                raise InputError(f"{path}, line {line}: {COLUMNS[values.index('')]} is empty")
            if any(cells[len(names) :]):
                raise InputError(f"{path}, line {line}: has more values than the header has names")
            if delimiter == ";":  # Spreadsheets use semicolons where the comma is the decimal mark.
                values[2] = values[2].replace(",", ".")
            yield line, values
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file: {error}") from None


def _find_header(path: Path, text: io.StringIO) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(text, HEADER_WITHIN_LINES), 1):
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


def read_batches(run: Run, source: Source, rows: list[Row], after: int, then: float) -> Iterator[TrackBatch]:
    """One camera's rows past position `after`. `then` is when the camera's next source starts."""
    shift = source.start - rows[0].time
    ends = {row.track: row.time + shift for row in rows}
    sent: Counter[str] = Counter()
    position = 0
    for _, group in itertools.groupby(rows, lambda row: math.floor(row.time / BATCH_SECONDS)):
        tracks = defaultdict(list)
        for row in group:
            tracks[row.track].append(row._replace(time=row.time + shift))
            position += 1
        sent.update(tracks.keys())
        if position <= after:
            continue
        segments = [
            Segment(
                track=stable_id(source.id, name),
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
        time, watermark = max(each.end for each in segments), then if last else rows[position].time + shift
        yield TrackBatch(run, source, position, time, watermark, segments, sum(map(len, tracks.values())), last)
