"""Defines the requests and replies that concern documents."""

from typing import Literal, Self

from pydantic import Field, model_validator

from treemem_schemas.api.common import Read, Result
from treemem_schemas.fields import Model, Name, Text
from treemem_schemas.position import Position

DocumentFormat = Literal["markdown", "text", "html", "pdf"]


class AddDocument(Model):
    """Sends a whole document, as text or as the bytes of its file."""

    space: Name
    agent: Name | None = None
    release: Name | None = None
    name: Name = Field(description="The same name again replaces the document.")
    task: Name | None = None
    text: Text | None = None
    base64: str | None = Field(default=None, description="The file's bytes in Base64, in place of `text`.")
    format: DocumentFormat | None = Field(default=None, description="By default it is detected.")
    encoding: Name | None = Field(default=None, description="The text encoding of the file in `base64`.")

    @model_validator(mode="after")
    def _require_text_or_base64(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("give either text or base64")
        if self.encoding and self.text is not None:
            raise ValueError("an encoding applies only to base64")
        return self


class EraseDocument(Read):
    """Names a document to erase."""

    release: Name | None = None
    name: Name
    task: Name | None = None


class DocumentWritten(Result):
    """Lists the passages that a call has written or erased. `position` is that of its last event."""

    ids: list[str]
    position: Position
    notices: list[str] = Field(default_factory=list)
    masked: list[str] = Field(default_factory=list, description="The kinds of secret that the API masked.")
