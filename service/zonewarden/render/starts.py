"""Lists the files at which the worklist may start, and ranks them so that the likely top-level ones go first."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Resource
from zonewarden.parse.manifest import Manifest
from zonewarden.parse.node import MISSING, scalar_text
from zonewarden.render.dispatch import Dispatcher
from zonewarden.render.files import Layout
from zonewarden.render.inputs import CHART_NAME, KUSTOMIZATION_NAMES, folder_of, folders_above, join, name_of
from zonewarden.render.kustomize.kustomization import reachable
from zonewarden.render.targets.reader import from_root
from zonewarden.render.targets.releases import configured_release, default_release
from zonewarden.render.targets.target import (
    Declaration,
    Source,
    Target,
    declares_targets,
    has_broken_declaration,
    selects_clusters,
)
from zonewarden.render.units import Unit, UnitKind

# Starts are taken in the order of these ranks.
_CERTAIN, _DECLARING, _TOOL_FILE, _ROOT, _CHART, DEPLOYED_BY_ANOTHER = range(6)


class Start(NamedTuple):
    # Starts of one rank are rendered side by side.
    rank: tuple[int, ...]
    # The start is skipped if something deploys this file.
    path: str
    # It is a target to render, or a unit that exists already, or a tool's own file.
    what: Target | Unit | Declaration


def parents_first(starts: Iterable[Start], written: Iterable[Manifest]) -> list[Start]:
    """A start inside a folder that a declaration elsewhere names is likely to be deployed by it, so it goes later."""
    named_from: dict[str, set[str]] = defaultdict(set)
    for manifest in filter(declares_targets, written):
        spec = manifest.root["spec"]
        for source in (spec, spec["source"], *spec["sources"].elements):
            if source["path"]:
                named_from[from_root(scalar_text(source["path"]))].add(folder_of(manifest.resource.path))

    def rank(start: Start) -> tuple[int, ...]:
        if start.rank[0] not in (_DECLARING, _TOOL_FILE):
            return start.rank
        own = {folder_of(start.path)}
        parents = sum(not named_from.get(folder, own) <= own for folder in folders_above(start.path))
        return *start.rank, parents, start.path.count("/")

    return [start._replace(rank=rank(start)) for start in starts]


def certain_starts(terraform: Iterable[Unit], policy: Policy) -> list[Start]:
    """The configuration's releases and Terraform's units are deployed whatever else is found."""
    releases = [Start((_CERTAIN,), "", configured_release(entry)) for entry in dict.fromkeys(policy.helm)]
    return releases + [Start((_CERTAIN,), "", unit) for unit in terraform]


def file_starts(
    tool_files: Mapping[str, str], written: Mapping[str, Unit], in_roots: Collection[str], policy: Policy
) -> Iterator[Start]:
    """`tool_files` gives each file's reader."""
    for path, unit in sorted(written.items()):
        if has_broken_declaration(unit):
            yield Start((_CERTAIN,), "", _file_declaration("broken", path))
        if path in in_roots:
            continue
        if any(map(selects_clusters, unit.objects)):
            yield Start((_ROOT,), path, Target(UnitKind.DIRECTORY, path, path, Source(), resources=(path,)))
        elif any(map(declares_targets, unit.objects)):
            yield Start((_DECLARING,), path, unit)
    for path, tool in tool_files.items():
        if not policy.excludes(path):
            yield Start((_TOOL_FILE,), path, _file_declaration(tool, path))


def _file_declaration(reader: str, path: str) -> Declaration:
    return Declaration(Manifest(Resource("", reader, None, name_of(path), path), MISSING), path, path)


def chart_starts(dispatcher: Dispatcher, layout: Layout, charts: Sequence[str]) -> Iterator[Start]:
    """A chart that another depends on is judged there, as a base is judged in its overlays."""
    dependencies = {folder for chart in charts for folder in dispatcher.chart(chart).dependencies}
    for chart in charts:
        facts, path = dispatcher.chart(chart), join(chart, CHART_NAME)
        if chart not in dependencies and not facts.is_library and not layout.is_subchart(chart):
            yield Start((_DECLARING if facts.may_declare else _CHART,), path, default_release(chart))
            for values in facts.other_values:
                reason = "nothing in Git installs the chart with these values, so what it then deploys is not checked"
                gap = Gap(values, 1, f"{reason}; list them under `helm`")
                name = f"{chart or '.'} ({name_of(values)})"
                target = Target(UnitKind.DIRECTORY, name, values, Source(), resources=(), gaps=(gap,))
                yield Start((_CHART,), values, target)


def root_starts(dispatcher: Dispatcher, layout: Layout, policy: Policy) -> tuple[list[Start], set[str]]:
    """Returns the kustomizations that no other one uses, and every file that any of them uses."""
    own = [path for path in layout.kustomizations if not policy.excludes(path)]
    own.sort(key=lambda path: -KUSTOMIZATION_NAMES.index(name_of(path)))
    own = list({folder_of(path): path for path in own}.values())
    # An excluded base is read too, if a root is built on it.
    found = reachable(own, dispatcher.kustomization)
    used = {path for kustomization in found.values() for path in kustomization.used if path != kustomization.path}
    starts, covered = [], set[str]()
    # Those that nothing uses come first. Whatever is left over after them is in a cycle.
    for path in sorted(found.keys() & own, key=lambda path: (path in used, path)):
        if path not in covered:
            reached = reachable([path], dispatcher.kustomization)
            covered |= reached.keys()
            declares = any(kustomization.declares_targets for kustomization in reached.values())
            target = Target(UnitKind.KUSTOMIZE, folder_of(path) or ".", path, Source(folder_of(path)))
            starts.append(Start((_DECLARING if declares else _ROOT,), path, target))
    return starts, used | found.keys()
