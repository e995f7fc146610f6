"""A service's log: one JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

FACTS = ("camera", "topic", "partition", "offset")


class _JsonLines(logging.Formatter):
    def __init__(self, service: str, site: str) -> None:
        super().__init__()
        self._origin = {"service": service, "site": site}

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        facts = {name: getattr(record, name) for name in FACTS if hasattr(record, name)}
        line = {"time": moment, "level": record.levelname.lower(), **self._origin, "message": record.getMessage()}
        return json.dumps(line | facts)


def log_as_json(service: str, site: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service, site))
    logging.getLogger("crosscam").handlers = [handler]
