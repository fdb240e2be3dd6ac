"""Calls the LLM for facts and summaries within a tenant's daily tokens, and says who waits after a failure.

What the LLM is asked, and how its answers are checked, is in `treemem_core.extraction`.
"""

from collections.abc import Callable

import orjson

from treemem_core import metrics
from treemem_core.extraction import llm_prompt
from treemem_core.extraction.by_llm import facts_by_llm
from treemem_core.extraction.by_rules import RuleExtractor
from treemem_core.extraction.compaction import SUMMARY_INSTRUCTIONS
from treemem_core.extraction.extractor import Extractor, Fact
from treemem_core.extraction.filters import may_state_a_fact
from treemem_core.extraction.reader import Reader
from treemem_core.models.endpoint import Busy, Refused, TooSlow
from treemem_core.runtime import Runtime
from treemem_core.store import backoffs
from treemem_core.store.extract_queue import Due
from treemem_core.tree.state import NodeState
from treemem_schemas.errors import TreememError, Unavailable

# A batch halves with each failure. After this many it has long been a single turn, which the fallback reads.
GIVE_UP_AFTER = 6
_MAX_ANSWER_TOKENS = 3000
_MAX_SUMMARY_TOKENS = 1000
# A question that any working LLM can answer.
_PROBE = orjson.dumps({"memories": [], "earlier": [], "turns": [{"n": 1, "role": "user", "text": "Hello"}]})


class BackOff(TreememError):
    """Tells the extract job to pause, for at least `seconds`.

    It pauses one space. With no `space` it pauses the whole tenant, and with no `tenant` either, everyone.
    """

    def __init__(self, cause: str, tenant: str = "", space: str = "", seconds: float = 0) -> None:
        super().__init__(cause)
        self.tenant, self.space, self.seconds = tenant, space, seconds


class LlmExtractor:
    """The `Extractor` that asks the configured LLM. One is made for each batch."""

    def __init__(
        self,
        runtime: Runtime,
        due: Due,
        failures: int,
        worth_a_call: Callable[[NodeState], bool] = may_state_a_fact,
        fallback: Extractor | None = None,
    ) -> None:
        """Prepares for one batch.

        Args:
            failures: How many times in a row this space's extraction has failed.
            worth_a_call: Says whether a turn may hold a fact, and so is sent to the LLM.
            fallback: Reads the turns that the LLM keeps failing on. By default the rules do.
        """
        self._worth_a_call, self._fallback = worth_a_call, fallback or RuleExtractor()
        self._runtime, self._due, self._failures = runtime, due, failures
        # Whether the LLM has given a usable answer, which ends a back-off of the tenant or of everyone.
        self.answered = False

    def extract(self, reader: Reader, turns: list[NodeState]) -> list[Fact]:
        """Returns the facts that the LLM finds, or raises `BackOff`.

        If the LLM keeps failing on these turns while it answers other questions, the fallback reads them.
        """
        try:
            return list(facts_by_llm(self._ask, reader, turns, self._worth_a_call))
        except BackOff as back_off:
            if not back_off.space or self._failures < GIVE_UP_AFTER:
                raise
        self._ask(_PROBE.decode())  # if this raises too, the LLM is at fault, and the turns go on waiting
        metrics.LLM_FALLBACKS.inc(len(turns))
        return list(self._fallback.extract(reader, turns))

    def _ask(self, question: str) -> list[llm_prompt.LlmFact]:
        """Makes one call, counts it, and charges the tenant for it."""
        settings, tenant, space = self._runtime.settings.extraction, self._due.tenant, self._due.space
        if not _has_tokens_left(self._runtime, tenant):
            cause = f"today's {settings.daily_tokens} tokens are spent (TREEMEM_EXTRACT_DAILY_TOKENS)"
            raise BackOff(cause, tenant)
        try:
            answer = self._runtime.models.llm().ask(
                llm_prompt.INSTRUCTIONS,
                question,
                max_tokens=_MAX_ANSWER_TOKENS,
                timeout=settings.llm_seconds,
                schema=llm_prompt.SCHEMA,
            )
        except Refused as error:
            metrics.LLM_CALLS.labels("refused").inc()
            raise BackOff(str(error), tenant, space) from None
        except Unavailable as error:
            metrics.LLM_CALLS.labels("unavailable").inc()
            if isinstance(error, TooSlow):  # only this space waits, since a smaller batch may be in time
                raise BackOff(str(error), tenant, space) from None
            seconds = error.retry_after_seconds if isinstance(error, Busy) else 0
            raise BackOff(str(error), seconds=seconds) from None
        _charge_tokens(self._runtime, tenant, answer.tokens)
        try:
            parsed = llm_prompt.parse_answer(answer)
        except Refused as error:
            metrics.LLM_CALLS.labels("unusable").inc()
            raise BackOff(str(error), tenant, space) from None
        metrics.LLM_CALLS.labels("repaired" if parsed.repaired else "ok").inc()
        self.answered = True
        return parsed.facts


def summarise(runtime: Runtime, tenant: str, text: str) -> str | None:
    """Returns the LLM's summary of a text for upkeep, or None if it fails or the tenant's tokens are spent.

    Upkeep does not wait for the LLM. Given None, it picks sentences from the text instead.
    """
    if not _has_tokens_left(runtime, tenant):
        return None
    try:
        answer = runtime.models.llm().ask(
            SUMMARY_INSTRUCTIONS,
            text,
            max_tokens=_MAX_SUMMARY_TOKENS,
            timeout=runtime.settings.extraction.llm_seconds,
            fail_fast=True,
        )
    except TreememError as error:
        metrics.LLM_CALLS.labels("refused" if isinstance(error, Refused) else "unavailable").inc()
        return None
    _charge_tokens(runtime, tenant, answer.tokens)
    if answer.cut_off or not answer.text:
        metrics.LLM_CALLS.labels("unusable").inc()
        return None
    metrics.LLM_CALLS.labels("ok").inc()
    return answer.text.encode(errors="replace").decode()  # an event cannot hold a lone surrogate


def _has_tokens_left(runtime: Runtime, tenant: str) -> bool:
    with runtime.database.read() as connection:
        return backoffs.spent_today(connection, tenant) < runtime.settings.extraction.daily_tokens


def _charge_tokens(runtime: Runtime, tenant: str, tokens: int) -> None:
    metrics.LLM_TOKENS.inc(tokens)
    with runtime.database.write() as connection:
        backoffs.spend(connection, tenant, tokens)
