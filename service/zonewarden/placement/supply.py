"""Where a Pod's nodes can come from: class priorities, node pools, or the cluster at large."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum

from zonewarden.catalog.versions import is_older
from zonewarden.core.text import listing
from zonewarden.core.zones import is_ai_zone, parse_zone, region_of
from zonewarden.manifests.node import Node
from zonewarden.model import labels
from zonewarden.model.compute_class import ComputeClass, Priority
from zonewarden.model.entity import Stated, Topic, stated_texts
from zonewarden.model.infrastructure import POOL_KINDS, NodePool
from zonewarden.model.node_spec import NodeSpec
from zonewarden.model.scope import Scope
from zonewarden.model.terms import Term
from zonewarden.placement.availability import is_misspelt_zone
from zonewarden.placement.classes import ChosenBy, ClassChoice
from zonewarden.placement.cluster import Cluster, cluster_of
from zonewarden.placement.limits import Cause, Limit, Zones, listed, only_in

# Before this version a class fell back to any machine unless it said otherwise.
_STRICT_BY_DEFAULT = (1, 33)


class Kind(Enum):
    CLUSTER = "cluster"
    PRIORITY = "priority"
    POOL = "pool"
    FALLBACK = "fallback"
    # The default zones of a cluster that has only its pools.
    DEFAULT_ZONES = "default zones"


@dataclass(eq=False)
class Supply:
    kind: Kind
    title: str
    spec: NodeSpec | None = None
    pool: NodePool | None = None
    priority: Priority | None = None
    zones: Limit | None = None
    # Its zones were not named one by one, so GKE trims them to where the hardware is.
    is_trimmed: bool = True
    # One of an open cluster's pools: what is unknown about it changes nothing, as other pools may exist anyway.
    is_optional: bool = False
    # Why it can make no node for any Pod.
    fault: tuple[str, list[Node]] | None = None
    # How the Pod comes to it.
    trail: list[Node] = field(default_factory=list)


def supplies_for(term: Term, choice: ClassChoice | None, scope: Scope, cluster: Cluster) -> list[Supply]:
    anywhere = Supply(Kind.CLUSTER, str(cluster))
    if choice and choice.definition:
        return _class_supplies(choice, choice.definition, term, scope, cluster) or [anywhere]
    if choice or cluster.is_autopilot or not cluster.is_gke:
        return [anywhere]
    if is_closed(scope, cluster):
        found = [_pool_supply(pool, scope) for pool in scope.every(NodePool, ("pools",))]
        return found or [default_zones_supply(cluster)]
    if names := term.values(labels.NODE_POOL):
        found = [supply for name in names for supply in _named_pools(name, scope)]
        return [*found, anywhere] if len({s.pool.name for s in found if s.pool}) < len(names) else found
    declared = scope.every(NodePool, ("pools",)) if cluster.name else []
    return [anywhere, *(replace(_pool_supply(pool, scope), is_optional=True) for pool in declared)]


def is_closed(scope: Scope, cluster: Cluster) -> bool:
    """Every node that the cluster can have is in a pool in view."""
    return cluster.has_only_its_pools and not scope.may_hide(POOL_KINDS)


def default_zones_supply(cluster: Cluster) -> Supply:
    zones: Zones = dict.fromkeys(cluster.zones or (), ())
    limit = only_in(Cause.ZONES, f"the nodes of {cluster} are in {listing(zones)}", zones) if zones else None
    return Supply(Kind.DEFAULT_ZONES, str(cluster), zones=limit)


def pool_zones(pool: NodePool, scope: Scope) -> Zones | None:
    """Its own, or else its cluster's. None where unknown."""
    if Topic.ZONES in pool.unknown:
        return None
    if pool.spec.zones:
        return listed(pool.spec.zones)
    inherited = cluster_of(scope.of(pool)).zones
    if inherited:
        return dict.fromkeys(inherited, ())
    return listed([pool.location]) if pool.location and parse_zone(pool.location.value) else None


def class_region(definition: ComputeClass, cluster: Cluster) -> str | None:
    """The cluster's, or else the one region that the class's own zones name."""
    named = {region_of(zone.value) for zone in definition.named_zones()}
    return cluster.region or (named.pop() if len(named) == 1 else None)


def priority_supply(priority: Priority, region: str | None, scope: Scope, cluster: Cluster) -> Supply:
    spec = priority.spec
    supply = Supply(Kind.PRIORITY, spec.title, spec, priority=priority)
    if Topic.ZONES in spec.unknown:
        supply.zones = Limit(Cause.ZONES, f"the zones of {spec.title} are unknown", [], lambda _: True)
        return supply
    reserved = spec.reservations and all(name.zones for name in spec.reservations)
    if named := [zone for name in spec.reservations for zone in name.zones] if reserved else spec.zones:
        _name_zones(supply, listed(named), scope, cluster)
    elif spec.zone_types:
        supply.zones = _zone_types(spec, region, scope, cluster)
        wants_ai = next((kind for kind in spec.zone_types if kind.value == "AI"), None)
        if wants_ai and region in scope.catalog.regions and not scope.catalog.ai_zones(region):
            supply.fault = (f"it asks for AI zones, and {region} has none", [wants_ai.node])
    return supply


def scales_up_anyway(definition: ComputeClass, cluster: Cluster) -> bool:
    if definition.when_unsatisfiable:
        return definition.when_unsatisfiable.word != "DoNotScaleUp"
    return cluster.version is not None and is_older(cluster.version, _STRICT_BY_DEFAULT)


def _class_supplies(
    choice: ClassChoice, definition: ComputeClass, term: Term, scope: Scope, cluster: Cluster
) -> list[Supply]:
    near = scope.of(definition)
    own_region = term.only(labels.REGION)
    region = class_region(definition, cluster) or (own_region.value if own_region else None)
    joined = [] if cluster.is_autopilot else near.every(NodePool, ("class-pool", definition.name))
    pools = [_pool_supply(pool, scope) for pool in joined if near.is_within_reach(pool)]
    found = list(_priority_supplies(definition, region, near, cluster))
    if pools and cluster.complete and cluster.is_standard and not definition.creates_pools:
        found = [supply for supply in found if supply.pool]
    found += [supply for supply in pools if all(supply.pool is not other.pool for other in found)]
    if found and scales_up_anyway(definition, cluster):
        line = definition.when_unsatisfiable
        zones: Zones = dict.fromkeys(sorted(scope.catalog.standard_zones(region or "")), (line,) if line else ())
        limit = Limit(Cause.ZONES, "ScaleUpAnyway falls back to any zone", [], lambda _: True, zones or None)
        found.append(Supply(Kind.FALLBACK, f"the ScaleUpAnyway fallback of {definition}", zones=limit))
    for supply in found:
        supply.trail = [choice.node, *supply.trail] if choice.chosen_by is not ChosenBy.CLUSTER else supply.trail
    return found


def _priority_supplies(
    definition: ComputeClass, region: str | None, scope: Scope, cluster: Cluster
) -> Iterator[Supply]:
    ranked = sorted(definition.priorities, key=lambda priority: -(priority.node["priorityScore"].integer or 0))
    for priority in ranked:
        if not priority.pools:
            yield priority_supply(priority, region, scope, cluster)
            continue
        names = stated_texts(priority.pools)
        pools = [_named_pools(name, scope) for name in names]
        for supply in (supply for alike in pools for supply in alike):
            supply.priority, supply.title = priority, f"{supply.title} in {priority.spec.title}"
            yield supply
        if not (names and all(pools) and len(names) == len(priority.pools.elements)):
            yield Supply(Kind.CLUSTER, priority.spec.title, priority=priority)


def _named_pools(name: Stated[str], scope: Scope) -> list[Supply]:
    found = [_pool_supply(pool, scope) for pool in scope.nearest(NodePool, ("pool", name.value))]
    for supply in found:
        supply.trail = [name.node]
    return found


def _pool_supply(pool: NodePool, scope: Scope) -> Supply:
    supply = Supply(Kind.POOL, str(pool), pool.spec, pool, is_trimmed=False)
    if zones := pool_zones(pool, scope):
        _name_zones(supply, zones, scope, cluster_of(scope.of(pool)))
    return supply


def _name_zones(supply: Supply, zones: Zones, scope: Scope, cluster: Cluster) -> None:
    supply.zones = only_in(Cause.ZONES, f"{supply.title} is in {listing(zones)}", zones)
    supply.is_trimmed = False
    if all(is_outside(zone, cluster, scope) or is_misspelt_zone(zone, scope.catalog) for zone in zones):
        supply.fault = (f"no node of {cluster} can be in {listing(zones, 'or')}", list(supply.zones.nodes))


def is_outside(zone: str, cluster: Cluster, scope: Scope) -> bool:
    """It is a Google zone of another region."""
    parsed = parse_zone(zone)
    if not (parsed and cluster.is_gke and cluster.region) or parsed.region == cluster.region:
        return False
    return parsed.region in scope.catalog.regions or not is_misspelt_zone(zone, scope.catalog)


def _zone_types(spec: NodeSpec, region: str | None, scope: Scope, cluster: Cluster) -> Limit:
    standard, defaults = scope.catalog.standard_zones(region or ""), cluster.auto_provisioning_zones
    meanings = {
        "STANDARD": standard,
        "AI": scope.catalog.ai_zones(region or ""),
        "CLUSTER_DEFAULT": defaults or standard,
    }
    kinds = [kind.value for kind in spec.zone_types]
    names = listed(Stated(zone, kind.node) for kind in spec.zone_types for zone in sorted(meanings[kind.value]))

    def admits(zone: str) -> bool:
        if "CLUSTER_DEFAULT" in kinds and (not defaults or zone in defaults):
            return True
        return ("AI" if is_ai_zone(zone) else "STANDARD") in kinds

    is_bounded = bool(standard) or (defaults and kinds == ["CLUSTER_DEFAULT"])
    nodes = [kind.node for kind in spec.zone_types]
    return Limit(
        Cause.ZONES, f"{spec.title} takes {listing(kinds)} zones", nodes, admits, names if is_bounded else None
    )
