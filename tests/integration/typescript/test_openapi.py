"""The OpenAPI document says what a generator of types needs to know."""

import re

import httpx
import pytest


@pytest.fixture(scope="module")
def document(stack):
    return httpx.get(f"{stack.env['TREEMEM_URL']}/openapi.json", timeout=120).json()


def request_schema(document, route):
    return document["paths"][f"/v1/{route}"]["post"]["requestBody"]["content"]["application/json"]["schema"]


def test_no_named_schema_has_an_optional_field_with_a_default(document):
    """Such a field is a reply's, and so always there, or else a generator would make callers send it."""
    ambiguous = [
        f"{name}.{field}"
        for name, schema in document["components"]["schemas"].items()
        for field, described in schema.get("properties", {}).items()
        if "default" in described and field not in schema.get("required", ())
    ]

    assert ambiguous == []
    assert request_schema(document, "recall")["required"] == ["space", "query"]
    assert request_schema(document, "recall")["properties"]["limit"]["default"] == 10


def test_every_field_of_a_reply_is_required(document):
    schemas = document["components"]["schemas"]
    replies = [operation["responses"] for path in document["paths"].values() for operation in path.values()]
    names, optional = re.findall(r"#/components/schemas/([\w-]+)", str(replies)), {}
    for name in names:  # The list grows by the schemas that each one refers to.
        names += set(re.findall(r"#/components/schemas/([\w-]+)", str(schemas[name]))) - set(names)
        optional[name] = schemas[name]["properties"].keys() - set(schemas[name].get("required", ()))

    assert {"Node", "Policy", "Step"} <= optional.keys()
    assert {name: fields for name, fields in optional.items() if fields} == {}


@pytest.mark.parametrize("field", ["after", "also", "tags", "type"])
def test_a_list_that_takes_a_lone_item_says_so(document, field):
    alternatives = request_schema(document, "recall")["properties"][field]["anyOf"]

    assert {"array", "string"} <= {alternative["type"] for alternative in alternatives}
