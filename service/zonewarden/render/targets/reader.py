"""What a reader is given, and what all readers share."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from posixpath import normpath
from typing import TypeVar, cast

import re2
from cachetools import LRUCache, cached

from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Location
from zonewarden.core.foreign import TIP_REVISIONS, repository_address, split_mount
from zonewarden.core.spelling import near_miss
from zonewarden.core.text import printable
from zonewarden.parse.manifest import Manifest, is_candidate
from zonewarden.parse.node import MISSING, Node, scalar_text, value_at
from zonewarden.parse.placeholders import is_marked_placeholder
from zonewarden.render.inputs import Inputs, UnreachableError, folder_of, join, read_yaml
from zonewarden.render.patterns import go_pattern
from zonewarden.render.sandbox import Renderer
from zonewarden.render.targets.lookup import ObjectIndex, Query
from zonewarden.render.targets.target import Declaration, Source, Target
from zonewarden.render.tracing import key_position
from zonewarden.render.units import UnitKind

Result = TypeVar("Result")

_GLOB_PART = re.compile(r"\*\*/|\*\*|\[[^\]]+\]|.", re.DOTALL)
_LONGEST_GLOB = 1000

_ARGO_SOURCE = "repoURL path chart targetRevision helm kustomize directory plugin name ref"
# These keys decide what a declaration deploys. They are listed under its kind, or under the key of their block.
_DECIDING_KEYS = {
    "Application": "source sources destination",
    "ApplicationSet": "generators template templatePatch goTemplate",
    "template": "spec",
    "source": _ARGO_SOURCE,
    "sources": _ARGO_SOURCE,
    "helm": "valueFiles values valuesObject parameters fileParameters",
    "kustomize": "patches components replicas namespace",
    "directory": "recurse include exclude",
    "Kustomization": "path sourceRef patches components postBuild targetNamespace kubeConfig wait",
    "postBuild": "substitute substituteFrom",
    "HelmRelease": "chart chartRef values valuesFrom postRenderers targetNamespace kubeConfig",
}


class ReaderContext:
    """One reader's view of the repository. It records every look-up, so a reader runs again only if one changes."""

    def __init__(
        self, declaration: Declaration, inputs: Inputs, objects: ObjectIndex, renderer: Renderer, policy: Policy
    ) -> None:
        self._declaration = declaration
        self._objects = objects
        self.inputs = inputs
        self.renderer = renderer
        self.policy = policy
        self.lookups: dict[Query, tuple[Manifest, ...]] = {}
        # These files are judged only as a part of the reader's targets.
        self.used: set[str] = set()
        # Something that cannot be followed deploys these folders, so their defaults and their cluster are unknown.
        self.overridden: dict[str, Gap] = {}
        self.gaps: list[Gap] = []

    def gap(self, node: Node, reason: str) -> None:
        """Reports something that gives no target at all."""
        self.gaps.append(self.gap_at(node, reason))

    def gap_at(self, node: Node, reason: str) -> Gap:
        """The gap is on the declaring object, even where the node came from a parameter in another file."""
        root = self._declaration.manifest.root
        place = node if node.path and root.path in (node.path, "") else root["kind"] or root
        return Gap(place.path or self._declaration.path, max(place.line, 1), printable(reason[:1000]))

    def find(self, group: str, kind: str, name: str, namespace: str | None = None) -> Manifest | None:
        """Returns the object that the declaration means by this name; None if it is absent or ambiguous."""
        return next(iter(self._look_up(Query(group, kind, name, namespace, self._declaration))), None)

    def every(self, group: str, kind: str) -> tuple[Manifest, ...]:
        """Returns all such objects that are written in a file of the repository."""
        return self._look_up(Query(group, kind))

    def derived(
        self, group: str, kind: str, derive: Callable[["ReaderContext", tuple[Manifest, ...]], Result]
    ) -> Result:
        """Returns what `derive` makes of all such objects. It runs once for all the readers."""
        objects = self.every(group, kind)
        if derive not in self._objects.derived:
            self._objects.derived[derive] = derive(self, objects)
        return cast(Result, self._objects.derived[derive])

    def _look_up(self, query: Query) -> tuple[Manifest, ...]:
        found = self.lookups[query] = self._objects.answer(query)
        return found

    # A changed file gives a new manifest, so the manifest alone is the key.
    @cached(LRUCache(2048), key=lambda _, manifest: manifest, lock=threading.Lock())
    def as_written(self, manifest: Manifest) -> Node:
        """Returns the object as its file has it, with the data that reading a ConfigMap or a Secret leaves out."""
        with suppress(UnreachableError):
            for document in read_yaml(self.inputs, self.inputs.resolve("", manifest.resource.path)):
                for root in (document, *document["items"].elements):
                    if root["kind"].value == manifest.resource.kind and root["kind"].line == manifest.root["kind"].line:
                        return root
        return MISSING

    def git_source(self, url: str, revision: str, path: str) -> Source:
        """The source is local if it is the tree in view, or another repository's tree that is mounted."""
        folder = from_root(path)
        own = {address for address in map(repository_address, self.policy.urls) if address}
        is_known = bool(url) and not is_marked_placeholder(url)
        if is_known and repository_address(url) not in own:
            if root := self.inputs.mount(url, revision):
                return Source(self.resolve(inside(root, folder)))
            if own:
                return Source(folder, url, revision)
        elif is_known:
            url = ""
        if url and not self.exists(folder):
            return Source(folder, url, revision)
        in_view = revision.removeprefix("refs/heads/") in (*TIP_REVISIONS, self.policy.branch)
        return Source(self.resolve(folder), "", "" if in_view else revision)

    def resolve(self, path: str) -> str:
        """Returns the path with its links followed, or as it is where it leads nowhere."""
        with suppress(UnreachableError):
            return self.inputs.resolve("", path)
        return path

    def exists(self, path: str) -> bool:
        path = self.resolve(path)
        return not path or bool(self.inputs.kind(path) or self.inputs.below(path))

    def glob(self, pattern: str) -> list[str]:
        """Returns the files that match, in the order of their names."""
        return [path for path in self.inputs.below(fixed_folder(pattern)) if matches_glob(pattern, path)]

    def manifest_files(self, folder: str) -> list[str]:
        """Returns the YAML and JSON files at any depth."""
        return [path for path in self.inputs.below(folder) if is_candidate(path)]

    def file_targets(self, target: Target, paths: Iterable[str]) -> Iterator[Target]:
        """Each plain file is a target of its own, so that an edit reaches one unit, which keeps the file's name."""
        for path in map(self.resolve, paths):
            if split_mount(path)[0]:
                yield _foreign(target, UnitKind.DIRECTORY, path)._replace(resources=(path,))
            else:
                yield target._replace(kind=UnitKind.DIRECTORY, name=path, path=path, resources=(path,))

    def unfollowed(self, target: Target, node: Node, reason: str) -> Target:
        """Returns a target of nothing but a gap. It keeps its source and its cluster."""
        gap = self.gap_at(node, reason)
        if target.source.path and not target.source.url:
            self.overridden[target.source.path] = gap
        return target._replace(kind=UnitKind.DIRECTORY, resources=(), gaps=(*target.gaps, gap))

    def why_not_followed(self, source: Source) -> str | None:
        """Returns the reason why a Git source's folder cannot be read here, or None if it can."""
        folder = printable(source.path or ".")
        if is_marked_placeholder(source.path):
            return f"the path {folder} is not known"
        if source.url:
            is_here_too = source.path and repository_address(source.url) and self.exists(source.path)
            hint = "; if that is this one, list it under `urls`" if is_here_too else ""
            return f"{folder} is in another repository, {printable(source.url)}{hint}"
        if source.revision:
            return f"{folder} is deployed from the revision {printable(source.revision)}, which is not the tree in view"
        return None if self.exists(source.path) else f"{folder} is not in the repository"

    def components(self, block: Node, folder: str) -> Node:
        """Returns the Kustomize components that an Argo CD or Flux block adds."""
        listed = block["components"]
        if not block["ignoreMissingComponents"].as_bool:
            return listed
        return value_at([one for one in listed.elements if self.exists(join(folder, scalar_text(one)))], listed)


def new_target(declaration: Declaration, kind: UnitKind, source: Source, label: str = "") -> Target:
    """Returns a target that has the declaration's name, cluster and line."""
    resource, root = declaration.manifest.resource, declaration.manifest.root
    place = next((node for node in (root["metadata"]["name"], root["kind"]) if node.path == root.path), root)
    name = f"{label or source.chart or split_mount(source.path)[1] or '.'} ({resource} in {declaration.owner})"
    declared_at = Location(place.path, max(place.line, 1), max(place.column, 1), place.length, printable(str(resource)))
    return Target(
        kind, printable(name), declaration.path, source, destinations=declaration.destinations, declared_at=declared_at
    )


def misspelt_keys(root: Node) -> Iterator[tuple[Node, str]]:
    """Yields each key of a declaration that nearly is one that is read, with the reason for its gap."""
    blocks = [(scalar_text(root["kind"]), root["spec"])]
    for name, block in blocks:
        known = _DECIDING_KEYS.get(name, "").split()
        for key, child in block.fields.items() if known else ():
            if key in known:
                inner = "Application" if (name, key) == ("template", "spec") else key
                blocks += ((inner, part) for part in child.elements or [child])
            elif meant := near_miss(key, known):
                yield key_position(child), f"the key `{key}` is not known; `{meant}` may be meant"


def kustomize_target(target: Target, kustomization: str) -> Target:
    """The target has the name and the path that the root has by itself, unless it is in another repository."""
    if split_mount(kustomization)[0]:
        return _foreign(target, UnitKind.KUSTOMIZE, target.source.path)
    return target._replace(kind=UnitKind.KUSTOMIZE, name=target.source.path or ".", path=kustomization)


def _foreign(target: Target, kind: UnitKind, path: str) -> Target:
    """The target keeps its declaration's path, and the part of its name that tells the declaration."""
    return target._replace(kind=kind, name=f"{split_mount(path)[1] or '.'} ({target.name.partition(' (')[2]}")


def kustomize_edit(block: Node, keys: Iterable[str], **more: Node) -> tuple[Node, ...]:
    """Returns these fields of a tool's block as one edit, or no edit if none is set."""
    fields = {key: block[key] for key in keys} | more
    fields = {key: node for key, node in fields.items() if node.value not in (None, "", [], {})}
    return (value_at(fields, block),) if fields else ()


def selects(selector: Node, labels: Mapping[str, str]) -> bool:
    """Says whether a Kubernetes label selector matches. An empty one matches everything."""
    if any(labels.get(key) != scalar_text(value) for key, value in selector["matchLabels"].fields.items()):
        return False
    for expression in selector["matchExpressions"].elements:
        value, operator = labels.get(scalar_text(expression["key"])), expression["operator"].value
        listed = any(value == scalar_text(one) for one in expression["values"].elements)
        holds = listed if operator in ("In", "NotIn") else value is not None
        if holds != (operator in ("In", "Exists")):
            return False
    return True


def texts_of(mapping: Node) -> dict[str, str]:
    return {key: scalar_text(value) for key, value in mapping.fields.items()}


def fixed_folder(pattern: str) -> str:
    """Returns the folder that holds every match of a glob."""
    return folder_of(re.split(r"[*?\[{]", pattern)[0])


def matches_glob(pattern: str, path: str, crosses_folders: bool = False) -> bool:
    """`**` and `{a,b}` are understood. The time is linear, whatever the pattern."""
    one = "." if crosses_folders else "[^/]"
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": f"{one}*", "?": one}
    if "{" in pattern and pattern.count("{") == pattern.count("}"):
        meanings |= {"{": "(?:", "}": ")", ",": "|"}
    parts = (
        meanings.get(part) or (part.replace("[!", "[^", 1) if len(part) > 1 else re2.escape(part))
        for part in _GLOB_PART.findall(printable(pattern[:_LONGEST_GLOB]))
    )
    compiled = go_pattern("".join(parts))
    return compiled is not None and compiled.fullmatch(printable(path)) is not None


def inside(folder: str, reference: str) -> str:
    """Returns where a reference leads in the repository of `folder`. A leading `/` stands for its root."""
    root, inner = split_mount(folder)
    path = from_root(reference if reference.startswith("/") else join(inner, reference))
    return join(root, path) if path else root


def from_root(path: str) -> str:
    folder = normpath(path).lstrip("/")
    return "" if folder == "." else folder
