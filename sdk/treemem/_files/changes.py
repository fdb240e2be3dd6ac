"""Holds what the files of an import say about the memories and turns of earlier imports."""

from dataclasses import dataclass, field
from datetime import datetime

# The field of a node's metadata that names the file or the conversation which holds it.
ORIGIN_FIELD = "imported_from"


@dataclass(eq=False)
class Conversation:
    """One conversation of another tool, of which a file has every turn that is current.

    Attributes:
        origin: The tool's name and the conversation's id, with a colon between them.
        session: The session of its turns.
        as_of: The latest time in it, even of a message that is left out. It shows which file is the later.
    """

    origin: str
    session: str
    as_of: datetime | None = None

    def note_time(self, time: datetime | None) -> None:
        """Moves `as_of` to a time, if that is later."""
        self.as_of = max(filter(None, (self.as_of, time)), default=None)


@dataclass
class Changes:
    """What the readers collect while they read.

    Attributes:
        files: The names of the files that list all that is current, so that whatever they lack is gone.
        kept: The ids of the nodes that those files hold.
        ended: For each memory that is marked as ended, the field of the metadata that has its id, and the id.
        versions: The node of each memory that is current, by such a field and id.
        updated: When each memory was last changed, by the `id` in its metadata.
        conversations: The conversations, by their origins.
        turns: The conversation of each current turn, by its node's id.
        accounts: The tools of which a file is an account's export, and not a single transcript.
    """

    files: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)
    ended: set[tuple[str, str]] = field(default_factory=set)
    versions: dict[tuple[str, str], str] = field(default_factory=dict)
    updated: dict[str, datetime] = field(default_factory=dict)
    conversations: dict[str, Conversation] = field(default_factory=dict)
    turns: dict[str, Conversation] = field(default_factory=dict)
    accounts: set[str] = field(default_factory=set)
