"""Reads the camera and start time from the name that a video recorder gave a file."""

import re
from datetime import datetime
from pathlib import Path

from crosscam.errors import InputError

FIELDS = {
    "%Y": r"\d{4}",
    **dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), r"\d{2}"),
    "%f": r"\d{1,6}",
    "%z": r"Z|[+-]\d{2}:?\d{2}",
}
MAX_WILDCARDS = 3


class FilePattern:
    """A pattern such as `{camera}/%Y%m%d_%H%M%S_*`, which matches the end of a path with or without its suffix."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._fields: list[str] = []
        pieces = re.split(r"(\{camera\}|\*|%.)", pattern.replace("\\", "/"))
        if pieces.count("*") > MAX_WILDCARDS or pieces.count("{camera}") > MAX_WILDCARDS:
            raise InputError(f"file_pattern {pattern} has over {MAX_WILDCARDS} of * or of {{camera}}")
        self._has_camera = False
        self._regex = re.compile(rf"(?:^|/){''.join(map(self._translate, pieces))}(?:\.\w+)?$", re.IGNORECASE)
        if not {"%m", "%d", "%H", "%M"} <= set(self._fields) or not {"%Y", "%y"} & set(self._fields):
            raise InputError(f"file_pattern {pattern} needs at least %Y, %m, %d, %H and %M")

    def _translate(self, piece: str) -> str:
        if piece == "{camera}":
            repeated, self._has_camera = self._has_camera, True
            return "(?P=camera)" if repeated else "(?P<camera>[^/]+?)"
        if piece == "*":
            return "[^/]*?"
        if not piece.startswith("%"):
            return re.escape(piece)
        if piece not in FIELDS:
            raise InputError(f"file_pattern {self.pattern}: {piece} is not one of {' '.join(FIELDS)}")
        if piece in self._fields:
            return f"(?:{FIELDS[piece]})"  # The first is the start; a second belongs to the end time.
        self._fields.append(piece)
        return f"(?P<{piece[1]}>{FIELDS[piece]})"

    def read(self, path: Path) -> tuple[str | None, datetime] | None:
        """The camera, if the pattern has one, and the start time. None if the name does not fit."""
        match = self._regex.search(path.as_posix())
        if not match:
            return None
        try:
            start = datetime.strptime(" ".join(match[field[1]] for field in self._fields), " ".join(self._fields))
        except ValueError:
            raise InputError(f"{path}: its name holds no real date when read as {self.pattern}") from None
        return match.groupdict().get("camera"), start
