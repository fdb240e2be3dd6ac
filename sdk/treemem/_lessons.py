"""Defines the calls that read what earlier tasks have taught."""

from collections.abc import Sequence
from typing import Any, Unpack

from treemem._client_call import client_call
from treemem._space import ReadOptions, Space
from treemem_schemas.api import GetLessons, Hit, Hits


class Lessons:
    """The client's calls that read what earlier tasks have taught."""

    _space: Space

    @client_call
    async def lessons(
        self,
        query: str,
        tool: str | None = None,
        limit: int = 3,
        *,
        task: str | None = None,
        also: str | Sequence[str] | None = None,
        **options: Unpack[ReadOptions],
    ) -> list[Hit]:
        """Returns what worked and what failed in earlier tasks, for a like goal, tool or error.

        Args:
            query: A goal, an error's text, or a command. It may be empty if `tool` is given.
            tool: Returns only lessons about this tool. A program that a shell tool ran counts as a tool.
            limit: The most lessons to return.
            task: The task that will use the lessons. They gain weight if it succeeds, and lose some if not.
            also: The names of more spaces to search.
            **options: `after`, `stale_ok`, `touch` and `timeout`, as for every read.

        Returns:
            Nodes of type `experience`, best first. The list is empty if no lesson fits.

        Raises:
            InvalidInput: The query is too long, or it is empty and there is no `tool`.
        """
        if tool and not query:
            query = tool
        params: dict[str, Any] = {"query": query, "tool": tool, "limit": limit, "task": task, "also": also}
        hits = await self._space.read("lessons", GetLessons, Hits, options, **params)
        self._space.transport.log_notices(hits.notices)
        return hits.items
