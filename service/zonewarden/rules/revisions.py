"""Runs the rules that compare a field with its value in the revision before."""

from zonewarden.core.finding import Finding, fingerprint
from zonewarden.core.text import printable
from zonewarden.rules.dependency import DEPENDENCY_RULE
from zonewarden.rules.registry import all_rules
from zonewarden.rules.watched import IMMUTABLE_RULE, POOLS_RULE, Change, WatchedField

# These rules' findings say that something happened, and close at the next commit.
EVENT_RULES = frozenset({POOLS_RULE})
TWO_REVISION_RULES = frozenset({DEPENDENCY_RULE, IMMUTABLE_RULE, POOLS_RULE})


def judge_change(before: WatchedField, after: WatchedField) -> Finding | None:
    """Returns None where the change is harmless, or either value is unknown."""
    if before.value is None or after.value is None:
        return None
    _, check = all_rules()[after.rule].checks[0]
    diagnostic = next(iter(check(Change(before, after))), None)
    if diagnostic is None:
        return None
    first, *others = diagnostic.locations
    locations = [*filter(None, [after.declared_at]), first._replace(message=printable(first.message)), *others]
    return Finding(
        rule=after.rule,
        severity=after.severity,
        message=printable(diagnostic.message),
        fix=printable(diagnostic.fix),
        primary=locations[0],
        related=tuple(locations[1:]),
        resource=after.resource,
        cluster=after.cluster,
        unit=after.unit,
        subject=after.field,
        is_inherited=after.declared_at is not None,
        fingerprint=fingerprint(after.rule, after.object_key, after.field),
        declared_in=after.declared_in,
    )
