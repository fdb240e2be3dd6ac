"""Fits a context to the caller's own count of tokens, which the server cannot run."""

from collections.abc import Callable
from typing import Any

from treemem._space import Space
from treemem_schemas.api.common import MAX_BUDGET_TOKENS
from treemem_schemas.api.search import Context, GetContext
from treemem_schemas.errors import InvalidInput

_NEARLY_FULL = 0.85


async def read_context(
    space: Space, budget: int, count_tokens: Callable[[str], int] | None, **arguments: Any
) -> Context:
    """Asks again with the budget scaled by the ratio of the two counts: up at most once, then down."""
    if not (count_tokens is None or callable(count_tokens)):
        raise InvalidInput("count_tokens must be a function from a text to its number of tokens")
    asked, may_grow = budget, True
    while True:
        context = await space.read("context", GetContext, Context, arguments | {"budget": asked})
        space.link.announce(context.notices)
        if count_tokens is None or not context.text:
            return context
        if not isinstance(counted := count_tokens(context.text), int):
            raise InvalidInput("count_tokens must return a number, as `lambda text: len(encode(text))` does")
        was_cut = context.tokens > asked // 2
        if counted <= budget and not (may_grow and was_cut and counted < _NEARLY_FULL * budget):
            return context.model_copy(update={"tokens": counted})
        asked = min(max(1, int(0.97 * context.tokens * budget / max(counted, 1))), MAX_BUDGET_TOKENS)
        arguments, may_grow = arguments | {"touch": False}, False
