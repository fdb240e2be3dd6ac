"""Defines the blocking client. Each call runs the same call of `AsyncMemory` on the caller's thread."""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import wraps
from os import PathLike
from typing import Any, Literal, Self, TypeVar

from treemem._asynchronous import DEFAULT_TIMEOUT_SECONDS, AsyncMemory, Calls
from treemem._backends import BlockingBackend, run_blocking
from treemem._embedded import ensure_stack
from treemem._receipts import AsyncClaim, AsyncReceipt, BaseClaim
from treemem._space import Seconds
from treemem._watch import Watch
from treemem_events.settings import KafkaSettings
from treemem_schemas.position import Position

T = TypeVar("T")


class Receipt:
    """The result of a write. It says where the log put the event, and `wait` says whether it was applied.

    Attributes:
        id: The id of the node that the write is about, or the event's own id if it is about no node.
    """

    def __init__(self, inner: AsyncReceipt) -> None:
        self.id = inner.id
        self._inner = inner

    @property
    def position(self) -> Position:
        """The event's position in the log. Asking inside a batch sends what the batch has buffered.

        Raises:
            Unavailable: The log never acknowledged the write.
        """
        run_blocking(self._inner._flush())
        return self._inner.position

    @property
    def masked(self) -> list[str]:
        """The kinds of secret that were masked in the write, such as `["cards"]`, or `[]` if none was.

        The kinds have the names that `TREEMEM_MASK` uses. Inside a batch, those that only the API masks are
        missing until the write has been sent.
        """
        return self._inner.masked

    def wait(self, timeout: Seconds | None = None) -> Literal["applied", "duplicate"]:
        """Waits until the event has been applied to the space's tree, or rejected.

        Args:
            timeout: How long to wait. The default is the client's timeout.

        Returns:
            `"applied"`, or `"duplicate"` if the log had the same write already.

        Raises:
            Conflict, NotFound, InvalidInput: The event was rejected, and the message says why.
            Unavailable: The outcome was not known in time.
        """
        return run_blocking(self._inner.wait(timeout))

    def __repr__(self) -> str:
        return repr(self._inner)


class Claim(BaseClaim):
    """The result of `Memory.claim`. It is true while the claim is won and has not ended."""

    def __init__(self, inner: AsyncClaim) -> None:
        self._inner = inner
        self._copy_status(inner)

    def refresh(self) -> None:
        """Reads the claim again, to see what its winner has done since. Raises `Unavailable` on a timeout."""
        self._run(self._inner.refresh())

    def complete(self, result: Any = None) -> Receipt:
        """Records that the effect happened. The winner may do so, or whoever found the claim in doubt.

        Args:
            result: A JSON value that later claimants see, such as an order number.

        Returns:
            The receipt of the write, which has been applied.

        Raises:
            Conflict: This caller may not end the claim, or it has ended in another way.
        """
        return Receipt(self._run(self._inner.complete(result)))

    def fail(self, reason: str | None = None) -> Receipt:
        """Records that the effect did not happen, so that the claim can be won again.

        Args:
            reason: What went wrong.

        Returns:
            The receipt of the write, which has been applied.

        Raises:
            Conflict: This caller may not end the claim, or it has ended in another way.
        """
        return Receipt(self._run(self._inner.fail(reason)))

    def _run(self, call: Coroutine[Any, Any, T]) -> T:
        """Runs a call of the asynchronous claim, and copies the status that it has read."""
        result = run_blocking(call)
        self._copy_status(self._inner)
        return result


class _NeverSuspendingMemory(AsyncMemory):
    """An `AsyncMemory` whose coroutines block instead of suspending."""

    _BACKEND_TYPE = BlockingBackend


def _blocking_result(result: Any) -> Any:
    """Wraps the receipts or the claim that an asynchronous call has returned in their blocking classes."""
    match result:
        case AsyncReceipt():
            return Receipt(result)
        case AsyncClaim():
            return Claim(result)
        case [AsyncReceipt(), *_]:
            return list(map(Receipt, result))
    return result


def _blocking(call: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    """Returns a method of `Memory` that runs a call of `AsyncMemory` to its end."""

    @wraps(call, assigned=("__name__", "__doc__"))
    def method(self: "Memory", /, *args: Any, **kwargs: Any) -> Any:
        return _blocking_result(run_blocking(call(self._inner, *args, **kwargs)))

    return method


class Memory(Calls):
    """A blocking client for one space of memory. It is safe to share between threads.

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
        self._inner = _NeverSuspendingMemory(
            space, url, token, agent, release, timeout, kafka, tenant, tenant_key
        )

    @classmethod
    def embedded(
        cls,
        space: str,
        dir: str | PathLike[str] | None = None,
        agent: str | None = None,
        release: str | None = None,
        timeout: Seconds = DEFAULT_TIMEOUT_SECONDS,
    ) -> Self:
        """Returns a client of the local stack. If that is not running, starts it without Kafka.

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
        return self._inner.name

    def space(self, name: str) -> Self:
        """Returns a handle on the space called `name`, which shares this client's connections and batches.

        A handle costs no request, and need not be closed. A bad name raises `InvalidInput`.
        """
        handle = copy(self)
        handle._inner = self._inner.space(name)
        return handle

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Returns a context manager that pipelines the writes of the current thread.

        All of them are in the log when the block ends: in order, but not atomically. An error in sending,
        such as `Unauthorized` or `Unavailable`, may be raised by a later write or at the end of the block.
        """
        batch = self._inner.batch()
        run_blocking(batch.__aenter__())
        try:
            yield
        except BaseException as error:
            run_blocking(batch.__aexit__(type(error), error, error.__traceback__))
            raise
        run_blocking(batch.__aexit__(None, None, None))

    def watch(
        self,
        since: str | None = None,
        *,
        task: str | None = None,
        type: str | Sequence[str] | None = None,
        agent: str | None = None,
    ) -> Watch:
        """Returns an endless iterator of the space's changes, in order, as they happen.

        A stream that breaks is resumed, with no gap and no repeat.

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
        return Watch(self._inner.watch(since, task=task, type=type, agent=agent))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({self.name!r})"

    def close(self) -> None:
        """Sends any buffered writes, and closes the connections. A later call opens them again.

        On a handle from `space`, the connections stay open.
        """
        run_blocking(self._inner.close())


# `Memory` inherits the calls for their static types. Here each is replaced by its blocking version.
for _name in dir(Calls):
    if not _name.startswith("_"):
        setattr(Memory, _name, _blocking(getattr(Calls, _name)))
