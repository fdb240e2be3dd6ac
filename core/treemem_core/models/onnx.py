"""Runs a sentence-embedding model with ONNX Runtime on the CPU, which is the default and needs no torch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
import orjson
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Encoding, Tokenizer

from treemem_core.machine import usable_cpu_count
from treemem_core.models.calibration import Floats
from treemem_schemas.errors import Unavailable

_MAX_TOKENS = 256
_TEXTS_PER_BATCH = 4
_TOKENIZER_FILE = "tokenizer.json"
_POOLING_FILE = "1_Pooling/config.json"
# In order of preference.
_GRAPH_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


def fetch_model(name: str) -> tuple[Path, Path]:
    """Returns a model's folder and its ONNX file, or raises `Unavailable`.

    `name` is a folder, or the name of a model on the Hugging Face Hub, which is downloaded on first use.
    """
    if Path(name).is_dir():
        folder = Path(name)
    elif name.startswith(("/", ".", "~")):
        raise Unavailable(f"cannot load the embedding model {name}: there is no such folder")
    else:
        folder = _download(name)
    if graph := _find_graph(folder):
        return folder, graph
    raise Unavailable(
        f"cannot load the embedding model {name}: found none of {', '.join(_GRAPH_FILES)}; "
        f"if it has no ONNX form, name it as sentence-transformers:{name}"
    )


def _find_graph(folder: Path) -> Path | None:
    return next((folder / file for file in _GRAPH_FILES if (folder / file).exists()), None)


def _download(name: str) -> Path:
    """Returns a model's folder in the Hub's cache. It goes to the network only if files are missing there."""
    try:
        cached = try_to_load_from_cache(name, _TOKENIZER_FILE)
        if isinstance(cached, str) and _find_graph(Path(cached).parent):
            return Path(cached).parent
        folder = Path(hf_hub_download(name, _TOKENIZER_FILE)).parent
    except Exception as error:
        raise Unavailable(f"cannot download the embedding model {name}: {type(error).__name__}") from error
    for file in (_POOLING_FILE, *_GRAPH_FILES):
        with suppress(Exception):  # any of them may be missing, and `fetch_model` says so if every graph is
            hf_hub_download(name, file)
        if _find_graph(folder):
            break
    return folder


class OnnxModel:
    """An `EmbeddingModel` in ONNX form."""

    def __init__(self, name: str, threads: int) -> None:
        """Loads the model.

        With `threads` above 0, that many work on each batch together, which answers one query soonest. With
        0, each core takes batches of its own, which embeds many texts soonest.
        """
        folder, graph = fetch_model(name)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(threads, usable_cpu_count()) or 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        pooling_file = folder / _POOLING_FILE
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER_FILE))
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            pooling = orjson.loads(pooling_file.read_bytes()) if pooling_file.exists() else {}
        except Exception as error:
            raise Unavailable(f"cannot load the embedding model {name}: {error}") from error
        self._pad_id = (self._tokenizer.padding or {}).get("pad_id", 0)
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.no_padding()
        self._map = map if threads else ThreadPoolExecutor(usable_cpu_count(), "model").map
        self._pools_by_first_token = bool(pooling.get("pooling_mode_cls_token"))
        self._input_names = [graph_input.name for graph_input in self._session.get_inputs()]

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Returns the texts' vectors. Texts of like length are run together, so that little is padding."""
        encodings = [self._tokenizer.encode(text) for text in texts]
        longest_first = np.argsort([-len(encoding) for encoding in encodings])
        batches = [
            [encodings[index] for index in longest_first[start : start + _TEXTS_PER_BATCH]]
            for start in range(0, len(texts), _TEXTS_PER_BATCH)
        ]
        return np.concatenate([*self._map(self._encode_batch, batches)])[np.argsort(longest_first)]

    def _encode_batch(self, encodings: list[Encoding]) -> Floats:
        """Runs the model on a batch whose first text is its longest, and pools each text's token vectors."""
        for encoding in encodings[1:]:
            encoding.pad(len(encodings[0]), pad_id=self._pad_id)
        ids = np.array([encoding.ids for encoding in encodings], dtype=np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        output: Floats = self._session.run(None, {name: inputs[name] for name in self._input_names})[0]
        if output.ndim == 2:  # the graph has pooled already
            return output
        # A sum serves for the mean, since `Embedder` scales each vector to unit length.
        return (
            output[:, 0] if self._pools_by_first_token else np.einsum("btd,bt->bd", output, mask.astype("f4"))
        )
