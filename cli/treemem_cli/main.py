"""Reads the command line. A command's module is imported only when it runs."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from treemem_schemas.errors import TreememError

_EXAMPLES = """examples:
  treemem up --detach && eval "$(treemem env)"
  treemem remember --space alice --type constraint --task laptops "Budget is at most 5000"
  treemem recall --space alice budget
  treemem verify
"""
Add = Callable[..., ArgumentParser]


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise ArgumentTypeError(f"expected a whole number from {least} to {most}, not {text!r}")
        return int(text)

    return number


def _stack_commands(add: Add) -> None:
    up = add("up", "stack:up", "download, start and supervise the local stack")
    up.add_argument("--detach", action="store_true", help="return once it is ready")
    up.add_argument("--workers", type=_between(1, 64), default=2, metavar="N", help="fold workers (2)")
    down = add("down", "stack:down", "stop the local stack; its data stays")
    down.add_argument("--wipe", action="store_true", help="delete its data too, for good")
    status = add("status", "status:status", "show processes, lag and what needs an operator", json=True)
    for command in (up, down, status, add("env", "stack:env", "print the local stack's settings for eval")):
        command.add_argument("--dir", help="the stack's folder (TREEMEM_DIR, or the user's data folder)")


def _role_commands(add: Add) -> None:
    api = add("api", "roles:api", "serve the HTTP API")
    worker = add("worker", "roles:worker", "run a Celery worker")
    worker.add_argument(
        "--queues", nargs="+", metavar="QUEUE", help="any of fold, embed, extract and upkeep (all)"
    )
    worker.add_argument("--concurrency", type=_between(1, 256), default=1, metavar="N", help="processes (1)")
    for command, port, what in ((api, 8420, "the API"), (worker, 0, "/metrics, /healthz and /readyz")):
        command.add_argument("--host", default="127.0.0.1", help="where to listen (127.0.0.1)")
        command.add_argument(
            "--port", type=_between(0, 65535), default=port, help=f"for {what} ({port or 'any free one'})"
        )
    add("dispatcher", "roles:dispatcher", "watch the log and nudge the workers")
    add("migrate", "roles:migrate", "create the topics, and create or upgrade the tables")


def _space_commands(add: Add) -> None:
    remember = add("remember", "spaces:remember", "store a memory", space=True, json=True)
    remember.add_argument("text", help="the memory, or - to read it from standard input")
    remember.add_argument("--key", help="a slot that a later write can replace")
    remember.add_argument("--path", help="the branch to put it in")
    recall = add("recall", "spaces:recall", "search a space", space=True, json=True)
    recall.add_argument("query")
    recall.add_argument("--limit", type=int, default=10, metavar="N", help="how many hits (10)")
    recall.add_argument("--also", action="append", metavar="SPACE", help="search this too; may be repeated")
    recall.add_argument("--why", action="store_true", help="show each signal's share of the score")
    for command in (remember, recall):
        command.add_argument("--type", help="constraint, preference, fact, goal, result, ...")
        command.add_argument("--task", help="the task that it belongs to")
        command.add_argument("--tag", action="append", dest="tags", metavar="TAG", help="may be repeated")
    resume = add(
        "resume", "spaces:resume", "print what is needed to go on with a task", space=True, json=True
    )
    resume.add_argument("task")
    resume.add_argument("--budget", type=int, default=1500, metavar="TOKENS", help="its size (1500)")
    forget = add("forget", "removing:forget", "hide nodes, until they are restored", space=True)
    erase = add("erase", "removing:erase", "erase nodes or a whole space, for good", space=True)
    erase.add_argument("--all", action="store_true", help="the whole space")
    for command in (forget, erase):
        command.add_argument("ids", nargs="*", metavar="ID")
        command.add_argument("--type", help="every node of this type")
        command.add_argument("--tag", action="append", dest="tags", metavar="TAG", help="may be repeated")
        command.add_argument("--about", metavar="QUERY", help="every node that has one of these words")
        command.add_argument("--yes", action="store_true", help="do not ask first")
    revert = add("revert", "removing:revert", "undo the writes of an agent, a release or a time")
    revert.add_argument("--space")
    revert.add_argument("--all-spaces", action="store_true", help="every space of the token's tenant")
    for name in ("--since", "--until"):
        revert.add_argument(name, metavar="POSITION_OR_TIME")
    revert.add_argument("--agent")
    revert.add_argument("--release")
    revert.add_argument("--dry-run", action="store_true", help="only show what would change")
    log = add("log", "spaces:log", "list a space's events and their outcomes", space=True, json=True)
    for name in ("--since", "--until"):
        log.add_argument(name, metavar="POSITION_OR_TIME")
    log.add_argument("--agent", help="only this agent's")
    log.add_argument("--outcome", choices=["applied", "duplicate", "rejected"])


def _operator_commands(add: Add) -> None:
    replay = add("replay", "recovery:replay", "fold a space from the log alone", space=True, json=True)
    replay.add_argument(
        "--from", dest="start", metavar="POSITION_OR_SNAPSHOT", help="list changes since this"
    )
    replay.add_argument("--to", dest="end", metavar="POSITION", help="or a time (the log's end)")
    for command in (
        replay,
        add("rebuild", "recovery:rebuild", "fold the log again while reads and writes go on", space=False),
        add(
            "verify",
            "recovery:verify",
            "exit 0 only if live and replayed trees are equal",
            space=False,
            json=True,
        ),
        add("skip", "recovery:skip", "pass over the event that has parked a space", space=True),
    ):
        command.add_argument("--tenant", help="the space's tenant (TREEMEM_TENANT, or default)")
    upkeep = add("upkeep", "upkeep:upkeep", "archive, decay, compact, purge and finish erasures")
    upkeep.add_argument("--now", action="store_true", required=True, help="the workers do it hourly anyway")
    upkeep.add_argument("--repair", action="store_true", help="write damaged segments again from Kafka")
    reopen = add("reopen", "upkeep:reopen", "after Kafka is lost, go on from the archive")
    reopen.add_argument("--yes", action="store_true", help="without it, only say what is lost")
    letters = add("dead-letters", "status:dead_letters", "list records that no space could fold", json=True)
    letters.add_argument(
        "--limit", type=_between(1, 10**6), default=100, metavar="N", help="the newest (100)"
    )


def _token_commands(add: Add) -> None:
    create = add("create", "tokens:create", "print a new signed token")
    create.add_argument("--tenant", required=True)
    create.add_argument(
        "--grant",
        action="append",
        metavar="PATTERN=SCOPES",
        help="such as 'team-*=read,write,erase'; may be repeated ('*=read,write')",
    )
    create.add_argument("--agent", help="the only agent that it may act as")
    create.add_argument("--expires", metavar="TIME", help="such as 30d, 12h, 15m or 90s (never)")


def _adder(commands: Any) -> Add:
    def add(name: str, run: str, about: str, space: bool | None = None, json: bool = False) -> ArgumentParser:
        """`space` says whether --space is required; None leaves it out."""
        command: ArgumentParser = commands.add_parser(name, help=about, description=about)
        command.set_defaults(run=run)
        if space is not None:
            command.add_argument("--space", required=space, help=None if space else "only this one")
        if json:
            command.add_argument("--json", action="store_true", help="print JSON, for scripts")
        return command

    return add


def parser() -> ArgumentParser:
    top = ArgumentParser(
        "treemem",
        description="Memory for AI agents that can always be rebuilt.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (_stack_commands, _space_commands, _operator_commands, _role_commands):
        group(_adder(commands))
    token = commands.add_parser("token", help="make tokens for the API")
    _token_commands(_adder(token.add_subparsers(metavar="ACTION", required=True)))
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    module, function = arguments.run.split(":")
    try:
        status = getattr(import_module(f"treemem_cli.{module}"), function)(arguments) or 0
        sys.stdout.flush()
        return status
    except TreememError as error:
        cause = str(error)
    except ModuleNotFoundError as error:
        cause = f"this command needs {error.name}; install treemem with its extra: pip install '.[server]'"
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        cause = str(error)
    except KeyboardInterrupt:
        return 130
    print(f"treemem: {cause}", file=sys.stderr)
    return 1
