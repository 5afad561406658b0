"""A placement in the form that is printed and stored."""

from collections.abc import Iterable

from zonewarden.core.placements import PlacementRecord, ServiceRef
from zonewarden.core.text import printable
from zonewarden.model.scope import Scope
from zonewarden.model.workload import Workload
from zonewarden.placement.services import peers_of, replicas_of, services_of
from zonewarden.placement.solver import place


def placement_record(workload: Workload, scope: Scope) -> PlacementRecord:
    placements, unit = place(workload, scope), workload.home.unit
    choice, least = placements[0].compute_class, replicas_of(workload, scope).least
    services = [ServiceRef(service.home.unit.name, service.resource) for service in services_of(workload, scope)]
    if workload.kafka_cluster and not services:
        first = peers_of(workload, scope)[0]
        services = [ServiceRef(first.home.unit.name, first.resource)]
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
    )


def union_of(sets: Iterable[Iterable[str] | None]) -> tuple[str, ...] | None:
    """None stands for everything."""
    found: set[str] = set()
    for names in sets:
        if names is None:
            return None
        found.update(names)
    return tuple(sorted(map(printable, found)))
