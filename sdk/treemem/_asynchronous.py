"""The client. `Memory` is this class, run without an event loop."""

from contextlib import AbstractAsyncContextManager
from copy import copy
from os import PathLike
from typing import ClassVar, Self

from treemem._embedded import address
from treemem._lifecycle import Lifecycle
from treemem._outbox import batch
from treemem._reads import Reads
from treemem._settings import Settings
from treemem._space import Seconds, Space
from treemem._transfer import Transfer
from treemem._transport import Transport
from treemem._waiting import Asyncio, Waiting
from treemem._writes import Writes
from treemem_events.settings import KafkaSettings

DEFAULT_TIMEOUT = 30.0


class AsyncMemory(Writes, Reads, Lifecycle, Transfer):
    """One space of memory.

    An argument that is left out comes from `TREEMEM_URL`, `_TOKEN`, `_AGENT`, `_RELEASE`, `_KAFKA` or
    `_TENANT`. With `kafka`, writes go straight to the broker; `kafka=""` sends them through the API even so.
    A call retries for `timeout` seconds while a server is unavailable.

    A write returns once the log has it. Of writes with the same `idempotency_key`, the first wins.
    """

    _WAITING: ClassVar[type[Waiting]] = Asyncio

    def __init__(
        self,
        space: str,
        url: str | None = None,
        token: str | None = None,
        agent: str | None = None,
        release: str | None = None,
        timeout: Seconds = DEFAULT_TIMEOUT,
        kafka: str | KafkaSettings | None = None,
        tenant: str | None = None,
    ) -> None:
        settings = Settings.resolve(
            url=url, token=token, agent=agent, release=release, timeout=timeout, kafka=kafka, tenant=tenant
        )
        self._space = Space(Transport(settings, self._WAITING), space)
        self._owns_link = True

    @classmethod
    def embedded(
        cls,
        space: str,
        dir: str | PathLike[str] | None = None,
        agent: str | None = None,
        release: str | None = None,
        timeout: Seconds = DEFAULT_TIMEOUT,
    ) -> Self:
        """A client of the local stack in `dir`, which is started without Kafka unless it is running.

        It blocks meanwhile, and needs the `server` extra. The stack runs on until `treemem down`.
        """
        return cls(space, agent=agent, release=release, timeout=timeout, **address(dir))

    @property
    def name(self) -> str:
        """The space's name."""
        return self._space.name

    def space(self, name: str) -> Self:
        """A free handle on another space, which shares this client's connections and batches."""
        handle = copy(self)
        handle._space, handle._owns_link = Space(self._space.link, name), False
        return handle

    def batch(self) -> AbstractAsyncContextManager[None]:
        """Pipelines this task's writes. All are in the log when it ends: in order, but not atomically."""
        return batch(self._space.link)

    async def close(self) -> None:
        """Frees the connections, unless this is a handle from `space`. A later call opens them again."""
        await self._space.flush()
        if self._owns_link:
            await self._space.link.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"AsyncMemory({self.name!r})"
