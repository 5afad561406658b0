"""Turns the parts of other repositories' exports that an evaluation asks for into units. They are read, not checked."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from zonewarden.catalog.catalog import Catalog
from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Skipped
from zonewarden.core.finding import Location, Resource
from zonewarden.core.foreign import MOUNTS, mount_point
from zonewarden.core.text import printable
from zonewarden.engine.binding import Mentions
from zonewarden.engine.exports import (
    BROKEN_PART,
    CLUSTER_PARTS,
    FOLDER_PARTS,
    UNBOUND_PART,
    UNREAD_PART,
    Entry,
    Others,
    named_keys,
    read_part,
    wanted_keys,
)
from zonewarden.model import keys, labels
from zonewarden.model.adapters.kinds import entities_of
from zonewarden.model.cluster import FACTS, Description, Fact
from zonewarden.model.entity import DeployedObject, Entity
from zonewarden.model.infrastructure import ClusterObject
from zonewarden.model.node_spec import NodeConsumer
from zonewarden.model.unread import unread_parts
from zonewarden.parse.manifest import Manifest
from zonewarden.parse.node import MISSING, Node
from zonewarden.render.units import Unit, UnitKind


class ImportedUnit(NamedTuple):
    unit: Unit
    mentions: Mentions
    entry: Entry
    # The keys are as in `Part.excerpts`, with foreign paths.
    excerpts: dict[str, tuple[str, int]]
    # Nothing but a folder's name, or `with`, ties its objects to the cluster.
    is_guess: bool


class Join(NamedTuple):
    """What the other repositories mean for one evaluation."""

    units: Mapping[str, ImportedUnit] = {}
    mentions: Mapping[str, Mentions] = {}
    held_with: tuple[str, ...] = ()
    # These are the keys of the parts that were asked for, whether or not any repository has them.
    wanted: frozenset[str] = frozenset()
    # Other repositories deploy these files of this one, and so judge them. The value is one such repository.
    taken_files: Mapping[str, str] = {}
    taken_objects: frozenset[str] = frozenset()
    # Their renders of these files are incomplete. The value has the files whose objects they got all the same.
    taken_in_part: Mapping[str, frozenset[str]] = {}
    guessed_paths: frozenset[str] = frozenset()
    # These repositories cannot take a violation back now.
    failed: frozenset[str] = frozenset()
    # The `sources` of these clusters leave this repository out.
    closed: frozenset[str] = frozenset()
    # Each note says what `sources` ruled out.
    notes: tuple[Skipped, ...] = ()
    # This is the evaluated repository's name.
    repo: str = ""


ALONE = Join()
IGNORED = "what it defines for cluster"


def ignored_note(repo: str, cluster: str) -> Skipped:
    reason = f"{IGNORED} {cluster} is ignored, as it is not one of the cluster's `sources`"
    return Skipped(printable(repo), printable(reason))


def join(others: Others | None, policy: Policy, mentions: Collection[Mentions], own: Collection[Unit]) -> Join:
    """Imports the parts for every name that the repository's own tree may mean a cluster by."""
    if others is None:
        return ALONE
    exports, me = others.exports, others.repo
    wanted = wanted_keys(named_keys(me, policy, mentions, own), exports, others.held_with)
    guarded = {cluster.name.lower(): cluster for cluster in policy.central_clusters if cluster.sources is not None}
    closed = frozenset(cluster.name for cluster in guarded.values() if not cluster.may_be_defined_by(me))
    notes = {ignored_note(me, d.name) for one in mentions for _, d in (*one.clusters, *one.pools) if d.name in closed}
    parts = [(repo, key) for key in wanted for repo in exports.under(key)]
    parts += [
        (repo, key) for repo in others.held_with for key in (UNBOUND_PART, UNREAD_PART) if key in exports.of(repo)
    ]
    units, seen = dict[str, ImportedUnit](), set[tuple[str, str, bool]]()
    files, objects, in_part = dict[str, str](), set[str](), dict[str, frozenset[str]]()
    for repo, key in sorted(part for part in parts if part[0] != me):
        text, has_failed = exports.of(repo)[key], exports.has_failed(repo)
        guard = guarded.get(key.partition(":")[2]) if key.startswith((CLUSTER_PARTS, FOLDER_PARTS)) else None
        if guard and not guard.may_be_defined_by(repo):
            if any(
                entry.objects or (entry.cluster and entry.cluster.says_something) for entry in read_part(text).entries
            ):
                notes.add(ignored_note(repo, guard.name))
        elif key in (UNREAD_PART, BROKEN_PART):
            barred = frozenset(cluster.name for cluster in guarded.values() if not cluster.may_be_defined_by(repo))
            unread = _unread_terraform(repo, key, read_part(text).entries[0].unread_kinds, barred)
            units[unread.unit.name] = unread
        # Many repositories configure a cluster in the same words.
        elif (key, text, has_failed) not in seen or repo in others.held_with or read_part(text).excerpts:
            seen.add((key, text, has_failed))
            files |= dict.fromkeys(read_part(text).files, repo)
            objects |= read_part(text).deployed
            in_part |= dict.fromkeys(read_part(text).incomplete, read_part(text).rendered)
            units |= {one.unit.name: one for one in _units(repo, key, text, has_failed)}
    if any(one.is_guess for one in units.values()):
        # What a tool deploys to a known cluster is no longer guessed to be in others.
        certain = (*own, *(one.unit for one in units.values() if not one.is_guess))
        deployed = {manifest.resource.path for unit in certain for manifest in unit.objects}
        units |= {name: _without(one, deployed) for name, one in units.items() if one.is_guess}
    guesses = (one.unit for one in units.values() if one.is_guess)
    return Join(
        units=units,
        mentions={name: one.mentions for name, one in units.items()},
        held_with=others.held_with,
        wanted=wanted,
        taken_files=files,
        taken_objects=frozenset(objects),
        taken_in_part=in_part,
        guessed_paths=frozenset(manifest.resource.path for unit in guesses for manifest in unit.objects),
        failed=exports.failed,
        closed=closed,
        notes=tuple(sorted(notes)),
        repo=me,
    )


def _without(imported: ImportedUnit, paths: Collection[str]) -> ImportedUnit:
    unit = imported.unit
    kept = tuple(manifest for manifest in unit.objects if manifest.resource.path not in paths)
    return imported if kept == unit.objects else imported._replace(unit=unit._replace(objects=kept))


@lru_cache(maxsize=1024)
def _units(repo: str, key: str, text: str, has_failed: bool) -> list[ImportedUnit]:
    """The result is kept, since every repository that feeds a cluster imports the same parts."""
    part, mount = read_part(text), mount_point(repo, "") + "/"
    excerpts = {_mounted(place, mount): excerpt for place, excerpt in part.excerpts.items()}
    found = []
    for number, entry in enumerate(part.entries):
        name, cluster = f"{mount}{key}/{number}", entry.cluster
        if has_failed:
            # The cluster keeps its identity, so that what was bound to it stays bound.
            cluster = cluster and cluster._replace(facts=(), has_all_pools=False)
            entry = Entry(cluster, unread_kinds=_kinds_in(entry))
        objects = tuple(
            Manifest(resource._replace(path=_mounted(resource.path, mount)), _unpacked(root, mount))
            for resource, root in entry.objects
        )
        unit = Unit(UnitKind.DIRECTORY, name, mount, objects, incomplete=bool(entry.unread_kinds))
        mentions = Mentions(repo=repo, folder=key.removeprefix(FOLDER_PARTS) if key.startswith(FOLDER_PARTS) else None)
        if cluster:
            cluster = _relocated(cluster, mount)._replace(repo=repo, unit=name)
            described = ((0, cluster),) if cluster.says_something else ()
            mentions = Mentions(described, (), (cluster,), repo=repo, adds_cluster=not key.startswith("namespace:"))
        is_guess = key == UNBOUND_PART or key.startswith(FOLDER_PARTS)
        found.append(ImportedUnit(unit._replace(unread_kinds=entry.unread_kinds), mentions, entry, excerpts, is_guess))
    return found


@lru_cache(maxsize=1024)
def _unread_terraform(repo: str, key: str, kinds: frozenset[str], barred: frozenset[str]) -> ImportedUnit:
    mount = mount_point(repo, "") + "/"
    unit = Unit(UnitKind.TERRAFORM, mount + key, mount, incomplete=True, unread_kinds=kinds)
    return ImportedUnit(unit, Mentions(repo=repo, for_all_but=barred), Entry(), {}, is_guess=False)


def _kinds_in(entry: Entry) -> frozenset[str]:
    """A repository that fails hides only the kinds of object that it last gave the cluster."""
    return entry.unread_kinds.union(
        (resource.kind for resource, _ in entry.objects),
        keys.INFRASTRUCTURE_KINDS if entry.cluster and entry.cluster.place else (),
        keys.WORKLOAD_KINDS if entry.uses else (),
    )


def _mounted(path: str, mount: str) -> str:
    return path if path.startswith(MOUNTS) or not path else mount + path


def _relocated(cluster: Description, mount: str) -> Description:
    def moved(place: Location | None) -> Location | None:
        return place and place._replace(path=_mounted(place.path, mount))

    def restored(fact: Fact) -> Fact:
        return fact._replace(
            value=tuple(fact.value) if type(fact.value) is list else fact.value, place=moved(fact.place)
        )

    return cluster._replace(place=moved(cluster.place), facts=tuple(map(restored, cluster.facts)))


def _unpacked(packed: list[Any], mount: str) -> Node:
    value, path, *position = packed
    if type(value) is dict:
        value = {key: _unpacked(child, mount) for key, child in value.items()}
    elif type(value) is list:
        value = [_unpacked(child, mount) for child in value]
    return Node(value, _mounted(path, mount), *position)


class _Summary(NodeConsumer):
    """Stands for the cluster objects and the workloads that an entry sums up, in the look-ups that would find them."""

    def __init__(self, imported: ImportedUnit, cluster: str | None) -> None:
        unit, described = imported.unit, imported.entry.cluster
        super().__init__(DeployedObject(Manifest(Resource("", "", None, "", unit.path), MISSING), unit, cluster))
        self.specs = []
        self._uses = imported.entry.uses
        self._is_described = bool(imported.mentions.clusters)
        stated = {fact.name for fact in described.facts} if described else set()
        self._unknown_fields = tuple(f"{unit.path}{fact}" for fact in FACTS if fact not in stated)

    def index_keys(self) -> Iterable[keys.Key[Any]]:
        users = [keys.class_users(name) for label, name in self._uses if label == labels.CLASS]
        return [*users, keys.CLUSTER_OBJECTS] if self._is_described else users

    def shared_keys(self) -> Iterable[keys.Key[Any]]:
        return [keys.reservation_consumers(name) for label, name in self._uses if label == labels.RESERVATION_NAME]


def imported_entities(imported: ImportedUnit, cluster: str | None, catalog: Catalog) -> Iterator[Entity]:
    yield _Summary(imported, cluster)
    yield from unread_parts(imported.unit, cluster)
    for manifest in imported.unit.objects:
        entities = entities_of(DeployedObject(manifest, imported.unit, cluster), catalog)
        yield from (entity for entity in entities if not isinstance(entity, ClusterObject))
