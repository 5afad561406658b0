"""Disks, and the Pods that mount them."""

from tests.rules.objects import (
    AI,
    AUTOPILOT,
    GPU,
    POOL_APIS,
    TPU,
    A,
    B,
    claim,
    compute_class,
    deployment,
    fixed_cluster,
    pool,
    priority,
    replicated,
    storage_class,
    volume,
)
from tests.rules.table import error, silent, warning

REGIONAL = {"replication-type": "regional-pd"}
HIGH_AVAILABILITY = "hyperdisk-balanced-high-availability"
CLAIM_TEMPLATE = {"metadata": {"name": "data"}, "spec": {"storageClassName": "disk"}}
EPHEMERAL = {"volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": CLAIM_TEMPLATE}}]}
FILESTORE = {"provisioner": "filestore.csi.storage.gke.io"}


def mounting(**placement):
    return deployment(kind="StatefulSet", spec={"volumeClaimTemplates": [CLAIM_TEMPLATE]}, **placement)


CASES = {
    "volume-zone-conflict": [
        error("claim template", storage_class(zones=[A]), mounting(zone=B)),
        error("claim", storage_class(zones=[A]), claim(), replicated(zone=B, claims=["data"])),
        error("ephemeral", storage_class(zones=[A]), deployment(zone=B, extra=EPHEMERAL)),
        error("volume", volume(A), claim(volume="disk-1"), deployment(zone=B, claims=["data"])),
        error("class's zones", storage_class(zones=[A]), compute_class(priority(zones=[B])), mounting(cls="fast")),
        error(
            "two volumes",
            *(volume(A), volume(B, "disk-2"), claim(volume="disk-1"), claim("logs", volume="disk-2")),
            deployment(claims=["data", "logs"]),
        ),
        silent("overlap", storage_class(zones=[A]), mounting(zones=[A, B])),
        silent("class not in view", mounting(zone=B)),
        silent("placeholder", storage_class(zones=["${ZONE}"]), mounting(zone=B)),
        silent(
            "claim of another namespace",
            storage_class(zones=[A]),
            claim() | {"metadata": {"name": "data", "namespace": "a"}},
            deployment(namespace="b", zone=B, claims=["data"]),
        ),
    ],
    "volume-type-unsupported": [
        error("selector", storage_class(), mounting(family="c4")),
        error("default type", storage_class(None), mounting(family="c3")),
        error("class", storage_class(), compute_class(priority("n4"), priority("c4")), mounting(cls="fast")),
        error("H200", storage_class(), mounting(gpu="nvidia-h200-141gb", limits={GPU: 8})),
        *(
            error(api, fixed_cluster(), storage_class(), pool(api, machine="n4-standard-8"), mounting(pool="pool"))
            for api in POOL_APIS
        ),
        warning("only some", storage_class(), compute_class(priority("n4"), priority("n2")), mounting(cls="fast")),
        warning("Hyperdisk", storage_class("hyperdisk-balanced"), mounting(family="n1")),
        warning("GKE's own class", claim(storage="standard-rwo"), deployment(family="c4", claims=["data"])),
        silent("attaches", storage_class(), mounting(family="c3")),
        silent("H100", storage_class(), mounting(gpu="nvidia-h100-80gb", limits={GPU: 8})),
        silent("any family", storage_class(), mounting()),
        silent("dynamic", storage_class("dynamic"), mounting(family="c4")),
        silent("disputed", storage_class("pd-standard"), mounting(family="m3")),
        silent("another driver", storage_class(None) | FILESTORE, mounting(family="c4")),
    ],
    "volume-binds-before-pod": [
        warning("by default", storage_class(binding=None), mounting(zone=A)),
        warning("wider topology", storage_class(zones=[A, B], binding="Immediate"), mounting(zone=A)),
        silent("waits", storage_class(), mounting(zone=A)),
        silent("Pod goes anywhere", AUTOPILOT, storage_class(binding=None), mounting()),
        silent("topology within", storage_class(zones=[A], binding=None), mounting(zones=[A, B])),
        silent(
            "named volume", storage_class(binding=None), claim(volume="disk-1"), deployment(zone=A, claims=["data"])
        ),
        silent("another driver", storage_class(None, binding=None) | FILESTORE, mounting(zone=A)),
    ],
    "regional-disk-invalid": [
        error("one zone", storage_class(zones=[A], **REGIONAL)),
        error("one zone, Hyperdisk", storage_class(HIGH_AVAILABILITY, zones=[A])),
        error("AI zone", storage_class(**REGIONAL), mounting(zone=AI, limits={TPU: 4})),
        silent("two zones", storage_class(zones=[A, B], **REGIONAL)),
        silent("zonal", storage_class(zones=[A])),
        silent("also a standard zone", storage_class(**REGIONAL), mounting(zones=[AI, B])),
        silent("placeholder", storage_class(zones=["${ZONES}"], **REGIONAL)),
    ],
}
