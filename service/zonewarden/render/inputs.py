"""The loader's own record of a tree, and a view of it that remembers what was looked at."""

import json
import posixpath
import threading
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from zonewarden.core.foreign import MOUNTS, TIP_REVISIONS, FindTree, mount_point, repository_address, split_mount
from zonewarden.core.tree import Entry, EntryKind, MemoryTree, Tree, UnreadableFileError
from zonewarden.parse.decoding import decode
from zonewarden.parse.node import MISSING, Node, Value, relocated, scalar_text, start_of_file, value_at
from zonewarden.parse.yaml.parser import YamlError, read_documents

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_NAME = "Chart.yaml"

# A lookup is a key of `Inputs.seen`: a path, a folder with a final `/`, or one of these two forms.
# This starts the lookup of another repository's address and revision.
MOUNT_PREFIX = f"{MOUNTS}?"
# This ends the lookup of what kind of entry a path is, whatever its content.
KIND_SUFFIX = "\0"

T = TypeVar("T")
# It makes something of a file's path and bytes alone.
Parser = Callable[[str, bytes], T]

_MOST_LINKS = 40
_OUTSIDE = "leads outside the repository"


class UnreachableError(Exception):
    """A path names nothing that can be read. The text completes a sentence that starts with the path."""


class TreeIndex:
    """The index copies the tree's entries, because a caller may change its tree in place between loads."""

    def __init__(self) -> None:
        self._tree: Tree = MemoryTree({})
        self.entries: dict[str, Entry] = {}
        self._sorted: list[str] | None = None
        self._parsed: dict[str, dict[Parser[Any], Any]] = {}
        self._reading = threading.Lock()
        self._find_tree: FindTree | None = None
        # Each lookup has its tree's mount point; None if the tree is not tracked, and "" if it cannot be read.
        self._mount_points: dict[str, str | None] = {}
        # Each mount point has the tree's index, its repository's name and its version.
        self._mounted: dict[str, tuple[TreeIndex, str, str]] = {}
        # This counts the cached results that depend on each mount's lookup.
        self.mount_users = Counter[str]()

    def update(self, tree: Tree, changed: Collection[str] | None) -> set[str]:
        """Moves to this tree, and returns the paths that differ."""
        self._tree, entries = tree, tree.entries
        if changed is None or not self.entries:
            changed, self._sorted = self.entries.keys() | entries.keys(), None
        differing = {path for path in changed if entries.get(path) != self.entries.get(path)}
        for path in differing:
            self._parsed.pop(path, None)
            if (entry := entries.get(path)) is None:
                del self.entries[path]
                if self._sorted is not None:
                    del self._sorted[bisect_left(self._sorted, path)]
            else:
                if self._sorted is not None and path not in self.entries:
                    insort(self._sorted, path)
                self.entries[path] = entry
        return differing

    def update_mounts(self, find_tree: FindTree | None) -> set[str]:
        """Looks again for each foreign tree that is in use, and returns the lookups that differ."""
        before, mounted = self._mount_points, self._mounted
        self._find_tree, self._mount_points, self._mounted = find_tree, {}, {}
        differing: set[str] = set()
        for lookup in +self.mount_users:
            differing |= self._mount(lookup, mounted)
            if self._mount_points[lookup] != before.get(lookup):
                differing.add(lookup)
        return differing

    def _mount(self, lookup: str, earlier: Mapping[str, tuple["TreeIndex", str, str]]) -> set[str]:
        """Returns the tree's paths that differ from its earlier mount."""
        address, revision = _address_and_revision(lookup)
        self._mount_points[lookup] = found = None
        try:
            found = self._find_tree(address, revision) if self._find_tree else None
        except UnreadableFileError:
            self._mount_points[lookup] = ""
        if found is None:
            return set()
        self._mount_points[lookup] = root = mount_point(found.repo, "" if found.is_tip else revision)
        if root in self._mounted:
            return set()
        index, _, version = earlier.get(root) or (TreeIndex(), "", "")
        self._mounted[root] = index, found.repo, found.version
        changed = index.update(found.tree, () if version and version == found.version else None)
        return {join(root, path) for path in changed}

    @property
    def foreign_trees(self) -> dict[tuple[str, str], tuple[str, str] | None]:
        """By address and revision: the name and the version of each tree in use, or None if it was not found."""
        roots = {_address_and_revision(lookup): self._mount_points[lookup] for lookup in sorted(+self.mount_users)}
        return {key: self._mounted[root][1:] if root else None for key, root in roots.items()}

    def _holder(self, path: str) -> tuple["TreeIndex", str]:
        root, inner = split_mount(path)
        return (self._mounted[root][0], inner) if root in self._mounted else (self, path)

    def entry(self, path: str) -> Entry | None:
        index, path = self._holder(path) if self._mounted else (self, path)
        return index.entries.get(path)

    def read(self, path: str) -> bytes:
        """Several threads may call this, though a Git tree allows only one."""
        index, path = self._holder(path)
        with self._reading:
            return index._tree.read(path)

    def parsed(self, path: str) -> dict[Parser[Any], Any]:
        """Returns what each parser has made of a file, which is kept until the file changes."""
        index, path = self._holder(path)
        return index._parsed.setdefault(path, {})

    def below(self, prefix: str) -> tuple[str, ...]:
        """Returns the paths that start with `folder/`; `/` stands for the root."""
        index, inner = self._holder(prefix)
        if index is not self:
            return tuple(join(split_mount(prefix)[0], path) for path in index.below(inner or "/"))
        if self._sorted is None:
            self._sorted = sorted(self.entries)
        if prefix == "/":
            return tuple(self._sorted)
        after = prefix[:-1] + chr(ord("/") + 1)
        return tuple(self._sorted[bisect_left(self._sorted, prefix) : bisect_left(self._sorted, after)])

    def observe(self, lookup: str) -> object:
        """Returns what is at a path, or in a folder whose name ends in `/`, or where a foreign tree is mounted."""
        if lookup.startswith(MOUNT_PREFIX):
            with self._reading:
                if lookup not in self._mount_points:
                    self._mount(lookup, {})
                return self._mount_points[lookup]
        if lookup.endswith(KIND_SUFFIX):
            return (entry := self.entry(lookup[:-1])) and entry.kind
        return self.below(lookup) if lookup.endswith("/") else self.entry(lookup)


def _address_and_revision(lookup: str) -> tuple[str, str]:
    address, _, revision = lookup.removeprefix(MOUNT_PREFIX).partition("#")
    return address, unquote(revision)


class Inputs:
    """Reads a tree and records each lookup in `seen`, absent files included. A result is valid while those hold."""

    def __init__(self, index: TreeIndex) -> None:
        self._index = index
        self.seen: dict[str, object] = {}
        # This turns False once something failed that may work next time, such as a renderer that was killed.
        self.repeatable = True

    def entry(self, path: str) -> Entry | None:
        entry = self.seen[path] = self._index.entry(path)
        return entry

    def kind(self, path: str) -> EntryKind | None:
        """Unlike with `entry`, an edit of the file leaves the result valid."""
        entry = self._index.entry(path)
        kind = self.seen[path + KIND_SUFFIX] = entry.kind if entry else None
        return kind

    def kustomization_in(self, folder: str) -> str | None:
        return next(filter(self.kind, (join(folder, name) for name in KUSTOMIZATION_NAMES)), None)

    def mount(self, url: str, revision: str) -> str | None:
        """Returns where another repository's root is read; None if it is not tracked, and "" if it fails."""
        if (address := repository_address(url)) is None:
            return None
        revision = revision.removeprefix("refs/heads/")
        revision = "" if revision in TIP_REVISIONS else quote(revision, "", errors="replace")
        lookup = f"{MOUNT_PREFIX}{address}#{revision}"
        root = self.seen[lookup] = self._index.observe(lookup)
        return root if isinstance(root, str) else None

    def below(self, folder: str) -> tuple[str, ...]:
        paths = self.seen[folder + "/"] = self._index.below(folder + "/")
        return paths

    def read(self, path: str) -> bytes:
        """Returns the bytes at a resolved path."""
        if self.entry(path) is None:
            raise UnreachableError("is not in the repository")
        try:
            return self._index.read(path)
        except UnreadableFileError as error:
            raise UnreachableError(f"cannot be read: {error}") from error

    def parse(self, path: str, parser: Parser[T]) -> T:
        """Parses a file once for all the roots that use it, so the result must not be changed."""
        results = self._index.parsed(path) if self.entry(path) else {}
        if parser not in results:
            results[parser] = parser(path, self.read(path))
        result: T = results[parser]
        return result

    def text(self, path: str) -> str:
        """Returns an empty string for a file that cannot be read."""
        try:
            return decode(self.read(path))
        except UnreachableError:
            return ""

    def resolve(self, folder: str, reference: str) -> str:
        """Returns where a relative reference leads, through links that stay in the tree. Nothing need be there."""
        if reference.startswith("/"):
            raise UnreachableError(_OUTSIDE)
        root, inner = split_mount(posixpath.join(folder, reference))
        waiting, here, links = inner.split("/")[::-1], root, 0
        if not root and self._index.entry(inner) and {"", ".", ".."}.isdisjoint(waiting):
            # While this entry is there, all above it are plain folders, and need not be looked at.
            waiting, here = waiting[:1], folder_of(inner)
        while waiting:
            part = waiting.pop()
            if part == "..":
                if here == root:
                    raise UnreachableError(_OUTSIDE)
                here = folder_of(here)
            elif part not in ("", "."):
                here = join(here, part)
                if f"{here}/" == MOUNTS:
                    raise UnreachableError(_OUTSIDE)
                kind = self.kind(here)
                if kind is EntryKind.SUBMODULE:
                    raise UnreachableError("is in a Git submodule")
                if kind is EntryKind.SYMLINK:
                    target, links = self.read(here).decode(errors="replace"), links + 1
                    if target.startswith("/") or links > _MOST_LINKS:
                        raise UnreachableError(_OUTSIDE if target.startswith("/") else "leads into a loop of links")
                    waiting += target.split("/")[::-1]
                    here = folder_of(here)
        return here


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def folders_above(path: str) -> Iterator[str]:
    """The nearest folder comes first, and the root is the empty string."""
    while path:
        path = folder_of(path)
        yield path


def json_bytes(value: object) -> bytes:
    """Returns JSON that is also YAML, which has no escapes for surrogate pairs."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def is_yaml(data: bytes) -> bool:
    try:
        read_documents("", data)
    except YamlError:
        return False
    return True


def read_yaml(inputs: Inputs, path: str) -> list[Node]:
    """Returns the documents of a file. Raises `UnreachableError`."""
    data = inputs.read(path)
    if data.startswith(b"version https://git-lfs."):
        raise UnreachableError("is a Git LFS pointer")
    try:
        return [document for document in read_documents(path, data) if document]
    except YamlError as error:
        raise UnreachableError(f"does not parse: {error}") from error


def read_mapping(inputs: Inputs, path: str) -> Node:
    """Reads a file that is one mapping, or is empty. Raises `UnreachableError`."""
    document = next(iter(read_yaml(inputs, path)), MISSING)
    if document and type(document.value) is not dict:
        raise UnreachableError("is not a mapping")
    return document or value_at({}, start_of_file(path))


class FilledNode(Node):
    """A string that was made from a template. It remembers the template, and the values that may have filled it."""

    __slots__ = ("parameters", "template")

    def __init__(self, text: str, template: Node, parameters: Sequence[Node]) -> None:
        self.template, self.parameters = template, parameters
        place = template if "\n" in text else self.origin_of(text) or template
        super().__init__(text, place.path, place.line, place.column, place.length, place.key_line, place.key_column)

    def origin_of(self, text: str) -> Node:
        """Returns the parameter that gave this part of the string; MISSING if the template itself has it."""
        if not text or text in scalar_text(self.template):
            return MISSING
        given = [(scalar_text(parameter), parameter) for parameter in self.parameters]
        holders = [(len(value), parameter) for value, parameter in given if text in value]
        parts = [(-len(value), parameter) for value, parameter in given if value and value in text]
        return min(holders or parts, key=lambda pair: pair[0], default=(0, MISSING))[1]


def read_embedded(inputs: Inputs, holder: Node) -> list[Node]:
    """Returns the YAML inside a string, located in the string's own file. Raises `UnreachableError`."""
    text, written = scalar_text(holder), holder.template if isinstance(holder, FilledNode) else holder
    try:
        documents = [document for document in read_documents(written.path, text.encode(errors="replace")) if document]
    except YamlError as error:
        raise UnreachableError(f"does not parse: {error.problem}") from error
    lines, written_lines = text.rstrip().split("\n"), scalar_text(written).rstrip().split("\n")
    shift = _shift(written_lines, decode(inputs.read(written.path)).split("\n"), written.line)
    # A template's logic may add and remove lines, so each line is looked for in the template.
    numbers = {line: number for number, line in enumerate(written_lines, 1)} if len(lines) != len(written_lines) else {}

    def move(value: Value, node: Node) -> Node:
        if isinstance(holder, FilledNode) and (origin := holder.origin_of(scalar_text(node))):
            return value_at(value, origin)
        line = numbers.get(lines[min(node.line, len(lines)) - 1]) if numbers else node.line
        if shift is None or line is None:
            return value_at(value, written)
        down, right = shift[0] + line - node.line, shift[1]
        key = (node.key_line + down, node.key_column + right) if node.key_line else (0, 0)
        return Node(value, node.path, node.line + down, node.column + right, node.length, *key)

    return [relocated(document, move) for document in documents]


def _shift(inner: list[str], outer: list[str], line: int) -> tuple[int, int] | None:
    """Returns how far down and right a string's text stands in its file; None unless the file has it line for line."""
    for down in (line, line - 1):
        pairs = [pair for pair in zip(inner, outer[down : down + len(inner)], strict=False) if pair[0].strip()]
        right = pairs[0][1].find(pairs[0][0]) if pairs else -1
        if right >= 0 and all(written.startswith(meant, right) for meant, written in pairs):
            return down, right
    return None
