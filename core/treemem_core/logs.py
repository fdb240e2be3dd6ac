"""Writes logs as JSON lines. They hold names, ids and positions, and never a memory's content."""

import logging
import os
import sys
import traceback
from datetime import UTC, datetime

import orjson

from treemem_schemas.errors import InvalidInput, TreememError

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def describe(error: BaseException) -> str:
    """Returns an error's message if it is treemem's own, and otherwise only its type.

    Another library's message may quote content.
    """
    return str(error) if isinstance(error, TreememError) else type(error).__name__


class JsonFormatter(logging.Formatter):
    """Formats a record as one line of JSON, including the `extra` fields of treemem's own loggers."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "role": self._role,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.name.startswith("treemem"):
            line |= {name: value for name, value in vars(record).items() if name not in _STANDARD_ATTRIBUTES}
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line |= {"error": describe(error), "stack": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}
        return orjson.dumps(line, default=str).decode()


def configure(role: str) -> None:
    """Sends this process's logs to standard error, at the level that TREEMEM_LOG_LEVEL names."""
    level = os.environ.get("TREEMEM_LOG_LEVEL", "info").upper()
    if level not in logging.getLevelNamesMapping():
        raise InvalidInput("TREEMEM_LOG_LEVEL must be debug, info, warning or error")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter(role))
    # Libraries stay at warning whatever the level: kafka-python's debug lines quote whole records.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in ("treemem_core", "treemem_services", "treemem_workers"):
        logging.getLogger(name).setLevel(level)
    # These log every retry; what comes of the retries is logged by its callers.
    for name in ("kafka", "psycopg.pool"):
        logging.getLogger(name).setLevel(logging.WARNING if level == "DEBUG" else logging.CRITICAL)
