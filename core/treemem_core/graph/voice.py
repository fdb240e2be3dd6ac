"""Says whom the pronouns in a node's text stand for."""

from dataclasses import dataclass

from treemem_core.graph.statements import Reference


@dataclass
class Voice:
    """Holds the meaning of each pronoun. A statement about a pronoun that has none is skipped."""

    speaker: Reference | None
    """Who "I" is."""
    user: Reference | None = None
    """Who "the user" is, and whom a memory with no subject, such as "Lives in Oslo", is about."""
    topic: Reference | None = None
    """Who "he" or "she" is. The readers move it on as they go through the text."""

    def note_subject(self, subject: Reference, others: list[Reference]) -> None:
        """Moves the topic to the one person that a clause is about. With two, a pronoun could mean either."""
        people = {
            one.name or one.phrase: one for one in (subject, *others) if one not in (self.speaker, self.user)
        }
        if people:
            self.topic = next(iter(people.values())) if len(people) == 1 else None
