"""Writes a service's log to standard error, as one JSON object per line."""

import json
import logging
from datetime import UTC, datetime

EXTRA_FIELDS = ("camera", "topic", "partition", "offset")


class _JsonLines(logging.Formatter):
    def __init__(self, service: str, site: str) -> None:
        super().__init__()
        self._origin = {"service": service, "site": site}

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        extra = {name: getattr(record, name) for name in EXTRA_FIELDS if hasattr(record, name)}
        line = {"time": moment, "level": record.levelname.lower(), **self._origin, "message": record.getMessage()}
        return json.dumps(line | extra)


def log_as_json(service: str, site: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service, site))
    logging.getLogger("crosscam").handlers = [handler]
