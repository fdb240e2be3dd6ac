"""Derives ids and paths. A writer can derive them alone, so a receipt needs no answer from the fold."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

PROFILE = "profile"
EXPERIENCE = "experience"
DOCUMENTS = "documents"
DEFAULT_SESSION = "default"
_ID_BYTES = 12
# The fold asks for each id several times: to load its row, for the journal, and in the handler.
_CACHED_PATHS = 256
_CACHED_EVENTS = 4096


def derive(*parts: str) -> str:
    """Returns 96 bits of BLAKE2b over the parts, in hex. NUL separates them, since no name contains one."""
    return blake2b("\0".join(parts).encode(), digest_size=_ID_BYTES).hexdigest()


def derive_from(first: str, others: Iterable[str]) -> str:
    """Returns what `derive` gives for these parts, without holding them all."""
    hasher = blake2b(first.encode(), digest_size=_ID_BYTES)
    for part in others:
        hasher.update(f"\0{part}".encode())
    return hasher.hexdigest()


def stream_key(tenant: str, space: str) -> str:
    """Returns the key of a space's records in the log."""
    return f"{tenant}/{space}"


def escape_segment(name: str) -> str:
    """Escapes a name, so that it makes exactly one part of a path."""
    return name.replace("%", "%25").replace("/", "%2F")


def unescape_segment(part: str) -> str:
    """Returns the name that one part of a path stands for."""
    return part.replace("%2F", "/").replace("%25", "%")


def task_path(task: str, stage: str | None = None) -> str:
    """Returns the path of a task's branch, or of one of its stages."""
    root = f"tasks/{escape_segment(task)}"
    return f"{root}/{escape_segment(stage)}" if stage else root


@lru_cache(maxsize=_CACHED_PATHS)
def session_path(session: str | None) -> str:
    """Returns the path of a session's branch."""
    return f"sessions/{escape_segment(session or DEFAULT_SESSION)}"


def document_path(name: str) -> str:
    """Returns the path of a document's branch, outside any task or relative to a task's branch."""
    return f"{DOCUMENTS}/{escape_segment(name)}"


def is_in_document(path: str) -> bool:
    """Returns whether a path has the shape of a document's branch, in a task or outside any."""
    parts = path.split("/")
    return parts[2:-1] == [DOCUMENTS] if parts[0] == "tasks" else parts[:-1] == [DOCUMENTS]


@lru_cache(maxsize=_CACHED_PATHS)
def task_of(path: str) -> str | None:
    """Returns the name of the task in whose branch a path lies, if it lies in one."""
    top, *rest = path.split("/", 2)
    return unescape_segment(rest[0]) if top == "tasks" and rest else None


def branch_path(task: str | None, path: str | None) -> str:
    """Returns the branch that a write's `task` and `path` name together, leaving the task's stage out.

    With a task, the path is relative to the task's branch. With neither, the branch is `profile`.
    """
    if task is None:
        if path is None or (task := task_of(path)) is None:
            return path or PROFILE
        path = "/".join(path.split("/")[2:])
    return f"{task_path(task)}/{path}" if path else task_path(task)


def lineage(path: str) -> list[str]:
    """Returns the paths of a branch's ancestors, from the top down, and then its own."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]


@lru_cache(maxsize=_CACHED_PATHS)
def branch_id(path: str) -> str:
    """Returns the id of the branch at a path."""
    return derive("branch", path)


@lru_cache(maxsize=_CACHED_PATHS)
def branch_ids(path: str) -> tuple[str, ...]:
    """Returns the `branch_id` of each path in `lineage(path)`, hashing each part of the path only once."""
    hasher, result = blake2b(b"branch\0", digest_size=_ID_BYTES), []
    for part in path.encode().split(b"/"):
        hasher.update(part)
        result.append(hasher.hexdigest())
        hasher.update(b"/")
    return tuple(result)


@lru_cache(maxsize=_CACHED_EVENTS)
def unkeyed_id(event_id: str) -> str:
    """Returns the id of the node that an event makes when it has no key."""
    return derive("event", event_id)


@lru_cache(maxsize=_CACHED_PATHS)
def keyed_id(branch: str, key: str) -> str:
    """Returns the id of the node that a key names within a branch."""
    return derive("slot", branch, key)


def claim_id(task: str, key: str) -> str:
    """Returns the id of a task's claim."""
    return derive("claim", task, key)


def progress_id(task: str) -> str:
    """Returns the id of a task's progress summary."""
    return derive("progress", task)
