"""Empties an outbox in the background. The hooks run this module, and it ends when they fall silent."""

import json
import os
import sys
import time
from datetime import UTC, datetime

from treemem import InvalidInput, Memory, TreememError, Unauthorized
from treemem_cli.hooks.capture import store_event
from treemem_cli.hooks.destination import Destination
from treemem_cli.hooks.handler import wake_sender
from treemem_cli.hooks.outbox import Outbox
from treemem_cli.output import print_progress

# Staying for the agent's next step saves starting a process for each.
_IDLE_SECONDS = 30
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1
_TIMEOUT_SECONDS = 5


def send_waiting(outbox: Outbox, memory: Memory) -> None:
    """Stores the waiting events in order. One that can never be stored is reported, and holds up no other."""
    with outbox.lock("sending", wait=True):
        for file in outbox.waiting():
            try:
                store_event(memory, json.loads(file.read_bytes()))
            except (InvalidInput, ValueError, LookupError, TypeError, RecursionError) as error:
                _log(f"an event is set aside as {file.rename(file.with_suffix('.refused'))}: {error}")
            else:
                file.unlink()


def _send_until_idle(destination: Destination, outbox: Outbox) -> TreememError | None:
    """Sends events as they come, until none has gone for a while. Returns any error that stops them."""
    problem, deadline = None, time.monotonic() + _IDLE_SECONDS
    while time.monotonic() < deadline and outbox.folder.exists():
        if outbox.waiting():
            try:
                # The local stack may have another port after a restart, so each round connects again.
                with destination.connect(_TIMEOUT_SECONDS) as memory:
                    send_waiting(outbox, memory)
                problem, deadline = None, time.monotonic() + _IDLE_SECONDS
            except TreememError as error:
                if not problem:
                    _log(f"events wait: {error}")
                problem = error
                if isinstance(error, Unauthorized):  # The next hook may bring a better token.
                    time.sleep(_RETRY_SECONDS)
                    break
        time.sleep(_RETRY_SECONDS if problem else _POLL_SECONDS)
    return problem


def _log(text: str) -> None:
    print_progress(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {text}")


def main(lock_descriptor: str, *destination_fields: str) -> None:
    """Runs the sender, which has inherited the lock that keeps a second one from starting."""
    destination = Destination(*destination_fields)
    outbox = destination.outbox()
    problem = _send_until_idle(destination, outbox)
    os.close(int(lock_descriptor))
    # A hook that came just before the lock was released has left its event to this process.
    if not problem and outbox.waiting():
        wake_sender(destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
