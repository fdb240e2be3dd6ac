"""Handles one of Claude Code's hook events, quickly, and without ever failing."""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from treemem_cli.hooks.destination import Destination
from treemem_schemas.errors import InvalidInput, Unavailable

CAPTURED_EVENTS = ("UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd")
# A session's start gives this share of its time to the events that wait, so that it sees the latest plan.
_SENDING_SHARE = 0.4
_POLL_SECONDS = 0.05


def handle_event(space: str | None, dir_option: str | None, timeout: float) -> None:
    """Handles the event on standard input. An error goes to standard error, which only a debug log shows."""
    try:
        event = _read_event()
        destination = Destination.choose(space, dir_option, event.get("cwd"))
        if event["hook_event_name"] == "SessionStart":
            print(json.dumps(_start_session(event, destination, timeout)))
        # Like the import of a transcript, this leaves out a subagent's steps. Its report is a tool's result.
        elif event["hook_event_name"] in CAPTURED_EVENTS and not event.get("agent_id"):
            destination.outbox().put(event | {"transcript_bytes": _transcript_bytes(event)})
            wake_sender(destination)
    except Exception as error:
        print(f"treemem: {error}", file=sys.stderr)


def wake_sender(destination: Destination) -> None:
    """Starts the background process that empties the outbox, unless one is running."""
    outbox = destination.outbox()
    with suppress(BlockingIOError), outbox.lock("sender", wait=False) as lock, outbox.open_log() as log:
        # The sender inherits the lock, but none of the hook's pipes, whose end Claude Code waits for.
        subprocess.Popen(
            [sys.executable, "-P", "-m", "treemem_cli.hooks.sender", str(lock.fileno()), *destination],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )


def _read_event() -> dict[str, Any]:
    with suppress(ValueError):
        match json.loads(sys.stdin.buffer.read()):
            case {"hook_event_name": str(), "session_id": str()} as event:
                return dict(event)
    raise InvalidInput("expected a hook's JSON on standard input, with hook_event_name and session_id")


def _transcript_bytes(event: dict[str, Any]) -> int:
    """Returns how long the transcript is now, which places the event in its conversation."""
    try:
        return Path(event["transcript_path"]).expanduser().stat().st_size
    except (KeyError, TypeError, ValueError, OSError):
        return 0


def _start_session(event: dict[str, Any], destination: Destination, timeout: float) -> dict[str, Any]:
    """Returns the hook's output: the memory for the model, or within `timeout` a warning for the user."""
    outputs: list[dict[str, Any]] = []

    def load() -> None:
        try:
            outputs.append(_load_memory(event, destination, timeout))
        except Exception as error:
            outputs.append(_warning(str(error)))

    # A daemon thread does not keep the process alive, whatever it is waiting for.
    thread = threading.Thread(target=load, daemon=True)
    thread.start()
    thread.join(timeout)
    waited_for = "the API has not answered" if destination.url else "the local stack is not ready"
    return outputs[0] if outputs else _warning(f"{waited_for} after {timeout} s")


def _load_memory(event: dict[str, Any], destination: Destination, timeout: float) -> dict[str, Any]:
    outbox = destination.outbox()
    if event.get("source") == "resume":
        with suppress(Unavailable):  # A full outbox is emptied below.
            outbox.put(event)
    if outbox.waiting():
        wake_sender(destination)
    from treemem_cli.hooks.briefing import require_listener, write_briefing

    if destination.url:
        require_listener(destination.url, timeout)
    with destination.connect(timeout, start=True) as memory:
        deadline = time.monotonic() + _SENDING_SHARE * timeout
        while (unsent := len(outbox.waiting())) and time.monotonic() < deadline:
            wake_sender(destination)
            time.sleep(_POLL_SECONDS)
        text = write_briefing(memory, event["session_id"])
    output: dict[str, Any] = {
        "hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}
    }
    if unsent:
        output["systemMessage"] = (
            f"treemem: events not yet stored: {unsent}. `treemem hooks --flush` says why."
        )
    return output


def _warning(cause: str) -> dict[str, Any]:
    return {"systemMessage": f"treemem: this session starts without memory: {cause}"}
