"""Positions in the log."""

import re
from typing import Any, Self

from pydantic_core import core_schema

from treemem_schemas.errors import InvalidInput

_PATTERN = r"^([0-9]{1,3})\.([0-9]{1,4})\.([0-9]{1,13})$"
_COMPILED, _PADDED = re.compile(_PATTERN), 22


class Position(str):
    """`epoch.partition.offset`, padded so that within a space text order is log order."""

    __slots__ = ()

    @classmethod
    def of(cls, epoch: int, partition: int, offset: int) -> Self:
        return cls(f"{epoch:03}.{partition:04}.{offset:013}")

    @classmethod
    def matches(cls, text: str) -> bool:
        return _COMPILED.fullmatch(text) is not None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads a position, with or without its padding."""
        if not cls.matches(text):
            raise InvalidInput(f"{text[:40]!r} is not a position; one looks like 1.12.345")
        return cls(text) if len(text) == _PADDED else cls.of(*map(int, text.split(".")))

    @property
    def epoch(self) -> int:
        return int(self.split(".")[0])

    @property
    def partition_number(self) -> int:
        return int(self.split(".")[1])

    @property
    def offset(self) -> int:
        return int(self.split(".")[2])

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(
            cls.parse, core_schema.str_schema(pattern=_PATTERN)
        )
