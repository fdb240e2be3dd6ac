"""Finds the reader for a message or a content block. One list, and even one message, may mix formats."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from treemem_schemas.errors import InvalidInput
from treemem_schemas.messages import anthropic, gemini, langchain, openai_chat, openai_responses, vercel
from treemem_schemas.messages.parts import Block, Call, Link, Message, Part, Untrusted
from treemem_schemas.messages.values import compact_text, dumped

# The first reader that knows a message or a block reads it, so those that ask the least come last.
_MESSAGE_READERS = (
    langchain.read_message,
    vercel.read_message,
    gemini.read_message,
    openai_responses.read_message,
    openai_chat.read_message,
)
_BLOCK_READERS = (
    openai_chat.read_block,
    anthropic.read_block,
    openai_responses.read_block,
    vercel.read_block,
    langchain.read_block,
    gemini.read_block,
)


def read_message(fields: Mapping[str, Any]) -> Message:
    """Returns a message's role and parts, or raises `InvalidInput`."""
    for read in _MESSAGE_READERS:
        if message := read(fields):
            return message
    raise InvalidInput("it has no role")


def read_parts(parts: Iterable[Part | Block]) -> list[Part]:
    """Returns a message's parts, with each block read.

    LangChain lists a call both among the content's blocks and beside them, so the second copy is left out.
    """
    read: list[Part] = []
    ids_in_blocks: set[str] = set()
    for part in parts:
        if isinstance(part, Block):
            found = _read_block(part.value)
            ids_in_blocks.update(str(call.id) for call in found if isinstance(call, Call))
            read += found
        elif not (isinstance(part, Call) and str(part.id) in ids_in_blocks):
            read.append(part)
    return read


def _read_block(value: Any) -> list[Part]:
    """Returns the parts in a block. One that no reader knows is kept as JSON, and is not trusted."""
    block = dumped(value)
    if block is None or isinstance(block, str | int | float):
        return [compact_text(block)]
    if isinstance(block, Mapping):
        for read in _BLOCK_READERS:
            if parts := read(block):
                return parts
    return [Untrusted(compact_text(block))]


def read_result_content(content: Any) -> list[str | Link]:
    """Returns the text and attachments in a tool's result. Any other block in it is kept as JSON."""
    read: list[str | Link] = []
    for value in content if isinstance(content, list | tuple) else [content]:
        match dumped(value):
            case {"type": str(), "text": str(text)}:
                read.append(text)
            case block:
                read.append(_read_attachment(block) or compact_text(block))
    return read


def _read_attachment(block: Any) -> str | Link | None:
    """Returns the image or file in a block of a tool's result, or None if the block is anything else."""
    if isinstance(block, Mapping) and "text" not in block:
        with suppress(InvalidInput):  # A tool's data may look like a malformed block by chance.
            match _read_block(block):
                case [Link() | str() as attachment] | [Untrusted(str() as attachment)]:
                    return attachment
    return None
