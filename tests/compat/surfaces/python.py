"""The Python surface: the names that `treemem` and its integrations export, with their signatures.

A name is described under the public module that exports it, so the private module that defines it may change.
"""

import inspect
import pkgutil
from importlib import import_module
from typing import get_args, is_typeddict

from pydantic import BaseModel

import treemem
from compat.comparing import lost
from compat.surfaces.json_schema import SchemaComparison

_PROTOCOL_METHODS = ("__enter__", "__exit__", "__aenter__", "__aexit__", "__bool__")
_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def describe():
    """Describes every public module of the installed `treemem`, and each name in its `__all__`."""
    names = [found.name for found in pkgutil.walk_packages(treemem.__path__, "treemem.")]
    described = {}
    for module in map(import_module, ["treemem", *(name for name in names if "._" not in name)]):
        described[module.__name__] = {"kind": "module"}
        for name in getattr(module, "__all__", ()):
            described[f"{module.__name__}.{name}"] = describe_object(getattr(module, name))
    return described


def describe_object(value):
    if inspect.isclass(value):
        return _describe_class(value)
    if inspect.isroutine(value):
        kind = "coroutine function" if inspect.iscoroutinefunction(value) else "function"
        return {"kind": kind, "parameters": _parameters(value)}
    return {"kind": "attribute"}


def breaks(old, new, where=""):
    """Lists what would break a program written for `old`. Both arguments map names to descriptions."""
    found = []
    for name, before in old.items():
        here = f"{where}{name}"
        if not (after := new.get(name)):
            found.append(f"{here} is gone")
            continue
        found += lost({key: before[key] for key in ("kind", "bases", "code") if key in before}, after, here)
        if "parameters" in before:
            found += _parameter_breaks(before["parameters"], after.get("parameters", {}), here)
        if fields := before.get("fields"):
            today = after.get("fields", {})
            found += SchemaComparison(fields, today, is_request=False).breaks(fields, today, here)
        found += breaks(before.get("members", {}), after.get("members", {}), f"{here}.")
    return found


def _describe_class(cls):
    own = [base for base in cls.__mro__ if base.__module__ == cls.__module__ or _is_treemems(base)]
    public_bases = [
        base.__name__
        for base in cls.__mro__[1:]
        if base.__name__ in treemem.__all__ or (base not in own and not base.__name__.startswith("_"))
    ]
    described = {"kind": "class", "bases": dict.fromkeys(public_bases, True)}
    names = {name for base in own for name in vars(base)}
    if issubclass(cls, BaseModel):
        described["fields"] = cls.model_json_schema(mode="serialization")
        names -= set(dir(BaseModel))
    else:
        names |= {name for base in own for name in inspect.get_annotations(base)}
        if issubclass(cls, Exception):
            described["code"] = cls.code
        elif cls.__name__ not in ("Receipt", "AsyncReceipt", "Claim", "AsyncClaim", "Position"):
            # Only the client makes receipts and claims, and a position has the constructor of `str`.
            described["parameters"] = _parameters(cls)
    public = sorted(name for name in names if not name.startswith("_") or name in _PROTOCOL_METHODS)
    return described | {"members": {name: describe_object(getattr(cls, name, None)) for name in public}}


def _is_treemems(cls):
    return cls.__module__.startswith("treemem")


def _parameters(function):
    """Says of each parameter whether it can be given by name, at which position, and what its default is."""
    described = {}
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for index, one in enumerate(parameters):
        if one.kind is one.VAR_KEYWORD and (names := _keyword_names(one)):
            described |= {name: {"required": False, "by_name": True} for name in names}
        elif one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            described["*" if one.kind is one.VAR_POSITIONAL else "**"] = {"required": False}
        else:
            facts = described[one.name] = {"required": one.default is one.empty}
            if one.kind is not one.POSITIONAL_ONLY:
                facts["by_name"] = True
            if one.kind.name in _BY_POSITION:
                facts["position"] = index
            if one.default is not one.empty:
                facts["default"] = repr(one.default)
    return described


def _keyword_names(parameter):
    """Returns the names that `**options: Unpack[SomeTypedDict]` stands for, if it is annotated so."""
    unpacked = get_args(parameter.annotation)
    return list(unpacked[0].__annotations__) if unpacked and is_typeddict(unpacked[0]) else []


def _parameter_breaks(old, new, where):
    promised = {name: {key: one[key] for key in one.keys() - {"required"}} for name, one in old.items()}
    required = [
        name for name, one in new.items() if one["required"] and not old.get(name, {}).get("required")
    ]
    return lost(promised, new, where) + [f"{where}/{name} is now required" for name in required]
