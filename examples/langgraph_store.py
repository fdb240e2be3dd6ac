"""Builds a graph that recalls in one run what it was told in another. Needs the extra `langgraph`.

eval "$(treemem env)"; python examples/langgraph_store.py
"""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore

from treemem import Memory
from treemem.integrations.langgraph import TreememStore


class State(TypedDict, total=False):
    user: str
    message: str
    reply: str


def respond(state: State, *, store: BaseStore) -> State:
    """Stores a statement, or answers a question with the stored note that matches it best."""
    notes, message = ("notes", state["user"]), state["message"]
    if not message.endswith("?"):
        store.put(notes, message, {"text": message})
        return {"reply": "Noted."}
    best = store.search(notes, query=message, limit=1)
    return {"reply": f"You said: {best[0].value['text']}" if best else "You have not said."}


with Memory("langgraph-example") as memory:
    graph = StateGraph(State).add_node(respond).add_edge(START, "respond").compile(store=TreememStore(memory))
    for message in ("I drive an old van", "We adopted a kitten", "Which pet is at home?"):
        print(graph.invoke({"user": "alice", "message": message})["reply"])
