"""A Pod's node selector and required affinity, as the alternatives that a node can meet."""

import math
from collections.abc import Collection
from itertools import product

from zonewarden.core.text import whole_number
from zonewarden.model import labels
from zonewarden.model.entity import ALL_ASPECTS, NO_ASPECTS, Aspect, Aspects, Located
from zonewarden.model.node_spec import (
    ANY_NAME,
    Hardware,
    NodeSpec,
    Provisioning,
    ReservationAffinity,
    ReservationName,
    SpecOrigin,
    reservation_name,
)
from zonewarden.model.requirements import (
    UNKNOWN_KEY,
    Condition,
    Requirement,
    by_key,
    expression_requirements,
    selector_requirements,
    unknown_requirement,
)
from zonewarden.parse.node import MISSING, Node

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_HARDWARE_LABELS = (
    labels.FAMILY, labels.INSTANCE_TYPE, labels.GPU, labels.ACCELERATOR_COUNT, labels.GPU_PARTITION,
    labels.GPU_SHARING, labels.GPU_CLIENTS, labels.TPU, labels.TPU_TOPOLOGY, labels.ARCH, labels.MIN_CPU_PLATFORM,
    labels.BOOT_DISK,
)  # fmt: skip
_ASPECT_OF_LABEL = {
    UNKNOWN_KEY: ALL_ASPECTS,
    **dict.fromkeys(_HARDWARE_LABELS, frozenset({Aspect.HARDWARE})),
    **dict.fromkeys((labels.ZONE, labels.REGION), frozenset({Aspect.ZONES})),
    labels.CLASS: frozenset({Aspect.CLASS, Aspect.HARDWARE}),
    **dict.fromkeys(
        (labels.RESERVATION_NAME, labels.RESERVATION_PROJECT, labels.RESERVATION_AFFINITY),
        frozenset({Aspect.RESERVATIONS}),
    ),
}
PROVISIONING_LABELS = {
    labels.SPOT: Provisioning.SPOT,
    labels.PREEMPTIBLE: Provisioning.PREEMPTIBLE,
    labels.FLEX_START: Provisioning.FLEX_START,
}
_NOT_HARDWARE_LABELS = {labels.ZONE, labels.REGION, labels.CLASS, labels.OS, labels.NODE_POOL}
_MOST_COMBINATIONS = 256


class Term:
    """The node selector together with one affinity term."""

    def __init__(self, title: str, shared: list[Requirement], own: list[Requirement], node: Node = MISSING) -> None:
        self.title = title
        self.node = node
        self.own = own
        self.requirements = shared + own
        self.conditions = by_key(self.requirements)
        hidden = [_ASPECT_OF_LABEL.get(r.key, {Aspect.LABELS}) for r in self.requirements if r.is_open]
        self.unknown = NO_ASPECTS.union(*hidden) if hidden else NO_ASPECTS
        self.specs = self._specs()

    @property
    def matches_nothing(self) -> bool:
        """An affinity term with no expression matches no node."""
        return bool(self.node) and not self.own

    def without(self, keys: Collection[str]) -> "Term":
        if not any(key in self.conditions for key in keys):
            return self
        return Term(self.title, [r for r in self.requirements if r.key not in keys], [])

    def with_selector(self, requirements: list[Requirement]) -> "Term":
        return Term(self.title, [*requirements, *self.requirements], []) if requirements else self

    def values(self, key: str) -> list[Located[str]]:
        condition = self.conditions.get(key)
        return list(condition.values.values()) if condition and condition.values else []

    def only(self, key: str) -> Located[str] | None:
        condition = self.conditions.get(key)
        return condition.only if condition else None

    def required(self, key: str) -> Condition | None:
        condition = self.conditions.get(key)
        return condition if condition and condition.is_required else None

    def _specs(self) -> list[NodeSpec]:
        if not self.conditions:
            return [NodeSpec(origin=SpecOrigin.POD, title=self.title, node=MISSING)]
        if self.conditions.keys() <= _NOT_HARDWARE_LABELS:
            node, zones = self.requirements[0].nodes[0], tuple(self.values(labels.ZONE))
            return [NodeSpec(origin=SpecOrigin.POD, title=self.title, node=node, zones=zones, unknown=self.unknown)]
        choices = {key: values for key in self.conditions if key in _HARDWARE_LABELS and (values := self.values(key))}
        unknown: Aspects = self.unknown
        if math.prod(map(len, choices.values())) > _MOST_COMBINATIONS:
            choices, unknown = {}, unknown | {Aspect.HARDWARE}
        combinations = [dict(zip(choices, chosen, strict=True)) for chosen in product(*choices.values())]
        compact = self.required(labels.PLACEMENT_GROUP) or self.required(labels.PLACEMENT_POLICY)
        return [
            NodeSpec(
                origin=SpecOrigin.POD,
                title=self.title,
                node=self.requirements[0].nodes[0],
                hardware=self._hardware(chosen),
                provisioning=self._provisioning(),
                zones=tuple(self.values(labels.ZONE)),
                affinity=self._affinity(),
                reservations=self._reservations(),
                compact=compact.nodes[0] if compact else MISSING,
                unknown=unknown,
                is_one_of_many=len(combinations) > 1,
            )
            for chosen in combinations
        ]

    def _hardware(self, chosen: dict[str, Located[str]]) -> Hardware:
        count, is_tpu = _number(chosen.get(labels.ACCELERATOR_COUNT)), labels.TPU in self.conditions
        sharing, ssd = self.required(labels.GPU_SHARING), self.only(labels.LOCAL_SSD)
        return Hardware(
            family=chosen.get(labels.FAMILY),
            machine_type=chosen.get(labels.INSTANCE_TYPE),
            gpu=chosen.get(labels.GPU),
            gpu_count=None if is_tpu else count,
            gpu_partition=chosen.get(labels.GPU_PARTITION),
            gpu_clients=_number(chosen.get(labels.GPU_CLIENTS)) or (Located(0, sharing.nodes[0]) if sharing else None),
            tpu=chosen.get(labels.TPU),
            tpu_topology=chosen.get(labels.TPU_TOPOLOGY),
            tpu_chips=count if is_tpu else None,
            arch=chosen.get(labels.ARCH),
            cpu_platform=self._cpu_platform(chosen.get(labels.MIN_CPU_PLATFORM)),
            local_ssds=Located(0, ssd.node) if ssd and ssd.value == "true" else None,
            boot_disk=chosen.get(labels.BOOT_DISK),
        )

    def _cpu_platform(self, requested: Located[str] | None) -> Located[str] | None:
        for key, condition in self.conditions.items():
            if key.startswith(labels.CPU_PLATFORM_PREFIX) and condition.is_required and condition.admits("true"):
                requested = Located(key.removeprefix(labels.CPU_PLATFORM_PREFIX), condition.nodes[0])
        return requested and Located(requested.value.replace("_", " "), requested.node)

    def _provisioning(self) -> Located[Provisioning] | None:
        for key, model in PROVISIONING_LABELS.items():
            condition = self.required(key)
            is_known = condition and not any(r.is_open for r in condition.requirements)
            if condition and is_known and condition.admits("true") and "false" not in (condition.values or ()):
                return Located(model, condition.nodes[0])
        named = self.values(labels.PROVISIONING)
        models = [Provisioning(name.value) for name in named if name.value in list(Provisioning)]
        if models and len(models) == len(named) and (len(models) == 1 or all(m.is_interruptible for m in models)):
            return Located(models[0], named[0].node)
        return None

    def _affinity(self) -> Located[ReservationAffinity] | None:
        if labels.RESERVATION_AFFINITY not in self.conditions:
            name = self.required(labels.RESERVATION_NAME)
            return Located(ReservationAffinity.SPECIFIC, name.nodes[0]) if name else None
        given = self.only(labels.RESERVATION_AFFINITY)
        return (
            Located(ReservationAffinity(given.value), given.node)
            if given and given.value in list(ReservationAffinity)
            else None
        )

    def _reservations(self) -> tuple[ReservationName, ...]:
        name, project = self.required(labels.RESERVATION_NAME), self.required(labels.RESERVATION_PROJECT)
        if name and name.values is None:
            return (ReservationName(ANY_NAME, None, name.nodes[0]),)
        owner = project.nodes[0] if project else MISSING
        return tuple(reservation_name(value.node, owner) for value in self.values(labels.RESERVATION_NAME))


def _number(text: Located[str] | None) -> Located[int] | None:
    number = whole_number(text.value) if text else None
    return Located(number, text.node) if text and number else None


def read_terms(title: str, selector: Node, required: Node) -> list[Term]:
    """`required` is the node affinity's required block."""
    shared, listed = selector_requirements(selector), required["nodeSelectorTerms"]
    if required and not listed.elements:
        return [Term(title, [*shared, unknown_requirement(required)], [])]
    return [Term(title, shared, _term_requirements(node), node) for node in listed.elements] or [
        Term(title, shared, [])
    ]


def _term_requirements(node: Node) -> list[Requirement]:
    if type(node.value) is not dict or node.fields.keys() - {"matchExpressions", "matchFields"}:
        return [unknown_requirement(node)]
    # The one field that can be matched, the node's name, is also its host name label.
    fields = [r._replace(key=labels.HOSTNAME) for r in expression_requirements(node["matchFields"])]
    return expression_requirements(node["matchExpressions"]) + fields
