"""Checks that the declaration of an event type is complete."""

import json

from treemem_core.tree.fold import HANDLERS
from treemem_schemas.data import ContentByNode, Data
from treemem_schemas.publish import json_schema

_STRING_BOUNDS = {"maxLength", "pattern", "enum", "const", "format"}


def structure(schema, definitions=None):
    """Returns a JSON Schema without its titles and descriptions, and with its references filled in."""
    if isinstance(schema, list):
        return [structure(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    definitions = schema.get("$defs", definitions)
    result = structure(definitions[schema["$ref"].split("/")[-1]], definitions) if "$ref" in schema else {}
    for keyword, value in schema.items():
        if keyword == "properties":
            result[keyword] = {name: structure(field, definitions) for name, field in value.items()}
        elif keyword not in ("title", "description", "$defs", "$ref"):
            result[keyword] = structure(value, definitions)
    return result


def missing_parts(kind, schema_folder):
    """Returns a sentence for each part that an event type lacks."""
    schema = structure(json_schema(kind))
    file = schema_folder / f"{kind.TYPE}.json"
    fields = dict(schema["properties"]["data"]["properties"])
    content_schema, content = fields.pop("content", None), kind.content_model()
    problems = [
        f"`{name}` takes free text outside `content`, where it is neither masked nor erased"
        for name, field in fields.items()
        if _takes_free_text(name, field)
    ]
    if kind not in HANDLERS:
        problems.append("it has no handler")
    if not file.exists() or structure(json.loads(file.read_bytes())) != schema:
        problems.append("its schema is not published; run `make schemas`")
    if kind.SPEC.screened and "instructs" not in fields:
        problems.append("it is screened, but has no `instructs` field")
    if kind.SPEC.route and kind.SPEC.scope == "internal":
        problems.append("it has a route that no token may use")
    if content:
        if {"type": "null"} not in content_schema.get("anyOf", ()):
            problems.append("its content cannot be None, so erasure cannot blank it")
        if not issubclass(content, ContentByNode) and kind.subject is Data.subject:
            problems.append("it has no subject, so erasing a node never reaches its content")
        if kind.SPEC.masked and "$defs" in content.model_json_schema():
            problems.append("its content nests a model, which masking does not enter")
    return problems


def _takes_free_text(name, schema):
    if schema.get("type") == "string":
        return name != "path" and not schema.keys() & _STRING_BOUNDS
    if not schema.keys() & {"type", "anyOf"} or schema.get("additionalProperties") is True:
        return True  # any JSON at all
    parts = [*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]
    named_parts = [*((name, part) for part in parts if part), *schema.get("properties", {}).items()]
    return any(_takes_free_text(*named) for named in named_parts)
