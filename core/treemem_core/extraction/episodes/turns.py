"""Reduces a turn to the little that episodes need of it, so that a long task's turns fit in memory."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from treemem_core.extraction import calls
from treemem_core.extraction.episodes import cues
from treemem_core.extraction.episodes.actions import Action, action_of_call, action_of_text
from treemem_core.extraction.episodes.pages import is_long
from treemem_core.extraction.episodes.quotes import quote_result
from treemem_core.extraction.filters import PROMPT_ROLES, is_injection
from treemem_core.extraction.reader import node_metadata, node_text
from treemem_core.extraction.tool_failures import reading_failed
from treemem_core.tree.state import NodeState
from treemem_schemas import ids
from treemem_schemas.fields import UNTRUSTED_SOURCES
from treemem_schemas.messages import EMPTY, text_without_calls
from treemem_schemas.prompt_injection import looks_like_injection

_MAX_CALLS = 50
_SAMPLE_CHARS = 4000
_THREAD_KEY_CHARS = 12
# The labels with which an agent that has no tool calls writes down its work, as in a ReAct prompt.
_THOUGHT_LABEL = re.compile(r"^(?:thought|思考|想法) ?[0-9]{0,4}[:：] ?", re.IGNORECASE | re.MULTILINE)
_ACTION_LINE = re.compile(
    r"^(?:action|动作|操作|行动) ?[0-9]{0,4}[:：] *(\S.*)", re.IGNORECASE | re.MULTILINE
)
_RESULT_LABEL = re.compile(
    r"^(?:observation|result|观察|结果) ?[0-9]{0,4}[:：] ?", re.IGNORECASE | re.MULTILINE
)
# A short last line that starts like this is an action even if no result follows it.
_COMMAND = re.compile(
    r"(?:(?:click|tap|press|scroll|hover|select|visit)(?:p?ed)?\b|(?:type|navigate)d?\b|go ?(?:to|back)\b"
    r"|点击|单击|输入|滚动|按下|访问|前往).{0,200}(?<![.。!！?？])",
    re.IGNORECASE,
)


class Result(NamedTuple):
    """What came back from an action. `quote` is empty if the text is from the web or reads as an order."""

    failed: bool
    quote: str
    call_id: str | None = None
    tool: str | None = None
    is_from_a_tool: bool = True
    """Whether it answers an action, even one that was not observed. A page alone does not."""
    reading_failed: bool = False
    """Whether it tells of a failure if its call only read a file or a log, which may itself hold errors."""


@dataclass(slots=True, eq=False)
class Turn:
    """What one turn says and does. Its texts are short, and are safe to show as the agent's words."""

    id: str
    thread: str
    """A hash of its agent and its session."""
    parent_id: str | None
    path: str
    at: datetime
    expires_at: datetime | None
    request: str = ""
    """The sentence in which a user asks for something."""
    statement: str = ""
    """The first sentence of a user's that is more than small talk."""
    intent: cues.Intent | None = None
    report: str = ""
    asks_for_a_reply: bool = False
    actions: list[Action] = field(default_factory=list)
    possible_action: Action | None = None
    """What an agent's plain text did, if the next turn turns out to be a result."""
    result: Result | None = None
    is_page: bool = False
    """Whether it is a long text from a tool or the web that may be summarised."""

    def is_beside(self, other: "Turn") -> bool:
        """Returns whether two turns are in the same stage, and under the same step of a plan."""
        return (self.parent_id, self.path) == (other.parent_id, other.path)


def read_turn(node: NodeState) -> Turn | None:
    """Returns what episodes need of a turn, or None if it is a prompt or has no text."""
    text = node_text(node)
    if node.role in PROMPT_ROLES or not text:
        return None
    thread = ids.derive(node.agent or "", node.session or "")[:_THREAD_KEY_CHARS]
    turn = Turn(node.id, thread, node.parent_id, node.path, node.at, node.expires_at)
    if node.role == "tool" or node.source in UNTRUSTED_SOURCES or node.status == "quarantined":
        _read_result(turn, node, text)
    elif node.role == "user" and not _starts_with_a_label(text):
        if not node.valid_until:  # a request that has since been corrected would mislead
            turn.request, turn.statement = _safe(cues.request_in(text)), _safe(cues.first_statement(text))
    elif tool_calls := list(islice(calls.tool_calls(node), _MAX_CALLS)):
        turn.actions = list(map(action_of_call, tool_calls))
        _read_prose(turn, text_without_calls(text, [call.name for call in tool_calls]))
    else:
        _read_plain_text(turn, node, text)
    return turn


def _read_result(turn: Turn, node: NodeState, text: str) -> None:
    is_withheld = node.status == "quarantined" or is_injection(node)
    turn.is_page = not is_withheld and is_long(text)
    if label := _RESULT_LABEL.match(text):
        text = text[label.end() :]
    is_failure, quote = calls.reports_failure(node, text), ""
    if not (is_withheld or node.source == "web" or text == EMPTY):
        quote = _safe(quote_result(calls.without_attachments(node, text), is_failure))
    call_id = node_metadata(node).get("tool_call_id")
    is_from_a_tool = node.role == "tool" and not is_withheld and node.source != "web"
    call_id = call_id if isinstance(call_id, str) else None
    if_read = calls.is_marked_as_error(node) or reading_failed(text)
    turn.result = Result(is_failure, quote, call_id, calls.tool_name(node), is_from_a_tool, if_read)


def _read_plain_text(turn: Turn, node: NodeState, text: str) -> None:
    """Reads an agent's text that has no tool calls. It may hold a thought, an action and its result."""
    action = _ACTION_LINE.search(text, 0, _SAMPLE_CHARS)
    label = _RESULT_LABEL.search(text, action.end(), _SAMPLE_CHARS) if action else _RESULT_LABEL.match(text)
    if label:
        # The agent has pasted what a tool or a page said, and nothing has screened it.
        rest = text[label.end() :]
        is_failure = calls.reports_failure(node, rest)
        quote = "" if looks_like_injection(rest) else _safe(quote_result(rest, is_failure))
        turn.result = Result(is_failure, quote, is_from_a_tool=False)
    if action:
        turn.actions = [action_of_text(action[1])]
        _read_prose(turn, text[: action.start()])
    elif not label and text != EMPTY:
        thought, _, last_line = text[:_SAMPLE_CHARS].strip().rpartition("\n")
        if _COMMAND.fullmatch(last_line):
            turn.actions = [action_of_text(last_line)]
            _read_prose(turn, thought)
        else:
            _read_prose(turn, text)
            if not (turn.asks_for_a_reply or last_line.endswith(("?", "？"))):
                own_intent = cues.intent_in(last_line)
                turn.possible_action = action_of_text(own_intent.text if own_intent else last_line)


def _read_prose(turn: Turn, text: str) -> None:
    """Reads an agent's own words. If they echo an injected order, none of them is kept."""
    turn.asks_for_a_reply = cues.asks_for_a_reply(text)
    head = _THOUGHT_LABEL.sub("", text[:_SAMPLE_CHARS])
    if not looks_like_injection(head):
        turn.intent, turn.report = cues.intent_in(head), cues.report_in(head)


def _starts_with_a_label(text: str) -> bool:
    return any(label.match(text) for label in (_THOUGHT_LABEL, _ACTION_LINE, _RESULT_LABEL))


def _safe(text: str) -> str:
    return "" if looks_like_injection(text) else text
