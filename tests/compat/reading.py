"""Reads the recorded spaces through the client, in the same way for a release and for today's code."""

from treemem import Memory

# For each space, the queries whose hits are recorded. Those in BY_VECTOR share no word with their best hit.
BY_VECTOR = {"dog": "golden retriever", "musical instrument": "violin"}
QUERIES = {
    "default/alice": ["peanuts", "battery hours", "Lisbon", "Dell quote", "dentist", *BY_VECTOR],
    "default/attic": ["piano"],
    "acme/alice": ["espresso"],
    "acme/小梅": ["龙井茶", "海鲜", "跑步", "火车票"],
}


def read_spaces(url, tokens):
    """Returns what every recorded space holds, as JSON. `tokens` has a token for each tenant."""
    found = {}
    for name, queries in QUERIES.items():
        tenant, space = name.split("/")
        with Memory(space, url, tokens[tenant], timeout=120, kafka="") as memory:
            memory.settle()
            found[name] = _read_space(memory, queries)
    return found


def as_json(results):
    """Turns results into JSON, without their weights, which depend on the time of the read."""
    return [result.model_dump(mode="json", exclude={"weight"}) for result in results]


def lines_of(text):
    """Returns a prompt with its lines sorted, since a release may put its sections in another order."""
    return "\n".join(sorted(text.splitlines()))


def _read_space(memory, queries):
    nodes, snapshots, tasks = memory.nodes(None), memory.snapshots(), memory.tasks()
    resumed = {task.name: memory.resume(task.name, touch=False) for task in tasks}
    return {
        "digest": memory.digest(),
        "digests_at_snapshots": {one.position: memory.digest(one.position) for one in snapshots},
        "nodes": as_json(nodes),
        "branches": as_json(memory.nodes(None, layer="branch")),
        "history": {node.id: as_json(past) for node in nodes if (past := memory.history(node.id)[:-1])},
        "tasks": as_json(tasks),
        "snapshots": as_json(snapshots),
        "events": as_json(memory.events()),
        "erasures": as_json(memory.erasures()),
        "policy": memory.policy().model_dump(mode="json"),
        "resume": {
            task: {"text": lines_of(one.text), "checks": one.checks, "claims": as_json(one.claims)}
            for task, one in resumed.items()
        },
        "recall": {
            query: [
                {"id": hit.id, "passage": hit.passage}
                for hit in memory.recall(query, limit=3, decay=0, touch=False)
                if not any(signal.startswith("hop ") for signal in hit.why)  # hops only add to the hits
            ]
            for query in queries
        },
    }
