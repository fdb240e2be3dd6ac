"""Loads a transformer and its tokenizer for ONNX Runtime, which runs embedding models and the reranker."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from treemem_core.machine import usable_cpu_count
from treemem_core.models import conversion
from treemem_core.models.calibration import Floats
from treemem_core.models.hub import CONFIG_FILE, TOKENIZER_FILE, DownloadError, ModelFiles
from treemem_schemas.errors import Unavailable

# In order of preference.
_GRAPH_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TORCH_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
_INPUT_NAMES = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}
# The limit of a model that does not say how many positions it has.
_DEFAULT_MAX_TOKENS = 256


class UnsupportedModel(Unavailable):
    """A model cannot run on ONNX Runtime, though it may run on torch."""


class NetworkFiles(NamedTuple):
    """What a `Network` is loaded from. Only a model that treemem converted has a `word_table`."""

    tokenizer: Path
    graph: Path
    word_table: Path | None
    positions: int


@contextmanager
def loading(description: str) -> Iterator[None]:
    """Turns whatever an unfit or broken model raises into an `UnsupportedModel` that names it."""
    try:
        yield
    except Unavailable:
        raise
    except Exception as error:
        raise UnsupportedModel(f"cannot load {description}: {error}") from error


def list_files(name: str, adapter: Path | None = None) -> ModelFiles:
    """Lists the files of the model in a folder or on the Hugging Face Hub."""
    return ModelFiles(name, _TORCH_WEIGHTS if adapter else _GRAPH_FILES + _TORCH_WEIGHTS)


def fetch_network(files: ModelFiles, adapter: Path | None = None, classifier: bool = False) -> NetworkFiles:
    """Fetches a model's own ONNX graph, or converts its weights if it has none or an adapter is given."""
    own_graph = None if adapter else next((file for file in _GRAPH_FILES if file in files.names), None)
    if not own_graph and (obstacle := conversion.obstacle(files, classifier)):
        need = "an adapter needs a conversion" if adapter else f"found none of {', '.join(_GRAPH_FILES)}"
        raise ValueError(f"{need}, and it cannot be converted because {obstacle}")
    if TOKENIZER_FILE not in files.names:
        raise ValueError(f"it has no {TOKENIZER_FILE}")
    try:
        config = files.read_json(CONFIG_FILE)
        positions = config.get("max_position_embeddings", _DEFAULT_MAX_TOKENS)
        positions -= conversion.first_position(config)
    except DownloadError:
        if not (own_graph and files.is_on_disk(own_graph)):
            raise
        positions = _DEFAULT_MAX_TOKENS  # earlier releases did not download the config, and ran without it
    tokenizer = files.fetch(TOKENIZER_FILE)
    if not own_graph:
        folder = conversion.convert(files, adapter, classifier)
        graph, word_table = folder / conversion.GRAPH_FILE, folder / conversion.WORD_TABLE_FILE
        return NetworkFiles(tokenizer, graph, word_table, positions)
    for file in files.names:
        if file.startswith((f"{own_graph}_data", f"{own_graph}.data")):  # a large graph's weights
            files.fetch(file)
    return NetworkFiles(tokenizer, files.fetch(own_graph), None, positions)


def _has_vnni() -> bool:
    """Returns whether the processor has x86's instructions for exact products of 8-bit integers."""
    import numkong  # here, so that the benchmark can run an ONNX graph in another environment

    capabilities = numkong.get_capabilities()
    return any(capabilities.get(generation) for generation in ("icelake", "alder"))


class Network:
    """A tokenizer and an ONNX graph. Threads may share it.

    Each text is run alone. A quantised graph takes its scales from all that it is given at once, so in a
    batch a text's result would depend on the other texts.
    """

    def __init__(self, files: NetworkFiles, max_tokens: int, threads: int) -> None:
        """Loads the files. A text is cut after `max_tokens`, or sooner if the model has fewer positions.

        With `threads` above 0, that many work on each text together, which answers one query soonest. With
        0, each core takes texts of its own, which reads many texts soonest.
        """
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(threads, usable_cpu_count()) or 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if files.word_table and not _has_vnni():
            # Without this, products of full-range int8 weights overflow. With it, they take twice as long.
            options.add_session_config_entry("session.x64quantprecision", "1")
        # This fusion would bring back SkipLayerNormalization, which `bert` avoids because it is slow.
        disabled = ["SkipLayerNormFusion"] if files.word_table else []
        self._session = onnxruntime.InferenceSession(
            files.graph, options, ["CPUExecutionProvider"], disabled_optimizers=disabled
        )
        self._word_table = np.load(files.word_table, mmap_mode="r") if files.word_table else None
        self._input_names = [graph_input.name for graph_input in self._session.get_inputs()]
        if not files.word_table and (unknown := set(self._input_names) - _INPUT_NAMES):
            raise ValueError(f"its graph needs an input that treemem does not know: {min(unknown)}")
        self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        self._tokenizer.enable_truncation(min(max_tokens, files.positions))
        self._tokenizer.no_padding()
        self._map = map if threads else ThreadPoolExecutor(usable_cpu_count(), "model").map

    def run(self, texts: Sequence[str], query: str | None = None) -> Iterator[tuple[Encoding, Floats]]:
        """Yields each text's tokens and the graph's first output. A `query` is paired with each text."""

        def run_one(text: str) -> tuple[Encoding, Floats]:
            encoding = self._tokenizer.encode(text) if query is None else self._tokenizer.encode(query, text)
            return encoding, self._run_graph(encoding)

        return self._map(run_one, texts)

    def _run_graph(self, encoding: Encoding) -> Floats:
        ids = np.array([encoding.ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.array([encoding.type_ids], dtype=np.int64),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        if self._word_table is not None:
            words = self._word_table[ids]
            inputs["inputs_embeds"] = words["values"] * words["scale"][..., None]
        output: Floats = self._session.run(None, {name: inputs[name] for name in self._input_names})[0][0]
        return output
