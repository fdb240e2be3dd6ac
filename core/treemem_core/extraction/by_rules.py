"""Finds facts with the rules in `languages`, which need no model."""

from functools import partial

from treemem_core.extraction.extractor import Fact
from treemem_core.extraction.failures import skip_on_failure
from treemem_core.extraction.reader import Reader, node_speaker, node_text
from treemem_core.languages import rules
from treemem_core.languages.assertions import Trait
from treemem_core.languages.entities import entities
from treemem_core.tree.state import NodeState

_CONFIDENCE = 0.9
# How far back, and how much of a turn, is searched for the statement that a correction refers to.
_LOOK_BACK_TURNS = 4
_LOOK_BACK_CHARS = 2000


class RuleExtractor:
    """The `Extractor` that needs no model."""

    name = "rules"

    def extract(self, reader: Reader, turns: list[NodeState]) -> list[Fact]:
        """Returns the facts in the user's turns. What an agent or a tool says of the user is only a guess."""
        facts = []
        for turn in turns:
            if turn.source == "user":
                with skip_on_failure(reader, turn.id):
                    facts += _facts_in(reader, turn)
        return facts


def _facts_in(reader: Reader, turn: NodeState) -> list[Fact]:
    speaker = node_speaker(turn)
    speakers = [speaker] if speaker else []
    assertions = rules.assertions(node_text(turn), turn.at, speaker, partial(_previous_text, reader, turn))
    return [
        Fact(assertion, [turn], _CONFIDENCE, [*speakers, *entities(assertion.text)])
        for assertion in assertions
        if turn.task or Trait.ONLY_IN_A_TASK not in assertion.traits
    ]


def _previous_text(reader: Reader, turn: NodeState) -> str:
    """Returns the same speaker's previous turn, which a reply such as "make that 800" corrects."""
    for earlier in reversed(reader.turns_before(turn, _LOOK_BACK_TURNS)):
        if earlier.source == "user" and node_speaker(earlier) == node_speaker(turn):
            return rules.with_absolute_dates(node_text(earlier)[:_LOOK_BACK_CHARS], earlier.at)
    return ""
