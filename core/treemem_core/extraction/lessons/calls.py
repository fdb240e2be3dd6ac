"""Defines a tool call as lessons keep it: its tool, and the start of each argument."""

import re
from functools import cached_property
from itertools import islice
from typing import Any

import orjson
from pydantic import BaseModel

from treemem_core.extraction.lessons.shell import Command, commands_in
from treemem_core.extraction.values import parse_json
from treemem_core.languages.terms import word_terms

COMMAND = "command"
"""The key under which a call keeps the command line that it gave to a shell."""
_COMMAND_KEYS = (COMMAND, "cmd", "command_line", "commandLine")
_SHELL_NAME = re.compile(r"bash|shell|terminal|zsh|^sh$|^cmd$", re.IGNORECASE)
_MAX_ARGUMENTS = 6
_MAX_KEY_CHARS = 40
_MAX_VALUE_CHARS = 80
_MAX_COMMAND_CHARS = 200
_OPERAND = re.compile(r"[\w./@-]+")
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\da-zA-Z_]+")
# A call whose name begins with one of these changes nothing, so it mends nothing that would change something.
_INSPECTIONS = frozenset(
    """cat check describe diff echo fetch file find get glob grep head help info less list log ls ps pwd query
    read rg search show stat status tail tree view wc whereis which whoami""".split()  # noqa: SIM905
)


class Call(BaseModel):
    """A call of a tool. `turn` is the id of the turn that it is quoted from."""

    tool: str
    arguments: dict[str, str] = {}
    turn: str = ""

    @cached_property
    def commands(self) -> list[Command]:
        """Returns the commands that it gave to a shell, if it did."""
        return commands_in(self.arguments.get(COMMAND, "")) if len(self.arguments) == 1 else []

    @property
    def name(self) -> str:
        """Returns the program that it ran, or else its tool."""
        return self.commands[0].program if self.commands else self.tool

    @property
    def kind(self) -> str:
        """Returns what it does, whatever its values: its tool, or its program with any subcommand."""
        return " ".join(self.commands[0]).strip() if self.commands else self.tool

    @cached_property
    def name_words(self) -> list[str]:
        """Returns the words of its kind, in lower case."""
        return [word.lower() for word in _NAME_WORD.findall(self.kind)]

    @cached_property
    def value_terms(self) -> frozenset[str]:
        """Returns the terms of its values, without those that name it."""
        return word_terms(" ".join(self.arguments.values())) - word_terms(self.kind)

    @cached_property
    def operands(self) -> frozenset[str]:
        """Returns the words of its values, with each path whole, and without flags or its own name."""
        words = _OPERAND.findall(" ".join(self.arguments.values()).lower())
        return frozenset(word for word in words if not word.startswith("-")) - {*self.kind.split()}

    @cached_property
    def options(self) -> frozenset[str]:
        """Returns the flags of its command, or else the names of its arguments."""
        if not self.commands:
            return frozenset(self.arguments)
        return frozenset(w.partition("=")[0] for w in self.arguments[COMMAND].split() if w.startswith("-"))

    @property
    def only_inspects(self) -> bool:
        """Returns whether it seems only to read something."""
        if self.commands:
            line = self.arguments[COMMAND]
            is_reading = all(_INSPECTIONS.intersection(command) for command in self.commands)
            return (is_reading and " >" not in line) or bool(self.options & {"--help", "--version"})
        return not _INSPECTIONS.isdisjoint(self.name_words[:1])

    def text(self) -> str:
        """Returns a command in backticks, and any other call as `tool(key=value)`."""
        if self.commands:
            return f"`{self.arguments[COMMAND]}`"
        shown = ", ".join(f"{key}={value}" if key else value for key, value in self.arguments.items())
        return f"{self.tool}({shown})" if shown else self.tool


def read_call(tool: str, arguments: str, turn_id: str) -> Call:
    """Returns the call of a tool with these arguments, which are usually a JSON object."""
    data = parse_json(arguments)
    if not isinstance(data, dict):
        data = {COMMAND if _SHELL_NAME.search(tool) else "": arguments} if arguments.strip() else {}
    if line := _command_line(tool, data):
        line = _one_line(line.strip()[: 4 * _MAX_COMMAND_CHARS].replace("\n", "; "), _MAX_COMMAND_CHARS)
        return Call(tool=tool, arguments={COMMAND: line}, turn=turn_id)
    values = {
        _one_line(key, _MAX_KEY_CHARS): _one_line(value, _MAX_VALUE_CHARS)
        for key, value in islice(data.items(), _MAX_ARGUMENTS)
    }
    return Call(tool=tool, arguments=values, turn=turn_id)


def _command_line(tool: str, data: dict[str, Any]) -> str | None:
    """Returns the command line among a call's arguments. An editor's `command`, such as "view", is none."""
    line = next((data[key] for key in _COMMAND_KEYS if key in data), None)
    if isinstance(line, list) and all(isinstance(word, str) for word in line):
        line = line[2] if len(line) == 3 and line[1] in ("-c", "-lc") else " ".join(line)
    if isinstance(line, str) and (len(data) == 1 or " " in line or _SHELL_NAME.search(tool)):
        return line
    return None


def _one_line(value: Any, max_chars: int) -> str:
    """Returns a value as one line. A long one is cut between words, so that no value is half quoted."""
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    line = " ".join(text[: 4 * max_chars].split())
    if len(line) <= max_chars:
        return line
    return (line[:max_chars].rpartition(" ")[0] or line[:max_chars]) + "…"
