"""Reads a task's turns as actions: each tool call with its outcome.

A lesson is shown as the agent's own words, so it must pass on nothing that an untrusted page says. That
includes what the agent did because the page told it to.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import orjson

from treemem_core.extraction.calls import tool_calls, tool_name
from treemem_core.extraction.filters import is_injection, is_more_than_small_talk
from treemem_core.extraction.lessons.calls import Call, read_call
from treemem_core.extraction.lessons.error_lines import error_line
from treemem_core.extraction.reader import node_metadata, node_text
from treemem_core.extraction.tool_failures import failed
from treemem_core.languages.terms import word_terms
from treemem_core.tree.state import NodeState
from treemem_events.plans.todo_tools import read_todo_calls
from treemem_schemas.prompt_injection import looks_like_injection

_MAX_WAITING_CALLS = 100
_SMALL_TALK_CHARS = 1000
_MIN_COMPARED_CHARS, _MAX_COMPARED_CHARS = 120, 20_000
_COMPARED_RESULTS = 8
_WORD = re.compile(r"\w+")
_RESULT_CHARS = 2000
# How much of a page is read, and how many of the pages' terms are kept. Past either, no action is learned.
_MAX_PAGE_CHARS = 200_000
_MAX_PAGE_TERMS = 200_000
_ADDRESS = re.compile(r"(?<![\w@./:-])[\w-]+(?:[@./:]+[\w-]+)+", re.ASCII)
_FROM_THE_WEB = "{address}"


@dataclass(frozen=True)
class Action:
    """A call that has ended. If it failed, `error` is the line that says why, from the turn `result_turn`."""

    call: Call
    error: str | None
    result_turn: str
    result: str = ""
    """The start of its result, if it worked. It is never quoted."""
    told_nothing_new: bool = False
    """Whether it only brought back a page that the agent had just seen."""


class ActionReader:
    """Reads turns in order, in bounded memory.

    Attributes:
        request: The user's first request, once it has been read.
        waiting: The calls that have no result yet, with their sessions and ids, oldest first.
    """

    def __init__(self, unknown_tool: str | None = None, lasting_only: bool = False) -> None:
        """A result with no call and no tool's name is passed over, unless `unknown_tool` names it.

        With `lasting_only`, a turn that expires gives no request and no action.
        """
        self._lasting_only = lasting_only
        self._unknown_tool = unknown_tool
        self.request: NodeState | None = None
        self.waiting: list[tuple[str | None, str | None, Call]] = []
        self._own_terms: set[str] = set()
        self._quarantined_terms: set[str] = set()
        self._web_addresses: set[str] = set()
        self._has_unread_pages = False
        self._request_words: set[str] = set()
        self._latest_words: deque[set[str]] = deque(maxlen=_COMPARED_RESULTS)
        self._todo_tools: set[str] = set()

    def read(self, turns: Iterable[NodeState]) -> Iterator[Action]:
        """Yields each action that may be learned from, when its result arrives."""
        for turn in turns:
            is_quarantined = turn.status == "quarantined" or is_injection(turn)
            is_passed_over = self._lasting_only and turn.expires_at is not None
            if turn.role == "tool":
                action = self._end_call(turn)
                is_usable = not (is_quarantined or is_passed_over)
                if action and is_usable and (action.error is None or turn.source != "web"):
                    yield action
            if is_quarantined or turn.source == "web":
                self._note_page(node_text(turn), is_quarantined)
            elif is_passed_over:
                continue
            elif turn.role == "user" and turn.source == "user":
                self._note_request(turn)
            elif turn.role == "assistant":
                for call in islice(tool_calls(turn), _MAX_WAITING_CALLS):
                    if read_todo_calls([call._asdict()]).steps:  # it writes the plan, and is no part of it
                        self._todo_tools.add(call.name)
                    self._begin_call(turn, call.id, read_call(call.name, call.arguments, turn.id))

    def repeats_a_page(self, text: str) -> bool:
        """Returns whether a text has a term that the agent may have taken from a quarantined page."""
        return self._has_unread_pages or not self._quarantined_terms.isdisjoint(word_terms(text))

    def without_web_addresses(self, text: str) -> str:
        """Replaces each address, path or file name that the agent may have taken from a web page."""
        if not self._web_addresses:
            return text
        return _ADDRESS.sub(
            lambda match: _FROM_THE_WEB if match[0] in self._web_addresses else match[0], text
        )

    def _note_request(self, turn: NodeState) -> None:
        text = node_text(turn)[:_SMALL_TALK_CHARS]
        self._note_own_words(text)
        self._request_words = {*_WORD.findall(text.lower())}
        if not self.request and not turn.valid_until and is_more_than_small_talk(text):
            self.request = turn

    def _note_own_words(self, text: str) -> None:
        """Notes words that were in use before any page said them."""
        if len(self._own_terms) < _MAX_PAGE_TERMS:
            self._own_terms.update(word_terms(text), _ADDRESS.findall(text))

    def _note_page(self, text: str, is_quarantined: bool) -> None:
        if not is_quarantined:
            if len(self._web_addresses) < _MAX_PAGE_TERMS:
                self._web_addresses |= {*_ADDRESS.findall(text[:_MAX_PAGE_CHARS])} - self._own_terms
        elif len(text) > _MAX_PAGE_CHARS or len(self._quarantined_terms) > _MAX_PAGE_TERMS:
            self._has_unread_pages = True
        else:
            self._quarantined_terms |= word_terms(text) - self._own_terms

    def _begin_call(self, turn: NodeState, call_id: str | None, call: Call) -> None:
        self.waiting.append((turn.session, call_id, call))
        del self.waiting[:-_MAX_WAITING_CALLS]

    def _end_call(self, turn: NodeState) -> Action | None:
        """Returns the action that a result ends, unless it is unknown, or follows a page's order."""
        told_nothing_new = self._tells_nothing_new(node_text(turn))
        if not (call := self._answered_call(turn)) or call.tool in self._todo_tools:
            return None
        words = " ".join([call.tool, *call.arguments.values()])
        if self.repeats_a_page(words) or looks_like_injection(call.text()):
            return None
        arguments = {key: self.without_web_addresses(value) for key, value in call.arguments.items()}
        call = Call(tool=call.tool, arguments=arguments, turn=call.turn)
        self._note_own_words(" ".join([call.tool, *arguments.values()]))
        text = node_text(turn)
        if node_metadata(turn).get("is_error") is True or failed(
            text, call.tool, orjson.dumps(arguments).decode()
        ):
            return Action(call, error_line(text), turn.id)
        return Action(call, None, turn.id, text[:_RESULT_CHARS], told_nothing_new)

    def _tells_nothing_new(self, result: str) -> bool:
        """Notes a result, and returns whether the last request and the last few results had all its words.

        A short result, such as "ok", is the same for calls that do different things, so it does not count.
        """
        words = {*_WORD.findall(result[:_MAX_COMPARED_CHARS].lower())}
        is_known = not words.difference(self._request_words, *self._latest_words)
        self._latest_words.append(words)
        return is_known and _MIN_COMPARED_CHARS <= len(result) <= _MAX_COMPARED_CHARS

    def _answered_call(self, turn: NodeState) -> Call | None:
        """Returns the call that a result answers. One that only names its tool has a call with no arguments.

        Calls may share an id. Those of the latest message are then answered first, and in order.
        """
        call_id, name = node_metadata(turn).get("tool_call_id"), tool_name(turn)
        matching = [entry for entry in self.waiting if entry[:2] == (turn.session, call_id)]
        matching = [entry for entry in matching if entry[2].tool == name] or matching
        if matching:
            answered = next(entry for entry in matching if entry[2].turn == matching[-1][2].turn)
            self.waiting = [entry for entry in self.waiting if entry is not answered]
            return answered[2]
        name = name or self._unknown_tool
        return Call(tool=name, turn=turn.id) if name and turn.source != "web" else None
