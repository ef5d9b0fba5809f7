"""Progress on stderr, as readable lines or as one JSON object a line."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from reconciler.findings import Trouble
from reconciler.redaction import redact

_logger = logging.getLogger("reconciler")


def say(event: str, message: str, level: int = logging.INFO, **fields: Any) -> None:
    """`event` and `fields` are for programs: they appear in JSON logs only, and are permanent."""
    _logger.log(level, message, extra={"event": event, "fields": fields})


def crashed(what: str) -> None:
    _logger.exception(f"{what} failed unexpectedly. This is a bug in slurmcd.", extra={"event": "bug"})


def sentence(trouble: Trouble) -> str:
    return f"{trouble} {trouble.fix}".rstrip()


class Complaint:
    """Says a lasting problem once, and once more when it is over."""

    def __init__(self, event: str, over: str) -> None:
        self._event, self._over = event, over
        self._problem: str | None = None

    def update(self, problem: str | None) -> None:
        if problem and not (self._problem and _gist(problem) == _gist(self._problem)):
            say(f"{self._event}-failed", problem, logging.WARNING)
        elif self._problem and not problem:
            say(f"{self._event}-recovered", self._over)
        self._problem = problem


def _gist(problem: str) -> list[str]:
    """Leaves out figures, such as the milliseconds in curl's errors, which differ at each try."""
    return [word for word in problem.split() if not word.isdigit()]


class Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """An exception's text may quote a user's file."""
        return redact(super().formatException(ei))


class JsonFormatter(Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", "note"),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def log_to_stderr(formatter: Formatter) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    _logger.setLevel(logging.INFO)
