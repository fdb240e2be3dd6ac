"""Runs the commands `forget-document` and `erase-document`. `import` adds a document."""

from argparse import Namespace

from treemem import Memory
from treemem_cli.deletion import confirm
from treemem_cli.output import pluralise


def forget_document(arguments: Namespace) -> None:
    """Hides a document."""
    with Memory(arguments.space) as memory:
        memory.forget_document(arguments.name, task=arguments.task).wait()
    print(f"Forgot the document {arguments.name!r}; importing it again brings it back.")


def erase_document(arguments: Namespace) -> int:
    """Erases a document for good. Returns 1 if the user does not confirm."""
    if not confirm(f"Erase every version of the document {arguments.name!r} for good?", arguments.yes):
        return 1
    with Memory(arguments.space) as memory:
        receipts = memory.erase_document(arguments.name, task=arguments.task)
        receipts[-1].wait()
    erased = pluralise(len(receipts), "passage")
    print(f"Erased {erased}. The log's copies go at the next upkeep, or with `treemem upkeep --now`.")
    return 0
