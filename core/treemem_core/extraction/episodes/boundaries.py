"""Decides where one run of actions ends and the next begins. It looks at no turn outside the run."""

from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from treemem_core.extraction.episodes.actions import Action, action_of_text, objects_in
from treemem_core.extraction.episodes.runs import Attempt, Outcome, Run, request_among
from treemem_core.extraction.episodes.turns import Turn
from treemem_core.languages.terms import word_terms

_PAUSE = timedelta(minutes=15)
_MAX_ACTIONS = 15
_MAX_TURNS = 60
# An intent repeats the run's purpose if at least this share of its words are in that.
_SAME_PURPOSE_SHARE = 0.5


class Episode(NamedTuple):
    """A run that has at least one action. It is closed once another run has followed it."""

    run: Run
    is_closed: bool
    ending: Turn | None
    """The turn in which the agent then said how things stood. It may also open the next run."""

    @property
    def outcome(self) -> Outcome:
        """How it has ended so far. An agent that reports on a plain action expects no result for it."""
        has_gone_on = bool(self.ending and not self.run.attempts[-1].action.tool)
        return self.run.outcome(expects_results=not (self.is_closed or has_gone_on))


def advance(run: Run, turn: Turn) -> tuple[Run, Episode | None]:
    """Adds a thread's next turn. Returns the run that has it, and the episode that it closed, if any."""
    new, lead = run.new_attempts(turn), [*run.waiting, turn]
    if not run.attempts:
        is_boundary = bool(new)
    else:
        is_boundary = len(run.body) >= _MAX_TURNS or bool(new and _starts_anew(run, lead, new[0]))
    if not is_boundary:
        run.add(turn)
        return run, None
    closed = Episode(run, True, _ending(run, lead[0], new)) if _is_worth_a_node(run) else None
    return Run(_opening(lead, new)), closed


def open_episode(run: Run) -> Episode | None:
    """Returns the episode that a run makes so far, or None if it makes none yet."""
    if not _is_worth_a_node(run):
        return None
    return Episode(run, False, _ending(run, run.waiting[0], []) if run.waiting else None)


def _is_worth_a_node(run: Run) -> bool:
    """Returns whether a run has an action. One result of an unknown action says it all by itself."""
    return len(run.attempts) > 1 or any(one.action.tool or one.action.detail for one in run.attempts)


def _starts_anew(run: Run, lead: list[Turn], new: Attempt) -> bool:
    """Returns whether an action has a new purpose. `lead` holds the turns since the run's last action."""
    if len(run.attempts) >= _MAX_ACTIONS or not new.turn.is_beside(run.attempts[0].turn):
        return True
    if any(later.at - earlier.at >= _PAUSE for earlier, later in pairwise([run.body[-1], *lead])):
        return True
    if _has_a_new_request(lead):
        return True
    if run.attempts[-1].failed or (new.action.kind == "check" and not any(turn.intent for turn in lead)):
        return False  # what follows a failure tries to mend it, and a check belongs to what it checks
    sites = [one.action.site for one in run.attempts if one.action.site]
    if sites and new.action.site not in (None, sites[-1]):
        return True
    failure = run.unmended_failure()
    if failure and _may_mend(run, failure, new.action):
        return False
    if intents := [turn.intent for turn in lead if turn.intent]:
        return any(not intent.goes_on and _is_new_purpose(run, intent.text) for intent in intents)
    return _turns_to_something_else(run, new.action)


def _has_a_new_request(lead: list[Turn]) -> bool:
    """Returns whether the user has asked for something, or has spoken without being asked."""
    return any(
        turn.request or (turn.statement and not (before and before.asks_for_a_reply))
        for before, turn in pairwise([None, *lead])
        if turn
    )


def _may_mend(run: Run, failure: Attempt, action: Action) -> bool:
    """Returns whether an action may be part of mending a failure, which takes some looking and a change."""
    is_repeated = action.verb == failure.action.verb
    return (
        is_repeated
        or action.kind == "check"
        or all(one.action.kind == "look" for one in _since(run, failure))
    )


def _since(run: Run, attempt: Attempt) -> list[Attempt]:
    start = next(index for index, one in enumerate(run.attempts) if one is attempt)
    return run.attempts[start + 1 :]


def _is_new_purpose(run: Run, intent: str) -> bool:
    """Returns whether an intent differs from the run's purpose. Going to a place is no purpose by itself."""
    if all(one.action.kind == "navigate" for one in run.attempts):
        stated = [turn.intent.text for turn in run.body if turn.intent and not turn.intent.goes_on]
        if all(action_of_text(text).kind == "navigate" for text in stated):
            return False
    terms = word_terms(intent)
    return len(terms & word_terms(run.purpose())) < _SAME_PURPOSE_SHARE * len(terms)


def _turns_to_something_else(run: Run, action: Action) -> bool:
    """Returns whether the agent, having changed something, goes elsewhere or takes up another object."""
    if not any(one.action.kind in ("change", "check") for one in run.attempts):
        return False
    last = run.attempts[-1].action
    if action.kind == "navigate":
        return last.kind != "navigate"
    if action.verb == last.verb or last.kind == "look":
        return False
    known = {name for one in run.attempts for name in one.action.objects}
    if not (known and action.objects):
        return False
    known.update(name for one in run.attempts if one.result for name in objects_in(one.result.quote))
    return known.isdisjoint(action.objects)


def _ending(run: Run, turn: Turn, new: list[Attempt]) -> Turn | None:
    """Returns the turn after a run if the agent reports in it, and it is not itself the next action."""
    is_an_action = bool(new) and new[0].action is turn.possible_action and not turn.intent
    is_near = turn.at - run.body[-1].at < _PAUSE and turn.is_beside(run.attempts[0].turn)
    return turn if turn.report and is_near and not is_an_action else None


def _opening(lead: list[Turn], new: list[Attempt]) -> list[Turn]:
    """Returns the turns that lead up to a run's first action: from the request, or from the intent."""
    request, first = request_among(lead), new[0].turn if new else lead[-1]
    start = next(
        i for i, turn in enumerate(lead) if turn in (request, first) or (turn.intent and not request)
    )
    return lead[start:]
