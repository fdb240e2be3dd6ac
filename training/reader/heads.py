"""Defines the reader's heads for training. `ReadingModel` runs the same ones with numpy."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from reader.encoder import WIDTH
from treemem_core.models.reading import KINDS, LINK_WIDTH, LINKS, TYPES
from treemem_schemas.categories import CATEGORIES

_HIDDEN = 192
_DROPOUT = 0.2
# The layer `query` adds to a unit vector, so it has to learn in much smaller steps than the others.
_QUERY_STEP = 0.003


class StatementOutputs(NamedTuple):
    """What the heads say of some spans, with a row for each. All but the last two are logits."""

    types: Tensor
    categories: Tensor
    links: Tensor
    importance: Tensor
    keys: Tensor
    queries: Tensor


class Heads(nn.Module):
    """The small layers that turn the encoder's token states into a reading."""

    def __init__(self, sample: Tensor) -> None:
        """`sample` holds the mean token state of many texts, which sets the scale of all inputs."""
        super().__init__()
        self.center, self.scale = nn.Buffer(sample.mean(0)), nn.Buffer(sample.std(0))
        self._sizes = [len(TYPES), len(CATEGORIES), len(LINKS), 1]
        self.query = nn.Linear(WIDTH, WIDTH)
        self.tokens = nn.Linear(WIDTH, 3)
        self.turn_hidden = nn.Linear(2 * WIDTH, _HIDDEN)
        self.kinds = nn.Linear(_HIDDEN, len(KINDS))
        self.statement_hidden = nn.Linear(2 * WIDTH, _HIDDEN)
        self.labels = nn.Linear(_HIDDEN, sum(self._sizes))
        self.link = nn.Linear(WIDTH + _HIDDEN, 2 * LINK_WIDTH)
        self.dropout = nn.Dropout(_DROPOUT)
        with torch.no_grad():
            self.query.weight.zero_()
            self.query.bias.zero_()
            # A key and a query start out equal, so that like statements attract each other from the start.
            self.link.weight[LINK_WIDTH:] = self.link.weight[:LINK_WIDTH]
            self.link.bias.zero_()

    def tensors(self) -> dict[str, Tensor]:
        """Returns the weights as `ReadingModel` reads them."""
        tensors = dict(self.state_dict())
        return tensors | {name: _QUERY_STEP * tensors[name] for name in ("query.weight", "query.bias")}

    def standardize(self, states: Tensor) -> Tensor:
        """Scales token states as the other methods expect them."""
        return (states - self.center) / self.scale

    def query_vectors(self, vectors: Tensor, firsts: Tensor) -> Tensor:
        """Turns texts' unit vectors into those by which they search, given their first tokens' states."""
        return functional.normalize(vectors + _QUERY_STEP * self.query(firsts))

    def kind_logits(self, means: Tensor, firsts: Tensor) -> Tensor:
        """Classifies turns by the mean of their token states and the state of their first token."""
        hidden = self.turn_hidden(self.dropout(torch.cat([means, firsts], 1))).relu()
        logits: Tensor = self.kinds(self.dropout(hidden))
        return logits

    def statements(self, spans: Tensor, turns: Tensor) -> StatementOutputs:
        """Labels spans by the mean of their token states and the mean of their turn's."""
        hidden = self.statement_hidden(self.dropout(torch.cat([spans, turns], 1))).relu()
        types, categories, links, importance = self.labels(self.dropout(hidden)).split(self._sizes, 1)
        keys, queries = self.link(torch.cat([spans, hidden], 1)).split(LINK_WIDTH, 1)
        keys, queries = functional.normalize(keys), functional.normalize(queries)
        return StatementOutputs(types, categories, links, importance[:, 0], keys, queries)
