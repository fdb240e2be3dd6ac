"""Defines the requests and replies of `relate`, `entities` and `related`."""

from treemem_schemas.api.common import Result


class Entity(Result):
    """Describes a person, place, organisation or thing that a space's nodes name."""

    name: str
    aliases: list[str]


class Relation(Result):
    """Describes how two entities are related. `sources` are the ids of the nodes that say so."""

    subject: str
    relation: str
    object: str
    sources: list[str]
