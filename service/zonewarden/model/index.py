"""Every entity of a repository, by key. The index records each look-up, and what it left unknown."""

import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from zonewarden.model.cluster import FACTS, Cluster
from zonewarden.model.entity import Entity
from zonewarden.model.infrastructure import CloudResource, ClusterObject, NodePool, Reservation
from zonewarden.model.keys import CLUSTER_OBJECTS, REFERENCES, UNREAD, Key
from zonewarden.model.unread import Hidden, HiddenNearby
from zonewarden.parse.placeholders import is_placeholder
from zonewarden.render.units import UnitKind

T = TypeVar("T")
# A scope and the parts of a key. A scope is a cluster, a cluster and a unit in it, or one of the two below.
Address = tuple[Hashable, tuple[str, ...]]
# Some kinds of object, and whether only Terraform can have made them.
_Question = tuple[frozenset[str], bool]
EVERYWHERE = ()
# A look-up that had no certain answer is recorded as a read of its key in this scope.
UNKNOWN = ("unknown",)
# An entity whose key ends in a placeholder is indexed under this last part too.
ANY_VALUE = "?"
# It starts the id of a placeholder in the checked object itself.
OWN_INPUT = "own:"
# Entities are checked in the order of their files, so old answers are seldom asked for again.
_MOST_ANSWERS = 2000
# The placeholders under one address count as a single input beyond this number.
_MOST_PLACEHOLDERS = 64
_MOST_ALIKE = 8


class _HiddenAt(NamedTuple):
    """The scope under which an answer of `Index.hidden` is recorded."""

    scope: Hashable
    question: _Question
    path: str | None


class Index:
    def __init__(self) -> None:
        self._entities: dict[Address, dict[Entity, None]] = {}
        # The key is the cluster's id.
        self.clusters: Mapping[str, Cluster] = {}
        # These are the files of imported objects that only a guess ties to their cluster.
        self.guessed_paths: frozenset[str] = frozenset()
        self._cache: dict[Hashable, Any] = {}
        self._answers: dict[Hashable, tuple[Any, set[Address]]] = {}
        # This holds the ids of the placeholders in the entities at an address.
        self._placeholders: dict[Address, tuple[str, ...]] = {}
        # By scope and by question, this holds what unread parts hide, and what the checks of each file saw of that.
        self._hidden: dict[Hashable, dict[_Question, tuple[Hidden, dict[str | None, HiddenNearby]]]] = {}
        # The addresses that the running check has read. A change re-checks only the entities that read it.
        self.reads: set[Address] = set()
        # A look-up has asked these relations for `ANY_VALUE`.
        self._asked_for_any: set[str] = set()

    def add(self, entity: Entity) -> list[Address]:
        addresses = _addresses(entity)
        for address in addresses:
            self._entities.setdefault(address, {})[entity] = None
            self._placeholders.pop(address, None)
        return addresses

    def remove(self, entity: Entity) -> list[Address]:
        addresses = _addresses(entity)
        for address in addresses:
            holders = self._entities.get(address, {})
            holders.pop(entity, None)
            self._placeholders.pop(address, None)
            if not holders:
                self._entities.pop(address, None)
        return addresses

    def set_clusters(self, clusters: Mapping[str, Cluster]) -> list[Address]:
        """Returns the addresses that the readers of the changed clusters have read, as `add` and `remove` do."""
        before, self.clusters = self.clusters, clusters
        changed = (id for id in before if id not in clusters or vars(before[id]) != vars(clusters[id]))
        return [(id, CLUSTER_OBJECTS.parts) for id in changed]

    def forget(self) -> None:
        """Drops all that was worked out from the entities. It must follow any `add` or `remove`."""
        self._cache.clear()
        self._answers.clear()

    def start_reading(self) -> None:
        self.reads = set()
        if len(self._answers) > _MOST_ANSWERS:
            self._answers.clear()

    def lookup(self, address: Address) -> tuple[Any, ...]:
        """Returns the entities in an order that does not depend on when each was read."""
        self.reads.add(address)
        if address[1][-1] == ANY_VALUE:
            self._asked_for_any.add(address[1][0])
        if address not in self._entities:
            return ()
        found: tuple[Any, ...] | None = self._cache.get(address)
        if found is None:
            holders = self._entities[address]
            found = self._cache[address] = in_order(holders) if len(holders) > 1 else tuple(holders)
        return found

    def can_answer(self, address: Address) -> bool:
        """Most reads of `ANY_VALUE` are no look-ups. They only add to the unknown inputs of a check."""
        parts = address[1]
        return parts[-1] != ANY_VALUE or parts[0] in self._asked_for_any

    def has_unread(self, scope: Hashable) -> bool:
        """Only a no is recorded. After a yes, `hidden` records the little that the check learns."""
        if (address := (scope, UNREAD.parts)) in self._entities:
            return True
        self.reads.add(address)
        return False

    def hidden(self, scope: Hashable, kinds: frozenset[str], only_terraform: bool, path: str | None) -> HiddenNearby:
        """Nearly every check asks this, so it rests on the answer, and not on each unread part."""
        asked = _HiddenAt(scope, (kinds, only_terraform), path)
        self.reads.add((asked, UNREAD.parts))
        return self._nearby(asked)

    def _nearby(self, at: _HiddenAt) -> HiddenNearby:
        scope, question, path = at
        try:
            return self._hidden[scope][question][1][path]
        except KeyError:
            asked = self._hidden.setdefault(scope, {})
            hidden, answers = asked.get(question) or asked.setdefault(question, (self._hide(scope, question), {}))
            return answers.setdefault(path, hidden.seen_from(path))

    def expire_hidden(self, touched: Iterable[Address], is_read: Callable[[Address], bool]) -> list[Address]:
        """Returns the addresses of the answers of `hidden` that no longer hold, now that these addresses changed."""
        expired: list[Address] = []
        for scope in (scope for scope, parts in touched if parts == UNREAD.parts):
            # With no part left, a check makes other look-ups.
            has_parts = (scope, UNREAD.parts) in self._entities
            for question, (before, answers) in (asked := self._hidden.get(scope, {})).items():
                if (after := self._hide(scope, question)) == before and has_parts:
                    continue
                addresses = {path: (_HiddenAt(scope, question, path), UNREAD.parts) for path in answers}
                needed = (path for path in answers if has_parts and is_read(addresses[path]))
                kept = {path: answers[path] for path in needed if answers[path] == after.seen_from(path)}
                expired += (address for path, address in addresses.items() if path not in kept)
                asked[question] = after, kept
        return expired

    def _hide(self, scope: Hashable, question: _Question) -> Hidden:
        unread: Iterable[Any] = self._entities.get((scope, UNREAD.parts), ())
        return Hidden.by(unread, *question)

    def same_reads(self, reads: set[Address], cluster: str | None, other: str | None) -> set[Address] | None:
        """Returns the look-ups of an unbound entity in `cluster` as it would make them in `other`.

        They are None unless each has the same answer there, and the facts of the two clusters are the same.
        """
        if cluster is None or other is None or self.clusters[cluster].facts != self.clusters[other].facts:
            return None
        mirrored: set[Address] = set()
        for address in reads:
            scope, parts = address
            holders = self._entities.get(address)
            if scope == cluster:
                mirrored.add((other, parts))
                # The objects that describe a cluster count only through its facts.
                is_same = bool(holders) == ((other, parts) in self._entities)
                if not is_same or (holders and parts != CLUSTER_OBJECTS.parts):
                    return None
            elif isinstance(scope, _HiddenAt) and scope.scope == cluster:
                mirrored.add((scope._replace(scope=other), parts))
                ours, theirs = (self._nearby(scope._replace(scope=id)) for id in (cluster, other))
                if ours != theirs or (other, parts) not in self._entities:
                    return None
            elif holders and (scope == EVERYWHERE or isinstance(next(iter(holders)), CloudResource)):
                # Whether these count depends on the cluster's name.
                return None
            else:
                mirrored.add(address)
        return mirrored

    def size(self, address: Address) -> int:
        """This is no recorded read, so it may only choose among look-ups that lead to one answer."""
        return len(self._entities.get(address, ()))

    def cached(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Keeps an answer that makes no look-ups of its own."""
        if question not in self._cache:
            self._cache[question] = answer()
        value: T = self._cache[question]
        return value

    def recorded(self, answer: Callable[[], T]) -> tuple[T, set[Address]]:
        """Returns an answer and the look-ups that it took."""
        outer, self.reads = self.reads, set()
        try:
            return answer(), self.reads
        finally:
            outer |= self.reads
            self.reads = outer

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Keeps an answer with its look-ups, which count for whoever asks again."""
        if question not in self._answers:
            self._answers[question] = self.recorded(answer)
        value: T
        value, reads = self._answers[question]
        self.reads |= reads
        return value

    def unknown_inputs(self, entity: Entity) -> set[str]:
        """Names what the running check could not know: placeholders in all that it read, and unknown look-ups."""
        found = {OWN_INPUT + id for id in _placeholder_ids([entity])}
        for address in self.reads:
            if address[0] is UNKNOWN:
                found.add(_short_id(address[1]))
            elif address in self._entities:
                if address not in self._placeholders:
                    self._placeholders[address] = _placeholder_ids(self._entities[address])
                found.update(self._placeholders[address])
        return found

    def absent_inputs(self) -> set[str]:
        """Names the keys under which the running check found nothing."""
        answered = {parts for scope, parts in self.reads if (scope, parts) in self._entities}
        absent = {parts for _, parts in self.reads if parts not in answered and parts[-1] != ANY_VALUE} - {UNREAD.parts}
        absent.update((relation,) for relation in set(REFERENCES).difference(parts[0] for parts in answered))
        return set(map(_short_id, absent))


def _placeholder_ids(entities: Iterable[Entity]) -> tuple[str, ...]:
    fields = [field for entity in entities for field in _unknown_fields(entity)]
    return _numbered(tuple(sorted(Counter(fields).items()))) if fields else ()


@lru_cache(maxsize=512)
def _numbered(counts: tuple[tuple[str, int], ...]) -> tuple[str, ...]:
    """Like placeholders are numbered, so that one more is a new id, and one fewer or a renamed object is not."""
    ids = [(field, n) for field, count in counts for n in {*range(1, min(count, _MOST_ALIKE) + 1), count}]
    return tuple(map(_short_id, ids)) if len(ids) <= _MOST_PLACEHOLDERS else (_short_id(counts),)


def _unknown_fields(entity: Entity) -> Iterable[str]:
    """Cloud resources nearly always hold unknown ids and networks, so for them only the model's own unknowns count."""
    if not isinstance(entity, CloudResource):
        return entity.unknown_fields
    unknown = [*entity.unknown, *(() if entity.has_known_name else ("name",))]
    if isinstance(entity, ClusterObject):
        unknown += [fact for fact in FACTS if fact not in entity.facts]
        unknown += () if entity.has_all_pools else ("pools",)
    elif isinstance(entity, NodePool):
        unknown += ("location",) if entity.root["spec"]["location"].is_placeholder else ()
        unknown += () if entity.spec.provisioning else ("provisioning",)
    elif isinstance(entity, Reservation) and not entity.count:
        unknown.append("count")
    is_patched_unseen = entity.deployed.unit.incomplete and entity.deployed.unit.kind is UnitKind.KUSTOMIZE
    unknown += ("patch",) if is_patched_unseen or entity.is_fragment else ()
    return [f"{type(entity).__name__}.{name}" for name in unknown]


def in_order(entities: Iterable[Entity]) -> tuple[Any, ...]:
    return tuple(sorted(entities, key=lambda entity: (entity.order, entity.cluster_name or "")))


@lru_cache(maxsize=4096)
def _short_id(name: Hashable) -> str:
    """Ids are stored with findings, so they are short and hold none of the repository's text."""
    return f"{zlib.crc32(ascii(name).encode()):08x}"


def key_parts(entity: Entity) -> tuple[tuple[str, ...], ...]:
    """Returns all by which an entity is found in its own cluster."""
    if entity.known_key_parts is None:
        entity.known_key_parts = tuple(_parts(entity.index_keys()))
    return entity.known_key_parts


def _addresses(entity: Entity) -> list[Address]:
    unit, cluster = entity.deployed.unit, entity.cluster_name
    scopes = (cluster,) if unit.kind is UnitKind.FILE else (cluster, (cluster, unit.name))
    addresses: list[Address] = [(scope, parts) for parts in key_parts(entity) for scope in scopes]
    if shared := entity.shared_keys():
        addresses += ((EVERYWHERE, parts) for parts in _parts(shared))
    return addresses


def _parts(keys: Iterable[Key[Any]]) -> Iterator[tuple[str, ...]]:
    for key in keys:
        yield (parts := key.parts)
        if is_placeholder(parts[-1]):
            yield (*parts[:-1], ANY_VALUE)
