"""Cluster API Provider GCP's objects."""

from collections.abc import Iterator

from zonewarden.catalog.versions import parse_version
from zonewarden.manifests.node import MISSING
from zonewarden.model.entity import Entity, Home, Stated, stated_count, stated_text
from zonewarden.model.gke_api import location_facts, pool_spec
from zonewarden.model.infrastructure import Api, ClusterObject, NodePool
from zonewarden.model.node_spec import Hardware

GROUP = "infrastructure.cluster.x-k8s.io"
_CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"


def machine_pool(home: Home) -> Iterator[Entity]:
    root, resource = home.manifest.root, home.manifest.resource
    is_template = resource.kind.endswith("Template")
    fields = root.at("spec", "template", "spec") if is_template else root["spec"]
    machine = fields["instanceType"] or fields["machineType"]
    hardware = Hardware(
        machine_type=stated_text(machine),
        local_ssds=stated_count(fields["localSsdCount"]),
        boot_disk=stated_text(fields["diskType"]),
    )
    labels, taints = fields["kubernetesLabels"], fields["kubernetesTaints"]
    spec = pool_spec(home, fields, fields, hardware, [machine, fields["localSsdCount"]], labels, taints)
    pool = NodePool(home, Api.CLUSTER_API, str(fields["nodePoolName"].value or resource.name), spec)
    pool.makes_nodes &= not is_template
    pool.cluster_reference = root["metadata"]["labels"][_CLUSTER_LABEL].text
    pool.reservation_affinity = fields["reservationAffinity"]
    pool.labels_node, pool.taints_node = labels, taints
    pool.set_size(fields["scaling"]["maxCount"], MISSING)
    yield pool


def control_plane(home: Home) -> Iterator[Entity]:
    root = home.manifest.root
    fields = root["spec"]
    facts = location_facts(fields)
    version = stated_text(fields["version"] or fields["controlPlaneVersion"])
    if version and parse_version(version.value):
        facts["version"] = Stated(version.value, version.node)
    names = (root["metadata"]["name"], root["metadata"]["labels"][_CLUSTER_LABEL], fields["clusterName"])
    yield ClusterObject(home, {name.text for name in names if name.text}, facts)
