"""Where each Pod template can run, in the form that is printed and stored."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

from zonewarden.catalog.zones import failure_domain
from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Json, Resource, object_key
from zonewarden.core.foreign import with_readable_paths
from zonewarden.core.records import from_json, to_json
from zonewarden.core.text import printable
from zonewarden.model.context import Context
from zonewarden.model.workload import Workload
from zonewarden.placement.constraints import ExclusionReason
from zonewarden.placement.consumption import Demand, demands_of
from zonewarden.placement.dependencies import conflicts_in, required_by, unresolved_in
from zonewarden.placement.result import Placement
from zonewarden.placement.services import peers_of, replicas_of, services_of
from zonewarden.placement.solver import place

_LONGEST_NAME = 100
_MOST_POOLS = 50
_MAY_NAME_ZONES = ("class/", "pool/", "pools with ", "queue/", "clusterqueue/", "flavor/")


class ServiceRef(NamedTuple):
    """A Service, or an operator's object, whose replicas are spread over Pod templates."""

    unit: str
    resource: Resource


class PlacementRecord(NamedTuple):
    resource: Resource
    path: str
    line: int
    cluster: str | None
    unit: str
    # This tells an object's Pod templates apart. It is empty where the object has one.
    template: str
    # The zones are None where nothing bounds them.
    zones: tuple[str, ...] | None
    compute_class: str | None
    machine_families: tuple[str, ...] | None
    replicas: int | None
    # This is false for Jobs, other batch kinds and DaemonSets.
    long_running: bool
    services: tuple[ServiceRef, ...] = ()
    # It names these, and they are not in view: `class/fast`, `pool/gpu`, `claim/data`, `${ZONE}`.
    unresolved: tuple[str, ...] = ()
    # The zones are only the cluster's defaults, and an unresolved class or pool may be in others of the region.
    zones_assumed: bool = False
    # These are the declaration that deploys it, such as `Application/web`, and its `path:line`.
    target: str | None = None
    declared_at: str | None = None
    # These are the pools in view that it can use, up to `_MOST_POOLS` of them.
    pools: tuple[str, ...] = ()
    # It has nowhere to run without any one of these: `pool/gpu`, `class/fast`, `reservation/h100`, `storageclass/ssd`.
    requires: tuple[str, ...] = ()
    reservations: tuple[Demand, ...] = ()

    @property
    def key(self) -> str:
        return f"{object_key(self.cluster, self.unit, self.resource)}|{self.template}"

    @property
    def failure_domains(self) -> int | None:
        return None if self.zones is None else len({failure_domain(zone) for zone in self.zones})

    def to_json(self) -> Json:
        fields: Json = to_json(self)
        return fields | {"failure_domains": self.failure_domains}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return from_json(cls, {name: data[name] for name in cls._fields if name in data})


def placement_record(workload: Workload, context: Context) -> PlacementRecord:
    placements, unit = place(workload, context), workload.deployed.unit
    choice, least = placements[0].compute_class, replicas_of(workload, context).least
    services = [ServiceRef(service.deployed.unit.name, service.resource) for service in services_of(workload, context)]
    if workload.kafka_cluster and not services:
        first = peers_of(workload, context)[0]
        services = [ServiceRef(first.deployed.unit.name, first.resource)]
    names = {printable(name[:_LONGEST_NAME]) for placement in placements for name in unresolved_in(placement, context)}
    pools = frozenset(c.source.pool.name for placement in placements for c in placement.candidates if c.source.pool)
    unresolved, declared = tuple(sorted(names)), unit.declared_at
    return PlacementRecord(
        resource=workload.resource,
        path=workload.resource.path,
        line=max(workload.root.line, 1),
        cluster=workload.cluster_name,
        unit=unit.name,
        template=printable(workload.part),
        zones=union_of(placement.zones for placement in placements),
        compute_class=printable(choice.name) if choice else None,
        machine_families=union_of(placement.machine_families for placement in placements),
        replicas=least.value if least else None,
        long_running=workload.source.service and (bool(services) or not workload.is_bare_pod),
        services=tuple(dict.fromkeys(services)),
        unresolved=unresolved,
        zones_assumed=any(name.startswith(_MAY_NAME_ZONES) for name in unresolved) and _uses_defaults(placements[0]),
        target=printable(declared.message) if declared and declared.message else None,
        declared_at=f"{declared.path}:{declared.line}" if declared else None,
        pools=tuple(dict.fromkeys(_printed(pools)))[:_MOST_POOLS],
        requires=tuple(sorted(map(printable, set.intersection(*(required_by(one, context) for one in placements))))),
        reservations=demands_of(placements[0], context),
    )


def on_either(one: PlacementRecord, other: PlacementRecord) -> PlacementRecord:
    """Joins the placements of an unbound workload on two of the nearest clusters."""
    if () in (one.zones, other.zones):
        return other if one.zones == () else one
    demands = dict.fromkeys((*one.reservations, *other.reservations))
    return one._replace(
        zones=union_of((one.zones, other.zones)),
        machine_families=union_of((one.machine_families, other.machine_families)),
        compute_class=one.compute_class if one.compute_class == other.compute_class else None,
        unresolved=tuple(sorted({*one.unresolved, *other.unresolved})),
        zones_assumed=one.zones_assumed or other.zones_assumed,
        pools=tuple(sorted({*one.pools, *other.pools})[:_MOST_POOLS]),
        requires=tuple(name for name in one.requires if name in other.requires),
        reservations=tuple(d if one.reservations == other.reservations else d._replace(least=0) for d in demands),
    )


def has_record(workload: Workload) -> bool:
    """A block of values or a patch is listed only if it says where its Pods go."""
    return not workload.is_fragment or any(term.requirements for term in workload.terms)


def placement_gaps(workload: Workload, context: Context) -> list[Gap]:
    """A workload is a gap if it is past one of the solver's limits, or rests on definitions that conflict."""
    reasons = set()
    for placement in place(workload, context):
        if placement.refusal:
            reasons.add(f"{workload} was not placed: {placement.refusal}")
        for pair in conflicts_in(placement, context):
            files = " and ".join(with_readable_paths(definition.resource.path) for definition in pair)
            reasons.add(f"{workload} uses {pair[0]}, which {files} define differently on {placement.cluster}")
    path, line = workload.resource.path, max(workload.root.line, 1)
    return [Gap(path, line, printable(reason)) for reason in sorted(reasons)]


def _uses_defaults(placement: Placement) -> bool:
    causes = (constraint.cause for constraint in placement.constraints)
    return placement.cluster.regional is not False and ExclusionReason.DEFAULT_ZONES in causes


def union_of(sets: Iterable[Iterable[str] | None]) -> tuple[str, ...] | None:
    """Returns the sorted union, in which None stands for everything."""
    found: set[str] = set()
    for names in sets:
        if names is None:
            return None
        found.update(names)
    return _printed(frozenset(found))


# Most workloads have the same zones, families and pools as some other.
@lru_cache(maxsize=1024)
def _printed(names: frozenset[str]) -> tuple[str, ...]:
    return tuple(sorted(map(printable, names)))
