"""Warns of masking, for the integrations whose callers see no receipt."""

import logging
from collections.abc import Collection


def warn_of_masking(what: str, kinds: Collection[str]) -> None:
    """Logs that something was stored with these kinds of secret masked. `what` must quote no content."""
    logging.getLogger("treemem").warning(
        "%s was stored with %s masked, which cannot be undone; TREEMEM_MASK sets what is masked",
        what,
        ", ".join(kinds),
    )
