"""Finds the programs that a shell command runs. It splits the text, and runs nothing."""

import re
from typing import NamedTuple

from treemem_core.languages.common_words import is_common

_MAX_COMMANDS = 6
_SEPARATOR = re.compile(r"&&|\|\|?|;|\n")
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_PROGRAM = re.compile(r"[^\W\d][\w.+-]{0,39}")
_VERSION = re.compile(r"(?<=[a-z]{3})[23](?:\.\d+)?$|\.exe$")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
# These run the program that follows them.
_WRAPPERS = frozenset({"sudo", "env", "time", "timeout", "nohup", "exec", "nice", "command", "xargs"})
# These only prepare the shell for the command that matters.
_PREPARATIONS = frozenset({"cd", "source", "export", "set", "pushd", "popd", "unset"})
# For these programs, the second word says what the command does. The names of the second set are words too.
_WELL_KNOWN = frozenset(
    """apk apt apt-get aws az conda deno dnf docker dotnet gcloud gh git gradle kubectl mvn npm npx pip pipx
    pnpm podman systemctl terraform uv yum""".split()  # noqa: SIM905
)
_WITH_SUBCOMMANDS = _WELL_KNOWN.union(
    ("brew", "bun", "bundle", "cargo", "composer", "gem", "go", "helm", "make", "mamba", "poetry", "yarn")
)


class Command(NamedTuple):
    """One program's part of a command line. `subcommand` is the "install" of "pip install", or else empty."""

    program: str
    subcommand: str


def commands_in(line: str) -> list[Command]:
    """Returns the first commands of a line, without those that only prepare the shell, unless all do."""
    script = _QUOTED.sub("''", line).partition("<<")[0]  # neither a quote nor a here-document is a command
    parts = _SEPARATOR.split(script)
    commands = [command for part in parts if (command := _command(part.split()))]
    working = [command for command in commands if command.program not in _PREPARATIONS]
    return (working or commands)[:_MAX_COMMANDS]


def program_name(word: str) -> str:
    """Returns a program's usual name: "pip" for "/usr/bin/pip3"."""
    return _VERSION.sub("", word.rpartition("/")[2].lower())


def is_an_everyday_word(name: str) -> bool:
    """Returns whether a text may well have a tool's name, such as "make", without meaning the tool."""
    return name not in _WELL_KNOWN and name.isalpha() and is_common(name)


def _command(words: list[str]) -> Command | None:
    for index, word in enumerate(words):
        if word in _WRAPPERS or word.startswith("-") or "=" in word or word[0].isdigit():
            continue
        program, rest = program_name(word.lstrip("(")), words[index + 1 :]
        if program == "python" and rest[:1] == ["-m"] and len(rest) > 1:
            program, rest = program_name(rest[1]), rest[2:]
        if not _PROGRAM.fullmatch(program):
            return None
        subcommands = filter(_SUBCOMMAND.fullmatch, rest[:3]) if program in _WITH_SUBCOMMANDS else iter(())
        return Command(program, next(subcommands, ""))
    return None
