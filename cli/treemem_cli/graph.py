"""Implements the commands `relate`, `entities` and `related`."""

from argparse import Namespace

from treemem import Memory, Relation
from treemem_cli.output import one_line, print_json
from treemem_schemas.api import LATEST


def relate(arguments: Namespace) -> None:
    """Stores a relation, and prints its memory's id and its position in the log."""
    with Memory(arguments.space) as memory:
        receipt = memory.relate(arguments.subject, arguments.relation, arguments.object, arguments.at)
    if arguments.json:
        print_json({"id": receipt.id, "position": receipt.position})
    else:
        print(receipt.id, receipt.position)


def entities(arguments: Namespace) -> None:
    """Prints entities, each with its aliases."""
    with Memory(arguments.space) as memory:
        found = memory.entities(arguments.query, after=LATEST)
    if arguments.json:
        print_json(found)
        return
    lines = [f"{one.label}: {', '.join(one.aliases)}" if one.aliases else one.label for one in found]
    print("\n".join(map(one_line, lines)) or "No entities.")


def related(arguments: Namespace) -> None:
    """Prints the relations around an entity, each with its period and its first source."""
    options = {name: getattr(arguments, name) for name in ("relation", "hops", "valid_at")}
    with Memory(arguments.space) as memory:
        relations = memory.related(arguments.entity, after=LATEST, **options)
    if arguments.json:
        print_json(relations)
    else:
        print("\n".join(map(_format_relation, relations)) or "No relations.")


def _format_relation(relation: Relation) -> str:
    period = (
        f"{relation.valid_from.date()} to {relation.valid_until.date() if relation.valid_until else 'now'}"
    )
    words = f"{relation.subject_label} → {relation.relation} → {relation.object_label}"
    return f"{period:<24}  {relation.sources[0]}  {one_line(words)}"
