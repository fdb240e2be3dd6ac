"""`mcp`."""

import asyncio
import os
import socket
from argparse import Namespace

import httpx

from treemem import AsyncMemory, InvalidInput, TreememError
from treemem_cli.options.mcp import HOST, PORT
from treemem_cli.output import print_progress

try:
    from treemem.integrations._mcp import callers, http, tools
except ImportError as error:
    raise TreememError(str(error)) from None

_HINT = "`treemem env` prints the local stack's"


def serve(arguments: Namespace) -> None:
    if not arguments.http and (arguments.host, arguments.port) != (None, None):
        raise InvalidInput("--host and --port need --http")
    url = _variable("TREEMEM_URL")
    if arguments.http:  # a caller is who its own token says, whatever this shell was set up as
        for name in ("TOKEN", "TENANT", "AGENT", "RELEASE"):
            os.environ.pop(f"TREEMEM_{name}", None)
    token = None if arguments.http else _variable("TREEMEM_TOKEN")
    # Refuses a bad URL or space now, and not at each call.
    AsyncMemory(callers.DEFAULT_SPACE if arguments.space is None else arguments.space, url, kafka="")
    server = tools.server(callers.Callers(url, token, arguments.space))
    if not arguments.http:
        return server.run("stdio")

    import uvicorn

    async def run(listener: socket.socket) -> None:
        async with httpx.AsyncClient(base_url=url) as api:
            config = uvicorn.Config(http.application(server, api), log_level="warning", ws="none")
            await uvicorn.Server(config).serve([listener])

    with _listen(arguments.host or HOST, PORT if arguments.port is None else arguments.port) as listener:
        return asyncio.run(run(listener))


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise InvalidInput(f"set {name}, which an MCP host passes only if its config says so; {_HINT}")
    return value


def _listen(host: str, port: int) -> socket.socket:
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InvalidInput(
            f"cannot listen on {shown}:{port}: {cause}; give another --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print_progress(f"Serving MCP at http://{shown}:{listener.getsockname()[1]}{http.PATH}")
    return listener
