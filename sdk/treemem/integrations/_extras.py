"""Tells the user which extra to install when an integration's framework is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def requires_extra(extra: str) -> Iterator[None]:
    """Adds the command that installs the extra to any `ImportError` that the block raises."""
    try:
        yield
    except ImportError as error:
        message = f"{error}; install treemem with its extra: pip install '.[{extra}]'"
        raise type(error)(message, name=error.name) from None
