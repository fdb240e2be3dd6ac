"""Defines the requests and replies that store and read the images that messages carried."""

from typing import Annotated

from pydantic import Field

from treemem_schemas.api.common import Read, Result
from treemem_schemas.fields import Model, Name

Sha256 = Annotated[
    str,
    Field(pattern=r"^[0-9a-f]{64}$", description="The SHA-256 of the attachment's Base64 text, in hex."),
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


class GetAttachment(Read):
    """Asks for the bytes of an attachment that one of the space's nodes refers to."""

    sha256: Sha256
