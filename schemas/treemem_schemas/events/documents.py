"""Declares the events that store documents.

A writer sends each passage in an event of its own, and then one event that lists the document's passages.
"""

from collections.abc import Iterable

from pydantic import Field

from treemem_schemas import fields, ids
from treemem_schemas.data import Data, StatedContent
from treemem_schemas.events.statements import Statement
from treemem_schemas.registry import event_type


def document_branch(name: str, task: str | None) -> str:
    """Returns the path of the branch that holds a document's passages."""
    return ids.branch_path(task, ids.document_path(name))


@event_type("treemem.passage_stored.v1", scope="write", screened=True)
class PassageStored(Statement):
    """Stores one passage of a document, as an observation from a tool. Nothing is extracted from it."""

    name: fields.Name = Field(description="The document's name.")
    key: fields.Name = Field(description="Identifies the passage in every version of the document.")
    content: StatedContent | None

    def branch_path(self) -> str:
        return document_branch(self.name, self.task)

    def known_source(self) -> str:
        return "tool"


class AboutDocument(Data):
    """The base of events about a whole document."""

    name: fields.Name = Field(description="The document's name.")
    task: fields.Name | None = None

    def subject(self, event_id: str) -> str:
        return ids.branch_id(document_branch(self.name, self.task))


@event_type("treemem.document_stored.v1", scope="write", counts_in_bursts=True)
class DocumentStored(AboutDocument):
    """Says which of its stored passages a document now consists of. Every other one is forgotten."""

    passages: fields.Many[fields.NodeId] = Field(description="The passages' ids, in reading order.")

    def needed_ids(self) -> Iterable[str]:
        return self.passages


@event_type("treemem.document_forgotten.v1", scope="write", route="forget_document", counts_in_bursts=True)
class DocumentForgotten(AboutDocument):
    """Forgets every passage of a document. Adding the document again brings them back."""
