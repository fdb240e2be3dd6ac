"""Implements `forget`, `erase` and `revert`. Each can first show what it would change."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from treemem import InvalidInput, Memory, Node
from treemem_cli.output import one_line, pluralise
from treemem_schemas.api import LATEST

_MAX_RECALL_HITS = 1000


def forget(arguments: Namespace) -> int:
    """Hides the selected nodes, after confirmation. Returns 1 if some match but the user does not confirm."""
    with Memory(arguments.space) as memory:
        nodes = [node for node in _select_nodes(memory, arguments) if node.status != "discarded"]
        _print_nodes(nodes)
        if not nodes:
            return 0
        if not confirm(f"Forget {pluralise(len(nodes), 'node')}?", arguments.yes):
            return 1
        with memory.batch():
            receipts = [memory.forget(node.id) for node in nodes]
        for receipt in receipts:
            receipt.wait()
    print(f"Forgot {pluralise(len(nodes), 'node')}; `Memory.restore` or the inspector brings one back.")
    return 0


def erase(arguments: Namespace) -> int:
    """Erases the selected nodes or the whole space for good. Returns 1 if the user does not confirm."""
    with Memory(arguments.space) as memory:
        if arguments.all:
            if arguments.ids or arguments.type or arguments.tags or arguments.about:
                raise InvalidInput(
                    "--all erases the whole space, so it takes no id, --type, --tag or --about"
                )
            target = f"all of the space {memory.name!r}"
            question = f"Erase {target} for good?"
        else:
            nodes = _select_nodes(memory, arguments)
            _print_nodes(nodes)
            if not nodes:
                return 0
            target = pluralise(len(nodes), "node")
            question = f"Erase {target}, with their source turns and what was extracted from them, for good?"
        if not confirm(question, arguments.yes):
            return 1
        with memory.batch():
            receipts = [memory.erase_all()] if arguments.all else [memory.erase(node.id) for node in nodes]
        for receipt in receipts:
            receipt.wait()
    print(f"Erased {target}. The log's copies go at the next upkeep, or with `treemem upkeep --now`.")
    return 0


def revert(arguments: Namespace) -> None:
    """Undoes the selected writes in one space or in all, and prints each node that this changes."""
    if (arguments.space is None) != arguments.all_spaces:
        raise InvalidInput("give either --space or --all-spaces")
    options = {name: getattr(arguments, name) for name in ("since", "until", "agent", "release", "dry_run")}
    change_count = 0
    # A client needs the name of a space even to list the spaces, and any name will do.
    with Memory(arguments.space or "any") as client:
        for space in client.spaces(after=LATEST) if arguments.all_spaces else [arguments.space]:
            report = client.space(space).revert(**options)
            for change in report.changes:
                print(f"{space}  {change.after.id}  {change.after.status:<11}{one_line(change.after.text)}")
            for task in report.tasks:
                stage = f", in the stage {one_line(task.stage)}" if task.stage else ""
                print(f"{space}  the task {one_line(task.name)} goes back to {task.status}{stage}")
            for node in report.left:
                print(f"{space}  {node.id}  left alone, since another writer has changed it")
            change_count += len(report.changes)
    print(f"{'Would change' if arguments.dry_run else 'Changed'} {pluralise(change_count, 'node')}.")


def _select_nodes(memory: Memory, arguments: Namespace) -> list[Node]:
    """Returns the nodes with the given ids, or those that match `--type`, `--tag` and `--about`.

    Forgotten and superseded nodes match too, because they still have their text.
    """
    has_filter = bool(arguments.type or arguments.tags or arguments.about)
    if bool(arguments.ids) == has_filter:
        raise InvalidInput("give either ids, or any of --type, --tag and --about")
    if arguments.ids:
        return [memory.get(node_id, after=LATEST) for node_id in arguments.ids]
    nodes = [
        node for node in memory.nodes(None, type=arguments.type, after=LATEST) if node.status != "erased"
    ]
    purged = [node for node in nodes if not node.text]
    if purged and (arguments.tags or arguments.about):
        print(
            f"Not searched: {pluralise(len(purged), 'purged node')}, whose text is only in the log. "
            "`treemem replay --to TIME --json` shows such nodes as they were; name them by id."
        )
    nodes = [node for node in nodes if set(arguments.tags or ()) <= set(node.tags)]
    if not arguments.about:
        return nodes
    # Recall also returns the neighbours of a match. Only the hits that share a word are about the subject.
    hits = memory.recall(arguments.about, _MAX_RECALL_HITS, after=LATEST, touch=False)
    hit_ids = {hit.id for hit in hits if hit.why.get("words", 0) > 0}
    return [node for node in nodes if node.id in hit_ids or _ever_contained(memory, node, arguments.about)]


def _ever_contained(memory: Memory, node: Node, phrase: str) -> bool:
    """Tells whether any version of a node contains a phrase, ignoring case."""
    # A node with a key can have a backdated version in its history while its own version is still 1.
    versions = memory.history(node.id) if node.version > 1 or node.key else [node]
    return any(version.id == node.id and phrase.casefold() in version.text.casefold() for version in versions)


def _print_nodes(nodes: Sequence[Node]) -> None:
    lines = [f"{node.id}  {node.type:<12}{node.status:<11}{one_line(node.text)}" for node in nodes]
    print("\n".join(lines) or "Nothing matches.")


def confirm(question: str, assume_yes: bool) -> bool:
    """Asks the user a question. Without a terminal to ask on, only `--yes` counts as consent."""
    if not (assume_yes or sys.stdin.isatty()):
        print(f"{question} Nothing was changed; to go ahead, add --yes.")
        return False
    return assume_yes or input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
