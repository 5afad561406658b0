"""What every modelled object has."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Generic, NamedTuple, TypeVar

from zonewarden.core.finding import Location, Resource
from zonewarden.core.foreign import MOUNTS
from zonewarden.core.text import printable
from zonewarden.model import keys
from zonewarden.parse.manifest import Manifest
from zonewarden.parse.node import Node
from zonewarden.parse.placeholders import is_placeholder
from zonewarden.parse.yaml.pruning import CONTAINER_DETAILS
from zonewarden.render.units import Unit, UnitKind

T = TypeVar("T")
# No rule's verdict rests on a value under one of these fields.
_IRRELEVANT_FIELDS = frozenset(
    {"annotations", "data", "description", "image", "imagePullSecrets", "serviceAccountName", "status", "stringData"}
    | set(CONTAINER_DETAILS)
)


class Located(NamedTuple, Generic[T]):
    """A value, and the place that states it."""

    value: T
    node: Node


def located(value: T | None, node: Node) -> Located[T] | None:
    return None if value is None else Located(value, node)


def located_str(node: Node) -> Located[str] | None:
    return located(node.as_str or None, node)


def located_count(node: Node) -> Located[int] | None:
    """Returns the node's number if it is above zero."""
    number = node.as_int
    return Located(number, node) if number and number > 0 else None


def located_strs(node: Node) -> tuple[Located[str], ...]:
    return tuple(filter(None, map(located_str, node.elements)))


def printable_value(found: Located[str] | None) -> str | None:
    return printable(found.value) if found else None


def is_text_list(node: Node) -> bool:
    """Tells whether the node is absent, or a list whose every item is known."""
    return not node or (type(node.value) is list and all(item.as_str for item in node.elements))


class Aspect(StrEnum):
    """A side of an object that a placeholder can hide. A rule asks about it so as to raise no false alarm."""

    ZONES = "zones"
    HARDWARE = "hardware"
    LABELS = "labels"
    CLASS = "class"
    REPLICAS = "replicas"
    REQUESTS = "requests"
    RESERVATIONS = "reservations"
    VOLUMES = "volumes"
    SPREAD = "spread"


Aspects = frozenset[Aspect]
NO_ASPECTS: Aspects = frozenset()
ALL_ASPECTS: Aspects = frozenset(Aspect)


def aspects(**hidden: object) -> Aspects:
    return frozenset(Aspect[name.upper()] for name, is_hidden in hidden.items() if is_hidden)


class DeployedObject(NamedTuple):
    """An object as deployed to one cluster."""

    manifest: Manifest
    unit: Unit
    # This is the cluster's id, or None where nothing binds the object to one.
    cluster: str | None


class Entity:
    unknown: Aspects = NO_ASPECTS
    # The part tells the entities of one object apart.
    part = ""
    # `key_parts` in index.py keeps its answer here.
    known_key_parts: tuple[tuple[str, ...], ...] | None = None

    def __init__(self, deployed: DeployedObject) -> None:
        self.deployed = deployed
        self.resource: Resource = deployed.manifest.resource
        self.root = deployed.manifest.root
        self.is_fragment = deployed.manifest.is_fragment
        self.cluster_name = deployed.cluster
        self._unknown_fields: tuple[str, ...] | None = None

    def __str__(self) -> str:
        return f"{self.resource} ({self.part})" if self.part else str(self.resource)

    @property
    def namespace(self) -> str:
        return self.resource.namespace or "default"

    @property
    def name_node(self) -> Node:
        metadata = self.root["metadata"]
        return metadata["name"] or metadata["generateName"] or self.root["kind"] or self.root

    @property
    def is_imported(self) -> bool:
        """Another repository defines it, and checks it."""
        return self.deployed.unit.path.startswith(MOUNTS)

    @property
    def order(self) -> tuple[str, str, int, int, str]:
        return self.deployed.unit.name, self.root.path, self.root.line, self.root.column, self.part

    @property
    def unknown_fields(self) -> tuple[str, ...]:
        """Names each field that holds a placeholder, in a way that outlives moves, renames and reordering."""
        if self._unknown_fields is None:
            unit, found = self.deployed.unit, list[str]()
            _find_placeholders(self.root, "", found)
            if unit.incomplete and unit.kind is not UnitKind.FILE:
                found.append(" may lack a patch")
            if self.is_fragment:
                found.append(" is partial")
            self._unknown_fields = tuple(f"{self.resource.kind}{field}" for field in found)
        return self._unknown_fields

    def label(self, message: str = "") -> Location:
        return self.name_node.label(message)

    def index_keys(self) -> Iterable[keys.Key[Any]]:
        """Lists the keys that find it within its cluster."""
        return ()

    def shared_keys(self) -> Iterable[keys.Key[Any]]:
        """Lists the keys that find it from any cluster."""
        return ()

    def named_zones(self) -> Iterable[Located[str]]:
        return ()

    def class_nodes(self) -> Iterable[Node]:
        """Lists the places where it names a compute class."""
        return ()


def _find_placeholders(node: Node, path: str, found: list[str]) -> None:
    value = node.value
    if type(value) is dict:
        for key, child in value.items():
            inner = child.value
            if key in _IRRELEVANT_FIELDS:
                continue
            if is_placeholder(key):
                found.append(f"{path}.{key}")
            elif is_placeholder(inner) if type(inner) is str else type(inner) is dict or type(inner) is list:
                _find_placeholders(child, f"{path}.{key}", found)
    elif type(value) is list:
        for child in value:
            _find_placeholders(child, path, found)
    elif node.is_placeholder:
        found.append(f"{path}={value}")
