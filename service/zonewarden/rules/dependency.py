"""Objects that a commit removes while something still names them."""

from collections.abc import Collection, Iterator, Sequence

from zonewarden.core.finding import Finding, Severity
from zonewarden.core.text import printable
from zonewarden.model import keys, labels
from zonewarden.model.compute_class import ComputeClass
from zonewarden.model.context import Context
from zonewarden.model.entity import Entity, located_str
from zonewarden.model.index import ANY_VALUE
from zonewarden.model.kueue import ResourceFlavor
from zonewarden.model.node_spec import NodeConsumer
from zonewarden.model.storage import INSTALLED_CLASSES, Claim
from zonewarden.model.workload import Workload
from zonewarden.parse.node import Node
from zonewarden.placement.cluster import cluster_of
from zonewarden.placement.node_sources import pools_named
from zonewarden.placement.volumes import claim_templates
from zonewarden.rules.rule import Diagnostic, Diagnostics, rule
from zonewarden.rules.watched import Change, FieldValue

DEPENDENCY_RULE = "dependency-removed"
# A reference has one of these values. The last is absent too, but another rule warns of it.
_FOUND, _ABSENT, _REPORTED = '"found"', '"absent"', '"reported"'
# Another repository has the definition, but nothing deploys it to the reference's cluster.
_UNDEPLOYED = '"undeployed"'
_CONSEQUENCES = {
    "class": "its Pods get no new node",
    "pool": "no Pod can run there",
    "reservation": "no new node can come from it",
    "storageclass": "a new claim stays Pending",
}


@rule(DEPENDENCY_RULE, Severity.ERROR)
def dependency_removed(change: Change) -> Diagnostics:
    """A class, pool, reservation or StorageClass was removed or renamed while something still names it.

    ## Why it matters
    A name that is not in view may be defined elsewhere, so by itself it proves little. One that resolved before this
    commit, and no longer does, is broken. The commit can be in another repository than the reference, and may delete
    only the Argo CD Application that deploys the definition.

    The violation stays open until the name resolves again, or nothing names it. It is left to any other rule that
    gives a warning or an error for the same reference. It needs two revisions: a tracked repository, or `scan --since`.

    ## Given
    ```yaml
    # Pod spec
    nodeSelector: {cloud.google.com/compute-class: fast}
    ```

    ## Before
    ```yaml
    # ComputeClass spec
    priorities: [{machineFamily: n2}]
    ```

    ## Bad
    ```yaml
    apiVersion: cloud.google.com/v1
    kind: ComputeClass
    metadata: {name: general}
    spec:
      priorities: [{machineFamily: n4}]
    ```

    ## Good
    ```yaml
    # ComputeClass spec
    priorities: [{machineFamily: n4}]
    ```
    """
    before, after = change
    is_removed = before.value in (_FOUND, _UNDEPLOYED) and after.value == _ABSENT
    # A definition in another file may be deployed in a way that is not in view.
    is_same_file = len({place and (place.repo, place.path) for place in (before.definition, after.definition)}) == 1
    if is_removed or ((before.value, after.value) == (_FOUND, _UNDEPLOYED) and is_same_file):
        what = "removed or renamed" if is_removed else "taken off its cluster"
        kind, _, name = after.field.partition("/")
        noun = "StorageClass" if kind == "storageclass" else kind
        removed = [before.definition._replace(message="it was defined here")] if before.definition else []
        yield Diagnostic(
            f"{after.resource} names {noun} {name}, which was {what}: {_CONSEQUENCES[kind]}",
            f"restore {noun} {name} until nothing names it, or name another",
            [after.location._replace(message="no longer defined"), *removed],
        )


def reference_fields(contexts: Sequence[Context], findings: Collection[Finding]) -> Iterator[FieldValue]:
    """Says whether each name in an entity resolves on any of its clusters. The findings are the entity's own."""
    warnings = (finding for finding in findings if finding.severity is not Severity.INFO)
    reported = {place[:3] for finding in warnings for place in (finding.primary, *finding.related)}
    seen = set()
    for kind, name, node, project in _references(contexts[0].entity, contexts[0]):
        if (field := printable(f"{kind}/{name}")) not in seen and node.line:
            seen.add(field)
            answers = [_definitions(kind, name, project, context) for context in contexts]
            if found := next(filter(None, answers), None):
                is_bound = kind != "reservation" and contexts[0].entity.cluster_name
                deployed = [it for it in found if it.cluster_name or not (is_bound and it.is_imported)]
                definition = (deployed or found)[0].label()
                yield FieldValue(DEPENDENCY_RULE, field, _FOUND if deployed else _UNDEPLOYED, node.label(), definition)
            else:
                absent = _REPORTED if node.label()[:3] in reported else _ABSENT
                yield FieldValue(DEPENDENCY_RULE, field, None if None in answers else absent, node.label())


def is_replaced(finding: Finding, removed: Finding) -> bool:
    """Tells whether `finding` is the note on an undefined class that a finding of this rule makes redundant."""
    is_note = finding.rule == "class-undefined" and finding.severity is Severity.INFO
    return is_note and finding.object_key == removed.object_key and finding.primary[:3] == removed.primary[:3]


def _references(entity: Entity, context: Context) -> Iterator[tuple[str, str, Node, str | None]]:
    """Gives each reference's kind, name, place and project."""
    classes = filter(None, map(located_str, entity.class_nodes()))
    yield from (("class", *name, None) for name in classes if name.value not in context.catalog.builtin_classes)
    pools, claims = [], []
    if isinstance(entity, Workload):
        pools, claims = entity.selected(labels.NODE_POOL), claim_templates(entity)
    elif isinstance(entity, ResourceFlavor):
        pools = entity.term.values(labels.NODE_POOL)
    elif isinstance(entity, ComputeClass):
        pools = entity.listed_pools
    elif isinstance(entity, Claim):
        claims = [entity.root["spec"]]
    yield from (("pool", *name, None) for name in pools)
    storage = filter(None, (located_str(spec["storageClassName"]) for spec in claims if not spec["volumeName"]))
    yield from (("storageclass", *name, None) for name in storage if name.value not in INSTALLED_CLASSES)
    for spec in entity.specs if isinstance(entity, NodeConsumer) else ():
        yield from (("reservation", name.name, name.node, name.project) for name in spec.named_reservations)


def _definitions(kind: str, name: str, project: str | None, context: Context) -> Sequence[Entity] | None:
    """None is unknown: something that was not read, or whose name is a placeholder, may be the object."""
    if kind == "reservation":
        every, cluster = context.find_anywhere(keys.reservation(name)), cluster_of(context)
        if usable := [it for it in every if (it.project in (project, None) if project else cluster.is_served_by(it))]:
            return usable
        return None if every.is_unknown or context.find_anywhere(_unnamed(keys.reservation(name))) else ()
    key_of = {"class": keys.compute_class, "pool": keys.pool, "storageclass": keys.storage_class}
    key: keys.Key[Entity] = key_of[kind](name)
    lookup = pools_named(name, context) if kind == "pool" else context.find(key)
    if lookup:
        return lookup
    return None if lookup.is_unknown or context.find(_unnamed(key)) else ()


def _unnamed(key: keys.Key[Entity]) -> keys.Key[Entity]:
    return keys.Key((*key.parts[:-1], ANY_VALUE), frozenset())
