"""One Pod template of one object."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from zonewarden.core.text import whole_number
from zonewarden.model import keys, labels
from zonewarden.model.entity import NO_ASPECTS, Aspect, DeployedObject, Located, located
from zonewarden.model.keys import Key
from zonewarden.model.node_spec import NodeConsumer
from zonewarden.model.pod_relations import affinity_rules, cnpg_anti_affinity, spread_rules
from zonewarden.model.requests import NO_REQUEST, Request, may_request_extended, total_request
from zonewarden.model.requirements import Requirement, expression_requirements
from zonewarden.model.templates import Template
from zonewarden.model.terms import PREFERRED, REQUIRED, read_terms
from zonewarden.parse.node import MISSING, Node, descendants, value_at

# A Pod whose node selector and node affinity hold more YAML values than this is not placed.
MOST_SELECTOR_VALUES = 2000
_POD_LEVEL = ("cpu", "memory")
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_KAFKA_LABEL = "strimzi.io/cluster"
_MIN_SCALE = ("autoscaling.knative.dev/min-scale", "autoscaling.knative.dev/minScale")


class Workload(NodeConsumer):
    # This names the object that holds its Pod template, where that is not in view.
    missing_template: str | None = None

    def __init__(self, deployed: DeployedObject, template: Template) -> None:
        super().__init__(deployed)
        self.template = template
        self.source = template.source
        self.part = template.name
        self.pod = pod = template.trail[-1][1]
        self.metadata = template.trail[-2][1]["metadata"] if len(template.trail) > 1 else MISSING
        self._siblings: Sequence[Workload] = ()
        # What it does not say is unknown. A built-in kind without containers is a patch for something.
        self.is_partial = deployed.manifest.is_fragment or (self.source.own_labels and not pod["containers"])

        affinity, is_cnpg = pod["affinity"], self.source.form == "cnpg"
        fields = affinity if is_cnpg else pod
        selector = MISSING if self.source.form == "strimzi" else fields["nodeSelector"]
        self.node_affinity = affinity["nodeAffinity"]
        self.is_too_large = _exceeds_limit(selector, self.node_affinity)
        if self.is_too_large:
            selector, self.node_affinity = MISSING, value_at("", self.node_affinity or selector)
        hidden = next((node for node in (pod, affinity, self.node_affinity) if type(node.value) is str), None)
        self.terms = read_terms(str(self), selector, hidden or self.node_affinity[REQUIRED])
        self.specs = [spec for term in self.terms for spec in term.specs]
        self.tolerations = fields["tolerations"]
        self.spreads = spread_rules(pod["topologySpreadConstraints"])
        self.pod_affinity = affinity_rules(affinity["podAffinity"])
        self.anti_affinity = cnpg_anti_affinity(affinity) if is_cnpg else affinity_rules(affinity["podAntiAffinity"])

        written = self.metadata["labels"]
        self.labels = {key: node.value for key, node in written.fields.items() if type(node.value) is str}
        self.replicas = self._replicas()
        self.gpus = self.tpus = NO_REQUEST
        if may_request_extended([*self.containers, *pod["initContainers"].elements]):
            self.gpus, self.tpus = self.request(labels.GPU_RESOURCE), self.request(labels.TPU_RESOURCE)
        self.unknown = self._unknown()

    @property
    def siblings(self) -> Sequence["Workload"]:
        """These are all the templates of its object, itself included."""
        return self._siblings or (self,)

    @siblings.setter
    def siblings(self, workloads: Sequence["Workload"]) -> None:
        # One that refers to itself keeps its whole file in memory until the collector's next full run.
        self._siblings = workloads if len(workloads) > 1 else ()

    @property
    def unknown_fields(self) -> tuple[str, ...]:
        """The fields are the whole object's, so its templates share one answer."""
        return super().unknown_fields if self is self.siblings[0] else self.siblings[0].unknown_fields

    @property
    def is_daemon(self) -> bool:
        return self.resource.kind == "DaemonSet"

    @property
    def is_bare_pod(self) -> bool:
        return self.resource.kind == "Pod" and not self.resource.group

    @property
    def has_known_labels(self) -> bool:
        """Its Pods carry exactly `labels`, but for those that Kubernetes adds."""
        written = self.metadata["labels"]
        is_plain = len(written.fields) == len(self.labels) and not written.holds_placeholder()
        return self.source.own_labels and not self.is_partial and is_plain

    @cached_property
    def queue_name(self) -> Node:
        """This label names its Kueue LocalQueue. It can be on the object, or on a template around the Pod."""
        owners = [node for _, node in self.template.trail[:-1]] or [self.root]
        # A CronJob passes none of its own labels on to its Jobs.
        owners = owners[1:] if self.resource.kind == "CronJob" else [self.root, *owners]
        return next(filter(None, (owner["metadata"]["labels"][_QUEUE_LABEL] for owner in owners)), MISSING)

    @property
    def may_gain_selectors(self) -> bool:
        """Kueue, or the job that uses a runtime, can add selectors and tolerations."""
        return bool(self.queue_name) or self.is_partial or self.resource.kind.endswith("TrainingRuntime")

    @property
    def uses_resource_claims(self) -> bool:
        return bool(self.pod["resourceClaims"])

    @property
    def group_size(self) -> Located[int] | None:
        node = self.template.group_size
        return located(node.as_int, node) if node else Located(1, MISSING)

    @property
    def kafka_cluster(self) -> str | None:
        return self.root["metadata"]["labels"][_KAFKA_LABEL].as_str if self.resource.kind == "KafkaNodePool" else None

    @property
    def requirements(self) -> list[Requirement]:
        """These are the requirements of the selector and of every required term, each once."""
        if len(self.terms) == 1:
            return self.terms[0].requirements
        return list({id(r): r for term in self.terms for r in term.requirements}.values())

    @property
    def preferences(self) -> list[Requirement]:
        terms = self.node_affinity[PREFERRED].elements
        return [r for term in terms for r in expression_requirements(term["preference"]["matchExpressions"])]

    def selected(self, key: str) -> list[Located[str]]:
        """Lists every value that its selector or required affinity asks for."""
        return [value for r in self.requirements if r.key == key and r.operator == "In" for value in r.values]

    @property
    def containers(self) -> list[Node]:
        # Operators that build the Pod themselves keep the main container's resources beside its placement.
        own = [] if self.source.form == "template" else [self.pod, self.pod["model"]]
        return [*self.pod["containers"].elements, *own]

    @property
    def requested_resources(self) -> list[str]:
        blocks = (container["resources"] for container in (*self.containers, *self.pod["initContainers"].elements))
        return sorted({name for block in blocks for part in ("requests", "limits") for name in block[part].fields})

    def request(self, resource: str) -> Request:
        # A request for the whole Pod replaces the sum of its containers'.
        if self.source.form == "template" and resource in _POD_LEVEL and self.pod["resources"]["requests"][resource]:
            return total_request([self.pod], [], resource, self.is_fragment)
        return total_request(self.containers, [*self.pod["initContainers"].elements], resource, self.is_fragment)

    @cached_property
    def cpu(self) -> Request:
        return self.request("cpu")

    @cached_property
    def memory(self) -> Request:
        return self.request("memory")

    def named_zones(self) -> Iterable[Located[str]]:
        preferred = [v for r in self.preferences if r.key == labels.ZONE and r.operator == "In" for v in r.values]
        return self.selected(labels.ZONE) + preferred

    def class_nodes(self) -> Iterable[Node]:
        return [name.node for name in self.selected(labels.CLASS)]

    def index_keys(self) -> Iterable[Key[Any]]:
        namespace = self.namespace
        found: list[Key[Any]] = [keys.labelled_pods(namespace, key, value) for key, value in self.labels.items()]
        found += [keys.workload(self.resource.kind, self.resource.name), keys.workloads_in(namespace)]
        found += [keys.class_users(name.value) for term in self.terms for name in term.values(labels.CLASS)]
        if self.tpus.amount:
            found.append(keys.TPU_WORKLOADS)
        if self.kafka_cluster:
            found.append(keys.kafka_pools(namespace, self.kafka_cluster))
        return found

    def _replicas(self) -> Located[int] | None:
        """Returns the replicas that the object itself states. None is unknown."""
        node = self.template.replicas
        if self.resource.group == "serving.knative.dev":
            node = self.metadata["annotations"][_MIN_SCALE[0]] or self.metadata["annotations"][_MIN_SCALE[1]]
            if (number := whole_number(node.as_str or "")) is not None:
                return Located(number, node)
        if self.resource.group == "ray.io" and not node:
            node = self.template.trail[-3][1]["minReplicas"]
        if node:
            return located(node.as_int, node)
        return None if self.is_partial or self.is_daemon else Located(self.source.default_replicas, MISSING)

    def _unknown(self) -> frozenset[Aspect]:
        hidden = {aspect for term in self.terms for aspect in term.unknown}
        if (self.replicas is None and not self.is_daemon) or self.group_size is None:
            hidden.add(Aspect.REPLICAS)
        if not (self.gpus.is_known and self.tpus.is_known):
            hidden.add(Aspect.REQUESTS)
        if self.tolerations and self.tolerations.holds_placeholder():
            hidden.add(Aspect.LABELS)
        relations: list[Node] = [self.pod["topologySpreadConstraints"], self.pod["affinity"]["podAntiAffinity"]]
        if any(relations) and any(node.holds_placeholder() for node in (*relations, self.metadata["labels"])):
            hidden.add(Aspect.SPREAD)
        return frozenset(hidden) if hidden else NO_ASPECTS


def _exceeds_limit(selector: Node, node_affinity: Node) -> bool:
    values = islice(descendants(node_affinity), MOST_SELECTOR_VALUES + 1) if node_affinity else ()
    return len(selector.fields) + len([*values]) > MOST_SELECTOR_VALUES
