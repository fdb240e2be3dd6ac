"""Sends a role's spans to an OpenTelemetry collector, if the standard variables name one."""

import logging
import os

_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
log = logging.getLogger(__name__)


def configure(role: str) -> None:
    """Exports this process's spans by OTLP over HTTP. The other `OTEL_*` variables apply as usual."""
    if not any(map(os.environ.get, _ENDPOINT_VARIABLES)):
        return
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ModuleNotFoundError:
        # A platform may set those variables for every program, so this is no reason to refuse to start.
        log.warning("no traces are exported; install treemem with its extra: '.[otel]'")
        return
    os.environ.setdefault("OTEL_SERVICE_NAME", f"treemem-{role}")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
