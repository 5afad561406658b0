"""Faults that lie in a ComputeClass itself."""

from zonewarden.core.finding import Severity
from zonewarden.core.foreign import split_path
from zonewarden.model import keys
from zonewarden.model.compute_class import ComputeClass
from zonewarden.model.context import Context
from zonewarden.model.node_spec import ReservationAffinity
from zonewarden.parse.node import Node
from zonewarden.placement.dependencies import settings_of
from zonewarden.rules.neighbours import are_applied_together
from zonewarden.rules.rule import Diagnostic, Diagnostics, at, rule
from zonewarden.rules.schema.compute_class import check_class
from zonewarden.rules.schema.validator import diagnostics


@rule("class-invalid", Severity.ERROR, reads_only_its_object=True)
def class_invalid(definition: ComputeClass, context: Context) -> Diagnostics:
    """The API server refuses a ComputeClass.

    ## Why it matters
    An unknown or misplaced field, a wrong type, value or range, or a forbidden combination keeps the class from being
    created, and every Pod that selects it stays Pending. If Google has added a field since this release, list it
    under `compute_class_fields` in your catalog file.

    ## Bad
    ```yaml
    # ComputeClass spec
    priorities:
    - location:
      zones: [us-central1-a, us-central1-b]
    ```

    ## Good
    ```yaml
    # ComputeClass spec
    priorities:
    - location:
        zones: [us-central1-a, us-central1-b]
    ```
    """
    return diagnostics(definition, check_class(definition.deployed.manifest, context.catalog))


@rule("class-zone-conflict", Severity.ERROR, reads_only_its_object=True)
def zone_conflict(definition: ComputeClass, context: Context) -> Diagnostics:
    """A priority says in two ways where its nodes go.

    ## Why it matters
    GKE refuses `zoneTypes` together with `zones` or with a specific reservation, although the published CRD takes
    them. `zoneTypes` in `priorityDefaults` counts for every priority. `zones` beside a specific reservation is a
    warning: the reservation's own zones win.

    ## Bad
    ```yaml
    # ComputeClass spec
    priorities:
    - location: {zones: [us-central1-a], zoneTypes: [AI]}
    ```

    ## Good
    ```yaml
    # ComputeClass spec
    priorities:
    - location: {zones: [us-central1-a]}
    - location: {zoneTypes: [AI]}
    ```
    """
    defaults = definition.default_location
    default_types, default_zones = _if_set(defaults["zoneTypes"]), _if_set(defaults["zones"])
    if default_types and default_zones:
        yield Diagnostic(
            f"{definition} has both zoneTypes and zones in priorityDefaults, so GKE refuses the class",
            "keep one of them, and move the other into priorities of its own",
            [default_types.key_label("excludes zones"), default_zones.key_label("zones")],
            "priorityDefaults",
        )
    for priority in definition.priorities:
        spec, own, reservations = priority.spec, priority.node["location"], priority.node["reservations"]
        types, zones, specific = _if_set(own["zoneTypes"]), _if_set(own["zones"]), _if_set(reservations["specific"])
        conflicting, used_types = zones or specific, types or default_types
        if used_types and conflicting:
            what = "zones" if zones else "a specific reservation"
            where = "zoneTypes" if types else "the zoneTypes of priorityDefaults"
            yield Diagnostic(
                f"{spec.title} combines {where} with {what}, so GKE refuses the class",
                f"put zoneTypes and {what} in separate priorities" + ("" if types else ", not in priorityDefaults"),
                [
                    conflicting.key_label("excludes zoneTypes"),
                    used_types.key_label("zoneTypes"),
                    *at([*conflicting.elements[:1], *used_types.elements]),
                ],
                spec.subject,
            )
        elif specific and (named := _if_set(priority.location["zones"])):
            yield Diagnostic(
                f"{spec.title} has location.zones and a specific reservation; GKE may refuse that, or ignore the zones",
                "list the zones under `reservations.specific[].zones` instead",
                [named.key_label("the reservation's zones win"), specific.key_label("a specific reservation")],
                spec.subject,
                Severity.WARNING,
            )


def _if_set(node: Node) -> Node | None:
    return node if node.elements or node.is_placeholder else None


@rule("class-location-policy", Severity.INFO, reads_only_its_object=True)
def location_policy(definition: ComputeClass, context: Context) -> Diagnostics:
    """A priority takes any reservation across zone types without `locationPolicy: ANY`.

    ## Why it matters
    With `ANY`, GKE scales up where there is capacity at that moment. With the default it balances over the zones,
    and can pay for on-demand nodes in one zone while a reservation idles in another.

    ## Bad
    ```yaml
    # ComputeClass spec
    priorities:
    - {machineFamily: n2, location: {zoneTypes: [STANDARD]}, reservations: {affinity: AnyBestEffort}}
    ```

    ## Good
    ```yaml
    # ComputeClass spec
    priorities:
    - machineFamily: n2
      location: {zoneTypes: [STANDARD], locationPolicy: ANY}
      reservations: {affinity: AnyBestEffort}
    ```
    """
    for spec, location, _ in definition.priorities:
        policy = location["locationPolicy"]
        is_settled = policy and policy.as_enum in ("ANY", None)
        if spec.zone_types and spec.affinity and spec.affinity.value is ReservationAffinity.ANY and not is_settled:
            yield Diagnostic(
                f"{spec.title} takes any reservation across zone types, but balances its nodes over the zones, "
                "so reserved capacity may stay idle",
                "set `locationPolicy: ANY` beside zoneTypes",
                [
                    *at([policy, location["zoneTypes"]], "needs locationPolicy: ANY"),
                    spec.affinity.node.label("any reservation"),
                ],
                spec.subject,
            )


@rule("class-defaults-shadowed", Severity.WARNING, reads_only_its_object=True)
def defaults_shadowed(definition: ComputeClass, context: Context) -> Diagnostics:
    """A priority's own `location` hides the zones in `priorityDefaults`.

    ## Why it matters
    Defaults are taken whole, not merged. A `location` that holds only `locationPolicy` replaces the default one, and
    that priority's nodes can go to any of the cluster's zones.

    ## Bad
    ```yaml
    # ComputeClass spec
    priorityDefaults: {location: {zones: [us-central1-a, us-central1-b]}}
    priorities:
    - {machineFamily: n2, location: {locationPolicy: ANY}}
    ```

    ## Good
    ```yaml
    # ComputeClass spec
    priorityDefaults: {location: {zones: [us-central1-a, us-central1-b], locationPolicy: ANY}}
    priorities:
    - {machineFamily: n2}
    ```
    """
    lost = _if_set(definition.default_location["zones"]) or _if_set(definition.default_location["zoneTypes"])
    for priority in definition.priorities if lost else ():
        own, spec = priority.node["location"], priority.spec
        is_bare = type(own.value) is dict and own.fields.keys() <= {"locationPolicy"}
        if lost and is_bare and not priority.node["reservations"]["specific"] and not priority.pools:
            yield Diagnostic(
                f"{spec.title} has a location without zones, which replaces the default one: its nodes can go anywhere",
                "repeat the zones in this location, or move locationPolicy into priorityDefaults",
                [own.label("replaces the default location"), *at([own["locationPolicy"]]), lost.key_label("lost here")],
                spec.subject,
            )


@rule("class-defined-twice", Severity.WARNING, needs_full_object=True)
def defined_twice(definition: ComputeClass, context: Context) -> Diagnostics:
    """Two different classes of one name go to one cluster.

    ## Why it matters
    A ComputeClass is cluster-scoped, so the one applied last wins. Reported for one file, and for plain manifests
    under one declared cluster; files that only share a folder are often alternatives.

    ## Bad
    ```yaml
    apiVersion: cloud.google.com/v1
    kind: ComputeClass
    metadata: {name: fast}
    spec: {priorities: [{machineFamily: n2}]}
    ---
    apiVersion: cloud.google.com/v1
    kind: ComputeClass
    metadata: {name: fast}
    spec: {priorities: [{machineFamily: c3}]}
    ```

    ## Good
    ```yaml
    # ComputeClass spec
    priorities: [{machineFamily: n2}, {machineFamily: c3}]
    ```
    """
    if not definition.name_node.as_str:
        return
    for other in context.find(keys.compute_class(definition.name)):
        if not _comes_first(other, definition):
            continue
        is_applied = are_applied_together(definition, other) and not other.is_fragment
        if is_applied and settings_of(other) != settings_of(definition):
            yield Diagnostic(
                f"{definition} is also defined, differently, in {other.resource.path}: the one applied last wins",
                "rename one of them, or merge their priorities",
                [definition.label("defined again here"), other.label("first defined here")],
            )
            return


def _comes_first(other: ComputeClass, definition: ComputeClass) -> bool:
    """Two repositories each see the other's class, and must agree on the order, so that only one reports it."""
    if not other.is_imported:
        return other.order < definition.order
    theirs, own = ((split_path(it.root.path)[1], settings_of(it)) for it in (other, definition))
    return theirs < own
