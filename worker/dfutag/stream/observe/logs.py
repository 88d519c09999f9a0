"""JSON logs that never hold message text or secrets."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "message": record.getMessage(),
        }
        entry |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info and record.exc_info[0]:
            # An exception's message may quote its input, so only its type and its frames are kept.
            frames = traceback.extract_tb(record.exc_info[2])
            entry["error"] = record.exc_info[0].__name__
            entry["trace"] = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        return json.dumps(entry, default=str)


def log_as_json(level: str) -> None:
    """Only dfutag's own logs. A client's can hold records and settings, and its errors reach ours as their cause."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.getLogger("dfutag").addHandler(handler)
    logging.getLogger("dfutag").setLevel(level)
