"""A space from the shell. Each command is a new client, so each read waits for the log's end."""

import sys
from argparse import Namespace

from treemem import InvalidInput, Memory
from treemem_cli.output import harmless, one_line, print_json
from treemem_schemas.reads import LATEST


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
    print(harmless(recovery.text), flush=True)
    skipped = ", ".join(f"{count} {cause}" for cause, count in recovery.skipped.items()) or "none"
    checks = ", ".join(f"{name} {'ok' if passed else 'FAILED'}" for name, passed in recovery.checks.items())
    return print(f"\nread {recovery.read}; skipped {skipped}; checks: {checks}", file=sys.stderr)


def log(arguments: Namespace) -> None:
    given = {name: getattr(arguments, name) for name in ("since", "until", "agent", "outcome")}
    with Memory(arguments.space) as memory:
        events = memory.events(after=LATEST, **given)
    if arguments.json:
        return print_json(events)
    lines = [
        f"{e.position}  {e.time:%F %T}  {e.type.split('.')[1]:<14}{e.outcome:<10}"
        f"{e.agent or '-'}  {e.reason or ''}"
        for e in events
    ]
    return print("\n".join(map(str.rstrip, lines)) or "No events.")
