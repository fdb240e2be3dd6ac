"""Runs the action that `treemem hooks` was asked for. Each imports only what it needs."""

import json
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from treemem_cli.hooks.destination import Destination
from treemem_cli.hooks.handler import handle_event
from treemem_cli.options.hooks import DEFAULT_TIMEOUT_SECONDS
from treemem_cli.project import project_root
from treemem_schemas.errors import InvalidInput


def hooks(arguments: Namespace) -> None:
    """Prints, installs or removes the hooks, runs one, or sends what they have captured."""
    if arguments.settings is not None and not (arguments.install or arguments.uninstall):
        raise InvalidInput("--settings needs --install or --uninstall")
    if arguments.run_hook:
        handle_event(arguments.space, arguments.dir, arguments.timeout)
    elif arguments.flush:
        _flush(arguments)
    elif arguments.uninstall:
        _uninstall(arguments)
    else:
        _print_or_install(arguments)


def _print_or_install(arguments: Namespace) -> None:
    from treemem import Memory
    from treemem_cli.hooks import settings
    from treemem_cli.output import print_progress

    destination = Destination.choose(arguments.space, arguments.dir)
    Memory(destination.space, "http://localhost", kafka="")  # This checks the name, and makes no request.
    # The path is absolute, because Claude Code may not have this shell's PATH.
    program = [sys.executable, "-P", "-m", "treemem_cli"]
    options = [] if arguments.space is None else [f"--space={arguments.space}"]
    if arguments.dir:
        options.append(f"--dir={destination.stack_folder}")
    timeout = [] if arguments.timeout == DEFAULT_TIMEOUT_SECONDS else [f"--timeout={arguments.timeout}"]
    ours = settings.hook_settings([*program, "hooks", "--run", *options, *timeout], arguments.timeout)
    if not arguments.install:
        print(json.dumps({"hooks": ours}, indent=2))
        return
    file = _settings_file(arguments)
    is_changed = settings.set_hooks(file, ours)
    server = shlex.join([*program, "mcp", *options, *(["--project"] if arguments.space is None else [])])
    print_progress(
        f"{'Installed the hooks in' if is_changed else 'The hooks are already in'} {file}\n"
        f"  this project's space: {destination.space}\n"
        f"  to add the tools too: claude mcp add treemem -- {server}"
    )


def _uninstall(arguments: Namespace) -> None:
    from treemem_cli.hooks.settings import set_hooks
    from treemem_cli.output import print_progress

    file = _settings_file(arguments)
    print_progress(
        f"Removed the hooks from {file}" if set_hooks(file, {}) else f"No hooks of treemem in {file}"
    )


def _flush(arguments: Namespace) -> None:
    from treemem_cli.hooks.sender import send_waiting
    from treemem_cli.output import print_progress

    destination = Destination.choose(arguments.space, arguments.dir)
    with destination.connect(arguments.timeout) as memory:
        send_waiting(destination.outbox(), memory)
    print_progress(f"No event waits for the space {destination.space}.")


def _settings_file(arguments: Namespace) -> Path:
    """Returns the file to change. The default is the one that is not committed, as it gets a local path."""
    if arguments.settings is None:
        return project_root() / ".claude" / "settings.local.json"
    return Path(arguments.settings).expanduser().absolute()
