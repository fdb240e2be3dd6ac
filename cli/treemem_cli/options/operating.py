"""Declares the operator's commands, which connect to the servers themselves."""

from treemem_cli.options import AddCommand, int_between


def operator_commands(add: AddCommand) -> None:
    """Adds the commands for recovery, upkeep, auditing and tokens."""
    replay = add(
        "replay", "recovery", "fold a space from the log alone", "--from quotes", space=True, json=True
    )
    replay.add_argument(
        "--from", dest="start", metavar="POSITION_OR_SNAPSHOT", help="list the changes since then"
    )
    replay.add_argument("--to", dest="end", metavar="POSITION", help="a position or time (default: end)")
    rebuild = add(
        "rebuild",
        "recovery",
        "fold the log again while reads and writes go on",
        "",
        "--space alice",
        space=False,
    )
    rebuild.add_argument(
        "--jobs", type=int_between(1, 64), metavar="N", help="processes (default: one a core, up to 8)"
    )
    rebuild.add_argument("--projection", metavar="NAME", help="rebuild only this projection: search or graph")
    rebuild.add_argument("--database", metavar="NAME", help="rebuild only this one of several databases")
    skip = add(
        "skip",
        "recovery",
        "pass over an event that has parked its space, or that stalls the fold",
        "",
        "--position 1.3.57",
        space=True,
    )
    skip.add_argument("--position", help="the event to pass over (default: where the space is parked)")
    verify = add(
        "verify",
        "recovery",
        "exit 0 only if live and replayed trees are equal",
        "",
        "--space alice --tenant acme",
        space=False,
        json=True,
    )
    for command in (replay, rebuild, verify, skip):
        command.add_argument("--tenant", help="the space's tenant (default: TREEMEM_TENANT, or `default`)")
    upkeep = add("upkeep", "upkeep", "archive, decay, compact, purge and finish erasures", "--now")
    upkeep.add_argument(
        "--now", action="store_true", required=True, help="required; the workers also do it by themselves"
    )
    upkeep.add_argument("--repair", action="store_true", help="write damaged segments again from Kafka")
    reopen = add("reopen", "upkeep", "after Kafka is lost, go on from the archive", "", "--yes")
    reopen.add_argument("--yes", action="store_true", help="go ahead; without it, only say what is lost")
    repartition = add("repartition", "repartition", "give the log more partitions while agents write", "32")
    repartition.add_argument(
        "partitions", type=int_between(1, 9999), metavar="N", help="how many it is to have"
    )
    move = add(
        "move-partition", "repartition", "move a partition's rows to another database", "3 --to second"
    )
    move.add_argument("partition", type=int_between(0, 9998), metavar="P", help="the partition's number")
    move.add_argument(
        "--to", required=True, metavar="DATABASE", help="`main`, or the NAME in a TREEMEM_DATABASE_<NAME>_URL"
    )
    audit = add(
        "audit",
        "audit",
        "list who wrote, erased and exported",
        "--tenant acme --action erase",
        "--token 5be1c0de12ab34cd --since 2025-06-01",
        space=False,
        json=True,
    )
    audit.add_argument("--tenant", help="the tenant to audit (default: TREEMEM_TENANT, or `default`)")
    audit.add_argument("--action", choices=["write", "erase", "export", "policy"])
    audit.add_argument("--token", metavar="ID", help="only what was done with this token")
    audit.add_argument("--agent", help="list only what this agent did")
    for name in ("--since", "--until"):
        audit.add_argument(name, metavar="TIME")
    audit.add_argument(
        "--limit", type=int_between(1, 10**7), default=1000, metavar="N", help="the last N (default: 1000)"
    )
    letters = add("dead-letters", "status", "list records that no space could fold", "--limit 10", json=True)
    letters.add_argument(
        "--limit", type=int_between(1, 10**6), default=100, metavar="N", help="the last N (default: 100)"
    )


def token_commands(add: AddCommand) -> None:
    """Adds the subcommands of `treemem token`."""
    create = add(
        "create",
        "tokens",
        "print a new signed token",
        "--tenant acme",
        "--tenant acme --grant 'team-*=read' --agent planner --expires 30d",
    )
    create.add_argument("--tenant", required=True)
    create.add_argument(
        "--grant",
        action="append",
        metavar="PATTERN=SCOPES",
        help="such as 'team-*=read,write,erase'; may be repeated (default: '*=read,write')",
    )
    create.add_argument("--agent", help="the only agent that it may act as")
    create.add_argument("--expires", metavar="TIME", help="such as 30d, 12h, 15m or 90s (default: never)")
    create.add_argument("--rate", type=int_between(1, 10**6), metavar="N", help="allow N requests a second")
    listing = add("list", "tokens:list_", "list the tokens that were created", "--tenant acme", json=True)
    listing.add_argument("--tenant", help="list only this tenant's tokens")
    revoke = add("revoke", "tokens", "have every API refuse a token", "5be1c0de12ab34cd", "- < token.txt")
    revoke.add_argument("token", help="its id, the token itself, or - to read that from standard input")
    revoke.add_argument("--unlisted", action="store_true", help="take an id that `token list` does not have")
