"""The route that answers a question from memory, with the server's LLM."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from treemem_core.languages.local_time import said_at
from treemem_core.prompts.answers import INSTRUCTIONS, question_prompt, read_answer, unknown_answer
from treemem_schemas.api import Answer, Ask, GetContext
from treemem_schemas.errors import InvalidInput
from treemem_services.api.context import Ctx, v1_router
from treemem_services.api.routes.searches import context as read_context

_MAX_ANSWER_TOKENS = 1000
_MIN_LLM_SECONDS = 1.0
# An LLM may take many seconds, so its calls get threads of their own, and hold up no other read.
_llm_threads = ThreadPoolExecutor(32, thread_name_prefix="ask")
router = v1_router()


@router.post("/ask")
async def ask(request: Ask, ctx: Ctx) -> Answer:
    """Answers a question from memory with the server's LLM, and cites the nodes that the answer rests on."""
    request, runtime = ctx.authorize(request), ctx.runtime
    if not runtime.settings.llm:
        raise InvalidInput("ask: the server has no LLM; set TREEMEM_LLM and TREEMEM_LLM_URL")
    runtime.settings.limits.check_query(request.question)
    fields = {name: value for name, value in request if name != "question"}
    context = await read_context(GetContext(query=request.question, **fields), ctx)
    if not context.nodes:
        return unknown_answer(request.question, context)

    def answer() -> Answer:
        timezone = runtime.policies.current(ctx.tenant, request.space).timezone
        prompt = question_prompt(request.question, context, said_at(datetime.now(UTC), None, timezone).date())
        timeout = max(request.timeout, _MIN_LLM_SECONDS)
        reply = runtime.models.llm().ask(INSTRUCTIONS, prompt, max_tokens=_MAX_ANSWER_TOKENS, timeout=timeout)
        return read_answer(request.question, context, reply.whole_text())

    return await asyncio.get_running_loop().run_in_executor(_llm_threads, answer)
