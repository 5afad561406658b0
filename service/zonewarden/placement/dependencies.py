"""What a placement rests on, as `KIND/NAME`: what it cannot run without, and what it names that is not in view."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise

from zonewarden.core.foreign import split_path
from zonewarden.model import keys, labels
from zonewarden.model.context import Context
from zonewarden.model.entity import Aspect, Entity
from zonewarden.model.requirements import UNKNOWN_KEY
from zonewarden.model.storage import DEFAULT_STORAGE_CLASSES
from zonewarden.parse.node import Node, descendants
from zonewarden.placement.classes import ChosenBy
from zonewarden.placement.node_sources import SourceKind, is_closed, pools_named
from zonewarden.placement.reservations import reservations_named
from zonewarden.placement.result import Candidate, Placement
from zonewarden.placement.services import narrowest_key
from zonewarden.placement.solver import place

_NO_SETTINGS = ("apiVersion", "metadata", "description", "status")


def required_by(placement: Placement, context: Context) -> set[str]:
    """With any one of these taken out, no candidate is left. A Pod that has none already requires nothing."""
    if not placement.candidates:
        return set()
    required = set.intersection(*(set(_needed_for(candidate)) for candidate in placement.candidates))
    return required | {f"storageclass/{name}" for name in _storage_classes(placement, context)}


def _storage_classes(placement: Placement, context: Context) -> Iterator[str]:
    # A claim that is bound to a volume never provisions a disk from its class.
    for spec in (disk.spec for disk in placement.disks if disk.spec and not (disk.volume or disk.spec["volumeName"])):
        if name := spec["storageClassName"].as_str:
            yield name
        elif not spec["storageClassName"] and len(found := context.find_nearest(DEFAULT_STORAGE_CLASSES)) == 1:
            yield found[0].resource.name


def conflicts_in(placement: Placement, context: Context) -> Iterator[tuple[Entity, Entity]]:
    """Finds each class and StorageClass of the workload that two repositories define differently on its cluster."""
    if not context.cluster_id:
        return
    choices = (placement.compute_class, *(candidate.compute_class for candidate in placement.candidates))
    used: set[keys.Key[Entity]] = {keys.compute_class(c.name) for c in choices if c and c.definition}
    used.update(map(keys.storage_class, _storage_classes(placement, context)))
    for key in used:
        if pair := context.remembered(("conflict", key), partial(_conflict, key, context.find(key), context)):
            yield pair


def _conflict(key: keys.Key[Entity], definitions: Iterable[Entity], context: Context) -> tuple[Entity, Entity] | None:
    by_repository = defaultdict(list)
    for found in definitions:
        # A placeholder or a patch may make two definitions the same.
        if found.cluster_name and not found.unknown_fields:
            by_repository[split_path(found.deployed.unit.path)[0]].append(found)
    for ours, theirs in pairwise(by_repository.values()):
        # One repository's overlays may be alternatives, so it is enough that two repositories share one definition.
        if {*map(settings_of, ours)}.isdisjoint(map(settings_of, theirs)):
            context.note_unknown("conflict", *key.parts)
            return ours[0], theirs[0]
    return None


def settings_of(definition: Entity) -> str:
    """Spells a class or a StorageClass for comparison. Another repository's export leaves descriptions out."""
    fields = (definition.root["spec"] or definition.root).fields
    return json.dumps({key: node.plain() for key, node in fields.items() if key not in _NO_SETTINGS}, sort_keys=True)


def _needed_for(candidate: Candidate) -> Iterator[str]:
    pool, choice = candidate.source.pool, candidate.compute_class
    if pool:
        yield f"pool/{pool.name}"
    # The pool's name is all that is known of it where it is not in view.
    elif candidate.pool_name:
        yield f"pool/{candidate.pool_name}"
    # Without the cluster's default class, a Pod gets the nodes that it would have had anyway.
    if choice and choice.chosen_by is not ChosenBy.CLUSTER:
        yield f"class/{choice.name}"
    for spec in candidate.specs:
        names = {name.name for name in spec.named_reservations}
        if len({name.name for name in spec.reservations}) == 1 or (pool and spec is pool.spec):
            yield from (f"reservation/{name}" for name in names)


def unresolved_in(placement: Placement, context: Context) -> Iterator[str]:
    """Lists what the workload names and is not in view. Any of it could change where the workload runs."""
    workload, choice = placement.workload, placement.compute_class
    yield from filter(None, (workload.missing_template, *(disk.unresolved for disk in placement.disks)))
    yield from placement.queue.unresolved if placement.queue else ()
    if placement.refusal:
        yield "its own constraints"
        return
    choices = [choice, *(candidate.compute_class for candidate in placement.candidates)]
    yield from (f"class/{found.name}" for found in choices if found and found.is_unresolved)
    if not choice and Aspect.CLASS in placement.unknown - workload.unknown:
        yield "its default class"
    terms = [*workload.terms, *(flavor.term for assignment in placement.by_assignment for flavor in assignment.flavors)]
    for requirement in (requirement for term in terms for requirement in term.requirements):
        if requirement.is_open and requirement.key not in (labels.OS, labels.ARCH):
            key = requirement.written_key
            yield from _placeholders(requirement.node) or ["a label" if key == UNKNOWN_KEY else f"the value of {key}"]
    yield from _unseen_nodes(placement)
    yield from _followed_pods(placement, context)
    sources = dict.fromkeys(candidate.source for candidate in placement.candidates if not candidate.source.is_optional)
    names = [name.value for term in terms for name in term.values(labels.NODE_POOL)]
    specs = [spec for term in terms for spec in term.specs]
    for source in sources:
        priority, pool = source.priority, source.pool
        names += [str(node.value) for node in priority.pools.elements] if priority else []
        specs += [source.spec] if source.spec and not pool else []
        if pool and not source.zones:
            yield f"zones of {pool}"
        elif priority and not pool and Aspect.ZONES in priority.spec.unknown:
            yield from _placeholders(priority.location) or [f"zones of {source.title}"]
    # Where every pool is in view, a name that is none of theirs adds nothing to the nodes that the Pod has.
    if not (placement.candidates and is_closed(context, placement.cluster)):
        yield from (f"pool/{name}" for name in names if not pools_named(name, context))
    for reserved in (name for spec in specs for name in spec.named_reservations):
        if not reserved.zones and not reservations_named(reserved, context):
            yield f"reservation/{reserved.name}"


def _unseen_nodes(placement: Placement) -> Iterator[str]:
    """A node's name, or a label that only some pool can have, picks nodes whose zones the repository does not show."""
    workload, cluster = placement.workload, placement.cluster
    if name := workload.pod["nodeName"].value:
        yield f"node/{name}"
    yield from (f"node/{name.value}" for name in workload.selected(labels.HOSTNAME))
    if not cluster.is_standard or cluster.node_auto_provisioning or placement.compute_class:
        return
    if any(candidate.source.kind is SourceKind.CLUSTER for candidate in placement.candidates):
        for term in workload.terms:
            own = (key for key in term.conditions if key != UNKNOWN_KEY and labels.is_set_by_pools(key))
            yield from (f"pools with label {key}" for key in own if term.required(key))


def _followed_pods(placement: Placement, context: Context) -> Iterator[str]:
    """Required Pod affinity holds it to the zones of other Pods, which matters unless they can use all of its own."""
    workload = placement.workload
    for term in workload.pod_affinity:
        is_narrow = term.is_by_zone or term.is_by_host
        if not (term.is_required and is_narrow and term.selector) or term.selector.matches(workload.labels):
            continue
        near = context.find(narrowest_key(term.selector.exact_labels, workload.namespace, context))
        followed = context.closest([other for other in near if term.selector.matches(other.labels)])
        zones = (place(other, context)[0].zones for other in followed)
        if not any(found is None or (placement.zones and found.keys() >= placement.zones.keys()) for found in zones):
            yield "the nodes of the Pods that it must run beside"


def _placeholders(node: Node) -> list[str]:
    return [str(part.value) for part in descendants(node) if part.is_placeholder]
