"""Serves the API's `/metrics`, `/healthz` and `/readyz`. They need no token, and name no tenant or space."""

from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.core import Metric

from treemem_core import metrics, status
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_core.store.backoffs import EMBED
from treemem_schemas.errors import Unavailable
from treemem_schemas.fields import Outcome, Status, Verdict
from treemem_services.quotas.enforcer import QuotaEnforcer


def add_probes(app: FastAPI, runtime: Runtime, quotas: QuotaEnforcer) -> None:
    """Adds the three routes to the application."""
    for result in ("ok", "failed_check", "error"):
        metrics.RECOVERIES.labels(result)

    @app.get("/metrics", response_class=Response)
    def scrape() -> Response:
        """Returns Prometheus metrics. Those whose server does not answer are left out."""
        silent = status.unreachable(runtime, runtime.settings.server_names)
        state = status.gather(runtime, silent)
        derived = list(_derived_metrics(state, runtime.settings))
        if state.totals and state.end_offsets:
            with suppress(Unavailable):
                derived.append(metrics.OVER_QUOTA.family(quotas.tenants_over_quota()))
        return Response(metrics.exposition(derived), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    async def healthz(response: Response) -> dict[str, bool]:
        """Answers 200 while the process is alive, and 503 if a job that runs in it has stalled."""
        if stalled := runtime.liveness.stalled():
            response.status_code = 503
        return {"ok": not stalled}

    @app.get("/readyz")
    def readyz() -> JSONResponse:
        """Answers 200 while Kafka or Postgres does: writes need only Kafka, and most reads only Postgres."""
        servers = [name for name in runtime.settings.server_names if name != "valkey"]
        down = sorted(status.problems(runtime, servers))
        is_ready = len(down) < len(servers)
        return JSONResponse({"ok": is_ready, "down": down}, 200 if is_ready else 503)


def _derived_metrics(state: status.Status, settings: Settings) -> Iterator[Metric]:
    """Yields the metrics that are read from the servers at each scrape."""
    yield metrics.SERVER_UP.family(
        {server: int(server not in state.problems) for server in settings.server_names}
    )
    yield metrics.APPENDS.family({str(partition): end for partition, end in enumerate(state.end_offsets)})
    yield metrics.LAG_EVENTS.family({str(partition): lag for partition, lag in state.lag_events.items()})
    yield metrics.LAG_SECONDS.family({str(partition): lag for partition, lag in state.lag_seconds.items()})
    yield metrics.QUEUE_MESSAGES.family(state.queue_lengths)
    if not (totals := state.totals):
        return
    fold = {"fold": sum(state.lag_events.values())} if state.lag_events else {}
    embed = {"embed": totals.embed_backlog} if settings.embedder else {}
    projected = {name: backlog.nodes for name, backlog in totals.projections.items()}
    yield metrics.BACKLOG.family(fold | projected | embed | {"extract": totals.extract_backlog})
    yield metrics.PROJECTION_LAG.family({name: one.lag_seconds for name, one in totals.projections.items()})
    yield metrics.SET_ASIDE.family({job: totals.set_aside.get(job, 0) for job in status.GUARDED_JOBS})
    yield metrics.BACKOFFS.family(sum(backoff.job != EMBED for backoff in totals.backoffs))
    yield metrics.EMBED_BACKOFFS.family(sum(backoff.job == EMBED for backoff in totals.backoffs))
    yield metrics.STOPPED.family(sum(checkpoint.stopped is not None for checkpoint in state.checkpoints))
    archived = zip(state.checkpoints, totals.archives, strict=True)
    yield metrics.UNARCHIVED.family(sum(max(0, c.next_offset - a.archived_to) for c, a in archived))
    yield metrics.ARCHIVE_PROBLEMS.family(sum(state.problem is not None for state in totals.archives))
    yield metrics.ERASURES.family(totals.pending_erasures)
    yield metrics.ERASURE_SECONDS.family(totals.erasure_seconds)
    kinds = [flag.kind for _, flag in totals.flags]
    yield metrics.FLAGS.family({kind: kinds.count(kind) for kind in ("burst", "dominant")})
    yield metrics.PARKED.family(totals.parked_spaces)
    yield metrics.DEAD_LETTERS.family(totals.dead_letters)
    yield metrics.SPACES.family(totals.spaces)
    yield metrics.DATABASE_BYTES.family(totals.database_bytes)
    for metric, prefix, labels in (
        (metrics.EVENTS, "outcome", Outcome),
        (metrics.NODES, "status", Status),
        (metrics.FEEDBACK, "verdict", Verdict),
    ):
        yield metric.family({label: totals.counts.get(f"{prefix}:{label}", 0) for label in get_args(labels)})
