"""Defines the requests and replies of `entities` and `related`."""

from datetime import datetime

from pydantic import Field

from treemem_schemas.api.common import Page, Read, Result
from treemem_schemas.fields import Text, Time


class GetEntities(Read):
    """Asks for the entities that a space's nodes name."""

    query: Text | None = Field(default=None, description="A name, an alias, or some words of one.")


class GetRelated(Read):
    """Asks for the relations around an entity."""

    entity: Text = Field(description="Its name, an alias or its label.")
    relation: Text | None = Field(default=None, description="Follows only relations of this type.")
    hops: int = Field(default=1, ge=1, description="How many relations away from the entity to go.")
    valid_at: Time | None = Field(default=None, description="When the relations held; by default now.")


class Entity(Result):
    """Describes a person, place, organisation or thing that a space's nodes name."""

    name: str
    aliases: list[str]
    label: str = Field(description="Its name, with a role if another entity has that name too.")


class Relation(Result):
    """Describes how two entities are related. `sources` are the ids of the nodes that say so."""

    subject: str
    relation: str
    object: str
    sources: list[str]
    valid_from: datetime
    valid_until: datetime | None
    subject_label: str
    object_label: str


class Entities(Page[Entity]):
    """Holds entities, the most mentioned first. `notices` say if older nodes had to be left out."""

    notices: list[str]


class Relations(Page[Relation]):
    """Holds relations, the nearest first. `notices` say if older nodes had to be left out."""

    notices: list[str]
