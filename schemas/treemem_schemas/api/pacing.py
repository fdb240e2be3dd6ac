"""Defines how a client that writes straight to Kafka lets the API slow its bulk writes."""

from pydantic import Field

from treemem_schemas.api.common import Result
from treemem_schemas.fields import Model, Name

BULK_EVENTS = 100
"""This many events, sent together, count as a bulk write."""
MAX_PACING_SECONDS = 3.0
"""A bulk write is held at most this long, which is less than a client allows for its first attempt."""
MAX_PACED_SPACES = 2000


class Pace(Model):
    """Names the spaces that a bulk write is about to go to."""

    spaces: list[Name] = Field(min_length=1, max_length=MAX_PACED_SPACES)


class Paced(Result):
    """Says how long the API has held the request."""

    seconds: float
