"""`mcp`."""

from treemem_cli.options import AddCommand, int_between

HOST, PORT = "127.0.0.1", 8765


def mcp_command(add: AddCommand) -> None:
    mcp = add(
        "mcp",
        "mcp:serve",
        "serve memory to an MCP host, on stdio or HTTP",
        "--space alice",
        "--http --port 8765",
        space=False,
    )
    mcp.add_argument("--http", action="store_true", help="streamable HTTP; each caller sends its own token")
    mcp.add_argument("--host", help=f"with --http, where to listen ({HOST})")
    mcp.add_argument("--port", type=int_between(0, 65535), help=f"with --http; 0 takes a free one ({PORT})")
