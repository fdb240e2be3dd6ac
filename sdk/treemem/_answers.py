"""Defines the call that answers a question from memory."""

from collections.abc import Sequence
from typing import Any, Unpack

from treemem._client_call import client_call
from treemem._space import ReadOptions, Space
from treemem_schemas.api import Answer, Ask


class Answers:
    """The client's call that needs an LLM. `AsyncMemory` documents the errors that any call can raise."""

    _space: Space

    @client_call
    async def ask(
        self,
        question: str,
        budget: int = 1500,
        *,
        task: str | None = None,
        session: str | None = None,
        also: str | Sequence[str] | None = None,
        **options: Unpack[ReadOptions],
    ) -> Answer:
        """Has the server's LLM answer a question from what `context` finds for it.

        Args:
            question: The question, in any language that the LLM reads.
            budget: The most tokens of memory that the LLM is shown.
            task: As for `context`.
            session: As for `context`.
            also: The names of more spaces to search.
            **options: `after`, `stale_ok`, `touch` and `timeout`, as for every read.

        Returns:
            The answer, with the nodes that it cites. If memory holds none, it says so, and `known` is false.

        Raises:
            InvalidInput: The server has no LLM, or the question is empty or too long.
            TreememError: The LLM refused the request, or its answer was cut off.
        """
        params: dict[str, Any] = {"question": question, "budget": budget}
        params |= {"task": task, "session": session, "also": also}
        answer = await self._space.read("ask", Ask, Answer, options, **params)
        self._space.transport.log_notices(answer.notices)
        return answer
