"""Ids and paths. A writer derives them alone, so a receipt needs no answer from the fold."""

from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b

PROFILE = "profile"
EXPERIENCE = "experience"
DEFAULT_SESSION = "default"


def derive(*parts: str) -> str:
    """96 bits of BLAKE2b over the parts. Names hold no NUL, so it can separate them."""
    return blake2b("\0".join(parts).encode(), digest_size=12).hexdigest()


# Only for names, whose length is bounded. An idempotency key may be as long as a request.
_of_names = lru_cache(maxsize=8192)(derive)


def stream_key(tenant: str, space: str) -> str:
    return f"{tenant}/{space}"


def escape_segment(name: str) -> str:
    """A name as one part of a path."""
    return name.replace("%", "%25").replace("/", "%2F")


def unescape_segment(part: str) -> str:
    return part.replace("%2F", "/").replace("%25", "%")


def task_path(task: str, stage: str | None = None) -> str:
    return f"tasks/{escape_segment(task)}" + (f"/{escape_segment(stage)}" if stage else "")


def session_path(session: str | None) -> str:
    return f"sessions/{escape_segment(session or DEFAULT_SESSION)}"


def task_of(path: str) -> str | None:
    """The task whose branch a path lies in."""
    top, *rest = path.split("/", 2)
    return unescape_segment(rest[0]) if top == "tasks" and rest else None


def branch_path(task: str | None, path: str | None) -> str:
    """The branch that a task and a path name together, leaving stages aside."""
    if task is None:
        if path is None or (task := task_of(path)) is None:
            return path or PROFILE
        path = "/".join(path.split("/")[2:])
    return task_path(task) + (f"/{path}" if path else "")


def lineage(path: str) -> list[str]:
    """A path's ancestors from the top, then itself."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]


def branch_id(path: str) -> str:
    return _of_names("branch", path)


@lru_cache(maxsize=1024)
def branch_ids(path: str) -> Mapping[str, str]:
    """The branches on the way to a path, from the top: each one's id and path."""
    return {branch_id(step): step for step in lineage(path)}


def unkeyed_id(event_id: str) -> str:
    return _of_names("event", event_id)


def keyed_id(branch: str, key: str) -> str:
    return _of_names("slot", branch, key)


def claim_id(task: str, key: str) -> str:
    return derive("claim", task, key)


def progress_id(task: str) -> str:
    return derive("progress", task)
