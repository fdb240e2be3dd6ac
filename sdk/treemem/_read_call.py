"""Tells type checkers that a read is a coroutine on `AsyncMemory`, and a plain method on `Memory`."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

if TYPE_CHECKING:
    from treemem import AsyncMemory, Memory

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class ReadCall(Protocol[P, T_co]):
    """The static type of a method of `Reads`, which depends on the client that it is looked up on."""

    @overload
    def __get__(self, client: "Memory", owner: object) -> Callable[P, T_co]: ...
    @overload
    def __get__(self, client: "AsyncMemory", owner: object) -> Callable[P, Coroutine[Any, Any, T_co]]: ...
    @overload
    def __get__(self, client: None, owner: type["Memory"]) -> Callable[Concatenate["Memory", P], T_co]: ...
    @overload
    def __get__(
        self, client: None, owner: object
    ) -> Callable[Concatenate["AsyncMemory", P], Coroutine[Any, Any, T_co]]: ...


def read_call(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> ReadCall[P, T]:
    """Gives a method of `Reads` the static type `ReadCall`. At run time it returns the method unchanged."""
    return cast(ReadCall[P, T], method)
