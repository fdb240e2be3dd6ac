"""Declares the commands that run the local stack, or one role."""

from treemem_cli.options import AddCommand, int_between


def stack_commands(add: AddCommand) -> None:
    """Adds the commands of the local stack."""
    up = add(
        "up", "stack", "download, start and supervise the local stack", "--detach", "--detach --embedded"
    )
    up.add_argument("--detach", action="store_true", help="return once it is ready")
    up.add_argument(
        "--embedded", action="store_true", help="keep the log in a file: no Java, Kafka or Valkey"
    )
    up.add_argument(
        "--databases",
        type=int_between(1, 2),
        default=1,
        metavar="N",
        help="with 2, also run a Postgres named `second`, from now on",
    )
    down = add("down", "stack", "stop the local stack; its data stays", "", "--dir ./trial --wipe")
    down.add_argument("--wipe", action="store_true", help="delete its data too, for good")
    status = add(
        "status", "status", "show processes, lag and what needs an operator", "", "--json", json=True
    )
    status.add_argument(
        "--max-lag",
        type=int_between(0, 86400),
        default=30,
        metavar="SECONDS",
        help="fail if the workers are further behind than this (default: 30)",
    )
    env = add("env", "stack", "print the local stack's settings, for eval", "> settings.sh", json=True)
    move = add("move-to-kafka", "move_to_kafka", "move an embedded stack's log to Kafka, with its history")
    for command in (up, move):
        command.add_argument(
            "--workers",
            type=int_between(1, 64),
            default=2,
            metavar="N",
            help="fold and search workers (default: 2)",
        )
    for command in (up, down, status, env, move):
        command.add_argument("--dir", help="stack folder (default: TREEMEM_DIR, or the user's data folder)")


def role_commands(add: AddCommand) -> None:
    """Adds the commands that each run one role."""
    api = add("api", "roles", "serve the HTTP API", "--host 0.0.0.0")
    serve = add("serve", "roles", "run the API and every job in one process, on an embedded log")
    worker = add("worker", "worker", "run a Celery worker", "", "--queues fold --concurrency 4 --port 9420")
    worker.add_argument(
        "--queues",
        nargs="+",
        metavar="QUEUE",
        help="fold, search (with graph and pack), graph, pack, embed, extract, upkeep (with ocr), ocr "
        "(default: all)",
    )
    worker.add_argument(
        "--concurrency", type=int_between(1, 256), default=1, metavar="N", help="processes (default: 1)"
    )
    worker.add_argument(
        "--no-projections",
        action="store_true",
        help="when serving fold, leave search and the graph to other workers",
    )
    dispatcher = add("dispatcher", "roles", "watch the log and queue the workers' jobs", "", "--port 9420")
    for command, port, what in (
        (api, 8420, "the API"),
        (serve, 8420, "the API"),
        (worker, 0, "/metrics, /healthz and /readyz"),
        (dispatcher, 0, "/metrics, /healthz and /readyz"),
    ):
        command.add_argument("--host", default="127.0.0.1", help="where to listen (default: 127.0.0.1)")
        command.add_argument(
            "--port", type=int_between(0, 65535), default=port, help=f"for {what} (default: {port or 'any'})"
        )
    for command in (api, serve):
        command.add_argument("--tls-cert", metavar="FILE", help="serve HTTPS with this PEM certificate chain")
        command.add_argument("--tls-key", metavar="FILE", help="its private key, if that is in another file")
    add("migrate", "roles", "create the topics, and create or upgrade the tables")
