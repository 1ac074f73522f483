"""Logs on standard error, one line a record: JSON for machines, or text for people."""

import json
import logging
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _STANDARD}


class _Json(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "pid": record.process,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = (f"{name}={json.dumps(value, default=str)}" for name, value in _fields(record).items())
        return " ".join((super().formatMessage(record), *fields))


def configure(role: str, style: str, level: str) -> None:
    """Libraries log warnings only: uvicorn's and websockets' other records quote URLs and headers."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Json(role) if style == "json" else _Text(f"%(asctime)s %(levelname)-7s {role}: %(message)s", "%H:%M:%S")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("keepsight_cluster", "keepsight_service", "keepsight_worker"):
        logging.getLogger(package).setLevel(level.upper())
