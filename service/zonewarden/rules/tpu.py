"""TPU topologies and slices."""

from collections import defaultdict

from zonewarden.core.finding import Severity
from zonewarden.core.text import counted, listing
from zonewarden.model import keys
from zonewarden.model.context import Context
from zonewarden.model.entity import Aspect, Located
from zonewarden.model.node_spec import NodeSpec, SpecOrigin
from zonewarden.model.workload import Workload
from zonewarden.parse.node import Node
from zonewarden.placement.machines import Conflict, find_machines, slice_hosts, tpu_shapes
from zonewarden.placement.result import Placement
from zonewarden.rules.machine import machines_of
from zonewarden.rules.rule import Diagnostic, Diagnostics, at, rule

_SLICE_KINDS = ("Job", "CronJob", "JobSet", "LeaderWorkerSet", "RayCluster", "RayJob", "RayService")


@rule("tpu-shape-invalid", Severity.ERROR)
def shape_invalid(spec: NodeSpec, context: Context) -> Diagnostics:
    """A TPU topology that the TPU type lacks, or a number of chips that none of its hosts has.

    ## Why it matters
    No slice is created. v3, v5e and v6e have two dimensions; v4, v5p and TPU7x have three. A Pod takes all the chips
    of its host, and a class's `count` is chips for each host, not for the slice.

    ## Bad
    ```yaml
    # ComputeClass spec
    priorities: [{tpu: {type: tpu-v6e-slice, topology: 2x2x2, count: 4}}]
    ```

    ## Good
    ```yaml
    # ComputeClass spec
    priorities: [{tpu: {type: tpu-v6e-slice, topology: 2x4, count: 4}}]
    ```
    """
    hardware, catalog = spec.hardware, context.catalog
    if not (hardware.tpu_topology and (machines := machines_of(spec, context)).tpu):
        return
    tpu, topology = machines.tpu.value, hardware.tpu_topology
    listed, shapes = catalog.tpus.get(tpu, []), tpu_shapes(machines, catalog)
    if listed and not shapes:
        choices = listing(dict.fromkeys(shape.topology for shape in listed), "or", most=9)
        yield Diagnostic(
            f"{spec.title} asks for topology {topology.value}, which {tpu} does not have ({catalog.dated('tpus')}), "
            "so no slice is created",
            f"use {choices}",
            at([topology.node, machines.tpu.node], "no such topology"),
            spec.subject,
        )
    chips = hardware.tpu_chips
    if not chips and hardware.machine_type and machines.types and spec.origin is not SpecOrigin.POD:
        chips = Located(machines.types[0].tpu_chips, hardware.machine_type.node)
    hosts = sorted({shape.chips_per_host for shape in shapes})
    if chips and hosts and chips.value not in hosts:
        shape, nodes = f"{tpu} {topology.value}", [chips.node, topology.node]
        yield _wrong_chips(spec.title, chips.value, shape, hosts, nodes, context)._replace(subject=spec.subject)


@shape_invalid.also
def _pod_chips(placement: Placement, context: Context) -> Diagnostics:
    request = placement.workload.tpus
    if not (request.amount and request.is_known) or Aspect.HARDWARE in placement.unknown:
        return
    # Too many chips for a class is `request-exceeds-machine`; for the Pod's own topology it is the shape.
    own = [find_machines(spec.hardware, context.catalog) for spec in placement.workload.specs if spec.hardware.tpu]
    options = [candidate.machines for candidate in placement.candidates] or own
    shapes = [tpu_shapes(machines, context.catalog) for machines in options if not isinstance(machines, Conflict)]
    hosts = sorted({shape.chips_per_host for alike in shapes for shape in alike})
    if shapes and all(shapes) and request.amount not in hosts and not isinstance(options[0], Conflict):
        shape = f"{shapes[0][0].accelerator} {shapes[0][0].topology}"
        nodes = [*request.nodes, *options[0].hardware.defining, *placement.class_trail()]
        yield _wrong_chips(placement.workload, request.amount, shape, hosts, nodes, context)._replace(subject="request")


def _wrong_chips(
    who: object, chips: float, shape: str, hosts: list[int], nodes: list[Node], context: Context
) -> Diagnostic:
    return Diagnostic(
        f"{who} asks for {counted(chips, 'TPU chip')}, but a host of {shape} has {listing(hosts, 'or')} "
        f"({context.catalog.dated('tpus')}), so it gets no node",
        f"ask for {listing(hosts, 'or')}, the chips of one host, or change the topology",
        at(nodes, "no host has this many"),
    )


@rule("tpu-slice-incomplete", Severity.WARNING, needs_full_object=True)
def slice_incomplete(placement: Placement, context: Context) -> Diagnostics:
    """A job's Pods do not fill their multi-host TPU slice.

    ## Why it matters
    A multi-host slice is created and billed whole, and its runtime waits until every host has joined. The Pods of one
    Job, LeaderWorkerSet group or Ray replica must be a multiple of its hosts: 4x4 at four chips each is four.

    ## Bad
    ```yaml
    # Pod spec of a Job with parallelism 3
    nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice, cloud.google.com/gke-tpu-topology: 4x4}
    containers: [{name: app, image: app, resources: {limits: {google.com/tpu: 4}}}]
    ```

    ## Good
    ```yaml
    # Pod spec of a Job with parallelism 4
    nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice, cloud.google.com/gke-tpu-topology: 4x4}
    containers: [{name: app, image: app, resources: {limits: {google.com/tpu: 4}}}]
    ```
    """
    workload = placement.workload
    if not workload.tpus.amount or workload.resource.kind not in _SLICE_KINDS or not placement.candidates:
        return
    pods = _pods_in_a_slice(workload)
    hosts = {
        slice_hosts(candidate.machines, context.catalog, workload.tpus.amount) for candidate in placement.candidates
    }
    if not pods or placement.unknown & {Aspect.HARDWARE, Aspect.REQUESTS}:
        return
    totals = [pods.value, *_shared_totals(workload, context)]
    if all(total % needed for total in totals for needed in hosts):
        hardware = placement.candidates[0].machines.hardware
        yield Diagnostic(
            f"{workload} runs {counted(pods.value, 'Pod')} on a {hardware} slice of {min(hosts)} hosts: "
            "the slice is billed whole, and waits for the hosts that never join",
            f"run {min(hosts)} Pods for each slice, or choose a topology of that many hosts",
            [
                *at([pods.node, workload.root["spec"]["completions"]], counted(pods.value, "Pod")),
                *at([hardware.tpu_topology.node] if hardware.tpu_topology else [], f"{min(hosts)} hosts"),
                *at([*workload.tpus.nodes, *placement.class_trail()]),
            ],
            yields_to=("tpu-shape-invalid",),
        )


def _pods_in_a_slice(workload: Workload) -> Located[int] | None:
    if not workload.source.group_size:
        return workload.replicas
    size = workload.group_size
    if size and workload.resource.kind == "LeaderWorkerSet":
        leaders = [sibling for sibling in workload.siblings if not sibling.source.service]
        if not workload.source.service:
            return None
        return Located(size.value - 1, size.node) if leaders and not leaders[0].tpus.is_possible else size
    return size


def _shared_totals(workload: Workload, context: Context) -> list[int]:
    """Counts the Pods that could share a slice: the template's, the object's, and the unit's on the same hardware."""
    if workload.resource.kind not in ("Job", "JobSet"):
        return []
    others = context.find(keys.TPU_WORKLOADS)

    def by_hardware() -> dict[tuple[str, ...], list[Workload]]:
        groups = defaultdict(list)
        for other in others:
            groups[_unit_and_selectors(other)].append(other)
        return groups

    near = context.remembered("TPU workloads by hardware", by_hardware).get(_unit_and_selectors(workload), [])
    counts = {w: w.replicas.value * w.group_size.value if w.replicas and w.group_size else 0 for w in near}
    return [counts.get(workload, 0), sum(counts.get(w, 0) for w in workload.siblings), sum(counts.values())]


def _unit_and_selectors(workload: Workload) -> tuple[str, ...]:
    return workload.deployed.unit.name, *sorted(map(str, workload.requirements))
