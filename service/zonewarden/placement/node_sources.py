"""Where a Pod's nodes can come from: class priorities, node pools, or the cluster at large."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

from zonewarden.catalog.versions import is_older
from zonewarden.catalog.zones import is_ai_zone, parse_zone, region_of
from zonewarden.core.text import listing
from zonewarden.model import keys, labels
from zonewarden.model.cluster import Cluster
from zonewarden.model.compute_class import ComputeClass, Priority
from zonewarden.model.context import Context, Lookup
from zonewarden.model.entity import Aspect, Located, located_strs
from zonewarden.model.infrastructure import NodePool
from zonewarden.model.node_spec import NodeSpec
from zonewarden.model.terms import Term
from zonewarden.parse.node import Node
from zonewarden.placement.availability import is_misspelt_zone
from zonewarden.placement.classes import ChosenBy, ClassChoice
from zonewarden.placement.cluster import cluster_of
from zonewarden.placement.constraints import ExclusionReason, ZoneConstraint, Zones, listed, merged, only_in

# Before this version a class fell back to any machine unless it said otherwise.
_STRICT_BY_DEFAULT = (1, 33)


class SourceKind(Enum):
    CLUSTER = "cluster"
    PRIORITY = "priority"
    POOL = "pool"
    FALLBACK = "fallback"
    # The default zones of a cluster that has only its pools.
    DEFAULT_ZONES = "default zones"


@dataclass(eq=False)
class NodeSource:
    kind: SourceKind
    title: str
    spec: NodeSpec | None = None
    pool: NodePool | None = None
    priority: Priority | None = None
    zones: ZoneConstraint | None = None
    # Its zones were not named one by one, so GKE trims them to where the hardware is.
    is_trimmed: bool = True
    # The cluster may have pools that are not in view, so what is unknown about this one changes nothing.
    is_optional: bool = False
    # The priority creates no pools, so its nodes are those of existing pools, which may have more than it states.
    uses_existing_pools: bool = False
    # This says why it can make no node for any Pod.
    fault: tuple[str, list[Node]] | None = None
    # These lines lead from the Pod to this source.
    trail: list[Node] = field(default_factory=list)

    @cached_property
    def as_optional(self) -> "NodeSource":
        return replace(self, is_optional=True)


def node_sources_for(term: Term, choice: ClassChoice | None, context: Context, cluster: Cluster) -> list[NodeSource]:
    anywhere = NodeSource(SourceKind.CLUSTER, str(cluster))
    if choice and choice.definition:
        return _class_sources(choice, choice.definition, term, context, cluster) or [anywhere]
    if choice or cluster.is_autopilot or not cluster.is_gke:
        return [anywhere]
    if is_closed(context, cluster):
        pools = pools_of(context)
        return pools.selected_by(term) or pools.sources or [default_zones_source(cluster)]
    if names := term.values(labels.NODE_POOL):
        found = [source for name in names for source in _named_pools(name, context)]
        return [*found, anywhere] if len({s.pool.name for s in found if s.pool}) < len(names) else found
    declared = pools_of(context).selected_by(term) if cluster.name else []
    return [anywhere, *(source.as_optional for source in declared)]


class Pools:
    """A cluster's pools, indexed so that a Pod is not tried against those that lack the label it selects."""

    def __init__(self, pools: Sequence[NodePool], context: Context) -> None:
        self.sources = [_pool_source(pool, context) for pool in pools]
        # This maps a label to positions in `sources`. None stands for a key or a value that is unknown.
        self._by_label: dict[tuple[str | None, str | None], list[int]] = {}
        for position, pool in enumerate(pools):
            own: list[tuple[str | None, str | None]] = [(key, node.as_str) for key, node in pool.spec.labels.items()]
            own.append((labels.NODE_POOL, pool.name if pool.has_known_name else None))
            for label in [*own, (None, None)] if Aspect.LABELS in pool.unknown else own:
                self._by_label.setdefault(label, []).append(position)

    def selected_by(self, term: Term) -> list[NodeSource]:
        """Returns the pools that may have the term's pool name, or else the first of its own labels."""
        selective = [labels.NODE_POOL, *filter(labels.is_set_by_pools, term.conditions)]
        key = next(filter(term.values, selective), None)
        if key is None:
            return self.sources
        wanted = [(None, None), (key, None), *((key, value.value) for value in term.values(key))]
        return [self.sources[at] for at in sorted({at for label in wanted for at in self._by_label.get(label, ())})]

    @cached_property
    def zones(self) -> Zones | None:
        """This maps each zone that has a pool to the first line of each pool there. None is unknown."""
        if not all(source.zones for source in self.sources):
            return None
        named = (source.zones.names or {} for source in self.sources if source.zones)
        return merged((zone, nodes[:1]) for zones in named for zone, nodes in zones.items())


def pools_of(context: Context) -> Pools:
    pools = context.find(keys.ALL_POOLS)
    return context.remembered(Pools, lambda: Pools(pools, context))


def is_closed(context: Context, cluster: Cluster) -> bool:
    """Every node that the cluster can have is in a pool in view."""
    return cluster.has_only_its_pools and not context.find(keys.ALL_POOLS).is_unknown


def default_zones_source(cluster: Cluster) -> NodeSource:
    zones: Zones = dict.fromkeys(cluster.zones or (), ())
    constraint = (
        only_in(ExclusionReason.ZONES, f"the nodes of {cluster} are in {listing(zones)}", zones) if zones else None
    )
    return NodeSource(SourceKind.DEFAULT_ZONES, str(cluster), zones=constraint)


def pool_zones(pool: NodePool, context: Context) -> Zones | None:
    """Returns the pool's own zones, or else its cluster's. None is unknown."""
    if Aspect.ZONES in pool.unknown:
        return None
    if pool.spec.zones:
        return listed(pool.spec.zones)
    inherited = cluster_of(context.of(pool)).zones
    if inherited:
        return dict.fromkeys(inherited, ())
    return listed([pool.location]) if pool.location and parse_zone(pool.location.value) else None


def class_region(definition: ComputeClass, cluster: Cluster) -> str | None:
    """Returns the cluster's region, or else the one region that the class's own zones name."""
    named = {region_of(zone.value) for zone in definition.named_zones()}
    return cluster.region or (named.pop() if len(named) == 1 else None)


def priority_source(priority: Priority, region: str | None, context: Context, cluster: Cluster) -> NodeSource:
    spec = priority.spec
    source = NodeSource(SourceKind.PRIORITY, spec.title, spec, priority=priority)
    if Aspect.ZONES in spec.unknown:
        source.zones = _any_zone(f"the zones of {spec.title} are unknown")
        return source
    reserved = spec.reservations and all(name.zones for name in spec.reservations)
    if named := [zone for name in spec.reservations for zone in name.zones] if reserved else spec.zones:
        _name_zones(source, listed(named), context, cluster)
    elif spec.zone_types:
        source.zones = _zone_types(spec, region, context, cluster)
        wants_ai = next((kind for kind in spec.zone_types if kind.value == "AI"), None)
        if wants_ai and region in context.catalog.regions and not context.catalog.ai_zones(region):
            source.fault = (f"it asks for AI zones, and {region} has none", [wants_ai.node])
    return source


def _any_zone(text: str, names: Zones | None = None) -> ZoneConstraint:
    return ZoneConstraint(ExclusionReason.ZONES, text, [], lambda _: True, names or None)


def scales_up_anyway(definition: ComputeClass, cluster: Cluster) -> bool:
    if definition.when_unsatisfiable:
        return definition.when_unsatisfiable.as_enum != "DoNotScaleUp"
    return cluster.version is not None and is_older(cluster.version, _STRICT_BY_DEFAULT)


def _class_sources(
    choice: ClassChoice, definition: ComputeClass, term: Term, context: Context, cluster: Cluster
) -> list[NodeSource]:
    near = context.of(definition)
    own_region = term.only(labels.REGION)
    region = class_region(definition, cluster) or (own_region.value if own_region else None)
    joined = () if cluster.is_autopilot else near.find(keys.class_pools(definition.name))
    pools = [_pool_source(pool, context) for pool in joined if near.is_within_reach(pool)]
    found = list(_priority_sources(definition, region, near, cluster))
    if pools and cluster.has_all_pools and cluster.is_standard and not definition.creates_pools:
        found = [source for source in found if source.pool]
    found += [source for source in pools if all(source.pool is not other.pool for other in found)]
    if found and scales_up_anyway(definition, cluster):
        line = definition.when_unsatisfiable
        zones: Zones = dict.fromkeys(sorted(context.catalog.standard_zones(region or "")), (line,) if line else ())
        constraint = _any_zone("ScaleUpAnyway falls back to any zone", zones)
        found.append(NodeSource(SourceKind.FALLBACK, f"the ScaleUpAnyway fallback of {definition}", zones=constraint))
    for source in found:
        source.trail = [choice.node, *source.trail] if choice.chosen_by is not ChosenBy.CLUSTER else source.trail
    return found


def _priority_sources(
    definition: ComputeClass, region: str | None, context: Context, cluster: Cluster
) -> Iterator[NodeSource]:
    ranked = sorted(definition.priorities, key=lambda priority: -(priority.node["priorityScore"].as_int or 0))
    for priority in ranked:
        if not priority.pools:
            source = priority_source(priority, region, context, cluster)
            source.uses_existing_pools = not (definition.creates_pools or cluster.is_autopilot)
            yield source
            continue
        names = located_strs(priority.pools)
        pools = [_named_pools(name, context) for name in names]
        for source in (source for alike in pools for source in alike):
            source.priority, source.title = priority, f"{source.title} in {priority.spec.title}"
            yield source
        if not (names and all(pools) and len(names) == len(priority.pools.elements)):
            yield NodeSource(SourceKind.CLUSTER, priority.spec.title, priority=priority)


def pools_named(name: str, context: Context) -> Lookup[NodePool]:
    """Nearly every cluster has a `default-pool`, so that name alone does not tie a workload to a distant one."""
    return context.find_nearest(keys.pool(name), context.is_governed_by if name == "default-pool" else bool)


def _named_pools(name: Located[str], context: Context) -> list[NodeSource]:
    found = [_pool_source(pool, context) for pool in pools_named(name.value, context)]
    for source in found:
        source.trail = [name.node]
    return found


def _pool_source(pool: NodePool, context: Context) -> NodeSource:
    source = NodeSource(SourceKind.POOL, str(pool), pool.spec, pool, is_trimmed=False)
    if zones := pool_zones(pool, context):
        _name_zones(source, zones, context, cluster_of(context.of(pool)))
    return source


def _name_zones(source: NodeSource, zones: Zones, context: Context, cluster: Cluster) -> None:
    source.zones = only_in(ExclusionReason.ZONES, f"{source.title} is in {listing(zones)}", zones)
    source.is_trimmed = False
    if all(is_outside(zone, cluster, context) or is_misspelt_zone(zone, context.catalog) for zone in zones):
        source.fault = (f"no node of {cluster} can be in {listing(zones, 'or')}", list(source.zones.nodes))


def is_outside(zone: str, cluster: Cluster, context: Context) -> bool:
    """Tells whether this is a Google zone outside the cluster's region."""
    parsed = parse_zone(zone)
    if not (parsed and cluster.is_gke and cluster.region) or parsed.region == cluster.region:
        return False
    return parsed.region in context.catalog.regions or not is_misspelt_zone(zone, context.catalog)


def _zone_types(spec: NodeSpec, region: str | None, context: Context, cluster: Cluster) -> ZoneConstraint:
    standard, defaults = context.catalog.standard_zones(region or ""), cluster.auto_provisioning_zones
    meanings = {
        "STANDARD": standard,
        "AI": context.catalog.ai_zones(region or ""),
        "CLUSTER_DEFAULT": defaults or standard,
    }
    kinds = [kind.value for kind in spec.zone_types]
    names = listed(Located(zone, kind.node) for kind in spec.zone_types for zone in sorted(meanings[kind.value]))

    def admits(zone: str) -> bool:
        if "CLUSTER_DEFAULT" in kinds and (not defaults or zone in defaults):
            return True
        return ("AI" if is_ai_zone(zone) else "STANDARD") in kinds

    is_bounded = bool(standard) or (defaults and kinds == ["CLUSTER_DEFAULT"])
    nodes = [kind.node for kind in spec.zone_types]
    text = f"{spec.title} takes {listing(kinds)} zones"
    return ZoneConstraint(ExclusionReason.ZONES, text, nodes, admits, names if is_bounded else None)
