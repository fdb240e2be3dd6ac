"""Finds what mended an error, among the actions that followed it."""

from pydantic import BaseModel

from treemem_core.extraction.lessons.actions import Action
from treemem_core.extraction.lessons.calls import Call
from treemem_core.extraction.lessons.error_lines import error_terms
from treemem_core.languages.terms import word_terms

WINDOW_ACTIONS = 12
"""How many actions after an error may be its mend."""
_MAX_MEND_CALLS = 3


class Failure(BaseModel):
    """A call that failed, with what mended it, if anything did."""

    call: Call
    error: str
    result_turn: str
    mend: list[Call] = []
    """The calls that worked in its place, or that made it work. The same call again is a retry."""
    is_guess: bool = False
    """Whether the mend has nothing in common with the failure, and is only what worked next."""

    @property
    def program(self) -> str:
        """Returns the program that the error names, of those that the call ran, or else the call's name."""
        words = self.error.lower().replace(":", " ").split()
        return next((one.program for one in self.call.commands if one.program in words), self.call.name)

    @property
    def key(self) -> str:
        """Returns what is the same whenever this tool gives this error."""
        terms = error_terms(self.error)
        return " ".join([self.program.lower(), *sorted(terms - self.call.value_terms or terms)])

    @property
    def certainty(self) -> int:
        """Returns 2 if it has a mend, 1 if that is a guess, and 0 if it has none."""
        return 0 if not self.mend else 1 if self.is_guess else 2

    def calls(self) -> list[Call]:
        """Returns the failed call, and then those of the mend."""
        return [self.call, *self.mend]

    def sources(self) -> list[str]:
        """Returns the ids of the turns that it quotes."""
        return [self.result_turn, *(call.turn for call in self.calls())]


def failure_of(action: Action, following: list[Action]) -> Failure:
    """Returns a failed action with its mend.

    If the same call works later, the mend is what was changed in between, and then that call. Otherwise it is
    the call that is most like the failed one, after what was changed to prepare it.
    """
    failure = Failure(call=action.call, error=action.error or "", result_turn=action.result_turn)
    worked = [later.call for later in following if later.error is None]
    texts = [call.text() for call in worked]
    if action.call.text() in texts:
        end = texts.index(action.call.text())
    else:
        likeness = [_likeness(failure, call) for call in worked]
        if not any(likeness):
            changes = [call for call in worked[:_MAX_MEND_CALLS] if not call.only_inspects]
            failure.mend = [call for call in changes[:1] if _is_of_the_same_family(call, action.call)]
            failure.is_guess = bool(failure.mend)
            return failure
        # The first that is nearly as like as any, since a later one may belong to the next piece of work.
        end = next(index for index, value in enumerate(likeness) if 2 * value >= max(likeness))
    changes = [call for call in worked[:end] if not call.only_inspects]
    failure.mend = [*changes[1 - _MAX_MEND_CALLS :], worked[end]]
    return failure


def _is_of_the_same_family(first: Call, second: Call) -> bool:
    return first.tool == second.tool or not {*first.name_words}.isdisjoint(second.name_words)


def _likeness(failure: Failure, call: Call) -> float:
    """Returns how much a later call looks like another way to do what failed. 0 is not at all."""
    failed = failure.call
    if call.only_inspects and not failed.only_inspects:
        return 0
    shared_values = len(failed.operands & call.operands) / max(len(failed.operands), 1)
    shared_name = len({*failed.name_words} & {*call.name_words}) / max(len(failed.name_words), 1)
    is_advised = word_terms(call.kind) <= word_terms(failure.error) and call.kind != failed.kind
    # Half of a name is often only the prefix of a family of tools.
    return 2 * shared_values + (shared_name if shared_name > 0.5 else 0) + is_advised
