"""Implements the commands that use one space from the shell, such as `remember`, `recall` and `log`.

Each run is a new client, which cannot know what earlier runs wrote. So reads pass `after=LATEST`, which
waits until everything that is in the log has been applied.
"""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from treemem import EventRecord, InvalidInput, Memory, NotFound, Unavailable
from treemem_cli.output import escape_controls, one_line, print_json, print_progress
from treemem_schemas.api import LATEST

_POLL_SECONDS = 0.25


def remember(arguments: Namespace) -> None:
    """Stores a memory, and prints its id and its position in the log."""
    text = arguments.text
    if text == "-":
        try:
            text = sys.stdin.buffer.read().decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise InvalidInput("standard input is not UTF-8; convert it with iconv") from None
    options = {name: getattr(arguments, name) for name in ("type", "task", "path", "key", "tags")}
    with Memory(arguments.space) as memory:
        receipt = memory.remember(text, **options)
    if arguments.json:
        print_json({"id": receipt.id, "position": receipt.position})
    else:
        print(receipt.id, receipt.position)


def recall(arguments: Namespace) -> None:
    """Searches a space, and prints the hits, best first."""
    names = ("limit", "type", "task", "tags", "also", "path", "agent", "min_score")
    options = {name: getattr(arguments, name) for name in names}
    with Memory(arguments.space) as memory:
        hits = memory.recall(arguments.query, after=LATEST, **options)
    if arguments.json:
        print_json(hits)
        return
    lines = []
    for hit in hits:
        lines.append(f"{hit.score:5.2f}  {hit.id}  {hit.type:<12}{one_line(hit.passage)}")
        if arguments.why:
            lines.append(
                " " * 7 + ", ".join(f"{one_line(signal)} {share:.2f}" for signal, share in hit.why.items())
            )
    print("\n".join(lines) or "Nothing found.")


def ask(arguments: Namespace) -> None:
    """Prints the LLM's answer to a question, and then the nodes that it cites."""
    with Memory(arguments.space) as memory:
        answer = memory.ask(arguments.question, arguments.budget, after=LATEST)
    if arguments.json:
        print_json(answer)
        return
    print(escape_controls(answer.text))
    for node in answer.nodes:
        print(f"  {node.id}  {one_line(node.text)}")


def profile(arguments: Namespace) -> None:
    """Prints what is true of the user now."""
    with Memory(arguments.space) as memory:
        context = memory.profile(arguments.budget, after=LATEST)
    if arguments.json:
        print_json(context)
    else:
        print(escape_controls(context.text) or f"Nothing is known that fits in {arguments.budget} tokens.")


def forget_about(arguments: Namespace) -> None:
    """Hides all that is about a subject, and lists it."""
    with Memory(arguments.space) as memory:
        memory.tasks(after=LATEST)  # waits for the writes of earlier commands
        nodes = memory.forget_about(arguments.query, arguments.dry_run)
    if arguments.json:
        print_json(nodes)
        return
    for node in nodes:
        print(f"{node.id}  {node.type:<12}{one_line(node.text)}")
    print_progress(f"{'Would hide' if arguments.dry_run else 'Hid'} {len(nodes)} of the space's nodes.")


def resume(arguments: Namespace) -> None:
    """Prints the text that an agent needs to continue a task, and its checks on standard error."""
    with Memory(arguments.space) as memory:
        recovery = memory.resume(arguments.task, arguments.budget, trace=arguments.trace)
    if arguments.json:
        print_json(recovery)
        return
    print(escape_controls(recovery.text), flush=True)
    skipped = ", ".join(f"{count} {cause}" for cause, count in recovery.skipped.items()) or "none"
    checks = ", ".join(f"{name} {'ok' if passed else 'FAILED'}" for name, passed in recovery.checks.items())
    for node in recovery.trace or ():
        print_progress(f"{node.id}  {node.weight:.3f}  {node.type:<12}{node.outcome}")
    print_progress(f"\nread {recovery.read}; skipped {skipped}; checks: {checks}")


def extract_again(arguments: Namespace) -> None:
    """Has the workers extract a space's facts again, and returns once the order is applied."""
    with Memory(arguments.space) as memory:
        if arguments.space not in memory.spaces(after=LATEST):
            raise NotFound(f"there is no space {arguments.space!r}")
        memory.extract_again().wait()
    print(f"The workers are reading {escape_controls(arguments.space)} again, oldest turn first.")


def log(arguments: Namespace) -> None:
    """Prints a space's events with their outcomes. With `--follow`, continues until it is interrupted."""
    filters = {name: getattr(arguments, name) for name in ("since", "until", "agent", "outcome")}
    if arguments.follow and arguments.until:
        raise InvalidInput("--follow has no end, so leave out --until")
    with Memory(arguments.space) as memory:
        events = memory.events(after=LATEST, **filters)
        if arguments.follow:
            for event in _follow(memory, events, filters):
                print(event.model_dump_json() if arguments.json else _format_event(event), flush=True)
        elif arguments.json:
            print_json(events)
        else:
            print("\n".join(map(_format_event, events)) or "No events.")


def _follow(memory: Memory, events: list[EventRecord], filters: dict[str, Any]) -> Iterator[EventRecord]:
    """Yields `events`, and then polls for later ones for ever.

    During an outage it reports each new error once and keeps trying. Afterwards it has missed nothing.
    """
    last_position, last_error = "", None
    while True:
        yield from (event for event in events if event.position > last_position)
        if events:
            last_position = filters["since"] = events[-1].position
        time.sleep(_POLL_SECONDS)
        try:
            events, last_error = memory.events(**filters), None
        except Unavailable as error:
            if str(error) != last_error:
                last_error = str(error)
                print_progress(f"treemem: {error}; still trying")


def _format_event(event: EventRecord) -> str:
    summary = f"{event.type.split('.')[1]:<14}{event.outcome:<10}{event.agent or '-'}"
    return escape_controls(f"{event.position}  {event.time:%F %T}  {summary}  {event.reason or ''}".rstrip())
