"""Defines the calls that write and read entities and their relations."""

from typing import Any, Unpack

from treemem._client_call import client_call
from treemem._receipts import AsyncReceipt
from treemem._space import ReadOptions, Space, Time
from treemem_events.relations import relation_event
from treemem_schemas.api.graph import Entities, Entity, GetEntities, GetRelated, Relation, Relations
from treemem_schemas.fields import Source


class Graph:
    """The client's calls that write and read entities and their relations."""

    _space: Space

    @client_call
    async def relate(
        self,
        subject: str,
        relation: str,
        object: str,
        at: Time | None = None,
        *,
        task: str | None = None,
        source: Source | None = None,
        idempotency_key: str | None = None,
    ) -> AsyncReceipt:
        """Stores a relation between two entities, as a memory that `recall` finds too.

        Args:
            subject: The name of an entity, or a phrase such as `"me"` or `"my cousin Alex"`.
            relation: How they are related, such as `"works_at"`. Begin it with "no longer" to end one.
            object: The other entity.
            at: When it became true. The default is the time of the write.
            task: The task that it belongs to, whose `rewind` takes it back.
            source: Who says so, as for `remember`.
            idempotency_key: Of the writes with the same key, only the first is applied.

        Returns:
            A receipt with the memory's id. Forgetting or erasing that memory takes the relation back.
        """
        params: dict[str, Any] = {"subject": subject, "relation": relation, "object": object, "at": at}
        params |= {"task": task, "source": source, "idempotency_key": idempotency_key}
        params |= self._space.write_params
        settings = self._space.transport.settings
        ((id, write),) = await self._space.write_all(
            [relation_event(settings.tenant, params, settings.limits)]
        )
        return AsyncReceipt(self._space, id, write)

    @client_call
    async def entities(self, query: str | None = None, **options: Unpack[ReadOptions]) -> list[Entity]:
        """Returns the people, places, organisations and things in the space, the most mentioned first.

        Args:
            query: Only those that have this name or alias, or all of these words in one.
            **options: `after`, `stale_ok` and `timeout`, as for every read.
        """
        params = {} if query is None else {"query": query}
        reply = await self._space.read("entities", GetEntities, Entities, options, **params)
        self._space.transport.log_notices(reply.notices)
        return reply.items

    @client_call
    async def related(
        self,
        entity: str,
        relation: str | None = None,
        hops: int = 1,
        valid_at: Time | None = None,
        **options: Unpack[ReadOptions],
    ) -> list[Relation]:
        """Returns the relations of which an entity is the subject or the object, the nearest first.

        Args:
            entity: Its name, an alias such as `"my manager"`, or its label. A name that several entities
                share stands for all of them.
            relation: Follows only relations of this type, however it is spelled.
            hops: With 2, also returns the relations of the related entities, and so on.
            valid_at: Returns what held at this time. The default is now.
            **options: `after`, `stale_ok` and `timeout`, as for every read.

        Raises:
            InvalidInput: `entity` is empty, or `hops` is past its limit.
        """
        params: dict[str, Any] = {"entity": entity, "relation": relation, "hops": hops, "valid_at": valid_at}
        reply = await self._space.read("related", GetRelated, Relations, options, **params)
        self._space.transport.log_notices(reply.notices)
        return reply.items
