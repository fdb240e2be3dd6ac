"""A space from the shell. Each command is a new client, so each read waits for the log's end."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from treemem import EventRecord, InvalidInput, Memory, Unavailable
from treemem_cli.output import escape_controls, one_line, print_json, print_progress
from treemem_schemas.api.common import LATEST

_FOLLOW_SECONDS = 0.25


def remember(arguments: Namespace) -> None:
    text = arguments.text
    if text == "-":
        try:
            text = sys.stdin.buffer.read().decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise InvalidInput("standard input is not UTF-8; convert it with iconv") from None
    given = {name: getattr(arguments, name) for name in ("type", "task", "path", "key", "tags")}
    with Memory(arguments.space) as memory:
        receipt = memory.remember(text, **given)
    if arguments.json:
        print_json({"id": receipt.id, "position": receipt.position})
    else:
        print(receipt.id, receipt.position)


def recall(arguments: Namespace) -> None:
    given = {name: getattr(arguments, name) for name in ("limit", "type", "task", "tags", "also")}
    with Memory(arguments.space) as memory:
        hits = memory.recall(arguments.query, after=LATEST, **given)
    if arguments.json:
        return print_json(hits)
    lines = []
    for hit in hits:
        lines.append(f"{hit.score:5.2f}  {hit.id}  {hit.type:<12}{one_line(hit.passage)}")
        if arguments.why:
            lines.append(" " * 7 + ", ".join(f"{name} {share:.2f}" for name, share in hit.why.items()))
    return print("\n".join(lines) or "Nothing found.")


def resume(arguments: Namespace) -> None:
    with Memory(arguments.space) as memory:
        recovery = memory.resume(arguments.task, arguments.budget)
    if arguments.json:
        return print_json(recovery)
    print(escape_controls(recovery.text), flush=True)
    skipped = ", ".join(f"{count} {cause}" for cause, count in recovery.skipped.items()) or "none"
    checks = ", ".join(f"{name} {'ok' if passed else 'FAILED'}" for name, passed in recovery.checks.items())
    return print_progress(f"\nread {recovery.read}; skipped {skipped}; checks: {checks}")


def log(arguments: Namespace) -> None:
    given = {name: getattr(arguments, name) for name in ("since", "until", "agent", "outcome")}
    if arguments.follow and arguments.until:
        raise InvalidInput("--follow has no end, so leave out --until")
    with Memory(arguments.space) as memory:
        events = memory.events(after=LATEST, **given)
        if arguments.follow:
            for event in _followed(memory, events, given):
                print(event.model_dump_json() if arguments.json else _line(event), flush=True)
    return print_json(events) if arguments.json else print("\n".join(map(_line, events)) or "No events.")


def _followed(memory: Memory, events: list[EventRecord], given: dict[str, Any]) -> Iterator[EventRecord]:
    """It outlasts an outage, and misses nothing over one."""
    last, complaint = "", None
    while True:
        yield from (event for event in events if event.position > last)
        last = events[-1].position if events else last
        time.sleep(_FOLLOW_SECONDS)
        try:
            given["since"] = last or given["since"]
            events, complaint = memory.events(**given), None
        except Unavailable as error:
            if str(error) != complaint:
                print_progress(f"treemem: {(complaint := str(error))}; still trying")


def _line(event: EventRecord) -> str:
    what = f"{event.type.split('.')[1]:<14}{event.outcome:<10}{event.agent or '-'}"
    return escape_controls(f"{event.position}  {event.time:%F %T}  {what}  {event.reason or ''}".rstrip())
