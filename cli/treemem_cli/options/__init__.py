"""Declares the subcommands and their flags. Nothing slow is imported here, so that `--help` is quick."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import Any, NoReturn

# Declares one subcommand, and returns its parser. `command_adder` makes one, and describes its arguments.
AddCommand = Callable[..., ArgumentParser]


class Parser(ArgumentParser):
    """Reports a mistake on the command line in one line, without the whole usage text."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"treemem: {message}; `{self.prog} --help` has examples\n")


def int_between(minimum: int, maximum: int) -> Callable[[str], int]:
    """Returns an argparse `type` that accepts a whole number within these bounds."""

    def parse(text: str) -> int:
        if not (text.isdecimal() and minimum <= int(text) <= maximum):
            raise ArgumentTypeError(f"expected a whole number from {minimum} to {maximum}, not {text!r}")
        return int(text)

    return parse


def command_adder(subparsers: Any) -> AddCommand:
    """Returns a function that adds subcommands to the result of `add_subparsers`."""

    def add(
        name: str, run: str, summary: str, *examples: str, space: bool | None = None, json: bool = False
    ) -> ArgumentParser:
        """Adds a subcommand, and returns its parser.

        Args:
            name: What the user types.
            run: The module of `treemem_cli` whose function of the same name runs it, or `module:function`.
            summary: The line that `--help` shows.
            examples: The arguments of each example in `--help`, after `--space` if that is required.
            space: True adds a required `--space`, False an optional one, and None adds none.
            json: Whether to add `--json`.
        """
        command: ArgumentParser = subparsers.add_parser(
            name, help=summary, description=summary, formatter_class=RawDescriptionHelpFormatter
        )
        start = f"{command.prog} --space alice" if space else command.prog
        lines = [f"  {start} {example}".rstrip() for example in examples or [""]]
        command.epilog = "\n".join(["examples:", *lines])
        command.set_defaults(run=run if ":" in run else f"{run}:{name.replace('-', '_')}")
        if space is not None:
            command.add_argument("--space", required=space, help="the space" if space else "only this space")
        if json:
            command.add_argument("--json", action="store_true", help="print JSON, for scripts")
        return command

    return add
