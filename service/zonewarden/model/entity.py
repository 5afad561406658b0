"""What every modelled object has."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from zonewarden.core.finding import Location, Resource
from zonewarden.manifests.node import Node, Value
from zonewarden.manifests.objects import Manifest
from zonewarden.policy.clusters import ClusterConfig
from zonewarden.render.units import Unit

T = TypeVar("T")
# What an entity can be looked up by, within its cluster.
Key = tuple[str, ...]


class Stated(NamedTuple, Generic[T]):
    """A value, and the place that states it."""

    value: T
    node: Node


def stated(value: T | None, node: Node) -> Stated[T] | None:
    return None if value is None else Stated(value, node)


def stated_text(node: Node) -> Stated[str] | None:
    return stated(node.text or None, node)


def stated_count(node: Node) -> Stated[int] | None:
    """A number above zero."""
    number = node.integer
    return Stated(number, node) if number and number > 0 else None


def stated_texts(node: Node) -> tuple[Stated[str], ...]:
    return tuple(filter(None, map(stated_text, node.elements)))


def with_value(node: Node, value: Value) -> Node:
    """Another value in the same place."""
    return Node(value, node.path, node.line, node.column, node.length, node.key_line, node.key_column)


def is_text_list(node: Node) -> bool:
    """Absent, or a list whose every item is known."""
    return not node or (type(node.value) is list and all(item.text for item in node.elements))


class Topic(StrEnum):
    """What a placeholder or an unreadable file can hide."""

    ZONES = "zones"
    HARDWARE = "hardware"
    LABELS = "labels"
    CLASS = "class"
    REPLICAS = "replicas"
    REQUESTS = "requests"
    RESERVATIONS = "reservations"
    VOLUMES = "volumes"
    SPREAD = "spread"


Topics = frozenset[Topic]
NO_TOPICS: Topics = frozenset()
ALL_TOPICS: Topics = frozenset(Topic)


def topics(**hidden: object) -> Topics:
    return frozenset(Topic[name.upper()] for name, is_hidden in hidden.items() if is_hidden)


class Home(NamedTuple):
    """An object as deployed to one cluster."""

    manifest: Manifest
    unit: Unit
    cluster: ClusterConfig | None


class Entity:
    unknown: Topics = NO_TOPICS
    # Tells the entities of one object apart.
    part = ""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.resource: Resource = home.manifest.resource
        self.root = home.manifest.root
        self.cluster_name = home.cluster.name if home.cluster else None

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
    def order(self) -> tuple[str, str, int, int, str]:
        return self.home.unit.name, self.root.path, self.root.line, self.root.column, self.part

    def label(self, message: str = "") -> Location:
        return self.name_node.label(message)

    def index_keys(self) -> Iterable[Key]:
        return ()

    def shared_keys(self) -> Iterable[Key]:
        """What it can be looked up by from any cluster."""
        return ()

    def named_zones(self) -> Iterable[Stated[str]]:
        return ()

    def class_nodes(self) -> Iterable[Node]:
        """Where it names compute classes."""
        return ()


class Unread(Entity):
    """Stands for whatever a broken document, or a unit that could not be rendered, may hold."""

    def index_keys(self) -> Iterable[Key]:
        return [("unread",), ("broken", self.resource.kind, self.resource.name)]

    def may_be(self, kinds: Iterable[str], name: str | None = None) -> bool:
        kind_fits = not self.resource.kind or self.resource.kind in kinds
        return kind_fits and (not name or self.resource.name in ("", name))
