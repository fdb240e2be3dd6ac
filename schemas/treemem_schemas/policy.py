"""Defines a space's policy: how its nodes are weighed, what upkeep keeps, and how facts are extracted."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, get_args
from zoneinfo import available_timezones

from pydantic import BaseModel, Field, ValidationError

from treemem_schemas.errors import InvalidInput, from_validation
from treemem_schemas.fields import NodeType, Share

Preset = Literal["assistant", "short_task", "long_project"]
Days = Annotated[float, Field(ge=0, le=36500)]
HalfLife = Annotated[float, Field(gt=0, le=36500)]
Count = Annotated[int, Field(ge=1, lt=2**53)]

MAX_INSTRUCTION_CHARS = 2000
# The settings that concern what workers make of the text. A preset leaves them as they are.
EXTRACTION_SETTINGS = frozenset({"timezone", "extract_instructions", "forget_on_request", "consolidate"})


class Policy(BaseModel, frozen=True, defer_build=True, json_schema_serialization_defaults_required=True):
    """Holds a space's settings, which docs/lifecycle.md explains. Defaults suit a long-lived assistant."""

    base: Share = 0.6
    recency: Share = 0.2
    relevance: Share = 0.2
    half_life_days: HalfLife = 7
    half_lives: dict[str, HalfLife] = Field(default_factory=dict)
    threshold: Share = 0.3
    capacity: Count = 100_000
    depth: Count = 6
    session_turns: Count = 500
    compact_after_days: Days = 30
    bulky_bytes: Count = 16_384
    bulky_kept: Count = 200
    snapshots_kept: Count = 20
    versions_kept: Count = 100
    grace_days: Days = 7
    # Only `parse_policy` checks the name, so that a client needs no time zone database to read a reply.
    timezone: str | None = None
    extract_instructions: Annotated[str, Field(max_length=MAX_INSTRUCTION_CHARS)] | None = None
    forget_on_request: bool = True
    consolidate: bool = True


# The settings in which each preset differs from the defaults.
PRESETS: dict[str, dict[str, Any]] = {
    "assistant": {},
    "short_task": {
        "half_life_days": 1,
        "threshold": 0.35,
        "capacity": 2000,
        "session_turns": 100,
        "compact_after_days": 0,
        "bulky_kept": 20,
        "snapshots_kept": 5,
        "versions_kept": 10,
        "grace_days": 1,
    },
    "long_project": {
        "half_life_days": 90,
        "threshold": 0.2,
        "capacity": 500_000,
        "depth": 12,
        "compact_after_days": 180,
        "snapshots_kept": 200,
        "versions_kept": 1000,
        "grace_days": 30,
    },
}


def parse_policy(settings: Mapping[str, Any]) -> Policy:
    """Returns the default policy with these settings changed, or raises `InvalidInput`."""
    if unknown := settings.keys() - Policy.model_fields.keys():
        raise InvalidInput(
            f"a policy has no setting {min(unknown)!r}; it has {', '.join(Policy.model_fields)}"
        )
    try:
        policy = Policy.model_validate(settings, strict=True)
    except ValidationError as error:
        raise from_validation(error.errors(include_input=False)) from None
    if unknown := policy.half_lives.keys() - set(get_args(NodeType)):
        raise InvalidInput(f"half_lives: there is no type {min(unknown)!r}")
    if abs(policy.base + policy.recency + policy.relevance - 1) > 1e-6:
        raise InvalidInput("base, recency and relevance must add up to 1")
    if policy.timezone is not None and policy.timezone not in _timezone_names():
        raise InvalidInput(
            f"timezone: there is no zone {policy.timezone[:64]!r}; "
            "give an IANA name, such as 'Asia/Shanghai' or 'America/New_York'"
        )
    return policy


@cache
def _timezone_names() -> set[str]:
    """Returns the IANA names. "localtime" is not one, since it would differ from server to server."""
    return available_timezones() - {"localtime"}
