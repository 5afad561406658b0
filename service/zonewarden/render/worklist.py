"""Works out what a repository deploys: declarations give targets, and a rendered target may hold more declarations.

Work starts at every file that may stand by itself: a declaring file, a Kustomize root, a chart. The likely top-level
ones go first, and a start is skipped once something deploys its file. If that shows only after it was followed, the
list is worked through again with that start last. Readers and renderers are cached, so another pass costs little.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Gap
from zonewarden.core.foreign import MOUNTS
from zonewarden.parse.manifest import VALUES_KIND, Manifest
from zonewarden.render.dispatch import Dispatcher, Output, digest, gap_target
from zonewarden.render.starts import DEPLOYED_BY_ANOTHER, Start, parents_first
from zonewarden.render.targets.config_sync import ClusterSelectors
from zonewarden.render.targets.flux import config_maps_of
from zonewarden.render.targets.lookup import ObjectIndex, Query
from zonewarden.render.targets.target import (
    IN_CLUSTER,
    UNKNOWN_CLUSTER,
    Declaration,
    Target,
    cluster_folder,
    declares_targets,
    matters_to_readers,
    selects_clusters,
)
from zonewarden.render.units import Deployed, Unit, UnitKind

MAX_DEPTH = 10
MAX_RENDERS = 5000
MAX_FILE_TARGETS = 100_000
_MOST_PASSES = 8
# Each commit goes through all the starts, and nearly all are as they were.
_start_digest = lru_cache(maxsize=1024)(digest)


class _Item(NamedTuple):
    """A declaration on the list."""

    declaration: Declaration
    start: str
    # The declarations that led to it, itself included.
    chain: tuple[Declaration, ...]


class _Render(NamedTuple):
    """A target on the list. It has the start and the chain of its declaration."""

    digest: bytes
    target: Target
    start: str
    chain: tuple[Declaration, ...]


class _Taken(NamedTuple):
    unit: Unit
    # It is empty for a unit that no target gave.
    digest: bytes
    # This is the start whose own unit it is, if any.
    own_start: str
    selects_clusters: bool


class _LimitError(Exception):
    """The text is the reason for a gap."""


def deployed_units(
    dispatcher: Dispatcher, starts: Iterable[Start], written: Mapping[str, Unit], in_roots: set[str], policy: Policy
) -> Deployed:
    """`written` has the files whose objects matter to readers, and `in_roots` those of Kustomize and Terraform."""
    objects = [manifest for path in sorted(written) for manifest in written[path].objects]
    starts = parents_first(starts, objects)
    late: list[str] = []
    bootstraps: dict[str, set[str]] = {}
    for _ in range(_MOST_PASSES):
        work = _Pass(dispatcher, policy, objects, in_roots, bootstraps)
        places = {path: (DEPLOYED_BY_ANOTHER, place) for place, path in enumerate(late)}
        work.run(start._replace(rank=places.get(start.path, start.rank)) for start in starts)
        too_early = [path for path in work.followed if work.deployers.get(path, set()) - {path}]
        if not too_early and work.bootstraps.keys() <= bootstraps.keys():
            break
        late = [path for path in late if path not in too_early] + too_early
        bootstraps = work.bootstraps | bootstraps
    dispatcher.forget_unused()
    units, names = {}, defaultdict(list)
    for key, unit in work.units():
        units[unit.name] = unit
        names[key].append(unit.name)
    return Deployed(units, in_roots | work.used, names)


class _Pass:
    def __init__(
        self,
        dispatcher: Dispatcher,
        policy: Policy,
        written: Iterable[Manifest],
        in_roots: Collection[str],
        known_bootstraps: Mapping[str, set[str]],
    ) -> None:
        self._dispatcher = dispatcher
        self._policy = policy
        self._known_bootstraps = known_bootstraps
        self._objects = ObjectIndex(written, lambda path: path in in_roots or path in self.used)
        self._seen: set[bytes | Target] = set()
        self._renders = self._files = 0
        self._overridden: dict[str, Gap] = {}
        self._items: list[_Item] = []
        self._units: list[_Taken] = []
        self.used: set[str] = set()
        self.followed: list[str] = []
        # Each file has the starts that lead to something that deploys it.
        self.deployers: dict[str, set[str]] = defaultdict(set)
        # These declarations deploy their start's own file. Its other declarations are applied only through them.
        self.bootstraps: dict[str, set[str]] = {}

    def run(self, starts: Iterable[Start]) -> None:
        for _, group in groupby(sorted(starts, key=lambda start: start[:2]), key=lambda start: start.rank):
            targets = []
            for _, path, what in group:
                if path in self.deployers:
                    continue
                self.followed.append(path)
                if isinstance(what, Declaration):
                    self._items.append(_Item(what, path, ()))
                elif isinstance(what, Unit):
                    self._take(what, tuple(filter(matters_to_readers, what.objects)), path, ())
                elif not self._policy.excludes(what.path):
                    target = self._as_overridden(what) if path and what.kind is not UnitKind.DIRECTORY else what
                    targets.append(_Render(_start_digest(target), target, path, ()))
            self._render(targets)
            while self._items:
                self._render([found for item in self._next_items() for found in self._targets(item)])

    def _as_overridden(self, target: Target) -> Target:
        """Whatever deploys a folder without being followed may set any value, and names its own cluster."""
        gap = self._overridden.get(target.source.path)
        return target._replace(gaps=(gap,), destinations=(UNKNOWN_CLUSTER,)) if gap else target

    def _next_items(self) -> list[_Item]:
        """A declaration whose ConfigMap is not deployed yet waits, since another target may still make it."""
        ready = {id(item) for item in self._items if not self._lacks_config_map(item.declaration)}
        # Only a Kustomization is likely to make the ConfigMap that a HelmRelease waits for.
        ready = ready or {id(item) for item in self._items if item.declaration.manifest.resource.kind != "HelmRelease"}
        items = [item for item in self._items if id(item) in ready or not ready]
        self._items = [item for item in self._items if ready and id(item) not in ready]
        return items

    def _lacks_config_map(self, declaration: Declaration) -> bool:
        namespace = declaration.manifest.resource.namespace
        queries = (Query("", "ConfigMap", name, namespace, declaration) for name in config_maps_of(declaration))
        return not all(map(self._objects.deployed, queries))

    def _targets(self, item: _Item) -> list[_Render]:
        declaration, start, chain = item
        try:
            targets = self._new_targets(item)
        except _LimitError as error:
            root = declaration.manifest.root
            target = gap_target(declaration, [Gap(root.path or declaration.path, max(root.line, 1), str(error))])
            targets = {digest(target): target}
        return [_Render(key, one, start, chain) for key, one in targets.items() if not self._policy.excludes(one.path)]

    def _new_targets(self, item: _Item) -> dict[bytes, Target]:
        if len(item.chain) > MAX_DEPTH:
            raise _LimitError(f"declarations nest more than the limit of {MAX_DEPTH} deep")
        self._count(0, 0)
        reading = self._dispatcher.read(item.declaration, self._objects, self._policy)
        new = {}
        for key, target in reading.targets.items():
            # Many Skaffold files may name one root, which is deployed once.
            is_shared = not item.chain and target.kind is not UnitKind.HELM
            if (identity := target._replace(declared_at=None) if is_shared else key) not in self._seen:
                self._seen.add(identity)
                new[key] = target
        files = sum(target.kind is UnitKind.DIRECTORY for target in new.values())
        self._count(len(new) - files, files)
        self._overridden.update(reading.overridden)
        self._claim(reading.used, item.start, item.chain)
        return new

    def _count(self, renders: int, files: int) -> None:
        """Once a limit is passed, no further declaration is read."""
        self._renders, self._files = self._renders + renders, self._files + files
        if self._renders > MAX_RENDERS or self._files > MAX_FILE_TARGETS:
            is_renders = self._renders > MAX_RENDERS
            limit = f"{MAX_RENDERS:,} roots and releases" if is_renders else f"{MAX_FILE_TARGETS:,} files"
            raise _LimitError(f"the repository's declarations deploy more than the limit of {limit}")

    def _render(self, jobs: Sequence[_Render]) -> None:
        outputs = self._dispatcher.render([job[:2] for job in jobs], self._policy)
        for (key, target, start, chain), (unit, used, for_readers) in zip(jobs, _last_wins(jobs, outputs), strict=True):
            # A start's own render uses the start's file, and does not deploy it.
            self._claim(used if target.declared_at else used - {start}, start, chain)
            self.used |= used
            if unit.incomplete:
                unit = unit._replace(foreign_files=frozenset(path for path in used if path.startswith(MOUNTS)))
            if unit.objects or unit.gaps or unit.kind is UnitKind.KUSTOMIZE:
                self._take(unit, for_readers, start, chain, key)

    def _claim(self, paths: Collection[str], start: str, chain: tuple[Declaration, ...]) -> None:
        self.used.update(paths)
        for path in paths:
            self.deployers[path].add(start)
        if start in paths and chain:
            self.bootstraps.setdefault(start, set()).add(chain[0].manifest.resource.identity)

    def _take(
        self, unit: Unit, for_readers: Sequence[Manifest], start: str, chain: tuple[Declaration, ...], key: bytes = b""
    ) -> None:
        """Keeps a unit, and puts its declarations on the list."""
        if unit.kind is not UnitKind.FILE:
            own = "" if unit.declared_at else start
            if unit.declared_at:
                paths = (start, *(parent.manifest.resource.path for parent in chain), unit.declared_at.path)
                unit = unit._replace(declared_in=tuple(dict.fromkeys(filter(None, paths))))
            self._units.append(_Taken(unit, key, own, any(map(selects_clusters, for_readers))))
        if not for_readers:
            return
        destinations = self._destinations(unit)
        scope = (() if destinations == IN_CLUSTER else destinations) or cluster_folder(unit.path) or (start,)
        bootstraps = None if chain else self._known_bootstraps.get(start)
        for manifest in for_readers:
            declaration = Declaration(manifest, unit.name, unit.path, destinations, scope)
            identity = manifest.resource.identity
            if bootstraps is None:
                self._objects.add(declaration)
            # A declaration that deploys itself, as a bootstrap does, is followed once.
            is_new = not any(_is_same(declaration, parent) for parent in chain)
            if declares_targets(manifest) and is_new and (bootstraps is None or identity in bootstraps):
                self._items.append(_Item(declaration, start, (*chain, declaration)))

    def _destinations(self, unit: Unit) -> tuple[str, ...]:
        """Returns the cluster that a unit's own objects are applied to, as far as the files tell."""
        if unit.cluster:
            return (unit.cluster,)
        by_path = [cluster.name for cluster in self._policy.clusters_of(unit.path) if cluster.paths]
        return tuple(by_path) if len(by_path) == 1 else unit.destinations

    def units(self) -> Iterator[tuple[bytes, Unit]]:
        kept = [taken for taken in self._units if not (taken.own_start and taken.own_start in self.deployers)]
        selectors = ClusterSelectors(self._objects, self._policy)
        for unit, taken in zip(_named_apart([taken.unit for taken in kept]), kept, strict=True):
            for part in selectors.split(unit) if taken.selects_clusters or selectors.select_namespaces else [unit]:
                yield taken.digest, part


def _last_wins(jobs: Sequence[_Render], outputs: Sequence[Output]) -> Iterator[Output]:
    """Where several sources of an Application give the same object, Argo CD applies only the last one's."""

    def key(job: _Render, manifest: Manifest) -> Hashable:
        return job.chain, job.target.declared_at, job.target.destinations, manifest.resource.identity

    last = {
        key(job, manifest): job.target.source_number
        for job, output in zip(jobs, outputs, strict=True)
        if job.target.source_number
        for manifest in output.unit.objects
        if manifest.resource.kind != VALUES_KIND
    }
    for job, (unit, used, for_readers) in zip(jobs, outputs, strict=True):
        if number := job.target.source_number:
            kept = tuple(one for one in unit.objects if last.get(key(job, one), number) == number)
            unit, for_readers = unit._replace(objects=kept), tuple(filter(matters_to_readers, kept))
        yield Output(unit, used, for_readers)


def _is_same(one: Declaration, other: Declaration) -> bool:
    """A hub may deploy a namesake of its own declaration to another cluster."""
    ours, theirs = one.manifest.resource, other.manifest.resource
    return ours.identity == theirs.identity and (ours.path == theirs.path or one.scope == other.scope)


def _named_apart(units: Sequence[Unit]) -> Iterator[Unit]:
    """A unit has the name of its source while it is the only one with that name."""
    counts, seen = Counter(unit.name for unit in units), Counter[str]()
    for unit in units:
        name = unit.name
        if counts[name] > 1 and unit.declared_at:
            words = [] if unit.declared_at.message in name else [unit.declared_at.message]
            words += (f"on {destination}" for destination in unit.destinations[:1])
            name = f"{name} ({' '.join(words)})" if words else name
        seen[name] += 1
        name = f"{name} #{seen[name]}" if seen[name] > 1 else name
        yield unit if name == unit.name else unit._replace(name=name)
