"""The keys by which entities find each other. An entity lists its own in `index_keys`, and `Context` looks them up."""

from functools import lru_cache
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:
    from zonewarden.model.companions import Autoscaler, DisruptionBudget, Namespace, Service
    from zonewarden.model.compute_class import ComputeClass
    from zonewarden.model.entity import Entity
    from zonewarden.model.infrastructure import ClusterObject, NodePool, Reservation
    from zonewarden.model.node_spec import NodeConsumer
    from zonewarden.model.storage import Claim, StorageClass, Volume
    from zonewarden.model.unread import Unread
    from zonewarden.model.workload import Workload

E_co = TypeVar("E_co", covariant=True)
# Neighbouring objects ask for the same keys, and the record of each one's look-ups would hold a copy of its own.
shared = lru_cache(maxsize=256)

CLUSTER_KINDS = frozenset({"GCPManagedControlPlane", "ContainerCluster", "Cluster", "google_container_cluster"})
# A cluster object can hold pools of its own.
POOL_KINDS = frozenset(
    {"GCPManagedMachinePool", "ContainerNodePool", "NodePool", "google_container_node_pool"}
    | CLUSTER_KINDS - {"GCPManagedControlPlane"}
)
RESERVATION_KINDS = frozenset({"ComputeReservation", "Reservation", "google_compute_reservation"})
INFRASTRUCTURE_KINDS = CLUSTER_KINDS | POOL_KINDS | RESERVATION_KINDS
SERVICE_WORKLOAD_KINDS = frozenset({"Deployment", "StatefulSet", "ReplicaSet", "Rollout", "Pod", "KafkaNodePool"})
WORKLOAD_KINDS = SERVICE_WORKLOAD_KINDS | {"DaemonSet", "Job", "CronJob", "JobSet", "LeaderWorkerSet"}
_CLASS = frozenset({"ComputeClass"})
_CONSUMERS = POOL_KINDS | WORKLOAD_KINDS | _CLASS
_AUTOSCALERS = frozenset({"HorizontalPodAutoscaler", "ScaledObject"})
_SERVICE = frozenset({"Service"})
_NAMESPACE = frozenset({"Namespace"})
_BUDGET = frozenset({"PodDisruptionBudget"})
_VOLUME = frozenset({"PersistentVolume"})


class Key(NamedTuple, Generic[E_co]):
    """A question whose answers are entities of one type."""

    # The relation's own name, then its arguments.
    parts: tuple[str, ...]
    # The kinds of object that can answer it. What was not read hides the answer only if it could hold one of them.
    kinds: frozenset[str]
    # The object's name, where the key asks for one object.
    name: str | None = None
    # Set where the object must exist somewhere: not finding it is then an unknown input of this name.
    if_absent: tuple[str, ...] | None = None


# To lose sight of one of these is unknown. To start naming one that is not in view is not, as most live elsewhere.
REFERENCES = ("clusters", "pool", "reservation", "volume", "claim", "storage-class")

UNREAD: "Key[Unread]" = Key(("unread",), frozenset())
# These documents do not parse, and are evidently a Service or a workload behind one.
BROKEN_PEERS: "Key[Unread]" = Key(("broken-peers",), SERVICE_WORKLOAD_KINDS | _SERVICE)
CLUSTER_OBJECTS: "Key[ClusterObject]" = Key(("clusters",), CLUSTER_KINDS, "its cluster")
ALL_CLASSES: "Key[ComputeClass]" = Key(("classes",), _CLASS)
ALL_POOLS: "Key[NodePool]" = Key(("pools",), POOL_KINDS)
TPU_WORKLOADS: "Key[Workload]" = Key(("tpu-workloads",), WORKLOAD_KINDS)


def compute_class(name: str) -> "Key[ComputeClass]":
    return Key(("class", name), _CLASS, name, None if name == "default" else ("class", name))


def class_users(name: str) -> "Key[Entity]":
    """Returns the workloads and namespaces that name a class."""
    return Key(("class-user", name), WORKLOAD_KINDS | _NAMESPACE)


def class_pools(name: str) -> "Key[NodePool]":
    """Returns the pools that are labelled for a class."""
    return Key(("class-pool", name), POOL_KINDS)


def pool(name: str) -> "Key[NodePool]":
    return Key(("pool", name), POOL_KINDS, name, ("pool",))


def reservation(name: str) -> "Key[Reservation]":
    return Key(("reservation", name), RESERVATION_KINDS, name, ("reservation",))


def reservation_consumers(name: str) -> "Key[NodeConsumer]":
    return Key(("consumer", name), _CONSUMERS)


def workload(kind: str, name: str) -> "Key[Workload]":
    return Key(("workload", kind, name), frozenset({kind}), name)


@shared
def workloads_in(namespace: str) -> "Key[Workload]":
    return Key(("workloads", namespace), WORKLOAD_KINDS)


@shared
def labelled_pods(namespace: str, label: str, value: str) -> "Key[Workload]":
    return Key(("pods", namespace, label, value), WORKLOAD_KINDS)


def kafka_pools(namespace: str, kafka: str) -> "Key[Workload]":
    return Key(("kafka", namespace, kafka), frozenset({"KafkaNodePool"}))


@shared
def services_selecting(namespace: str, label: str, value: str) -> "Key[Service]":
    return Key(("service", namespace, label, value), _SERVICE)


@shared
def autoscalers(namespace: str, kind: str, name: str) -> "Key[Autoscaler]":
    """Returns the autoscalers that target a workload."""
    return Key(("autoscaler", namespace, kind, name), _AUTOSCALERS)


@shared
def budgets(namespace: str, *label: str) -> "Key[DisruptionBudget]":
    """Returns the disruption budgets of a namespace, or those that are indexed under one label's key and value."""
    return Key(("budgets", namespace, *label), _BUDGET)


@shared
def namespace(name: str) -> "Key[Namespace]":
    return Key(("namespace", name), _NAMESPACE, name)


def storage_class(name: str) -> "Key[StorageClass]":
    is_installed = name in ("standard", "standard-rwo", "premium-rwo")
    return Key(("storage-class", name), frozenset({"StorageClass"}), name, None if is_installed else ("storage-class",))


def volume(name: str) -> "Key[Volume]":
    return Key(("volume", name), _VOLUME, name, ("volume",))


def volumes_bound_to(namespace: str, claim: str) -> "Key[Volume]":
    return Key(("claimed-volume", namespace, claim), _VOLUME)


def claim(namespace: str, name: str) -> "Key[Claim]":
    return Key(("claim", namespace, name), frozenset({"PersistentVolumeClaim"}), name, ("claim",))
