"""Records OpenTelemetry spans, in a process that uses OpenTelemetry. No span carries content.

An event takes its trace along in the attribute `traceparent`, as CloudEvents' tracing extension defines it.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

TRACEPARENT = "traceparent"

Attributes = Mapping[str, str | int]


def is_enabled() -> bool:
    """Tells whether this process has loaded OpenTelemetry. One that has not is spared the import."""
    return "opentelemetry.trace" in sys.modules


def current_traceparent() -> str | None:
    """Returns the W3C `traceparent` of the current span, or None unless there is one and it is sampled."""
    if not is_enabled():
        return None
    from opentelemetry import trace

    context = trace.get_current_span().get_span_context()
    if not context.trace_flags.sampled:
        return None
    return f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"


@contextmanager
def span(
    name: str, attributes: Attributes, parent: str | None = None, start_ns: int | None = None
) -> Iterator[None]:
    """Makes the block the current span, under the `traceparent` in `parent` or else under the current span.

    Of an exception it records only the type, because a message may quote content.
    """
    if not is_enabled():
        yield
        return
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    context = TraceContextTextMapPropagator().extract({TRACEPARENT: parent}) if parent else None
    with trace.get_tracer("treemem").start_as_current_span(
        name,
        context,
        attributes=attributes,
        start_time=start_ns,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield
        except Exception as error:
            current.set_status(trace.StatusCode.ERROR)
            current.set_attribute("error.type", type(error).__name__)
            raise


def annotate(attributes: Attributes) -> None:
    """Adds attributes to the current span."""
    if is_enabled():
        from opentelemetry import trace

        trace.get_current_span().set_attributes(attributes)
