"""A chat file is read as `observe_messages` reads its messages."""

import io
import json
from contextlib import ExitStack

import pytest
from langchain_core import messages as lc
from langchain_core.load import dumpd

from treemem._files.plan import ImportPlan
from treemem._files.records import ImportOptions
from treemem.integrations._session_items import to_observations
from treemem_schemas.limits import Limits
from treemem_schemas.messages import observations

LANGCHAIN = [
    lc.SystemMessage("Be brief."),
    lc.AIMessage("", tool_calls=[{"id": "c", "name": "look", "args": {}}]),
    lc.ToolMessage("Rain", tool_call_id="c"),
]
RESULT = {"type": "tool_result", "tool_use_id": "c", "content": "Rain"}


@pytest.mark.parametrize(
    "messages",
    [
        [message.model_dump() for message in LANGCHAIN],
        lc.messages_to_dict(LANGCHAIN),
        dumpd(LANGCHAIN),
        [{"role": "user", "content": [RESULT, {"type": "text", "text": "And now?"}]}],
        [
            {"role": "model", "parts": [{"functionCall": {"name": "look"}}]},
            {"parts": [{"functionResponse": {"name": "look", "response": {"output": "Rain"}}}]},
        ],
        [
            {"type": "reasoning", "summary": []},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Wait."}]},
            {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "Rain"},
        ],
        [{"role": "assistant", "parts": [{"type": "tool-look", "toolCallId": "c", "state": "output-error"}]}],
    ],
)
def test_each_format_is_detected_and_gives_the_same_turns(messages):
    file, shared = io.BytesIO(json.dumps(messages).encode()), {"space": "s"}
    with ExitStack() as opened:
        plan = ImportPlan(opened, file, ImportOptions(session="chat"), "default", shared, Limits())
        imported = [item.event.data for item in plan.items()]

    assert imported == [
        event.data for event in observations(messages, "default", shared | {"session": "chat"})
    ]
    assert "tool" in {turn.role for turn in imported}


def test_an_item_of_a_session_is_trusted_as_its_least_trusted_part():
    items = [
        {"role": "user", "content": "Hello"},
        {"role": "user", "content": "Hello\n<tool_response>Rain</tool_response>"},
        {"type": "web_search_call", "id": "s", "results": [{"snippet": "Rain"}]},
    ]

    assert [turn["source"] for turn in to_observations(items)] == [None, "tool", "web"]
