"""Defines the call that stores chat messages."""

from collections.abc import Sequence
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from treemem._attachments import write_with_attachments
from treemem._client_call import client_call
from treemem._outbox import PendingWrite
from treemem._receipts import AsyncReceipt
from treemem._space import ReadOptions, Space
from treemem._transport import Transport
from treemem_events.codec.masking import masked
from treemem_schemas.api import FindMissingTurns, HistoryTurn, MissingTurn, Page
from treemem_schemas.errors import TreememError
from treemem_schemas.events import Event
from treemem_schemas.messages import InlineData, history, observations
from treemem_schemas.messages.history import StoredTurn

_MAX_REMEMBERED_SESSIONS = 1000
# A client that writes straight to Kafka waits no longer than this for the API before it does without.
_API_WAIT_SECONDS = 3.0
_SentTurns = list[tuple[StoredTurn, PendingWrite]]
# For each client, the turns that it has sent to the sessions about which it could not ask the API.
_sent_turns: WeakKeyDictionary[Transport, LRUCache[tuple[str | None, ...], _SentTurns]] = WeakKeyDictionary()
_sent_turns_lock = Lock()


class Messages:
    """The client's call that stores chat messages."""

    _space: Space

    @client_call
    async def observe_messages(
        self,
        messages: Sequence[Any],
        session: str | None = None,
        task: str | None = None,
        *,
        whole_history: bool = False,
        extract: bool = True,
        idempotency_key: str | None = None,
    ) -> list[AsyncReceipt]:
        """Stores chat messages, with their tool calls and results, as observations.

        Args:
            messages: Messages of OpenAI (chat or Responses), Anthropic, Gemini, Vercel AI or LangChain, as
                dicts or as the objects of those SDKs.
            session: The conversation that they belong to.
            task: The task whose progress summary they feed.
            whole_history: If true, `messages` is the conversation so far, and only what the session lacks
                is stored. Otherwise it is the new messages only.
            extract: Whether memories are extracted from them in the background.
            idempotency_key: Of the calls with the same key, only the first is applied. It is not needed,
                and has no effect, with `whole_history`.

        Returns:
            A receipt for each observation, in order. Most messages make one. A message makes several if it
            also holds tools' results or a harness's text, and none if it holds only reasoning.

        Raises:
            InvalidInput: A message is malformed or past a limit. None of them is written.
            Unavailable: With `whole_history`, the session could not be read in time. Nothing is written.
        """
        params = {"session": session, "task": task, "extract": extract, "idempotency_key": idempotency_key}
        space = self._space
        inline: dict[str, InlineData] = {}
        observed = observations(
            messages, space.transport.settings.tenant, params | space.write_params, inline=inline
        )
        if whole_history and observed:
            writes = await _write_missing(space, observed, inline, session, task)
        else:
            writes = await write_with_attachments(space, observed, inline)
        return [AsyncReceipt(space, id, write) for id, write in writes]


async def _write_missing(
    space: Space, events: list[Event], inline: dict[str, InlineData], session: str | None, task: str | None
) -> list[tuple[str, PendingWrite]]:
    """Writes the events of a history that the session lacks.

    A client that writes straight to Kafka needs no API. If none says what is missing, it goes by what it has
    sent itself. It may then send a turn that the session has, but with the same id, so the fold drops it.
    """
    masks = space.transport.settings.limits.masks
    turns = [history.history_turn(masked(event, masks)) for event in events]
    key = (space.name, session, None if session else task)
    with _sent_turns_lock:
        sessions = _sent_turns.setdefault(space.transport, LRUCache(_MAX_REMEMBERED_SESSIONS))
        sent = sessions.get(key)
    if sent is None and (missing := await _ask_api(space, turns, session, task)) is not None:
        return await write_with_attachments(space, history.events_to_write(events, missing), inline)

    with _sent_turns_lock:
        sent = sessions.setdefault(key, [])
    # A write that has no position after its batch has ended may never have reached the log.
    sent[:] = [(turn, write) for turn, write in sent if write.position or write.outbox.is_batching]
    missing = history.missing_turns(turns, [turn for turn, _ in sent])
    writes = await write_with_attachments(space, history.events_to_write(events, missing), inline)
    for new, (_, write) in zip(missing, writes, strict=True):
        if stored := history.turn_from_event_id(turns[new.index].role, new.event_id):
            sent.append((stored, write))
    return writes


async def _ask_api(
    space: Space, turns: list[HistoryTurn], session: str | None, task: str | None
) -> list[MissingTurn] | None:
    """Returns the turns that the session lacks, or None if a client of Kafka gets no answer."""
    await space.flush()  # An error in sending earlier writes is the caller's to see.
    settings = space.transport.settings
    options: ReadOptions = {"timeout": min(settings.timeout, _API_WAIT_SECONDS)} if settings.kafka else {}
    params: dict[str, Any] = {"session": session, "task": task, "turns": turns}
    try:
        return (
            await space.read("missing_turns", FindMissingTurns, Page[MissingTurn], options, **params)
        ).items
    except TreememError:
        if settings.kafka:
            return None
        raise
