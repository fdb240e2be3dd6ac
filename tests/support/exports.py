"""Small files of other tools. Each says "Lisbon" in what is current, and "Porto" in what is not."""

import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

TIME = "2025-05-06T08:00:00Z"


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def zipped(files, compression=ZIP_DEFLATED):
    with ZipFile(archive := io.BytesIO(), "w", compression) as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return archive.getvalue()


def chatgpt_node(parent, role, content, name=None, **fields):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    message = {"author": {"role": role, "name": name}, "content": content, "create_time": 1746518400.0}
    return {"parent": parent, "message": message | fields}


def claude_message(id, parent, sender, text, **fields):
    content = [{"type": "text", "text": text}]
    message = {"uuid": id, "parent_message_uuid": parent, "sender": sender, "created_at": TIME}
    return message | {"text": text, "content": content} | fields


def claude_code_entry(id, parent, kind, content, **fields):
    entry = {"type": kind, "uuid": id, "parentUuid": parent, "sessionId": "trip", "timestamp": TIME}
    return entry | {"message": {"role": kind, "content": content}} | fields


def codex_line(kind, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def codex_message(role, text):
    return codex_line(
        "response_item", type="message", role=role, content=[{"type": "input_text", "text": text}]
    )


def letta_message(role, text, **fields):
    return {"role": role, "content": [{"type": "text", "text": text}], "created_at": TIME} | fields


def openmemory_row(id, content, state="active", updated_at=TIME):
    row = {"id": id, "content": content, "created_at": TIME, "updated_at": updated_at}
    return row | {"state": state, "app": "cursor", "categories": ["home"]}


def graphiti_edge(id, fact, **times):
    edge = {"uuid": id, "source_node_uuid": "a", "name": "LIVES_IN", "fact": fact, "created_at": TIME}
    return edge | {"valid_at": None, "invalid_at": None, "expired_at": None} | times


_PHOTO = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"}
CHATGPT = {
    "conversation_id": "trip",
    "current_node": "answer",
    "mapping": {
        "root": {"parent": None, "message": None},
        "about": chatgpt_node(
            "root", "user", {"content_type": "user_editable_context", "user_profile": "Porto"}
        ),
        "ask": chatgpt_node(
            "about", "user", {"content_type": "multimodal_text", "parts": [_PHOTO, "I live in Lisbon"]}
        ),
        "think": chatgpt_node("ask", "assistant", {"content_type": "thoughts", "thoughts": []}),
        "call": chatgpt_node(
            "think", "assistant", {"content_type": "code", "text": "tides"}, recipient="web.run"
        ),
        "found": chatgpt_node("call", "tool", "High at noon", "web.run"),
        "answer": chatgpt_node("found", "assistant", "Swim at noon, José.\ue200cite\ue202turn0search1\ue201"),
        "edited": chatgpt_node("about", "user", "I live in Porto"),
    },
}
_NO_PARENT = "00000000-0000-4000-8000-000000000000"
_BLOCKS = [
    {"type": "thinking", "thinking": "Porto?"},
    {"type": "tool_use", "name": "web_search", "input": {"query": "tides"}},
    {"type": "tool_result", "name": "web_search", "content": [{"type": "knowledge", "text": "High at noon"}]},
    {"type": "text", "text": "Swim at noon, José."},
]
CLAUDE = {
    "uuid": "trip",
    "chat_messages": [
        claude_message("1", _NO_PARENT, "human", "I live in Porto"),
        claude_message("2", "1", "assistant", "Porto is fine"),
        claude_message(
            "3", _NO_PARENT, "human", "I live in Lisbon", attachments=[{"extracted_content": "A map"}]
        ),
        claude_message("4", "3", "assistant", "Porto? Swim at noon, José.", content=_BLOCKS),
    ],
}
CLAUDE_MEMORIES = {
    "conversations_memory": "**Home**\n\nLives in Lisbon.",
    "project_memories": {"p": "- Swims"},
}
CLAUDE_CODE = [
    {"type": "queue-operation", "operation": "enqueue", "sessionId": "trip", "content": "Porto"},
    claude_code_entry("1", None, "user", "I live in Lisbon"),
    claude_code_entry("2", "1", "assistant", [{"type": "tool_use", "id": "a", "name": "tides", "input": {}}]),
    claude_code_entry("3", "2", "assistant", [{"type": "tool_use", "id": "b", "name": "wind", "input": {}}]),
    claude_code_entry(
        "4", "2", "user", [{"type": "tool_result", "tool_use_id": "a", "content": "High at noon"}]
    ),
    claude_code_entry("5", "3", "user", [{"type": "tool_result", "tool_use_id": "b", "content": "Calm"}]),
    claude_code_entry("6", "5", "user", "I moved to Porto"),
    claude_code_entry("7", "6", "assistant", "Porto it is"),
    claude_code_entry("8", "5", "user", "Porto", isMeta=True),
    claude_code_entry("9", "8", "user", "When do I swim?"),
    claude_code_entry("10", None, "user", "I am a subagent in Porto", isSidechain=True),
    claude_code_entry("11", None, "system", None, logicalParentUuid="9"),
    claude_code_entry("12", "11", "user", "Summary: Porto", isCompactSummary=True),
    claude_code_entry("1", None, "user", "I live in Lisbon"),
    claude_code_entry("13", "12", "assistant", "Swim at noon, José."),
]
CODEX = [
    codex_line("session_meta", id="trip", source="cli"),
    codex_message("developer", "Never mention Porto"),
    codex_message("user", "I live in Lisbon"),
    codex_line("event_msg", type="user_message", message="I live in Lisbon"),
    codex_line("response_item", type="function_call", name="tides", arguments="{}", call_id="a"),
    codex_line("response_item", type="function_call_output", call_id="a", output="High at noon"),
    codex_message("assistant", "Swim at noon, José."),
    codex_message("user", "I moved to Porto"),
    codex_message("user", "<turn_aborted>\nPorto\n</turn_aborted>"),
    codex_line("event_msg", type="thread_rolled_back", num_turns=1),
]
SHAREGPT = {
    "conversations": [
        {"from": "human", "value": "I live in Lisbon"},
        {"from": "function_call", "value": '{"name": "tides", "arguments": {}}'},
        {"from": "observation", "value": "High at noon"},
        {"from": "gpt", "value": "Swim at noon, José."},
    ],
    "id": "trip",
}
_REPLY = {"id": "r", "function": {"name": "send_message", "arguments": '{"message": "Swim at noon, José."}'}}
_LETTA_MESSAGES = [
    letta_message("system", "An old copy of the blocks: Porto"),
    letta_message("user", '{"type": "login", "last_login": "Porto"}'),
    letta_message("user", '{"type": "user_message", "message": "I live in Lisbon"}'),
    letta_message("assistant", "Or is it Porto?", tool_calls=[_REPLY]),
    letta_message("tool", '{"status": "OK"}', tool_call_id="r"),
]
_LETTA_BLOCKS = [
    {"label": "human", "value": "Name: José\nLives in Lisbon"},
    {"label": "persona", "value": "I am from Porto"},
    {"label": "plans", "value": "- Swim daily"},
    {"label": "old", "value": "Porto", "is_deleted": True},
]
LETTA = {"agents": [{"name": "coach", "messages": _LETTA_MESSAGES}], "blocks": _LETTA_BLOCKS}
LETTA_V1 = {
    "agent_type": "memgpt_agent",
    "core_memory": _LETTA_BLOCKS,
    "messages": _LETTA_MESSAGES,
    "name": "coach",
}
MCP_MEMORY = [
    {"type": "entity", "name": "José", "entityType": "person", "observations": ["Swims daily"]},
    {"type": "entity", "name": "Lisbon", "entityType": "city", "observations": []},
    {"type": "relation", "from": "José", "to": "Lisbon", "relationType": "lives_in"},
]
OPENMEMORY = [
    openmemory_row("m1", "Lives in Porto", "deleted"),
    openmemory_row("m2", "José lives in Lisbon"),
    openmemory_row("m3", "Works in Porto", "paused"),
]
GRAPHITI = [
    graphiti_edge("e1", "José lives in Porto", invalid_at="2024-01-01T00:00:00Z"),
    graphiti_edge("e2", "José lives in Lisbon", valid_at="2024-01-01T00:00:00Z", fact_embedding=[0.5]),
    graphiti_edge("e3", "José works in Porto", expired_at=TIME),
]
NOTES = """---
name: Porto
---
# Memory

- **José** lives in ~~Porto~~ Lisbon,
  near the river
- ~~Works in Porto~~
  - on Fridays
<!-- Porto -->

## Dislikes
- Fish
  - except cod
- Edits to `__init__.py` and ~/a~b

## 2025-05-06
Bought:

| Thing | Price |
|---|---|
| Fins | 30 |
| ~~A flat in Porto~~ | 9 |
"""

FILES = {
    "chatgpt.json": json.dumps([CHATGPT], ensure_ascii=False, indent=1),
    "claude.json": json.dumps([CLAUDE], ensure_ascii=False, indent=1),
    "claude_code.jsonl": lines(CLAUDE_CODE),
    "codex.jsonl": lines(CODEX),
    "sharegpt.json": json.dumps([SHAREGPT], ensure_ascii=False, indent=1),
    "letta.af": json.dumps(LETTA, ensure_ascii=False, indent=1),
    "mcp_memory.jsonl": lines(MCP_MEMORY),
    "openmemory.jsonl": lines(OPENMEMORY),
    "graphiti.jsonl": lines(GRAPHITI),
    "notes.md": NOTES,
}
"""Each file's name begins with that of its reader."""
