"""Declares the `mcp` command."""

from treemem_cli.options import AddCommand, int_between

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8765


def mcp_command(add: AddCommand) -> None:
    """Adds `mcp`. `--host` and `--port` default to None, so that using them without `--http` is noticed."""
    mcp = add(
        "mcp",
        "mcp:serve",
        "serve memory to an MCP host, on stdio or HTTP",
        "",
        "--space alice",
        "--http --port 8765",
        space=False,
    )
    mcp.add_argument(
        "--project",
        action="store_true",
        help="only the current project's space, as the hooks do (default unless TREEMEM_URL is used)",
    )
    mcp.add_argument("--dir", help="start or join the local stack in this folder, even if TREEMEM_URL is set")
    mcp.add_argument("--http", action="store_true", help="serve streamable HTTP; each caller sends a token")
    mcp.add_argument("--host", help=f"with --http, the address to listen on (default: {DEFAULT_HOST})")
    mcp.add_argument(
        "--port",
        type=int_between(0, 65535),
        help=f"with --http, the port; 0 picks a free one (default: {DEFAULT_PORT})",
    )
