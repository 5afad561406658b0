"""Objects that run a Pod template that another object holds."""

from zonewarden.catalog.kinds import PodSource
from zonewarden.manifests.node import MISSING, Node
from zonewarden.model.entity import ALL_TOPICS, Entity, Home, with_value
from zonewarden.model.templates import Template, find_all
from zonewarden.model.workload import Workload

_RUNTIME_PATCHES = "spec.runtimePatches[].trainingRuntimeSpec.template.spec.replicatedJobs[]"
# The replicated job that `spec.trainer` describes.
_TRAINER_JOB = "node"


class Borrower(Entity):
    """An Argo Rollout with a `workloadRef`, or a Kubeflow TrainJob."""

    def __init__(self, home: Home, reference: Node, default_kind: str) -> None:
        super().__init__(home)
        self.lender_kind = reference["kind"].text or default_kind
        self.lender_name = reference["name"].text or ""

    def borrow(self, lender: Workload) -> Workload:
        spec, template = self.root["spec"], lender.template
        if self.resource.kind == "Rollout":
            return Workload(self.home, template._replace(replicas=spec["replicas"]))
        job = template.name.rpartition("[")[2].removesuffix("]")
        pod = lender.pod
        for patch in find_all(self.root, _RUNTIME_PATCHES):
            if patch["name"].text == job:
                pod = _patched(pod, patch.at("template", "spec", "template", "spec"))
        trainer = spec["trainer"] if job == _TRAINER_JOB else MISSING
        if resources := trainer["resourcesPerNode"]:
            container = with_value(resources, {"resources": resources})
            pod = with_value(pod, {**pod.fields, "containers": with_value(pod, [container])})
        trail = [*template.trail[:-1], (template.trail[-1][0], pod)]
        return Workload(self.home, template._replace(trail=trail, replicas=trainer["numNodes"] or template.replicas))

    def alone(self) -> Workload:
        """What is known of it when the lender is not in view."""
        source = PodSource(self.resource.group, self.resource.kind, "", service=self.resource.kind == "Rollout")
        workload = Workload(self.home, Template(source, "", [("", MISSING)], self.root["spec"]["replicas"]))
        workload.is_partial, workload.unknown = True, ALL_TOPICS
        return workload


def _patched(pod: Node, patch: Node) -> Node:
    fields = dict(pod.fields) | {key: patch[key] for key in ("affinity", "tolerations") if patch[key]}
    if selector := patch["nodeSelector"]:
        fields["nodeSelector"] = with_value(selector, {**pod["nodeSelector"].fields, **selector.fields})
    return with_value(pod, fields)
