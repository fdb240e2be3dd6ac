"""A story whose facts, changes and forgetting are written by hand, as a worker would record them."""

from support.story import Story
from treemem_schemas import events, ids


class ChangeStory(Story):
    def extract(self, **arguments):
        space = self.tree.space
        cursors = {"after": space.extracted.get("facts"), "restarted": space.restarted}
        self.write(events.ExtractedV2, job="facts", through=self.position, **cursors | arguments)

    def fact(self, text, *turns, replaces=None, changes=None, category=None, **fields):
        """Extracts a fact from some turns, or from a new one, and returns the ids of the fact and a turn."""
        turns, id = turns or [self.observe(f"I say: {text}")], ids.derive(text)
        node = {"id": id, "type": "fact", "path": "profile", "source": "user", "sources": turns}
        self.extract(
            drawn=[node | {"at": self.now} | fields],
            nodes={id: {"text": text}},
            categories=category and {id: category},
            replacements=replaces and [{"old": replaces, "new": id, "at": self.now}],
            changes=changes and [{"old": changes, "new": id}],
        )
        return id, turns[-1]

    def repeat(self, memory, **arguments):
        turn = self.observe("I say it again", **arguments)
        self.extract(repeats=[{"of": memory, "by": turn}])
        return turn

    def forget(self, *node_ids, **arguments):
        for id in node_ids:
            self.write(events.ForgottenV2, id=id, **arguments)

    def restore(self, *node_ids):
        for id in node_ids:
            self.write(events.RestoredV2, id=id)

    def each(self, field, *node_ids):
        """Returns one field of several nodes, having checked that every event was applied."""
        tree = self.tree
        assert tree.space.parked_reason is None
        assert [line.reason for line in tree.journal if line.outcome != "applied"] == []
        return [getattr(tree.nodes[id], field) for id in node_ids]

    def statuses(self, *node_ids):
        return self.each("status", *node_ids)

    def links(self, *node_ids):
        return self.each("changed_by", *node_ids)
