"""One OpenTelemetry trace follows a write from the client to the fold and extraction."""

import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.deployment import cloud_event, logged
from support.local import run
from support.stand_ins import http_server
from support.waiting import until

AGENT = """
import os
from opentelemetry import trace
from treemem import Memory
from treemem_core import trace_export

trace_export.configure("agent")
for space, kafka in (("alice", ""), ("bob", os.environ["TREEMEM_KAFKA"])):
    with trace.get_tracer("agent").start_as_current_span("turn") as span:
        Memory(space, kafka=kafka).observe("I live in Zanzibar")
    print(f"{span.get_span_context().trace_id:032x}")
"""


@pytest.fixture
def collector():
    bodies = []

    def keep(_headers, body):
        bodies.append(body)
        return 200, ""

    with http_server(keep) as url:
        yield url, bodies


def span_names(bodies, trace_id):
    requests = [ExportTraceServiceRequest.FromString(body) for body in bodies]
    scopes = [scope for request in requests for one in request.resource_spans for scope in one.scope_spans]
    return sorted(span.name for scope in scopes for span in scope.spans if span.trace_id.hex() == trace_id)


@pytest.mark.kafka
def test_a_trace_follows_a_write_by_either_route_and_holds_no_content(deploy, collector):
    url, bodies = collector
    deployment = deploy(extract_turns=1)
    deployment.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_SCHEDULE_DELAY": "100"}
    api = deployment.spawn("api", "--port", "0")
    deployment.spawn("worker", "--queues", "fold,extract", "--port", "0")
    deployment.spawn("dispatcher", "--port", "0")
    client = {"TREEMEM_URL": logged(api, "api ready")["url"], "TREEMEM_TOKEN": deployment.token}

    through_api, direct = run([sys.executable, "-c", AGENT], deployment.env | client).stdout.split()

    # The second fold is that of the fact which extraction found.
    expected = ["treemem.extract", "treemem.fold", "treemem.fold", "treemem.write", "turn"]
    until(lambda: span_names(bodies, direct) == expected)
    until(lambda: span_names(bodies, through_api) == ["treemem.api", *expected])
    assert not any(word in body for body in bodies for word in (b"Zanzibar", b"alice"))


def test_a_malformed_traceparent_is_ignored_and_an_export_holds_none(deployment, post):
    valid = f"00-{'a' * 32}-{'b' * 16}-01"
    events = [cloud_event("alice", content={"text": "Tea"}) | {"traceparent": one} for one in (7, "x", valid)]
    deployment.produce(*events)
    deployment.fold()

    assert deployment.sql("SELECT traceparent FROM extract_queue ORDER BY position") == [
        (None,),
        (None,),
        (valid,),
    ]
    assert "traceparent" not in post("export", format="history").raise_for_status().text
