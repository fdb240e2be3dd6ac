"""A rule that finds and replaces one way of writing a secret."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

# Word boundaries. `\b` will not do: Chinese has no gap before a number, and in JSON a line ends in "\n".
WORD_START = r"(?:(?<![0-9A-Za-z_])|(?<=\\[nrt]))"
WORD_END = r"(?![0-9A-Za-z_])"
# How much of the end of a key in metadata is read to tell what its value is.
MAX_KEY_CHARS = 40


@dataclass(frozen=True)
class MaskingRule:
    """Replaces the pattern's group `secret`, or the whole match if it has no such group, with `marker`.

    Every repetition in a pattern must be bounded or unable to overlap, so that matching takes linear time.
    """

    marker: str
    pattern: str
    cues: tuple[str, ...] = ()
    """The rule is tried only on a text that contains one of these in lower case. With none, it is tried on a
    text that has four digits in a row."""
    confirm: Callable[[re.Match[str]], bool] | None = None
    """A further test that a match has to pass, such as a checksum."""

    def apply(self, text: str) -> str:
        """Returns the text with each confirmed secret replaced."""
        return self._compiled.sub(self._replace, text)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        """Compiles the pattern at its first use, which keeps importing the client fast."""
        return re.compile(self.pattern)

    def _replace(self, match: re.Match[str]) -> str:
        text = match.string
        start, stop = match.span("secret" if "secret" in match.re.groupindex else 0)
        if text.startswith("[masked", start) or (self.confirm and not self.confirm(match)):
            return match[0]
        return text[match.start() : start] + self.marker + text[stop : match.end()]
