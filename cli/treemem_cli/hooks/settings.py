"""Adds treemem's hooks to a settings file of Claude Code, or takes them out, and keeps everything else."""

import json
import math
import os
import re
import shlex
import shutil
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from treemem._files.decoding import TextFile
from treemem_cli.hooks.handler import CAPTURED_EVENTS
from treemem_schemas.errors import InvalidInput

# For each event, its groups. A group has `hooks`, and runs for every tool or source if it has no `matcher`.
Hooks = dict[str, list[dict[str, Any]]]
_OWN_COMMAND = re.compile(r"""\btreemem(?:_cli)?["']? hooks --run\b""")
_CAPTURE_TIMEOUT_SECONDS = 5


def hook_settings(command: list[str], start_timeout: int) -> Hooks:
    """Returns the value of `hooks` that runs this command at each event that treemem handles."""
    # Status 2 would block the user's prompt, and any other shows an error, as when treemem is uninstalled.
    line = f"{shlex.join(command)} || true"
    timeouts = {"SessionStart": start_timeout + _CAPTURE_TIMEOUT_SECONDS}
    timeouts |= dict.fromkeys(CAPTURED_EVENTS, _CAPTURE_TIMEOUT_SECONDS)
    return {
        event: [{"hooks": [{"type": "command", "command": line, "timeout": timeout}]}]
        for event, timeout in timeouts.items()
    }


def set_hooks(file: Path, ours: Hooks) -> bool:
    """Makes `ours` the only hooks of treemem in a file, and returns whether that changed it.

    Raises:
        InvalidInput: The file cannot be read as settings, or cannot be written. It is left as it was.
    """
    try:
        text, encoding = _read(file)
        before = _parse(text)
        after = _merged(before, ours)
        if after != before:
            _write(file.resolve(), _formatted(after, text, encoding, _newline(file)))
    except (InvalidInput, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InvalidInput(f"{file} was not changed: {cause}") from None
    return after != before


def _read(file: Path) -> tuple[str, str]:
    """Returns a file's text and its encoding. A file that does not exist yet is empty."""
    if not file.exists():
        return "", "utf-8"
    with ExitStack() as resources:
        source = TextFile(resources, file, None)
        return "".join(source.lines()), source.encoding


def _newline(file: Path) -> str:
    return "\r\n" if file.exists() and b"\r" in file.read_bytes() else "\n"


def _parse(text: str) -> dict[str, Any]:
    try:
        settings = json.loads(
            text if text.strip() else "{}",
            object_pairs_hook=_unique,
            parse_float=_finite,
            parse_constant=_refuse,
        )
    except json.JSONDecodeError as error:
        raise InvalidInput(
            f"line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). "
            "Claude Code takes no comments or trailing commas either; mend it and run this again"
        ) from None
    if not isinstance(settings, dict):
        raise InvalidInput("it must hold one JSON object")
    if not isinstance(settings.get("hooks"), dict | None):
        raise InvalidInput('"hooks" must be an object, with a list for each event')
    return settings


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Builds an object. It refuses a key that stands twice, since writing it back would lose one value."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise InvalidInput(f"the key {json.dumps(key)} stands twice in one object; merge the two")
        result[key] = value
    return result


def _finite(number: str) -> float:
    """Parses a number. It refuses one that would be written back as `Infinity`, which is not JSON."""
    if math.isinf(value := float(number)):
        raise InvalidInput(f"the number {number} is too large")
    return value


def _refuse(constant: str) -> NoReturn:
    raise InvalidInput(f"{constant} is not valid JSON")


def _merged(settings: dict[str, Any], ours: Hooks) -> dict[str, Any]:
    """Returns the settings with `ours` in place of treemem's earlier hooks, and without what that empties."""
    hooks = deepcopy(settings.get("hooks") or {})
    for event in dict.fromkeys([*hooks, *ours]):
        groups, wanted = hooks.get(event, []), ours.get(event, [])
        if not isinstance(groups, list):
            if wanted:
                raise InvalidInput(f'"hooks"."{event}" must be a list')
            continue
        if [group for group in groups if _own_hooks(group)] == wanted:
            continue
        hooks[event] = [*_without_own_hooks(groups), *wanted]
        if not hooks[event]:
            del hooks[event]
    if hooks == (settings.get("hooks") or {}):
        return settings
    return settings | {"hooks": hooks} if hooks else {k: v for k, v in settings.items() if k != "hooks"}


def _own_hooks(group: Any) -> list[Any]:
    match group:
        case {"hooks": list(hooks)}:
            return [h for h in hooks if isinstance(h, dict) and _OWN_COMMAND.search(str(h.get("command")))]
    return []


def _without_own_hooks(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        if not (own := _own_hooks(group)):
            kept.append(group)
        elif others := [hook for hook in group["hooks"] if hook not in own]:
            kept.append(group | {"hooks": others})
    return kept


def _formatted(settings: dict[str, Any], old_text: str, old_encoding: str, newline: str) -> bytes:
    """Returns the file's new content, with its old indentation and line endings.

    Any form of Unicode becomes plain UTF-8, which is what Claude Code reads. Another encoding is a guess,
    so it is kept, which keeps the user's bytes even if the guess is wrong.
    """
    indent = re.search(r'^[ \t]+(?=")', old_text, re.MULTILINE)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    text = text.replace("\n", newline)
    if old_encoding.startswith("utf"):
        return text.encode(errors="backslashreplace")  # That is JSON's escape for half of a surrogate pair.
    if not all(char.isascii() or char in old_text for char in text):
        raise InvalidInput(f"it seems to be in {old_encoding}; save it as UTF-8")
    return text.encode(old_encoding)


def _write(file: Path, content: bytes) -> None:
    """Replaces a file in one step, so that Claude Code never reads half of it. It keeps its permissions."""
    if file.exists() and not os.access(file, os.W_OK):
        raise InvalidInput("it is read-only")
    file.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.write_bytes(content)
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
