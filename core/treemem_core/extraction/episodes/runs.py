"""Holds a run of turns with one purpose, and pairs each of its actions with its result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from treemem_core.extraction.episodes.actions import Action, action_of_text
from treemem_core.extraction.episodes.turns import Result, Turn

Outcome = Literal["done", "failed", "open", "unknown"]

# Of the turns since the last action, this many of the latest are kept, beside the first and the request.
_MAX_WAITING_TURNS = 4


@dataclass(slots=True)
class Attempt:
    """An action, with the turn that took it and the result if that has come."""

    action: Action
    turn: Turn
    result: Result | None = None

    @property
    def failed(self) -> bool:
        """Returns whether its result has come, and tells of a failure."""
        if not self.result:
            return False
        return self.result.reading_failed if self.action.only_reads else self.result.failed


class Run:
    """Holds one thread's turns since its last boundary. Adding the same turns again gives the same run."""

    def __init__(self, turns: Iterable[Turn] = ()) -> None:
        self.body: list[Turn] = []
        """The turns up to the last action or result."""
        self.waiting: list[Turn] = []
        """The talk since then, which may yet turn out to open the next run."""
        self.attempts: list[Attempt] = []
        for turn in turns:
            self.add(turn)

    def new_attempts(self, turn: Turn) -> list[Attempt]:
        """Returns the attempts that a turn would add. A result adds one if no action is waiting for it."""
        if turn.actions or not turn.result or self._waiting_for(turn.result):
            return [Attempt(action, turn) for action in turn.actions]
        if self.waiting and (action := self.waiting[-1].possible_action):
            return [Attempt(action, self.waiting[-1])]
        if turn.result.is_from_a_tool and (turn.result.tool or turn.result.quote):
            tool = turn.result.tool or ""
            return [Attempt(action_of_text(tool)._replace(tool=tool, detail="", verb=tool), turn)]
        return []

    def add(self, turn: Turn) -> None:
        """Adds the thread's next turn."""
        new = self.new_attempts(turn)
        self.attempts += new
        answered = None
        if turn.result and (answered := new[-1] if new else self._waiting_for(turn.result)):
            answered.result = turn.result
        follows_a_result = turn.result and self.body and not self.waiting
        self.waiting.append(turn)
        if new or answered or follows_a_result:
            self.body += self.waiting
            self.waiting = []
        else:
            kept = [self.waiting[0], request_among(self.waiting), *self.waiting[-_MAX_WAITING_TURNS:]]
            self.waiting = [one for one in self.waiting if one in kept]

    def unmended_failure(self) -> Attempt | None:
        """Returns the last failure, unless a later turn has had a success. Merely looking mends no change."""
        failure = None
        for attempt in self.attempts:
            if attempt.failed:
                failure = attempt
            elif failure and attempt.result and attempt.turn is not failure.turn:
                only_looks = attempt.action.kind == "look" and failure.action.kind in ("change", "check")
                # A check that failed is mended by a check that passes, and not by the change before that.
                is_unchecked = failure.action.kind == "check" and attempt.action.kind != "check"
                failure = failure if only_looks or is_unchecked else None
        return failure

    def outcome(self, expects_results: bool) -> Outcome:
        """Returns how the run has ended so far. Without `expects_results`, none will still come."""
        last_turn = self.attempts[-1].turn
        is_waiting = any(not one.result for one in self.attempts if one.turn is last_turn)
        if is_waiting and expects_results:
            return "open"
        if self.unmended_failure():
            return "failed"
        return "unknown" if is_waiting else "done"

    def purpose(self) -> str:
        """Returns what the agent first said it would do, or else what the user asked for, or else ""."""
        intents = [turn.intent for turn in self.body if turn.intent]
        lead = self.body[: self.body.index(self.attempts[0].turn) + 1]
        if stated := [turn.intent.text for turn in lead if turn.intent and not turn.intent.goes_on]:
            return stated[-1]
        if asking := request_among(lead):
            return asking.request or asking.statement
        return min(intents, key=lambda intent: intent.goes_on).text if intents else ""

    def _waiting_for(self, result: Result) -> Attempt | None:
        """Returns the attempt that a result answers: the first that fits, in the latest turn that has one."""
        fitting = [one for one in self.attempts if not one.result and one.action.call_id == result.call_id]
        if result.call_id is None:  # without ids, only the latest turn's actions can be meant
            is_overtaken = bool(
                self.waiting and self.waiting[-1].possible_action and not self.waiting[-1].intent
            )
            latest = self.attempts[-1].turn if self.attempts and not is_overtaken else None
            fitting = [one for one in self.attempts if not one.result and one.turn is latest]
        fitting = [one for one in fitting if one.action.tool == result.tool] or fitting
        return next((one for one in fitting if one.turn is fitting[-1].turn), None)


def request_among(turns: list[Turn]) -> Turn | None:
    """Returns the last turn in which the user asks for something, or else the first with any statement."""
    asking = [turn for turn in turns if turn.request]
    return asking[-1] if asking else next((turn for turn in turns if turn.statement), None)
