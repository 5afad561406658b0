"""The zones in which one source of nodes can give a Pod a node."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from zonewarden.catalog.catalog import Catalog
from zonewarden.catalog.zones import parse_zone, region_of
from zonewarden.core.text import listing
from zonewarden.model import labels
from zonewarden.model.cluster import Cluster
from zonewarden.model.context import Context
from zonewarden.model.entity import Located
from zonewarden.model.node_spec import NodeSpec
from zonewarden.model.requirements import Requirement
from zonewarden.model.terms import Term
from zonewarden.parse.node import MISSING
from zonewarden.placement.availability import is_misspelt_zone
from zonewarden.placement.constraints import ExclusionReason, ZoneConstraint, Zones, lines_of, listed, narrow, only_in
from zonewarden.placement.node_sources import NodeSource, SourceKind, is_closed, is_outside, pools_of
from zonewarden.placement.reservations import reservations_named


def own_constraints(term: Term, context: Context, cluster: Cluster) -> list[ZoneConstraint]:
    """Gives the constraints of the term itself, and of the cluster's region."""
    constraints = [
        _requirement_constraint(r, context) for r in term.requirements if r.key in (labels.ZONE, labels.REGION)
    ]
    if cluster.region and cluster.is_gke:
        text = f"{cluster} is in {cluster.region}"
        constraints.append(
            ZoneConstraint(ExclusionReason.REGION, text, [], lambda zone: not is_outside(zone, cluster, context))
        )
    return constraints


def _requirement_constraint(requirement: Requirement, context: Context) -> ZoneConstraint:
    text, nodes = f"it requires that {requirement}", requirement.nodes
    if requirement.key == labels.ZONE:
        names = listed(requirement.values) if requirement.operator == "In" and not requirement.is_open else None
        return ZoneConstraint(ExclusionReason.CONTRADICTION, text, nodes, requirement.admits, names)

    def admits(zone: str) -> bool:
        parsed = parse_zone(zone)
        if parsed is None:
            # Other clouds name zones after their regions too, where they name them at all.
            names_its_region = requirement.operator == "In" and zone[-1:].isalpha() and zone[-2:-1].isdigit()
            return not names_its_region or is_misspelt_zone(zone, context.catalog) or requirement.admits(zone[:-1])
        return requirement.admits(parsed.region)

    return ZoneConstraint(ExclusionReason.CONTRADICTION, text, nodes, admits)


def node_zones_constraint(context: Context, cluster: Cluster) -> ZoneConstraint | None:
    """Keeps to the zones that have nodes, in a cluster that has only its pools."""
    of_pools = pools_of(context).zones if is_closed(context, cluster) else None
    if of_pools is None or not (of_pools or cluster.zones):
        return None
    zones = sorted({*(cluster.zones or ()), *of_pools})
    text = f"{cluster} has nodes only in {listing(zones)}"
    return ZoneConstraint(ExclusionReason.NO_NODES, text, lines_of(of_pools), zones.__contains__)


def reservation_constraint(spec: NodeSpec, context: Context) -> ZoneConstraint | None:
    """Returns the zones of the reservations that `spec` names, if all of them are in view."""
    found = [reservations_named(name, context) for name in spec.named_reservations]
    if not found or not all(found) or len(found) < len(spec.reservations):
        return None
    held = [r.zone for by_zone in found for alike in (by_zone or {}).values() for r in alike if r.zone]
    names = spec.named_reservations
    text = f"reservation {listing((name.name for name in names), 'or')} is in {listing(listed(held))}"
    return only_in(ExclusionReason.RESERVATION, text, listed(held), [name.node for name in names])


def reachable_zones(
    constraints: list[ZoneConstraint], term: Term, source: NodeSource, context: Context, cluster: Cluster
) -> tuple[Zones | ZoneConstraint | None, list[ZoneConstraint]]:
    """Gives the zones (or the constraint that leaves none, or None for unbounded), and the constraints used.

    Zones that the Pod or its source of nodes name are used as they are. Otherwise new nodes go to the cluster's default
    zones, which keeps AI zones opt-in, and further afield only if something rules all of those out.
    """
    for constraint in constraints:
        if constraint.names is not None and constraint.cause <= ExclusionReason.ZONES:
            return narrow(constraint.names, constraints), constraints
    outcome: Zones | ZoneConstraint | None = None
    for default in _default_zones(constraints, term, source, context, cluster):
        outcome = narrow(default.names or {}, constraints)
        if not isinstance(outcome, ZoneConstraint):
            return outcome, [*constraints, default]
    return outcome, constraints


def _default_zones(
    constraints: Sequence[ZoneConstraint], term: Term, source: NodeSource, context: Context, cluster: Cluster
) -> Iterator[ZoneConstraint]:
    zone = term.conditions.get(labels.ZONE)
    # A placeholder may name any zone, and so may a source whose zones are unknown.
    may_name_any_zone = (zone and zone.is_required and any(r.is_open for r in zone.requirements)) or source.zones
    usual = [
        *(cluster.auto_provisioning_zones or ()),
        *((cluster.zones or ()) if source.kind is SourceKind.CLUSTER else ()),
    ]
    if usual and not may_name_any_zone:
        zones: Zones = dict.fromkeys(sorted(usual), ())
        yield only_in(ExclusionReason.DEFAULT_ZONES, f"nothing asks for a zone beyond the defaults of {cluster}", zones)
    regions: list[Located[str]] = term.values(labels.REGION)
    if cluster.region:
        regions = [region for region in regions if region.value == cluster.region] or [Located(cluster.region, MISSING)]
    if cluster.is_gke and regions and all(region.value in context.catalog.regions for region in regions):
        yield _without_ai_zones(tuple(regions), tuple(usual), context.catalog)
    first = next((constraint for constraint in constraints if constraint.names is not None), None)
    if first:
        yield first


# Every source of nodes in a cluster has the same.
@lru_cache(maxsize=256)
def _without_ai_zones(regions: tuple[Located[str], ...], usual: tuple[str, ...], catalog: Catalog) -> ZoneConstraint:
    offered = {r: {*catalog.standard_zones(r.value), *(z for z in usual if region_of(z) == r.value)} for r in regions}
    zones = listed(Located(zone, region.node) for region in regions for zone in sorted(offered[region]))
    return only_in(ExclusionReason.DEFAULT_ZONES, "AI zones are opt-in, and nothing asks for one", zones)
