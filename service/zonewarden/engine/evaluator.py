"""Evaluates one tree after another, re-checking only what each change can reach."""

import gc
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from zonewarden.core.coverage import Coverage, Gap
from zonewarden.core.evaluation import EVERY, Doubts, Evaluation, WatchedField
from zonewarden.core.finding import file_key, object_key
from zonewarden.core.placements import PlacementRecord
from zonewarden.core.tree import Tree
from zonewarden.engine.checking import check_entity, check_text, failure_gap
from zonewarden.engine.excerpts import quoter
from zonewarden.engine.ledger import Ledger, Tally
from zonewarden.engine.outcome import Publisher
from zonewarden.engine.steps import field_steps
from zonewarden.model.adapters import entities_of, unread_of
from zonewarden.model.entity import Entity, Home
from zonewarden.model.index import Address, Index
from zonewarden.model.scope import Scope
from zonewarden.policy.clusters import ClusterConfig
from zonewarden.policy.policy import Policy
from zonewarden.render.loader import Loader
from zonewarden.render.units import Unit, UnitKind


class _Deployed(NamedTuple):
    unit: Unit
    entities: list[Entity]
    keys: list[str]


class Evaluator:
    """Holds the state of one repository. After an exception it must be thrown away."""

    def __init__(self, parallel: bool = False, progress: Callable[[int, int], None] | None = None) -> None:
        self._loader = Loader(parallel, progress)
        self._policy = Policy()
        self._index = Index()
        self._ledger = Ledger()
        self._units: dict[str, _Deployed] = {}
        # What each entity looked up when it was last checked, and the reverse.
        self._reads: dict[Entity, tuple[Address, ...]] = {}
        self._readers: dict[Address, set[Entity]] = {}
        self._objects: Tally[str] = Tally()
        self._object_count = 0
        # Names and paths of incomplete units, each with whether anything of it was read.
        self._incomplete: Tally[tuple[str, bool]] = Tally()
        self._doubts = Doubts()
        self._gaps: tuple[Gap, ...] = ()

    def evaluate(self, tree: Tree, policy: Policy, changed: Collection[str] | None = None) -> Evaluation:
        """`changed` holds every path that differs from the previous tree; with None the trees are compared."""
        with _collector_paused():
            changes = dict(self._loader.load(tree, policy, changed))
            if policy.digest != self._policy.digest:
                changes = {name: deployed.unit for name, deployed in self._units.items()} | changes
            self._policy, publisher = policy, Publisher(policy, quoter(tree))
            touched: set[Address] = set()
            stale: set[Entity] = set()
            for name, unit in changes.items():
                touched.update(self._withdraw(name))
                if unit:
                    touched.update(self._deploy(unit, publisher))
                    stale.update(self._units[name].entities)
            for address in touched & self._readers.keys():
                stale |= self._readers[address]
            for entity in stale:
                self._check(entity, publisher)
            self._index.forget()
            return self._summary()

    @property
    def interrupted(self) -> bool:
        """Some render failed through the machine's fault, so the result is not the tree's own."""
        return self._loader.interrupted

    def placements(self) -> dict[str, PlacementRecord]:
        return dict(self._ledger.placements.current)

    def objects(self) -> frozenset[str]:
        """Object keys and file keys."""
        return frozenset(self._objects.counts)

    def watched(self) -> list[WatchedField]:
        return [field for _, field in sorted(self._ledger.watched.current.items())]

    def scopes(self) -> Iterator[Scope]:
        """Every entity, with its view of the repository."""
        for _, deployed in sorted(self._units.items()):
            yield from (Scope(entity, self._index, self._policy.catalog) for entity in deployed.entities)

    def _deploy(self, unit: Unit, publisher: Publisher) -> list[Address]:
        clusters = self._clusters_of(unit)
        only = clusters[0].name if len(clusters) == 1 and clusters[0] else None
        outcome = check_text(unit, only, publisher) if unit.gaps or unit.broken or unit.duplicates else None
        entities: list[Entity] = []
        keys = [file_key(unit.name)] if unit.kind is UnitKind.FILE else []
        for cluster in clusters:
            entities += unread_of(unit, cluster) if unit.incomplete or unit.broken else ()
            for manifest in unit.objects:
                keys.append(key := object_key(cluster.name if cluster else None, unit.name, manifest.resource))
                home = Home(manifest, unit, cluster)
                try:
                    # Custom rules can be about any kind.
                    entities += entities_of(home, self._policy.catalog) or (
                        [Entity(home)] if self._policy.custom_rules else ()
                    )
                except Exception as error:
                    gap = failure_gap(manifest.resource.path, manifest.root.line, f"reading {manifest.resource}", error)
                    known = outcome or check_text(unit, only, publisher)
                    outcome = known._replace(gaps=(*known.gaps, gap), doubts=(*known.doubts, (key, EVERY, EVERY)))
        if outcome:
            self._ledger.set(unit.name, outcome)
        self._units[unit.name] = deployed = _Deployed(unit, entities, keys)
        self._count(deployed, 1)
        return [address for entity in entities for address in self._index.add(entity)]

    def _withdraw(self, name: str) -> list[Address]:
        deployed = self._units.pop(name, None)
        if deployed is None:
            return []
        self._ledger.set(name)
        self._count(deployed, -1)
        for entity in deployed.entities:
            self._ledger.set(entity)
            self._forget_reads(entity)
        return [address for entity in deployed.entities for address in self._index.remove(entity)]

    def _count(self, deployed: _Deployed, by: int) -> None:
        unit = deployed.unit
        self._objects.change(deployed.keys, by)
        self._object_count += by * len(unit.objects)
        if unit.incomplete or unit.broken:
            is_partly_read = bool(unit.objects or unit.broken)
            self._incomplete.change([(unit.name, is_partly_read), (unit.path, is_partly_read)], by)

    def _clusters_of(self, unit: Unit) -> list[ClusterConfig | None]:
        if unit.cluster:
            declared = (cluster for cluster in self._policy.clusters if cluster.name == unit.cluster)
            return [next(declared, ClusterConfig(unit.cluster))]
        return [*self._policy.clusters_of(unit.path)] or [None]

    def _check(self, entity: Entity, publisher: Publisher) -> None:
        self._forget_reads(entity)
        self._index.reads = set()
        self._ledger.set(entity, check_entity(Scope(entity, self._index, self._policy.catalog), publisher))
        self._reads[entity] = reads = tuple(self._index.reads)
        for address in reads:
            if address in self._readers:
                self._readers[address].add(entity)
            else:
                self._readers[address] = {entity}

    def _forget_reads(self, entity: Entity) -> None:
        for address in self._reads.pop(entity, ()):
            self._readers[address].discard(entity)
            if not self._readers[address]:
                del self._readers[address]

    def _summary(self) -> Evaluation:
        ledger = self._ledger
        if any([*ledger.doubts.step(), *self._incomplete.step()]):
            unread, partly = ({n for n, some in self._incomplete.counts if some is wanted} for wanted in (False, True))
            self._doubts = Doubts(frozenset(unread), frozenset(partly), frozenset(ledger.doubts.counts))
        if any(ledger.gaps.step()):
            self._gaps = tuple(sorted(ledger.gaps.counts))
        placements = {key: after for key, (_, after) in ledger.placements.step().items()}
        appeared, vanished = self._objects.step()
        workloads = len(ledger.placements.current)
        return Evaluation(
            findings=ledger.findings(),
            doubts=self._doubts,
            coverage=Coverage(self._loader.files, self._object_count, workloads, self._gaps, self._loader.skipped),
            appeared=frozenset(appeared),
            vanished=frozenset(vanished),
            fields=tuple(field_steps(ledger.watched.step())),
            placements=placements,
        )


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
