"""Implements `mcp`, which serves memory as tools to a host of the Model Context Protocol."""

import asyncio
import os
import socket
from argparse import Namespace

import httpx

from treemem import AsyncMemory, InvalidInput, TreememError
from treemem_cli.options.mcp import DEFAULT_HOST, DEFAULT_PORT
from treemem_cli.output import print_progress

try:
    from treemem.integrations._mcp import clients, http, tools
except ImportError as error:
    raise TreememError(str(error)) from None


def serve(arguments: Namespace) -> None:
    """Runs the MCP server on standard input and output, or with `--http` on a port, until it is stopped."""
    if not arguments.http and (arguments.host, arguments.port) != (None, None):
        raise InvalidInput("--host and --port need --http")
    url = _required_variable("TREEMEM_URL")
    if arguments.http:
        # Each caller is identified by its own token, so this shell's identity must not apply to anyone.
        for name in ("TOKEN", "TENANT", "AGENT", "RELEASE"):
            os.environ.pop(f"TREEMEM_{name}", None)
    token = None if arguments.http else _required_variable("TREEMEM_TOKEN")
    # Constructing a client checks the URL and the space, so a bad one fails now and not at each call.
    AsyncMemory(clients.DEFAULT_SPACE if arguments.space is None else arguments.space, url, kafka="")
    server = tools.create_server(clients.ClientPool(url, token, arguments.space))
    if not arguments.http:
        server.run("stdio")
        return

    import uvicorn

    async def serve_http(listener: socket.socket) -> None:
        async with httpx.AsyncClient(base_url=url) as api:
            config = uvicorn.Config(http.create_app(server, api), log_level="warning", ws="none")
            await uvicorn.Server(config).serve([listener])

    port = DEFAULT_PORT if arguments.port is None else arguments.port
    with _listen(arguments.host or DEFAULT_HOST, port) as listener:
        asyncio.run(serve_http(listener))


def _required_variable(name: str) -> str:
    """Returns an environment variable, or raises `InvalidInput` if it is unset or blank."""
    if not (value := os.environ.get(name, "").strip()):
        raise InvalidInput(
            f"set {name}, which an MCP host passes only if its config says so; "
            "`treemem env` prints the local stack's"
        )
    return value


def _listen(host: str, port: int) -> socket.socket:
    """Opens the listening socket and prints its URL, which shows the port that a `port` of 0 was given."""
    family, url_host = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InvalidInput(
            f"cannot listen on {url_host}:{port}: {cause}; give another --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print_progress(f"Serving MCP at http://{url_host}:{listener.getsockname()[1]}{http.PATH}")
    return listener
