"""Runs the base model for training: any lower layers once for each text, and the rest with an adapter.

The layers are written out here, and not taken from transformers, so that they can skip padding. Most
turns are short and a few are long, so that makes training several times as fast on a CPU.
"""

from collections.abc import Sequence

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 384
_LAYERS = 6
_FIRST_POSITION = 2  # XLM-RoBERTa keeps two positions for padding
_ATTENTION_HEADS = 12
_MAX_TOKENS = 256
_TEXTS_PER_BATCH = 64
_TEXTS_PER_ATTENTION_GROUP = 16
_MATRICES = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)


class Encoder(nn.Module):
    """A BERT model whose top layers have a low-rank adapter (LoRA). Only the adapter is trained."""

    def __init__(self, name: str, adapted_layers: int, rank: int) -> None:
        super().__init__()
        self._tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        weights = load_file(hf_hub_download(name, "model.safetensors"))
        self._weights = {part: tensor.float() for part, tensor in weights.items()}
        self._upper_layers = range(_LAYERS - adapted_layers, _LAYERS)
        self._lower_states: dict[str, Tensor] = {}
        self._encodings: dict[str, Encoding] = {}
        self._adapter: dict[str, tuple[nn.Parameter, nn.Parameter]] = {}
        for layer in range(_LAYERS):
            for matrix in (f"encoder.layer.{layer}.{suffix}" for suffix in _MATRICES):
                outputs, inputs = self._weights[f"{matrix}.weight"].shape
                if layer in self._upper_layers:
                    down = nn.Parameter(torch.randn(rank, inputs) / (3 * inputs) ** 0.5)
                    self._adapter[matrix] = down, nn.Parameter(torch.zeros(outputs, rank))
        self.adapter_parameters = nn.ParameterList(part for pair in self._adapter.values() for part in pair)

    def adapter_tensors(self) -> dict[str, Tensor]:
        """Returns the adapter under the names that `OnnxModel` reads."""
        return {
            f"{matrix}.{name}": part.detach()
            for matrix, pair in self._adapter.items()
            for name, part in zip(("lora_a", "lora_b"), pair, strict=True)
        }

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Returns the span of characters of each token of a text that has been prepared."""
        offsets: list[tuple[int, int]] = self._encodings[text].offsets
        return offsets

    @torch.no_grad()
    def prepare(self, texts: Sequence[str]) -> None:
        """Runs the lower layers on the texts that are new, and keeps their states."""
        new = sorted({text for text in texts if text not in self._lower_states}, key=lambda t: (len(t), t))
        for first in range(0, len(new), _TEXTS_PER_BATCH):
            batch = new[first : first + _TEXTS_PER_BATCH]
            self._encodings.update(zip(batch, self._tokenizer.encode_batch(batch), strict=True))
            lengths = [len(self._encodings[text]) for text in batch]
            ids = torch.tensor([id for text in batch for id in self._encodings[text].ids])
            positions = torch.cat([torch.arange(length) for length in lengths]) + _FIRST_POSITION
            states = (
                self._weights["embeddings.word_embeddings.weight"][ids]
                + self._weights["embeddings.position_embeddings.weight"][positions]
                + self._weights["embeddings.token_type_embeddings.weight"][0]
            )
            states = self._normalize(states, "embeddings")
            states = self._run(states, lengths, range(self._upper_layers.start))
            self._lower_states.update(zip(batch, states.half().split(lengths), strict=True))

    def forward(self, texts: Sequence[str], noise: float = 0.0) -> list[Tensor]:
        """Returns each text's token states. `noise` is the dropout of the states that enter the adapter."""
        self.prepare(texts)
        order = sorted(range(len(texts)), key=lambda index: len(self._lower_states[texts[index]]))
        lower = [self._lower_states[texts[index]] for index in order]
        lengths = [len(states) for states in lower]
        states = functional.dropout(torch.cat(lower).float(), noise)
        by_index = dict(
            zip(order, self._run(states, lengths, self._upper_layers).split(lengths), strict=True)
        )
        return [by_index[index] for index in range(len(texts))]

    def _run(self, states: Tensor, lengths: list[int], layers: range) -> Tensor:
        """Runs layers on the tokens of several texts, which lie end to end."""
        masks = [
            torch.arange(max(group)) < torch.tensor(group)[:, None]
            for first in range(0, len(lengths), _TEXTS_PER_ATTENTION_GROUP)
            for group in [lengths[first : first + _TEXTS_PER_ATTENTION_GROUP]]
        ]
        for layer in layers:
            query, key, value, mixed, widened, narrowed = (f"encoder.layer.{layer}.{m}" for m in _MATRICES)
            projected = torch.cat([self._linear(states, matrix) for matrix in (query, key, value)], 1)
            groups = projected.split([int(mask.sum()) for mask in masks])
            states = states + self._linear(torch.cat([*map(_attend, groups, masks)]), mixed)
            states = self._normalize(states, mixed.removesuffix(".dense"))
            states = states + self._linear(functional.gelu(self._linear(states, widened)), narrowed)
            states = self._normalize(states, narrowed.removesuffix(".dense"))
        return states

    def _linear(self, inputs: Tensor, matrix: str) -> Tensor:
        outputs = functional.linear(
            inputs, self._weights[f"{matrix}.weight"], self._weights[f"{matrix}.bias"]
        )
        if matrix not in self._adapter:
            return outputs
        down, up = self._adapter[matrix]
        return torch.addmm(outputs, inputs @ down.T, up.T)

    def _normalize(self, states: Tensor, block: str) -> Tensor:
        scale, shift = (self._weights[f"{block}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, (WIDTH,), scale, shift, eps=1e-12)


def _attend(projected: Tensor, mask: Tensor) -> Tensor:
    """Applies self-attention within each text of a group. `mask` has a row of tokens for each text."""
    texts, length = mask.shape
    token_numbers = (mask.flatten().cumsum(0) - 1).clamp(min=0)  # padding repeats a token, and is masked
    padded = projected.index_select(0, token_numbers).view(texts, length, 3, _ATTENTION_HEADS, -1)
    query, key, value = padded.permute(2, 0, 3, 1, 4)
    scores = query @ key.transpose(2, 3) / query.shape[-1] ** 0.5 - 1e9 * ~mask[:, None, None]
    attended = (scores.softmax(-1) @ value).transpose(1, 2).reshape(texts * length, WIDTH)
    return attended.index_select(0, mask.flatten().nonzero()[:, 0])
