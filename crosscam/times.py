"""Parses and formats the times that users type and read."""

import math
from datetime import UTC, datetime, timedelta, tzinfo

from crosscam.errors import InputError

FIRST_DATED_SECOND = 100_000_000
"""Times from this one on (in 1973) are Unix times. Smaller ones count from the start of undated files."""

LAST_SECOND = 10_000_000_000


def readings(local: datetime, zone: tzinfo) -> list[float]:
    """Returns the Unix times that a local time can mean: two when clocks go back, and none in a skipped hour."""
    if local.tzinfo:
        return [local.timestamp()]
    first, second = (local.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return sorted({first, second}) if first <= second else []


def parse_time(text: str, zone: tzinfo) -> float:
    """Parses seconds, or an ISO 8601 date and time, into seconds. A time without an offset is read in `zone`."""
    text = text.strip()
    try:
        seconds = float(text)
    except ValueError:
        seconds = _parse_date(text, zone)
    if not (math.isfinite(seconds) and abs(seconds) < LAST_SECOND):
        raise InputError(f"{text[:40]!r} is out of range for a time; times are in seconds, not milliseconds")
    return seconds


def _parse_date(text: str, zone: tzinfo) -> float:
    try:
        moments = readings(datetime.fromisoformat(text.upper().replace("/", "-")), zone)
    except (ValueError, OverflowError):
        advice = "write seconds, or a date such as 2027-01-31T09:30:00"
        raise InputError(f"{text[:40]!r} is not a time; {advice}") from None
    if len(moments) != 1:
        fault = "happens twice" if moments else "does not exist"
        raise InputError(f"{text} {fault} in {zone} because the clocks change; add its offset, such as +01:00")
    return moments[0]


def is_dated(seconds: float) -> bool:
    return seconds >= FIRST_DATED_SECOND


def as_datetime(seconds: float, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(round(seconds, 3), UTC).astimezone(zone)


def for_programs(seconds: float, zone: tzinfo) -> str:
    """Formats a time as ISO 8601 with its offset for dated footage, and as seconds for undated."""
    return as_datetime(seconds, zone).isoformat(timespec="milliseconds") if is_dated(seconds) else f"{seconds:.3f}"


def for_people(seconds: float, zone: tzinfo) -> str:
    """Formats a time as a date and time for dated footage, and as H:MM:SS.S for undated."""
    if is_dated(seconds):
        return as_datetime(seconds, zone).isoformat(" ", "seconds")
    whole, tenths = divmod(round(abs(seconds) * 10), 10)
    return f"{'-' * (seconds < 0)}{timedelta(seconds=whole)}.{tenths}"
