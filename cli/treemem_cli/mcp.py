"""Implements `mcp`, which serves memory as tools to a host of the Model Context Protocol."""

import asyncio
import os
import socket
from argparse import Namespace
from importlib.util import find_spec

import httpx

from treemem import AsyncMemory, InvalidInput, TreememError
from treemem_cli.options.mcp import DEFAULT_HOST, DEFAULT_PORT
from treemem_cli.output import print_progress
from treemem_cli.project import project_space

try:
    from treemem.integrations._mcp import clients, http, local_stack, tools
except ImportError as error:
    raise TreememError(str(error)) from None


def serve(arguments: Namespace) -> None:
    """Runs the MCP server on standard input and output, or with `--http` on a port, until it is stopped."""
    if not arguments.http and (arguments.host, arguments.port) != (None, None):
        raise InvalidInput("--host and --port need --http")
    if arguments.http and (arguments.project or arguments.dir):
        raise InvalidInput("--project and --dir do not go with --http")
    if arguments.project and arguments.space is not None:
        raise InvalidInput("give --project or --space, not both")
    if arguments.http:
        _serve_http(arguments)
    else:
        tools.create_server(_stdio_clients(arguments)).run("stdio")


def _stdio_clients(arguments: Namespace) -> clients.ClientPool:
    """Returns clients of the API that the environment names, or else of the local stack."""
    space = arguments.space
    if not arguments.dir and any(os.environ.get(f"TREEMEM_{name}", "").strip() for name in ("URL", "TOKEN")):
        url, token = _required_variable("TREEMEM_URL"), _required_variable("TREEMEM_TOKEN")
        _check(space, url)
        return clients.ClientPool(url, token, project_space(token) if arguments.project else space)
    if not find_spec("psycopg"):
        raise InvalidInput(
            "set TREEMEM_URL and TREEMEM_TOKEN, or for the embedded stack: pip install '.[server]'"
        )
    _check(space, "http://localhost")
    return local_stack.LocalClientPool(arguments.dir, space or project_space())


def _check(space: str | None, url: str) -> None:
    """Constructs a client, so that a bad URL or space fails now and not at each call."""
    AsyncMemory(clients.DEFAULT_SPACE if space is None else space, url, kafka="")


def _serve_http(arguments: Namespace) -> None:
    url = _required_variable("TREEMEM_URL")
    # Each caller is identified by its own token, so this shell's identity must not apply to anyone.
    for name in ("TOKEN", "TENANT", "AGENT", "RELEASE"):
        os.environ.pop(f"TREEMEM_{name}", None)
    _check(arguments.space, url)
    server = tools.create_server(clients.ClientPool(url, None, arguments.space))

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
