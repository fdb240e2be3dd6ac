"""Compares what a release recorded with what today's code gives."""


def lost(old, new, where=""):
    """Lists what `old` has and `new` lacks or has changed. A dict may gain keys, but a list may not grow."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = []
        for key, value in old.items():
            found += lost(value, new[key], f"{where}/{key}") if key in new else [f"{where}/{key} is gone"]
        return found
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [line for index, item in enumerate(old) for line in lost(item, new[index], f"{where}/{index}")]
    return [] if old == new else [f"{where} was {old!r} and is {new!r}"]
