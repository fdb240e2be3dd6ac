"""Builds the FastAPI application, and serves it with uvicorn."""

import asyncio
import logging
import resource
import signal
import socket
import ssl
import sys
import threading
import warnings
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from treemem_core.runtime import Runtime
from treemem_schemas.errors import InvalidInput, TreememError
from treemem_services.api.auth import AuthMiddleware
from treemem_services.api.connections import DeadlineProtocol
from treemem_services.api.context import Services, v1_router
from treemem_services.api.openapi import inline_request_schemas
from treemem_services.api.problems import add_error_handlers
from treemem_services.api.routes import discover_routers
from treemem_services.api.routes.probes import add_probes
from treemem_services.api.routes.writes import add_writes
from treemem_services.inspector.page import add_inspector_page
from treemem_services.revocations import Revocations
from treemem_services.tokens import Tokens

_READ_THREADS = 16
_WRITE_THREADS = 8
_OPEN_FILES = 65_536 if sys.platform == "linux" else 10_240
log = logging.getLogger(__name__)


def create_app(runtime: Runtime) -> FastAPI:
    """Returns the API as an ASGI application. Its background threads start and stop with its lifespan."""
    runtime.settings.require("kafka", "database_url")
    # FastAPI causes this warning and mutes it, but not for models that are built on first use.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    tokens = Tokens(runtime.settings)
    revocations = Revocations(runtime.reader, runtime.topics)
    services = Services(runtime, revocations)
    write_pool = ThreadPoolExecutor(_WRITE_THREADS, "write")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_READ_THREADS, "read"))
        stop = threading.Event()
        threading.Thread(target=services.recall.maintain, args=[stop], name="recall", daemon=True).start()
        threading.Thread(target=runtime.policies.follow, args=[stop], name="policies", daemon=True).start()
        threading.Thread(target=revocations.follow, args=[stop], name="revocations", daemon=True).start()
        threading.Thread(target=runtime.follow_placement, args=[stop], name="placement", daemon=True).start()
        await asyncio.to_thread(revocations.first_attempt_done.wait)
        with suppress(TreememError):  # Later requests find the placement without waiting for the log.
            await asyncio.to_thread(runtime.placement)
        yield
        stop.set()
        services.close()
        write_pool.shutdown()

    app = FastAPI(
        title="treemem",
        summary="Memory for AI agents that can always be rebuilt",
        version=version("treemem"),
        lifespan=lifespan,
        telemetry={"tracing": False, "logs": False},  # FastAPI's own would quote exceptions' messages
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    write_router = v1_router()
    add_writes(write_router, services, write_pool)
    for router in (write_router, *discover_routers()):
        app.include_router(router)
    add_inspector_page(app)
    add_probes(app, runtime, services.quotas)
    add_error_handlers(app)
    inline_request_schemas(app)
    app.add_middleware(AuthMiddleware, tokens=tokens, revocations=revocations, limits=runtime.settings.limits)
    return app


def serve(
    runtime: Runtime, host: str, port: int, tls_cert: str | None = None, tls_key: str | None = None
) -> None:
    """Serves the API until the process gets SIGINT or SIGTERM. Port 0 picks a free port, which is logged.

    With `tls_cert`, the file of a certificate chain, it serves HTTPS.
    """
    _check_certificate(tls_cert, tls_key)
    _raise_open_files_limit()
    app = create_app(runtime)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InvalidInput(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    scheme = "https" if tls_cert else "http"
    log.info("api ready", extra={"url": f"{scheme}://{host}:{listener.getsockname()[1]}"})
    config = uvicorn.Config(
        app,
        http=DeadlineProtocol,
        ssl_certfile=tls_cert,
        ssl_keyfile=tls_key,
        log_config=None,
        proxy_headers=False,
        server_header=False,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    # Uvicorn finishes its open requests, then raises the signal again. The default handler would end the
    # process before the caller had closed the runtime.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    uvicorn.Server(config).run([listener])


def _check_certificate(cert_file: str | None, key_file: str | None) -> None:
    """Raises `InvalidInput` unless the files hold a certificate and its key, or neither is given."""
    if not cert_file:
        if key_file:
            raise InvalidInput("--tls-key needs --tls-cert")
        return
    try:
        # With an empty password, an encrypted key fails instead of prompting.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        raise InvalidInput(
            f"--tls-cert and --tls-key must be a PEM certificate and its unencrypted key: {error.strerror}"
        ) from None


def _raise_open_files_limit() -> None:
    """Lets the process hold the connections of thousands of watchers. The usual limit is 1,024 files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
