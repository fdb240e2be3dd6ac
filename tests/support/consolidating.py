"""Consolidation's store over a whole tree, with no servers."""

from dataclasses import replace

from treemem_core.extraction.reader import node_text
from treemem_core.store.consolidation import Cursor
from treemem_schemas import ids
from treemem_schemas.events import SessionEnded


class InMemoryStore:
    """A `Store` that leaves to a reader what extraction reads too. `embed` gives a text's vector."""

    def __init__(self, tree, reader, embed=None):
        self._tree, self._reader, self.embed = tree, reader, embed
        self.reset()

    def __getattr__(self, name):
        return getattr(self._reader, name)

    def reset(self):
        self._cursors, self._keys = {}, {}

    def nodes(self, ids, as_written=False):
        return (self._tree.nodes[node.id] if as_written else node for node in self._reader.nodes(ids))

    def position(self):
        return self._tree.space.position

    def cursor(self, version):
        return self._cursors.get(version, Cursor())

    def save_cursor(self, version, cursor):
        self._cursors = {version: cursor}

    def first_unready(self):
        return None

    def changed(self, after, limit):
        nodes = sorted((n for n in self._tree.nodes.values() if n.position > after), key=lambda n: n.position)
        return [replace(n, content=None) for n in nodes if n.position <= nodes[:limit][-1].position]

    def usage(self, ids):
        return {id: self._tree.usage[id] for id in ids if id in self._tree.usage}

    def replace_keys(self, nodes, keys):
        self._keys |= {node.id: keys.get(node.id, ()) for node in nodes}

    def ids_with_keys(self, keys, per_key):
        newest = sorted(self._keys, key=lambda id: self._tree.nodes[id].created_position, reverse=True)
        return {key: [id for id in newest if key in self._keys[id]][:per_key] for key in keys}

    def vectors(self, ids):
        return {node.id: self.embed(node_text(node)) for node in self.nodes(ids)} if self.embed else {}

    def session_turn_ids(self, session, limit):
        turns = [n for n in self._tree.nodes.values() if n.role in ("user", "assistant")]
        return [turn.id for turn in turns if (turn.session or "") == session][-limit:]

    def has_ended(self, session, idle_since):
        turn, ending = self._tree.nodes[self.session_turn_ids(session, 1)[0]], SessionEnded.TYPE
        branch = ids.branch_id(ids.session_path(session))
        return turn.created_at < idle_since or any(
            (line.type, line.subject) == (ending, branch) and line.position > turn.created_position
            for line in self._tree.journal
        )
