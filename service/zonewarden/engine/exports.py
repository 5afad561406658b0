"""What a repository tells the others: for each cluster, what it defines and what it uses, with the source lines.

An export rests on trees alone and never on another export, so repositories that depend on each other settle at once.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from posixpath import dirname
from typing import Any, NamedTuple

from zonewarden.config.clusters import ClusterConfig
from zonewarden.config.policy import Policy
from zonewarden.core.finding import Location, Resource
from zonewarden.core.foreign import FindTree, is_at_tip, split_path
from zonewarden.core.records import from_json, to_json
from zonewarden.core.text import printable
from zonewarden.engine.binding import NO_MENTIONS, Binding, Directory, Mentions, mentions_of
from zonewarden.engine.excerpts import ExcerptReader
from zonewarden.model import keys, labels
from zonewarden.model.adapters.kinds import entities_of
from zonewarden.model.cluster import Cluster, Description
from zonewarden.model.companions import Autoscaler, DisruptionBudget, Service
from zonewarden.model.entity import DeployedObject, Entity
from zonewarden.model.folders import example_folder, folder_parts
from zonewarden.model.infrastructure import ClusterObject, Disk, Reservation
from zonewarden.model.kueue import Configuration
from zonewarden.model.node_spec import reservation_name
from zonewarden.model.template_refs import TemplateRef
from zonewarden.model.unread import unread_parts
from zonewarden.parse.manifest import VALUES_KIND, Manifest
from zonewarden.parse.node import Node, descendants
from zonewarden.parse.placeholders import is_marked_placeholder
from zonewarden.render.terraform import CODE_SUFFIXES
from zonewarden.render.units import ANY_KIND, Unit, UnitKind

# The key names a part, and the value is a `Part` as JSON.
Export = dict[str, str]
# This part holds the clusters whose names are unknown, and the objects that go to no known cluster.
UNBOUND_PART = "unbound"
# This part says that some Terraform could not be read, and may create any cluster that no repository defines.
UNREAD_PART = "unread"
# This part says that some Terraform does not parse, and evidently has pools or reservations for others' clusters.
BROKEN_PART = "broken"
CLUSTER_PARTS = "cluster:"
# These parts hold unbound objects by the names of their folders. One is asked for only if a cluster has that name.
FOLDER_PARTS = "folder:"

_NOT_SHARED = (Autoscaler, ClusterObject, DisruptionBudget, Service, TemplateRef)
# No rule reads these fields, and they may hold secrets.
_PRIVATE_FIELDS = frozenset({"description", "masterAuth", "master_auth", "status"})
_NAMESPACED_KINDS = frozenset({"Namespace", "ResourceQuota", "LimitRange", "PersistentVolumeClaim", "LocalQueue"})
_RESOURCE = re.compile(r'\s*+resource\s++"?(\w++)')
_USED_KINDS = keys.RESERVATION_KINDS | {"ComputeClass"}
_USING_LABELS = (labels.CLASS, labels.RESERVATION_NAME)


def cluster_part(name: str) -> str:
    return CLUSTER_PARTS + name.lower()


def folder_part(name: str) -> str:
    return FOLDER_PARTS + name.lower()


def users_part(name: str) -> str:
    """Every application adds to this part, so only the repositories that define classes or reservations ask for it."""
    return f"users:{name.lower()}"


def namespace_part(resource: Resource) -> str:
    """Many applications define a namespace, so its objects are only for the repositories that deploy to it."""
    return f"namespace:{resource.name if resource.kind == 'Namespace' else resource.namespace or 'default'}"


def project_part(project: str) -> str:
    return f"project:{project}"


def repo_part(repo: str) -> str:
    return f"repo:{repo}"


def rules_part(repo: str) -> str:
    """This part is an `OwnRules`. Only the repositories that deploy the exporter's files ask for it."""
    return f"rules:{repo}"


class ExportedObject(NamedTuple):
    resource: Resource
    # A node is a list of its value, its path and its position.
    root: Any


class Entry(NamedTuple):
    """What a repository gives one cluster."""

    # This is None for a project's reservations, and for objects that only their folder ties to the part's name.
    cluster: Description | None = None
    objects: tuple[ExportedObject, ...] = ()
    # Its workloads select these labels with these values.
    uses: frozenset[tuple[str, str]] = frozenset()
    unread_kinds: frozenset[str] = frozenset()


class Part(NamedTuple):
    entries: tuple[Entry, ...] = ()
    # By `path:line`, or by `path:line:column` where that differs, this gives an excerpt and its first column.
    excerpts: Mapping[str, tuple[str, int]] = {}
    # These are the files of another repository that this one's targets deploy.
    files: frozenset[str] = frozenset()
    # These are the objects of those files that it deploys, as `deployed_as` gives them.
    deployed: frozenset[str] = frozenset()
    # It could not render these of the files in full, but did get the objects of `rendered`.
    incomplete: frozenset[str] = frozenset()
    rendered: frozenset[str] = frozenset()
    # It deploys from these folders at a tag or a commit, which takes no file from the tip.
    pinned: frozenset[str] = frozenset()


class Exports:
    """The latest export of each repository, indexed by part. Any number of evaluators can share one instance."""

    def __init__(self) -> None:
        self._exports: dict[str, Export] = {}
        self._by_key: dict[str, dict[str, str]] = defaultdict(dict)
        self._failed: set[str] = set()

    def set(self, repo: str, export: Export, failed: bool = False) -> None:
        """For a repository that fails, give its last good export. Whatever rests on that becomes unknown."""
        self.remove(repo)
        self._exports[repo] = export
        self._failed.update([repo] if failed else ())
        for key, text in export.items():
            self._by_key[key][repo] = text

    def remove(self, repo: str) -> None:
        self._failed.discard(repo)
        for key in self._exports.pop(repo, ()):
            del self._by_key[key][repo]

    def copy(self) -> "Exports":
        other = Exports()
        for repo, export in self._exports.items():
            other.set(repo, export, repo in self._failed)
        return other

    @property
    def repos(self) -> list[str]:
        return sorted(self._exports)

    def of(self, repo: str) -> Export:
        return self._exports.get(repo, {})

    def under(self, key: str) -> Mapping[str, str]:
        """Returns each repository's part of this key."""
        return self._by_key.get(key, {})

    @property
    def failed(self) -> frozenset[str]:
        return frozenset(self._failed)

    def has_failed(self, repo: str) -> bool:
        return repo in self._failed


class Others(NamedTuple):
    """The repositories that an evaluation is joined with."""

    # This is the evaluated repository's own name. Its own export is ignored.
    repo: str
    exports: Exports
    # Its unbound units are held against the clusters of these repositories, if it has none of its own.
    held_with: tuple[str, ...] = ()
    find_tree: FindTree | None = None


def deployed_as(path: str, resource: Resource, cluster: Cluster) -> str:
    """Names one deployment of an object, so that two repositories' tools that both deploy it judge it once."""
    return f"{cluster.name}|{path}|{resource}"


@lru_cache(maxsize=1024)
def read_part(text: str) -> Part:
    return from_json(Part, json.loads(text))


def named_keys(repo: str, policy: Policy, mentions: Iterable[Mentions], units: Collection[Unit]) -> frozenset[str]:
    """Returns the keys of the parts that a repository's own tree and policy may refer to."""
    found = [d for one in mentions for d in (*one.references, *(pair[1] for pair in (*one.clusters, *one.pools)))]
    names = {description.name.lower() for description in found} | {config.name.lower() for config in policy.clusters}
    folders = {folder.lower() for unit in units for folder in folder_parts(unit.path)}
    configs = [
        config
        for config in (*policy.clusters, *policy.central_clusters)
        if any(name.lower() in names or name.lower() in folders for name in (config.name, *config.aliases))
    ]
    names.update(name for config in configs for name in (config.name, *config.aliases))
    projects = {description.project for description in found} | {config.project for config in configs}
    is_used = any(manifest.resource.kind in _USED_KINDS for unit in units for manifest in unit.objects)
    every = names | folders
    parts = [*map(cluster_part, every), *map(folder_part, names), *map(users_part, every if is_used else ())]
    parts += {namespace_part(manifest.resource) for unit in units for manifest in unit.objects}
    return frozenset({*parts, *map(project_part, filter(None, projects)), repo_part(repo)})


def wanted_keys(named: Iterable[str], exports: Exports, held_with: Iterable[str] = ()) -> frozenset[str]:
    """Adds the clusters of the `held_with` repositories, and then the folders and projects of all the clusters."""
    wanted = {*named, *(key for repo in held_with for key in exports.of(repo) if key.startswith(CLUSTER_PARTS))}
    names = [key.removeprefix(FOLDER_PARTS) for key in wanted if key.startswith(FOLDER_PARTS)]
    if not all(_is_defined(name, exports) for name in names):
        wanted.add(UNREAD_PART)
    known = [key for key in wanted if key.startswith(CLUSTER_PARTS) and exports.under(key)]
    wanted.update(folder_part(key.removeprefix(CLUSTER_PARTS)) for key in known)
    wanted.update([BROKEN_PART] if known or names else ())
    texts = {text for key in known for text in exports.under(key).values()}
    clusters = (entry.cluster for text in texts for entry in read_part(text).entries)
    return frozenset(wanted.union(project_part(cluster.project) for cluster in clusters if cluster and cluster.project))


def _is_defined(cluster: str, exports: Exports) -> bool:
    entries = (entry for text in exports.under(cluster_part(cluster)).values() for entry in read_part(text).entries)
    return any(entry.cluster and entry.cluster.place for entry in entries)


class _Shared(NamedTuple):
    """One object that other repositories can refer to."""

    position: int
    entity: Entity
    exported: ExportedObject
    excerpts: list[Location]


class _Definitions(NamedTuple):
    """All of one unit that takes part in the export."""

    mentions: Mentions
    objects: list[_Shared]
    uses: frozenset[tuple[str, str]]
    unread_kinds: frozenset[str]
    broken_kinds: frozenset[str]


class _PartBuilder:
    def __init__(self) -> None:
        self.entries: dict[str | None, Entry] = defaultdict(Entry)
        self.objects: dict[str | None, dict[str, ExportedObject]] = defaultdict(dict)
        self.excerpts: dict[str, tuple[str, int]] = {}

    def add(self, cluster: str | None, shared: _Shared) -> None:
        # Several overlays may deploy the same lines.
        self.objects[cluster][repr(shared.exported)] = shared.exported
        self.quote(shared.excerpts)

    def extend(self, cluster: str | None, uses: Iterable[tuple[str, str]], unread_kinds: Iterable[str]) -> None:
        entry = self.entries[cluster]
        self.entries[cluster] = entry._replace(
            uses=entry.uses.union(uses), unread_kinds=entry.unread_kinds.union(unread_kinds)
        )

    def quote(self, places: Iterable[Location]) -> None:
        for place in places:
            line, excerpt = f"{place.path}:{place.line}", (place.source, place.source_column)
            if self.excerpts.setdefault(line, excerpt) != excerpt:
                self.excerpts[f"{line}:{place.column}"] = excerpt

    def part(self) -> Part:
        ids = dict.fromkeys((*self.entries, *self.objects))
        entries = (self.entries[id]._replace(objects=tuple(self.objects[id].values())) for id in ids)
        # An entry that only names a cluster tells the others nothing.
        return Part(tuple(e for e in entries if any(e[1:]) or (e.cluster and e.cluster.says_something)), self.excerpts)


class Exporter:
    """Makes one repository's exports, and reads a unit again only when it has changed."""

    def __init__(self) -> None:
        self._digest = ""
        self._units: dict[str, tuple[Unit, _Definitions]] = {}

    def export(
        self,
        units: Mapping[str, Unit],
        policy: Policy,
        foreign_files: frozenset[str],
        excerpts: ExcerptReader,
    ) -> Export:
        known = self._units if policy.digest == self._digest else {}
        self._digest, self._units = policy.digest, {}
        for name, unit in sorted(units.items()):
            same = known.get(name)
            self._units[name] = same if same and same[0] is unit else (unit, _definitions(unit, policy, excerpts))
        mentions = {name: own.mentions for name, (_, own) in self._units.items() if own.mentions is not NO_MENTIONS}
        # Every evaluation applies the central facts itself, so only the central names count here.
        central = [ClusterConfig(c.name, aliases=c.aliases) for c in policy.central_clusters if c.aliases]
        directory = Directory(policy, mentions, central)
        parts = {key: builder.part() for key, builder in self._parts(directory, excerpts.with_source).items()}
        deployed = self._foreign_objects(directory) if foreign_files else {}
        partial = [unit for unit in units.values() if unit.foreign_files]
        incomplete = _by_repo(path for unit in partial for path in unit.foreign_files if is_at_tip(path))
        objects = (one.resource.path for unit in partial for one in unit.objects if not one.is_fragment)
        rendered = _by_repo(filter(is_at_tip, objects))
        at_tips = {path for path in foreign_files if is_at_tip(path)}
        # A Terraform module has no violations of its own, and may have a thousand callers.
        at_revisions = (path for path in foreign_files - at_tips if not path.endswith(CODE_SUFFIXES))
        files, pinned = _by_repo(at_tips), _by_repo(dirname(path) + "/" for path in at_revisions)
        for repo in files.keys() | pinned.keys():
            sets = (frozenset(each.get(repo, ())) for each in (files, deployed, incomplete, rendered, pinned))
            parts[repo_part(repo)] = Part((), {}, *sets)
        kept = sorted((key, part) for key, part in parts.items() if part.entries or part.files or part.pinned)
        return {key: json.dumps(to_json(part), separators=(",", ":")) for key, part in kept}

    def named(self, repo: str, policy: Policy) -> frozenset[str]:
        """Returns `named_keys` for the last tree."""
        units = [unit for unit, _ in self._units.values()]
        return named_keys(repo, policy, (own.mentions for _, own in self._units.values()), units)

    def _foreign_objects(self, directory: Directory) -> dict[str, set[str]]:
        found: dict[str, set[str]] = defaultdict(set)
        for unit, own in self._units.values():
            for resource in (manifest.resource for manifest in unit.objects):
                repo, path = split_path(resource.path)
                ids = directory.bind(unit, own.mentions)[0].bound_to if repo and is_at_tip(resource.path) else ()
                for id in filter(None, ids):
                    found[repo or ""].add(deployed_as(path, resource, directory.clusters[id]))
        return found

    def _parts(self, directory: Directory, quote: Callable[[Location], Location]) -> dict[str, _PartBuilder]:
        parts: dict[str, _PartBuilder] = defaultdict(_PartBuilder)
        cluster_parts = {}
        for id, cluster in directory.clusters.items():
            cluster_parts[id] = part = parts[
                UNBOUND_PART if is_marked_placeholder(cluster.name) else cluster_part(cluster.name)
            ]
            part.entries[id] = Entry(described := cluster.summary())
            part.quote(map(quote, filter(None, (described.place, *(fact.place for fact in described.facts)))))

        def part_naming(key: str, id: str) -> _PartBuilder:
            """Returns a part that names the cluster, and leaves its description to the cluster's own part."""
            if id not in parts[key].entries:
                parts[key].entries[id] = Entry(Description(*directory.clusters[id].summary()[:3]))
            return parts[key]

        def parts_for(binding: Binding, unit: Unit) -> list[tuple[_PartBuilder, str | None]]:
            if binding.bound_by:
                return [(cluster_parts[id], id) for id in binding.clusters if id]
            # Another repository may know a cluster that has the name of one of its folders.
            folders = () if unit.destinations or unit.kind is UnitKind.TERRAFORM else folder_parts(unit.path)
            return [(parts[key], None) for key in dict.fromkeys((UNBOUND_PART, *map(folder_part, folders)))]

        for unit, own in self._units.values():
            if not (own.objects or own.uses or own.unread_kinds):
                continue
            if own.broken_kinds:
                parts[BROKEN_PART].extend(None, (), own.broken_kinds)
            binding, exceptions = directory.bind(unit, own.mentions)
            for shared in own.objects:
                if isinstance(entity := shared.entity, Reservation | Disk):
                    for id in _served_in_repository(entity, directory.clusters.values()):
                        cluster_parts[id].add(id, shared)
                    parts[project_part(entity.project) if entity.project else UNBOUND_PART].add(None, shared)
                    continue
                for part, owner in parts_for(exceptions.get(shared.position, binding), unit):
                    if owner and entity.resource.kind in _NAMESPACED_KINDS and part is not parts[UNBOUND_PART]:
                        part = part_naming(namespace_part(entity.resource), owner)
                    part.add(owner, shared)
            bound = [each for each in (binding, *exceptions.values()) if each.bound_by]
            for part, owner in (pair for each in bound for pair in parts_for(each, unit)):
                part.extend(owner, (), own.unread_kinds)
                if own.uses and owner:
                    part_naming(users_part(directory.clusters[owner].name), owner).extend(owner, own.uses, ())
            if unit.kind is UnitKind.TERRAFORM and not own.mentions.clusters and not example_folder(unit.path):
                # A root with no cluster of its own may hold the pools of any.
                hidden = own.unread_kinds & keys.INFRASTRUCTURE_KINDS
                for id, part in cluster_parts.items():
                    part.extend(id, (), hidden)
                if hidden & keys.CLUSTER_KINDS:
                    parts[UNREAD_PART].extend(None, (), keys.INFRASTRUCTURE_KINDS)
        return parts


def _by_repo(paths: Iterable[str]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for repo, path in map(split_path, paths):
        found[repo or ""].add(path)
    return found


def _served_in_repository(entity: Reservation | Disk, clusters: Iterable[Cluster]) -> Iterator[str]:
    """Where either project is unknown, a reservation serves the clusters that its own repository defines."""
    return (c.id for c in clusters if (c.defined_at or c.config.paths) and not (c.project and entity.project))


def _definitions(unit: Unit, policy: Policy, excerpts: ExcerptReader) -> _Definitions:
    objects, uses = [], set[tuple[str, str]]()
    unread_kinds = {kind for part in unread_parts(unit, None) for kind in part.kinds}
    if unit.kind is UnitKind.TERRAFORM and ANY_KIND in unread_kinds:
        unread_kinds |= keys.INFRASTRUCTURE_KINDS
    for position, manifest in enumerate(unit.objects):
        resource = manifest.resource
        if (resource.group, resource.kind) in policy.catalog.pod_sources or resource.kind == VALUES_KIND:
            uses.update(_selected(manifest.root))
        elif entity := _shared_entity(manifest, unit, policy):
            if manifest.is_fragment or (isinstance(entity, Configuration) and resource.kind != "Configuration"):
                # A patch says too little, and a ConfigMap or a release holds too much.
                unread_kinds.add("Configuration" if isinstance(entity, Configuration) else resource.kind)
                continue
            places: list[Location] = []
            exported = ExportedObject(resource, _packed(manifest.root, places))
            objects.append(_Shared(position, entity, exported, list(map(excerpts.with_source, places))))
    broken_kinds = _broken_kinds(unit, excerpts)
    return _Definitions(mentions_of(unit, policy), objects, frozenset(uses), frozenset(unread_kinds), broken_kinds)


def _broken_kinds(unit: Unit, excerpts: ExcerptReader) -> frozenset[str]:
    """Finds the kinds that a Terraform root with a syntax error evidently adds to clusters that it does not create."""
    if unit.kind is not UnitKind.TERRAFORM or not unit.lost or example_folder(unit.path):
        return frozenset()
    kinds = {manifest.resource.kind for manifest in unit.objects}
    kinds.update(found[1] for path in unit.lost for found in map(_RESOURCE.match, excerpts.lines_of(path)) if found)
    return frozenset(kinds & (keys.RESERVATION_KINDS if kinds & keys.CLUSTER_KINDS else keys.INFRASTRUCTURE_KINDS))


def _shared_entity(manifest: Manifest, unit: Unit, policy: Policy) -> Entity | None:
    try:
        entities = entities_of(DeployedObject(manifest, unit, None), policy.catalog)
    except Exception:
        # The evaluation meets the same failure, and reports it.
        return None
    return next((entity for entity in entities if not isinstance(entity, _NOT_SHARED)), None)


def _selected(root: Node) -> Iterator[tuple[str, str]]:
    """Finds the classes and reservations that a workload names, in a selector or in an affinity term."""
    for node in descendants(root):
        if type(node.value) is dict:
            for label in _USING_LABELS:
                for value in node["values"].elements if node["key"].value == label else filter(None, [node[label]]):
                    name = reservation_name(value).name if label == labels.RESERVATION_NAME else value.as_str
                    yield from [(label, printable(name))] if name else ()


def _packed(node: Node, places: list[Location], depth: int = 0) -> list[Any]:
    value: Any = node.value
    if type(value) is dict:
        # A node pool's `metadata` is that of its VMs, with their start-up scripts.
        kept = (key for key in value if key not in _PRIVATE_FIELDS and not (key == "metadata" and depth))
        value = {key: _packed(value[key], places, depth + 1) for key in kept}
    elif type(value) is list:
        value = [_packed(child, places, depth + 1) for child in value]
    elif type(value) is str:
        value = printable(value) if "://" in value else value
    places += [node.label()] if node.line else []
    return [value, node.path, node.line, node.column, node.length, node.key_line, node.key_column]
