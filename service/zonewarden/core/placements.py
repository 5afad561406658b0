"""Where each Pod template can run, in the form that is printed and stored."""

from typing import NamedTuple, Self

from zonewarden.core.finding import Json, Resource, object_key
from zonewarden.core.zones import failure_domain


class ServiceRef(NamedTuple):
    """A Service, or an operator's object, whose replicas are spread over Pod templates."""

    unit: str
    resource: Resource


class PlacementRecord(NamedTuple):
    resource: Resource
    path: str
    line: int
    cluster: str | None
    unit: str
    # Tells an object's Pod templates apart; empty where it has one.
    template: str
    # None where nothing bounds them.
    zones: tuple[str, ...] | None
    compute_class: str | None
    machine_families: tuple[str, ...] | None
    replicas: int | None
    # False for Jobs, other batch kinds and DaemonSets.
    long_running: bool
    services: tuple[ServiceRef, ...] = ()

    @property
    def key(self) -> str:
        return f"{object_key(self.cluster, self.unit, self.resource)}|{self.template}"

    @property
    def failure_domains(self) -> int | None:
        return None if self.zones is None else len({failure_domain(zone) for zone in self.zones})

    def to_json(self) -> Json:
        return self._asdict() | {
            "resource": self.resource.to_json(),
            "zones": None if self.zones is None else list(self.zones),
            "failure_domains": self.failure_domains,
            "machine_families": None if self.machine_families is None else list(self.machine_families),
            "services": [{"unit": unit, "resource": resource.to_json()} for unit, resource in self.services],
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        fields = {name: data[name] for name in cls._fields}
        fields["resource"] = Resource(**data["resource"])
        fields["services"] = tuple(ServiceRef(s["unit"], Resource(**s["resource"])) for s in data["services"])
        for name in ("zones", "machine_families"):
            fields[name] = None if data[name] is None else tuple(data[name])
        return cls(**fields)
