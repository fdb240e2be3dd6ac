import pytest
import schemathesis
from hypothesis import Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from treemem_core.projections.verify import verify

pytestmark = pytest.mark.extras
EXAMPLES = 20


def test_no_request_that_schemathesis_makes_up_gives_a_500_or_stops_the_fold(deployment):
    memory = deployment.keep_folding(extracting=True).memory()
    node = memory.remember("Budget is at most 5000", task="t", key="k")
    schema = schemathesis.openapi.from_url(f"{deployment.url}/openapi.json")
    headers, faults, statuses = {"Authorization": f"Bearer {deployment.token}"}, {}, []

    def attempt(case):
        if isinstance(body := case.body, dict):
            # Made-up names would meet nothing, and made-up positions would be waited for.
            real = {"space": "alice", "task": "t", "id": node.id} if len(statuses) % 3 else {}
            body.update({name: value for name, value in real.items() if isinstance(body.get(name), str)})
            body.update({"timeout": 0.05} if "after" in body or case.path == "/v1/outcome" else {})
        answer = case.call(headers=headers, timeout=120)
        statuses.append(answer.status_code)
        if answer.status_code >= 500 and b"timed out" not in answer.content:
            faults[case.path] = case.body, answer.content
        case.validate_response(answer, checks=[content_type_conformance, response_schema_conformance])

    operations = [found.ok() for found in schema.get_all_operations()]
    # The reply of `watch` has no end.
    for operation in (one for one in operations if one.path.startswith("/v1/") and one.path != "/v1/watch"):
        for mode in GenerationMode:
            run = given(operation.as_strategy(generation_mode=mode))(attempt)
            settings(max_examples=EXAMPLES, phases=[Phase.generate])(run)()

    assert faults == {}
    assert statuses.count(200) > len(statuses) / 10 > 100
    assert [verdict for verdict in verify(deployment.runtime) if verdict.problem] == []
