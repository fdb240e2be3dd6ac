"""Defines the prefixes that choose how a model is run. A name with no prefix runs on ONNX Runtime."""

TORCH_PREFIX = "sentence-transformers:"
ENDPOINT_PREFIX = "openai:"
