"""Which machines fit a description, and how large they are."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from zonewarden.catalog.catalog import Catalog
from zonewarden.catalog.hardware import BuiltinClass, MachineType, TpuShape
from zonewarden.core.text import listing, whole_number
from zonewarden.model.entity import Located
from zonewarden.model.node_spec import NO_HARDWARE, Hardware
from zonewarden.parse.node import Node

# Built-in classes that are a list of families, and the architecture that each takes when none is selected.
FAMILY_CLASSES = {"Balanced": "amd64", "Scale-Out": "amd64"}
_PERFORMANCE_DEFAULTS = {"amd64": "c4", "arm64": "c4a"}
# The one shape of A3 that takes no Persistent Disk.
_HYPERDISK_ONLY_PREFIX = "a3-ultragpu"


class Machines(NamedTuple):
    hardware: Hardware = NO_HARDWARE
    # These two are None where the machine is unconstrained or unknown.
    families: frozenset[str] | None = None
    types: tuple[MachineType, ...] | None = None
    # An accelerator is named, or implied by the machine type.
    gpu: Located[str] | None = None
    tpu: Located[str] | None = None
    # GKE picks this family where nothing asks for another.
    usual_family: str | None = None
    # Some name is not in the catalog.
    is_unlisted: bool = False

    def __hash__(self) -> int:
        """It is the key of several caches, and hashing each of its types would cost as much as they save."""
        return hash((self.hardware, self.families))

    @property
    def has_accelerator(self) -> bool:
        return bool(self.gpu or self.tpu or (self.types and all(t.gpu_count or t.tpu_chips for t in self.types)))


ANY_MACHINE = Machines()


class Conflict(NamedTuple):
    """No machine has all that is asked."""

    message: str
    nodes: tuple[Node, ...]


class _FamilyConstraint(NamedTuple):
    text: str
    node: Node
    families: frozenset[str]
    # A filter narrows a choice of families, but does not choose by itself.
    is_filter: bool = False


# Every workload of a class or pool asks about the same description.
@lru_cache(maxsize=1024)
def find_machines(
    hardware: Hardware, catalog: Catalog, builtin: Located[BuiltinClass] | None = None
) -> Machines | Conflict:
    if hardware == NO_HARDWARE and not builtin:
        return ANY_MACHINE
    if _is_unlisted(hardware, catalog):
        return Machines(hardware, gpu=hardware.gpu, tpu=hardware.tpu, is_unlisted=True)
    constraints = [
        *_class_constraints(builtin, hardware, catalog),
        *_hardware_constraints(hardware, catalog, bool(builtin)),
    ]
    families = frozenset(catalog.families)
    for done, constraint in enumerate(constraints):
        if not families & constraint.families:
            against = [d for d in constraints[:done] if not d.families & constraint.families][:1] or constraints[:done]
            texts, nodes = [d.text for d in against], [d.node for d in against]
            return Conflict(f"no machine has {listing(texts)} with {constraint.text}", (constraint.node, *nodes))
        families &= constraint.families
    if all(constraint.is_filter for constraint in constraints):
        return Machines(hardware)
    name, arch = builtin.value.name if builtin else "", hardware.arch.value if hardware.arch else None
    if name in FAMILY_CLASSES and not (arch or hardware.cpu_platform):
        families = frozenset(f for f in families if catalog.families[f].arch == FAMILY_CLASSES[name])
    if builtin and name not in FAMILY_CLASSES and not hardware.defining:
        usual = _PERFORMANCE_DEFAULTS.get(arch or "amd64") if name == "Performance" else None
        return Machines(hardware, usual_family=usual if usual in families else None)
    return _machine_types(hardware, families, catalog)


def machines_or_any(hardware: Hardware, catalog: Catalog) -> Machines:
    """A description that conflicts with itself has a finding of its own, and says nothing of the machines."""
    found = find_machines(hardware, catalog)
    return ANY_MACHINE if isinstance(found, Conflict) else found


def _is_unlisted(hardware: Hardware, catalog: Catalog) -> bool:
    machine = hardware.machine_type and catalog.machine_type(hardware.machine_type.value)
    return bool(
        (hardware.family and hardware.family.value not in catalog.families)
        or (hardware.machine_type and not (machine and machine.family in catalog.families))
        or (hardware.gpu and hardware.gpu.value not in catalog.gpus)
        or (hardware.tpu and hardware.tpu.value not in catalog.tpus)
    )


def _class_constraints(
    builtin: Located[BuiltinClass] | None, hardware: Hardware, catalog: Catalog
) -> Iterator[_FamilyConstraint]:
    if not builtin:
        return
    name, text = builtin.value.name, f"class {builtin.value.name}"
    families = catalog.families.values()
    if builtin.value.arch:
        plain = [f for f in families if f.arch == builtin.value.arch and not (hardware.gpu or hardware.tpu)]
        yield _FamilyConstraint(text, builtin.node, frozenset(f.name for f in plain) or frozenset({"e2"}))
    elif not (name == "Accelerator" and hardware.tpu):
        yield _FamilyConstraint(text, builtin.node, frozenset(f.name for f in families if name in f.classes))


def _hardware_constraints(
    hardware: Hardware, catalog: Catalog, is_autopilot_class: bool
) -> Iterator[_FamilyConstraint]:
    if family := hardware.family:
        yield _FamilyConstraint(f"family {family.value}", family.node, frozenset({family.value}))
    if (named := hardware.machine_type) and (machine := catalog.machine_type(named.value)):
        yield _FamilyConstraint(f"machine type {named.value}", named.node, frozenset({machine.family}))
    if (gpu := hardware.gpu) and (hosts := catalog.gpus[gpu.value].families):
        yield _FamilyConstraint(f"GPU {gpu.value}", gpu.node, frozenset(hosts))
    if tpu := hardware.tpu:
        hosts = tuple(shape.machine_type.partition("-")[0] for shape in catalog.tpus[tpu.value])
        yield _FamilyConstraint(f"TPU {tpu.value}", tpu.node, frozenset(hosts))
    if (arch := hardware.arch) and arch.value in _PERFORMANCE_DEFAULTS:
        fitting = frozenset(f.name for f in catalog.families.values() if f.arch in (arch.value, None))
        yield _FamilyConstraint(f"architecture {arch.value}", arch.node, fitting, is_filter=True)
    if platform := hardware.cpu_platform:
        families, vendor = catalog.families.values(), platform.value.partition(" ")[0]
        # The list of platforms lags, so outside the built-in classes only the vendor is held against a family.
        if is_autopilot_class and any(platform.value in f.cpu_platforms for f in families):
            fitting = frozenset(f.name for f in families if platform.value in f.cpu_platforms)
            yield _FamilyConstraint(f"CPU platform {platform.value}", platform.node, fitting, is_filter=True)
        elif any(vendor in f.vendors for f in families):
            fitting = frozenset(f.name for f in families if vendor in f.vendors or not f.vendors)
            yield _FamilyConstraint(f"an {vendor} CPU ({platform.value})", platform.node, fitting, is_filter=True)


def _machine_types(hardware: Hardware, families: frozenset[str], catalog: Catalog) -> Machines | Conflict:
    named = hardware.machine_type and catalog.machine_type(hardware.machine_type.value)
    types = [named] if named else [t for f in sorted(families) for t in catalog.types_by_family.get(f, ())]
    gpu, tpu, chosen = hardware.gpu, hardware.tpu, tuple(hardware.defining)
    if gpu and any(t.gpu_type for t in types):
        types = [t for t in types if t.gpu_type == gpu.value]
        if named and not types:
            message = f"machine type {named.name} has {named.gpu_type} GPUs, not {gpu.value}"
            return Conflict(message, (gpu.node, *chosen))
    if count := hardware.gpu_count:
        types = [t for t in types if t.gpu_count == count.value] or types
    if chips := hardware.tpu_chips:
        types = [t for t in types if t.tpu_chips == chips.value] or types
    if named and hardware.machine_type:
        node = hardware.machine_type.node
        gpu = gpu or (Located(named.gpu_type, node) if named.gpu_type else None)
        if named.tpu_chips and not tpu:
            owners = (
                name for name, shapes in catalog.tpus.items() if shapes[0].machine_type.startswith(f"{named.family}-")
            )
            tpu = next((Located(name, node) for name in owners), None)
    machines = Machines(hardware, families, tuple(types) or None, gpu, tpu)
    return _too_small(machines) or _wrong_boot_disk(machines, catalog) or machines


def _too_small(machines: Machines) -> Conflict | None:
    hardware, types = machines.hardware, machines.types or ()
    minimums = (
        (hardware.min_cores, "vCPUs", [t.vcpus for t in types]),
        (hardware.min_memory_gb, "GB", [t.memory_gib for t in types]),
    )
    for minimum, unit, sizes in minimums:
        largest = max((size or math.inf for size in sizes), default=math.inf)
        if minimum and minimum.value > largest:
            message = f"no {hardware} machine has {minimum.value} {unit}; the largest has {largest:g}"
            return Conflict(message, (minimum.node, *hardware.defining))
    return None


def _wrong_boot_disk(machines: Machines, catalog: Catalog) -> Conflict | None:
    disk = machines.hardware.boot_disk
    if disk and disk.value.startswith("pd-") and refusing_families(machines, disk.value, catalog) == machines.families:
        message = f"no {machines.hardware} machine takes a {disk.value} boot disk"
        return Conflict(message, (disk.node, *machines.hardware.defining))
    return None


def refusing_families(machines: Machines, disk_type: str, catalog: Catalog) -> frozenset[str]:
    """Returns the families of `machines` that are known not to attach this type of disk."""
    families = [catalog.families[name] for name in machines.families or ()]
    if disk_type.startswith("hyperdisk-"):
        is_listed = any(disk_type in (f.hyperdisks or ()) for f in catalog.families.values())
        return frozenset(
            f.name for f in families if is_listed and f.hyperdisks is not None and disk_type not in f.hyperdisks
        )
    if not any(disk_type in (f.disks or ()) for f in catalog.families.values()):
        return frozenset()
    if machines.types and all(t.name.startswith(_HYPERDISK_ONLY_PREFIX) for t in machines.types):
        return frozenset(f.name for f in families)
    return frozenset(f.name for f in families if f.disks is not None and disk_type not in (*f.disks, *f.disputed_disks))


def tpu_shapes(machines: Machines, catalog: Catalog) -> list[TpuShape]:
    """Lists the shapes of its topology. An unlisted three-dimensional one is taken to have hosts of four chips."""
    topology = machines.hardware.tpu_topology
    listed = catalog.tpus.get(machines.tpu.value, []) if machines.tpu and topology else []
    if not listed or not topology:
        return []
    if shapes := [shape for shape in listed if shape.topology == topology.value]:
        return shapes
    sides = [whole_number(side, most_digits=5) or 0 for side in topology.value.split("x")]
    is_even_cube = len(sides) == 3 and all(side and side % 2 == 0 for side in sides)
    if not is_even_cube or listed[-1].topology.count("x") != 2:
        return []
    return [listed[-1]._replace(topology=topology.value, chips_per_host=4, hosts=math.prod(sides) // 4)]


def slice_hosts(machines: Machines, catalog: Catalog, chips: float = 0) -> int:
    """Returns the fewest hosts that its TPU slice can have, given the chips that a Pod takes; 1 where unknown."""
    per_host = machines.hardware.tpu_chips.value if machines.hardware.tpu_chips else chips
    if machines.hardware.machine_type and machines.types:
        per_host = machines.types[0].tpu_chips
    shapes = [shape for shape in tpu_shapes(machines, catalog) if per_host in (0, shape.chips_per_host)]
    return min((shape.hosts for shape in shapes), default=1)
