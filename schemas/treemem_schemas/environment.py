"""Reads the fields of a settings dataclass from environment variables, with pydantic-settings.

Settings are plain frozen dataclasses, so that constructing one by hand reads no environment. A field's
`Annotated` type says how its variable is parsed, and may name the variable with `Field(alias=...)`.
"""

from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any

from pydantic import BeforeValidator, ValidationError, create_model
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

from treemem_schemas.errors import InvalidInput

# No variable holds JSON, so none is decoded. Defaults are already parsed, so they skip the validators.
_OPTIONS = SettingsConfigDict(
    case_sensitive=True, env_ignore_empty=True, enable_decoding=False, validate_default=False
)


def read_variables(settings_class: type, prefix: str) -> dict[str, Any]:
    """Returns the parsed value of each field whose variable, `<prefix><FIELD>`, is set and not empty.

    A field has no variable if it has no default, or if it is a nested group of settings.

    Raises:
        InvalidInput: A value is invalid. The message names the variable and the cause.
    """
    try:
        parsed = _settings_model(settings_class, prefix)()
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        raise InvalidInput(f"{problem['loc'][0]} {problem['msg'].removeprefix('Value error, ')}") from None
    return {name.lower(): getattr(parsed, name) for name in parsed.model_fields_set}


def whole_number(minimum: int = 1, maximum: int = 2**31 - 1) -> BeforeValidator:
    """Returns a validator that accepts only plain digits within these bounds. Blank counts as unset."""

    def parse(text: str) -> int:
        if not (text := text.strip()):
            raise PydanticUseDefault
        if not (text.isdecimal() and minimum <= int(text) <= maximum):
            raise ValueError(f"must be a whole number from {minimum} to {maximum}, not {text!r}")
        return int(text)

    return BeforeValidator(parse)


@cache  # Building a model takes milliseconds, and there is one entry for each group of settings.
def _settings_model(settings_class: type, prefix: str) -> type[BaseSettings]:
    """Builds the pydantic-settings model that has the same fields as a settings dataclass.

    Their names are in upper case, so that none collides with one of pydantic's, as `schema` would.
    """
    definitions: dict[str, Any] = {
        field.name.upper(): (field.type, field.default)
        for field in fields(settings_class)
        if field.default is not MISSING and not is_dataclass(field.default)
    }
    config = dict(_OPTIONS, alias_generator=lambda name: prefix + name)
    return create_model("Variables", __base__=BaseSettings, __cls_kwargs__=config, **definitions)
