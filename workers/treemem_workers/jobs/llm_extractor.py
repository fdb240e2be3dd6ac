"""Calls the LLM for facts and summaries within a tenant's daily tokens, and says who waits after a failure.

What the LLM is asked, and how its answers are checked, is in `treemem_core.extraction`.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import orjson
from prometheus_client import Counter

from treemem_core import metrics
from treemem_core.extraction import llm_prompt, verification
from treemem_core.extraction.by_llm import facts_by_llm
from treemem_core.extraction.by_rules import RuleExtractor
from treemem_core.extraction.extractor import Extractor, Fact
from treemem_core.extraction.filters import may_state_a_fact
from treemem_core.extraction.reader import Reader
from treemem_core.languages.tokens import count_tokens
from treemem_core.models.endpoint import Refused, TooSlow, retry_after
from treemem_core.models.llm import TEMPLATE_TOKENS, Answer, Llm
from treemem_core.runtime import Runtime
from treemem_core.store import backoffs
from treemem_core.store.extract_queue import Due
from treemem_core.tree.state import NodeState
from treemem_schemas.errors import TreememError, Unavailable

# A batch halves with each failure. After this many it has long been a single turn, which the fallback reads.
GIVE_UP_AFTER = 6
_MAX_ANSWER_TOKENS = 3000
_MAX_SUMMARY_TOKENS = 1000
# Of the context that the instructions leave, the answer keeps this share, and the question gets the rest.
_ANSWER_SHARE = 0.4
_MIN_ROOM_TOKENS = 1000
_VERIFIER_FAILED = "the verifier cannot confirm facts: "
# Questions that any working model can answer.
_HELLO = {"earlier": [], "turns": [{"n": 1, "role": "user", "text": "Hello"}]}
_PROBE = orjson.dumps({"memories": []} | _HELLO).decode()
_VERIFIER_PROBE = orjson.dumps(_HELLO | {"facts": []}).decode()
T = TypeVar("T")


class BackOff(TreememError):
    """Tells the extract job to pause, for at least `seconds`.

    It pauses one space. With no `space` it pauses the whole tenant, and with no `tenant` either, everyone.
    """

    def __init__(self, cause: str, tenant: str = "", space: str = "", seconds: float = 0) -> None:
        super().__init__(cause)
        self.tenant, self.space, self.seconds = tenant, space, seconds


class LlmExtractor:
    """The `Extractor` that asks the configured LLM. One is made for each batch."""

    name = "llm"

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

        If a model keeps failing on these turns while it answers other questions, the fallback reads them.
        """
        verify = self._verify if self._runtime.settings.verifier else None
        question_tokens = self._question_tokens()
        try:
            facts = facts_by_llm(
                self._ask, reader, turns, self._worth_a_call, question_tokens=question_tokens, verify=verify
            )
            return list(facts)
        except BackOff as back_off:
            if not back_off.space or self._failures < GIVE_UP_AFTER:
                raise
        # If a probe raises too, the model is at fault, and the turns go on waiting.
        if verify:
            verify(_VERIFIER_PROBE)
        self._ask(_PROBE)
        metrics.LLM_FALLBACKS.inc(len(turns))
        found = list(self._fallback.extract(reader, turns))
        return verification.FactChecker(reader).unverified(found) if verify else found

    @cached_property
    def _instructions(self) -> str:
        self._runtime.policies.refresh()
        policy = self._runtime.policies.current(self._due.tenant, self._due.space)
        return llm_prompt.instructions(policy.extract_instructions)

    def _question_tokens(self) -> int:
        """Returns how much of the context a question may take, beside the instructions and the answer."""
        context_tokens = self._runtime.settings.llm_context_tokens
        room = context_tokens - TEMPLATE_TOKENS - count_tokens(self._instructions)
        if room < _MIN_ROOM_TOKENS:
            cause = (
                f"its policy's extract_instructions leave no room for turns in {context_tokens} tokens; "
                "shorten them, or raise TREEMEM_LLM_CONTEXT_TOKENS"
            )
            raise BackOff(cause, self._due.tenant, self._due.space)
        return room - min(int(room * _ANSWER_SHARE), _MAX_ANSWER_TOKENS)

    def _ask(self, question: str) -> list[llm_prompt.LlmFact]:
        """Asks the LLM for the facts in a question."""
        if self._runtime.settings.verifier and not self.answered and self._verifier_failed_last():
            self._verify(_VERIFIER_PROBE)  # or each retry would pay for facts that cannot be let in yet
        model, schema = self._runtime.models.llm(), llm_prompt.SCHEMA
        facts = self._call(
            model, self._instructions, schema, question, llm_prompt.parse_answer, metrics.LLM_CALLS
        )
        self.answered = True
        return facts

    def _verify(self, question: str) -> list[int]:
        """Asks the verifier which of the facts in a question it confirms."""
        model, parse = self._runtime.models.verifier(), verification.parse_answer
        try:
            return self._call(
                model, verification.INSTRUCTIONS, verification.SCHEMA, question, parse, metrics.VERIFIER_CALLS
            )
        except BackOff as error:
            raise BackOff(f"{_VERIFIER_FAILED}{error}", error.tenant, error.space, error.seconds) from None

    def _verifier_failed_last(self) -> bool:
        with self._runtime.database.read() as connection:
            active = backoffs.of_space(connection, self._due.tenant, self._due.space)
        return any(backoff.cause.startswith(_VERIFIER_FAILED) for backoff in active)

    def _call(
        self,
        model: Llm,
        instructions: str,
        schema: dict[str, Any],
        question: str,
        parse: Callable[[Answer], llm_prompt.Parsed[T]],
        calls: Counter,
    ) -> list[T]:
        """Makes one call, counts it in `calls`, and charges the tenant for it."""
        settings, tenant, space = self._runtime.settings.extraction, self._due.tenant, self._due.space
        if not _has_tokens_left(self._runtime, tenant):
            cause = f"today's {settings.daily_tokens} tokens are spent (TREEMEM_EXTRACT_DAILY_TOKENS)"
            raise BackOff(cause, tenant)
        try:
            answer = model.ask(
                instructions,
                question,
                max_tokens=_MAX_ANSWER_TOKENS,
                timeout=settings.llm_seconds,
                schema=schema,
            )
        except Refused as error:
            calls.labels("refused").inc()
            raise BackOff(str(error), tenant, space) from None
        except Unavailable as error:
            calls.labels("unavailable").inc()
            if isinstance(error, TooSlow):  # only this space waits, since a smaller batch may be in time
                raise BackOff(str(error), tenant, space) from None
            raise BackOff(str(error), seconds=retry_after(error)) from None
        _charge_tokens(self._runtime, tenant, answer.tokens)
        try:
            parsed = parse(answer)
        except Refused as error:
            calls.labels("unusable").inc()
            raise BackOff(str(error), tenant, space) from None
        calls.labels("repaired" if parsed.repaired else "ok").inc()
        return parsed.items


def ask_in_upkeep(runtime: Runtime, tenant: str, instructions: str, text: str) -> str | None:
    """Returns the LLM's answer about a text for upkeep or for a lesson, neither of which needs one.

    It returns None if the LLM fails or is cut off, if the text does not fit its context, or if the tenant's
    tokens are spent. The caller then does the work without it.
    """
    needed = count_tokens(instructions + text) + TEMPLATE_TOKENS + _MAX_SUMMARY_TOKENS // 2
    if needed > runtime.settings.llm_context_tokens or not _has_tokens_left(runtime, tenant):
        return None
    try:
        answer = runtime.models.llm().ask(
            instructions,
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
    """Adds up what a tenant has spent in each database. One that does not answer counts for nothing."""
    spent = 0
    for one in runtime.on_each_database():
        try:
            with one.database.read() as connection:
                spent += backoffs.spent_today(connection, tenant)
        except Unavailable:
            if one is runtime:
                raise
    return spent < runtime.settings.extraction.daily_tokens


def _charge_tokens(runtime: Runtime, tenant: str, tokens: int) -> None:
    metrics.LLM_TOKENS.inc(tokens)
    with runtime.database.write() as connection:
        backoffs.spend(connection, tenant, tokens)
