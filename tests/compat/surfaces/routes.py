"""The HTTP routes, as the API's OpenAPI document describes them."""

from compat.comparing import lost
from compat.surfaces.json_schema import SchemaComparison


def breaks(old, new):
    """Lists what would break a caller of the `old` document's routes, on a server with the `new` one."""
    requests, replies = SchemaComparison(old, new, True), SchemaComparison(old, new, False)
    found = []
    for path, operations in old["paths"].items():
        for method, before in operations.items():
            where = f"{method.upper()} {path}"
            if not (after := new["paths"].get(path, {}).get(method)):
                found.append(f"{where} is gone")
                continue
            found += lost(before.get("security"), after.get("security"), f"{where} security")
            found += requests.breaks(_request(before), _request(after), f"{where} request")
            found += replies.breaks(_replies(before), _replies(after), f"{where} reply")
    return found


def _request(operation):
    """Describes a whole request as one object, whose fields are its parameters and its body."""
    parameters = {f"{one['in']} {one['name']}": one for one in operation.get("parameters", ())}
    fields = {name: one["schema"] for name, one in parameters.items()}
    required = [name for name, one in parameters.items() if one.get("required")]
    if body := operation.get("requestBody"):
        fields["body"] = _by_media_type(body)
        if body.get("required"):
            required.append("body")
    return {"properties": fields, "required": required}


def _replies(operation):
    return {"properties": {status: _by_media_type(one) for status, one in operation["responses"].items()}}


def _by_media_type(message):
    return {"properties": {name: one.get("schema", {}) for name, one in message.get("content", {}).items()}}
