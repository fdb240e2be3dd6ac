"""Converts a BERT model to ONNX on first use, and keeps the result on disk for all processes."""

import os
import shutil
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from treemem_core.models.hub import CONFIG_FILE, ModelFiles, cache_folder
from treemem_schemas.errors import Unavailable

WEIGHTS_FILE = "model.safetensors"
GRAPH_FILE = "model.onnx"
WORD_TABLE_FILE = "word_embeddings.npy"
# Raise this only if older conversions no longer work. Converting again fails where the cache is read-only.
_FORMAT_VERSION = 1
_LOCK_TIMEOUT_SECONDS = 300
# The values that a config may have. XLM-RoBERTa differs from BERT only in how it numbers positions.
_PLAIN_BERT = {
    "model_type": ("bert", "xlm-roberta"),
    "hidden_act": ("gelu",),
    "position_embedding_type": ("absolute",),
}


def first_position(config: dict[str, Any]) -> int:
    """Returns the row of the position embeddings that a text's first token takes."""
    return int(config.get("pad_token_id", 1)) + 1 if config.get("model_type") == "xlm-roberta" else 0


def obstacle(files: ModelFiles, classifier: bool) -> str | None:
    """Returns why a model cannot be converted, or None if it can. It downloads no weights."""
    for file in (WEIGHTS_FILE, CONFIG_FILE):
        if file not in files.names:
            return f"it has no {file}"
    config = files.read_json(CONFIG_FILE)
    for key, allowed in _PLAIN_BERT.items():
        # Only BERT's own head for classifying is known.
        if config.get(key, allowed[0]) not in (allowed[:1] if classifier else allowed):
            return f"it is not plain BERT (its {key} is {config[key]})"
    for module in files.read_json("modules.json"):
        if (kind := module["type"].rpartition(".")[2]) not in ("Transformer", "Pooling", "Normalize"):
            return f"it is not plain BERT (it has a {kind} module)"
    return None


def convert(files: ModelFiles, adapter: Path | None, classifier: bool) -> Path:
    """Returns the folder that holds a model's `GRAPH_FILE` and `WORD_TABLE_FILE`, which it makes if need be.

    Raises `Unavailable` if the folder cannot be written.
    """
    config: dict[str, Any] = files.read_json(CONFIG_FILE)
    source = files.fetch(WEIGHTS_FILE)
    adapter_hash = sha256(adapter.read_bytes()).hexdigest() if adapter else None
    recipe = [_FORMAT_VERSION, files.version(WEIGHTS_FILE), config, adapter_hash, classifier]
    folder = cache_folder() / "converted" / sha256(orjson.dumps(recipe)).hexdigest()[:24]

    def write(target: Path) -> None:
        from treemem_core.models import bert  # only the process that converts needs `onnx` in its memory

        weights = bert.Weights(source, adapter)
        bert.write_graph(weights, config, target / GRAPH_FILE, classifier, first_position(config))
        bert.write_word_table(weights, target / WORD_TABLE_FILE)

    try:
        if not folder.exists():
            _create_once(folder, write)
    except Timeout:
        raise Unavailable(f"another process is still converting the model {files.name}") from None
    except OSError as error:
        raise Unavailable(
            f"cannot save the converted model {files.name} in {folder.parent}: {error.strerror or error}. "
            "Set HF_HOME to a writable folder with free space"
        ) from error
    return folder


def _create_once(folder: Path, write: Callable[[Path], None]) -> None:
    """Has one process fill a folder while the others wait. The folder appears complete or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock"), timeout=_LOCK_TIMEOUT_SECONDS):
        if folder.exists():
            return
        partial = folder.with_suffix(".partial")
        partial.mkdir(exist_ok=True)  # a process that was killed may have left it
        try:
            write(partial)
            for path in partial.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
