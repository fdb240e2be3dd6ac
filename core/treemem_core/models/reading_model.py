"""Runs treemem's own model, which gives a text both its vector and its reading in one pass.

It is a public embedding model with a low-rank adapter and a few small heads. `training/` trains those.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import orjson
from safetensors.numpy import load_file

from treemem_core.models.calibration import Baseline, Floats, unit
from treemem_core.models.onnx import OnnxModel, TokenStates
from treemem_core.models.reading import (
    KINDS,
    LINK_WIDTH,
    LINKS,
    STATEMENT_RECORD,
    TYPES,
    VECTOR_STEP,
    WEIGHTS_FOLDER,
    Reading,
    is_long_query,
)
from treemem_schemas.categories import CATEGORIES

WEIGHTS_FILE = WEIGHTS_FOLDER / "reader.safetensors"
BASELINES_FILE = WEIGHTS_FOLDER / "baselines.json"
_MAX_STATEMENTS = 8
_LABEL_ENDS = np.cumsum([len(TYPES), len(CATEGORIES), len(LINKS)]).tolist()

TokenSpan = tuple[int, int]


class ReadingModel:
    """An `EmbeddingModel` that can also read. Threads may share it."""

    def __init__(self, base_model: str, threads: int) -> None:
        """Loads the model, or raises `Unavailable`. The arguments are those of `OnnxModel`."""
        self._network = OnnxModel(base_model, threads, adapter=WEIGHTS_FILE)
        self._heads = _load_heads()

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Returns the texts' vectors. A short query's is turned towards the statements that it needs."""
        firsts = np.array([tokens.states[0] for tokens in self._network.token_states(texts)])
        is_turned = np.array([[queries and not is_long_query(text)] for text in texts])
        vectors: Floats = unit(firsts) + is_turned * self._linear("query", self._standardize(firsts))
        return vectors

    def read(self, texts: Sequence[str]) -> list[tuple[Floats, Reading]]:
        """Returns each text's unit vector and its reading."""
        return [(unit(t.states[0]), self._reading(t)) for t in self._network.token_states(texts)]

    def _reading(self, tokens: TokenStates) -> Reading:
        states, offsets = self._standardize(tokens.states), tokens.offsets
        mean = states.mean(axis=0)
        kinds = _softmax(self._linear("kinds", self._hidden("turn_hidden", np.append(mean, states[0]))))

        logits = self._linear("tokens", states[1:-1])  # the first and the last token mark the text's ends
        spans = best_spans(logits)[:_MAX_STATEMENTS]
        is_statement = kinds[KINDS.index("statement")] >= 1 / len(KINDS)
        if not spans:
            spans = [likeliest_span(logits) if is_statement and len(logits) else (0, len(logits))]
        pooled = np.array(
            [states[start + 1 : max(stop, start + 1) + 1].mean(axis=0) for start, stop in spans]
        )
        hidden = self._hidden("statement_hidden", np.hstack([pooled, np.tile(mean, (len(spans), 1))]))
        types, categories, links, importance = np.split(self._linear("labels", hidden), _LABEL_ENDS, axis=1)
        link_vectors = self._linear("link", np.hstack([pooled, hidden]))

        statements = np.zeros(len(spans), STATEMENT_RECORD)
        statements["start"] = [offsets[start + 1][0] for start, _ in spans]
        statements["stop"] = [offsets[stop][1] for _, stop in spans]
        statements["importance"] = _sigmoid(importance[:, 0])
        for name, values in (("types", types), ("categories", categories), ("links", links)):
            statements[name] = _softmax(values)
        statements["key"] = unit(link_vectors[:, :LINK_WIDTH])
        statements["query"] = unit(link_vectors[:, LINK_WIDTH:])
        statements["vector"] = np.rint(unit(tokens.states[0]) / VECTOR_STEP).clip(-127, 127)
        # Rounded as in the store, so that a reading gives the same results whether or not it was stored.
        return Reading(kinds.astype(np.float16).astype(np.float32), statements)

    def _standardize(self, states: Floats) -> Floats:
        return (states - self._heads["center"]) / self._heads["scale"]

    def _linear(self, layer: str, inputs: Floats) -> Floats:
        return inputs @ self._heads[f"{layer}.weight"].T + self._heads[f"{layer}.bias"]

    def _hidden(self, layer: str, inputs: Floats) -> Floats:
        return np.maximum(self._linear(layer, inputs), 0)


def baseline(query_vector: Floats, is_latin: bool) -> Baseline:
    """Returns how the cosines of a query with unrelated statements in its language are spread.

    The mean depends on the query: one that says little, such as a row of dots, is close to everything.
    """
    center, deviation = _load_baselines()["en" if is_latin else "zh"]
    return Baseline(float(query_vector @ center), deviation)


def best_spans(logits: Floats) -> list[TokenSpan]:
    """Returns the likeliest set of spans that do not overlap, by the Viterbi algorithm. It may be empty.

    `logits` has a row for each token: whether it is inside a statement, is its first token, and is its last.
    """
    closed_score, open_score, open_start = 0.0, -np.inf, 0
    closed: tuple[TokenSpan, ...] = ()
    before_open = closed
    for token, (inside, first, last) in enumerate(logits.tolist()):
        if closed_score + first > open_score:
            open_score, open_start, before_open = closed_score + first, token, closed
        open_score += inside
        if open_score + last > closed_score:
            closed_score, closed = open_score + last, (*before_open, (open_start, token + 1))
    return list(closed)


def likeliest_span(logits: Floats) -> TokenSpan:
    """Returns the best single span, given that there is one. The likeliest tokens then count as inside."""
    inside = logits[:, 0] - min(float(logits[:, 0].max()) - 1.5, 0.0)
    totals = inside.cumsum()
    opening = logits[:, 1] - (totals - inside)
    last = int((np.maximum.accumulate(opening) + totals + logits[:, 2]).argmax())
    return int(opening[: last + 1].argmax()), last + 1


@cache
def _load_baselines() -> dict[str, tuple[Floats, float]]:
    stored = orjson.loads(BASELINES_FILE.read_bytes())
    return {name: (np.array(one["center"], np.float32), one["deviation"]) for name, one in stored.items()}


@cache
def _load_heads() -> dict[str, Floats]:
    tensors = load_file(WEIGHTS_FILE)
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items() if ".lora_" not in name}


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return probabilities


def _sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = (1 + np.tanh(logits / 2)) / 2
    return probabilities
