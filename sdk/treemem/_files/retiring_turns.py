"""Finds the turns of earlier imports that have since been edited away, regenerated or rewound.

Only a turn whose metadata names the same conversation is compared, so the turns that an agent has observed
in that session are safe.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from treemem._files.changes import ORIGIN_FIELD, Changes, Conversation
from treemem._files.marks import Marked, Revisions, is_purged, may_be_marked, read_marked
from treemem._files.records import Item
from treemem._space import Space
from treemem_schemas import ids
from treemem_schemas.api import Node, Nodes, Page

_MAX_NAMED_SESSIONS = 5


@dataclass
class TurnComparison:
    """How the conversations of an import differ from those that are stored.

    Attributes:
        too_old: The ids of the turns not to write, because a later version of their conversation lacks them.
        absent: The sessions of the stored conversations that an account's export lacks.
    """

    revisions: Revisions = field(default_factory=lambda: Revisions("turns"))
    too_old: set[str] = field(default_factory=set)
    absent: set[str] = field(default_factory=set)

    def leaves_out(self, item: Item) -> bool:
        """Returns whether an item is one of the turns not to write."""
        return item.event.subject in self.too_old

    def notices(self) -> list[str]:
        """Returns notices about the turns that are left out, and the conversations that stay."""
        notices = []
        if self.too_old:
            count = len(self.too_old)
            notices.append(f"turns that a later version of their conversation lacks are left out: {count:,}")
        if self.absent:
            examples = ", ".join(map(repr, sorted(self.absent)[:_MAX_NAMED_SESSIONS]))
            notices.append(
                "conversations of an earlier import that this file lacks stay until you forget them, because "
                f"an export may come in parts: {len(self.absent):,}, such as {examples}"
            )
        return notices


async def compare_turns(space: Space, changes: Changes, task: str | None) -> TurnComparison:
    """Compares an import's conversations with those stored in a task. Call it before the import's writes."""
    result = TurnComparison()
    if not changes.conversations:
        return result
    unwritten, older = dict(changes.turns), set[Conversation]()
    lacking, forgotten = defaultdict[Conversation, list[Node]](list), list[Node]()
    filters = {"status": None, "layer": "observation", "task": task, "path": _path_to_read(changes, task)}
    async for node in space.read_each("nodes", Nodes, Page[Node], {}, **filters):
        if unwritten.pop(node.id, None):
            if may_be_marked(node):
                forgotten.append(node)
            continue
        origin = str(node.metadata.get(ORIGIN_FIELD))
        is_current = node.status not in ("discarded", "erased")
        if not (conversation := changes.conversations.get(origin)):
            if is_current and node.session and origin.partition(":")[0] in changes.accounts:
                result.absent.add(node.session)
        elif (node.session, node.task) == (conversation.session, task):
            if _is_later(node, conversation):
                older.add(conversation)
            elif is_current:
                lacking[conversation].append(node)

    result.too_old = {id for id, conversation in unwritten.items() if conversation in older}
    for conversation, nodes in lacking.items():
        if conversation not in older:
            mark = conversation.as_of.isoformat() if conversation.as_of else True
            result.revisions.outdated += [(node, mark) for node in nodes]
    for node in forgotten:
        conversation = changes.turns[node.id]
        # A purged turn is costly to look at, and returns only in the place of another.
        if conversation not in older and (conversation in lacking or not is_purged(node)):
            marked = await read_marked(space, node)
            if marked and not _is_marked_later(marked, conversation):
                result.revisions.returned.append(marked)
    return result


def _path_to_read(changes: Changes, task: str | None) -> str | None:
    """Returns the narrowest branch that has all the turns to compare."""
    if task:
        return None
    paths = {ids.session_path(conversation.session) for conversation in changes.conversations.values()}
    return paths.pop() if len(paths) == 1 and not changes.accounts else "sessions"


def _is_later(turn: Node, conversation: Conversation) -> bool:
    """Returns whether a turn was said after the file was made. A corrected turn has lost its own time."""
    return conversation.as_of is not None and conversation.as_of < turn.at < turn.created_at


def _is_marked_later(turn: Marked, conversation: Conversation) -> bool:
    """Returns whether a turn was forgotten on account of a later file than this one."""
    if not (conversation.as_of and isinstance(turn.mark, str)):
        return False
    return conversation.as_of < datetime.fromisoformat(turn.mark)
