"""Chat messages as OpenAI's API has them, and what extraction made of them."""

import json


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def calls(*each):
    """Each is an id, a name and arguments."""
    made = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id, name, arguments in each
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(id, content):
    return {
        "role": "tool",
        "tool_call_id": id,
        "content": content if isinstance(content, str) else json.dumps(content),
    }


def step(name, outcome="ok", **arguments):
    return [calls(("c", name, arguments)), result("c", outcome)]


def drawn(memory, status="active"):
    return [node for node in memory.nodes(status) if node.layer != "observation"]


def texts(nodes):
    return [node.text for node in nodes]
