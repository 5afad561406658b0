"""One cluster type, merged from the configuration, from cluster objects and from the names that tools use."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from zonewarden.catalog.versions import Version, parse_version
from zonewarden.catalog.zones import region_of
from zonewarden.config.clusters import ClusterConfig
from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Location
from zonewarden.core.foreign import MOUNTS, with_readable_paths
from zonewarden.core.text import printable
from zonewarden.model.infrastructure import Api, ClusterObject, NodePool, Reservation
from zonewarden.parse.placeholders import is_marked_placeholder, is_placeholder
from zonewarden.render.units import Unit

_CONTEXT = re.compile(r"gke_([^_]+)_([^_]+)_(.+)")
_RESOURCE_PATH = re.compile(r"(?:^|/)projects/([^/]+)/(?:locations|zones)/([^/]+)/clusters/([^/]+)/?$")
# A membership's project and location are the fleet's, which need not be the cluster's.
_MEMBERSHIP = re.compile(r"^connectgateway_[^_]+_[^_]+_(.+)$|/(?:gkeM|m)emberships/([^/]+)/?$")
_LONGEST_REFERENCE = 300
# These are the fields of `ClusterConfig` that describe the cluster itself.
FACTS = (
    "provider", "region", "regional", "mode", "version", "zones", "node_auto_provisioning", "auto_provisioning_zones",
    "complete",
)  # fmt: skip


class Fact(NamedTuple):
    # This is a field of `ClusterConfig`.
    name: str
    value: object
    place: Location | None = None
    # Another repository's configuration states it, which wins over what was read.
    is_configured: bool = False


class Description(NamedTuple):
    """What one source says of a cluster. It holds no entity, so another repository can supply it too."""

    name: str
    project: str | None = None
    location: str | None = None
    # The rest is empty where a deployment tool only names the cluster.
    api: Api | None = None
    unit: str = ""
    unit_path: str = ""
    place: Location | None = None
    facts: tuple[Fact, ...] = ()
    # A pool may use these names too.
    other_names: tuple[str, ...] = ()
    creates_cluster: bool = False
    has_all_pools: bool = False
    # None is the repository that is being evaluated.
    repo: str | None = None

    @property
    def says_something(self) -> bool:
        """It does more than name the cluster."""
        return bool(self.place or self.facts)

    @property
    def region(self) -> str | None:
        stated = (str(fact.value) for fact in self.facts if fact.name == "region")
        return next(stated, None) or region_of(self.location or "")

    @property
    def key(self) -> tuple[str, str]:
        """A name that Terraform cannot work out means something only within its own deployment."""
        is_local = self.api is Api.TERRAFORM and is_placeholder(self.name)
        return self.name.lower(), deployment_of(self.unit) if is_local else ""


def deployment_of(unit: str) -> str:
    """The units of one Terraform deployment differ only after the `#`."""
    return unit.partition("#")[0]


def described_by(entity: ClusterObject | NodePool) -> Description:
    """A pool describes the cluster that it names. Its name is empty where it names none."""
    unit, location = entity.deployed.unit, entity.location
    project = entity.project if entity.project and not is_placeholder(entity.project) else None
    found = Description("", project, location and location.value, entity.api, unit.name, unit.path, entity.label())
    if isinstance(entity, NodePool):
        return found._replace(name=entity.cluster_reference or "")
    facts = (Fact(name, value, node.label() if node.line else None) for name, (value, node) in entity.facts.items())
    return found._replace(
        name=entity.name,
        facts=tuple(facts),
        other_names=tuple(sorted(entity.names - {entity.name})),
        creates_cluster=entity.creates_cluster,
        has_all_pools=entity.has_all_pools,
    )


def read_reference(text: str, unit: Unit) -> Description:
    """Reads a name, a kubectl context, a resource path or a Connect gateway URL. Any other text is a name."""
    text = text.strip()[:_LONGEST_REFERENCE]
    found = Description(text)
    if qualified := _CONTEXT.fullmatch(text) or _RESOURCE_PATH.search(text):
        # A project's number cannot be compared with its id.
        project, location = (
            None if part == "-" or part.isdigit() or is_placeholder(part) else part for part in qualified.group(1, 2)
        )
        found = Description(qualified[3], project, location)
    elif membership := _MEMBERSHIP.search(text):
        found = Description(membership[1] or membership[2])
    if is_marked_placeholder(found.name) and unit.name.startswith("terraform:"):
        return found._replace(api=Api.TERRAFORM, unit=deployment_of(unit.name))
    return found


class Cluster:
    """None is an unknown fact. The cluster with no name stands for an unknown one."""

    def __init__(
        self,
        config: ClusterConfig,
        descriptions: Sequence[Description] = (),
        id: str = "",
        may_lack_pools: bool = False,
    ) -> None:
        # The configuration wins over what was read, and a fact on which the descriptions differ is unknown.
        read = {name: fact for name, fact in _agreed_facts(descriptions).items() if not states(config, name)}
        values: dict[str, Any] = {name: fact.value for name, fact in read.items()}
        facts = config._replace(**values)
        self.config = config
        self.descriptions = tuple(descriptions)
        self.name = config.name
        # Findings and placements use this. It is the name, unless that is unknown or another cluster has it too.
        self.id = id or config.name
        self.project = config.project or next((d.project for d in descriptions if d.project), None)
        self.is_gke = facts.provider == "gke"
        self.zones = facts.zones
        self.auto_provisioning_zones = facts.auto_provisioning_zones or facts.zones
        location = next((d.location for d in descriptions if d.location), None)
        named = {region_of(zone) for zone in self.auto_provisioning_zones or ()}
        self.region = facts.region or region_of(location or "") or (named.pop() if len(named) == 1 else None)
        own_zone = facts.zones[0] if facts.zones and len(facts.zones) == 1 else None
        self.location = location or (own_zone if facts.regional is False else self.region)
        self.regional = facts.regional
        self.mode = facts.mode if self.is_gke else None
        self.version_text = facts.version
        self.version: Version | None = parse_version(facts.version or "")
        self.node_auto_provisioning = facts.node_auto_provisioning
        # Only the configuration can say that every class, pool and reservation is in view.
        self.complete = bool(facts.complete)
        # Terraform can say it of the pools.
        resolved = not may_lack_pools and any(description.has_all_pools for description in descriptions)
        self.has_all_pools = self.complete or (resolved and facts.complete is None)
        self.is_made_by_terraform = any(description.creates_cluster for description in descriptions)
        # Placing a workload can tell two clusters apart only by these, and by the objects in them.
        naming = ("config", "descriptions", "name", "id")
        self.facts = (bool(self.name), *(value for name, value in vars(self).items() if name not in naming))
        self.origins = {name: fact.place for name, fact in read.items() if fact.place}

    def __str__(self) -> str:
        if is_marked_placeholder(self.name) and self.defined_at:
            return f"the cluster of {with_readable_paths(self.defined_at.path)}"
        return f"cluster {self.id}" if self.name else "its cluster"

    @property
    def defined_at(self) -> Location | None:
        return next((description.place for description in self.descriptions if description.place), None)

    @property
    def is_autopilot(self) -> bool:
        return self.mode == "autopilot"

    @property
    def is_standard(self) -> bool:
        return self.mode == "standard"

    @property
    def has_only_its_pools(self) -> bool:
        return self.has_all_pools and self.is_standard and self.node_auto_provisioning is False

    def is_served_by(self, reservation: Reservation) -> bool:
        """A reservation serves the clusters of its project. Where either is unknown, it serves its repository's."""
        project = None if is_placeholder(reservation.project or "") else reservation.project
        if project and self.project:
            return project == self.project
        # An export lists such a reservation under each cluster that it serves.
        return not reservation.is_imported or reservation.cluster_name == (self.id or None)

    def summary(self) -> Description:
        """Returns all that this repository says of the cluster, for the others."""
        facts = _agreed_facts(self.descriptions)
        for name in FACTS:
            if states(self.config, name):
                facts[name] = Fact(name, getattr(self.config, name), is_configured=True)
        return Description(
            self.name,
            self.project,
            next((found.location for found in self.descriptions if found.location), None),
            next((found.api for found in self.descriptions if found.api), None),
            place=self.defined_at,
            facts=tuple(facts.values()),
            other_names=tuple(sorted({name for found in self.descriptions for name in found.other_names})),
            creates_cluster=any(found.creates_cluster for found in self.descriptions),
            has_all_pools=self.has_all_pools and any(found.has_all_pools for found in self.descriptions),
        )

    def evidence(self, fact: str, message: str) -> tuple[Location, ...]:
        """Gives the line of a cluster object that states a fact, and nothing where the configuration states it."""
        place = self.origins.get(fact)
        return (place._replace(message=message),) if place else ()


def _agreed_facts(descriptions: Iterable[Description]) -> dict[str, Fact]:
    stated: dict[str, list[Fact]] = defaultdict(list)
    for description in descriptions:
        for fact in description.facts:
            stated[fact.name].append(fact)
    winners = ([fact for fact in facts if fact.is_configured] or facts for facts in stated.values())
    return {facts[0].name: facts[0] for facts in winners if all(fact.value == facts[0].value for fact in facts)}


def states(config: ClusterConfig, fact: str) -> bool:
    return bool(getattr(config, fact) != ClusterConfig._field_defaults[fact])


def _may_equal(ours: str | None, theirs: str | None) -> bool:
    return not (ours and theirs) or ours == theirs


UNKNOWN_CLUSTER = Cluster(ClusterConfig(""))


class Match:
    """The descriptions that mean one cluster, while they are being gathered."""

    def __init__(self, descriptions: Iterable[Description] = (), config: ClusterConfig | None = None) -> None:
        self.descriptions = list(descriptions)
        self.config = config
        self.may_lack_pools = False
        # This repository names it without describing it.
        self.is_named_here = False

    @property
    def is_known_here(self) -> bool:
        return self.is_named_here or bool(self.config) or any(not found.repo for found in self.descriptions)

    @property
    def name(self) -> str:
        return self.config.name if self.config else self.descriptions[0].name

    def admits(self, other: Description) -> bool:
        """Descriptions whose project or location differ mean different clusters."""
        return (not self.config or fits(self.config, other)) and all(
            _may_equal(ours.project, other.project)
            and _may_equal(ours.location, other.location)
            and _may_equal(ours.region, other.region)
            for ours in self.descriptions
        )

    def conflicts(self) -> Iterator[Gap]:
        """Copies of a manifest in several overlays may differ, but two APIs or two repositories must agree."""
        first: dict[str, tuple[Description, Fact]] = {}
        agreed = _agreed_facts(self.descriptions)
        for found in self.descriptions:
            for fact in found.facts:
                source, other = first.setdefault(fact.name, (found, fact))
                is_settled = fact.name in agreed or (self.config and states(self.config, fact.name))
                if (
                    (source.api, source.repo) != (found.api, found.repo)
                    and other.value != fact.value
                    and not is_settled
                ):
                    ours, theirs = fact.place or found.place, other.place or source.place
                    yield from _conflict(ours, theirs, f"cluster {self.name} has another `{fact.name}`")


def fits(config: ClusterConfig, description: Description) -> bool:
    region = description.region if config.provider == "gke" else None
    return _may_equal(config.project, description.project) and _may_equal(config.region, region)


def duplicate_gaps(descriptions: Iterable[Description]) -> Iterator[Gap]:
    """Two resources cannot both create a cluster of one name, project and location."""
    first: dict[tuple[str, str, str], Description] = {}
    for found in descriptions:
        if found.creates_cluster and found.project and found.location and not is_placeholder(found.name):
            other = first.setdefault((found.name, found.project, found.location), found)
            # Two sets of variables for one root are alternatives.
            if other is not found and (other.unit == found.unit or other.unit_path != found.unit_path):
                what = f"cluster {found.name} in {found.project} and {found.location} is also created"
                yield from _conflict(found.place, other.place, what)


def _conflict(one: Location | None, other: Location | None, what: str) -> Iterator[Gap]:
    """The gap is on the line that is in this repository. Between two other repositories, it is theirs to report."""
    if one and other:
        ours, theirs = sorted((one, other), key=lambda place: place.path.startswith(MOUNTS))
        if not ours.path.startswith(MOUNTS):
            reason = f"{what} at {with_readable_paths(theirs.path)}:{theirs.line}, so which of the two holds is unknown"
            yield Gap(ours.path, max(ours.line, 1), printable(reason))


def named_clusters(matches: Sequence[Match]) -> list[Cluster]:
    """Makes a cluster of each match. Namesakes get ids that tell them apart, such as `prod (acme-eu)`."""
    clusters, namesakes = [], defaultdict(list)
    for match in matches:
        cluster = Cluster(
            match.config or ClusterConfig(match.name), match.descriptions, may_lack_pools=match.may_lack_pools
        )
        clusters.append(cluster)
        namesakes[cluster.name].append(cluster)
    for name, alike in namesakes.items():
        qualifiers: list[str | None] = [None]
        if len(alike) > 1 or is_marked_placeholder(name):
            units = [next((d.repo or d.unit for d in cluster.descriptions if d.unit), None) for cluster in alike]
            choices = ([c.project for c in alike], [c.location for c in alike]) if len(alike) > 1 else ()
            qualifiers = next((c for c in choices if all(c) and len(set(c)) == len(c)), units)
        seen: Counter[str | None] = Counter()
        for cluster, qualifier in zip(alike, qualifiers, strict=True):
            seen[qualifier] += 1
            label = " ".join(filter(None, (qualifier, f"#{seen[qualifier]}" if seen[qualifier] > 1 else None)))
            # Object keys are joined with `|`.
            cluster.id = printable(f"{name} ({label})" if label else name).replace("|", "/")
    return clusters
