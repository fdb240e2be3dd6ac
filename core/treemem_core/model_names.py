"""Defines the prefixes of a model's name that say what runs it. With neither, ONNX Runtime does."""

TORCH_PREFIX = "sentence-transformers:"
ENDPOINT_PREFIX = "openai:"
