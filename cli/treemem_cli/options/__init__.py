"""The commands and their options. Nothing slow is imported here, so that `--help` is quick."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import Any, NoReturn

AddCommand = Callable[..., ArgumentParser]


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"treemem: {message}; `{self.prog} --help` has examples\n")


def int_between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise ArgumentTypeError(f"expected a whole number from {least} to {most}, not {text!r}")
        return int(text)

    return number


def adder(commands: Any) -> AddCommand:
    def add(
        name: str, run: str, about: str, *examples: str, space: bool | None = None, json: bool = False
    ) -> ArgumentParser:
        """`examples` are arguments. `space` says whether --space is required; None leaves it out."""
        command: ArgumentParser = commands.add_parser(
            name, help=about, description=about, formatter_class=RawDescriptionHelpFormatter
        )
        lines = [f"  {command.prog} {example}".rstrip() for example in examples or [""]]
        command.epilog = "\n".join(["examples:", *lines])
        command.set_defaults(run=run)
        if space is not None:
            command.add_argument("--space", required=space, help=None if space else "only this one")
        if json:
            command.add_argument("--json", action="store_true", help="print JSON, for scripts")
        return command

    return add
