"""Makes texts that nearly match the project's own regular expressions.

Random text matches no pattern, so it never reaches the code behind one. These texts are generated from the
patterns themselves, and then damaged a little.
"""

import importlib
import pkgutil
import random
import re
from collections.abc import Iterator
from re import _parser

# fmt: off
NOISE = [
    " ", " ", "  ", ",", ", ", ", not ", ".", ". ", ":", ": ", "?", "!", "-", "'", "'s", '"', "\n", "\0",
    "\\", "_", "，", "。", "：", "、", "的", "了", "不是", "\u3000", "\u00a0", "\u0301", "\u200b", "\x1c",
    "İ", "ı", "ſ", "K", "ß", "²", "٣", "４", "〇", "😀", "0", "00", "9999", "0001", "31", "new ", "the ",
    " of ", "A",
]
WORDS = ["Paris", "tea", "Ana", "500", "3pm", "yesterday", "next week", "May 3", "杭州", "明天", "周五"]
# fmt: on
# Case-insensitive patterns match these too, but `lower()` does not turn them into ASCII.
LOOKALIKES = {"i": "İı", "s": "ſ", "k": "\u212a", "1": "１١", "0": "０", " ": "\u00a0\t"}
CATEGORIES = {"CATEGORY_DIGIT": "0123456789", "CATEGORY_SPACE": "  \n", "CATEGORY_NOT_WORD": " ,.-"}
LETTERS = "abeostxAZ0129"


def patterns_in(package: str) -> list[str]:
    """Returns the source of every regular expression that a package's modules keep in their globals."""
    modules = [importlib.import_module(package)]
    for found in pkgutil.walk_packages(getattr(modules[0], "__path__", []), f"{package}."):
        modules.append(importlib.import_module(found.name))
    values = [value for module in modules for name, value in vars(module).items() if name[:2] != "__"]
    return sorted(set(_patterns(values)))


def _patterns(value: object) -> Iterator[str]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _patterns(item)
    elif isinstance(value, str):
        return
    elif isinstance(pattern := getattr(value, "pattern", None), str):
        yield pattern
    elif isinstance(pattern, re.Pattern):
        yield pattern.pattern


class Fuzzer:
    """Generates texts from `patterns`, and from `examples` taken as they are. A seed fixes the sequence."""

    def __init__(self, seed: int, patterns: list[str], examples: list[str] = WORDS) -> None:
        self.random = random.Random(seed)
        self._trees = [_parser.parse(pattern) for pattern in patterns]
        self._examples = examples

    def text(self, prefixes: tuple[str, ...] = ("",)) -> str:
        """Returns one to three phrases in a row, with up to three mutations."""
        text = self.random.choice(prefixes) + self._phrase()
        for _ in range(self.random.choice([0, 0, 1, 2])):
            text += self.random.choice(["", " ", " ", ", ", ". ", "，", "。"]) + self._phrase()
        for _ in range(self.random.choice([0, 0, 1, 1, 3])):
            text = self._mutate(text)
        return text

    def _phrase(self) -> str:
        if self.random.random() < 0.15:
            return self.random.choice(self._examples)
        return self._expand(self.random.choice(self._trees))

    def _mutate(self, text: str) -> str:
        pieces = re.findall(r"[A-Za-z]+|.", text, re.DOTALL) or [""]
        index = self.random.randrange(len(pieces))
        piece = pieces[index]
        lookalike = "".join(self.random.choice(letter + LOOKALIKES.get(letter, "")) for letter in piece)
        noise = self.random.choice(NOISE)
        pieces[index] = self.random.choice(
            ["", noise, piece + noise, piece * 2, piece.title(), lookalike, self._phrase()]
        )
        return "".join(pieces)

    def _expand(self, tree) -> str:
        return "".join(self._node(operation.name, argument) for operation, argument in tree)

    def _node(self, operation: str, argument) -> str:
        """Returns a text for one node of a parsed pattern. Anchors and look-arounds give nothing."""
        choice = self.random.choice
        match operation:
            case "LITERAL":
                return chr(argument)
            case "RANGE":
                return chr(self.random.randint(*argument))
            case "CATEGORY":
                return choice(CATEGORIES.get(argument.name, LETTERS))
            case "ANY" | "NOT_LITERAL":
                return choice(LETTERS)
            case "IN":
                return (
                    choice(LETTERS) if argument[0][0].name == "NEGATE" else self._expand([choice(argument)])
                )
            case "BRANCH":
                return self._expand(choice(argument[1]))
            case "SUBPATTERN":
                return self._expand(argument[-1])
            case "GROUPREF_EXISTS":
                return self._expand(choice(argument[1:]) or [])
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                low, high, body = argument
                if body[0][0].name == "ANY":  # free text, such as the value of a statement
                    return choice(
                        [choice(WORDS), choice(WORDS), choice(NOISE), choice(NOISE) + choice(WORDS)]
                    )
                count = min(high, low + choice([0, 0, 1, 1, 2, 6]))
                return "".join(self._expand(body) for _ in range(count))
        return ""
