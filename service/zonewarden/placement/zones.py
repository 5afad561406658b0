"""The zones in which one supply can give a Pod a node."""

from collections.abc import Iterator, Sequence

from zonewarden.core.text import listing
from zonewarden.core.zones import parse_zone, region_of
from zonewarden.manifests.node import MISSING
from zonewarden.model import labels
from zonewarden.model.entity import Stated
from zonewarden.model.infrastructure import NodePool
from zonewarden.model.node_spec import NodeSpec
from zonewarden.model.requirements import Requirement
from zonewarden.model.scope import Scope
from zonewarden.model.terms import Term
from zonewarden.placement.availability import is_misspelt_zone
from zonewarden.placement.cluster import Cluster
from zonewarden.placement.limits import Cause, Limit, Zones, listed, narrow, only_in
from zonewarden.placement.reservations import reservations_named
from zonewarden.placement.supply import Kind, Supply, is_outside, pool_zones


def own_limits(term: Term, scope: Scope, cluster: Cluster) -> list[Limit]:
    """What the term itself, and the cluster's region, say of zones."""
    limits = [_requirement_limit(r, scope) for r in term.requirements if r.key in (labels.ZONE, labels.REGION)]
    if cluster.region and cluster.is_gke:
        text = f"{cluster} is in {cluster.region}"
        limits.append(Limit(Cause.REGION, text, [], lambda zone: not is_outside(zone, cluster, scope)))
    return limits


def _requirement_limit(requirement: Requirement, scope: Scope) -> Limit:
    text, nodes = f"it requires that {requirement}", requirement.nodes
    if requirement.key == labels.ZONE:
        names = listed(requirement.values) if requirement.operator == "In" and not requirement.is_open else None
        return Limit(Cause.CONTRADICTION, text, nodes, requirement.admits, names)

    def admits(zone: str) -> bool:
        parsed = parse_zone(zone)
        if parsed is None:
            # Other clouds name zones after their regions too, where they name them at all.
            is_telling = requirement.operator == "In" and zone[-1:].isalpha() and zone[-2:-1].isdigit()
            return not is_telling or is_misspelt_zone(zone, scope.catalog) or requirement.admits(zone[:-1])
        return requirement.admits(parsed.region)

    return Limit(Cause.CONTRADICTION, text, nodes, admits)


def node_zones_limit(scope: Scope, cluster: Cluster) -> Limit | None:
    """For a cluster that has only its pools."""
    per_pool = [pool_zones(pool, scope) for pool in scope.every(NodePool, ("pools",))]
    if None in per_pool or not (per_pool or cluster.zones):
        return None
    zones = sorted({*(cluster.zones or ()), *(zone for zones in per_pool for zone in zones or ())})
    nodes = [origins[0] for zones in per_pool for origins in (zones or {}).values() if origins]
    return Limit(Cause.NO_NODES, f"{cluster} has nodes only in {listing(zones)}", nodes, zones.__contains__)


def reservation_limit(spec: NodeSpec, scope: Scope) -> Limit | None:
    """Where the reservations that it names are, if all of them are in view."""
    found = [reservations_named(name, scope) for name in spec.named_reservations]
    if not found or not all(found) or len(found) < len(spec.reservations):
        return None
    held = [r.zone for by_zone in found for alike in (by_zone or {}).values() for r in alike if r.zone]
    names = spec.named_reservations
    text = f"reservation {listing((name.name for name in names), 'or')} is in {listing(listed(held))}"
    return only_in(Cause.RESERVATION, text, listed(held), [name.node for name in names])


def reach(
    limits: list[Limit], term: Term, supply: Supply, scope: Scope, cluster: Cluster
) -> tuple[Zones | Limit | None, list[Limit]]:
    """The zones, the limit that leaves none, or None for unbounded; and the limits, with any default that was used.

    Zones that the Pod or its supply name are used as they are. Otherwise new nodes go to the cluster's default
    zones, which keeps AI zones opt-in, and further afield only if something rules all of those out.
    """
    named = next((limit.names for limit in limits if limit.names is not None and limit.cause <= Cause.ZONES), None)
    if named is not None:
        return narrow(named, limits), limits
    outcome: Zones | Limit | None = None
    for default in _default_zones(limits, term, supply, scope, cluster):
        outcome = narrow(default.names or {}, limits)
        if not isinstance(outcome, Limit):
            return outcome, [*limits, default]
    return outcome, limits


def _default_zones(
    limits: Sequence[Limit], term: Term, supply: Supply, scope: Scope, cluster: Cluster
) -> Iterator[Limit]:
    zone = term.conditions.get(labels.ZONE)
    # A placeholder may name any zone, and so may a supply whose zones are unknown.
    is_steered = (zone and zone.is_required and any(r.is_open for r in zone.requirements)) or supply.zones
    usual = [*(cluster.auto_provisioning_zones or ()), *((cluster.zones or ()) if supply.kind is Kind.CLUSTER else ())]
    if usual and not is_steered:
        zones: Zones = dict.fromkeys(sorted(usual), ())
        yield only_in(Cause.DEFAULT_ZONES, f"nothing asks for a zone beyond the defaults of {cluster}", zones)
    regions: list[Stated[str]] = term.values(labels.REGION)
    if cluster.region:
        regions = [region for region in regions if region.value == cluster.region] or [Stated(cluster.region, MISSING)]
    if cluster.is_gke and regions and all(region.value in scope.catalog.regions for region in regions):
        offered = {
            r: {*scope.catalog.standard_zones(r.value), *(z for z in usual if region_of(z) == r.value)} for r in regions
        }
        zones = listed(Stated(zone, region.node) for region in regions for zone in sorted(offered[region]))
        yield only_in(Cause.DEFAULT_ZONES, "AI zones are opt-in, and nothing asks for one", zones)
    first = next((limit for limit in limits if limit.names is not None), None)
    if first:
        yield first
