"""Streams JSON and JSON Lines through ijson, and keeps track of the line of each token and each error."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import ijson

from treemem._files.decoding import split_after
from treemem_schemas.errors import InvalidInput

# ijson's C backend silently turns a lone surrogate into "?", and raises SystemError on a very long integer.
_IJSON = ijson.get_backend("python")
# ijson is fed a line at a time, which tells the line. A line is also cut after a quote that must close a
# string, which lets ijson drop what it has read of a file that is all on one line. The pattern
# begins with the characters that it can match, because `re` then skips to those.
_END_OF_SEGMENT = re.compile(r'[\n"](?:(?<=\n)|(?<=[^\\\s:,\[{]")(?=[,}\]]))')
_POSSIBLE_TRAILING_COMMA = re.compile(r",\s*+[}\]]")
_STRING_OR_TRAILING_COMMA = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|,(?=\s*[}\]])')
_MAX_DEPTH = 200
_BRACKETS = {"start_array": "]", "start_map": "}"}
_NESTING = {*_BRACKETS, "end_array", "end_map"}
# What the start of one of ijson's messages means to a user.
_CAUSES = {
    "Invalid control": "a string holds a raw tab or another control character",
    'Unexpected symbol "\'"': "expecting a name in double quotes, or a text in double quotes",
    "Unexpected symbol 'N'": "it holds NaN or None, which JSON cannot carry",
    "Unexpected symbol 'I'": "it holds Infinity, which JSON cannot carry",
}


class Token(NamedTuple):
    """One of ijson's events, such as `start_map`, `map_key` or `string`, and the line that it is on."""

    kind: str
    value: Any
    line: int


def read_tokens(chunks: Iterable[str]) -> Iterator[Token]:
    """Yields the tokens of any number of JSON values, or raises `InvalidInput` with the line of the fault.

    People who edit JSON leave trailing commas, which ijson refuses, so those are removed. A comma that ends
    a line is held back until the next line shows whether anything follows it.
    """
    events = ijson.sendable_list()
    parser = _IJSON.basic_parse_coro(events, multiple_values=True, use_float=True)
    unclosed: list[Token] = []
    line, last_token_line, comma = 1, 0, ""
    try:
        for segment in split_after(_END_OF_SEGMENT, chunks):
            # Files that were joined may each have a byte order mark.
            text = segment.strip("\ufeff")
            if _POSSIBLE_TRAILING_COMMA.search(text):
                text = _STRING_OR_TRAILING_COMMA.sub(r"\1", text)
            # No string spans two segments. ijson would search the rest of the file for its end, line by line.
            if text.replace("\\\\", "").replace('\\"', "").count('"') % 2:
                raise InvalidInput(f"line {line}: not valid JSON: unterminated string")
            if bare := text.strip(" \t\n\x1a"):
                text = text if bare[0] in "]}" or not unclosed else comma + text
                comma = "," if bare.endswith(",") else ""
                fault = _feed(parser, text.rstrip(" \t\n\x1a").removesuffix(comma), segment.endswith("\n"))
                for kind, value in events:
                    token = Token(kind, value, line)
                    if kind in _NESTING:
                        _track_nesting(unclosed, token)
                    last_token_line = line
                    yield token
                events.clear()
                if fault:  # What is missing at the end of one line only shows on the next.
                    place = f" on line {line}" if 0 < last_token_line < line else ""
                    raise InvalidInput(f"line {last_token_line or line}: not valid JSON: {fault}{place}")
            line += segment.endswith("\n")
        fault = _feed(parser, None)
        if fault and unclosed:
            kind, _, opening_line = unclosed[-1]
            fault = f"the file ends before the {_BRACKETS[kind]} that closes line {opening_line}"
        if fault:
            raise InvalidInput(f"line {line}: not valid JSON: {fault}")
        yield from (Token(kind, value, line) for kind, value in events)
    finally:
        _feed(parser, None)


def read_value(first: Token, tokens: Iterator[Token]) -> Any:
    """Returns the whole value that begins with the token `first`."""
    if first.kind == "start_array":
        return [read_value(token, tokens) for token in members(tokens)]
    if first.kind == "start_map":
        return {name.value: read_value(next(tokens), tokens) for name in members(tokens)}
    return first.value


def members(tokens: Iterator[Token]) -> Iterator[Token]:
    """Yields the first token of each member of the list or object that has just been opened.

    For an object, that is the member's name. The caller must read the rest of a member before the next.
    """
    while not (token := next(tokens)).kind.startswith("end_"):
        yield token


def _track_nesting(unclosed: list[Token], token: Token) -> None:
    """Updates the stack of open lists and objects, and refuses a depth that recursion could not follow."""
    if token.kind in _BRACKETS:
        unclosed.append(token)
    else:
        unclosed.pop()
    if len(unclosed) > _MAX_DEPTH:
        raise InvalidInput(f"line {token.line}: not valid JSON: a value is nested too deep")


def _feed(parser: Any, text: str | None, ends_line: bool = False) -> str | None:
    """Gives ijson more text, or with `None` the end of the file. Returns the cause if ijson refuses it."""
    try:
        if text is None:
            parser.close()
        elif text or ends_line:
            parser.send(text.encode() + (b"\n" if ends_line else b""))
    except (ijson.JSONError, ValueError) as error:
        message = re.sub(r"(?: at \d+|: line \d+ column .*)$", "", str(error))
        known = (cause for start, cause in _CAUSES.items() if message.startswith(start))
        return next(known, message[:1].lower() + message[1:60])
    return None
