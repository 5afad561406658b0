"""Every built-in rule."""

from functools import cache

from zonewarden.rules import (
    autopilot,
    class_definitions,
    class_pools,
    class_use,
    hardware,
    hardware_names,
    reservation_matching,
    reservation_use,
    resilience,
    revisions,
    scheduling,
    sizing,
    spreading,
    syntax,
    tpus,
    versions,
    volumes,
    zones,
)
from zonewarden.rules.rule import Check, Rule

_TOPICS = (
    autopilot, class_definitions, class_pools, class_use, hardware, hardware_names, reservation_matching,
    reservation_use, resilience, revisions, scheduling, sizing, spreading, syntax, tpus, versions, volumes, zones,
)  # fmt: skip


@cache
def all_rules() -> dict[str, Rule]:
    found = {value.id: value for module in _TOPICS for value in vars(module).values() if isinstance(value, Rule)}
    return dict(sorted(found.items()))


_CHECKS: dict[type, list[tuple[Rule, Check]]] = {}


def checks_for(subject: object) -> list[tuple[Rule, Check]]:
    kind = type(subject)
    if kind not in _CHECKS:
        _CHECKS[kind] = [(r, check) for r in all_rules().values() for on, check in r.checks if issubclass(kind, on)]
    return _CHECKS[kind]
