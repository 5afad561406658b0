"""Autopilot's built-in classes and its admission checks."""

from collections.abc import Iterator

from zonewarden.core.finding import Severity
from zonewarden.model import labels
from zonewarden.model.entity import Topic
from zonewarden.model.node_spec import Taint
from zonewarden.model.pod_relations import may_tolerate
from zonewarden.model.requirements import UNKNOWN_KEY
from zonewarden.model.scope import Scope
from zonewarden.placement.limits import Cause
from zonewarden.placement.machines import Conflict, find_machines
from zonewarden.placement.result import Placement
from zonewarden.rules.rule import Report, Verdicts, at, rule

_REFUSED_KEYS = {
    labels.NODE_POOL: "select a compute class or a machine family instead",
    "beta.kubernetes.io/os": f"write {labels.OS}",
    "beta.kubernetes.io/arch": f"write {labels.ARCH}",
}


@rule("builtin-class-conflict", Severity.ERROR, Topic.CLASS, Topic.HARDWARE)
def builtin_class_conflict(placement: Placement, scope: Scope) -> Verdicts:
    """A built-in compute class comes with something that it does not have.

    ## Why it matters
    GKE never creates a node for it. `Balanced` is N2 or N2D, and `Scale-Out` is T2D, or T2A on Arm; neither takes
    a `machine-family` or a GPU. `Accelerator` needs a GPU or TPU type. These three and `Performance` exist only in
    Autopilot clusters.

    ## Bad
    ```yaml
    # Pod spec
    nodeSelector: {cloud.google.com/compute-class: Balanced, kubernetes.io/arch: arm64}
    ```

    ## Good
    ```yaml
    # Pod spec
    nodeSelector: {cloud.google.com/compute-class: Scale-Out, kubernetes.io/arch: arm64}
    ```
    """
    misses, choice, cluster = placement.blocked_by(Cause.BUILTIN_CLASS), placement.compute_class, placement.cluster
    if misses and choice and choice.builtin:
        is_misplaced = cluster.is_standard and choice.builtin.value.autopilot_only
        fix = "make the class and the other selectors agree, or drop the class and select the hardware directly"
        yield Report(
            f"{placement.workload} stays Pending: {misses[0].text}",
            "use the `autopilot` class or a custom ComputeClass, which work on Standard" if is_misplaced else fix,
            [
                *at([*misses[0].nodes, choice.node], "no node has this"),
                *(cluster.evidence("mode", "a Standard cluster") if is_misplaced else ()),
            ],
        )


@rule("autopilot-rejects-pod", Severity.ERROR, Topic.CLASS, Topic.HARDWARE, Topic.REQUESTS, Topic.LABELS)
def rejects_pod(placement: Placement, scope: Scope) -> Verdicts:
    """Autopilot's admission refuses the Pod.

    ## Why it matters
    The workload is applied, but its Pods are never created. Autopilot wants a GPU type and a GPU quantity together,
    a GPU toleration only with a GPU, no selector on the node pool or on the `beta.kubernetes.io` system and
    architecture labels, and a matching toleration for every label of your own.

    ## Given
    ```yaml
    # .zonewarden.yaml
    clusters: [{name: prod, paths: ["**"], mode: autopilot}]
    ```

    ## Bad
    ```yaml
    # Pod spec
    containers: [{name: app, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]
    ```

    ## Good
    ```yaml
    # Pod spec
    nodeSelector: {cloud.google.com/gke-accelerator: nvidia-l4}
    containers: [{name: app, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]
    ```
    """
    workload = placement.workload
    if not placement.cluster.is_autopilot or workload.is_daemon:
        return
    refusals = [*_refused_keys(placement)]
    if not workload.is_partial:
        refusals += [*_gpu_refusals(placement, scope), *_unseparated_labels(placement)]
    for refusal in refusals:
        yield refusal._replace(
            message=f"Autopilot rejects the Pods of {workload}: {refusal.message}",
            locations=[*refusal.locations, *placement.cluster.evidence("mode", "an Autopilot cluster")],
        )


def _refused_keys(placement: Placement) -> Iterator[Report]:
    for requirement in placement.workload.requirements:
        if (key := requirement.written_key) in _REFUSED_KEYS:
            places = at([requirement.node["key"], *requirement.nodes], "not allowed on Autopilot")
            yield Report(f"it selects on {key}", _REFUSED_KEYS[key], places, key)


def _gpu_refusals(placement: Placement, scope: Scope) -> Iterator[Report]:
    workload, gpus = placement.workload, placement.workload.gpus
    if workload.uses_resource_claims or not gpus.is_known:
        return
    types = [condition for term in workload.terms if (condition := term.required(labels.GPU))]
    if gpus.amount:
        is_hidden = any(UNKNOWN_KEY in term.conditions for term in workload.terms) or workload.may_gain_selectors
        if not (types or is_hidden or _class_may_have_gpus(placement, scope)):
            fix = f"select {labels.GPU}, or a custom class that has a GPU priority"
            places = at([*gpus.nodes, *placement.class_trail()], "of which type?")
            report = Report("it requests GPUs without a GPU type", fix, places, "gpu-type")
            yield report._replace(yields_to=("builtin-class-conflict",))
    elif types:
        fix = f"add `{labels.GPU_RESOURCE}` to a container's limits, or drop the selector"
        yield Report(
            "it selects a GPU type but requests no GPU", fix, at(types[0].nodes, "no quantity"), "gpu-quantity"
        )
    elif keys := [t["key"] for t in workload.tolerations.elements if t["key"].text == labels.GPU_RESOURCE]:
        message = f"it tolerates {labels.GPU_RESOURCE} but requests no GPU"
        yield Report(message, "remove the toleration", at(keys, "only for GPU Pods"), "gpu-toleration")


def _class_may_have_gpus(placement: Placement, scope: Scope) -> bool:
    choice = placement.compute_class
    if Topic.CLASS in placement.unknown or (not choice and placement.workload.selected(labels.CLASS)):
        return True
    if not choice or choice.builtin:
        return False
    if not choice.definition or Topic.HARDWARE in choice.definition.unknown:
        return True
    found = [find_machines(spec.hardware, scope.catalog) for spec in choice.definition.specs]
    return any(isinstance(m, Conflict) or m.is_unlisted or m.has_accelerator for m in found)


def _unseparated_labels(placement: Placement) -> Iterator[Report]:
    workload, choice = placement.workload, placement.compute_class
    if (
        workload.may_gain_selectors
        or Topic.CLASS in placement.unknown
        or (choice and not (choice.builtin or choice.definition))
    ):
        return
    set_by_class = (
        {key for spec in choice.definition.specs for key in spec.labels} if choice and choice.definition else set()
    )
    for requirement in workload.requirements:
        key = requirement.key
        if requirement.operator != "In" or not labels.is_users(key) or key in set_by_class:
            continue
        for value, node in requirement.values:
            if not may_tolerate(workload.tolerations, Taint(key, value, "NoSchedule", node), by_name=True):
                fix = f"add the toleration `{{key: {key}, operator: Equal, value: {value}, effect: NoSchedule}}`"
                message = f"it selects the label {key}={value} without a matching toleration"
                yield Report(message, fix, [node.label("needs a toleration")], key)
                break
