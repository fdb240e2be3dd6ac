"""Runs a sentence-embedding model with ONNX Runtime on the CPU, which is the default and needs no torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treemem_core.model_names import TORCH_PREFIX
from treemem_core.models.calibration import Floats
from treemem_core.models.network import (
    Network,
    NetworkFiles,
    UnsupportedModel,
    fetch_network,
    list_files,
    loading,
)
from treemem_core.models.prefixes import Prefixes, prefixes_from_prompts

_MAX_TOKENS = 512
_POOLING_FILE = "1_Pooling/config.json"
_PROMPTS_FILE = "config_sentence_transformers.json"
_Pooling = Callable[[Floats], Floats]
# The ways to make one vector of a text's token states, by the names that sentence-transformers gives them.
_POOLINGS: dict[str, _Pooling] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, axis=0, weights=np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}


class TokenStates(NamedTuple):
    """What a model makes of each token of one text, including the special tokens."""

    states: Floats
    """The last layer's output, with a row for each token."""
    offsets: list[tuple[int, int]]
    """Where each token starts and ends in the text, in characters. A special token has (0, 0)."""


class _Model(NamedTuple):
    network: NetworkFiles
    poolings: list[_Pooling]
    prefixes: Prefixes | None


def _poolings(config: dict[str, Any]) -> list[_Pooling]:
    """Returns the poolings that a config asks for, whose results are joined end to end.

    A config names them in `pooling_mode`, or in the older format has flags like `pooling_mode_cls_token`.
    """
    flags = [key.removeprefix("pooling_mode_") for key, value in config.items() if value is True]
    flagged = [mode for mode in _POOLINGS if {mode, f"{mode}_token", f"{mode}_tokens"} & set(flags)]
    named = config.get("pooling_mode") or flagged or "mean"
    modes = [named] if isinstance(named, str) else named
    if unknown := set(modes) - set(_POOLINGS):
        raise ValueError(f"treemem does not know its pooling mode, {min(unknown)}")
    return [_POOLINGS[mode] for mode in modes]


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Names the model in an error, and suggests torch if the fault is in the model."""
    try:
        with loading(f"the embedding model {name}"):
            yield
    except UnsupportedModel as error:
        raise UnsupportedModel(f"{error}; if it runs on torch, name it as {TORCH_PREFIX}{name}") from error


def _fetch(name: str, adapter: Path | None) -> _Model:
    files = list_files(name, adapter)
    poolings = _poolings(files.read_json(_POOLING_FILE))
    prefixes = prefixes_from_prompts(files.read_json(_PROMPTS_FILE).get("prompts") or {})
    return _Model(fetch_network(files, adapter), poolings, prefixes)


def fetch_model(name: str, adapter: Path | None = None) -> tuple[Path, Path]:
    """Downloads and converts a model if need be, and returns its folder and its ONNX file.

    The arguments are those of `OnnxModel`. Raises `Unavailable`.
    """
    with _loading(name):
        network = _fetch(name, adapter).network
    return network.tokenizer.parent, network.graph


class OnnxModel:
    """An `EmbeddingModel` that has an ONNX form, or is a BERT model that can be converted to one."""

    def __init__(self, name: str, threads: int, adapter: Path | None = None) -> None:
        """Loads the model, or raises `Unavailable`.

        Args:
            name: A folder, or the name of a model on the Hugging Face Hub, which is downloaded on first use.
            threads: How many threads work on each text together. With 0, each core takes texts of its own.
            adapter: A safetensors file with a low-rank adapter (LoRA). For each `LAYER.lora_a` and
                `LAYER.lora_b` in it, `lora_b @ lora_a` is added to `LAYER.weight`. Other tensors are ignored.
        """
        with _loading(name):
            files, self._poolings, prefixes = _fetch(name, adapter)
            self._network = Network(files, _MAX_TOKENS, threads)
        self.has_prompts = prefixes is not None
        self._prefixes = prefixes or Prefixes()

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Returns the texts' vectors, using the model's own prompt for queries or for documents."""
        outputs = self._network.run(self._prefixes.add_to(texts, queries))
        return np.array([self._pool(output) for _, output in outputs], dtype=np.float32)

    def token_states(self, texts: Sequence[str]) -> list[TokenStates]:
        """Returns the token states of each text, in order. No prompt is added, and a long text is cut."""
        return [TokenStates(states, encoding.offsets) for encoding, states in self._network.run(texts)]

    def _pool(self, output: Floats) -> Floats:
        if output.ndim == 1:  # the graph has pooled already
            return output
        return np.concatenate([pooling(output) for pooling in self._poolings])
