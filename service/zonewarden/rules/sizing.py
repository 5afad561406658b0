"""Pods that are too large for their machines."""

from zonewarden.core.finding import Severity
from zonewarden.model.compute_class import ComputeClass
from zonewarden.model.entity import Topic
from zonewarden.model.scope import Scope
from zonewarden.placement.cluster import cluster_of
from zonewarden.placement.limits import Cause
from zonewarden.placement.result import Placement
from zonewarden.placement.supply import class_region, priority_supply
from zonewarden.rules.rule import Report, Verdicts, at, rule

_SIZES = (Topic.HARDWARE, Topic.REQUESTS, Topic.CLASS)


@rule("request-exceeds-machine", Severity.ERROR, *_SIZES)
def exceeds_machine(placement: Placement, scope: Scope) -> Verdicts:
    """A Pod requests more than any machine that it can get.

    ## Why it matters
    A Pod runs on one node, so its GPUs, TPU chips, CPU and memory, summed over its containers, must fit on one. It
    stays Pending however far the cluster scales.

    ## Given
    ```yaml
    # ComputeClass spec
    priorities: [{gpu: {type: nvidia-l4, count: 2}}]
    ```

    ## Bad
    ```yaml
    # Pod spec
    nodeSelector: {cloud.google.com/compute-class: fast}
    containers: [{name: app, image: app, resources: {limits: {nvidia.com/gpu: 8}}}]
    ```

    ## Good
    ```yaml
    # Pod spec
    nodeSelector: {cloud.google.com/compute-class: fast}
    containers: [{name: app, image: app, resources: {limits: {nvidia.com/gpu: 2}}}]
    ```
    """
    misses, choice = placement.blocked_by(Cause.SIZE), placement.compute_class
    shortfalls = [miss.shortfall for miss in misses if miss.shortfall]
    if not shortfalls:
        return
    best = max(shortfalls, key=lambda short: short.most / short.request.amount)
    source = f"the machines of class {choice.name}" if choice else "the machines that it can get"
    machines = [node for miss in misses for node in miss.nodes if not any(node is own for own in best.request.nodes)]
    trail = [node for miss in misses if miss.supply for node in miss.supply.trail]
    yield Report(
        f"{placement.workload} requests {best.asked}, but {source} have {best.offered} "
        f"({scope.catalog.dated('machine-types')}), so it stays Pending",
        f"request {best.offered}, or select larger machines" if best.most else f"select machines with {best.resource}s",
        [
            *at(best.request.nodes, best.asked),
            *at(trail or placement.class_trail(), "leads there"),
            *at(machines, "too small"),
        ],
        yields_to=("autopilot-rejects-pod", "class-selector-conflict", "gpu-count-unsupported", "tpu-shape-invalid"),
    )


@rule("class-priority-unusable", Severity.WARNING, *_SIZES)
def priority_unusable(placement: Placement, scope: Scope) -> Verdicts:
    """One priority of a class can never serve a workload that uses the class.

    ## Why it matters
    The fallback that it seems to give is not there: the priority has too few GPUs, CPUs or memory for the Pod. A
    priority that asks for `AI` zones in a region that has none fails as a whole.

    ## Given
    ```yaml
    # Pod spec
    nodeSelector: {cloud.google.com/compute-class: fast}
    containers: [{name: app, image: app, resources: {limits: {nvidia.com/gpu: 2}}}]
    ```

    ## Bad
    ```yaml
    # ComputeClass spec
    priorities:
    - gpu: {type: nvidia-l4, count: 2}
    - {gpu: {type: nvidia-l4, count: 1}, spot: true}
    ```

    ## Good
    ```yaml
    # ComputeClass spec
    priorities:
    - gpu: {type: nvidia-l4, count: 2}
    - {gpu: {type: nvidia-l4, count: 2}, spot: true}
    ```
    """
    if not placement.exclusions or placement.workload.uses_resource_claims:
        return
    usable = {c.supply.priority.spec for c in placement.candidates if c.supply.priority}
    for _, supply, _, nodes, short in placement.exclusions if usable else ():
        if short and supply and supply.priority and supply.priority.spec not in usable:
            spec, own = supply.priority.spec, short.request.nodes
            usable.add(spec)
            yield Report(
                f"{spec.title} has {short.offered}, so it can never serve {placement.workload}, "
                f"which requests {short.asked}",
                "give that priority a machine that is large enough, or remove it",
                [
                    *at([*nodes[len(own) :], spec.node], "too small"),
                    *at(own, short.asked),
                    *at(placement.class_trail(), "uses the class"),
                ],
                spec.subject,
            )


@priority_unusable.also
def _no_ai_zones(definition: ComputeClass, scope: Scope) -> Verdicts:
    cluster = cluster_of(scope)
    for priority in definition.priorities:
        supply = priority_supply(priority, class_region(definition, cluster), scope, cluster)
        if supply.fault and supply.is_trimmed:
            text, nodes = supply.fault
            yield Report(
                f"{supply.title} never gives a node: {text} ({scope.catalog.dated('zones')})",
                "remove AI from its zoneTypes",
                [*at(nodes, "none in this region"), *cluster.evidence("region", "the cluster's location")],
                "AI zones",
            )
