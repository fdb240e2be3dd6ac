"""Intercepts the chat requests of a copy of an OpenAI or Anthropic client.

Every call of both SDKs ends in the client's `request` method. Replacing that one method covers `create`,
`parse`, the `stream` helpers and raw responses alike, and each of them still returns the SDK's own objects.
"""

import inspect
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from treemem import InvalidInput
from treemem._backends import run_blocking
from treemem.integrations._chat.apis import REQUEST_TYPES
from treemem.integrations._chat.background import Wait, wait_blocking, wait_on_loop
from treemem.integrations._chat.conversation import Conversation
from treemem.integrations._chat.replies import as_json
from treemem.integrations._chat.streams import record_stream


def is_supported(client: object) -> bool:
    """Returns whether an object is a client of one of the two SDKs, or of a subclass of one."""
    modules = {base.__module__ for base in type(client).__mro__}
    return bool(modules & {"openai._base_client", "anthropic._base_client"}) and hasattr(client, "copy")


def copy_with_memory(client: Any, conversation: Conversation, **options: Any) -> Any:
    """Returns a copy of a client, with the SDK's `options`, whose chat requests belong to a conversation."""
    # The class's method makes a plain copy, so a client that is wrapped again has only the new memory.
    copy = type(client).copy(client, **options)
    send = copy.request

    async def send_blocking(*args: Any, **kwargs: Any) -> Any:
        return send(*args, **kwargs)

    def request_blocking(*args: Any, **kwargs: Any) -> Any:
        return run_blocking(_request(conversation, send_blocking, wait_blocking, *args, **kwargs))

    is_async = hasattr(copy, "__aenter__")
    copy.request = partial(_request, conversation, send, wait_on_loop) if is_async else request_blocking
    copy.copy = copy.with_options = partial(copy_with_memory, copy, conversation)
    return copy


async def _request(
    conversation: Conversation,
    send: Callable[..., Awaitable[Any]],
    wait: Wait,
    cast_to: Any,
    options: Any,
    **kwargs: Any,
) -> Any:
    """Sends one request of the SDK. If it is a chat request, recalls before it and observes after it."""
    request_type = REQUEST_TYPES.get(options.url.partition("?")[0])
    if not request_type or not isinstance(options.json_data, dict):
        return await send(cast_to, options, **kwargs)
    try:
        request = request_type(options.json_data)
    except InvalidInput as error:
        logging.getLogger("treemem").error("a call goes on without memory, and is not stored: %s", error)
        return await send(cast_to, options, **kwargs)

    recalled = await conversation.recall(request.query, request.is_tool_round, wait)
    body = request.body_with(recalled.profile, recalled.context)
    result = await send(cast_to, options.model_copy(update={"json_data": body}), **kwargs)

    observe = conversation.observer(request)
    wait_for_write = partial(conversation.wait_for_write, wait)
    reply = await _parsed(result)
    if request.body.get("stream") and hasattr(reply, "response"):
        record_stream(reply, request.streamed_reply_type(), observe, wait_for_write)
    else:
        await wait_for_write(observe(request.reply_messages(as_json(reply))))
    return result


async def _parsed(result: Any) -> Any:
    """Returns the reply or the stream in a result. A raw response gives the application the same object."""
    if not hasattr(result, "http_response"):
        return result
    with suppress(Exception):  # The application gets this error when it calls `parse` itself.
        parsed = result.parse()
        return await parsed if inspect.isawaitable(parsed) else parsed
    return None
