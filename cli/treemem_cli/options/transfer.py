"""Declares the options of the commands `export` and `import`, and of those that remove a document."""

from treemem_cli.options import AddCommand

_TOOL_FORMATS = ["chatgpt", "claude", "claude_code", "codex", "sharegpt"]
_TOOL_FORMATS += ["letta", "mcp_memory", "openmemory", "graphiti", "notes"]


def transfer_commands(add: AddCommand) -> None:
    """Adds `export`, `import`, `forget-document` and `erase-document` to the command line."""
    export = add(
        "export",
        "transfer",
        "write out a space's whole history, or its tree",
        "--output alice.jsonl",
        "--format markdown",
        space=True,
        json=True,
    )
    export.add_argument("-o", "--output", metavar="FILE", default="-", help="by default, standard output")
    export.add_argument(
        "--format",
        choices=["history", "json", "markdown"],
        help="history (the default) can be imported; json and markdown (for .json, .md) show the tree",
    )
    import_ = add(
        "import",
        "transfer:import_file",
        "read in a history, a chat log, another tool's export, facts, or a document",
        "alice.jsonl",
        "--session support-412 chat.json",
        "chatgpt-export.zip",
        "--dry-run facts.csv",
        "manual.pdf",
        space=True,
        json=True,
    )
    import_.add_argument(
        "file", help="JSON, JSON Lines, CSV, Markdown, text, HTML, PDF or zip; or - for standard input"
    )
    import_.add_argument(
        "--format",
        choices=["history", "chat", "mem0", "facts", *_TOOL_FORMATS, "markdown", "text", "html", "pdf"],
        metavar="FORMAT",
        help="one of %(choices)s; by default it is detected",
    )
    import_.add_argument("--name", help="a document's name, by default its file's; the same name replaces it")
    import_.add_argument("--dry-run", action="store_true", help="only print what would be written")
    import_.add_argument("--session", help="the session for a chat log's messages")
    import_.add_argument("--task", help="the task for the items that name none")
    import_.add_argument("--encoding", help="such as gbk or shift_jis; by default it is detected")
    import_.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read 01/02/2025")
    import_.add_argument("--idempotency-key", metavar="KEY", help="a new one writes the same rows anew")

    forget = add("forget-document", "documents", "hide a whole document", "manual.pdf", space=True)
    erase = add("erase-document", "documents", "erase a whole document, for good", "manual.pdf", space=True)
    erase.add_argument("--yes", action="store_true", help="do not ask for confirmation")
    for command in (forget, erase):
        command.add_argument("name", help="the document's name")
        command.add_argument("--task", help="the task that it belongs to")
