"""Converts a BERT model's safetensors weights into an ONNX graph with int8 weights, without torch.

The graph reads one text at a time, so it needs no attention mask. The word-embedding table is most of a
multilingual model, so it stays out of the graph, in a file that processes map into memory and share.
"""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

from treemem_core.models.calibration import Floats

_WORDS = "embeddings.word_embeddings"
_ROWS_PER_CHUNK = 8192
_FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators
_MIN_SCALE = 1e-12  # a row of zeros is divided by this


class Weights:
    """Reads a model's tensors as float32, with a low-rank adapter (LoRA) added to those that it names."""

    def __init__(self, file: Path, adapter: Path | None) -> None:
        self._file = file
        with safe_open(file, "numpy") as tensors:
            # A model with a head keeps the encoder's tensors under "bert.".
            self._stored_names = {name.removeprefix("bert."): name for name in tensors.offset_keys()}
        self._adapter: dict[str, Floats] = {}
        if adapter:
            with safe_open(adapter, "numpy") as tensors:
                names = [name for name in tensors.offset_keys() if name.endswith((".lora_a", ".lora_b"))]
                self._adapter = {name: tensors.get_tensor(name).astype(np.float32) for name in names}

    def shape(self, name: str) -> list[int]:
        """Returns a tensor's shape, or raises `ValueError` if the model lacks it."""
        if name not in self._stored_names:
            raise ValueError(f"{self._file.name} has no tensor {name}")
        with safe_open(self._file, "numpy") as tensors:
            return list(tensors.get_slice(self._stored_names[name]).get_shape())

    def read(self, name: str, rows: slice = slice(None)) -> Floats:
        """Returns a tensor, or some of its rows."""
        shape = self.shape(name)
        start, stop, _ = rows.indices(shape[0])
        # The file is mapped anew for each read, because pages that were read stay resident until it closes.
        with safe_open(self._file, "numpy") as tensors:
            tensor: Floats = tensors.get_slice(self._stored_names[name])[start:stop].astype(np.float32)
        layer = name.removesuffix(".weight")
        a, b = self._adapter.get(f"{layer}.lora_a"), self._adapter.get(f"{layer}.lora_b")
        if a is None and b is None:
            return tensor
        if a is None or b is None or [*b.shape[:1], *a.shape[1:]] != shape or b.shape[1:] != a.shape[:1]:
            raise ValueError(f"the adapter's lora_a and lora_b for {layer} do not fit a weight of {shape}")
        return tensor + b[rows] @ a


def _quantise(matrix: Floats) -> tuple[npt.NDArray[np.int8], Floats]:
    """Returns a matrix as int8, and the scale of each row."""
    scales = (np.abs(matrix).max(axis=1) / 127).clip(_MIN_SCALE)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def write_word_table(weights: Weights, file: Path) -> None:
    """Writes the word embeddings as a `.npy` file of records, each with a `scale` and int8 `values`."""
    count, width = weights.shape(f"{_WORDS}.weight")
    record = np.dtype([("scale", "<f4"), ("values", "i1", (width,))])
    with file.open("wb") as output:
        header = {"descr": record.descr, "fortran_order": False, "shape": (count,)}
        np.lib.format.write_array_header_1_0(output, header)
        for start in range(0, count, _ROWS_PER_CHUNK):
            values, scales = _quantise(
                weights.read(f"{_WORDS}.weight", slice(start, start + _ROWS_PER_CHUNK))
            )
            output.write(np.rec.fromarrays([scales, values], dtype=record).tobytes())


def write_graph(
    weights: Weights, config: dict[str, Any], file: Path, classifier: bool, first_position: int
) -> None:
    """Writes the graph. It gives the last layer's token states, or with `classifier` the model's logits."""
    builder = _GraphBuilder(weights, config)
    output = builder.embeddings(first_position)
    for index in range(config["num_hidden_layers"]):
        output = builder.encoder_layer(output, f"encoder.layer.{index}")
    if classifier:
        output = builder.classifier(output)
    inputs = [
        helper.make_tensor_value_info(
            "inputs_embeds", TensorProto.FLOAT, [1, "tokens", config["hidden_size"]]
        ),
        helper.make_tensor_value_info("position_ids", TensorProto.INT64, [1, "tokens"]),
        helper.make_tensor_value_info("token_type_ids", TensorProto.INT64, [1, "tokens"]),
    ]
    outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
    graph = helper.make_graph(builder.nodes, "bert", inputs, outputs, builder.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    file.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


class _GraphBuilder:
    """Collects a graph's nodes and constants. Methods take and return the names of values in the graph."""

    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights = weights
        self._heads = config["num_attention_heads"]
        self._epsilon = float(config.get("layer_norm_eps", 1e-12))

    def embeddings(self, first_position: int) -> str:
        """Adds each token's position and type to its word embedding."""
        table = self._weights.read("embeddings.position_embeddings.weight", slice(first_position, None))
        positions = self._node("Gather", self._constant(table), "position_ids")
        types = self._node(
            "Gather", self._tensor("embeddings.token_type_embeddings.weight"), "token_type_ids"
        )
        return self._add_and_normalise("inputs_embeds", self._node("Add", positions, types), "embeddings")

    def encoder_layer(self, states: str, layer: str) -> str:
        """Adds self-attention and the feed-forward network that follows it."""
        parts = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        projected = self._dense(states, *parts)
        context = self._node("MultiHeadAttention", *projected, domain=_FUSED, num_heads=self._heads)
        [attended] = self._dense(context, f"{layer}.attention.output.dense")
        states = self._add_and_normalise(attended, states, f"{layer}.attention.output")
        [hidden] = self._dense(states, f"{layer}.intermediate.dense")
        [output] = self._dense(self._node("Gelu", hidden, domain=_FUSED), f"{layer}.output.dense")
        return self._add_and_normalise(output, states, f"{layer}.output")

    def classifier(self, states: str) -> str:
        """Adds the head that classifies a text by its first token. It is small, so it stays in float32."""
        first = self._node("Gather", states, self._constant(np.array(0, dtype=np.int64)), axis=1)
        pooled = self._node("Tanh", self._node("Gemm", first, *self._parameters("pooler.dense"), transB=1))
        return self._node("Gemm", pooled, *self._parameters("classifier"), transB=1)

    def _dense(self, states: str, *layers: str) -> list[str]:
        """Adds dense layers that read the same states. Weights are int8, with a scale for each channel.

        ONNX Runtime quantises all of a text's states on one scale, so a token with large values would cost
        the others their precision. Each token is therefore scaled to [-1, 1] first, and back afterwards.
        """
        peaks = self._node("ReduceMax", self._node("Abs", states), axes=[-1])
        peaks = self._node("Max", peaks, self._constant(np.array(_MIN_SCALE, dtype=np.float32)))
        scaled = self._node("Div", states, peaks)
        outputs = []
        for layer in layers:
            values, scales = _quantise(self._weights.read(f"{layer}.weight"))
            matrix = self._constant(values.T), self._constant(scales)
            product = self._node("DynamicQuantizeMatMul", scaled, *matrix, domain=_FUSED)
            outputs.append(
                self._node("Add", self._node("Mul", product, peaks), self._tensor(f"{layer}.bias"))
            )
        return outputs

    def _add_and_normalise(self, first: str, second: str, layer: str) -> str:
        parameters = self._parameters(f"{layer}.LayerNorm")
        # ONNX Runtime's SkipLayerNormalization does the same, but takes four times as long.
        total = self._node("Add", first, second)
        return self._node("LayerNormalization", total, *parameters, epsilon=self._epsilon)

    def _parameters(self, layer: str) -> tuple[str, str]:
        return self._tensor(f"{layer}.weight"), self._tensor(f"{layer}.bias")

    def _tensor(self, name: str) -> str:
        return self._constant(self._weights.read(name))

    def _constant(self, array: npt.NDArray[Any]) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
