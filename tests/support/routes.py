"""A valid request for each route in the OpenAPI document."""

from support.deployment import cloud_event

_USUAL = {"position": "1.0.0", "to": "1.0.0", "verdict": "useful", "state": "failed", "lease": 1}
_BY_TYPE = {"array": [], "object": {}, "integer": 1, "number": 1, "boolean": False}


def bodies(api, known):
    """`known` gives values by field, and must have the `space`."""
    more = {
        "/v1/add_document": {"text": "x"},
        "/v1/attachment": {"sha256": "0" * 64},
        "/v1/mark": {"step": "1"},
        "/v1/get": {"id": known.get("id", "x")},
        "/v1/pace": {"spaces": [known["space"]]},
        "/v1/update": {"text": "x"},
        "/v1/revert": {"of_agent": "x"},
    }
    found = {"/v1/append": [cloud_event(known["space"], content={"text": "x"})]}
    for path, methods in api["paths"].items():
        if path.startswith("/v1/") and path not in found:
            assert methods.keys() == {"post"}
            model = methods["post"]["requestBody"]["content"]["application/json"]["schema"]
            required = {
                field: _value(field, model["properties"][field], known) for field in model.get("required", [])
            }
            found[path] = required | more.get(path, {})
    return found


def _value(field, schema, known):
    return (_USUAL | known).get(field) or schema.get("enum", [_BY_TYPE.get(schema.get("type"), "x")])[0]
