"""Turns chat messages, in the formats of several SDKs, into observations.

Each format has a reader, which finds the `parts` of a message. `turns` groups the parts by who said them,
and `stored` gives each turn the same text and metadata whatever its format was.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from treemem_schemas.errors import InvalidInput
from treemem_schemas.events import Event
from treemem_schemas.messages.media import InlineData
from treemem_schemas.messages.stored import EMPTY, make_observation, text_without_calls
from treemem_schemas.messages.turns import Turn, link_turns, read_turns

__all__ = ["EMPTY", "InlineData", "observations", "text_without_calls"]


def observations(
    messages: Sequence[Any],
    tenant: str,
    shared: Mapping[str, Any],
    *,
    inline: dict[str, InlineData] | None = None,
) -> list[Event]:
    """Returns an event for each turn in the messages, with the `shared` arguments of `observe`.

    An event refers to an inline image, sound or file by a hash. The data itself is added to `inline` under
    that hash. If one message is bad, this raises `InvalidInput` and returns no event at all.
    """
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Sequence):
        raise InvalidInput("messages: expected a list of chat messages")
    events, key = [], shared.get("idempotency_key")
    for (number, index), turn in link_turns(_numbered_turns(messages)):
        # A message's first turn has the key that release 0.1.0 gave the whole message.
        suffix = f"\0{number}\0{index}" if index else f"\0{number}"
        own_key = {"idempotency_key": f"{key}{suffix}"} if key else {}
        with _errors_in_message(number):
            events.append(make_observation(turn, tenant, {**shared, **own_key}, inline))
    return events


def _numbered_turns(messages: Sequence[Any]) -> Iterator[tuple[tuple[int, int], Turn]]:
    """Yields each turn with the number of its message, and its index within that message."""
    for number, message in enumerate(messages):
        with _errors_in_message(number):
            turns = read_turns(message)
        for index, turn in enumerate(turns):
            yield (number, index), turn


@contextmanager
def _errors_in_message(number: int) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"message {number}: {error}") from None
