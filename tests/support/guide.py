"""Runs the code in docs/contributing.md as if it had been added to the files that it names."""

import re
from contextlib import contextmanager
from importlib import import_module
from unittest.mock import patch

from support.local import ROOT
from treemem_core.tree.fold import HANDLERS
from treemem_schemas import events
from treemem_schemas.registry import EVENT_TYPES

_BLOCK = re.compile(r"```(?:py|sql)\n(?:#|--) (\S+)\n(.*?)```", re.DOTALL)
BLOCKS = dict(_BLOCK.findall((ROOT / "docs/contributing.md").read_text()))


def run_block(path, **more_names):
    """Runs the block for a file in a copy of that module's namespace, and returns the namespace."""
    module = import_module(path.removesuffix(".py").partition("/")[2].replace("/", "."))
    namespace = vars(module) | more_names
    exec(BLOCKS[path], namespace)
    return namespace


@contextmanager
def commented_event():
    """Declares the guide's event type and its handler, and takes them away again."""
    with patch.dict(EVENT_TYPES), patch.dict(HANDLERS):
        kind = run_block("schemas/treemem_schemas/events/edits.py")["Commented"]
        with patch.object(events, "Commented", kind, create=True):
            run_block("core/treemem_core/tree/handlers/edits.py")
            yield kind
