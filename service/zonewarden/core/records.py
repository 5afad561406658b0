"""Records to JSON and back. A record is a NamedTuple, and its field names are the keys that are stored and served."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from datetime import date
from enum import Enum, auto
from functools import cache
from typing import Any, TypeVar, cast

Record = TypeVar("Record")
_SCALARS = frozenset({type(None), str, int, bool, float})
_EMPTY = ()


class Layout(Enum):
    """Says in a field's annotation how the field is served."""

    # The field's own fields take its place, but for any that the record has before it.
    INLINE = auto()
    # The field may be missing, and is left out while it is None.
    OPTIONAL = auto()


def to_json(value: Any) -> Any:
    """Sets are sorted, so that equal records give equal text."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, tuple):
        # Most tuples are empty, and most items are scalars.
        items: Any = [item if type(item) in _SCALARS else [] if item is _EMPTY else to_json(item) for item in value]
        return dict(zip(value._fields, items, strict=True)) if hasattr(value, "_fields") else items
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date):
        return value.isoformat()
    return [to_json(item) for item in (sorted(value) if isinstance(value, set | frozenset) else value)]


def from_json(kind: type[Record], data: Any) -> Record:
    """A missing key takes the field's default, so a field that is added with one still reads older rows.

    An unknown key is refused.
    """
    record: Record = _validator(cast(Hashable, kind))(data)
    return record


def checksum(value: object) -> bytes:
    """Hashes the value's `repr`, so it must hold no set and no object that prints its address."""
    return hashlib.sha256(ascii(value).encode()).digest()


@cache
def _validator(kind: Any) -> Callable[[Any], Any]:
    from pydantic import TypeAdapter  # Too slow to import for a scan, which reads no stored record.

    return TypeAdapter(kind).validate_python
