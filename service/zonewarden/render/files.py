"""Reads each file of a tree by itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from zonewarden.catalog.catalog import Catalog
from zonewarden.config.policy import Policy
from zonewarden.core.parallel import cores, map_forked
from zonewarden.core.tree import Entry, EntryKind, UnreadableFileError
from zonewarden.parse.manifest import is_candidate, read_file
from zonewarden.render.cache import Memo, Progress
from zonewarden.render.fragments import is_unread_values_file, values_file_fragments, with_patches_marked
from zonewarden.render.inputs import (
    CHART_NAME,
    KUSTOMIZATION_NAMES,
    Inputs,
    TreeIndex,
    UnreachableError,
    folder_of,
    folders_above,
    is_yaml,
    join,
    name_of,
)
from zonewarden.render.targets.target import tool_of
from zonewarden.render.terraform import is_terraform_file
from zonewarden.render.units import ANY_KIND, ANY_WORKLOAD_KIND, Unit, UnitKind, unread_file
from zonewarden.render.unread import could_hold, is_program, kinds_in, reader_of, unread_program, unread_tool_file

_CACHED_VERSIONS = 256
# A larger skipped file is data, such as a dashboard, and is not parsed to see whether it is YAML.
_LARGEST_SKIPPED_PARSED = 20_000
_FILES_PER_CHILD = 150
_MOST_CHILDREN = 7
# While child processes parse files, this is given each unit that is ready.
Meanwhile = Callable[[Unit, Catalog], None]


class FileResult(NamedTuple):
    """What a file is when no root or chart uses it: a unit, or a reason to skip it."""

    unit: Unit | None = None
    skipped: str | None = None
    was_read: bool = False
    # The file is skipped and is not even YAML, so it may be a manifest that was overwritten or encrypted.
    unparsable: bool = False
    # The reader that the file's content calls for, as a helmfile of any name does.
    reader: str | None = None


_EXCLUDED = FileResult(skipped="excluded by the configuration")
_TEMPLATE = FileResult(was_read=True)


class Layout:
    """Which folders are charts, and which files belong to a tool, going by their names alone."""

    def __init__(self, index: TreeIndex) -> None:
        self._index = index
        self.kustomizations: set[str] = set()
        self.charts: set[str] = set()
        self.terraform: set[str] = set()
        # The Skaffold files and helmfiles, each with its tool's name.
        self.tool_files: dict[str, str] = {}

    def update(self, paths: Iterable[str]) -> set[str]:
        """Returns those of these files that came or went, and the templates of the charts among them."""
        affected = set()
        for path in paths:
            name, exists = name_of(path), path in self._index.entries
            if name == CHART_NAME or name in KUSTOMIZATION_NAMES:
                known, key = (self.charts, folder_of(path)) if name == CHART_NAME else (self.kustomizations, path)
                if (key in known) != exists:
                    known ^= {key}
                    affected.add(path)
                    if name == CHART_NAME:
                        affected.update(self._index.below(join(key, "templates/")))
            elif is_terraform_file(path):
                if (path in self.terraform) != exists:
                    self.terraform ^= {path}
                    affected.add(path)
            elif (tool := tool_of(path)) and (path in self.tool_files) != exists:
                affected.add(path)
                if self.tool_files.pop(path, None) is None:
                    self.tool_files[path] = tool
        return affected

    def is_template(self, path: str) -> bool:
        return "templates/" in path and any(
            name_of(folder) == "templates" and folder_of(folder) in self.charts for folder in folders_above(path)
        )

    def is_subchart(self, chart: str) -> bool:
        parent = folder_of(chart)
        return name_of(parent) == "charts" and folder_of(parent) in self.charts


class PlainFiles:
    def __init__(self, index: TreeIndex, layout: Layout, parallel: bool, meanwhile: Meanwhile | None = None) -> None:
        self._meanwhile = meanwhile
        self._index = index
        self._layout = layout
        self._parallel = parallel
        self.results: dict[str, FileResult] = {}
        self.read_count = 0
        self.unparsable: set[str] = set()
        # This holds the entry that each result was parsed from, and whether it was parsed without pruning.
        self._parsed_from: dict[str, tuple[Entry, bool]] = {}
        self._earlier: LRUCache[tuple[str, Entry, bool], FileResult] = LRUCache(_CACHED_VERSIONS)
        self._links: Memo[str, bool] = Memo(index)

    def update(self, paths: set[str], policy: Policy, progress: Progress) -> set[str]:
        """Looks at these paths again, and returns those whose result may have changed."""
        unpruned, unparsed, has_earlier = bool(policy.custom_rules), [], bool(self._earlier)
        paths = paths | self._links.expire(paths).keys()
        for path in sorted(paths):
            self._links.forget(path)
            entry = self._index.entries.get(path)
            if entry is None or not _may_hold_manifests(path, entry):
                self._set(path, None)
            elif policy.excludes(path):
                self._set(path, _EXCLUDED if is_candidate(path) else None)
            elif self._layout.is_template(path):
                self._set(path, _TEMPLATE)
            elif entry.kind is EntryKind.SUBMODULE:
                self._set(path, self._unlisted(path))
            elif entry.kind is EntryKind.SYMLINK:
                self._set(path, self._follow(path, unpruned))
            elif self._parsed_from.get(path) != (entry, unpruned):
                if has_earlier and (earlier := self._earlier.get((path, entry, unpruned))):
                    self._set(path, earlier, (entry, unpruned))
                else:
                    unparsed.append(path)
        for done, (path, result) in enumerate(self._parse(unparsed, unpruned, policy.catalog), 1):
            self._set(path, result, (self._index.entries[path], unpruned) if result.was_read else None)
            if done % 100 == 0 or done == len(unparsed):
                progress(done, len(unparsed))
        return paths

    def _set(self, path: str, result: FileResult | None, parsed_from: tuple[Entry, bool] | None = None) -> None:
        if before := self.results.pop(path, None):
            self.read_count -= before.was_read
            self.unparsable.discard(path)
            if source := self._parsed_from.pop(path, None):
                self._earlier[(path, *source)] = before
        if result:
            self.results[path] = result
            self.read_count += result.was_read
            if result.unparsable:
                self.unparsable.add(path)
        if parsed_from:
            self._parsed_from[path] = parsed_from

    def _unlisted(self, path: str) -> FileResult:
        """A folder that cannot be listed is entered as a submodule too, and only its tree knows which it is."""
        reason = "this is a Git submodule; scan or track its repository by itself"
        try:
            self._index.read(path)
        except UnreadableFileError as error:
            reason = str(error)
        # A submodule is another repository. It hides no node pool, since Terraform reports its own calls into one.
        return FileResult(unread_file(path, reason, ANY_WORKLOAD_KIND if "submodule" in reason else ANY_KIND))

    def _follow(self, link: str, unpruned: bool) -> FileResult | None:
        inputs = Inputs(self._index)
        try:
            target = inputs.resolve("", link)
            if not is_candidate(link):
                return None
            if is_candidate(target) and inputs.entry(target):
                return FileResult(skipped=f"a link to {target}")
            return read_alone(link, inputs.read(target), unpruned)
        except UnreachableError as error:
            return FileResult(unread_file(link, f"this is a link to a path that {error}"))
        finally:
            self._links.put(link, inputs, True)

    def _parse(self, paths: Sequence[str], unpruned: bool, catalog: Catalog) -> Iterator[tuple[str, FileResult]]:
        def parse(path: str) -> FileResult | None:
            try:
                return read_alone(path, self._index.read(path), unpruned)
            except UnreadableFileError:
                return None

        children = min(len(paths) // _FILES_PER_CHILD, cores() - 1, _MOST_CHILDREN) if self._parallel else 0
        for path, result in map_forked(parse, paths, children):
            if children and self._meanwhile and result and result.unit:
                self._meanwhile(result.unit, catalog)
            # A tree notes what it lacks, so a read that failed in a child is made again in this process.
            yield path, result or self._read_again(path, unpruned)

    def _read_again(self, path: str, unpruned: bool) -> FileResult:
        try:
            return read_alone(path, self._index.read(path), unpruned)
        except UnreadableFileError as error:
            return FileResult(None if path.endswith((".sh", ".py")) else unread_file(path, str(error)))


def read_alone(path: str, data: bytes, unpruned: bool) -> FileResult:
    """Returns what a file is when nothing else gives it a meaning."""
    if is_program(path):
        return FileResult(unread_program(path, data), reader=reader_of(path, data))
    file = read_file(path, data, unpruned)
    if file.skipped is None:
        objects = with_patches_marked(path, file.objects)
        unit = Unit(UnitKind.FILE, path, path, objects, file.broken, file.duplicates, file.gaps)
        if file.gaps:
            are_known = len(file.broken) == len(file.gaps)
            kinds = could_hold(broken.kind for broken in file.broken) if are_known else kinds_in(data)
            unit = unit._replace(incomplete=True, unread_kinds=kinds)
        return FileResult(unit, was_read=True)
    if reader := reader_of(path, data):
        return FileResult(skipped=file.skipped, was_read=True, unparsable=_is_unparsable(path, data), reader=reader)
    if unread := unread_tool_file(path, data):
        return FileResult(unread, was_read=True)
    if fragments := values_file_fragments(path, data):
        return FileResult(Unit(UnitKind.FILE, path, path, fragments), was_read=True)
    if is_unread_values_file(path, data):
        reason = "these values hold placement, but are a template or are not valid YAML"
        return FileResult(unread_file(path, reason, ANY_WORKLOAD_KIND), was_read=True)
    return FileResult(skipped=file.skipped, was_read=True, unparsable=_is_unparsable(path, data))


def _is_unparsable(path: str, data: bytes) -> bool:
    if name_of(path) in KUSTOMIZATION_NAMES:
        return False  # Its root parses it, and reports a failure.
    return data.startswith(b"\0") if len(data) > _LARGEST_SKIPPED_PARSED else not is_yaml(data)


def _may_hold_manifests(path: str, entry: Entry) -> bool:
    if is_terraform_file(path):
        return False
    if entry.kind is EntryKind.FILE:
        return is_candidate(path) or is_program(path)
    # A link with no extension is likely to stand for a folder.
    return entry.kind is EntryKind.SUBMODULE or is_candidate(path) or "." not in name_of(path)
