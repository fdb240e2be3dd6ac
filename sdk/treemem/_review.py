"""Defines the calls that read what upkeep found doubtful."""

from typing import Unpack

from treemem._client_call import client_call
from treemem._space import ReadOptions, Space
from treemem_schemas.api import Finding, Findings, Page


class Review:
    """The client's calls that read what upkeep found doubtful."""

    _space: Space

    @client_call
    async def findings(self, *, limit: int = 100, **options: Unpack[ReadOptions]) -> list[Finding]:
        """Returns the contradictions and suspect texts that upkeep has found, newest first.

        A finding is listed until one of its nodes is approved, forgotten, erased or superseded.

        Args:
            limit: The most findings to return, from 1 to 1,000.
            **options: The options of every read.
        """
        return await self._space.read_all("findings", Findings, Page[Finding], options, limit=limit)
