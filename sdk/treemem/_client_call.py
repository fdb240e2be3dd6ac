"""Tells type checkers that a call is a coroutine on `AsyncMemory`, and a plain method on `Memory`."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

if TYPE_CHECKING:
    from treemem import AsyncClaim, AsyncMemory, AsyncReceipt, Claim, Memory, Receipt

P = ParamSpec("P")
T = TypeVar("T")
Awaited = TypeVar("Awaited", covariant=True)
Returned = TypeVar("Returned", covariant=True)
AsyncMethod = Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]


class ClientCall(Protocol[P, Awaited, Returned]):
    """The static type of a call, which depends on the client that it is looked up on."""

    @overload
    def __get__(self, client: "Memory", owner: object) -> Callable[P, Returned]: ...
    @overload
    def __get__(self, client: "AsyncMemory", owner: object) -> Callable[P, Coroutine[Any, Any, Awaited]]: ...
    @overload
    def __get__(self, client: None, owner: type["Memory"]) -> Callable[Concatenate[Any, P], Returned]: ...
    @overload
    def __get__(self, client: None, owner: object) -> AsyncMethod[P, Awaited]: ...


@overload
def client_call(method: "AsyncMethod[P, AsyncReceipt]") -> "ClientCall[P, AsyncReceipt, Receipt]": ...
@overload
def client_call(method: "AsyncMethod[P, AsyncClaim]") -> "ClientCall[P, AsyncClaim, Claim]": ...
@overload
def client_call(
    method: "AsyncMethod[P, list[AsyncReceipt]]",
) -> "ClientCall[P, list[AsyncReceipt], list[Receipt]]": ...
@overload
def client_call(method: AsyncMethod[P, T]) -> ClientCall[P, T, T]: ...
def client_call(method: Any) -> Any:
    """Gives an asynchronous method the static type `ClientCall`. At run time it returns it unchanged."""
    return method
