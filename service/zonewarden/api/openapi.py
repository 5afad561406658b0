"""Describes the queries' parameters and records in OpenAPI's terms."""

from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import Field, create_model

from zonewarden.core.finding import Finding, Json, Location, Severity
from zonewarden.core.records import Layout
from zonewarden.history.queries.filters import parameters_of
from zonewarden.history.queries.records import Item, Page, RepoService, TipCoverage, ViolationPage, layouts
from zonewarden.placement.outage import LostService
from zonewarden.placement.records import PlacementRecord

# Schema names are public, so they stay as they are when a class is renamed.
_SCHEMA_NAMES = {
    ViolationPage: "Page_Violation_",
    Location: "Related",
    PlacementRecord: "Workload",
    RepoService: "LostService",
    TipCoverage: "Coverage",
}
# The JSON of these records also holds a property.
_PROPERTIES: dict[type, Json] = {PlacementRecord: {"failure_domains": int | None}, LostService: {"zones": list[str]}}
# A finding has further fields, which are only stored.
_SERVED_OF_A_FINDING = Finding("", Severity.INFO, "", "", Location("", 1), (), None, None, "", "", "").to_json().keys()


def documented_parameters(query: Callable[..., Any], path: str) -> list[Json]:
    return [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in path else "query",
            "required": default is ...,
            "description": parameter.help,
            "schema": {**parameter.schema, **({} if default in (None, ...) else {"default": default})},
        }
        for name, (parameter, default) in parameters_of(query).items()
    ]


@cache
def model_of(hint: Any) -> Any:
    """Returns the type that describes `public_json` of a value of this type. A record becomes a pydantic model."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        return Annotated[model_of(arguments[0]), Field(description=" ".join(notes) or None)]
    if origin in (Union, UnionType):
        return reduce(or_, map(model_of, arguments))
    if origin in (list, tuple, frozenset):
        return list.__class_getitem__(model_of(arguments[0]))
    if origin in (dict, Mapping):
        return dict.__class_getitem__((str, model_of(arguments[1])))
    if origin is Page:
        return create_model(f"Page_{model_of(arguments[0]).__name__}_", **_fields(Page, arguments[0]))
    if isinstance(hint, type) and issubclass(hint, Enum):
        return Literal.__getitem__(tuple(member.value for member in hint))
    if hasattr(hint, "_fields"):
        return create_model(_SCHEMA_NAMES.get(hint, hint.__name__.removesuffix("Record")), **_fields(hint))
    return hint


def _fields(record: type, item: Any = None) -> Json:
    fields: Json = {}
    for name, hint in (get_type_hints(record, include_extras=True) | _PROPERTIES.get(record, {})).items():
        layout = layouts(record).get(name)
        if layout is Layout.INLINE:
            fields = _fields(get_args(hint)[0]) | fields
        elif (record, name) == (Finding, "primary"):
            fields |= {"label" if part == "message" else part: field for part, field in _fields(Location).items()}
        elif record is not Finding or name in _SERVED_OF_A_FINDING:
            fields[name] = model_of(hint[item] if get_args(hint) == (Item,) else hint), None if layout else ...
    return fields
