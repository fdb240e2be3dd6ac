"""Declares the commands that read or change a space. They reach it through the API, as any client does."""

from treemem_cli.options import AddCommand, int_between


def space_commands(add: AddCommand) -> None:
    """Adds these commands, in the order in which `--help` lists them."""
    remember = add(
        "remember",
        "spaces",
        "store a memory",
        '"Likes tea"',
        '--type constraint --task laptops --key budget "At most 5000"',
        space=True,
        json=True,
    )
    remember.add_argument("text", help="the memory, or - to read it from standard input")
    remember.add_argument("--key", help="a name; writing the same key again makes a new version")
    remember.add_argument("--path", help="the branch of the tree to put it in")
    recall = add("recall", "spaces", "search a space", "budget --why", space=True, json=True)
    recall.add_argument("query", help="the words or the question to search for")
    recall.add_argument("--limit", type=int, default=10, metavar="N", help="at most N hits (default: 10)")
    recall.add_argument("--also", action="append", metavar="SPACE", help="search this space too; repeatable")
    recall.add_argument("--why", action="store_true", help="show each signal's share of the score")
    recall.add_argument("--path", help="only what lies on this branch, or below it")
    recall.add_argument("--agent", help="only what this agent wrote")
    recall.add_argument("--min-score", type=float, metavar="SCORE", help="only hits that score this or more")
    for command in (remember, recall):
        command.add_argument("--type", help="constraint, preference, fact, goal, result, ...")
        command.add_argument("--task", help="the task that the memory belongs to")
        command.add_argument("--tag", action="append", dest="tags", metavar="TAG", help="a tag; repeatable")
    ask = add(
        "ask",
        "spaces",
        "answer a question with the server's LLM",
        '"Where do I live?"',
        space=True,
        json=True,
    )
    ask.add_argument("question", help="the question")
    ask.add_argument("--budget", type=int, default=1500, metavar="TOKENS", help="of memory (default: 1500)")
    profile = add(
        "profile", "spaces", "print what is true of the user now", "--budget 400", space=True, json=True
    )
    profile.add_argument("--budget", type=int, default=800, metavar="TOKENS", help="at most (default: 800)")
    resume = add(
        "resume",
        "spaces",
        "print what an agent needs to continue a task",
        "laptops --budget 800",
        space=True,
        json=True,
    )
    resume.add_argument("task", help="the task's name")
    resume.add_argument("--budget", type=int, default=1500, metavar="TOKENS", help="at most (default: 1500)")
    resume.add_argument("--trace", action="store_true", help="also list each node that was read or skipped")

    steps = add("steps", "plans", "print a task's plan", "laptops", space=True, json=True)
    steps.add_argument("task", help="the task's name")
    steps.add_argument("--as-of", metavar="MOMENT", help="as it was at a position or a time")

    mark = add("mark", "plans", "set the status of a step of a plan", "laptops 2.1 done", space=True)
    mark.add_argument("task", help="the task's name")
    mark.add_argument("step", help="the step's number")
    mark.add_argument("status", choices=["todo", "doing", "done", "failed", "skipped"])
    mark.add_argument("--result", metavar="TEXT", help="what came of the step")

    extract_again = add("extract-again", "spaces", "extract a space's facts again from its turns", "alice")
    extract_again.add_argument("space", metavar="SPACE", help="the space")

    forget = add("forget", "deletion", "hide nodes, until they are restored", "--tag draft", space=True)
    erase = add(
        "erase", "deletion", "erase nodes or a whole space, for good", "--about locker", "--all", space=True
    )
    erase.add_argument("--all", action="store_true", help="erase the whole space")
    for command in (forget, erase):
        command.add_argument("ids", nargs="*", metavar="ID", help="the nodes; or select them with a flag")
        command.add_argument("--type", help="every node of this type")
        command.add_argument("--tag", action="append", dest="tags", metavar="TAG", help="a tag; repeatable")
        command.add_argument("--about", metavar="QUERY", help="every node that has one of these words")
        command.add_argument("--yes", action="store_true", help="do not ask for confirmation")
    forget_about = add(
        "forget-about",
        "spaces",
        "hide all that is about a subject, without erasing it",
        '"my ex Tom" --dry-run',
        space=True,
        json=True,
    )
    forget_about.add_argument("query", help="the subject, in a few words")
    forget_about.add_argument("--dry-run", action="store_true", help="only show what would be hidden")
    revert = add(
        "revert",
        "deletion",
        "undo the writes of an agent, a release or a time",
        "--space alice --release 2.1 --dry-run",
    )
    revert.add_argument("--space", help="the space")
    revert.add_argument("--all-spaces", action="store_true", help="every space of the token's tenant")
    revert.add_argument("--since", metavar="POSITION_OR_TIME", help="the start of the period to undo")
    revert.add_argument("--until", metavar="POSITION_OR_TIME", help="the end of the period to undo")
    revert.add_argument("--agent", help="undo only this agent's writes")
    revert.add_argument("--release", help="undo only the writes of this release of the agent")
    revert.add_argument("--dry-run", action="store_true", help="only show what would change")

    policy = add(
        "policy",
        "policy",
        "show or change a space's policy",
        "",
        "--set timezone=Asia/Shanghai --set forget_on_request=false",
        "--preset short_task --unset timezone --dry-run",
        space=True,
        json=True,
    )
    policy.add_argument("--preset", choices=["assistant", "short_task", "long_project"])
    policy.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="change a setting; repeatable"
    )
    policy.add_argument(
        "--unset", action="append", default=[], metavar="NAME", help="take a setting back; repeatable"
    )
    policy.add_argument("--tenant-wide", action="store_true", help="change the defaults of all spaces")
    policy.add_argument("--dry-run", action="store_true", help="only show what the policy would archive")

    log = add(
        "log",
        "spaces",
        "list a space's events and their outcomes",
        "--follow",
        "--outcome rejected",
        space=True,
        json=True,
    )
    log.add_argument("--since", metavar="POSITION_OR_TIME", help="the start of the period to list")
    log.add_argument("--until", metavar="POSITION_OR_TIME", help="the end of the period to list")
    log.add_argument("--agent", help="list only this agent's events")
    log.add_argument("--outcome", choices=["applied", "duplicate", "rejected"], help="list only these")
    log.add_argument(
        "-f", "--follow", action="store_true", help="keep printing new events (--json: JSON Lines)"
    )
    tree = add(
        "tree",
        "tree",
        "draw a space's weighted tree",
        "",
        "--task laptops --as-of 2025-06-01",
        space=True,
        json=True,
    )
    tree.add_argument("--task", help="draw only this task's branch")
    tree.add_argument("--as-of", metavar="POSITION_OR_TIME", help="draw the tree as it was then")
    tree.add_argument("--all", action="store_true", help="include the nodes that are not active")
    tree.add_argument(
        "--limit", type=int_between(0, 10**9), default=20, metavar="N", help="nodes per branch (default: 20)"
    )
