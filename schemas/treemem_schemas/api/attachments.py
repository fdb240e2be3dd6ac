"""Defines the requests and replies that store and read the images that messages carried."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from treemem_schemas.api.common import Page, Read, Result
from treemem_schemas.api.journal import Appended
from treemem_schemas.api.transfer import HistoryHeader
from treemem_schemas.fields import Model, Name

VERSION_WITH_ATTACHMENTS = 2
"""The version of a history file that has attachments. One that has none keeps the first version."""

_HASH_PATTERN = "^[0-9a-f]{64}$"


def _check_hash(text: str) -> str:
    if not re.fullmatch(_HASH_PATTERN, text):
        raise ValueError("expected an attachment's hash, which is 64 hexadecimal digits in lower case")
    return text


Sha256 = Annotated[
    str,
    AfterValidator(_check_hash),
    Field(
        description="The SHA-256 of the attachment's Base64 text, in hex.",
        json_schema_extra={"pattern": _HASH_PATTERN},
    ),
]


class AddAttachment(Model):
    """Sends the bytes of an attachment, ahead of the message that refers to it."""

    space: Name
    base64: str = Field(description="The Base64 text, exactly as the message has it.")
    sha256: Sha256 | None = Field(default=None, description="If given, the text must have this hash.")


class AttachmentAdded(Result):
    """Gives the hash under which an attachment was stored, and its size in bytes."""

    sha256: str
    size: int


class MessagesObserved(Page[Appended]):
    """Lists the observations that messages became. `notices` say why an attachment was not stored."""

    notices: list[str] = Field(default_factory=list)


class GetAttachment(Read):
    """Asks for the bytes of an attachment that one of the space's nodes refers to."""

    sha256: Sha256


class HistoryHeaderWithAttachments(HistoryHeader):
    """Describes the first line of a history file whose attachments stand between it and the events."""

    attachments: int = Field(ge=0, description="How many lines of attachments follow.")


class HistoryAttachment(Model):
    """Describes one attachment in a history file."""

    sha256: Sha256
    base64: str
