"""Defines the node, a value that remembers where it was written, and builds nodes from nodes."""

import copyreg
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

from zonewarden.core.finding import Location
from zonewarden.parse.placeholders import is_marked_placeholder, is_placeholder

Value: TypeAlias = "dict[str, Node] | list[Node] | str | int | float | bool | None"


class Node:
    """Reading never raises: a missing key, or a value of another type, gives `MISSING`, None or nothing."""

    __slots__ = ("column", "key_column", "key_line", "length", "line", "path", "value")

    def __init__(
        self, value: Value, path: str, line: int, column: int, length: int = 1, key_line: int = 0, key_column: int = 0
    ) -> None:
        self.value = value
        self.path = path
        self.line = line
        self.column = column
        # A scalar's width on its first line.
        self.length = length
        # Where its key stands in the mapping that holds it; 0 in a list and at the top.
        self.key_line = key_line
        self.key_column = key_column

    def __reduce__(self) -> tuple[Any, ...] | str:
        fields = self.value, self.path, self.line, self.column, self.length, self.key_line, self.key_column
        return "MISSING" if self is MISSING else (type(self), fields)

    def __repr__(self) -> str:
        return f"Node({self.plain()!r} at {self.path}:{self.line})"

    def __bool__(self) -> bool:
        """A node is true if it is present and not null."""
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        value = self.value
        return value.get(key, MISSING) if type(value) is dict else MISSING

    def __contains__(self, key: str) -> bool:
        return type(self.value) is dict and key in self.value

    __iter__ = None

    def at(self, *keys: str) -> "Node":
        node = self
        for key in keys:
            node = node[key]
        return node

    @property
    def fields(self) -> Mapping[str, "Node"]:
        return self.value if type(self.value) is dict else _NO_FIELDS

    @property
    def elements(self) -> Sequence["Node"]:
        return self.value if type(self.value) is list else ()

    @property
    def as_str(self) -> str | None:
        """Returns the value if it is a string and no placeholder."""
        value = self.value
        return value if type(value) is str and not is_placeholder(value) else None

    @property
    def as_enum(self) -> str | None:
        """Returns a string from a fixed list of values, where `NO_RESERVATION` is no placeholder."""
        value = self.value
        return value if type(value) is str and not is_marked_placeholder(value) else None

    @property
    def as_int(self) -> int | None:
        value = self.value
        return value if type(value) is int else int(value) if type(value) is float and value.is_integer() else None

    @property
    def as_bool(self) -> bool | None:
        return self.value if type(self.value) is bool else None

    @property
    def is_placeholder(self) -> bool:
        return type(self.value) is str and is_placeholder(self.value)

    def holds_placeholder(self) -> bool:
        """Looks for a placeholder at any depth, in keys too."""
        if type(self.value) is dict:
            return any(is_placeholder(key) or child.holds_placeholder() for key, child in self.value.items())
        return self.is_placeholder or any(child.holds_placeholder() for child in self.elements)

    def plain(self) -> Any:
        """Returns the same value in built-in types."""
        value = self.value
        if type(value) is dict:
            return {key: child.plain() for key, child in value.items()}
        return [child.plain() for child in value] if type(value) is list else value

    def label(self, message: str = "") -> Location:
        """Points at a scalar itself, and at the key of a mapping or list."""
        if self.key_line and (self.value is None or type(self.value) in (dict, list)):
            return self.key_label(message)
        return Location(self.path, self.line, self.column, self.length, message)

    def key_label(self, message: str = "") -> Location:
        """Points at the key. A length of 0 stands for the word that starts there."""
        if not self.key_line:
            return Location(self.path, self.line, self.column, self.length, message)
        return Location(self.path, self.key_line, self.key_column, 0, message)


_NO_FIELDS: Mapping[str, Node] = {}
_position = attrgetter("path", "line", "column", "length", "key_line", "key_column")
MISSING = Node(None, "", 0, 0)
# Pickle would find the method by itself, but looking for it at each node adds a third to the time.
copyreg.pickle(Node, Node.__reduce__)


class UnknownNode(Node):
    """A placeholder for a value that is not in the repository."""

    __slots__ = ()


def value_at(value: Value, place: Node, kind: type[Node] = Node) -> Node:
    """Returns a node with this value and the position of `place`."""
    return kind(value, place.path, place.line, place.column, place.length, place.key_line, place.key_column)


def start_of_file(path: str) -> Node:
    return Node(None, path, 1, 1)


def with_fields(mapping: Node, fields: Mapping[str, Node]) -> Node:
    return value_at({**mapping.fields, **fields}, mapping)


def relocated(node: Node, move: Callable[[Value, Node], Node]) -> Node:
    """Returns a deep copy. `move` makes each node of it from its value and its original."""
    if type(node.value) is dict:
        return move({key: relocated(child, move) for key, child in node.value.items()}, node)
    return move([relocated(child, move) for child in node.value] if type(node.value) is list else node.value, node)


def descendants(node: Node) -> Iterator[Node]:
    """Yields the node and every node inside it."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if type(value := node.value) is dict:
            waiting += value.values()
        elif type(value) is list:
            waiting += value


def is_identical(one: Node, other: Node) -> bool:
    """Tells whether two nodes have the same values, in the same order and at the same places."""
    if one is other:
        return True
    kind, ours, theirs = type(one), one.value, other.value
    if kind is not type(other) or type(ours) is not type(theirs) or _position(one) != _position(other):
        return False
    if kind is not Node and any(getattr(one, slot) != getattr(other, slot) for slot in kind.__slots__):
        return False
    if type(ours) is dict:
        return list(ours) == list(other.fields) and all(map(is_identical, ours.values(), other.fields.values()))
    if type(ours) is list:
        return len(ours) == len(other.elements) and all(map(is_identical, ours, other.elements))
    return ours == theirs


def scalar_text(node: Node) -> str:
    """Spells a scalar as a template would. Anything else gives an empty string."""
    value = node.value
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else ""
