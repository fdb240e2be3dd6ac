"""The `treemem` command: its subcommands, with their flags and defaults."""

import argparse
from contextlib import suppress
from importlib.metadata import entry_points
from unittest.mock import patch

from compat.comparing import lost

# Tried on every argument that converts its value, to notice a range that has narrowed.
_SAMPLES = ("0", "1", "64", "256", "65535", "1000000", "10000000", "1000000000")


def describe():
    """Describes the installed command. Its parser is caught as the entry point is about to use it."""
    (script,) = entry_points(group="console_scripts", name="treemem")
    with (
        patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse,
        suppress(SystemExit),
    ):
        script.load()()
    return describe_parser(parse.call_args.args[0], "treemem")


def describe_parser(parser, command):
    """Maps a command, and each of its subcommands, to its arguments. A positional one goes by its number."""
    arguments, positionals = {}, 0
    described = {command: arguments}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                described |= describe_parser(subparser, f"{command} {name}")
        elif not action.option_strings:
            positionals += 1
            arguments[f"argument {positionals}"] = _describe_argument(action)
        elif not isinstance(action, argparse._HelpAction):
            arguments |= {flag: _describe_argument(action) for flag in action.option_strings}
    return described


def breaks(old, new):
    """Lists what would break a script that was written for the `old` commands."""
    found = []
    for command, before in old.items():
        if (after := new.get(command)) is None:
            found.append(f"{command} is gone")
            continue
        promised = {
            flag: {key: one[key] for key in one.keys() - {"required"}} for flag, one in before.items()
        }
        found += lost(promised, after, command)
        for flag, one in after.items():
            if one["required"] and not before.get(flag, {}).get("required"):
                found.append(f"{command}/{flag} is now required")
    return found


def _describe_argument(action):
    described = {"required": action.required, "nargs": action.nargs}
    if not action.required:
        described["default"] = action.default
    if isinstance(action, argparse._AppendAction):
        described["repeats"] = True
    if action.choices:
        described["takes"] = dict.fromkeys(action.choices, True)
    else:
        described["takes"] = {text: True for text in (*_SAMPLES, "any text") if _takes(action, text)}
    return described


def _takes(action, text):
    try:
        (action.type or str)(text)
    except (ValueError, argparse.ArgumentTypeError):
        return False
    return action.nargs != 0
