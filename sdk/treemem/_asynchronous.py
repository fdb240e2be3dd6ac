"""Defines the asynchronous client. The blocking `Memory` runs this same code without an event loop."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from copy import copy
from os import PathLike
from typing import ClassVar, Self

from treemem._answers import Answers
from treemem._attachments import Attachments
from treemem._backends import AsyncioBackend, Backend
from treemem._documents import Documents
from treemem._embedded import ensure_stack
from treemem._graph import Graph
from treemem._lessons import Lessons
from treemem._lifecycle import Lifecycle
from treemem._outbox import batch
from treemem._plans import Plans
from treemem._reads import Reads
from treemem._review import Review
from treemem._settings import Settings
from treemem._space import Seconds, Space
from treemem._transfer import Transfer
from treemem._transport import Transport
from treemem._watch import AsyncWatch
from treemem._writes import Writes
from treemem_events.settings import KafkaSettings

DEFAULT_TIMEOUT_SECONDS = 30.0


class Calls(
    Writes, Reads, Answers, Lifecycle, Transfer, Graph, Documents, Review, Plans, Lessons, Attachments
):
    """Gathers every call. `AsyncMemory` inherits them, and `Memory` gets a blocking version of each."""


class AsyncMemory(Calls):
    """A client for one space of memory, for use with asyncio. `Memory` has the same calls, blocking.

    A write returns a receipt once the log has the event. The event is applied a moment later, and the
    receipt's `wait` says whether it was rejected. A time is a `datetime` or ISO 8601 text, in UTC if it has
    no zone. A duration is a number of seconds or a `timedelta`.

    A read sees this client's own writes, and takes these keyword `options`:

    - `after`: one or more positions to wait for too, or `"latest"` for all that is in the log now.
    - `stale_ok`: if true, the read waits for nothing, and reads a parked space as it is.
    - `touch`: if false, what `recall`, `context` or `resume` returns does not count as used.
    - `timeout`: replaces the client's timeout for this call.

    Any call can raise these errors, all of which derive from `TreememError`:

    - `InvalidInput`: an argument is wrong or past a limit, and nothing was written.
    - `Unauthorized`: the token or the broker's credentials do not allow the call.
    - `Unavailable`: a server did not answer in time. A write may still have happened, so repeat it with the
      same `idempotency_key`. Its subclass `Halted` means that an operator has to act.

    Args:
        space: The name of the space, such as a user's id. Its first write creates it.
        url: The API's URL. The default is `TREEMEM_URL`.
        token: A token from `treemem token create`. The default is `TREEMEM_TOKEN`.
        agent: The name that is recorded with each write. The default is `TREEMEM_AGENT`, or the token's.
        release: The agent's version, recorded with each write. The default is `TREEMEM_RELEASE`.
        timeout: How long a call keeps retrying while a server is unavailable.
        kafka: Brokers to write to directly, past the API. The default is `TREEMEM_KAFKA`, and `""` turns it
            off. A client that has a token keeps to the token's grants on this path too.
        tenant: The tenant of a client without a token. The default is `TREEMEM_TENANT`, or `default`.
        tenant_key: The key with which to seal what is written straight to an encrypted log. The default is
            `TREEMEM_TENANT_KEY`.

    Raises:
        InvalidInput: An argument or a variable is wrong, or there is neither a URL nor a broker.
    """

    _BACKEND_TYPE: ClassVar[type[Backend]] = AsyncioBackend

    def __init__(
        self,
        space: str,
        url: str | None = None,
        token: str | None = None,
        agent: str | None = None,
        release: str | None = None,
        timeout: Seconds = DEFAULT_TIMEOUT_SECONDS,
        kafka: str | KafkaSettings | None = None,
        tenant: str | None = None,
        tenant_key: str | None = None,
    ) -> None:
        settings = Settings(
            url=url,
            token=token,
            agent=agent,
            release=release,
            timeout=timeout,
            kafka=kafka,
            tenant=tenant,
            tenant_key=tenant_key,
        )
        self._space = Space(Transport(settings, self._BACKEND_TYPE), space)
        self._owns_transport = True

    @classmethod
    def embedded(
        cls,
        space: str,
        dir: str | PathLike[str] | None = None,
        agent: str | None = None,
        release: str | None = None,
        timeout: Seconds = DEFAULT_TIMEOUT_SECONDS,
    ) -> Self:
        """Returns a client of the local stack. If that is not running, starts it without Kafka, and blocks.

        It needs the `server` extra. The stack keeps running until `treemem down`.

        Args:
            space, agent, release, timeout: As for the constructor.
            dir: The stack's folder. The default is the one that `treemem up` uses.

        Raises:
            Unavailable: The stack cannot be started.
        """
        return cls(space, agent=agent, release=release, timeout=timeout, **ensure_stack(dir))

    @property
    def name(self) -> str:
        """The space's name."""
        return self._space.name

    def space(self, name: str) -> Self:
        """Returns a handle on the space called `name`, which shares this client's connections and batches.

        A handle costs no request, and need not be closed. A bad name raises `InvalidInput`.
        """
        handle = copy(self)
        handle._space, handle._owns_transport = Space(self._space.transport, name), False
        return handle

    def batch(self) -> AbstractAsyncContextManager[None]:
        """Returns a context manager that pipelines the writes of the current asyncio task.

        All of them are in the log when the block ends: in order, but not atomically. An error in sending,
        such as `Unauthorized` or `Unavailable`, may be raised by a later write or at the end of the block.
        """
        return batch(self._space.transport)

    def watch(
        self,
        since: str | None = None,
        *,
        task: str | None = None,
        type: str | Sequence[str] | None = None,
        agent: str | None = None,
    ) -> AsyncWatch:
        """Returns an endless iterator of the space's changes, in order, as they happen.

        A stream that breaks is resumed, with no gap and no repeat. It connects when it is first used.

        Args:
            since: Only changes after this position, such as a change's or a receipt's, or `"start"` for all.
                The default is from now on.
            task: Only changes to this task and its nodes.
            type: Only changes of these types, such as `"forgotten"`, or to nodes of these, such as `"fact"`.
            agent: Only changes that this agent made.

        Raises:
            Unauthorized: The token may not read the space, or has expired or been revoked meanwhile.
            Unavailable: The stream could not be opened or resumed within the client's timeout.
        """
        return AsyncWatch(self._space, since, task, type, agent)

    async def close(self) -> None:
        """Sends any buffered writes, and closes the connections. A later call opens them again.

        On a handle from `space`, the connections stay open.
        """
        await self._space.flush()
        if self._owns_transport:
            await self._space.transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"AsyncMemory({self.name!r})"
