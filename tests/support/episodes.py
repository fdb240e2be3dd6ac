"""Finds a task's episodes and summaries of pages, and builds the long pages that get one."""

FILLER = [
    f"Our shop has served town number {number} with pride for many happy years." for number in range(80)
]


def tagged(memory, tag, task=None, status="active"):
    nodes = memory.nodes(status, type=tag)
    return sorted((n for n in nodes if tag in n.tags and task in (None, n.task)), key=lambda node: node.at)


def episodes(memory, task=None):
    return tagged(memory, "episode", task)


def told(memory, task=None):
    return [node.text for node in episodes(memory, task)]


def long_page(*sentences):
    return "\n".join(["Help centre", *FILLER[:40], *sentences, *FILLER[40:]])


def saying(text, messages):
    """Gives a call's message the words that the agent says with it."""
    return [messages[0] | {"content": text}, *messages[1:]]
