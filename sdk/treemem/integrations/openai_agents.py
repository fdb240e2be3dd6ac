"""A session for the OpenAI Agents SDK."""

from typing import cast

from treemem import AsyncMemory, Conflict, InvalidInput, Node
from treemem.integrations._extras import from_extra
from treemem.integrations._session_items import item_of, observations

with from_extra("openai-agents"):
    from agents import SessionSettings, TResponseInputItem
    from agents.memory import SessionABC

__all__ = ["TreememSession"]


class TreememSession(SessionABC):
    """Keeps a conversation's items as observations, which recall finds and extraction reads.

    With a `task`, the tool calls also feed that task's progress, for `resume`.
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
        """The items, or the latest `limit` of them, oldest first. It sees every writer's."""
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        if limit == 0:
            return []
        return list(map(_item, await self._turns(limit if limit and limit > 0 else None)))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """If one is past a limit, none is written, so that no call is left without its result."""
        checked = observations(items, session=self.session_id, task=self._task)
        async with self._memory.batch():
            for arguments in checked:
                await self._memory.observe(**arguments)

    async def pop_item(self) -> TResponseInputItem | None:
        """Forgets the latest item, and returns it. Callers that race get one each."""
        while turns := await self._turns(1):
            receipt = await self._memory.forget(turns[0].id, version=turns[0].version)
            try:
                await receipt.wait()
            except Conflict:
                continue
            return _item(turns[0])
        return None

    async def clear_session(self) -> None:
        """Forgets every item, and with them the facts that were drawn from these alone."""
        turns = await self._turns(None)
        async with self._memory.batch():
            for turn in turns:
                await self._memory.forget(turn.id)

    async def _turns(self, last: int | None) -> list[Node]:
        return await self._memory.messages(self.session_id, last, after="latest")


def _item(turn: Node) -> TResponseInputItem:
    return cast(TResponseInputItem, item_of(turn))
