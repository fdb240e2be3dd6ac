"""Declares the commands that write and read entities and their relations."""

from treemem_cli.options import AddCommand


def graph_commands(add: AddCommand) -> None:
    """Adds the commands that write and read entities and their relations."""
    relate = add(
        "relate", "graph", "store a relation", "Ana works_at Acme --at 2024-03-01", space=True, json=True
    )
    relate.add_argument("subject", help="the name of an entity")
    relate.add_argument("relation", help="how the two are related")
    relate.add_argument("object", help="the other entity")
    relate.add_argument("--at", metavar="TIME", help="when it became true (default: now)")
    entities = add("entities", "graph", "list entities with their aliases", "", "Alex", space=True, json=True)
    entities.add_argument("query", nargs="?", help="a name, an alias, or some words of one")
    related = add(
        "related",
        "graph",
        "list the relations around an entity",
        "Ana",
        '"my manager" --hops 2',
        space=True,
        json=True,
    )
    related.add_argument("entity", help="its name or an alias")
    related.add_argument("--relation", help="follow only relations of this type")
    related.add_argument("--hops", type=int, default=1, metavar="N", help="how far to go (default: 1)")
    related.add_argument("--valid-at", metavar="TIME", help="list what held then (default: now)")
