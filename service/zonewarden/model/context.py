"""The repository as one entity sees it. A reference resolves in the entity's own unit, then in the nearest folder."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from operator import eq
from typing import Any, Generic, TypeVar

from zonewarden.catalog.catalog import Catalog
from zonewarden.model.cluster import UNKNOWN_CLUSTER, Cluster
from zonewarden.model.entity import Entity
from zonewarden.model.folders import Folder, enclosing_folders, folder_parts, is_sample, reach
from zonewarden.model.index import ANY_VALUE, EVERYWHERE, UNKNOWN, Address, Index, in_order
from zonewarden.model.keys import CLUSTER_OBJECTS, INFRASTRUCTURE_KINDS, Key
from zonewarden.model.node_spec import NodeConsumer
from zonewarden.render.units import UnitKind

E = TypeVar("E", bound=Entity)
E_co = TypeVar("E_co", bound=Entity, covariant=True)
T = TypeVar("T")
Scopes = tuple[Hashable, ...]

_WORTH_GROUPING = 5
_INFRASTRUCTURE = re.compile(r"(?:.*/)?(?:infra|infrastructure|clusters?|crossplane|config-connector)|platform|gke|gcp")


class Lookup(tuple[E_co, ...], Generic[E_co]):
    """The entities that a key finds. With none, the answer is either absent or unknown."""

    # Something that was not read may be the object asked for, or may add to the objects found.
    is_unknown = False
    # A document that does not parse is evidently the object asked for.
    is_broken = False

    @property
    def is_absent(self) -> bool:
        return not self and not self.is_unknown


class _Unknown(Lookup[Any]):
    is_unknown = True


class _Broken(_Unknown):
    is_broken = True


_ABSENT: Lookup[Any] = Lookup()


class Context:
    """Every look-up is recorded, with what it left unknown, so a rule declares no dependency and no unknown."""

    __slots__ = ("_cluster", "_knows_facts", "_scopes", "catalog", "cluster_id", "entity", "index")

    def __init__(
        self, entity: Entity, index: Index, catalog: Catalog, held_against: str | None = None, knows_facts: bool = True
    ) -> None:
        """An unbound entity has one context for each of the nearest clusters."""
        self.entity = entity
        self.index = index
        self.catalog = catalog
        self._knows_facts = knows_facts
        self._cluster: tuple[Cluster, set[Address]] | None = None
        self.cluster_id = id = entity.cluster_name or held_against
        # Unbound objects may be in any cluster, unless the configuration lists what is deployed there.
        is_listed = entity.cluster_name and index.clusters[entity.cluster_name].config.paths
        self._scopes: Scopes = (id,) if id is None or is_listed else (id, None)

    def of(self, other: Entity) -> "Context":
        """Returns the context of an entity that this one found. An unbound one is taken to be in this cluster."""
        return (
            self
            if other is self.entity
            else Context(other, self.index, self.catalog, self.cluster_id, self._knows_facts)
        )

    def without_facts(self) -> "Context":
        """Returns a context that knows nothing of its cluster, to tell what rests on that knowledge."""
        return Context(self.entity, self.index, self.catalog, self.cluster_id, knows_facts=False)

    @property
    def cluster(self) -> Cluster:
        if self._cluster is None:
            self._cluster = self.index.recorded(self._find_cluster)
        cluster, reads = self._cluster
        self.index.reads |= reads
        return cluster

    def _find_cluster(self) -> Cluster:
        # The look-up makes the check rest on the objects that describe the cluster, or on their absence.
        found = self._find_all(CLUSTER_OBJECTS, (self.cluster_id,))
        # What an object asks of nodes cannot be shown to be sound once its cluster is out of view.
        if not found and isinstance(self.entity, NodeConsumer) and any(spec.node for spec in self.entity.specs):
            self.note_unknown(*CLUSTER_OBJECTS.parts)
        return self.index.clusters[self.cluster_id] if self.cluster_id and self._knows_facts else UNKNOWN_CLUSTER

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Works an answer out once for all the entities that ask the same question in this cluster.

        Whether a look-up is certain depends on where the asker is, so each makes its own before it asks.
        """
        return self.index.remembered((self._scopes, self._knows_facts, question), answer)

    def find(self, key: Key[E]) -> Lookup[E]:
        """Finds all in its cluster, however far."""
        return self._find_all(key, self._scopes)

    def find_anywhere(self, key: Key[E]) -> Lookup[E]:
        """Finds all in any cluster, by one of their `shared_keys`."""
        return self._find_all(key, (EVERYWHERE,))

    def find_in_unit(self, key: Key[E]) -> Sequence[E]:
        """Finds all in its own root, release or directory. A plain file is no such unit."""
        unit = self.entity.deployed.unit
        if unit.kind is UnitKind.FILE:
            return ()
        return self.index.lookup(((self.entity.cluster_name, unit.name), key.parts))

    def find_nearest(self, key: Key[E], fits: Callable[[E], bool] = bool, file_first: bool = True) -> Lookup[E]:
        """Finds the nearest that fit. Several are equally near."""
        if own := list(filter(fits, self.find_in_unit(key))):
            return self._state(key, is_found=True)(own)
        # For a bound entity, all of its cluster is nearer than anything unbound.
        for scopes in zip(self._scopes) if self.entity.cluster_name else (self._scopes,):
            for group in self._nearest_first(key, scopes, file_first):
                if fitting := list(filter(fits, group)):
                    return self._state(key, is_found=True)(self.closest(fitting, file_first))
        return self._nothing(key, self._scopes)

    def note_unknown(self, *name: str) -> None:
        """Records that the check rests on an input that has no certain value."""
        self.index.reads.add((UNKNOWN, name))

    def count(self, key: Key[Any]) -> int:
        """This is no recorded read, so it may only choose among keys that lead to one answer."""
        return sum(self.index.size((scope, key.parts)) for scope in self._scopes)

    def closest(self, candidates: Sequence[E], file_first: bool = True) -> list[E]:
        """With `file_first`, its own file is nearer than the rest of its folder."""
        if len(candidates) < 2:
            return list(candidates)
        ranks = [self._nearness(candidate, file_first) for candidate in candidates]
        best = max(ranks)
        return [candidate for candidate, rank in zip(candidates, ranks, strict=True) if rank == best]

    def is_within_reach(self, other: Entity) -> bool:
        """Tells whether an object that nothing names can be taken to share this one's cluster."""
        if other.cluster_name:
            return other.cluster_name == self.cluster_id
        return reach(other.deployed.unit.path) in enclosing_folders(self.entity.deployed.unit.path)

    def is_governed_by(self, other: Entity) -> bool:
        """Is as `is_within_reach`, but a folder of infrastructure counts as one level, whatever its depth."""
        if other.cluster_name or self.is_within_reach(other):
            return self.is_within_reach(other)
        theirs, shared = folder_parts(other.deployed.unit.path), self._shared_depth(other)
        branch = "/".join(theirs[: shared + 1]).lower()
        return _INFRASTRUCTURE.fullmatch(branch) is not None and not is_sample(theirs[shared:])

    def _entities(self, key: Key[E], scopes: Scopes) -> Sequence[E]:
        first = self.index.lookup((scopes[0], key.parts))
        second = self.index.lookup((scopes[1], key.parts)) if len(scopes) > 1 else ()
        if first and second:
            return self.index.cached((in_order, scopes, key.parts), lambda: in_order(chain(first, second)))
        return first or second

    def _find_all(self, key: Key[E], scopes: Scopes) -> Lookup[E]:
        found = self._entities(key, scopes)
        if not found:
            return self._nothing(key, scopes)
        state = self._state(key, is_found=True)
        return self.index.cached((state, scopes, key.parts), lambda: state(found))

    def _nearest_first(self, key: Key[E], scopes: Scopes, file_first: bool) -> Iterable[Sequence[E]]:
        every = self._entities(key, scopes)
        if len(every) < _WORTH_GROUPING:
            return (every,)
        unit = self.entity.deployed.unit
        groups = self.index.cached((_by_place, scopes, key.parts), lambda: _by_place(every))
        places: list[str | Folder] = [*([unit.name] if file_first else []), *reversed(enclosing_folders(unit.path))]
        return (groups[place] for place in places if place in groups)

    def _nothing(self, key: Key[E], scopes: Scopes) -> Lookup[E]:
        if len(key.parts) > 1:
            # An object whose name is a placeholder may be the one that was not found.
            for scope in scopes:
                self.index.reads.add((scope, (*key.parts[:-1], ANY_VALUE)))
        state = self._state(key, is_found=False)
        return _ABSENT if state is Lookup else state()

    def _state(self, key: Key[Any], is_found: bool) -> type[Lookup[Any]]:
        """Decides whether the answer is certain, and records it if it is not."""
        state: type[Lookup[Any]] = Lookup
        index = self.index
        is_infrastructure = key.kinds <= INFRASTRUCTURE_KINDS
        for scope in (*self._scopes, EVERYWHERE) if is_infrastructure else self._scopes:
            if index.has_unread(scope):
                is_terraform = is_infrastructure and self._is_made_by_terraform()
                path = self.entity.deployed.unit.path if scope is None else None
                hidden = index.hidden(scope, key.kinds, is_terraform, path)
                if key.name in hidden.broken:
                    state = _Broken
                elif state is Lookup and not (key.name and is_found) and hidden.may_hide(key.name):
                    state = _Unknown
        if state is not Lookup:
            self.note_unknown(*key.parts)
        if key.if_absent and not is_found:
            self.note_unknown(*key.if_absent)
        return state

    def _is_made_by_terraform(self) -> bool:
        self.index.reads.add((self.cluster_id, CLUSTER_OBJECTS.parts))
        return self.cluster_id is not None and self.index.clusters[self.cluster_id].is_made_by_terraform

    def _shared_depth(self, other: Entity) -> int:
        ours, theirs = (enclosing_folders(entity.deployed.unit.path) for entity in (self.entity, other))
        return sum(map(eq, ours, theirs)) - 1

    def _nearness(self, other: Entity, file_first: bool) -> tuple[bool, bool, int, bool]:
        ours, theirs, shared = self.entity.deployed.unit, other.deployed.unit, self._shared_depth(other)
        same_cluster = other.cluster_name in (self.cluster_id, self.entity.cluster_name)
        same_unit = ours.name == theirs.name and (file_first or ours.kind is not UnitKind.FILE)
        return same_cluster, same_unit, shared, shared == len(enclosing_folders(theirs.path)) - 1


def agreed(candidates: Sequence[E]) -> E | None:
    """Returns the one object that equally near candidates all describe, and None where they differ."""
    if len(candidates) > 1 and len(distinct(candidates)) > 1:
        return None
    return candidates[0] if candidates else None


def distinct(candidates: Iterable[E]) -> list[E]:
    """Keeps one candidate of each content, metadata aside."""
    found: list[tuple[object, E]] = []
    for candidate in candidates:
        content = {key: node.plain() for key, node in candidate.root.fields.items() if key != "metadata"}
        if all(content != seen for seen, _ in found):
            found.append((content, candidate))
    return [candidate for _, candidate in found]


def _by_place(entities: Iterable[E]) -> dict[str | Folder, list[E]]:
    """Lists each entity under its unit's name, and under every folder above it."""
    places: dict[str | Folder, list[E]] = defaultdict(list)
    for entity in entities:
        unit = entity.deployed.unit
        places[unit.name].append(entity)
        for folder in enclosing_folders(unit.path):
            places[folder].append(entity)
    return places
