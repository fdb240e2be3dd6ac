"""Defines the requests and replies that read what earlier tasks have taught."""

from pydantic import Field

from treemem_schemas.api.common import Read
from treemem_schemas.api.search import OtherSpaces, QueryText
from treemem_schemas.fields import Name


class GetLessons(Read):
    """Asks for the lessons that fit a goal, an error or a tool."""

    query: QueryText = Field(description="A goal, an error or a command. With a `tool`, it may be empty.")
    tool: Name | None = Field(default=None, description="Only lessons about this tool, or this program.")
    limit: int = Field(default=3, ge=1, le=100)
    task: Name | None = Field(
        default=None, description="The task whose outcome the lessons are credited with."
    )
    also: OtherSpaces | None = Field(default=None, description="More spaces to search.")
