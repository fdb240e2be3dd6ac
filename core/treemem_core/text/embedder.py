"""Turns text into vectors, with a sentence-embedding model in ONNX form."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Padding, Tokenizer, Truncation

from treemem_schemas.errors import Unavailable

MAX_TOKENS = 256
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_BATCH = 16

Vectors = npt.NDArray[np.float32]


def fetch_model(name: str) -> list[str]:
    """The model's files, from a folder, or from the Hugging Face Hub on first use."""
    if Path(name).is_dir():
        return [str(Path(name, file)) for file in _FILES]
    try:
        cached = [try_to_load_from_cache(name, file) for file in _FILES]
        return [
            path if isinstance(path, str) else hf_hub_download(name, file)
            for path, file in zip(cached, _FILES, strict=True)
        ]
    except Exception as error:
        raise Unavailable(f"cannot download the embedding model {name}: {type(error).__name__}") from error


class Embedder:
    """Make it after any fork: an ONNX session does not survive one."""

    def __init__(self, name: str, threads: int = 0) -> None:
        tokenizer_file, model_file = fetch_model(name)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokenizer = Tokenizer.from_file(tokenizer_file)
            tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
            tokenizer.padding = Padding()
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise Unavailable(f"cannot load the embedding model {name}: {error}") from error
        self._inputs = [given.name for given in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> list[Vectors]:
        """Unit vectors, in the order of the texts. Like lengths run together, to spare padding."""
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        vectors: dict[int, Vectors] = {}
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            vectors.update(zip(batch, self._run([texts[i][: 16 * MAX_TOKENS] for i in batch]), strict=True))
        return [vectors[index] for index in range(len(texts))]

    def _run(self, texts: list[str]) -> Vectors:
        encoded = self._tokenizer.encode_batch(texts)
        ids = np.array([item.ids for item in encoded], dtype=np.int64)
        mask = np.array([item.attention_mask for item in encoded], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        pooled = (tokens * mask[:, :, None].astype(np.float32)).sum(axis=1)
        unit: Vectors = pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-9)
        return unit
