"""The commands that use a space, through the API."""

from treemem_cli.options import AddCommand, int_between


def space_commands(add: AddCommand) -> None:
    remember = add(
        "remember",
        "spaces:remember",
        "store a memory",
        '--space alice "Likes tea"',
        '--space alice --type constraint --task laptops --key budget "At most 5000"',
        space=True,
        json=True,
    )
    remember.add_argument("text", help="the memory, or - to read it from standard input")
    remember.add_argument("--key", help="a slot that a later write can replace")
    remember.add_argument("--path", help="the branch to put it in")
    recall = add(
        "recall", "spaces:recall", "search a space", "--space alice budget --why", space=True, json=True
    )
    recall.add_argument("query")
    recall.add_argument("--limit", type=int, default=10, metavar="N", help="how many hits (10)")
    recall.add_argument("--also", action="append", metavar="SPACE", help="search this too; may be repeated")
    recall.add_argument("--why", action="store_true", help="show each signal's share of the score")
    for command in (remember, recall):
        command.add_argument("--type", help="constraint, preference, fact, goal, result, ...")
        command.add_argument("--task", help="the task that it belongs to")
        command.add_argument("--tag", action="append", dest="tags", metavar="TAG", help="may be repeated")
    resume = add(
        "resume",
        "spaces:resume",
        "print what is needed to go on with a task",
        "--space alice laptops --budget 800",
        space=True,
        json=True,
    )
    resume.add_argument("task")
    resume.add_argument("--budget", type=int, default=1500, metavar="TOKENS", help="its size (1500)")
    forget = add(
        "forget",
        "deletion:forget",
        "hide nodes, until they are restored",
        "--space alice --tag draft",
        space=True,
    )
    erase = add(
        "erase",
        "deletion:erase",
        "erase nodes or a whole space, for good",
        "--space alice --about locker",
        "--space alice --all",
        space=True,
    )
    erase.add_argument("--all", action="store_true", help="the whole space")
    for command in (forget, erase):
        command.add_argument("ids", nargs="*", metavar="ID")
        command.add_argument("--type", help="every node of this type")
        command.add_argument("--tag", action="append", dest="tags", metavar="TAG", help="may be repeated")
        command.add_argument("--about", metavar="QUERY", help="every node that has one of these words")
        command.add_argument("--yes", action="store_true", help="do not ask first")
    revert = add(
        "revert",
        "deletion:revert",
        "undo the writes of an agent, a release or a time",
        "--space alice --release 2.1 --dry-run",
    )
    revert.add_argument("--space")
    revert.add_argument("--all-spaces", action="store_true", help="every space of the token's tenant")
    for name in ("--since", "--until"):
        revert.add_argument(name, metavar="POSITION_OR_TIME")
    revert.add_argument("--agent")
    revert.add_argument("--release")
    revert.add_argument("--dry-run", action="store_true", help="only show what would change")
    log = add(
        "log",
        "spaces:log",
        "list a space's events and their outcomes",
        "--space alice --follow",
        "--space alice --outcome rejected",
        space=True,
        json=True,
    )
    for name in ("--since", "--until"):
        log.add_argument(name, metavar="POSITION_OR_TIME")
    log.add_argument("--agent", help="only this agent's")
    log.add_argument("--outcome", choices=["applied", "duplicate", "rejected"])
    log.add_argument(
        "-f", "--follow", action="store_true", help="go on with new events; --json gives a line each"
    )
    tree = add(
        "tree",
        "tree:tree",
        "draw a space's weighted tree",
        "--space alice",
        "--space alice --task laptops --as-of 2025-06-01",
        space=True,
        json=True,
    )
    tree.add_argument("--task", help="only this task's branch")
    tree.add_argument("--as-of", metavar="POSITION_OR_TIME", help="as it was then")
    tree.add_argument("--all", action="store_true", help="nodes of every status, not just the active")
    tree.add_argument(
        "--limit",
        type=int_between(0, 10**9),
        default=20,
        metavar="N",
        help="the heaviest of each branch (20)",
    )
