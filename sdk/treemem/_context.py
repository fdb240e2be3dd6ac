"""Fits a context to the caller's own token counter, which the server cannot run."""

from collections.abc import Callable
from typing import Any

from treemem._space import ReadOptions, Space
from treemem_schemas.api import MAX_BUDGET_TOKENS, Context, GetContext
from treemem_schemas.errors import InvalidInput

# A context that uses less than this share of the budget is worth one more request.
_FULL_ENOUGH_SHARE = 0.85
# A scaled budget aims this far below the target, so that the next context is likely to fit.
_SAFETY_FACTOR = 0.97


async def read_context(
    space: Space, budget: int, count_tokens: Callable[[str], int] | None, options: ReadOptions, **params: Any
) -> Context:
    """Reads a context of at most `budget` tokens, as `count_tokens` counts them.

    If the server's estimate and the caller's count differ, this asks again with the budget scaled by their
    ratio: upwards at most once, and then downwards until the text fits.
    """
    if not (count_tokens is None or callable(count_tokens)):
        raise InvalidInput("count_tokens must be a function from a text to its number of tokens")
    server_budget, may_grow = budget, True
    while True:
        context = await space.read("context", GetContext, Context, options, budget=server_budget, **params)
        space.transport.log_notices(context.notices)
        if count_tokens is None or not context.text:
            return context
        if not isinstance(tokens := count_tokens(context.text), int):
            raise InvalidInput("count_tokens must return a number, as `lambda text: len(encode(text))` does")
        may_have_more = context.tokens > server_budget // 2
        if tokens <= budget and not (may_grow and may_have_more and tokens < _FULL_ENOUGH_SHARE * budget):
            return context.model_copy(update={"tokens": tokens})
        scaled = int(_SAFETY_FACTOR * context.tokens * budget / max(tokens, 1))
        server_budget = min(max(1, scaled), MAX_BUDGET_TOKENS)
        # The first request has already counted the nodes as used.
        options, may_grow = options | {"touch": False}, False
