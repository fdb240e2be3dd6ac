"""Runs the models: the embedder, the reranker and the LLM. Each is optional.

Get them from `registry.ModelRegistry`. It loads a model and imports its libraries on first use, so that
happens after a worker has forked, and never in a process that does not need the model.
"""
