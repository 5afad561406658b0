"""A custom ComputeClass."""

from collections.abc import Iterable
from typing import NamedTuple

from zonewarden.manifests.node import MISSING, Node
from zonewarden.model.entity import (
    NO_TOPICS,
    Home,
    Key,
    Stated,
    is_text_list,
    stated_count,
    stated_text,
    stated_texts,
)
from zonewarden.model.node_spec import (
    Affinity,
    Hardware,
    NodeConsumer,
    NodeSpec,
    Origin,
    Provisioning,
    hidden_by,
    read_taints,
    reservation_name,
)

DEFAULT_CLASS = "default"
_ZONE_TYPES = ("STANDARD", "AI", "CLUSTER_DEFAULT")
_AFFINITIES = {
    "Specific": Affinity.SPECIFIC,
    "AnyBestEffort": Affinity.ANY,
    "AnyThenFail": Affinity.ANY_THEN_FAIL,
    "None": Affinity.NONE,
}
_MACHINE_FIELDS = ("machineFamily", "machineType", "minCores", "minMemoryGb", "spot", "storage", "tpu")


class Priority(NamedTuple):
    spec: NodeSpec
    # Its own `location`, or else that of the defaults: they are taken whole, not merged.
    location: Node
    # The existing pools that it uses instead of describing nodes.
    pools: Node

    @property
    def node(self) -> Node:
        return self.spec.node


class ComputeClass(NodeConsumer):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.spec = spec = self.root["spec"]
        self.default_location = spec["priorityDefaults"]["location"]
        self.when_unsatisfiable = spec["whenUnsatisfiable"]
        self.is_autopilot = spec["autopilot"]["enabled"].flag is True
        auto_creation = spec["nodePoolAutoCreation"]
        # A placeholder may stand for true.
        self.creates_pools = self.is_autopilot or auto_creation["enabled"].flag or auto_creation.holds_placeholder()
        self.priorities = [self._priority(number, node) for number, node in enumerate(spec["priorities"].elements, 1)]
        self.specs = [priority.spec for priority in self.priorities]
        self.unknown = NO_TOPICS.union(*(spec.unknown for spec in self.specs))

    @property
    def name(self) -> str:
        return self.resource.name

    def index_keys(self) -> Iterable[Key]:
        return [("class", self.name), ("classes",)]

    def named_zones(self) -> Iterable[Stated[str]]:
        every = [*super().named_zones(), *stated_texts(self.default_location["zones"])]
        return {id(zone.node): zone for zone in every}.values()

    def _priority(self, number: int, node: Node) -> Priority:
        location = node["location"] or (MISSING if node["nodepools"] else self.default_location)
        zone_types = tuple(Stated(t.word, t) for t in location["zoneTypes"].elements if t.word in _ZONE_TYPES)
        reservations, shared = node["reservations"], self.spec["nodePoolConfig"]
        affinity, specific = reservations["affinity"], reservations["specific"].elements
        zones_are_known = (
            type(node.value) is dict
            and type(location.value) in (dict, type(None))
            # Fields that are misplaced or exclude each other say nothing of what the author will settle on.
            and not (node["zones"] or node["zoneTypes"] or (location["zones"] and location["zoneTypes"]))
            and all(map(is_text_list, [location["zones"], *(item["zones"] for item in specific)]))
            and (not location["zoneTypes"] or 0 < len(zone_types) == len(location["zoneTypes"].elements))
        )
        gpu = node["gpu"]
        gpu_fields = [gpu["type"], gpu["count"]] if gpu.fields else [gpu]
        spec = NodeSpec(
            origin=Origin.PRIORITY,
            title=f"priority {number} of {self}",
            node=node,
            hardware=_hardware(node),
            provisioning=_provisioning(node),
            zones=stated_texts(location["zones"]),
            zone_types=zone_types,
            affinity=Stated(_AFFINITIES[affinity.word], affinity) if affinity.word in _AFFINITIES else None,
            reservations=tuple(reservation_name(i["name"], i["project"], stated_texts(i["zones"])) for i in specific),
            compact=node["placement"]["policyName"],
            labels={**shared["nodeLabels"].fields, **node["nodeLabels"].fields},
            taints=read_taints(shared["taints"]) + read_taints(node["taints"]),
            unknown=hidden_by(
                zones=not zones_are_known,
                hardware=[*(node[name] for name in _MACHINE_FIELDS), *gpu_fields],
                reservations=reservations.holds_placeholder(),
            ),
        )
        return Priority(spec, location, node["nodepools"])


def _hardware(priority: Node) -> Hardware:
    gpu, tpu, storage = priority["gpu"], priority["tpu"], priority["storage"]
    sharing = gpu["gpuSharing"]
    strategy = Stated(0, sharing) if sharing["sharingStrategy"] or sharing.is_placeholder else None
    return Hardware(
        family=stated_text(priority["machineFamily"]),
        machine_type=stated_text(priority["machineType"]),
        gpu=stated_text(gpu["type"]),
        gpu_count=stated_count(gpu["count"]),
        gpu_partition=stated_text(sharing["gpuPartitionSize"]),
        gpu_clients=stated_count(sharing["maxSharedClientsPerGPU"]) or strategy,
        tpu=stated_text(tpu["type"]),
        tpu_topology=stated_text(tpu["topology"]),
        tpu_chips=stated_count(tpu["count"]),
        cpu_platform=stated_text(priority["minCpuPlatform"]),
        min_cores=stated_count(priority["minCores"]),
        min_memory_gb=stated_count(priority["minMemoryGb"]),
        local_ssds=stated_count(storage["localSSDCount"]),
        boot_disk=stated_text(storage["bootDiskType"]),
    )


def _provisioning(priority: Node) -> Stated[Provisioning] | None:
    spot, flex = priority["spot"], priority["flexStart"]["enabled"]
    if spot.flag or flex.flag:
        return Stated(Provisioning.SPOT, spot) if spot.flag else Stated(Provisioning.FLEX_START, flex)
    is_hidden = any(node and node.flag is None for node in (spot, flex))
    return None if is_hidden else Stated(Provisioning.STANDARD, MISSING)
