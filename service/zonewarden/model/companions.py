"""The objects around a workload: its Service, autoscaler, budget, namespace, quotas and admission policies."""

from collections.abc import Iterable, Mapping
from typing import Any

from zonewarden.model import keys, labels
from zonewarden.model.entity import DeployedObject, Entity, Located, aspects, located
from zonewarden.model.keys import Key
from zonewarden.model.requirements import LabelSelector
from zonewarden.parse.node import MISSING, Node, descendants

AUTOSCALER_KINDS = ("HorizontalPodAutoscaler", "ScaledObject")
TOLERATION_POLICIES: "Key[MutationPolicy]" = Key(("toleration-policies",), frozenset())
_DISTINCTIVE_LABELS = ("app", "app.kubernetes.io/name", "name", "app.kubernetes.io/instance")


class Service(Entity):
    def __init__(self, deployed: DeployedObject) -> None:
        super().__init__(deployed)
        self.selector_node = self.root["spec"]["selector"]
        self.selector = {key: str(node.value) for key, node in self.selector_node.fields.items()}

    def selects(self, pod_labels: dict[str, str]) -> bool:
        return self.selector.items() <= pod_labels.items()

    def index_keys(self) -> Iterable[Key[Any]]:
        if not self.selector or self.is_fragment:
            return ()
        return [keys.services_selecting(self.namespace, *_index_label(self.selector))]


def _index_label(selected: Mapping[str, str]) -> tuple[str, str]:
    """Any one label finds a selector, and one that few selectors share finds it fastest. No label gives blanks."""
    key = next((key for key in _DISTINCTIVE_LABELS if key in selected), None) or max(selected, default="")
    return key, selected.get(key, "")


class Autoscaler(Entity):
    """A HorizontalPodAutoscaler, or KEDA's ScaledObject. None is an unknown bound."""

    def __init__(self, deployed: DeployedObject) -> None:
        super().__init__(deployed)
        spec = self.root["spec"]
        target = spec["scaleTargetRef"]
        self.target = (target["kind"].as_str or "Deployment", str(target["name"].value))
        if self.resource.kind == "ScaledObject":
            self.least = _bound(spec["idleReplicaCount"] or spec["minReplicaCount"], 0)
            self.most = _bound(spec["maxReplicaCount"], 100)
        else:
            self.least, self.most = _bound(spec["minReplicas"], 1), _bound(spec["maxReplicas"], None)

    def index_keys(self) -> Iterable[Key[Any]]:
        return [keys.autoscalers(self.namespace, *self.target)]


def _bound(node: Node, default: int | None) -> Located[int] | None:
    return located(node.as_int if node else default, node)


class DisruptionBudget(Entity):
    def __init__(self, deployed: DeployedObject) -> None:
        super().__init__(deployed)
        spec = self.root["spec"]
        self.selector = LabelSelector(spec["selector"])
        self.min_available, self.max_unavailable = spec["minAvailable"], spec["maxUnavailable"]

    def index_keys(self) -> Iterable[Key[Any]]:
        return [keys.budgets(self.namespace), keys.budgets(self.namespace, *_index_label(self.selector.exact_labels))]


class ResourceQuota(Entity):
    def index_keys(self) -> Iterable[Key[Any]]:
        return [resource_quotas(self.namespace)]


@keys.shared
def resource_quotas(namespace: str) -> Key[ResourceQuota]:
    return Key(("quotas", namespace), frozenset({"ResourceQuota"}))


class LimitRange(Entity):
    def index_keys(self) -> Iterable[Key[Any]]:
        return [limit_ranges(self.namespace)]


@keys.shared
def limit_ranges(namespace: str) -> Key[LimitRange]:
    return Key(("limit-ranges", namespace), frozenset({"LimitRange"}))


class MutationPolicy(Entity):
    """A Kyverno or Gatekeeper policy. Which Pods it changes is not worked out, but the classes that it sets are."""

    def __init__(self, deployed: DeployedObject) -> None:
        super().__init__(deployed)
        spec = self.root["spec"]
        assigned = spec.at("parameters", "assign", "value")
        patches = [assigned, *(rule["mutate"] for rule in spec["rules"].elements)]
        # Kyverno's `+(key)` adds a key where it is absent.
        names = (labels.CLASS, f"+({labels.CLASS})")
        selectors = [
            node[name]
            for patch in patches
            for node in descendants(patch)
            for name in ("nodeSelector", "+(nodeSelector)")
        ]
        selectors += [assigned] if spec["location"].as_str == "spec.nodeSelector" else []
        # Kyverno's values can be patterns.
        self.classes = [s[key] for s in selectors for key in names if s[key] and not {*"*?|!"} & {*str(s[key].value)}]
        self.unknown = aspects(**{"class": any(not node.as_str for node in self.classes)})
        # The field is a key of a merge patch, or part of the path in a JSON patch or in Gatekeeper's `location`.
        written = (node for patch in (spec["location"], *patches) for node in descendants(patch))
        self.adds_tolerations = any("tolerations" in f"{[*node.fields]}{node.as_str}" for node in written)

    def class_nodes(self) -> Iterable[Node]:
        return self.classes

    def index_keys(self) -> Iterable[Key[Any]]:
        classes = [keys.class_users(node.as_str or "") for node in self.classes]
        return [*classes, TOLERATION_POLICIES] if self.adds_tolerations else classes


class Namespace(Entity):
    def __init__(self, deployed: DeployedObject) -> None:
        super().__init__(deployed)
        written = self.root["metadata"]["labels"]
        self.class_for_all = written[labels.NAMESPACE_CLASS]
        self.class_without_daemons = written[labels.NAMESPACE_CLASS_NO_DAEMONS]
        self.classes = [node for node in (self.class_for_all, self.class_without_daemons) if node]
        self.unknown = aspects(**{"class": any(not node.as_str for node in self.classes)})

    def class_nodes(self) -> Iterable[Node]:
        return self.classes

    def default_classes(self, for_daemon: bool) -> list[Node]:
        nodes = (self.class_for_all, MISSING if for_daemon else self.class_without_daemons)
        return [node for node in nodes if node]

    def index_keys(self) -> Iterable[Key[Any]]:
        return [keys.namespace(self.resource.name), *(keys.class_users(node.as_str or "") for node in self.classes)]
