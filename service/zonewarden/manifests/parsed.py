"""What parsing one document gives."""

from typing import NamedTuple

from zonewarden.core.finding import Location
from zonewarden.manifests.node import Node

# The keys and list indexes that lead to a value.
Trail = tuple[str | int, ...]


class Repeat(NamedTuple):
    """A key that one mapping has twice."""

    trail: Trail
    kept: Location
    lost: Location


class Parsed(NamedTuple):
    # None for a document without content.
    root: Node | None
    repeats: tuple[Repeat, ...] = ()
