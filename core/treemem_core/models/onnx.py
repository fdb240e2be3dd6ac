"""A sentence-embedding model in ONNX form."""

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

MAX_TOKENS = 256
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_BATCH = 4


def fetch_model(name: str) -> tuple[Path, Path]:
    """The model's folder and its graph. One from the Hugging Face Hub is downloaded on first use."""
    if Path(name).is_dir():
        folder = Path(name)
    elif name.startswith(("/", ".", "~")):
        raise Unavailable(f"cannot load the embedding model {name}: there is no such folder")
    else:
        folder = _download(name)
    if graph := _graph(folder):
        return folder, graph
    raise Unavailable(
        f"cannot load the embedding model {name}: found none of {', '.join(_GRAPHS)}; "
        f"if it has no ONNX form, name it as sentence-transformers:{name}"
    )


def _graph(folder: Path) -> Path | None:
    return next((folder / file for file in _GRAPHS if (folder / file).exists()), None)


def _download(name: str) -> Path:
    try:
        cached = try_to_load_from_cache(name, _TOKENIZER)
        if isinstance(cached, str) and _graph(Path(cached).parent):
            return Path(cached).parent
        folder = Path(hf_hub_download(name, _TOKENIZER)).parent
    except Exception as error:
        raise Unavailable(f"cannot download the embedding model {name}: {type(error).__name__}") from error
    for file in (_POOLING, *_GRAPHS):
        with suppress(Exception):  # each may be missing, and `fetch_model` says so if all the graphs are
            hf_hub_download(name, file)
        if _graph(folder):
            break
    return folder


class OnnxModel:
    """So many `threads` share a text, for a quick answer. With 0, each core takes texts of its own."""

    def __init__(self, name: str, threads: int) -> None:
        folder, graph = fetch_model(name)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(threads, usable_cpu_count()) or 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            pooling = orjson.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        except Exception as error:
            raise Unavailable(f"cannot load the embedding model {name}: {error}") from error
        self._pad_id = (self._tokenizer.padding or {}).get("pad_id", 0)
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.no_padding()
        self._map = map if threads else ThreadPoolExecutor(usable_cpu_count(), "model").map
        self._by_first_token = bool(pooling.get("pooling_mode_cls_token"))
        self._inputs = [given.name for given in self._session.get_inputs()]

    def encode(self, texts: Sequence[str], queries: bool) -> Floats:
        """Like lengths run together, to spare padding."""
        encoded = [self._tokenizer.encode(text) for text in texts]
        order = np.argsort([-len(item) for item in encoded])
        batches = [
            [encoded[i] for i in order[start : start + _BATCH]] for start in range(0, len(order), _BATCH)
        ]
        return np.concatenate([*self._map(self._run, batches)])[np.argsort(order)]

    def _run(self, encoded: list[Encoding]) -> Floats:
        for item in encoded[1:]:
            item.pad(len(encoded[0]), pad_id=self._pad_id)
        ids = np.array([item.ids for item in encoded], dtype=np.int64)
        mask = np.array([item.attention_mask for item in encoded], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        output: Floats = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        if output.ndim == 2:  # the graph has pooled already
            return output
        return output[:, 0] if self._by_first_token else np.einsum("btd,bt->bd", output, mask.astype("f4"))
