"""Asks the LLM for facts and summaries, within a tenant's budget, and says whom a failure concerns."""

import orjson

from treemem_core import metrics
from treemem_core.extraction import compaction, prompt
from treemem_core.extraction.by_llm import by_llm
from treemem_core.extraction.facts import by_rules
from treemem_core.extraction.reader import Reader
from treemem_core.extraction.reconciling import Fact
from treemem_core.languages.tokens import count_tokens
from treemem_core.models.hosted import Busy, Refused, TooSlow
from treemem_core.runtime import Runtime
from treemem_core.store import backoffs
from treemem_core.store.extract_queue import Due
from treemem_core.tree.state import NodeState
from treemem_schemas.errors import TreememError, Unavailable

# By this many failures, a batch has long since shrunk to one turn.
GIVE_UP_AFTER = 6
_ANSWER_TOKENS = 3000
_HARMLESS = orjson.dumps(
    {"memories": [], "earlier": [], "turns": [{"n": 1, "role": "user", "text": "Hello"}]}
)


class BackOff(TreememError):
    """With no `space` it concerns a tenant, and with no `tenant` everyone. It lasts at least `seconds`."""

    def __init__(self, cause: str, tenant: str = "", space: str = "", seconds: float = 0) -> None:
        super().__init__(cause)
        self.tenant, self.space, self.seconds = tenant, space, seconds


class LlmExtractor:
    def __init__(self, runtime: Runtime, due: Due, failures: int) -> None:
        self._runtime, self._due, self._failures = runtime, due, failures
        self.answered = False

    def extract(self, material: Reader, turns: list[NodeState]) -> list[Fact]:
        try:
            return list(by_llm(self._ask, material, turns))
        except BackOff as held:
            if not held.space or self._failures < GIVE_UP_AFTER:
                raise
        # If this fails too, the fault is the LLM's, and the turn goes on waiting.
        self._ask(_HARMLESS.decode())
        metrics.LLM_FALLBACKS.inc(len(turns))
        return list(by_rules(material, turns))

    def _ask(self, question: str) -> list[prompt.Offered]:
        settings, tenant = self._runtime.settings.extraction, self._due.tenant
        if not _has_tokens(self._runtime, tenant):
            cause = f"today's {settings.daily_tokens} tokens are spent (TREEMEM_EXTRACT_DAILY_TOKENS)"
            raise BackOff(cause, tenant)
        try:
            llm = self._runtime.models.llm()
            answer = llm.ask_for(
                prompt.SCHEMA, prompt.INSTRUCTIONS, question, _ANSWER_TOKENS, settings.llm_seconds
            )
        except Refused as error:
            raise self._failed("refused", error) from None
        except Unavailable as error:
            metrics.LLM_CALLS.labels("unavailable").inc()
            if isinstance(error, TooSlow):  # which a smaller batch may cure
                raise BackOff(str(error), tenant, self._due.space) from None
            raise BackOff(str(error), seconds=error.seconds if isinstance(error, Busy) else 0) from None
        _charge(self._runtime, tenant, answer.tokens)
        try:
            facts, repaired = prompt.offered(answer)
        except Refused as error:
            raise self._failed("unusable", error) from None
        metrics.LLM_CALLS.labels("repaired" if repaired else "ok").inc()
        self.answered = True
        return facts

    def _failed(self, result: str, error: Refused) -> BackOff:
        metrics.LLM_CALLS.labels(result).inc()
        return BackOff(str(error), self._due.tenant, self._due.space)


def summarise(runtime: Runtime, tenant: str, text: str) -> str | None:
    """None if the LLM fails or the tenant's tokens are spent, and the summary is then extractive."""
    if not _has_tokens(runtime, tenant):
        return None
    try:
        answer = runtime.models.llm().ask(
            compaction.INSTRUCTIONS, text, runtime.settings.extraction.llm_seconds
        )
    except TreememError as error:
        metrics.LLM_CALLS.labels("refused" if isinstance(error, Refused) else "unavailable").inc()
        return None
    metrics.LLM_CALLS.labels("ok").inc()
    _charge(runtime, tenant, count_tokens(text + answer))
    return answer.encode(errors="replace").decode()


def _has_tokens(runtime: Runtime, tenant: str) -> bool:
    with runtime.database.read() as connection:
        return backoffs.spent_today(connection, tenant) < runtime.settings.extraction.daily_tokens


def _charge(runtime: Runtime, tenant: str, tokens: int) -> None:
    metrics.LLM_TOKENS.inc(tokens)
    with runtime.database.write() as connection:
        backoffs.spend(connection, tenant, tokens)
