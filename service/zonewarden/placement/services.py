"""Which replicas make up one service, and how many there are."""

from dataclasses import dataclass
from typing import NamedTuple

from zonewarden.model.companions import AUTOSCALER_KINDS, Autoscaler, Service
from zonewarden.model.entity import NO_TOPICS, Entity, Stated, Topic, Topics
from zonewarden.model.scope import Scope
from zonewarden.model.workload import Workload
from zonewarden.placement.result import Placement
from zonewarden.placement.solver import place

_SERVICE_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "Rollout", "Pod")


class Replicas(NamedTuple):
    """None is unknown."""

    least: Stated[int] | None
    most: int | None


class Member(NamedTuple):
    placement: Placement
    replicas: Replicas


@dataclass(eq=False)
class ServiceGroup:
    """Long-running Pods that stand in for each other: one workload's, or those of several that are judged together."""

    owner: Entity
    members: list[Member]
    unknown: Topics

    @property
    def is_replicated(self) -> bool:
        least = self.members[0].replicas.least if self.members else None
        return len(self.members) > 1 or bool(least and least.value > 1)

    def __str__(self) -> str:
        return str(self.owner if len(self.members) == 1 else self.owner.resource)


def replicas_of(workload: Workload, scope: Scope) -> Replicas:
    """An autoscaler's minimum replaces the workload's own number."""
    if any(document.kind in AUTOSCALER_KINDS for document in workload.home.unit.broken):
        return Replicas(None, None)
    own = scope if scope.entity is workload else scope.of(workload)
    found = own.nearest(Autoscaler, ("autoscaler", workload.namespace, workload.resource.kind, workload.resource.name))
    found = [scaler for scaler in found if _is_beside(workload, scaler, scope)]
    if not found or len(workload.siblings) > 1:
        return Replicas(workload.replicas, workload.replicas and workload.replicas.value)
    lows, highs = [s.least for s in found if s.least], [s.most.value for s in found if s.most]
    least = min(lows, key=lambda bound: bound.value) if len(lows) == len(found) else None
    return Replicas(least, max(highs) if len(highs) == len(found) else None)


def _is_beside(workload: Workload, scaler: Autoscaler, scope: Scope) -> bool:
    """No other workload of that name is nearer to the autoscaler."""
    key = ("workload", workload.resource.kind, workload.resource.name)
    rivals = scope.of(scaler).nearest(Workload, key, lambda other: other.namespace == workload.namespace)
    return not rivals or any(other.home is workload.home for other in rivals)


def services_of(workload: Workload, scope: Scope) -> list[Service]:
    """The nearest Services that select its Pods."""

    def find() -> list[Service]:
        own = scope.of(workload)
        keys = [("service", workload.namespace, key, value) for key, value in workload.labels.items()]
        for search in (own.in_own_unit, own.every):
            if found := [s for key in keys for s in search(Service, key) if s.selects(workload.labels)]:
                return own.closest(found, file_first=False)
        return []

    return scope.index.remembered(("services", workload), find) if workload.source.service else []


def workloads_of(service: Service, scope: Scope) -> list[Workload]:
    """The running workloads behind it; nothing unless they are several different objects."""

    def find() -> list[Workload]:
        own, cluster = scope.of(service), service.cluster_name
        keys = [("pods", service.namespace, key, value) for key, value in service.selector.items()]
        key = min(keys, key=lambda key: scope.index.size((cluster, key)))
        selected = [w for w in own.every(Workload, key) if w.source.service and service.selects(w.labels)]
        if len({w.resource.identity for w in selected}) < 2:
            return []
        # In a declared cluster each unit's copy of a Service is the same Service.
        same = service.resource.identity
        behind = [
            workload
            for workload in selected
            if any(s is service or (cluster and s.resource.identity == same) for s in services_of(workload, scope))
            and replicas_of(workload, scope).most != 0
            and not workload.is_partial
        ]
        return behind if len({w.resource.identity for w in behind}) > 1 else []

    return scope.index.remembered(("behind", service), find) if service.index_keys() else []


def peers_of(workload: Workload, scope: Scope) -> list[Workload]:
    """The templates that an operator runs as one service, itself included."""
    if workload.kafka_cluster:
        found = scope.every(Workload, ("kafka", workload.namespace, workload.kafka_cluster))
        return scope.of(workload).closest(found, file_first=False)
    return [w for w in workload.siblings if w.source.pooled] if workload.source.pooled else [workload]


def group_of_workload(placement: Placement, scope: Scope) -> ServiceGroup | None:
    """None where it is no service, or another object speaks for it."""
    workload = placement.workload
    if not workload.source.service or workload.is_bare_pod:
        return None
    if any(workloads_of(service, scope) for service in services_of(workload, scope)):
        return None
    peers = peers_of(workload, scope)
    if len(peers) > 1:
        return _group(workload, peers, scope) if peers[0] is workload else None
    member = Member(placement, replicas_of(workload, scope))
    return ServiceGroup(workload, [member], _unknown(member))


def group_of_service(service: Service, scope: Scope) -> ServiceGroup | None:
    workloads = workloads_of(service, scope)
    if not workloads:
        return None
    # A headless Service often stands beside the ordinary one; the first of them speaks.
    twins = [s for s in services_of(workloads[0], scope) if workloads_of(s, scope) == workloads]
    first = min(twins, key=lambda twin: (twin.resource.name, twin.order), default=service)
    return _group(service, workloads, scope) if first is service else None


def may_have_unread_peers(group: ServiceGroup, scope: Scope) -> bool:
    """A broken document nearby may be the Service, or the other workload, that gives it a second zone."""
    unread = [item for item in scope.every(Entity, ("unread",)) if item.resource.kind and scope.is_within_reach(item)]
    kinds = {item.resource.kind for item in unread}
    if not kinds:
        return False
    workloads = [member.placement.workload for member in group.members]
    has_service = any(services_of(workload, scope) for workload in workloads)
    return bool(kinds & {*_SERVICE_KINDS}) if has_service else "Service" in kinds


def _group(owner: Entity, workloads: list[Workload], scope: Scope) -> ServiceGroup:
    members, unknown = [], NO_TOPICS
    for workload in workloads:
        placements = place(workload, scope)
        member = Member(placements[0], replicas_of(workload, scope))
        unknown |= _unknown(member) - {Topic.REPLICAS} | ({Topic.ZONES, Topic.LABELS} if placements[1:] else set())
        if member.placement.candidates and member.replicas.most != 0:
            members.append(member)
    return ServiceGroup(owner, members, unknown)


def _unknown(member: Member) -> Topics:
    hidden = member.placement.unknown
    return hidden - {Topic.REPLICAS} if member.replicas.least else hidden | {Topic.REPLICAS}
