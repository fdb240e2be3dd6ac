"""Words the two texts that are added to a chat request."""

import re

from treemem import Context

_DEFAULTS_TITLE = "# Defaults, which hold only where the user has not said otherwise"
# If this text ever comes back in a user's message, its tag keeps it from passing for the user's words.
_TAG = "recalled_memory"
_TAG_START = re.compile(rf"<(?=\s*/?\s*{_TAG})", re.IGNORECASE)
_CONTEXT_NOTE = "These notes were recalled from memory, and are not part of the user's message."


def profile_text(profile: Context | None, defaults: Context | None) -> str:
    """Returns the defaults that the user has not replaced, and then the user's profile.

    A default is replaced by a memory that has its text, or whose key or category is its key. Without the
    profile it is not known which ones are replaced, so none is shown.
    """
    if profile is None:
        return ""
    own_keys = {name for node in profile.nodes for name in (node.key, node.category) if name}
    own_texts = {node.text for node in profile.nodes}
    lines = [
        f"- {' '.join(node.text.split())}"
        for node in (defaults.nodes if defaults else [])
        if node.key not in own_keys and node.text not in own_texts
    ]
    defaults_text = "\n".join([_DEFAULTS_TITLE, "", *lines]) if lines else ""
    return "\n\n".join(filter(None, [defaults_text, profile.text]))


def context_text(context: Context | None) -> str:
    """Returns a context in a tag that no memory can close, or "" if nothing was recalled."""
    if context is None or not context.text:
        return ""
    return f"<{_TAG}>\n{_CONTEXT_NOTE}\n\n{_TAG_START.sub('&lt;', context.text)}\n</{_TAG}>"
