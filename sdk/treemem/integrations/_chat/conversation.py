"""Reads and writes treemem for the calls of one conversation, without ever failing them."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from treemem import Context, Halted, Memory, TreememError, Unavailable
from treemem.integrations._chat.apis import ChatRequest
from treemem.integrations._chat.background import Server, Wait, Write, server_at, start_read
from treemem.integrations._chat.prompts import context_text, profile_text
from treemem.integrations._chat.replies import Json
from treemem.integrations._chat.small_talk import is_small_talk
from treemem.integrations._masking import warn_of_masking

# While treemem is down, a call waits only this long to see whether it is back.
_WAIT_WHILE_DOWN_SECONDS = 0.2
_MAX_BYTES_PER_CHAR = 4


class Recalled(NamedTuple):
    """The texts to add to a request. Either may be empty."""

    profile: str
    context: str


class Conversation:
    """One session in a user's space. See `with_memory` for the arguments."""

    def __init__(
        self, memory: Memory, session: str, defaults: Memory | None, budget: int, timeout: float
    ) -> None:
        self._memory, self._session, self._defaults = memory, session, defaults
        self._budget, self._timeout = budget, timeout
        transport = memory._inner._space.transport
        self._settings = transport.settings
        self._url = self._settings.url if transport.has_api else ""
        self._name = f"the session {session!r} in the space {memory.name!r}"
        self._latest: tuple[str, Recalled] | None = None

    @property
    def _server(self) -> Server:
        return server_at(self._url)

    async def recall(self, query: str, is_tool_round: bool, wait: Wait) -> Recalled:
        """Returns what to add to a request. It leaves out, and logs, whatever is not read in time.

        The rounds of a tool loop all get what the first one got, so that their prompts begin alike.
        """
        latest = self._latest
        if is_tool_round and latest and latest[0] == query:
            return latest[1]
        deadline = time.monotonic() + self._timeout
        reads = {"profile": start_read(self._read_profile)}
        if self._defaults:
            reads["defaults"] = start_read(partial(self._defaults.profile, timeout=self._timeout))
        if not is_small_talk(query):
            reads["context"] = start_read(partial(self._read_context, query))

        server = self._server
        first_wait = min(_WAIT_WHILE_DOWN_SECONDS, self._timeout) if server.is_down else self._timeout
        await wait([reads["profile"]], first_wait)
        if not reads["profile"].done():
            server.is_down = True
        if not server.is_down:
            await wait(list(reads.values()), deadline - time.monotonic())

        found = self._results(reads)
        recalled = Recalled(
            profile_text(found.get("profile"), found.get("defaults")), context_text(found.get("context"))
        )
        self._latest = (query, recalled) if len(found) == len(reads) else None
        return recalled

    def observer(self, request: ChatRequest) -> Callable[[list[Json]], Future[None]]:
        """Returns a function that starts to store a request's messages and its reply. It does not block."""
        writer = self._server.writer_for(self._memory.name, self._session)

        def observe(reply: list[Json]) -> Future[None]:
            store = partial(self._store, request.messages_to_store(reply), request.is_whole_history)
            write = Write(store, f"the new turns of {self._name}", time.monotonic() + self._settings.timeout)
            writer.put(write)
            return write.done

        return observe

    async def wait_for_write(self, wait: Wait, write: Future[None]) -> None:
        """Waits for a write, unless treemem is down or behind with writes. Either way, the write goes on."""
        server = self._server
        if not (server.is_down or server.are_writes_late):
            await wait([write], self._timeout)
            server.are_writes_late = not write.done()

    def _read_profile(self) -> Context:
        """Reads the profile. That is a cheap read, so it also shows whether treemem is up."""
        try:
            profile = self._memory.profile(timeout=self._timeout)
        except TreememError as error:
            # Any other error is an answer. `Halted` may be about one space alone.
            self._server.is_down = isinstance(error, Unavailable) and not isinstance(error, Halted)
            raise
        self._server.is_down = False
        return profile

    def _read_context(self, query: str) -> Context:
        max_chars = self._settings.limits.query_bytes // _MAX_BYTES_PER_CHAR
        if len(query) > max_chars:  # A request stands before or after the text that was pasted with it.
            half = (max_chars - 1) // 2
            query = f"{query[:half]}\n{query[len(query) - half :]}"
        return self._memory.context(query, self._budget, timeout=self._timeout)

    def _results(self, reads: dict[str, Future[Context | Exception]]) -> dict[str, Context]:
        """Returns what the reads have found by now, and logs why the others have not."""
        found, causes = {}, {}
        for name, read in reads.items():
            result = read.result() if read.done() else "treemem did not answer in time"
            if isinstance(result, Context):
                found[name] = result
            else:
                causes[name] = str(result)
        if causes:
            logging.getLogger("treemem").warning(
                "a call in %s goes on without its %s: %s",
                self._name,
                " and ".join(causes),
                "; ".join(dict.fromkeys(causes.values())),
            )
        return found

    def _store(self, messages: list[Json], is_whole_history: bool) -> None:
        receipts = self._memory.observe_messages(messages, self._session, whole_history=is_whole_history)
        self._server.are_writes_late = False
        if kinds := sorted({kind for receipt in receipts for kind in receipt.masked}):
            warn_of_masking(f"a turn of {self._name}", kinds)
