"""Builds the API and serves it."""

import asyncio
import logging
import signal
import socket
import sys
import threading
import warnings
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from fastapi import APIRouter, FastAPI

from treemem_core.runtime import Runtime
from treemem_schemas.api.common import Problem
from treemem_schemas.errors import InvalidInput
from treemem_services.access_recorder import AccessRecorder
from treemem_services.api.auth import AuthMiddleware
from treemem_services.api.problems import answer_errors
from treemem_services.api.routes.lifecycle import add_lifecycle
from treemem_services.api.routes.probes import add_probes
from treemem_services.api.routes.reads import add_reads
from treemem_services.api.routes.searches import add_searches
from treemem_services.api.routes.transfer import add_transfer
from treemem_services.api.routes.writes import add_writes
from treemem_services.api.shortcut import Shortcut
from treemem_services.inspector import add_inspector
from treemem_services.recall.service import RecallService
from treemem_services.revocations import Revocations
from treemem_services.tokens import Tokens

_READ_THREADS, _WRITE_THREADS = 16, 8
log = logging.getLogger(__name__)


def create_app(runtime: Runtime) -> FastAPI:
    runtime.settings.require("kafka", "database_url")
    # FastAPI causes this warning and mutes it, but not for models that are built on first use.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    tokens, revocations = Tokens(runtime.settings), Revocations(runtime)
    writers = ThreadPoolExecutor(_WRITE_THREADS, "write")
    touches, finder = AccessRecorder(runtime), RecallService(runtime)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_READ_THREADS, "read"))
        threading.Thread(target=finder.tend, name="finder", daemon=True).start()
        threading.Thread(target=revocations.tail, name="revocations", daemon=True).start()
        await asyncio.to_thread(revocations.tried.wait)
        yield
        revocations.close()
        touches.close()
        finder.close()
        writers.shutdown()

    app = FastAPI(
        title="treemem",
        summary="Memory for AI agents that can always be rebuilt",
        version=version("treemem"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    failure = {"model": Problem, "description": "The cause, in `message`"}
    router = APIRouter(prefix="/v1", responses={"4XX": failure, 503: failure})
    add_writes(router, runtime, writers)
    add_searches(router, runtime, finder, touches)
    add_reads(router, runtime, touches)
    add_lifecycle(router, runtime)
    add_transfer(router, runtime)
    add_inspector(app, router, runtime)
    app.include_router(router)
    add_probes(app, runtime)
    answer_errors(app)
    app.add_middleware(Shortcut, router=router)
    app.add_middleware(AuthMiddleware, tokens=tokens, revocations=revocations, limits=runtime.settings.limits)
    return app


def serve(runtime: Runtime, host: str, port: int) -> None:
    app = create_app(runtime)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InvalidInput(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info("api ready", extra={"url": f"http://{host}:{listener.getsockname()[1]}"})
    config = uvicorn.Config(
        app,
        log_config=None,
        proxy_headers=False,
        server_header=False,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    # Uvicorn drains, then raises the signal again, which would end the process before it has closed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    uvicorn.Server(config).run([listener])
