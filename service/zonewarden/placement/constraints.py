"""Constraints on zones, with the lines that state them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from zonewarden.model.entity import Located
from zonewarden.parse.node import Node


class ExclusionReason(IntEnum):
    """Why some nodes cannot take a Pod, in the order of checking: nodes with a later reason passed more checks."""

    CONTRADICTION = 1
    BUILTIN_CLASS = 2
    MACHINE = 3
    REGION = 4
    NO_NODES = 5
    LABEL = 6
    ZONES = 7
    SIZE = 8
    TAINT = 9
    RESERVATION = 10
    VOLUME = 11
    REGIONAL_DISK = 12
    # The class or pool is at fault by itself, and the finding is its own.
    FAULTY_SOURCE = 13
    # These two narrow the zones, but never leave none.
    DEFAULT_ZONES = 14
    AVAILABILITY = 15


# This maps each zone to the lines that name it.
Zones = dict[str, tuple[Node, ...]]


class ZoneConstraint(NamedTuple):
    cause: ExclusionReason
    # The text is a clause that reads on its own.
    text: str
    nodes: Sequence[Node]
    admits: Callable[[str], bool]
    # The zones that it offers, where it lists any.
    names: Mapping[str, tuple[Node, ...]] | None = None


def listed(zones: Iterable[Located[str]]) -> Zones:
    return merged((zone.value, (zone.node,) if zone.node else ()) for zone in zones)


def merged(zones: Iterable[tuple[str, Iterable[Node]]]) -> Zones:
    """Gathers the lines that name each zone, each line once."""
    found: dict[str, dict[Node, None]] = {}
    for zone, nodes in zones:
        found.setdefault(zone, {}).update(dict.fromkeys(nodes))
    return {zone: tuple(nodes) for zone, nodes in found.items()}


def lines_of(zones: Zones | None) -> list[Node]:
    return [node for nodes in (zones or {}).values() for node in nodes]


def only_in(cause: ExclusionReason, text: str, zones: Zones, nodes: Sequence[Node] = ()) -> ZoneConstraint:
    return ZoneConstraint(cause, text, [*lines_of(zones), *nodes], zones.__contains__, zones)


def narrow(start: Mapping[str, tuple[Node, ...]], constraints: Sequence[ZoneConstraint]) -> Zones | ZoneConstraint:
    """Returns what is left of `start`, or the constraint that left nothing."""
    zones = list(start)
    for constraint in constraints:
        zones = list(filter(constraint.admits, zones))
        if not zones:
            return constraint
    sources = [start, *(other.names for other in constraints if other.names and other.names is not start)]
    if len(sources) == 1:
        return {zone: start[zone] for zone in zones}
    return {zone: tuple(node for names in sources for node in names.get(zone, ())) for zone in zones}
