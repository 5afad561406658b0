"""Building nodes from nodes. None is ever changed, because renders share them."""

import json
from collections.abc import Callable, Iterator, Mapping

from zonewarden.manifests.decoding import decode
from zonewarden.manifests.documents import YamlError, read_documents
from zonewarden.manifests.node import MISSING, Node, Value
from zonewarden.render.index import Inputs, UnreachableError


class Unknown(Node):
    """A placeholder for a value that is not in the repository."""

    __slots__ = ()


def placed(value: Value, place: Node, kind: type[Node] = Node) -> Node:
    """This value, written where `place` is."""
    return kind(value, place.path, place.line, place.column, place.length, place.key_line, place.key_column)


def top_of(path: str) -> Node:
    return Node(None, path, 1, 1)


def with_fields(mapping: Node, fields: Mapping[str, Node]) -> Node:
    return placed({**mapping.fields, **fields}, mapping)


def moved(node: Node, move: Callable[[Value, Node], Node]) -> Node:
    """A deep copy, each node of it made by `move` from its value and its original."""
    if type(node.value) is dict:
        return move({key: moved(child, move) for key, child in node.value.items()}, node)
    return move([moved(child, move) for child in node.value] if type(node.value) is list else node.value, node)


def descendants(node: Node) -> Iterator[Node]:
    """Itself and everything in it."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += (*node.fields.values(), *node.elements)


def string(node: Node) -> str:
    """A scalar as a template or a replacement would spell it; empty for anything else."""
    value = node.value
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else ""


def to_json(value: object) -> bytes:
    """JSON that is also YAML, which has no escapes for surrogate pairs."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def read_yaml(inputs: Inputs, path: str) -> list[Node]:
    """The documents of a file. Raises `UnreachableError`."""
    data = inputs.read(path)
    if data.startswith(b"version https://git-lfs."):
        raise UnreachableError("is a Git LFS pointer")
    try:
        return [document for document in read_documents(path, data) if document]
    except YamlError as error:
        raise UnreachableError(f"does not parse: {error}") from error


def read_mapping(inputs: Inputs, path: str) -> Node:
    """A file that is one mapping, or is empty. Raises `UnreachableError`."""
    document = next(iter(read_yaml(inputs, path)), MISSING)
    if document and type(document.value) is not dict:
        raise UnreachableError("is not a mapping")
    return document or placed({}, top_of(path))


def read_embedded(inputs: Inputs, holder: Node) -> list[Node]:
    """The YAML inside a string, located in the string's own file. Raises `UnreachableError`."""
    text = string(holder)
    try:
        documents = [document for document in read_documents(holder.path, text.encode(errors="replace")) if document]
    except YamlError as error:
        raise UnreachableError(f"does not parse: {error.problem}") from error
    shift = _shift(text.rstrip().split("\n"), decode(inputs.read(holder.path)).split("\n"), holder.line)
    if shift is None:
        return [moved(document, lambda value, _: placed(value, holder)) for document in documents]
    down, right = shift

    def move(value: Value, node: Node) -> Node:
        key = (node.key_line + down, node.key_column + right) if node.key_line else (0, 0)
        return Node(value, node.path, node.line + down, node.column + right, node.length, *key)

    return [moved(document, move) for document in documents]


def _shift(inner: list[str], outer: list[str], line: int) -> tuple[int, int] | None:
    """Lines and columns from a string's text to its file's, if the file has it line for line."""
    for down in (line, line - 1):
        pairs = [pair for pair in zip(inner, outer[down : down + len(inner)], strict=False) if pair[0].strip()]
        right = pairs[0][1].find(pairs[0][0]) if pairs else -1
        if right >= 0 and all(written.startswith(meant, right) for meant, written in pairs):
            return down, right
    return None
