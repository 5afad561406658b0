"""Evaluates one tree after another, re-checking only what each change can reach."""

import gc
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Coverage, Gap, Skipped
from zonewarden.core.finding import EVERY, Resource, file_key, object_key
from zonewarden.core.foreign import MOUNTS, FindTree, mount_point
from zonewarden.core.parallel import cores, map_forked
from zonewarden.core.text import printable
from zonewarden.core.tree import Tree
from zonewarden.engine.binding import NO_MENTIONS, Binding, Directory, Mentions, mentions_of
from zonewarden.engine.check import check_entity, check_syntax, failure_gap
from zonewarden.engine.cluster_report import cluster_report
from zonewarden.engine.clusters import ClusterReport
from zonewarden.engine.dependencies import Dependencies, text_of
from zonewarden.engine.excerpts import ExcerptReader, quoted_paths
from zonewarden.engine.exports import Export, Exporter, Others, deployed_as
from zonewarden.engine.imports import ALONE, ignored_note, imported_entities, join
from zonewarden.engine.nearest import NearestPlacements
from zonewarden.engine.results import CheckResult, Evaluation, Multiset, ResultSet, Unknowns
from zonewarden.model.adapters.kinds import entities_of
from zonewarden.model.cluster import deployment_of
from zonewarden.model.compute_class import ComputeClass
from zonewarden.model.context import Context
from zonewarden.model.entity import DeployedObject, Entity
from zonewarden.model.index import Address, Index
from zonewarden.model.infrastructure import CloudResource, NodePool
from zonewarden.model.node_spec import NodeConsumer
from zonewarden.model.prepared import PreparedEntities
from zonewarden.model.storage import StorageClass, Volume
from zonewarden.model.template_refs import TemplateRef
from zonewarden.model.unread import unread_parts
from zonewarden.parse.manifest import Manifest
from zonewarden.parse.node import is_identical
from zonewarden.placement.records import PlacementRecord
from zonewarden.render.loader import Loader
from zonewarden.render.units import Unit, UnitChanges, UnitKind
from zonewarden.rules.watched import WatchedField

if TYPE_CHECKING:
    from zonewarden.render.sandbox import FetchChart

_WORTH_FORKING = 1000
_MOST_PROCESSES = 8
# Without one of these, a repository has nothing that the placement rules check.
_CHECKED = (NodeConsumer, TemplateRef, CloudResource, StorageClass, Volume)


class _Object(NamedTuple):
    manifest: Manifest
    cluster: str | None
    entities: list[Entity]


class _Deployed(NamedTuple):
    unit: Unit
    binding: Binding
    # By position, these are the objects that do not go where the unit goes.
    exceptions: dict[int, Binding]
    # Each entity has the clusters that it is checked on: its own, or else the nearest ones.
    entities: dict[Entity, tuple[str | None, ...]]
    keys: list[str]
    # These are the objects that have entities.
    objects: Sequence[_Object] = ()


class Evaluator:
    """Holds the state of one repository. After an exception it must be thrown away."""

    def __init__(
        self,
        parallel: bool = False,
        progress: Callable[[int, int], None] | None = None,
        fetch_chart: "FetchChart | None" = None,
        is_compared: bool = True,
    ) -> None:
        """If its evaluations are never compared, it leaves out what only a comparison needs."""
        self._is_compared = is_compared
        self._prepared = prepared = PreparedEntities()
        self._loader = Loader(parallel, progress, fetch_chart, loads_once=not is_compared, meanwhile=prepared.prepare)
        self._parallel = parallel
        self._policy = Policy()
        # These are the loader's units, and those of its changes that no evaluation has seen yet.
        self._loaded: dict[str, Unit] = {}
        self._pending: dict[str, Unit | None] = {}
        self._edited: set[str] = set()
        self._exporter = Exporter()
        self._join = ALONE
        self._mentions: dict[str, Mentions] = {}
        self._directory = Directory(self._policy, {})
        self._units: dict[str, _Deployed] = {}
        self._index = Index()
        self._dependencies = Dependencies()
        self._nearest = NearestPlacements(self._index)
        self._results = ResultSet()
        self._objects: Multiset[str] = Multiset()
        self._counts: Counter[str] = Counter()
        self._terraform_roots: Multiset[str] = Multiset()
        # This holds the names and paths of incomplete units, each with whether anything of it was read.
        self._incomplete: Multiset[tuple[str, bool]] = Multiset()
        self._unparsable = frozenset[str]()
        self._unknowns = Unknowns()
        self._gaps: tuple[Gap, ...] = ()

    def evaluate(
        self, tree: Tree, policy: Policy, changed: Collection[str] | None = None, others: Others | None = None
    ) -> Evaluation:
        """`changed` holds every path that differs from the previous tree; with None the trees are compared."""
        with _collector_paused():
            self._load(tree, policy, changed, others.find_tree if others else None)
            changes, self._pending = self._pending, {}
            is_new_policy = policy.digest != self._policy.digest
            if is_new_policy:
                changes = {name: deployed.unit for name, deployed in self._units.items()} | changes | self._loaded
            self._policy = policy
            is_outdated = self._update_mentions(changes) or is_new_policy
            if others or self._join is not ALONE:
                is_outdated |= self._update_join(others, changes)
            touched = {*(self._rebind(changes) if is_outdated else ()), *map(text_of, self._edited)}
            self._edited = set()
            excerpts = self.excerpts(tree)
            stale: dict[Entity, object] = {}
            for name, unit in changes.items():
                due = self._replace(name, unit, excerpts, touched, may_keep=not is_new_policy)
                if due and name not in self._join.units:
                    stale |= dict.fromkeys(due)
            touched.update(self._index.expire_hidden(touched, self._dependencies.is_read))
            stale |= dict.fromkeys(self._dependencies.readers_of(touched))
            self._index.forget()
            self._nearest.expire(stale, touched)
            for entity, result in self._check_all(list(stale)):
                self._results.set(entity, excerpts.quote(result))
            # What is freed here need not be looked through by the collector.
            self._index.forget()
            self._prepared.clear()
            return self._summary()

    def export(
        self,
        tree: Tree,
        policy: Policy,
        changed: Collection[str] | None = None,
        find_tree: FindTree | None = None,
    ) -> Export:
        """Renders the tree and checks nothing. An evaluation of the same tree that follows renders nothing again."""
        with _collector_paused():
            self._load(tree, policy, changed, find_tree)
            excerpts = ExcerptReader(tree, self._loader.read, note_quoted=self._loader.image_tags.note_quoted)
            return self._exporter.export(self._loaded, policy, self._loader.foreign_files, excerpts)

    def named(self, repo: str, policy: Policy) -> frozenset[str]:
        """Returns the keys of the parts that the last exported tree names by itself. `wanted_keys` completes them."""
        return self._exporter.named(repo, policy)

    def excerpts(self, tree: Tree) -> ExcerptReader:
        """Returns a reader for the lines of the last tree, and of the other repositories that it rests on."""
        exported = {id(one.excerpts): one.excerpts for one in self._join.units.values()}
        return ExcerptReader(tree, self._loader.read, exported.values(), self._loader.image_tags.note_quoted)

    @property
    def wanted(self) -> frozenset[str]:
        """These are the keys of the export parts that the last evaluation asked for."""
        return self._join.wanted

    @property
    def foreign_trees(self) -> Mapping[tuple[str, str], tuple[str, str] | None]:
        return self._loader.foreign_trees

    @property
    def interrupted(self) -> bool:
        """Some render failed through the machine's fault, so the result is not the tree's own."""
        return self._loader.interrupted

    def placements(self) -> dict[str, PlacementRecord]:
        return dict(self._results.placements.current)

    def objects(self) -> frozenset[str]:
        """Returns the keys of all objects and files."""
        return frozenset(self._objects.counts)

    def watched(self) -> list[WatchedField]:
        return [field for _, field in sorted(self._results.watched.current.items())]

    def contexts(self) -> Iterator[Context]:
        """Gives the context of each of its own entities. An unbound one has one for each of the nearest clusters."""
        for name, deployed in sorted(self._units.items()):
            for entity in () if name in self._join.units else deployed.entities:
                yield from self._contexts(entity)

    def clusters(self) -> ClusterReport:
        """Describes the clusters and the unbound units of the last tree. It is worked out anew on each call."""
        units = [(each.unit, each.binding, each.entities) for _, each in sorted(self._units.items()) if each.entities]
        return cluster_report(self._directory, units, self._index, self._policy.catalog)

    def _load(self, tree: Tree, policy: Policy, changed: Collection[str] | None, find_tree: FindTree | None) -> None:
        for name, unit in self._loader.load(tree, policy.for_rendering, changed, find_tree).items():
            self._pending[name] = unit
            if unit:
                self._loaded[name] = unit
            else:
                self._loaded.pop(name, None)
        # Before the first evaluation, nothing has been quoted.
        self._edited |= self._loader.edited if self._units else set()

    def _update_join(self, others: Others | None, changes: dict[str, Unit | None]) -> bool:
        """Adds to the changes what other repositories bring about. Returns whether the clusters may have changed."""
        before = self._join
        self._join = after = join(others, self._policy, self._mentions.values(), self._loaded.values())
        for name in {*before.units, *after.units}:
            old, new = before.units.get(name), after.units.get(name)
            if old is not new and old != new:
                changes[name] = new.unit if new else None
        moved = before.taken_files.keys() ^ after.taken_files.keys()
        moved.update(after.taken_files if before.taken_objects != after.taken_objects else ())
        moved.update(path for path, _ in before.taken_in_part.items() ^ after.taken_in_part.items())
        changes |= {name: unit for name, unit in self._loaded.items() if unit.path in moved} if moved else {}
        self._index.guessed_paths = after.guessed_paths
        for failed, by in ((before.failed, -1), (after.failed, 1)):
            self._incomplete.change(((mount_point(repo, ""), False) for repo in failed), by)
        return any(getattr(before, name) != getattr(after, name) for name in ("mentions", "held_with", "closed"))

    def _rebind(self, changes: dict[str, Unit | None]) -> list[Address]:
        """Makes the directory again, and adds to the changes each unit that now goes somewhere else."""
        policy, joined = self._policy, self._join
        self._directory = Directory(
            policy, {**self._mentions, **joined.mentions}, policy.central_clusters, joined.held_with, joined.closed
        )
        self._results.set(Directory, CheckResult(gaps=self._directory.gaps))
        for name, deployed in self._units.items():
            if name not in changes and self._bind(deployed.unit) != (deployed.binding, deployed.exceptions):
                changes[name] = self._loaded.get(name, deployed.unit)
        return self._index.set_clusters(self._directory.clusters)

    def _update_mentions(self, changes: UnitChanges) -> bool:
        """Returns whether any unit says something else of clusters than it did."""
        differs = False
        for name, unit in changes.items():
            mentions = mentions_of(unit, self._policy) if unit and name in self._loaded else NO_MENTIONS
            differs |= mentions != self._mentions.pop(name, NO_MENTIONS)
            if mentions is not NO_MENTIONS:
                self._mentions[name] = mentions
        return differs

    def _bind(self, unit: Unit) -> tuple[Binding, dict[int, Binding]]:
        mentions = self._mentions.get(unit.name) or self._join.mentions.get(unit.name, NO_MENTIONS)
        return self._directory.bind(unit, mentions)

    def _replace(
        self, name: str, unit: Unit | None, excerpts: ExcerptReader, touched: set[Address], may_keep: bool
    ) -> list[Entity]:
        """Returns the unit's entities that need a check. `touched` gains the addresses of those that came or went."""
        gone: dict[Entity, list[Address]] = {}
        if before := self._units.pop(name, None):
            self._results.set(name)
            if not before.unit.path.startswith(MOUNTS):
                self._count(before, -1)
            # Those that stay are indexed again too, which keeps the order that a first scan would give them.
            gone = {entity: self._index.remove(entity) for entity in before.entities}
        due = []
        if unit:
            self._units[name] = after = self._deploy(unit, excerpts, before if may_keep else None)
            for entity, clusters in after.entities.items():
                addresses = [] if self._is_ignored(entity) else self._index.add(entity)
                if gone.pop(entity, None) is None:
                    due.append(entity)
                    touched.update(addresses)
                elif before and (before.binding, before.entities[entity]) != (after.binding, clusters):
                    due.append(entity)
        for entity, addresses in gone.items():
            self._results.set(entity)
            self._dependencies.forget(entity)
            self._nearest.forget(entity)
            touched.update(addresses)
        return due

    def _deploy(self, unit: Unit, excerpts: ExcerptReader, before: _Deployed | None) -> _Deployed:
        binding, exceptions = self._bind(unit)
        entities: dict[Entity, tuple[str | None, ...]] = {}
        if imported := self._join.units.get(unit.name):
            catalog = self._policy.catalog
            entities = {one: () for id in binding.bound_to for one in imported_entities(imported, id, catalog)}
            return _Deployed(unit, binding, exceptions, entities, [])
        is_terraform = unit.kind is UnitKind.TERRAFORM
        if unit.path in self._join.taken_files and not (unit.declared_at or unit.cluster or is_terraform):
            # The repository that deploys it judges it, with the values and the cluster that it really gets.
            if (rendered := self._join.taken_in_part.get(unit.path)) is not None:
                # What nobody has judged since it was handed over must not close.
                unit = unit._replace(lost=unit.lost | {manifest.resource.path for manifest in unit.objects} - rendered)
            unit = unit._replace(objects=(), gaps=unit.gaps if unit.kind is UnitKind.FILE else (), incomplete=False)
        is_compared = self._is_compared
        keys = [file_key(unit.name)] if is_compared and unit.kind is UnitKind.FILE else []
        failures: dict[str, Gap] = {}
        earlier, objects = _objects_to_keep(before, unit), []
        for position, manifest in enumerate(unit.objects):
            own, resource = exceptions.get(position, binding), manifest.resource
            for cluster in own.bound_to:
                if cluster and self._is_judged_elsewhere(unit, resource, cluster):
                    continue
                if is_compared:
                    keys.append(object_key(cluster, unit.name, resource))
                obj = DeployedObject(manifest, unit, cluster)
                try:
                    found = (earlier and _kept(earlier.pop((resource, cluster), None), obj)) or self._entities(obj)
                except Exception as error:
                    gap = failure_gap(resource.path, manifest.root.line, f"reading {resource}", error)
                    failures[object_key(cluster, unit.name, resource)] = gap
                    continue
                for entity in found:
                    entities[entity] = (cluster,) if cluster else own.clusters
                if found and is_compared:
                    objects.append(_Object(manifest, cluster, found))
        if unit.incomplete or unit.broken:
            # The part that was not read may hold more for any cluster that the rest goes to.
            for cluster in dict.fromkeys(id for each in (binding, *exceptions.values()) for id in each.bound_to):
                entities |= dict.fromkeys(unread_parts(unit, cluster), (cluster,))
        if unit.gaps or unit.broken or unit.duplicates or failures:
            findings = check_syntax(unit, binding.bound_to[0] if len(binding.bound_to) == 1 else None, self._policy)
            # A reason may quote a URL with its password.
            gaps = (*(gap._replace(reason=printable(gap.reason)) for gap in unit.gaps), *failures.values())
            undecided = tuple((key, EVERY, EVERY) for key in failures)
            self._results.set(unit.name, excerpts.quote(CheckResult(findings, undecided, gaps)))
        deployed = _Deployed(unit, binding, exceptions, entities, keys, objects)
        self._count(deployed, 1)
        return deployed

    def _is_judged_elsewhere(self, unit: Unit, resource: Resource, cluster: str) -> bool:
        """Another repository's tool deploys the same object to the same cluster."""
        return unit.path in self._join.taken_files and (
            deployed_as(resource.path, resource, self._directory.clusters[cluster]) in self._join.taken_objects
        )

    def _is_ignored(self, entity: Entity) -> bool:
        """A repository that is not one of a cluster's `sources` cannot give it pools or classes."""
        is_closed = entity.cluster_name in self._directory.closed
        return is_closed and isinstance(entity, NodePool | ComputeClass) and not entity.is_imported

    def _entities(self, obj: DeployedObject) -> list[Entity]:
        found = self._prepared.take(obj, self._policy.catalog) or entities_of(obj, self._policy.catalog)
        # Custom rules can be about any kind.
        return found or ([Entity(obj)] if self._policy.custom_rules_for(obj.manifest.resource.path) else [])

    def _count(self, deployed: _Deployed, by: int) -> None:
        unit = deployed.unit
        if deployed.keys:
            self._objects.change(deployed.keys, by)
        self._counts["objects"] += by * len(unit.objects)
        for entity in deployed.entities:
            self._counts["checked"] += by * isinstance(entity, _CHECKED)
        if unit.kind is UnitKind.TERRAFORM:
            self._terraform_roots.change([deployment_of(unit.name)], by)
        if unit.incomplete or unit.broken:
            is_partly_read = bool(unit.objects or unit.broken)
            self._incomplete.change([(unit.name, is_partly_read), (unit.path, is_partly_read)], by)
        if unit.lost:
            self._incomplete.change(((path, True) for path in unit.lost), by)

    def _check_all(self, entities: list[Entity]) -> Iterator[tuple[Entity, CheckResult]]:
        # An unbound entity is checked once for each of the nearest clusters.
        checks = sum(len(self._units[entity.deployed.unit.name].entities[entity]) for entity in entities)
        if self._parallel and checks >= _WORTH_FORKING:
            # Sending every look-up back would cost more than it saves a scan, which seldom sees a second tree.
            self._dependencies.note_unknown(entities)
            yield from map_forked(self._check, entities, min(cores(), _MOST_PROCESSES) - 1)
            return
        for entity in entities:
            result = self._check(entity)
            self._dependencies.note(entity, self._index.reads.union(map(text_of, quoted_paths(result))))
            yield entity, result

    def _check(self, entity: Entity) -> CheckResult:
        self._index.start_reading()
        is_guess = self._units[entity.deployed.unit.name].binding.is_guess
        return check_entity(self._contexts(entity), self._policy, self._nearest, is_guess, self._is_compared)

    def _contexts(self, entity: Entity) -> list[Context]:
        clusters = self._units[entity.deployed.unit.name].entities[entity]
        return [Context(entity, self._index, self._policy.catalog, cluster) for cluster in clusters]

    def _summary(self) -> Evaluation:
        results, unparsable = self._results, self._loader.unparsable
        steps = [*results.unknown_checks.step(), *results.unknown_inputs.step(), *self._incomplete.step()]
        if any(steps) or unparsable is not self._unparsable:
            unread, partly = ({n for n, some in self._incomplete.counts if some is wanted} for wanted in (False, True))
            self._unparsable, checks = unparsable, frozenset(results.unknown_checks.counts)
            self._unknowns = Unknowns(unparsable | unread, frozenset(partly), checks, results.inputs_by_object())
        if any(results.gaps.step()):
            self._gaps = tuple(sorted(results.gaps.counts))
        placements = {key: after for key, (_, after) in results.placements.step().items()}
        appeared, vanished = self._objects.step()
        return Evaluation(
            findings=results.findings(),
            unknowns=self._unknowns,
            coverage=self._coverage(),
            appeared=frozenset(appeared),
            vanished=frozenset(vanished),
            fields=results.watched.step(),
            placements=placements,
        )

    def _coverage(self) -> Coverage:
        self._terraform_roots.step()
        taken = self._join.taken_files
        elsewhere = sorted({unit.path for unit in self._loaded.values() if unit.path in taken}) if taken else []
        own = (each for name, each in self._units.items() if name in self._loaded) if self._directory.closed else ()
        ignored = {entity.cluster_name or "" for each in own for entity in each.entities if self._is_ignored(entity)}
        ruled_out = {
            *self._join.notes,
            *(ignored_note(self._join.repo, self._directory.clusters[id].name) for id in ignored),
        }
        notes = [*sorted(ruled_out), *(Skipped(path, printable(f"judged by {taken[path]}")) for path in elsewhere)]
        return Coverage(
            files=self._loader.files,
            objects=self._counts["objects"],
            workloads=len(self._results.placements.current),
            gaps=self._gaps,
            skipped=(*self._loader.skipped, *notes) if notes else self._loader.skipped,
            terraform_roots=len(self._terraform_roots.counts),
            checked=self._counts["checked"] + len(elsewhere),
        )


def _objects_to_keep(before: _Deployed | None, unit: Unit) -> dict[tuple[Resource, str | None], _Object]:
    """An entity reads its own object and what its unit says of itself, so it can outlive a change of the others."""
    if before is None or before.unit._replace(objects=(), gaps=()) != unit._replace(objects=(), gaps=()):
        return {}
    return {(one.manifest.resource, one.cluster): one for one in before.objects}


def _kept(earlier: _Object | None, obj: DeployedObject) -> list[Entity]:
    """Returns the earlier object's entities if it has not changed. Then neither they nor their readers are checked."""
    if earlier is None:
        return []
    old, new = earlier.manifest, obj.manifest
    if old.is_fragment != new.is_fragment or not is_identical(old.root, new.root):
        return []
    # The earlier unit would otherwise stay in memory, with all its objects.
    moved = {id(entity.deployed): entity.deployed._replace(unit=obj.unit) for entity in earlier.entities}
    for entity in earlier.entities:
        entity.deployed = moved[id(entity.deployed)]
    return earlier.entities


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nearly all that an evaluation allocates stays alive, so collecting meanwhile only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
