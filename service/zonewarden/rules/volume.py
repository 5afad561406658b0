"""Disks that a Pod cannot reach or attach."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy

from zonewarden.catalog.zones import is_ai_zone, region_of
from zonewarden.core.finding import Severity
from zonewarden.core.text import listing
from zonewarden.model import keys, labels
from zonewarden.model.context import Context
from zonewarden.model.entity import Aspect
from zonewarden.model.storage import Claim, StorageClass, volumes_of_class
from zonewarden.model.workload import Workload
from zonewarden.parse.node import Node, value_at, with_fields
from zonewarden.placement.constraints import ExclusionReason
from zonewarden.placement.machines import refusing_families
from zonewarden.placement.node_sources import is_closed, pools_of
from zonewarden.placement.result import Placement, trail_of
from zonewarden.placement.solver import place
from zonewarden.placement.volumes import Disk, disks_of
from zonewarden.rules.rule import Diagnostic, Diagnostics, at, rule

_WAIT_FOR_THE_POD = "recreate the StorageClass with `volumeBindingMode: WaitForFirstConsumer`; the field is immutable"
_CSI_DRIVER = "pd.csi.storage.gke.io"
_USUAL_TYPES = ("hyperdisk-balanced", "pd-balanced", "dynamic")


@rule("volume-zone-conflict", Severity.ERROR, portable=True)
def zone_conflict(placement: Placement, context: Context) -> Diagnostics:
    """A Pod and its disk have no zone in common.

    ## Why it matters
    A zonal disk attaches only to nodes in its own zone, so the Pod stays Pending. The same goes for two disks in
    different zones.

    ## Given
    ```yaml
    # StorageClass of the Pod's claim
    volumeBindingMode: WaitForFirstConsumer
    allowedTopologies: [{matchLabelExpressions: [{key: topology.gke.io/zone, values: [us-central1-a]}]}]
    ```

    ## Bad
    ```yaml
    # Pod spec
    nodeSelector: {topology.kubernetes.io/zone: us-central1-b}
    ```

    ## Good
    ```yaml
    # Pod spec
    nodeSelector: {topology.kubernetes.io/zone: us-central1-a}
    ```
    """
    if misses := placement.blocked_by(ExclusionReason.VOLUME):
        yield Diagnostic(
            f"{placement.workload} stays Pending: {misses[0].text}",
            "allow the Pod in its disk's zone, or make the disk where the Pod can run",
            at([*(node for miss in misses for node in miss.nodes), *placement.class_trail()], "no zone in common"),
            yields_to=("zone-unknown",),
        )


@rule("volume-type-unsupported", Severity.ERROR)
def type_unsupported(placement: Placement, context: Context) -> Diagnostics:
    """A claim's disk type does not attach to the Pod's machines.

    ## Why it matters
    The Pod stays Pending, or hangs in ContainerCreating. C4, N4, G4, A4 and other recent families take no Persistent
    Disk, and C3 and A3 no `pd-standard`. It is a warning where only some of its machines refuse the disk, where the
    disk is a Hyperdisk, or where the StorageClass is one that GKE installs.

    ## Given
    ```yaml
    # Pod spec
    nodeSelector: {cloud.google.com/machine-family: c4}
    ```

    ## Bad
    ```yaml
    # StorageClass of the Pod's claim
    parameters: {type: pd-balanced}
    ```

    ## Good
    ```yaml
    # StorageClass of the Pod's claim
    parameters: {type: hyperdisk-balanced}
    ```
    """
    options = [candidate.machines for candidate in placement.candidates] if placement.disks else []
    for disk in placement.disks:
        if not disk.disk_type:
            continue
        kind = disk.disk_type.value
        refusing = [refusing_families(machines, kind, context.catalog) for machines in options]
        is_total = all(found and found == machines.families for found, machines in zip(refusing, options, strict=True))
        is_steered = disk.storage_class and disk.storage_class.parameters["use-allowed-disk-topology"].as_str == "true"
        if not any(refusing) or (is_steered and not is_total):
            continue
        chosen = [n for found, m in zip(refusing, options, strict=True) if found for n in m.hardware.defining]
        is_certain = is_total and disk.storage_class and kind.startswith("pd-")
        taken = [t for t in _USUAL_TYPES if not any(refusing_families(m, t, context.catalog) for m in options)]
        yield Diagnostic(
            f"claim {disk.claim} of {placement.workload} is {kind}, which does not attach to "
            f"{listing(sorted(set().union(*refusing)), 'or')} ({context.catalog.dated('machine-families')}): "
            f"the Pod cannot start{'' if is_total else ' on those machines'}",
            f"use a StorageClass whose type they take, such as {listing(taken, 'or')}, or other machines",
            [
                *at([*disk.trail[::-1], disk.disk_type.node], kind),
                *at([*chosen, *trail_of(placement.candidates), *placement.class_trail()], "cannot attach it"),
            ],
            disk.claim,
            None if is_certain else Severity.WARNING,
        )


@rule("volume-binds-before-pod", Severity.WARNING)
def binds_before_pod(placement: Placement, context: Context) -> Diagnostics:
    """A disk can be created in a zone where its Pod cannot run.

    ## Why it matters
    With `volumeBindingMode: Immediate`, the default, the disk's zone is picked without looking at the Pod. If it is
    the wrong one, the Pod stays Pending until the claim is deleted. Two claims of one Pod can also get different zones.

    ## Given
    ```yaml
    # Pod spec
    nodeSelector: {topology.kubernetes.io/zone: us-central1-a}
    ```

    ## Bad
    ```yaml
    # StorageClass of the Pod's claim
    parameters: {type: pd-ssd}
    ```

    ## Good
    ```yaml
    # StorageClass of the Pod's claim
    parameters: {type: pd-ssd}
    volumeBindingMode: WaitForFirstConsumer
    ```
    """
    if placement.disks and placement.candidates and Aspect.ZONES not in placement.unknown:
        yield from list(_made_out_of_reach(placement, context)) or _made_apart(placement, context)


def _made_apart(placement: Placement, context: Context) -> Diagnostics:
    """The claims of one StatefulSet's templates are kept in one zone, but separately named claims are not."""
    named = {disk.claim: disk for disk in placement.disks if disk.mount["persistentVolumeClaim"]}
    loose = [
        (disk, storage)
        for disk in named.values()
        if (storage := disk.storage_class) and storage.binds_at_once and disk.is_known and not disk.regional
        if len(_disk_zones(disk, placement, context)) > 1
    ]
    if len(loose) > 1:
        yield Diagnostic(
            f"the disks of claims {listing(disk.claim for disk, _ in loose)} are created before {placement.workload} "
            "is scheduled, each in any zone; if their zones differ, it stays Pending",
            _WAIT_FOR_THE_POD,
            [
                *((storage.binding_mode or storage.name_node).label("binds at once") for _, storage in loose),
                *(disk.trail[0].label("gets a zone of its own") for disk, _ in loose),
            ],
            "several claims",
        )


def _made_out_of_reach(placement: Placement, context: Context) -> Diagnostics:
    if not (zones := placement.zones):
        return
    narrowing = [node for c in placement.constraints if c.cause is not ExclusionReason.VOLUME for node in c.nodes]
    for disk in placement.disks if narrowing or placement.disks[1:] else ():
        storage = disk.storage_class
        unreachable = sorted(_disk_zones(disk, placement, context) - zones.keys())
        if storage and storage.binds_at_once and disk.is_known and unreachable:
            yield Diagnostic(
                f"{storage} creates the disk of claim {disk.claim} before {placement.workload} is scheduled; in "
                f"{listing(unreachable, 'or')}, where it cannot run, it would stay Pending",
                _WAIT_FOR_THE_POD,
                [
                    (storage.binding_mode or storage.name_node).label("binds at once"),
                    *at(disk.trail, "its claim"),
                    *at([*narrowing, *placement.class_trail()], "narrows its zones"),
                ],
                disk.claim,
            )


def _disk_zones(disk: Disk, placement: Placement, context: Context) -> set[str]:
    """A disk is made in a zone that its class allows, or else in any zone in which the cluster has nodes."""
    if disk.topology.zones:
        return {zone.value for zone in disk.topology.zones}
    if is_closed(context, placement.cluster) and pools_of(context).sources:
        return set(pools_of(context).zones or ())
    if placement.cluster.zones:
        return set(placement.cluster.zones)
    if placement.cluster.regional is False:
        return set()
    regions = {region_of(zone) or "" for zone in placement.zones or ()}
    return {zone for region in regions for zone in context.catalog.standard_zones(region)}


@rule("regional-disk-invalid", Severity.ERROR)
def regional_disk(storage: StorageClass, context: Context) -> Diagnostics:
    """A regional disk has fewer than two standard zones, or its Pod can run only in AI zones.

    ## Why it matters
    A regional disk is mirrored in two zones, so with one allowed zone it is never created. AI zones have no regional
    disks at all, so they do not count.

    ## Bad
    ```yaml
    # StorageClass of the Pod's claim
    parameters: {type: pd-ssd, replication-type: regional-pd}
    allowedTopologies: [{matchLabelExpressions: [{key: topology.gke.io/zone, values: [us-central1-a]}]}]
    ```

    ## Good
    ```yaml
    # StorageClass of the Pod's claim
    parameters: {type: pd-ssd, replication-type: regional-pd}
    allowedTopologies: [{matchLabelExpressions: [{key: topology.gke.io/zone, values: [us-central1-a, us-central1-b]}]}]
    ```
    """
    zones = storage.topology.zones
    names = list(dict.fromkeys(zone.value for zone in zones))
    if storage.is_disk and storage.regional and zones and sum(not is_ai_zone(name) for name in names) < 2:
        yield Diagnostic(
            f"{storage} makes regional disks, which need two standard zones, but allows only {listing(names)}: "
            "its claims stay Pending",
            "allow two standard zones, or remove allowedTopologies",
            [*at((zone.node for zone in zones), "too few standard zones"), storage.regional.label("regional")],
        )


@regional_disk.also
def _regional_disk_in_ai_zone(placement: Placement, context: Context) -> Diagnostics:
    if misses := placement.blocked_by(ExclusionReason.REGIONAL_DISK):
        yield Diagnostic(
            f"{placement.workload} stays Pending: {misses[0].text}",
            "allow a standard zone, or use a zonal disk",
            at([*misses[0].nodes, *placement.class_trail()], "only AI zones"),
        )


@rule("volume-access-unsupported", Severity.ERROR, needs_full_object=True)
def access_unsupported(claim: Claim, context: Context) -> Diagnostics:
    """A claim asks a Compute Engine disk for `ReadWriteMany`.

    ## Why it matters
    The disk driver refuses a file system with many writers, so the claim is never bound and its Pods stay Pending.
    It is a warning where the StorageClass is one that GKE installs and the repository does not show.

    ## Given
    ```yaml
    # Pod spec of a Job with parallelism 2
    volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
    ```

    ## Bad
    ```yaml
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {storageClassName: standard-rwo, accessModes: [ReadWriteMany]}
    ```

    ## Good
    ```yaml
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {storageClassName: standard-rwx, accessModes: [ReadWriteMany]}
    ```
    """
    spec = claim.root["spec"]
    if not _many_writers(spec):
        return
    # Such a claim is meant to be shared, so the finding is the claim's and not each workload's.
    for workload in context.closest(_claim_users(claim.namespace, context).get(claim.resource.name, [])):
        for disk in disks_of(workload, context.of(workload)):
            if disk.spec is spec:
                yield from _refused_access(disk, str(claim), context)
                return


@access_unsupported.also
def _claim_template_access(placement: Placement, context: Context) -> Diagnostics:
    for disk in placement.disks:
        if not disk.mount["persistentVolumeClaim"]:
            title = f"claim {disk.claim} of {placement.workload}"
            yield from (found._replace(subject=disk.claim) for found in _refused_access(disk, title, context))


def _many_writers(spec: Node) -> Node | None:
    return next((mode for mode in spec["accessModes"].elements if mode.value == "ReadWriteMany"), None)


def _claim_users(namespace: str, context: Context) -> dict[str, list[Workload]]:
    workloads = context.find(keys.workloads_in(namespace))

    def by_claim() -> dict[str, list[Workload]]:
        users = defaultdict(list)
        for workload in workloads:
            for volume in workload.pod["volumes"].elements:
                users[volume["persistentVolumeClaim"]["claimName"].as_str or ""].append(workload)
        return users

    return context.remembered(("claim users", namespace), by_claim)


def _refused_access(disk: Disk, title: str, context: Context) -> Iterator[Diagnostic]:
    spec, mode = disk.spec, _many_writers(disk.spec)
    if not mode or spec["volumeMode"].value not in (None, "Filesystem") or spec["volumeName"] or spec["selector"]:
        return
    if disk.volume or not disk.is_known or not is_compute_disk(disk):
        return
    # Hyperdisk ML has access modes of its own.
    if disk.disk_type and disk.disk_type.value == "hyperdisk-ml":
        return
    name = spec["storageClassName"]
    if not any(_many_writers(volume.root["spec"]) for volume in context.find(volumes_of_class(name.as_str or ""))):
        yield Diagnostic(
            f"{title} asks for ReadWriteMany, which the Compute Engine disks of class {name.value} do not give a file "
            "system: it is never bound, and its Pods stay Pending",
            "use a Filestore class such as standard-rwx, or ReadWriteOnce if one node is enough",
            [mode.label("not for a disk"), *at([name], "makes disks"), *at(disk.trail[:1], "used here")],
            severity=None if disk.storage_class else Severity.WARNING,
        )


def is_compute_disk(disk: Disk) -> bool:
    if disk.volume:
        spec = disk.volume.root["spec"]
        return spec["csi"]["driver"].value == _CSI_DRIVER or bool(spec["gcePersistentDisk"])
    return disk.is_installed_class or disk.storage_class is not None


@rule("volume-zone-not-pinned", Severity.WARNING, needs_full_object=True)
def zone_not_pinned(placement: Placement, context: Context) -> Diagnostics:
    """A hand-written volume for a zonal disk does not tell the scheduler its zone.

    ## Why it matters
    The scheduler reads a volume's `nodeAffinity`, and not the zone in its `volumeHandle`. Without it the Pod can be
    put in another zone, where the disk cannot attach, and it then hangs in ContainerCreating.

    ## Given
    ```yaml
    # Pod spec of a Job with parallelism 1
    nodeSelector: {topology.kubernetes.io/region: us-central1}
    volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
    ```
    ```yaml
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {volumeName: data}
    ```

    ## Bad
    ```yaml
    apiVersion: v1
    kind: PersistentVolume
    metadata: {name: data}
    spec:
      csi: {driver: pd.csi.storage.gke.io, volumeHandle: projects/shop/zones/us-central1-a/disks/data}
    ```

    ## Good
    ```yaml
    apiVersion: v1
    kind: PersistentVolume
    metadata: {name: data}
    spec:
      csi: {driver: pd.csi.storage.gke.io, volumeHandle: projects/shop/zones/us-central1-a/disks/data}
      nodeAffinity:
        required:
          nodeSelectorTerms:
          - matchExpressions: [{key: topology.gke.io/zone, operator: In, values: [us-central1-a]}]
    ```
    """
    unpinned = list(filter(_is_unpinned, placement.disks))
    if not (unpinned and placement.candidates) or Aspect.ZONES in placement.unknown:
        return
    # The solver holds a Pod to its disk's zone, so it is asked where the Pod could go without these disks.
    workload, volumes = copy(placement.workload), placement.workload.pod["volumes"]
    mounts = {id(disk.mount) for disk in unpinned}
    others = [volume for volume in volumes.elements if id(volume) not in mounts]
    workload.pod = with_fields(workload.pod, {"volumes": value_at(others, volumes)})
    reached = place(workload, context)[0].zones or {}
    is_zonal = placement.cluster.regional is False and not placement.cluster.zones
    for disk in unpinned if len(reached) > 1 and not is_zonal else ():
        zone = disk.topology.zones[0]
        elsewhere = sorted(reached.keys() - {zone.value})
        yield Diagnostic(
            f"{disk.volume} is a disk in {zone.value} with no nodeAffinity, so {placement.workload} can be put in "
            f"{listing(elsewhere, 'or')}, where it cannot attach",
            f"give the volume a nodeAffinity for `topology.gke.io/zone` in [{zone.value}]",
            [zone.node.label("the scheduler does not read this"), *at(disk.trail, "its claim")],
            disk.claim,
        )


def _is_unpinned(disk: Disk) -> bool:
    if not (disk.volume and disk.mount and len(disk.topology.zones) == 1) or disk.regional:
        return False
    spec, written = disk.volume.root["spec"], disk.volume.root["metadata"]["labels"]
    has_label = written.is_placeholder or labels.ZONE in map(labels.canonical, written.fields)
    return spec["csi"]["driver"].value == _CSI_DRIVER and not spec["nodeAffinity"] and not has_label
