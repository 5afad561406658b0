"""Whether a Pod's requests fit on a machine."""

import math
import operator
from functools import lru_cache
from typing import NamedTuple

from zonewarden.catalog.catalog import Catalog
from zonewarden.catalog.hardware import MachineType
from zonewarden.catalog.versions import Version, is_older
from zonewarden.core.text import counted
from zonewarden.model import labels
from zonewarden.model.requests import Request
from zonewarden.model.workload import Workload
from zonewarden.placement.machines import Machines, tpu_shapes

_GIB = 2**30
_RESOURCES = ("GPU", "TPU chip", "CPU", "memory")
# GKE reserves a share of each slice of a node's cores and GiB, and 100 MiB for evictions.
_RESERVED_CPU = ((1, 0.06), (1, 0.01), (2, 0.005), (math.inf, 0.0025))
_RESERVED_MEMORY = ((4, 0.25), (4, 0.2), (8, 0.1), (112, 0.06), (math.inf, 0.02))
# Of a shared-core machine's two vCPUs, GKE reserves 1060m.
_SHARED_CORE_CPU = dict.fromkeys(("e2-micro", "e2-small", "e2-medium"), 0.94)
_EVICTION_THRESHOLD = 100 * 2**20
# From this version on, nodes reserve less, and the amount can be tuned.
_TUNABLE_FROM = (1, 37)


class Shortfall(NamedTuple):
    # This is one of `_RESOURCES`.
    resource: str
    request: Request
    most: float
    # The most is what is left once GKE has reserved its share.
    is_allocatable: bool = False

    def amount(self, number: float) -> str:
        return f"{number / _GIB:,.4g} GiB of memory" if self.resource == "memory" else counted(number, self.resource)

    @property
    def asked(self) -> str:
        return self.amount(self.request.amount)

    @property
    def offered(self) -> str:
        if self.most == self.request.amount:
            return f"less than {self.amount(self.most)} allocatable"
        if self.is_allocatable:
            # It is rounded down, so that a request for this much does fit.
            step = _GIB / 10 if self.resource == "memory" else 0.01
            return f"at most {self.amount(math.floor(self.most / step + 1e-6) * step)} allocatable"
        return f"at most {self.amount(self.most)}" if self.most else f"no {self.resource}s"


def shortfall(
    workload: Workload, machines: Machines, catalog: Catalog, is_exact: bool, version: Version | None
) -> Shortfall | None:
    """Finds a resource that no machine has enough of. With `is_exact`, the machines have only the GPUs named."""
    requests = _requests(workload) if machines.types else ()
    amounts = tuple(request.amount for request in requests)
    if not any(amounts) or not (lacking := _first_lacking(amounts, machines, catalog, is_exact, version)):
        return None
    position, most, is_allocatable = lacking
    return Shortfall(_RESOURCES[position], requests[position], most, is_allocatable)


# Many workloads ask for the same amounts.
@lru_cache(maxsize=4096)
def _first_lacking(
    amounts: tuple[float, ...], machines: Machines, catalog: Catalog, is_exact: bool, version: Version | None
) -> tuple[int, float, bool] | None:
    """Returns a position in `_RESOURCES`, and the last two fields of its `Shortfall`."""
    sizes = _sizes(machines, catalog, is_exact, version)
    for position, (resource, amount) in enumerate(zip(_RESOURCES, amounts, strict=True)):
        if amount:
            # The system takes some CPU and memory of every node, so no Pod gets the whole machine.
            is_shared = resource in ("CPU", "memory")
            fits = operator.gt if is_shared and not _reserves_fixed_share(version) else operator.ge
            most = max(size[position] for size in sizes)
            sizes = [size for size in sizes if fits(size[position], amount)]
            if not sizes:
                return position, most, is_shared and _reserves_fixed_share(version)
    return None


def pods_per_node(workload: Workload, machines: Machines, catalog: Catalog, version: Version | None) -> float:
    """Returns the most of its Pods that one node can hold. It is infinite where nothing known bounds it."""
    asked = [(position, request.amount) for position, request in enumerate(_requests(workload)) if request.amount]
    fitting = (
        min((size[position] / amount for position, amount in asked), default=math.inf)
        for size in _sizes(machines, catalog, False, version)
    )
    most = max(fitting, default=math.inf)
    return most if most == math.inf else max(math.floor(most + 1e-9), 1)


def accelerators_per_node(resource: str, machines: Machines, catalog: Catalog, is_exact: bool) -> float:
    """Returns the most GPUs or TPU chips that one node offers. It is infinite where that is unknown."""
    position = 0 if resource == labels.GPU_RESOURCE else 1
    unknown = 0 if is_exact and not (machines.has_accelerator or machines.is_unlisted) else math.inf
    return max((size[position] for size in _sizes(machines, catalog, is_exact, None)), default=unknown)


def _requests(workload: Workload) -> tuple[Request, ...]:
    return workload.gpus, workload.tpus, workload.cpu, workload.memory


def _reserves_fixed_share(version: Version | None) -> bool:
    return version is not None and is_older(version, _TUNABLE_FROM)


# Every workload of a class or pool asks about the same machines.
@lru_cache(maxsize=1024)
def _sizes(machines: Machines, catalog: Catalog, is_exact: bool, version: Version | None) -> list[tuple[float, ...]]:
    """Tells what each machine type offers of `_RESOURCES`."""
    sizes = [_machine_size(machine, machines, catalog, is_exact) for machine in machines.types or ()]
    if not _reserves_fixed_share(version):
        return sizes
    return [
        (
            gpus,
            chips,
            _SHARED_CORE_CPU.get(machine.name) or _left(cpus, _RESERVED_CPU),
            _left(memory / _GIB, _RESERVED_MEMORY) * _GIB - _EVICTION_THRESHOLD,
        )
        for machine, (gpus, chips, cpus, memory) in zip(machines.types or (), sizes, strict=True)
    ]


def _left(size: float, reserved: tuple[tuple[float, float], ...]) -> float:
    left = 0.0
    for width, share in reserved:
        left += min(size, width) * (1 - share)
        size = max(size - width, 0) if width < math.inf else 0
    return round(left, 6)


def _machine_size(machine: MachineType, machines: Machines, catalog: Catalog, is_exact: bool) -> tuple[float, ...]:
    hardware = machines.hardware
    cpus, gpus = machine.vcpus or math.inf, float(machine.gpu_count)
    gpu = catalog.gpus.get(machines.gpu.value if machines.gpu else machine.gpu_type or "")
    if not machine.gpu_count and gpu:
        gpus = hardware.gpu_count.value if hardware.gpu_count else max(gpu.counts, default=math.inf)
        cpus = min(cpus, gpu.max_vcpus.get(int(gpus), math.inf) if gpus < math.inf else math.inf)
    elif not machine.gpu_count and not is_exact and _attaches_gpus(machine.family, catalog):
        gpus = math.inf
    if gpus and hardware.gpu_partition:
        gpus *= (gpu.partitions if gpu else {}).get(hardware.gpu_partition.value, math.inf)
    if gpus and hardware.gpu_clients:
        gpus *= hardware.gpu_clients.value or math.inf
    chips = machine.tpu_chips
    if not (hardware.tpu_chips or hardware.machine_type):
        chips = min(chips, max((shape.chips_per_host for shape in tpu_shapes(machines, catalog)), default=chips))
    return gpus, chips, cpus, (machine.memory_gib or math.inf) * _GIB


def _attaches_gpus(family: str, catalog: Catalog) -> bool:
    has_built_in = any(machine.gpu_count for machine in catalog.types_by_family.get(family, ()))
    return not has_built_in and any(family in gpu.families for gpu in catalog.gpus.values())
