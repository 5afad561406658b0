"""What GKE's built-in compute classes do not go with."""

from zonewarden.catalog.catalog import Catalog
from zonewarden.catalog.hardware import BuiltinClass, Offer
from zonewarden.model import labels
from zonewarden.model.entity import Stated, Topic
from zonewarden.model.node_spec import NodeSpec
from zonewarden.model.terms import Term
from zonewarden.model.workload import Workload
from zonewarden.placement.availability import Availability
from zonewarden.placement.cluster import Cluster
from zonewarden.placement.machines import FAMILY_CLASSES, Conflict


def builtin_conflict(
    builtin: Stated[BuiltinClass], workload: Workload, term: Term, wish: NodeSpec, cluster: Cluster
) -> Conflict | None:
    """The conflicts that are not about which families the class has."""
    name, family = builtin.value.name, wish.hardware.family
    if builtin.value.autopilot_only and cluster.is_standard:
        return Conflict(f"class {name} exists only on Autopilot, and {cluster} is Standard", (builtin.node,))
    if family and (name in FAMILY_CLASSES or name == "Accelerator"):
        return Conflict(f"class {name} picks the machine family itself", (family.node, builtin.node))
    if name in FAMILY_CLASSES and workload.gpus.amount and not wish.hardware.gpu:
        return Conflict(f"class {name} has no GPUs", (builtin.node, *workload.gpus.nodes))
    may_have_one = term.required(labels.GPU) or term.required(labels.TPU) or Topic.HARDWARE in term.unknown
    if name == "Accelerator" and not may_have_one and not workload.may_gain_selectors:
        return Conflict("class Accelerator comes with no GPU or TPU type", (builtin.node,))
    return None


def builtin_availability(builtin: Stated[BuiltinClass], catalog: Catalog) -> Availability | None:
    """Where a class that only some regions have is offered."""
    if not builtin.value.regions:
        return None
    zones = frozenset(zone for region in builtin.value.regions for zone in catalog.regions.get(region, ()))
    offer = Offer(zones, frozenset())
    return Availability(f"class {builtin.value.name}", builtin.node, [offer], "builtin-classes", False)
