"""Finds the turns of a conversation's whole history that its session lacks.

Turns are compared by fingerprint. The id of such a turn's event is `<kind>-<fingerprint>-<occurrence>`, so
the turn is still known once its text has been erased, and two writers of the same turn write one event.
The kind is `turn` if it was added at the end of the conversation. It is `aside` if it has no place in the
stored order: a system prompt, or a turn that appeared among older ones, such as a summary of them.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from treemem_schemas import ids
from treemem_schemas.api import HistoryTurn, MissingTurn
from treemem_schemas.events import Event, Observed
from treemem_schemas.fields import validated

_PROMPT_ROLES = ("system", "developer")
_EVENT_ID = re.compile(r"(turn|aside)-([0-9a-f]{24})-([0-9]{1,9})")


class StoredTurn(NamedTuple):
    """A turn that a session holds, or held once.

    Attributes:
        fingerprint: None if the turn was not written as part of a history, and its text is gone.
        occurrence: How many equal turns came before it, as far as its event's id says.
    """

    role: str
    fingerprint: str | None
    is_aside: bool = False
    occurrence: int = 0


def fingerprint(session: str | None, task: str | None, role: str, content: Mapping[str, Any]) -> str:
    """Returns the hash by which a turn is known in its session. `content` has its secrets masked."""
    conversation = ("session", session) if session else ("task", task or "")
    call_id = (content.get("metadata") or {}).get("tool_call_id") or ""
    return ids.derive(*conversation, role, str(call_id), content.get("text") or "")


def history_turn(masked_event: Event) -> HistoryTurn:
    """Returns what stands for an observation in a history."""
    data = validated(Observed, masked_event.data)
    content = vars(data.content) if data.content else {}
    return HistoryTurn(role=data.role, fingerprint=fingerprint(data.session, data.task, data.role, content))


def turn_from_event_id(role: str, event_id: str) -> StoredTurn | None:
    """Returns the turn that an event's id describes, or None if it was not written as part of a history."""
    match = _EVENT_ID.fullmatch(event_id)
    return StoredTurn(role, match[2], match[1] == "aside", int(match[3])) if match else None


def possible_event_ids(history: Sequence[HistoryTurn]) -> Iterator[tuple[str, StoredTurn]]:
    """Yields each id that a history's turns may have been written with, and the turn as an aside."""
    seen = Counter[str]()
    for turn in history:
        stored = StoredTurn(turn.role, turn.fingerprint, True, seen[turn.fingerprint])
        seen[turn.fingerprint] += 1
        yield _event_id(stored), stored
        yield _event_id(stored._replace(is_aside=False)), stored


def events_to_write(events: Sequence[Event], missing: Sequence[MissingTurn]) -> list[Event]:
    """Returns those of a history's events that are missing, with the ids that they are to have."""
    return [replace(events[turn.index], id=turn.event_id) for turn in missing]


def missing_turns(history: Sequence[HistoryTurn], stored: Sequence[StoredTurn]) -> list[MissingTurn]:
    """Returns the turns of a history that are not among a session's turns, which are given oldest first."""
    in_order = [turn for turn in stored if not turn.is_aside and turn.role not in _PROMPT_ROLES]
    is_aside = dict.fromkeys(_missing_prompts(history, stored), True)
    is_aside |= _missing_in_order(_without_asides(history, stored), in_order)

    next_occurrence = Counter[str | None]()
    for old in stored:
        next_occurrence[old.fingerprint] = max(next_occurrence[old.fingerprint], old.occurrence) + 1
    missing = []
    for index in sorted(is_aside):
        turn = history[index]
        new = StoredTurn(turn.role, turn.fingerprint, is_aside[index], next_occurrence[turn.fingerprint])
        next_occurrence[turn.fingerprint] += 1
        missing.append(MissingTurn(index=index, event_id=_event_id(new)))
    return missing


def _event_id(turn: StoredTurn) -> str:
    return f"{'aside' if turn.is_aside else 'turn'}-{turn.fingerprint}-{turn.occurrence}"


def _missing_prompts(history: Sequence[HistoryTurn], stored: Sequence[StoredTurn]) -> list[int]:
    """Returns the index of each system prompt that is new. A prompt is stored once, wherever it stands."""
    known, new = {turn.fingerprint for turn in stored}, []
    for index, turn in enumerate(history):
        if turn.role in _PROMPT_ROLES and turn.fingerprint not in known:
            known.add(turn.fingerprint)
            new.append(index)
    textless = sum(turn.role in _PROMPT_ROLES and turn.fingerprint is None for turn in stored)
    return new[textless:]


def _without_asides(history: Sequence[HistoryTurn], stored: Sequence[StoredTurn]) -> dict[int, HistoryTurn]:
    """Returns, by index, the turns of a history that are neither prompts nor stored as asides."""
    asides, rest = Counter(turn.fingerprint for turn in stored if turn.is_aside), {}
    for index, turn in enumerate(history):
        if asides[turn.fingerprint]:
            asides[turn.fingerprint] -= 1
        elif turn.role not in _PROMPT_ROLES:
            rest[index] = turn
    return rest


def _missing_in_order(history: Mapping[int, HistoryTurn], stored: Sequence[StoredTurn]) -> dict[int, bool]:
    """Returns the index of each missing turn, and whether it is an aside.

    All that follows the last match is new, even a repeated "ok". A turn before the last match may only have
    moved, so it is new only if no equal turn is left over.
    """
    matches = _match_in_order(history, stored)
    last_match = max(matches, default=-1)
    unmatched = set(range(len(stored))) - set(matches.values())
    left_over = Counter(stored[place].fingerprint for place in unmatched)
    # A turn without text cannot be compared. It is taken to be an unknown turn of its role, so that what
    # has been erased does not come back.
    last_place = matches.get(last_match, 0)
    textless = Counter(
        stored[at].role for at in unmatched if stored[at].fingerprint is None and at < last_place
    )
    missing = {}
    for index, turn in history.items():
        if index in matches:
            continue
        if index > last_match:
            missing[index] = False
        elif left_over[turn.fingerprint]:
            left_over[turn.fingerprint] -= 1
        elif textless[turn.role]:
            textless[turn.role] -= 1
        else:
            missing[index] = True
    return missing


def _match_in_order(history: Mapping[int, HistoryTurn], stored: Sequence[StoredTurn]) -> dict[int, int]:
    """Matches each turn with the next stored turn that equals it, and returns the places by index.

    A stored turn without text matches the turn of its role that follows the match before it.
    """
    places: dict[str | None, list[int]] = defaultdict(list)
    for place, old in enumerate(stored):
        places[old.fingerprint].append(place)
    all_textless = len(places[None]) == len(stored)
    matches: dict[int, int] = {}
    start = 0
    turns = list(history.values())
    for number, (index, turn) in enumerate(history.items()):
        equal = places[turn.fingerprint]
        found = bisect_left(equal, start)
        is_in_gap = start < len(stored) and stored[start][:2] == (turn.role, None)
        if is_in_gap and found < len(equal):  # The next turn shows which of the two places is this one's.
            following = [later.fingerprint for later in turns[number + 1 : number + 2]]
            is_in_gap = start + 1 < len(stored) and stored[start + 1].fingerprint in (None, *following)
        if is_in_gap and (matches or all_textless):
            matches[index] = start
        elif found < len(equal):
            matches[index] = equal[found]
        else:
            continue
        start = matches[index] + 1
    return matches
