"""Config Connector's and Crossplane's objects, which both mirror the GKE and Compute Engine APIs."""

from collections.abc import Iterator

from zonewarden.core.zones import parse_zone, region_of
from zonewarden.manifests.node import MISSING, Node
from zonewarden.model.entity import (
    Entity,
    Home,
    Stated,
    is_text_list,
    stated,
    stated_count,
    stated_text,
    stated_texts,
    topics,
    with_value,
)
from zonewarden.model.infrastructure import POOL_AFFINITIES, Api, ClusterObject, NodePool, Reservation
from zonewarden.model.node_spec import (
    Hardware,
    NodeSpec,
    Origin,
    Provisioning,
    hidden_by,
    read_taints,
    reservation_name,
)

_SSD_BLOCKS = ("ephemeralStorageConfig", "ephemeralStorageLocalSsdConfig", "localNvmeSsdBlockConfig")
# Crossplane's v1beta1 wraps each of these in a list of one.
_BLOCKS = {
    "nodeConfig", "reservationAffinity", "autoscaling", "placementPolicy", "queuedProvisioning", "clusterAutoscaling",
    "shareSettings", "specificReservation", "instanceProperties", "gpuSharingConfig", *_SSD_BLOCKS,
}  # fmt: skip


def node_pool(home: Home) -> Iterator[Entity]:
    fields = _fields(home)
    pool = _pool(home, _cloud_name(home), fields)
    reference = fields["clusterRef"]["name"].text or fields["clusterRef"]["external"].text or fields["cluster"].text
    pool.cluster_reference = reference and reference.rpartition("/")[2]
    yield pool


def cluster(home: Home) -> Iterator[Entity]:
    fields, name = _fields(home), _cloud_name(home)
    facts = location_facts(fields)
    autoscaling = fields["clusterAutoscaling"]
    if not autoscaling.is_placeholder and not autoscaling["enabled"].is_placeholder:
        facts["node_auto_provisioning"] = Stated(autoscaling["enabled"].flag is True, autoscaling["enabled"])
    lists = {"zones": fields["nodeLocations"], "auto_provisioning_zones": autoscaling["autoProvisioningLocations"]}
    for fact, node in lists.items():
        if not is_text_list(node):
            facts.pop(fact, None)
        elif node.elements:
            # A zonal cluster's `nodeLocations` are in addition to its own zone.
            own = [fields["location"].text] if fact in facts else []
            facts[fact] = Stated(tuple(sorted({*filter(None, own), *(z.value for z in stated_texts(node))})), node)
    found = ClusterObject(home, {home.manifest.resource.name, name}, facts)
    found.zones = tuple(zone for node in lists.values() for zone in stated_texts(node))
    yield found
    if fields["nodeConfig"] or fields["initialNodeCount"]:
        yield _default_pool(home, name, fields)


def reservation(home: Home) -> Iterator[Entity]:
    fields = _fields(home)
    shape = fields["specificReservation"]["instanceProperties"]
    gpu, ssds = _first(shape["guestAccelerators"]), shape["localSsds"]
    gpu_type = stated_text(gpu["acceleratorType"])
    hardware = Hardware(
        machine_type=stated_text(shape["machineType"]),
        gpu=gpu_type and Stated(gpu_type.value.rpartition("/")[2], gpu_type.node),
        gpu_count=stated_count(gpu["acceleratorCount"]),
        cpu_platform=stated_text(shape["minCpuPlatform"]),
        local_ssds=Stated(len(ssds.elements), ssds) if ssds.elements else None,
    )
    zone = stated_text(fields["zone"])
    described = [shape["machineType"], shape["guestAccelerators"], shape["minCpuPlatform"]]
    spec = NodeSpec(
        origin=Origin.RESERVATION,
        title=str(home.manifest.resource),
        node=fields,
        hardware=hardware,
        zones=(zone,) if zone else (),
        unknown=hidden_by(zones=not zone, hardware=[*described, ssds if ssds.is_placeholder else MISSING]),
    )
    project = _annotation(home, "cnrm.cloud.google.com/project-id").text or fields["project"].text
    yield Reservation(home, _cloud_name(home), project, fields, spec)


def location_facts(fields: Node) -> dict[str, Stated[object]]:
    """What `location` and `enableAutopilot` say of a cluster."""
    facts: dict[str, Stated[object]] = {}
    location, autopilot = fields["location"], fields["enableAutopilot"]
    if location.text and (region := region_of(location.text)):
        facts["region"] = Stated(region, location)
        facts["regional"] = Stated(region == location.text, location)
        if parse_zone(location.text):
            facts["zones"] = Stated((location.text,), location)
    if not autopilot or autopilot.flag is not None:
        facts["mode"] = Stated("autopilot" if autopilot.flag else "standard", autopilot)
    return facts


def pool_spec(
    home: Home, pool: Node, config: Node, hardware: Hardware, described: list[Node], labels: Node, taints: Node
) -> NodeSpec:
    """The fields that all three APIs spell alike. `described` is those that `hardware` was read from."""
    affinity, zones, policy = config["reservationAffinity"], pool["nodeLocations"], pool["placementPolicy"]
    consumption, values = affinity["consumeReservationType"], affinity["values"]
    kind = POOL_AFFINITIES.get(consumption.word or "")
    names = values.elements or [node for node in (values, affinity) if type(node.value) is str]
    is_hidden = (consumption and not consumption.word) or any(name.is_placeholder for name in names)
    unknown = hidden_by(zones=not is_text_list(zones), hardware=described, reservations=is_hidden)
    taints_are_known = len(read_taints(taints)) == len(taints.elements) and not taints.is_placeholder
    return NodeSpec(
        origin=Origin.POOL,
        title=str(home.manifest.resource),
        node=pool,
        hardware=hardware,
        provisioning=_provisioning(config),
        zones=stated_texts(zones),
        affinity=stated(kind, consumption),
        reservations=tuple(map(reservation_name, names)),
        compact=policy["type"] if policy["type"].word == "COMPACT" else MISSING,
        labels=dict(labels.fields),
        taints=read_taints(taints),
        unknown=unknown | topics(labels=labels.holds_placeholder() or not taints_are_known),
    )


def _pool(home: Home, name: str, fields: Node) -> NodePool:
    config = fields["nodeConfig"]
    gpu = _first(config["guestAccelerator"])
    ssds = [config["localSsdCount"], *(config[block]["localSsdCount"] for block in _SSD_BLOCKS)]
    sharing, topology = gpu["gpuSharingConfig"], fields["placementPolicy"]["tpuTopology"]
    hardware = Hardware(
        machine_type=stated_text(config["machineType"]),
        gpu=stated_text(gpu["type"]) if gpu["count"].integer != 0 else None,
        gpu_count=stated_count(gpu["count"]),
        gpu_partition=stated_text(gpu["gpuPartitionSize"]),
        gpu_clients=stated_count(sharing["maxSharedClientsPerGpu"]) or (Stated(0, sharing) if sharing else None),
        tpu_topology=stated_text(topology),
        cpu_platform=stated_text(config["minCpuPlatform"]),
        local_ssds=next(filter(None, map(stated_count, ssds)), None),
        boot_disk=stated_text(config["diskType"]),
    )
    whole_blocks = [node for node in (config, config["guestAccelerator"]) if node.is_placeholder]
    described = [config["machineType"], gpu["type"], gpu["count"], topology, *ssds, *whole_blocks]
    spec = pool_spec(home, fields, config, hardware, described, config["labels"], config["taint"])
    pool = NodePool(home, _api(home), name, spec)
    pool.location = stated_text(fields["location"])
    pool.reservation_affinity = config["reservationAffinity"]
    pool.queued_provisioning = fields["queuedProvisioning"]["enabled"]
    pool.labels_node, pool.taints_node = config["labels"], config["taint"]
    scaling = fields["autoscaling"]
    fixed = MISSING if scaling else fields["nodeCount"] or fields["initialNodeCount"]
    pool.set_size(scaling["totalMaxNodeCount"], scaling["maxNodeCount"] or fixed)
    return pool


def _default_pool(home: Home, cluster_name: str, fields: Node) -> NodePool:
    pool = _pool(home, "default-pool", fields)
    removal = _annotation(home, "cnrm.cloud.google.com/remove-default-node-pool").text == "true"
    pool.makes_nodes &= not (removal or fields["removeDefaultNodePool"].flag or fields["enableAutopilot"].flag)
    pool.cluster_reference = cluster_name
    # Its zones are the cluster's, and are judged there.
    pool.spec.zones = ()
    return pool


def _provisioning(config: Node) -> Stated[Provisioning] | None:
    flags = {
        Provisioning.SPOT: config["spot"],
        Provisioning.PREEMPTIBLE: config["preemptible"],
        Provisioning.FLEX_START: config["flexStart"],
    }
    chosen = next((Stated(model, node) for model, node in flags.items() if node.flag), None)
    is_hidden = any(node and node.flag is None for node in flags.values())
    return chosen or (None if is_hidden else Stated(Provisioning.STANDARD, MISSING))


def _api(home: Home) -> Api:
    return Api.CONFIG_CONNECTOR if ".cnrm." in home.manifest.resource.group else Api.CROSSPLANE


def _annotation(home: Home, key: str) -> Node:
    return home.manifest.root["metadata"]["annotations"][key]


def _cloud_name(home: Home) -> str:
    given = home.manifest.root["spec"]["resourceID"] or _annotation(home, "crossplane.io/external-name")
    return given.value if type(given.value) is str else home.manifest.resource.name


def _fields(home: Home) -> Node:
    spec = home.manifest.root["spec"]
    if _api(home) is Api.CONFIG_CONNECTOR:
        return spec
    return _merged(_unwrapped(spec["initProvider"]), _unwrapped(spec["forProvider"]))


def _first(node: Node) -> Node:
    return node.elements[0] if node.elements else node


def _unwrapped(node: Node) -> Node:
    if node.elements:
        return with_value(node, [_unwrapped(item) for item in node.elements])
    if not node.fields:
        return node
    return with_value(node, {k: _unwrapped(_first(v) if k in _BLOCKS else v) for k, v in node.fields.items()})


def _merged(under: Node, over: Node) -> Node:
    if not (under.fields and over.fields):
        return over or under
    return with_value(over, {key: _merged(under[key], over[key]) for key in {**under.fields, **over.fields}})
