"""Finds hard negatives: other people's idle turns that a conversation's probes come close to by mistake."""

import random
from collections.abc import Mapping

import torch
from torch import Tensor

from reader.conversations import Conversation
from reader.examples import Example

_DISTRACTORS_PER_STEP = 20
_CLOSEST = 8
_IDLE_KINDS = ("small_talk", "request", "sarcasm", "about_stranger", "fiction", "other_sense")
_MAX_CHARS = 120


class Distractors:
    """Searches by the vector that each text had when training last saw it."""

    def __init__(self, conversations: list[Conversation], vectors: Mapping[str, Tensor]) -> None:
        """`vectors` are those of the base model, with which the search starts."""
        idle = {
            turn["text"]
            for conversation in conversations
            for turn in conversation.turns
            if turn["kind"] in _IDLE_KINDS and len(turn["text"]) <= _MAX_CHARS and turn["text"] in vectors
        }
        self._texts = sorted(idle)
        self._rows = {text: row for row, text in enumerate(self._texts)}
        self._vectors = torch.stack([vectors[text] for text in self._texts])
        self._queries = dict(vectors)

    def choose(self, examples: list[Example], chance: random.Random) -> list[Example]:
        """Returns some idle turns that are close to the probes among the examples."""
        queries = torch.stack([self._queries[one.text] for one in examples if one.turn is None])
        closest = (queries @ self._vectors.T).topk(_CLOSEST).indices.flatten().tolist()
        texts = sorted({self._texts[row] for row in closest} - {example.text for example in examples})
        chosen = chance.sample(texts, min(len(texts), _DISTRACTORS_PER_STEP, len(queries)))
        return [Example(text, kind=None, turn=-1) for text in chosen]

    def update(self, examples: list[Example], vectors: Tensor, queries: Tensor) -> None:
        """Records the vectors that a step gave."""
        for example, vector, query in zip(examples, vectors.detach(), queries.detach(), strict=True):
            if example.turn is None:
                self._queries[example.text] = query.clone()
            elif example.text in self._rows:
                self._vectors[self._rows[example.text]] = vector
