"""One way in which a secret is written."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

# Chinese has no gap before a number, so `\b` will not do; and in JSON a line ends with the letter n.
START = r"(?:(?<![0-9A-Za-z_])|(?<=\\[nrt]))"
END = r"(?![0-9A-Za-z_])"
DIGITS = re.compile(r"\d\d\d\d")


@dataclass(frozen=True)
class Rule:
    """The group `secret` is masked, or else the whole match.

    Only a text that holds one of the `hints` is searched, or with none, one that has four digits in a row.
    Every repeat in a pattern is bounded or cannot overlap, so that the time grows only as the text does.
    """

    mark: str
    pattern: str
    hints: tuple[str, ...] = ()
    holds: Callable[[re.Match[str]], object] = bool

    def apply(self, text: str) -> str:
        return self._compiled.sub(self._replace, text)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def _replace(self, found: re.Match[str]) -> str:
        start, stop = found.span("secret" if "secret" in found.re.groupindex else 0)
        if found.string.startswith("[masked", start) or not self.holds(found):
            return found[0]
        return found.string[found.start() : start] + self.mark + found.string[stop : found.end()]
