"""Gives a client of OpenAI or Anthropic a memory: it recalls before each call, and observes after it."""

from typing import Annotated, TypeVar, cast

from pydantic import Field

from treemem import InvalidInput, Memory
from treemem._space import Seconds
from treemem.integrations._chat.clients import copy_with_memory, is_supported
from treemem.integrations._chat.conversation import Conversation
from treemem_schemas import fields
from treemem_schemas.api.common import Budget

__all__ = ["with_memory"]

_Client = TypeVar("_Client")


class _Arguments(fields.Model):
    """Validates the arguments of `with_memory`."""

    session: fields.Name
    defaults: fields.Name | None
    budget: Budget
    timeout: Annotated[fields.Seconds, Field(gt=0)]


def with_memory(
    client: _Client,
    memory: Memory,
    session: str,
    *,
    defaults: str | None = None,
    budget: int = 1500,
    timeout: Seconds = 2.0,
) -> _Client:
    """Returns a copy of a client whose chat calls see the user's memories, and add their turns to them.

    The copy shares the client's connections. No error of treemem reaches its calls: they go on without
    memory, and the logger `treemem` says why.

    Args:
        client: A blocking or asynchronous client from the package `openai` or `anthropic`.
        memory: The client of the user's space. It is a `Memory` for an asynchronous client too.
        session: The conversation's name. Give each conversation its own.
        defaults: The name of a shared space, whose memories hold until the user's own replace them.
        budget: The most tokens that are recalled for one message, apart from the profile.
        timeout: The longest that a call waits for treemem before the model is asked, and again afterwards.

    Raises:
        InvalidInput: An argument is of the wrong kind, or past a limit.
    """
    if not is_supported(client):
        raise InvalidInput(f"client: expected a client of openai or anthropic, not {type(client).__name__}")
    if not isinstance(memory, Memory):
        raise InvalidInput(
            f"memory: expected a Memory, even for an asynchronous client, not {type(memory).__name__}"
        )
    arguments = {"session": session, "defaults": defaults, "budget": budget, "timeout": timeout}
    checked = fields.validated(_Arguments, arguments)
    memory._inner._space.transport.settings.limits.check_name("the session", checked.session)
    shared = memory.space(checked.defaults) if checked.defaults else None
    conversation = Conversation(memory, checked.session, shared, checked.budget, checked.timeout)
    return cast(_Client, copy_with_memory(client, conversation))
