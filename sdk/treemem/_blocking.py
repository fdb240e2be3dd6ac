"""The blocking client: each call runs its asynchronous twin to the end, on the caller's thread."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from copy import copy
from functools import wraps
from os import PathLike
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from treemem._asynchronous import DEFAULT_TIMEOUT, AsyncMemory
from treemem._embedded import address
from treemem._receipts import AsyncClaim, AsyncReceipt, ClaimFacts
from treemem._space import Seconds
from treemem._waiting import Blocking, finish
from treemem_events.settings import KafkaSettings
from treemem_schemas.position import Position

P = ParamSpec("P")
A = TypeVar("A")
T = TypeVar("T")


class Receipt:
    """An event that the log has. `id` is that of the node it is about."""

    def __init__(self, twin: AsyncReceipt) -> None:
        self.id = twin.id
        self._twin = twin

    @property
    def position(self) -> Position:
        """Where the log put it. Asking within a batch sends what the batch has gathered."""
        finish(self._twin._send())
        return self._twin.position

    def wait(self, timeout: Seconds | None = None) -> Literal["applied", "duplicate"]:
        """Waits for the fold. If it rejected the event, raises why: `Conflict`, say, or `NotFound`."""
        return finish(self._twin.wait(timeout))

    def __repr__(self) -> str:
        return repr(self._twin)


class Claim(ClaimFacts):
    """The answer to `Memory.claim`."""

    def __init__(self, twin: AsyncClaim) -> None:
        self._twin = twin
        self._take(twin)

    def refresh(self) -> None:
        """Reads the claim again, to see what its winner has done since."""
        self._run(self._twin.refresh())

    def complete(self, result: Any = None) -> Receipt:
        """Records that the effect happened. Open to the winner, and to whoever found the claim in doubt."""
        return Receipt(self._run(self._twin.complete(result)))

    def fail(self, reason: str | None = None) -> Receipt:
        """Records that the effect did not happen, so that the claim can be won again."""
        return Receipt(self._run(self._twin.fail(reason)))

    def _run(self, call: Coroutine[Any, Any, T]) -> T:
        result = finish(call)
        self._take(self._twin)
        return result


class _Twin(AsyncMemory):
    _WAITING = Blocking


def _same(result: T) -> T:
    return result


def _receipts(twins: list[AsyncReceipt]) -> list[Receipt]:
    return list(map(Receipt, twins))


def _blocking(
    call: Callable[Concatenate[AsyncMemory, P], Coroutine[Any, Any, A]], wrap: Callable[[A], T]
) -> Callable[Concatenate["Memory", P], T]:
    @wraps(call, assigned=("__name__", "__doc__"))
    def method(self: "Memory", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return wrap(finish(call(self._twin, *args, **kwargs)))

    return method


class Memory:
    __doc__ = f"{AsyncMemory.__doc__}\n    Safe to share between threads.\n"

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
        self._twin = _Twin(space, url, token, agent, release, timeout, kafka, tenant)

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

        It needs the `server` extra. The stack runs on until `treemem down`.
        """
        return cls(space, agent=agent, release=release, timeout=timeout, **address(dir))

    @property
    def name(self) -> str:
        """The space's name."""
        return self._twin.name

    def space(self, name: str) -> Self:
        """A free handle on another space, which shares this client's connections and batches."""
        handle = copy(self)
        handle._twin = self._twin.space(name)
        return handle

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Pipelines this thread's writes. All are in the log when it ends: in order, but not atomically."""
        batch = self._twin.batch()
        finish(batch.__aenter__())
        try:
            yield
        except BaseException as error:
            finish(batch.__aexit__(type(error), error, error.__traceback__))
            raise
        finish(batch.__aexit__(None, None, None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({self.name!r})"

    close = _blocking(AsyncMemory.close, _same)

    remember = _blocking(AsyncMemory.remember, Receipt)
    observe = _blocking(AsyncMemory.observe, Receipt)
    observe_messages = _blocking(AsyncMemory.observe_messages, _receipts)
    end_session = _blocking(AsyncMemory.end_session, Receipt)
    update = _blocking(AsyncMemory.update, Receipt)
    forget = _blocking(AsyncMemory.forget, Receipt)
    restore = _blocking(AsyncMemory.restore, Receipt)
    approve = _blocking(AsyncMemory.approve, Receipt)
    erase = _blocking(AsyncMemory.erase, Receipt)
    erase_all = _blocking(AsyncMemory.erase_all, Receipt)
    feedback = _blocking(AsyncMemory.feedback, Receipt)
    stage = _blocking(AsyncMemory.stage, Receipt)
    snapshot = _blocking(AsyncMemory.snapshot, Receipt)
    finish = _blocking(AsyncMemory.finish, Receipt)
    claim = _blocking(AsyncMemory.claim, Claim)

    recall = _blocking(AsyncMemory.recall, _same)
    context = _blocking(AsyncMemory.context, _same)
    messages = _blocking(AsyncMemory.messages, _same)
    resume = _blocking(AsyncMemory.resume, _same)
    get = _blocking(AsyncMemory.get, _same)
    history = _blocking(AsyncMemory.history, _same)
    nodes = _blocking(AsyncMemory.nodes, _same)
    tasks = _blocking(AsyncMemory.tasks, _same)
    snapshots = _blocking(AsyncMemory.snapshots, _same)
    spaces = _blocking(AsyncMemory.spaces, _same)
    events = _blocking(AsyncMemory.events, _same)
    erasures = _blocking(AsyncMemory.erasures, _same)
    flags = _blocking(AsyncMemory.flags, _same)
    settle = _blocking(AsyncMemory.settle, _same)
    digest = _blocking(AsyncMemory.digest, _same)

    policy = _blocking(AsyncMemory.policy, _same)
    set_policy = _blocking(AsyncMemory.set_policy, _same)
    rewind = _blocking(AsyncMemory.rewind, Receipt)
    fork = _blocking(AsyncMemory.fork, Receipt)
    revert = _blocking(AsyncMemory.revert, _same)

    export = _blocking(AsyncMemory.export, _same)
    import_file = _blocking(AsyncMemory.import_file, _same)
