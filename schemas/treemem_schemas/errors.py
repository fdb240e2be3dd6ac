"""Defines every error that treemem raises on purpose. A message names the cause, and never quotes content."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar


class TreememError(Exception):
    """The base of all of treemem's errors. `code` names the error in HTTP replies and in the journal."""

    code: ClassVar[str] = "error"


class InvalidInput(TreememError):
    """An argument or a setting is wrong, or is past a limit."""

    code = "invalid_input"


class NotFound(TreememError):
    """The node, task, snapshot or position does not exist in this space."""

    code = "not_found"


class Conflict(TreememError):
    """Another write got in first."""

    code = "conflict"


class Unauthorized(TreememError):
    """The token or the broker's credentials are missing, wrong, or do not allow this."""

    code = "unauthorized"


class Unavailable(TreememError):
    """A server did not answer in time. A write that raised this may still have happened."""

    code = "unavailable"


class Halted(Unavailable):
    """Waiting will not help: a space is parked, or the fold has stopped, until an operator acts."""

    code = "halted"


_BY_CODE = {kind.code: kind for kind in (InvalidInput, NotFound, Conflict, Unauthorized, Unavailable, Halted)}


def from_code(code: str, message: str) -> TreememError:
    """Returns the error that a code stands for. An unknown code gives the base error."""
    return _BY_CODE.get(code, TreememError)(message)


def from_validation(problems: Sequence[Mapping[str, Any]]) -> InvalidInput:
    """Turns pydantic's first three errors into one line that names the fields, but not their values."""
    lines = []
    for problem in problems[:3]:
        location = () if problem["type"] == "json_invalid" else problem["loc"]
        parts = [part for part in location[:-1] if part not in ("body", "content")] + list(location[-1:])
        field = ".".join(str(part)[:40] for part in parts)
        cause = problem["msg"].removeprefix("Value error, ")
        lines.append(f"{field}: {cause}" if field else cause)
    return InvalidInput("; ".join(lines))
