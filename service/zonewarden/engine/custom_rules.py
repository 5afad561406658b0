"""Runs a user's CEL rule on one entity."""

from collections.abc import Sequence

from zonewarden.core.placements import PlacementRecord
from zonewarden.model.entity import Entity, Topic
from zonewarden.policy.custom import CustomRule
from zonewarden.rules.rule import Report, Unknown, Verdicts


def custom_verdicts(rule: CustomRule, entity: Entity, placements: Sequence[PlacementRecord]) -> Verdicts:
    """One for each Pod template, or one for an object that has none."""
    if not rule.applies_to(entity.resource, entity.cluster_name):
        return
    if entity.home.manifest.partial:
        yield Unknown()
        return
    manifest = entity.root.plain()
    records: Sequence[PlacementRecord | None] = placements
    for record in records or [None]:
        template = record.template if record else ""
        if record and Topic.ZONES in entity.unknown:
            # The zones that are left are only an upper bound.
            record = record._replace(zones=None)
        holds = rule.holds(manifest, record.to_json() if record else None)
        # A rule that never looks at the placement says the same of every template.
        subject = template if "placement" in rule.require else ""
        if holds is None:
            yield Unknown(subject)
        elif not holds:
            who = f"{entity.resource} ({subject})" if subject else entity.resource
            yield Report(f"{who}: {rule.message}", rule.fix, [entity.label()], subject)
