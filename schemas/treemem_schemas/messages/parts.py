"""Defines what the reader of each format finds in a message. A plain string is the speaker's own text."""

from dataclasses import dataclass
from typing import Any

from treemem_schemas.errors import InvalidInput


@dataclass(frozen=True)
class Link:
    """The URL or id of an image or file that is stored elsewhere."""

    address: str


@dataclass(frozen=True)
class Call:
    """A call of a tool.

    Attributes:
        arguments: Text, and usually JSON.
        to_provider: Whether the model's provider runs the tool, in a format whose results do not say so.
    """

    id: Any
    name: Any
    arguments: str
    to_provider: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InvalidInput("a tool call has no name")


@dataclass(frozen=True)
class Result:
    """What a tool returned.

    Attributes:
        content: Text, a content block, or a list of them.
        from_provider: Whether the model's provider ran the tool, and not the caller.
    """

    call_id: Any
    content: Any
    name: Any = None
    is_error: Any = False
    from_provider: bool = False


@dataclass(frozen=True)
class Untrusted:
    """Text in a message that its speaker did not write, such as a document or a block of an unknown kind.

    Attributes:
        is_output: Whether it is a tool's output. Nothing is extracted from any other untrusted text.
    """

    text: str
    is_output: bool = False


@dataclass(frozen=True)
class Omitted:
    """A block that is known and is not stored, such as the model's reasoning."""


@dataclass(frozen=True)
class Block:
    """A content block that has yet to be read. Several formats keep their blocks in the same place."""

    value: Any


Part = str | Link | Call | Result | Untrusted | Omitted


@dataclass(frozen=True)
class Message:
    """A message of any format, as a role and a list of parts.

    Attributes:
        continues: Whether it belongs to the assistant's turn before it, as a call in OpenAI's Responses does.
    """

    role: Any
    parts: list[Part | Block]
    speaker: Any = None
    continues: bool = False


def blocks_of(content: Any) -> list[Part | Block]:
    """Returns the blocks of a message's content, which is one block or a list of them."""
    return [Block(value) for value in (content if isinstance(content, list | tuple) else [content])]
