"""Finds an object's Pod templates by the table of workload kinds."""

from collections.abc import Iterator, Sequence
from functools import cache
from sys import intern
from typing import NamedTuple

from zonewarden.catalog.kinds import PodSource
from zonewarden.parse.node import MISSING, Node


class Template(NamedTuple):
    source: PodSource
    # The name is empty where the kind has only one template.
    name: str
    # Each mapping from the object's top down to the Pod spec, with its dotted path.
    trail: Sequence[tuple[str, Node]]
    replicas: Node = MISSING
    group_size: Node = MISSING


def find_templates(root: Node, sources: list[PodSource]) -> Iterator[Template]:
    for source in sources:
        steps, owner_depth = _steps(source.pod_spec), _owner_depth(source.pod_spec)
        for trail, indexes in _walk([("", root)], steps, ()):
            path, owner = trail[owner_depth]
            if not owner:
                continue
            name = path.removeprefix("spec.") if len(sources) > 1 or indexes else ""
            if indexes and (given := follow(root, source.name, indexes).as_str):
                name = name.replace(f"[{indexes[-1]}]", f"[{given}]")
            replicas, size = follow(root, source.replicas, indexes), follow(root, source.group_size, indexes)
            yield Template(source, name, trail, replicas, size)


def follow(root: Node, path: str, indexes: Sequence[int | str] = ()) -> Node:
    """Returns the node at a path, taking `indexes` at its wildcards."""
    node, waiting = root if path else MISSING, list(indexes)
    for key, is_list in _steps(path):
        node = node[str(waiting.pop(0)) if key == "*" and waiting else key]
        if is_list:
            index = waiting.pop(0) if waiting else 0
            node = node.elements[index] if isinstance(index, int) and index < len(node.elements) else MISSING
    return node


def find_all(root: Node, path: str) -> list[Node]:
    """Finds every node that is present at a path with wildcards."""
    return [trail[-1][1] for trail, _ in _walk([("", root)], _steps(path), ()) if trail[-1][1]]


@cache
def _steps(path: str) -> tuple[tuple[str, bool], ...]:
    return tuple((step.removesuffix("[]"), step.endswith("[]")) for step in path.split("."))


@cache
def _owner_depth(path: str) -> int:
    """A template exists once its owner does, so that fields beside an absent Pod spec are still seen."""
    keys = path.split(".")
    for wrappers in (("spec", "pod"), ("template", "podTemplate")):
        if keys and keys[-1] in wrappers:
            keys.pop()
    return len(keys)


def _walk(
    trail: list[tuple[str, Node]], steps: Sequence[tuple[str, bool]], indexes: tuple[int | str, ...]
) -> Iterator[tuple[list[tuple[str, Node]], tuple[int | str, ...]]]:
    for done, (key, is_list) in enumerate(steps, 1):
        path, node = trail[-1]
        prefix = f"{path}." if path else ""
        if key == "*":
            for name, child in node.fields.items():
                yield from _walk([*trail, (prefix + name, child)], steps[done:], (*indexes, name))
            return
        if is_list:
            for index, child in enumerate(node[key].elements):
                yield from _walk([*trail, (f"{prefix}{key}[{index}]", child)], steps[done:], (*indexes, index))
            return
        trail.append((intern(prefix + key), node[key]))
    yield trail, indexes
