"""`forget`, `erase` and `revert`. Each can show what it matches before it acts."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from treemem import InvalidInput, Memory, Node
from treemem_cli.output import one_line, pluralise
from treemem_schemas.api.common import LATEST

_MOST_HITS = 1000


def forget(arguments: Namespace) -> int:
    with Memory(arguments.space) as memory:
        nodes = [node for node in _matches(memory, arguments) if node.status != "discarded"]
        if not _confirmed(nodes, f"Forget {pluralise(len(nodes), 'node')}?", arguments.yes):
            return int(bool(nodes))
        with memory.batch():
            receipts = [memory.forget(node.id) for node in nodes]
        for receipt in receipts:
            receipt.wait()
    print(f"Forgot {pluralise(len(nodes), 'node')}; `Memory.restore` or the inspector brings one back.")
    return 0


def erase(arguments: Namespace) -> int:
    with Memory(arguments.space) as memory:
        if arguments.all and (arguments.ids or arguments.type or arguments.tags or arguments.about):
            raise InvalidInput("--all erases the whole space, so it takes no id, --type, --tag or --about")
        nodes = [] if arguments.all else _matches(memory, arguments)
        what = f"all of the space {memory.name!r}" if arguments.all else pluralise(len(nodes), "node")
        linked = "" if arguments.all else ", with their source turns and what was drawn from them,"
        if not _confirmed(None if arguments.all else nodes, f"Erase {what}{linked} for good?", arguments.yes):
            return int(bool(nodes) or arguments.all)
        with memory.batch():
            receipts = [memory.erase_all()] if arguments.all else [memory.erase(node.id) for node in nodes]
        for receipt in receipts:
            receipt.wait()
    print(f"Erased {what}. The log's copies go at the next upkeep, or with `treemem upkeep --now`.")
    return 0


def revert(arguments: Namespace) -> None:
    if (arguments.space is None) != arguments.all_spaces:
        raise InvalidInput("give either --space or --all-spaces")
    chosen = {name: getattr(arguments, name) for name in ("since", "until", "agent", "release", "dry_run")}
    changed = 0
    with Memory(arguments.space or "any") as client:
        for name in client.spaces(after=LATEST) if arguments.all_spaces else [arguments.space]:
            report = client.space(name).revert(**chosen)
            for change in report.changes:
                print(f"{name}  {change.after.id}  {change.after.status:<11}{one_line(change.after.text)}")
            for node in report.left:
                print(f"{name}  {node.id}  left alone, since another writer has changed it")
            changed += len(report.changes)
    print(f"{'Would change' if arguments.dry_run else 'Changed'} {pluralise(changed, 'node')}.")


def _matches(memory: Memory, arguments: Namespace) -> list[Node]:
    """Those of every status, since a forgotten or superseded node still has its text."""
    selects = arguments.type or arguments.tags or arguments.about
    if bool(arguments.ids) == bool(selects):
        raise InvalidInput("give either ids, or any of --type, --tag and --about")
    if arguments.ids:
        return [memory.get(id, after=LATEST) for id in arguments.ids]
    nodes = memory.nodes(None, type=arguments.type, after=LATEST)
    purged = [node for node in nodes if node.status != "erased" and not node.text]
    if purged and (arguments.tags or arguments.about):
        print(
            f"Not searched: {pluralise(len(purged), 'purged node')}, whose text is only in the log. "
            "`treemem replay --to TIME --json` shows such nodes as they were; name them by id."
        )
    nodes = [
        node for node in nodes if node.status != "erased" and set(arguments.tags or ()) <= set(node.tags)
    ]
    if not arguments.about:
        return nodes
    # Recall also returns the neighbours of a match, which are not about the subject.
    hits = memory.recall(arguments.about, _MOST_HITS, after=LATEST, touch=False)
    found = {hit.id for hit in hits if hit.why.get("words", 0) > 0}
    wanted = arguments.about.casefold()

    def ever_said(node: Node) -> bool:
        versions = memory.history(node.id) if node.version > 1 or node.key else [node]
        return any(one.id == node.id and wanted in one.text.casefold() for one in versions)

    return [node for node in nodes if node.id in found or ever_said(node)]


def _confirmed(nodes: Sequence[Node] | None, question: str, yes: bool) -> bool:
    for node in nodes or ():
        print(f"{node.id}  {node.type:<12}{node.status:<11}{one_line(node.text)}")
    if nodes is not None and not nodes:
        print("Nothing matches.")
        return False
    if not (yes or sys.stdin.isatty()):
        print(f"{question} Nothing was changed; to go ahead, add --yes.")
        return False
    return yes or input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
