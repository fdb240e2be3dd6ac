"""Provides a session for the OpenAI Agents SDK that keeps its conversation in treemem."""

from typing import cast

from treemem import AsyncMemory, Conflict, InvalidInput, Node
from treemem.integrations._extras import requires_extra
from treemem.integrations._masking import warn_of_masking
from treemem.integrations._session_items import to_item, to_observations

with requires_extra("openai-agents"):
    from agents import SessionSettings, TResponseInputItem
    from agents.memory import SessionABC

__all__ = ["TreememSession"]


class TreememSession(SessionABC):
    """A session that stores a conversation's items as observations, for `recall` and for extraction.

    Its methods can raise the errors of any call of `AsyncMemory`.

    Args:
        session_id: The conversation's name, which becomes the `session` of its observations.
        memory: The client of the space to store it in. It is an `AsyncMemory` under `run_sync` too.
        task: A task whose progress summary the tool calls feed, for `resume`.
        session_settings: The Agents SDK's settings. Their `limit` is the default of `get_items`.

    Raises:
        InvalidInput: `memory` is not an `AsyncMemory`.
    """

    def __init__(
        self,
        session_id: str,
        memory: AsyncMemory,
        *,
        task: str | None = None,
        session_settings: SessionSettings | None = None,
    ) -> None:
        if not isinstance(memory, AsyncMemory):
            raise InvalidInput("TreememSession takes a session's id and an AsyncMemory, under run_sync too")
        self.session_id = session_id
        self.session_settings = SessionSettings().resolve(session_settings)
        self._memory, self._task = memory, task

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Returns the items of every writer, or only the latest `limit` of them, oldest first."""
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        if limit == 0:
            return []
        return list(map(_as_input_item, await self._read_turns(limit if limit and limit > 0 else None)))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Appends `items` to the conversation. If a secret is masked, the logger `treemem` warns of it.

        Raises:
            InvalidInput: An item is malformed or past a limit. None is written, so that no tool call is left
                without its result.
        """
        observations = to_observations(items, session=self.session_id, task=self._task)
        async with self._memory.batch():
            receipts = [await self._memory.observe(**arguments) for arguments in observations]
        for receipt in receipts:
            if receipt.masked:
                warn_of_masking(f"the item {receipt.id} of the session {self.session_id!r}", receipt.masked)

    async def pop_item(self) -> TResponseInputItem | None:
        """Forgets the latest item and returns it, or `None` if there is none. Racing callers get one each."""
        while turns := await self._read_turns(1):
            receipt = await self._memory.forget(turns[0].id, version=turns[0].version)
            try:
                await receipt.wait()
            except Conflict:
                continue
            return _as_input_item(turns[0])
        return None

    async def clear_session(self) -> None:
        """Forgets every item, and with them the facts that were extracted from these items alone."""
        turns = await self._read_turns(None)
        async with self._memory.batch():
            for turn in turns:
                await self._memory.forget(turn.id)

    async def _read_turns(self, last: int | None) -> list[Node]:
        return await self._memory.messages(self.session_id, last, after="latest")


def _as_input_item(turn: Node) -> TResponseInputItem:
    return cast(TResponseInputItem, to_item(turn))
