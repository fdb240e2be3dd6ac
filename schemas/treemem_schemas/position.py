"""Defines the position of an event in the log."""

import re
from typing import Any, Self

from pydantic_core import core_schema

from treemem_schemas.errors import InvalidInput

_PATTERN = r"^([0-9]{1,3})\.([0-9]{1,4})\.([0-9]{1,13})$"
_COMPILED = re.compile(_PATTERN)
PADDED_CHARS = 22


class Position(str):
    """Names a place in the log as `epoch.partition.offset`.

    The numbers are padded with zeros, so that a space's positions sort as text in the order of the log.
    """

    __slots__ = ()

    @classmethod
    def of(cls, epoch: int, partition: int, offset: int) -> Self:
        """Returns the position with these three numbers."""
        return cls(f"{epoch:03}.{partition:04}.{offset:013}")

    @classmethod
    def matches(cls, text: str) -> bool:
        """Returns whether a text is a position, with or without its padding."""
        return _COMPILED.fullmatch(text) is not None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parses a position, with or without its padding. Raises `InvalidInput` for any other text."""
        if not cls.matches(text):
            raise InvalidInput(f"{text[:40]!r} is not a position; one looks like 1.12.345")
        return cls(text) if len(text) == PADDED_CHARS else cls.of(*map(int, text.split(".")))

    @property
    def epoch(self) -> int:
        """Returns the number of the log's epoch, which goes up when the log moves to a new topic."""
        return int(self.split(".")[0])

    @property
    def partition_number(self) -> int:
        """Returns the number of the partition. The name `partition` is taken by a method of `str`."""
        return int(self.split(".")[1])

    @property
    def offset(self) -> int:
        """Returns the offset within the partition."""
        return int(self.split(".")[2])

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> core_schema.CoreSchema:
        """Tells pydantic to validate a field of this type as text, and then to parse it."""
        return core_schema.no_info_after_validator_function(
            cls.parse, core_schema.str_schema(pattern=_PATTERN)
        )
