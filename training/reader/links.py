"""Trains the link model on the conversations that the network has not seen.

On its own training data the network is too sure of itself, so a link model trained there would be too.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reader.conversations import CHANGING_LINKS, Conversation
from reader.conversations import Statement as Label
from treemem_core.extraction import link_model
from treemem_core.extraction.by_model import POSSIBLE_FROM
from treemem_core.extraction.readings import ReadPassage, Statement
from treemem_core.models.reading import Reading
from treemem_core.models.reading_model import ReadingModel

_HIDDEN = 12
_STEPS = 100
_WEIGHT_DECAY = 2e-3
_SHORTLIST = 10
_PASSES = 2
# Of the statements that have been changed, the share that extraction has superseded, and has only linked.
_SHARE_SUPERSEDED = 0.5
_SHARE_LINKED = 0.3


class Choice(NamedTuple):
    """One statement's choice among its candidates."""

    features: np.ndarray
    right: np.ndarray
    """For each candidate and relation, whether the labels agree. If none does, no link is right."""
    is_change: bool
    """Whether the labels say that it changes something, be that on the shortlist or not."""


class _Said(NamedTuple):
    statement: Statement
    alone: Statement
    """The same words as a stored fact, which is read without its turn."""
    label: Label | None
    turn: int


def choices_of(conversation: Conversation, model: ReadingModel) -> list[Choice]:
    """Returns the choices that extraction would face, a few times over with different earlier outcomes."""
    said = list(_statements(conversation, model))
    chance = random.Random(conversation.id)
    return [choice for _ in range(_PASSES) for choice in _choices(conversation, said, chance)]


def _statements(conversation: Conversation, model: ReadingModel) -> Iterator[_Said]:
    """Yields what the model finds in each turn, with the label that it overlaps most."""
    readings: list[Reading] = [reading for _, reading in model.read([t["text"] for t in conversation.turns])]
    for index, (turn, reading) in enumerate(zip(conversation.turns, readings, strict=True)):
        if turn["kind"] == "reply" or reading.probability("statement") < POSSIBLE_FROM:
            continue
        labels = [label for label in conversation.statements.values() if label.turn == index]
        for statement in ReadPassage(0, turn["text"], reading).statements():
            start, stop = int(statement.record["start"]), int(statement.record["stop"])
            label = max(labels, key=lambda one: min(one.stop, stop) - max(one.start, start), default=None)
            alone = Statement(statement.text, model.read([statement.text])[0][1].main_statement, 1.0)
            yield _Said(statement, alone if statement.probability > 0.5 else statement, label, index)


def _choices(conversation: Conversation, said: list[_Said], chance: random.Random) -> Iterator[Choice]:
    luck = {id: chance.random() for id in conversation.statements}
    stored = [one.alone if chance.random() < 0.5 else one.statement for one in said]
    for new in said:
        earlier, labels = [], []
        for old, statement in zip(said, stored, strict=True):
            if old.turn >= new.turn or _speaker(conversation, old) != _speaker(conversation, new):
                continue
            changed_in = old.label.changed_in if old.label else None
            fate = luck[old.label.id] if old.label and changed_in and changed_in < new.turn else 1.0
            if fate >= _SHARE_SUPERSEDED:
                earlier.append(link_model.Earlier(statement, fate < _SHARE_SUPERSEDED + _SHARE_LINKED))
                labels.append(old.label)
        if not earlier:
            continue
        keys = np.array([one.statement.record["key"] for one in earlier], np.float32)
        numbers = link_model.shortlist(new.statement, keys)
        right = np.zeros((len(numbers), len(link_model.RELATIONS)), bool)
        is_change = bool(new.label and new.label.link in CHANGING_LINKS)
        if new.label and new.label.target:
            target = _first_version(conversation, conversation.statements[new.label.target])
            relation = link_model.RELATIONS.index("changes" if is_change else str(new.label.link))
            right[:, relation] = [_first_version(conversation, labels[n]) is target for n in numbers]
        yield Choice(link_model.features(new.statement, earlier, numbers), right, is_change)


def _first_version(conversation: Conversation, label: Label | None) -> Label | None:
    """Returns the statement that began a chain of changes and repeats. A link to any of it is right."""
    return label and [label, *conversation.earlier_versions(label)][-1]


def _speaker(conversation: Conversation, said: _Said) -> str:
    return str(conversation.turns[said.turn]["speaker"])


class LinkNetwork(nn.Module):
    """The network that `link_model.guesses` runs."""

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.mean, self.deviation = nn.Buffer(sample.mean(0)), nn.Buffer(sample.std(0) + 1e-3)
        self.hidden = nn.Linear(sample.shape[1], _HIDDEN)
        self.output = nn.Linear(sample.shape[1] + _HIDDEN, len(link_model.RELATIONS))

    def forward(self, features: Tensor) -> Tensor:
        """Returns each choice's log-probabilities: of each candidate and relation, and last of no link."""
        inputs = (features - self.mean) / self.deviation
        logits = self.output(torch.cat([inputs, self.hidden(inputs).tanh()], 2))
        is_padding = ~features.any(2)
        return nn.functional.pad(
            logits.masked_fill(is_padding[..., None], -1e4).flatten(1), (0, 1)
        ).log_softmax(1)


def train(choices: list[Choice]) -> LinkNetwork:
    """Fits the network so that each choice puts its probability on the right options."""
    torch.manual_seed(1)
    network = LinkNetwork(torch.tensor(np.vstack([choice.features for choice in choices])))
    features = _padded([choice.features for choice in choices])
    right = _padded([choice.right for choice in choices]).flatten(1)
    right = torch.cat([right, ~right.any(1, keepdim=True)], 1)
    optimizer = torch.optim.LBFGS(network.parameters(), max_iter=_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        size = network.hidden.weight.square().sum() + network.output.weight.square().sum()
        total: Tensor = _WEIGHT_DECAY * size - network(features).masked_fill(~right, -1e4).logsumexp(1).mean()
        total.backward()
        return total

    optimizer.step(loss)
    return network


def _padded(arrays: list[np.ndarray]) -> Tensor:
    padded = np.zeros((len(arrays), _SHORTLIST, *arrays[0].shape[1:]), arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(padded)


def report(by_conversation: list[list[Choice]], folds: int = 4) -> None:
    """Prints the precision and the recall of changes at several probabilities, by cross-validation."""
    probabilities, are_right, change_count = [], [], 0
    for fold in range(folds):
        tested = [choice for group in by_conversation[fold::folds] for choice in group]
        rest = [c for n, group in enumerate(by_conversation) if n % folds != fold for c in group]
        with torch.no_grad():
            features = _padded([choice.features for choice in tested])
            probabilities.append(train(rest)(features).exp()[:, : -1 : len(link_model.RELATIONS)].flatten())
        are_right.append(_padded([choice.right for choice in tested])[..., 0].flatten())
        change_count += sum(choice.is_change for choice in tested)
    probability, is_right = torch.cat(probabilities), torch.cat(are_right)
    for threshold in (0.1, 0.2, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95):
        hits = is_right[probability >= threshold]
        precision, recall = hits.float().mean(), hits.sum() / change_count
        print(f"links from {threshold}: precision {precision:.2f}, recall {recall:.2f}")
