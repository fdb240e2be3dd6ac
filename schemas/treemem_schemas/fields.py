"""Defines the types of fields. Their bounds belong to the format, and no setting moves them.

Every reader of the log therefore agrees on which events are valid. `limits.py` has the adjustable bounds.
"""

import math
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from treemem_schemas.errors import from_validation

MAX_NAME = 512
MAX_DEPTH = 100
MAX_SECONDS = 100 * 366 * 86400
DEFAULT_TENANT = "default"
STEP_NUMBER = r"^[1-9][0-9]{0,8}(\.[1-9][0-9]{0,8})*$"

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SURROGATE = re.compile("[\ud800-\udfff]")

NodeType = Literal[
    "constraint", "preference", "fact", "goal", "task_state", "result", "experience", "summary", "observation"
]
# Readers see two more types, which only extraction makes.
ShownType = Literal[NodeType, "episode", "page"]
Layer = Literal["branch", "observation", "memory", "plan"]
Status = Literal["active", "pending", "quarantined", "superseded", "archived", "discarded", "erased"]
Source = Literal["user", "system", "agent", "tool", "web"]
UNTRUSTED_SOURCES = ("tool", "web")
Role = Literal["user", "assistant", "system", "developer", "tool"]
Verdict = Literal["useful", "irrelevant", "outdated"]
Outcome = Literal["applied", "duplicate", "rejected"]
TaskStatus = Literal["open", "succeeded", "failed"]
StepStatus = Literal["todo", "doing", "done", "failed", "skipped"]
ClaimState = Literal["held", "in_doubt", "completed", "failed"]


class Model(BaseModel):
    """The base of all input. Nothing is coerced, and an unknown field is an error."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], value: Any) -> M:
    """Returns a value as an instance of a model, or raises `InvalidInput` without quoting the value."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise from_validation(error.errors(include_input=False)) from None


def _check_unicode(text: str) -> str:
    if not text.isascii() and _SURROGATE.search(text):
        raise ValueError("holds a lone surrogate, which is not valid Unicode")
    return text


def _check_name(text: str) -> str:
    if not text.isprintable() and _CONTROL.search(text):
        raise ValueError("a name cannot hold control characters")
    return text


def _normalize_path(text: str) -> str:
    """Checks a path's depth and the length of its parts, and strips the slashes from its ends."""
    parts = _check_name(_check_unicode(text)).strip("/").split("/", MAX_DEPTH)
    if len(parts) > MAX_DEPTH:
        raise ValueError(f"a path has at most {MAX_DEPTH} parts")
    if not all(0 < len(part) <= MAX_NAME for part in parts):
        raise ValueError(f"each part of a path must have 1 to {MAX_NAME} characters")
    return "/".join(parts)


def _check_tenant(text: str) -> str:
    if "/" in text:
        raise ValueError("a tenant's name cannot hold '/'")
    return text


def to_time(value: Any) -> datetime:
    """Converts a datetime or ISO 8601 text to UTC. A time with no zone is taken to be in UTC."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("in UTC, this time lies outside the years 1 to 9999") from None
    except (TypeError, ValueError):
        raise ValueError("expected a datetime or ISO 8601 text, such as 2025-01-31T09:00:00Z") from None


def _to_seconds(value: Any) -> Any:
    return value.total_seconds() if isinstance(value, timedelta) else value


def _to_list(value: Any) -> Any:
    """Converts a tuple or a set to a list. A set is sorted, so that the same set gives the same event."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, tuple) else value


def json_depth(value: Any, levels_left: int = MAX_DEPTH) -> int:
    """Returns how deeply a JSON value nests. Raises ValueError for whatever JSON cannot carry faithfully."""
    if isinstance(value, dict | list | tuple):
        if not levels_left:
            raise ValueError(f"is nested more than {MAX_DEPTH} deep")
        if isinstance(value, dict):
            if not all(type(key) is str for key in value):
                raise ValueError("has a key that is not a string")
            value = [*value, *value.values()]
        return 1 + max((json_depth(item, levels_left - 1) for item in value), default=0)
    if isinstance(value, str):
        _check_unicode(value)
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("holds NaN or infinity, which JSON cannot carry")
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise ValueError("holds an integer beyond 64 bits; send it as a string")
    elif value is not None:
        raise ValueError(f"holds a {type(value).__name__}, which is not a JSON value")
    return 0


def _check_json(value: Any) -> Any:
    json_depth(value)
    return value


T = TypeVar("T")
# A list that also takes a tuple or a set, and reports only its first bad item.
Many = Annotated[list[T], Field(fail_fast=True), BeforeValidator(_to_list)]
Text = Annotated[str, AfterValidator(_check_unicode)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME), AfterValidator(_check_name)]
Tenant = Annotated[
    str, Field(min_length=1, max_length=64), AfterValidator(_check_name), AfterValidator(_check_tenant)
]
# An id from `ids.derive`.
NodeId = Annotated[str, Field(pattern=r"^[0-9a-f]{24}$")]
# A step's place in its plan, such as "2.1".
StepNumber = Annotated[str, Field(pattern=STEP_NUMBER, max_length=MAX_NAME)]
TreePath = Annotated[str, AfterValidator(_normalize_path)]
Time = Annotated[datetime, BeforeValidator(to_time)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS, allow_inf_nan=False), BeforeValidator(_to_seconds)]
# A number from 0 to 1.
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Version = Annotated[int, Field(ge=0, lt=2**53)]
Json = Annotated[Any, AfterValidator(_check_json)]
Metadata = Annotated[dict[Text, Any], BeforeValidator(_check_json)]
