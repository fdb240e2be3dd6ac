"""Finds the changes to a JSON Schema that would break a program written for the old one."""

from dataclasses import dataclass

from compat.comparing import lost

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


@dataclass
class SchemaComparison:
    """Compares schemas of two documents by their structure, so the names of definitions may change.

    A request may come to allow more values, but not fewer. A reply may gain fields, but no other new value,
    since a released client refuses a value that it does not know.
    """

    old_document: dict
    new_document: dict
    is_request: bool

    def breaks(self, old, new, where):
        found = []
        if "default" in old:
            found += lost({"default": old["default"]}, new, where)
        olds, news = _alternatives(old, self.old_document), _alternatives(new, self.new_document)
        # Each value that the sender may send has to fit one of the receiver's alternatives.
        if self.is_request:
            attempts = [[self._compare(one, other, where) for other in news] for one in olds]
        else:
            attempts = [[self._compare(one, other, where) for one in olds] for other in news]
        return found + [line for attempt in attempts for line in min(attempt, key=len)]

    def _compare(self, old, new, where):
        sent, accepted = (old, new) if self.is_request else (new, old)
        kinds = sent.get("type"), accepted.get("type")
        if kinds[1] not in (None, kinds[0]) and kinds != ("integer", "number"):
            return [f"{where} was of type {old.get('type')} and is of type {new.get('type')}"]
        found = self._compare_constraints(sent, accepted, where) + self._compare_fields(old, new, where)
        for part in ("items", "additionalProperties"):
            if isinstance(old.get(part), dict) and isinstance(new.get(part), dict):
                found += self.breaks(old[part], new[part], f"{where}/{part}")
        return found

    def _compare_constraints(self, sent, accepted, where):
        failed = [name for name in ("pattern", "format") if accepted.get(name) not in (None, sent.get(name))]
        for name in accepted.keys() & _LOWER_BOUNDS:
            if name not in sent or sent[name] < accepted[name]:
                failed.append(name)
        for name in accepted.keys() & _UPPER_BOUNDS:
            if name not in sent or sent[name] > accepted[name]:
                failed.append(name)
        found = [f"{where} has another {name}" for name in sorted(failed)]
        if (known := _values(accepted)) is not None:
            change = "no longer takes" if self.is_request else "may now be"
            values = _values(sent) or ["any other value"]
            found += [f"{where} {change} {value!r}" for value in values if value not in known]
        return found

    def _compare_fields(self, old, new, where):
        found, fields = [], new.get("properties", {})
        for name, schema in old.get("properties", {}).items():
            if name in fields:
                found += self.breaks(schema, fields[name], f"{where}/{name}")
            else:
                found.append(f"{where}/{name} is gone")
        before, after = set(old.get("required", ())), set(new.get("required", ()))
        if self.is_request:
            return found + [f"{where}/{name} is now required" for name in sorted(after - before)]
        return found + [f"{where}/{name} may now be missing" for name in sorted(before - after)]


def _alternatives(schema, document):
    """Returns the plain schemas that a schema stands for, with references followed and unions opened."""
    if "$ref" in schema:
        target = document
        for name in schema["$ref"].split("/")[1:]:
            target = target[name]
        return _alternatives(target, document)
    if union := schema.get("anyOf") or schema.get("oneOf"):
        return [plain for member in union for plain in _alternatives(member, document)]
    return [schema]


def _values(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum")
