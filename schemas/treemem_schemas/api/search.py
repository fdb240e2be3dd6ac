"""Defines the requests and replies of `recall`, `context`, `ask`, `profile` and `forget_about`."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from treemem_schemas.api.common import Budget, Page, Read, Result, Types, wrap_string
from treemem_schemas.api.nodes import Node
from treemem_schemas.fields import Many, Metadata, Name, Text, Time, TreePath
from treemem_schemas.position import Position

_SURROGATE = re.compile("[\ud800-\udfff]")


def _without_half_characters(query: Any) -> Any:
    """Replaces the half of an emoji that is left when a program cuts UTF-16 text short."""
    return _SURROGATE.sub("\ufffd", query) if isinstance(query, str) else query


QueryText = Annotated[Text, BeforeValidator(_without_half_characters)]
_Spaces = Annotated[Many[Name], Field(max_length=32)]
OtherSpaces = Annotated[_Spaces, BeforeValidator(wrap_string, json_schema_input_type=_Spaces | Name)]
_Tags = Annotated[Many[Text], BeforeValidator(wrap_string, json_schema_input_type=list[str] | str)]


class Search(Read):
    """Holds the arguments that `recall` and `context` share."""

    query: QueryText
    also: OtherSpaces | None = Field(default=None, description="More spaces to search.")
    rerank: bool | None = Field(default=None, description="By default, whenever the server has a reranker.")
    rewrite: bool = Field(default=False, description="Also searches for the server's LLM's rewordings.")
    decay: float = Field(default=1.0, ge=0, le=100, description="How much age counts; 0 for not at all.")


class Recall(Search):
    """Asks for the nodes that best match a query and pass some filters."""

    limit: int = Field(default=10, ge=1, le=1000)
    type: Types | None = None
    tags: _Tags | None = None
    metadata: Metadata | None = Field(
        default=None, description="Values, or the operators $eq $ne $gt $gte $lt $lte $in $and $or."
    )
    entity: Name | None = Field(default=None, description="Only what names this person, place or thing.")
    task: Name | None = None
    path: TreePath | None = Field(default=None, description="Only what lies on this branch, or below it.")
    of_agent: Name | None = Field(default=None, description="Only what this agent wrote.")
    min_score: float | None = Field(default=None, allow_inf_nan=False)
    since: Time | None = None
    until: Time | None = None
    include_archived: bool = False
    include_quarantined: bool = False
    valid_at: Time | None = Field(default=None, description="What was true then, even if it is no longer.")


class Hit(Node):
    """Describes a recalled node. The parts in `why` add up to `score`.

    `passage` is the part of a long text that matched. `repeats` counts the other nodes that say the same.
    """

    score: float
    why: dict[str, float]
    space: str
    passage: str
    repeats: int


class Hits(Page[Hit]):
    """Holds the results of a recall. `notices` name what the search had to do without."""

    notices: list[str]


class GetContext(Search):
    """Asks for a prompt about a query that fits in `budget` tokens."""

    budget: Budget = 1500
    task: Name | None = None
    session: Name | None = None


class GetProfile(Read):
    """Asks for a prompt about the user that fits in `budget` tokens."""

    budget: Budget = 800


class Context(Result):
    """Holds what an agent should know to answer a query. `nodes` are the nodes that appear in `text`.

    `notices` name what the prompt had to do without, such as a model or the tokens for a constraint.
    """

    text: str
    nodes: list[Node]
    tokens: int
    notices: list[str]


class Ask(Read):
    """Asks the server's LLM to answer a question from a context of `budget` tokens."""

    question: QueryText
    budget: Budget = 1500
    task: Name | None = None
    session: Name | None = None
    also: OtherSpaces | None = Field(default=None, description="More spaces to search.")


class Answer(Result):
    """Holds an LLM's answer, and the nodes that its text cites. `known` is false if memory held no answer.

    `notices` name what the answer had to do without, such as a citation.
    """

    text: str
    nodes: list[Node]
    known: bool
    notices: list[str]


class ForgetAbout(Read):
    """Asks to hide every memory and turn that is about a subject."""

    query: QueryText
    dry_run: bool = False
    release: Name | None = None


class Hidden(Page[Node]):
    """Lists the nodes that `forget_about` hides, as they were before. `position` is its last event's."""

    position: Position | None
    notices: list[str]
