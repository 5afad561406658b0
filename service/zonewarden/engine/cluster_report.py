"""Fills the records of `engine/clusters.py` from an evaluated repository."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from json.encoder import encode_basestring
from typing import TypeVar

from zonewarden.catalog.catalog import Catalog
from zonewarden.core.finding import Location
from zonewarden.core.foreign import MOUNTS, split_path
from zonewarden.core.text import printable
from zonewarden.engine.binding import Binding, Directory
from zonewarden.engine.clusters import (
    ClassRecord,
    ClusterRecord,
    ClusterReport,
    FactRecord,
    FeederRecord,
    PoolRecord,
    ReservationRecord,
    TaintRecord,
    UnboundUnit,
)
from zonewarden.model.cluster import Cluster
from zonewarden.model.compute_class import ComputeClass
from zonewarden.model.context import Context
from zonewarden.model.entity import Entity, printable_value
from zonewarden.model.index import Index
from zonewarden.model.infrastructure import NodePool, Reservation
from zonewarden.model.node_spec import Provisioning
from zonewarden.model.template_refs import TemplateRef
from zonewarden.model.workload import Workload
from zonewarden.parse.node import scalar_text
from zonewarden.parse.placeholders import is_marked_placeholder
from zonewarden.placement.node_sources import pool_zones
from zonewarden.render.units import Unit, UnitKind

R = TypeVar("R")
_DEPLOYED = (Workload, TemplateRef, ComputeClass)


def cluster_report(
    directory: Directory,
    units: Iterable[tuple[Unit, Binding, Collection[Entity]]],
    index: Index,
    catalog: Catalog,
) -> ClusterReport:
    by_id, shown = directory.clusters, set(directory.own)
    pools: dict[str, list[PoolRecord]] = defaultdict(list)
    classes: dict[str, list[ClassRecord]] = defaultdict(list)
    feeders: dict[str, list[FeederRecord]] = defaultdict(list)
    reservations: dict[object, Reservation] = {}
    unbound = []
    for unit, binding, entities in units:
        for entity in entities:
            if isinstance(entity, Reservation):
                reservations[entity.cluster_name, id(entity.root)] = entity
            elif isinstance(entity, NodePool) and entity.cluster_name and entity.makes_nodes:
                pools[entity.cluster_name].append(_pool(entity, Context(entity, index, catalog)))
            elif isinstance(entity, ComputeClass) and entity.cluster_name:
                classes[entity.cluster_name].append(ClassRecord(printable(entity.name), *_line(entity)))
        deployed = [e for e in entities if isinstance(e, _DEPLOYED) and e.cluster_name == binding.bound_to[0]]
        if not deployed or unit.path.startswith(MOUNTS):
            continue
        workloads = sum(not isinstance(entity, ComputeClass) for entity in deployed)
        ids = tuple(filter(None, binding.clusters))
        shown.update(ids)
        if binding.bound_by:
            path, line, repo = _where(unit.declared_at or Location(unit.path, 1))
            for one in ids:
                feeders[one].append(
                    FeederRecord(printable(unit.name), binding.bound_by.value, path, line, workloads, repo)
                )
        else:
            configuration = _configuration(unit, by_id[ids[0]] if len(ids) == 1 else None)
            unbound.append(UnboundUnit(printable(unit.name), unit.path, workloads, ids, configuration))
    records = (
        _cluster(cluster)._replace(
            pools=_once(pools[one]),
            classes=_once(classes[one]),
            reservations=_once(_reservation(r) for r in reservations.values() if cluster.is_served_by(r)),
            feeders=tuple(feeders[one]),
        )
        for one, cluster in sorted(by_id.items())
        if one in shown
    )
    return ClusterReport(tuple(records), tuple(unbound))


def _cluster(cluster: Cluster) -> ClusterRecord:
    place = cluster.defined_at
    repo, path = split_path(place.path if place else "")
    return ClusterRecord(
        name=None if is_marked_placeholder(cluster.name) else printable(cluster.name),
        project=cluster.project and printable(cluster.project),
        location=cluster.location and printable(cluster.location),
        mode=cluster.mode,
        repo=repo,
        path=path or None,
        line=place.line if place else None,
        id=cluster.id,
        version=cluster.version_text and printable(cluster.version_text),
        zones=cluster.zones and tuple(map(printable, cluster.zones)),
        node_auto_provisioning=cluster.node_auto_provisioning,
        complete=cluster.complete,
        has_only_its_pools=cluster.has_only_its_pools,
        facts=tuple(FactRecord(fact, *_where(origin)) for fact, origin in sorted(cluster.origins.items())),
    )


def _pool(pool: NodePool, context: Context) -> PoolRecord:
    spec, zones = pool.spec, pool_zones(pool, context)
    labels: dict[str, str | None] = {printable(key): printable(scalar_text(spec.labels[key])) for key in spec.labels}
    taints = tuple(TaintRecord(*map(printable, taint[:3])) for taint in spec.taints)
    return PoolRecord(
        printable(pool.name) if pool.has_known_name else None,
        printable_value(spec.hardware.machine_type),
        tuple(sorted(map(printable, zones))) if zones else None,
        spec.provisioning.value is Provisioning.SPOT if spec.provisioning else None,
        labels if pool.has_known_labels else None,
        taints if pool.has_known_taints else None,
        *_line(pool),
    )


def _reservation(reservation: Reservation) -> ReservationRecord:
    name = printable(reservation.name) if reservation.has_known_name else None
    machine = reservation.spec.hardware.machine_type
    return ReservationRecord(name, printable_value(reservation.zone), printable_value(machine), *_line(reservation))


def _configuration(unit: Unit, cluster: Cluster | None) -> str:
    name = cluster.name if cluster and not is_marked_placeholder(cluster.name) else "NAME"
    folder = posixpath.dirname(unit.path)
    pattern = f"{folder}/**" if folder and unit.kind is not UnitKind.HELM else unit.path
    return printable(f"clusters: [{{name: {name}, paths: [{encode_basestring(pattern)}]}}]")


def _line(entity: Entity) -> tuple[str, int, str | None]:
    place = entity.label()
    return _where(place if place.path else Location(entity.resource.path, 1))


def _where(place: Location) -> tuple[str, int, str | None]:
    repo, path = split_path(place.path)
    return path, max(place.line, 1), repo


def _once(records: Iterable[R]) -> tuple[R, ...]:
    """Several overlays may deploy the same lines."""
    return tuple({repr(record): record for record in records}.values())
