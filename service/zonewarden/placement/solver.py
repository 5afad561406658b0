"""Tries every term of a Pod against every supply of nodes, and keeps the reason for each miss."""

from collections.abc import Iterator

from zonewarden.core.text import listing
from zonewarden.manifests.node import MISSING, Node
from zonewarden.model import labels
from zonewarden.model.entity import NO_TOPICS, Stated, Topic
from zonewarden.model.infrastructure import POOL_KINDS
from zonewarden.model.node_spec import NO_HARDWARE, Hardware, NodeSpec, Provisioning
from zonewarden.model.scope import Scope
from zonewarden.model.terms import Term
from zonewarden.model.workload import Workload
from zonewarden.placement.availability import availability_of
from zonewarden.placement.builtin import builtin_availability, builtin_conflict
from zonewarden.placement.capacity import shortfall
from zonewarden.placement.classes import ClassChoice, ClassChoices, choose_class
from zonewarden.placement.cluster import cluster_of
from zonewarden.placement.limits import Cause, Limit, Zones, narrow
from zonewarden.placement.machines import ANY_MACHINE, Conflict, Machines, find_machines
from zonewarden.placement.node_labels import is_kept_off_accelerators, unmet_condition, untolerated
from zonewarden.placement.reservations import reserved_hardware
from zonewarden.placement.result import Candidate, Exclusion, Placement
from zonewarden.placement.supply import Kind, Supply, default_zones_supply, is_closed, supplies_for
from zonewarden.placement.volumes import disks_of
from zonewarden.placement.zones import node_zones_limit, own_limits, reach, reservation_limit

_HIDDEN_WITH_A_CLASS = frozenset({Topic.CLASS, Topic.ZONES, Topic.HARDWARE, Topic.RESERVATIONS, Topic.LABELS})


def place(workload: Workload, scope: Scope) -> list[Placement]:
    """One placement for each definition that its class may have; nearly always one."""

    def solve() -> list[Placement]:
        own = scope if scope.entity is workload else scope.of(workload)
        found = choose_class(workload, own) if cluster_of(own).is_gke else ClassChoices()
        return [_Solver(workload, own, choice, found.is_known).solve() for choice in found.choices]

    return scope.index.remembered(("place", workload), solve)


class _Solver:
    def __init__(self, workload: Workload, scope: Scope, choice: ClassChoice | None, is_class_known: bool) -> None:
        self.workload = workload
        self.scope = scope
        self.catalog = scope.catalog
        self.cluster = cluster_of(scope)
        self.choice = choice
        self.disks = disks_of(workload, scope)
        self.unknown = workload.unknown | (NO_TOPICS if is_class_known else _HIDDEN_WITH_A_CLASS)
        if not all(disk.is_known for disk in self.disks):
            self.unknown |= {Topic.VOLUMES}
        if self.cluster.has_only_its_pools and scope.may_hide(POOL_KINDS):
            self.unknown |= _HIDDEN_WITH_A_CLASS - {Topic.CLASS}

    def solve(self) -> Placement:
        outcomes = [outcome for term in self.workload.terms for outcome in self._outcomes(term)]
        candidates = [outcome for outcome in outcomes if isinstance(outcome, Candidate)]
        exclusions = [outcome for outcome in outcomes if isinstance(outcome, Exclusion)]
        supplies = [outcome.supply for outcome in outcomes if outcome.supply]
        if len(candidates) > 1:
            welcome = [c for c in candidates if not is_kept_off_accelerators(self.workload, c.supply, c.machines)]
            for candidate in candidates if welcome else ():
                if not any(candidate is other for other in welcome):
                    text = "GKE taints its accelerator nodes, and the Pod requests no accelerator"
                    exclusions.append(
                        Exclusion(Cause.TAINT, candidate.supply, text, candidate.machines.hardware.defining)
                    )
            candidates = welcome or candidates
        return Placement(
            self.workload, self.cluster, self.choice, self.disks, supplies, candidates, exclusions, self.unknown
        )

    def _outcomes(self, term: Term) -> Iterator[Candidate | Exclusion]:
        if contradiction := _contradiction(term):
            yield contradiction
            return
        if self.choice and not self.choice.builtin:
            # GKE rejects these beside a custom class, which has a rule of its own.
            term = term.without(labels.CLASS_OWNED)
        limits = own_limits(term, self.scope, self.cluster)
        if blocked := self._blocked_by_itself(term, limits):
            yield blocked
            return
        supplies = supplies_for(term, self.choice, self.scope, self.cluster)
        outcomes = []
        for wish in term.specs:
            wanted = self._wanted_machines(term, wish)
            if isinstance(wanted, Exclusion):
                yield wanted
            else:
                outcomes += [self._try(term, wish, wanted, supply, limits) for supply in supplies]
        if supplies[0].kind is Kind.POOL and not self.choice and self._may_use_default_zones(outcomes):
            rescue = self._try(term, term.specs[0], ANY_MACHINE, default_zones_supply(self.cluster), limits)
            outcomes += [rescue] if isinstance(rescue, Candidate) else []
        yield from outcomes

    def _may_use_default_zones(self, outcomes: list[Candidate | Exclusion]) -> bool:
        """Pools that miss only by zone leave the nodes that the cluster is said to have in its default zones."""
        causes = {outcome.cause if isinstance(outcome, Exclusion) else None for outcome in outcomes}
        return (
            causes == {Cause.ZONES}
            and bool(self.cluster.zones)
            and self.cluster.has_only_its_pools
            and not any(term.required(labels.NODE_POOL) for term in self.workload.terms)
        )

    def _blocked_by_itself(self, term: Term, limits: list[Limit]) -> Exclusion | None:
        cluster, region = self.cluster, term.conditions.get(labels.REGION)
        named = next((limit.names for limit in limits if limit.names is not None), None)
        if named is not None:
            definition = self.choice.definition if self.choice else None
            makes_no_pools = not self.choice or (definition and not definition.creates_pools)
            nodes = node_zones_limit(self.scope, cluster) if makes_no_pools and is_closed(self.scope, cluster) else None
            left = narrow(named, [*limits, nodes] if nodes else limits)
            if isinstance(left, Limit):
                return _ruled_out(left, limits, None)
        if region and cluster.is_gke and cluster.region and not region.admits(cluster.region):
            return Exclusion(
                Cause.REGION, None, f"it requires that {region}, but {cluster} is in {cluster.region}", region.nodes
            )
        return None

    def _wanted_machines(self, term: Term, wish: NodeSpec) -> Machines | Exclusion:
        if not self.cluster.is_gke:
            return ANY_MACHINE
        builtin = self.choice.builtin if self.choice else None
        if builtin and (conflict := builtin_conflict(builtin, self.workload, term, wish, self.cluster)):
            return Exclusion(Cause.BUILTIN_CLASS, None, *conflict)
        machines = find_machines(wish.hardware, self.catalog, builtin)
        if not isinstance(machines, Conflict):
            # A hidden family or accelerator would overrule what the class picks by itself.
            is_steered = machines.usual_family and (Topic.HARDWARE in wish.unknown or self.workload.gpus.is_possible)
            return machines._replace(usual_family=None) if is_steered else machines
        blames_class = builtin and not isinstance(find_machines(wish.hardware, self.catalog), Conflict)
        return Exclusion(Cause.BUILTIN_CLASS if blames_class else Cause.MACHINE, None, *machines)

    def _try(
        self, term: Term, wish: NodeSpec, wanted: Machines, supply: Supply, own: list[Limit]
    ) -> Candidate | Exclusion:
        if supply.fault:
            return Exclusion(Cause.FAULTY_SUPPLY, supply, *supply.fault)
        machines = self._machines(term, wish, wanted, supply)
        if isinstance(machines, Exclusion):
            return machines
        limits = [*own, supply.zones] if supply.zones else own
        if supply.zones and isinstance(left := reach(limits, term, supply, self.scope, self.cluster)[0], Limit):
            return _ruled_out(left, limits, supply)
        if refusal := self._refusal(term, wish, supply, machines):
            return refusal
        specs = [wish, supply.spec] if supply.spec and not supply.pool else [wish]
        for reserved in filter(None, (reservation_limit(spec, self.scope) for spec in specs if spec.reservations)):
            # Unless the cluster is complete, a reservation of that name may exist in other zones too.
            fits = not isinstance(reach([*limits, reserved], term, supply, self.scope, self.cluster)[0], Limit)
            limits = [*limits, reserved] if fits or self.cluster.complete else limits
        limits = [*limits, *(limit for disk in self.disks for limit in disk.limits())]
        zones, limits = reach(limits, term, supply, self.scope, self.cluster)
        if isinstance(zones, Limit):
            return _ruled_out(zones, limits, supply)
        return self._offered(Candidate(supply, wish, machines, self._provisioning(wish, supply), zones, limits), term)

    def _machines(self, term: Term, wish: NodeSpec, wanted: Machines, supply: Supply) -> Machines | Exclusion:
        spec, machines = supply.spec, wanted
        if spec:
            self.unknown |= NO_TOPICS if supply.is_optional else spec.unknown
            found = find_machines(reserved_hardware(spec, self.scope), self.catalog)
            if isinstance(found, Conflict):
                return Exclusion(Cause.FAULTY_SUPPLY, supply, *found)
            machines = found
        elif wish.reservations and not isinstance(
            reserved := find_machines(reserved_hardware(wish, self.scope), self.catalog), Conflict
        ):
            machines = reserved if reserved.families else wanted
        if machines.is_unlisted and not supply.is_optional:
            self.unknown |= {Topic.HARDWARE}
        asked = term.without([labels.CLASS]) if self.choice and supply.pool else term
        if unmet := unmet_condition(asked, supply, machines, self.catalog):
            text = f"it requires that {unmet}, which is not so for {supply.title}"
            return Exclusion(Cause.LABEL, supply, text, [*unmet.nodes, *_described_by(supply, machines)])
        if spec and not supply.pool and wish.hardware != NO_HARDWARE:
            both = find_machines(
                Hardware._make(a or b for a, b in zip(machines.hardware, wish.hardware, strict=True)), self.catalog
            )
            return Exclusion(Cause.LABEL, supply, *both) if isinstance(both, Conflict) else both
        return _without_excluded(machines, term)

    def _refusal(self, term: Term, wish: NodeSpec, supply: Supply, machines: Machines) -> Exclusion | None:
        is_sized = all(Topic.HARDWARE not in spec.unknown for spec in (wish, supply.spec or wish))
        short = is_sized and shortfall(self.workload, machines, self.catalog, is_exact=bool(supply.spec))
        if short:
            text = f"it requests {short.asked}, and {str(machines.hardware) or supply.title} has {short.offered}"
            return Exclusion(Cause.SIZE, supply, text, [*short.request.nodes, *machines.hardware.defining], short)
        if taint := untolerated(self.workload, term, supply, self.choice, self.cluster):
            return Exclusion(
                Cause.TAINT, supply, f"it does not tolerate the taint {taint} of {supply.title}", [taint.node]
            )
        return None

    def _provisioning(self, wish: NodeSpec, supply: Supply) -> Stated[Provisioning] | None:
        builtin = self.choice.builtin if self.choice else None
        if builtin and builtin.value.spot:
            return Stated(Provisioning.SPOT, builtin.node)
        return (supply.spec and supply.spec.provisioning) or wish.provisioning

    def _offered(self, candidate: Candidate, term: Term) -> Candidate:
        """Trims unnamed zones to those that have the hardware. Availability data alone never leaves none."""
        zones: Zones | None = candidate.zones
        builtin = self.choice.builtin if self.choice else None
        offer = availability_of(candidate.machines, self.catalog) or (
            builtin and builtin_availability(builtin, self.catalog)
        )
        usual = candidate.machines.usual_family
        if usual and zones and not any(map(self.catalog.family_offers[usual].may_have, zones)):
            candidate = candidate._replace(machines=candidate.machines._replace(usual_family=None))
        lacking = offer.lacking(zones, self.catalog) if zones and offer else []
        if not (zones and offer and lacking):
            return candidate
        if len(lacking) == len(zones):
            return candidate._replace(unoffered=offer)
        if not candidate.supply.is_trimmed or term.values(labels.ZONE):
            return candidate
        text = f"{offer.name} is not offered in {listing(lacking, 'or')} ({self.catalog.dated(offer.table)})"
        limit = Limit(Cause.AVAILABILITY, text, [offer.node], lambda zone: zone not in lacking)
        left = {zone: nodes for zone, nodes in zones.items() if zone not in lacking}
        return candidate._replace(zones=left, limits=[*candidate.limits, limit])


def _contradiction(term: Term) -> Exclusion | None:
    if term.matches_nothing:
        return Exclusion(Cause.CONTRADICTION, None, "an affinity term with no expression matches no node", [term.node])
    for condition in term.conditions.values():
        if not condition.can_hold():
            text = f"it requires that {condition}"
            return Exclusion(Cause.CONTRADICTION, None, f"{text}, which holds for no node", condition.nodes[::-1])
    return None


def _ruled_out(last: Limit, limits: list[Limit], supply: Supply | None) -> Exclusion:
    others = [
        limit for limit in limits if limit is not last and limit.nodes and limit.cause <= max(last.cause, Cause.ZONES)
    ]
    text = f"{listing(limit.text for limit in others)}, but {last.text}" if others else last.text
    cause = max(last.cause, Cause.ZONES) if supply and supply.zones else last.cause
    return Exclusion(cause, supply, text, [node for limit in (*others, last) for node in limit.nodes])


def _described_by(supply: Supply, machines: Machines) -> list[Node]:
    if supply.pool:
        return [supply.pool.name_node]
    return machines.hardware.defining or [supply.spec.node if supply.spec else MISSING]


def _without_excluded(machines: Machines, term: Term) -> Machines:
    family = term.conditions.get(labels.FAMILY)
    if not (family and machines.families):
        return machines
    families = frozenset(filter(family.admits, machines.families))
    return machines._replace(families=families, types=tuple(t for t in machines.types or () if t.family in families))
