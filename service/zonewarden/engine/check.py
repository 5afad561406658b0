"""Runs the rules on one entity, in each cluster that it is held against."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from zonewarden.config.custom import CustomRule, CustomRuleError
from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Gap
from zonewarden.core.finding import EVERY, Location, Severity, object_key
from zonewarden.core.foreign import MOUNTS, split_mount, split_path, with_readable_paths
from zonewarden.core.text import listing
from zonewarden.engine.nearest import NearestPlacements, Placed, placed
from zonewarden.engine.results import (
    NOTHING,
    UNRENDERED,
    CheckResult,
    RawFinding,
    make_finding,
    one_line,
    reported_severity,
)
from zonewarden.model.companions import Service
from zonewarden.model.context import Context
from zonewarden.model.entity import Aspect, Entity
from zonewarden.model.node_spec import NodeConsumer
from zonewarden.model.template_refs import TemplateRef, referenced_workloads
from zonewarden.model.unread import Unread
from zonewarden.model.workload import Workload
from zonewarden.parse.hcl.traces import passed_through
from zonewarden.parse.manifest import VALUES_KIND, is_candidate
from zonewarden.parse.node import descendants
from zonewarden.placement.records import PlacementRecord, on_either, placement_gaps
from zonewarden.placement.services import group_of_service, group_of_workload
from zonewarden.placement.solver import place
from zonewarden.render.units import Unit
from zonewarden.rules.dependency import reference_fields
from zonewarden.rules.registry import all_rules, checks_for
from zonewarden.rules.rule import Check, Diagnostic, Rule
from zonewarden.rules.watched import WatchedField, watches_of

Found = list[tuple[Rule, Diagnostic]]
_NEED_NODES = ("ha-", "rollout-", "spread-unsatisfiable")


class _Verdict(NamedTuple):
    """What the rules say of a workload on one cluster. The fields are as in `_Check`."""

    found: Found
    undecided: list[tuple[str, str]]
    gaps: list[Gap]


def check_syntax(unit: Unit, cluster: str | None, policy: Policy) -> tuple[RawFinding, ...]:
    """Finds the faults in a file's text, which are there before any object is."""
    subjects = [(document, None) for document in unit.broken] + [(key, key.resource) for key in unit.duplicates]
    return tuple(
        RawFinding(make_finding(rule.id, severity, diagnostic, resource, cluster, unit))
        for subject, resource in subjects
        for rule, check in checks_for(subject)
        for diagnostic in check(subject)
        if (severity := reported_severity(policy, rule.id, rule.severity, unit))
    )


def check_entity(
    contexts: Sequence[Context], policy: Policy, nearest: NearestPlacements, is_guess: bool, is_compared: bool
) -> CheckResult:
    """A bound entity has one context. An unbound one has one for each of the nearest clusters.

    Unless it `is_compared` with another revision's, the result lacks watched fields and unknown inputs.
    """
    is_unread = isinstance(contexts[0].entity, Unread)
    return NOTHING if is_unread else _Check(contexts, policy).run(nearest, is_guess, is_compared)


def failure_gap(path: str, line: int, what: str, error: Exception) -> Gap:
    return Gap(path, max(line, 1), one_line(f"{what} failed with {type(error).__name__}; please report this as a bug"))


class _Check:
    def __init__(self, contexts: Sequence[Context], policy: Policy) -> None:
        self.contexts = contexts
        self.entity = contexts[0].entity
        self.policy = policy
        self.findings: list[RawFinding] = []
        # These are the rules and subjects whose silence proves nothing.
        self.undecided: list[tuple[str, str]] = []
        self.gaps: list[Gap] = []
        self.placements: dict[str, PlacementRecord] = {}
        self.watched: list[WatchedField] = []
        self._on_any_cluster: dict[Check, list[Diagnostic]] = {}

    def run(self, nearest: NearestPlacements, is_guess: bool, is_compared: bool) -> CheckResult:
        entity, index = self.entity, self.contexts[0].index
        try:
            found = self._check_everywhere(nearest)
            for rule, diagnostic in self._softened(found, is_guess) if is_guess or index.guessed_paths else found:
                self._report(rule.id, rule.severity, diagnostic)
            if is_compared and self.contexts[0].cluster.is_gke and not isinstance(entity, Service):
                self._watch(self.contexts)
        except Exception as error:
            self._note_failure(EVERY, f"placing {entity}", error)
        manifest, unit, _ = entity.deployed
        # Such an object is not as it would be deployed.
        is_unrendered = manifest.is_fragment and unit.incomplete and entity.resource.kind != VALUES_KIND
        if is_unrendered:
            self.undecided.append((EVERY, UNRENDERED))
        for custom in self.policy.custom_rules_for(entity.resource.path):
            self._apply_custom_rule(custom)
        unknown, placements = index.unknown_inputs(entity) if is_compared else set(), tuple(self.placements.values())
        if not (self.findings or self.undecided or self.gaps or self.watched or unknown):
            return CheckResult(placements=placements) if placements else NOTHING
        key = object_key(entity.cluster_name, entity.deployed.unit.name, entity.resource)
        # A finding that was reported while an input had no value does not rest on that input.
        despite = (
            tuple(sorted(unknown | index.absent_inputs())) if is_compared and (self.findings or self.watched) else ()
        )
        despite += (UNRENDERED,) if is_unrendered else ()
        return CheckResult(
            tuple(RawFinding(finding._replace(despite=despite), origin) for finding, origin in self.findings),
            tuple((key, rule, subject) for rule, subject in dict.fromkeys(self.undecided)),
            tuple(map(unit.with_own_path, dict.fromkeys(self.gaps))),
            placements,
            tuple(field._replace(despite=despite) for field in self.watched),
            ((key, frozenset(unknown)),) if unknown else (),
        )

    def _check_everywhere(self, nearest: NearestPlacements) -> Found:
        entity = self.entity
        if isinstance(entity, Workload) and len(self.contexts) > 1:
            fitting = nearest.where_it_can_run(entity, self.contexts)
            for found in fitting.values():
                self._record(found)
            return self._check_in_all(list(fitting), partial(self._check_if_outdated, nearest))
        if isinstance(entity, Workload):
            nearest.forget(entity)
            self._record(placed(entity, self.contexts[0]))
        return self._check_in_all(self.contexts, self._check_in)

    def _check_in_all(self, contexts: Sequence[Context], check_in: Callable[[Context], Found]) -> Found:
        """Keeps what fails on every cluster, by the same rule or at the same value, and in its mildest form."""
        faults = [[first] for first in check_in(contexts[0])]
        for context in contexts[1:]:
            # A reference's placement is recorded as it is checked.
            if faults or isinstance(self.entity, TemplateRef):
                found = check_in(context)
                faults = [[*alike, other] for alike in faults if (other := _counterpart(alike[0], found))]
        return [_mildest(alike, contexts) for alike in faults]

    def _check_if_outdated(self, nearest: NearestPlacements, context: Context) -> Found:
        def judge() -> _Verdict:
            part = _Check(self.contexts, self.policy)
            part._on_any_cluster = self._on_any_cluster
            return _Verdict(part._check_in(context), part.undecided, part.gaps)

        verdict = nearest.verdict(context, judge, has_lines=lambda verdict: bool(verdict.found))
        self.undecided += verdict.undecided
        self.gaps += verdict.gaps
        return verdict.found

    def _softened(self, found: Found, is_guess: bool) -> Iterator[tuple[Rule, Diagnostic]]:
        """What rests on a guess about another repository's cluster is at most a warning, and says so."""
        context, certain = self.contexts[0], None
        if is_guess and found:
            plain = _Check([context.without_facts()], self.policy)
            certain = {(rule, d.subject, d.severity) for rule, d in plain._check_in(plain.contexts[0])}
        for rule, diagnostic in found:
            paths = {place.path for place in diagnostic.locations}
            is_certain = certain is None or (rule, diagnostic.subject, diagnostic.severity) in certain
            if is_certain and not paths & context.index.guessed_paths and not (is_guess and _any_foreign(paths)):
                yield rule, diagnostic
                continue
            where = listing((each.cluster_id for each in self.contexts if each.cluster_id), "or")
            note = f"it goes to cluster {where}" if is_guess else "the other repository's object is in its cluster"
            severity = min(diagnostic.severity or rule.severity, Severity.WARNING, key=lambda level: level.rank)
            yield rule, diagnostic._replace(message=f"{diagnostic.message} (assuming that {note})", severity=severity)

    def _check_in(self, context: Context) -> Found:
        entity = self.entity
        if isinstance(entity, Workload):
            return self._most_specific(entity, self._check_workload(entity, context))
        if isinstance(entity, TemplateRef):
            return list(self._check_template_ref(entity, context))
        if isinstance(entity, Service):
            group = group_of_service(entity, context)
            for member in group.members if group else ():
                # The workload has the gap. Looking for it makes the Service's verdict unknown too.
                placement_gaps(member.placement.workload, context)
            return self._most_specific(entity, self._apply_rules([group], context))
        return self._most_specific(entity, self._apply_rules([entity, *_specs(entity)], context))

    def _check_workload(self, workload: Workload, context: Context) -> Found:
        context = context.of(workload)
        found = self._apply_rules([workload, *_specs(workload)], context)
        placements = place(workload, context)
        variants = [self._apply_rules([one, group_of_workload(one, context)], context) for one in placements]
        if not any(one.candidates for one in placements):
            # The rules about availability skip a workload that can run nowhere.
            self.undecided += [(id, EVERY) for id in all_rules() if id.startswith(_NEED_NODES)]
            for parked in (one for one in placements if one.is_parked):
                self.undecided += [(rule.id, EVERY) for rule, _ in checks_for(parked)]
        if len(variants) == 1:
            return found + variants[0]
        # Where its class may be one of several, only what holds for all of them is reported.
        self.undecided += [(rule.id, EVERY) for variant in variants for rule, _ in variant]
        shared = set.intersection(*({(rule, d.subject) for rule, d in variant} for variant in variants))
        return found + [(rule, diagnostic) for rule, diagnostic in variants[0] if (rule, diagnostic.subject) in shared]

    def _check_template_ref(self, reference: TemplateRef, context: Context) -> Iterator[tuple[Rule, Diagnostic]]:
        for workload, template in referenced_workloads(reference, context):
            # The faults of the template itself are reported on the object that holds it.
            theirs = _Check([context.of(template)], self.policy)._check_workload(template, context) if template else []
            known = {(rule, diagnostic.locations[0][:3]) for rule, diagnostic in theirs if diagnostic.locations}
            found = self._check_workload(workload, context)
            own = [(rule, d) for rule, d in found if not d.locations or (rule, d.locations[0][:3]) not in known]
            self._record(placed(workload, context))
            yield from self._most_specific(workload, own)

    def _apply_rules(self, subjects: Iterable[Any], context: Context) -> Found:
        found: Found = []
        entity, is_gke = context.entity, context.cluster.is_gke
        is_partial = entity.is_partial if isinstance(entity, Workload) else entity.is_fragment
        for subject in filter(None, subjects):
            is_shared = subject is self.entity and len(self.contexts) > 1
            for rule, check in checks_for(subject):
                if not (is_gke or rule.portable):
                    continue
                if is_partial and rule.needs_full_object:
                    self.undecided.append((rule.id, EVERY))
                    continue
                try:
                    for diagnostic in self._shared(check, context) if is_shared else check(subject, context):
                        found.append((rule, diagnostic))
                except Exception as error:
                    self._note_failure(rule.id, f"rule {rule.id} on {entity}", error)
        return found

    def _shared(self, check: Check, context: Context) -> list[Diagnostic]:
        """A check of the entity that looks nothing up says the same on every cluster, so it runs once."""
        if check in self._on_any_cluster:
            return self._on_any_cluster[check]
        found, reads = context.index.recorded(lambda: list(check(self.entity, context)))
        if not reads:
            self._on_any_cluster[check] = found
        return found

    def _most_specific(self, entity: Entity, found: Found) -> Found:
        """Drops each diagnostic that only repeats a warning or an error of a more specific rule."""
        if not found:
            return found
        kept, loud = [], {rule.id for rule, d in found if (d.severity or rule.severity) is not Severity.INFO}
        for rule, diagnostic in found:
            subject = _subject(entity, diagnostic.subject)
            if loud.intersection(diagnostic.yields_to):
                self.undecided.append((rule.id, subject))
            else:
                kept.append((rule, diagnostic._replace(subject=subject)))
        return kept

    def _report(self, rule: str, default: Severity, diagnostic: Diagnostic) -> None:
        entity, unit = self.entity, self.entity.deployed.unit
        locations = diagnostic.locations or [entity.label()]
        locations = [*locations, *passed_through(locations[0])]
        source = split_path(entity.resource.path)[0]
        # Only a fault that lies wholly in a repository's own files is for that repository to play down.
        may_lower = bool(source) and all(split_path(place.path)[0] == source for place in locations if place.line)
        if severity := reported_severity(self.policy, rule, diagnostic.severity or default, unit, source, may_lower):
            is_inherited = bool(source) and _is_inherited(locations, entity)
            if locations[0].path.startswith(MOUNTS):
                locations = [*_leading_lines([*locations, entity.label()], entity), *locations]
            diagnostic = diagnostic._replace(message=with_readable_paths(diagnostic.message), locations=locations)
            finding = make_finding(rule, severity, diagnostic, entity.resource, entity.cluster_name, unit)
            finding = finding._replace(is_inherited=True) if is_inherited else finding
            self.findings.append(RawFinding(finding, entity.root["kind"].line))

    def _record(self, found: Placed) -> None:
        self.gaps += found.gaps
        if record := found.record:
            other = self.placements.get(record.template)
            self.placements[record.template] = on_either(other, record) if other and other != record else record

    def _watch(self, contexts: Sequence[Context]) -> None:
        """Notes the values that the rules about two revisions compare."""
        entity, unit = self.entity, self.entity.deployed.unit
        fields = [*reference_fields(contexts, [raw.finding for raw in self.findings])]
        fields += () if isinstance(entity, Workload | TemplateRef) else watches_of(entity, contexts[0])
        source = split_path(entity.resource.path)[0]
        for rule, field, value, location, definition in fields:
            if severity := reported_severity(self.policy, rule, all_rules()[rule].severity, unit, source):
                # A patch that cannot be read may set any field.
                known = None if any(map(is_candidate, unit.lost)) else value
                names = (entity.resource, entity.cluster_name, unit.name, one_line(field))
                declared_at = unit.own_line if location.path.startswith(MOUNTS) else None
                watched = WatchedField(rule, severity, *names, known, location, definition)
                self.watched.append(watched._replace(declared_in=unit.declaring_files, declared_at=declared_at))

    def _apply_custom_rule(self, rule: CustomRule) -> None:
        entity = self.entity
        if not rule.applies_to(entity.resource, entity.cluster_name):
            return
        try:
            for subject, holds in _custom_verdicts(rule, entity, list(self.placements.values())):
                if holds is None:
                    self.undecided.append((rule.id, subject))
                elif not holds:
                    who = f"{entity.resource} ({subject})" if subject else entity.resource
                    self._report(rule.id, rule.severity, Diagnostic(f"{who}: {rule.message}", rule.fix, [], subject))
        except CustomRuleError as error:
            self.undecided.append((rule.id, EVERY))
            reason = one_line(f"rule {rule.id} has no answer for {entity}: {error}")
            self.gaps.append(Gap(*entity.label()[:2], reason))
        except Exception as error:
            self._note_failure(rule.id, f"rule {rule.id} on {entity}", error)

    def _note_failure(self, rule: str, what: str, error: Exception) -> None:
        self.undecided.append((rule, EVERY))
        self.gaps.append(failure_gap(self.entity.resource.path, self.entity.root.line, what, error))


def _mildest(alike: Found, contexts: Sequence[Context]) -> tuple[Rule, Diagnostic]:
    """`alike` has one fault as each of the clusters shows it."""
    rule, diagnostic = min(alike, key=lambda pair: (pair[1].severity or pair[0].severity).rank)
    if any(other.message != diagnostic.message for _, other in alike):
        clusters = listing(context.cluster_id or "any other" for context in contexts)
        diagnostic = diagnostic._replace(message=f"{diagnostic.message} (it fails on each of {clusters})")
    return rule, diagnostic


def _counterpart(wanted: tuple[Rule, Diagnostic], found: Found) -> tuple[Rule, Diagnostic] | None:
    rule, diagnostic = wanted
    same = [pair for pair in found if pair[0] is rule and pair[1].subject == diagnostic.subject]
    if not same and (diagnostic.severity or rule.severity) is Severity.ERROR:
        # One selector can miss in one cluster by its label and in another by its zone.
        same = [(r, d) for r, d in found if (d.severity or r.severity) is Severity.ERROR]
    in_place = (pair for pair in same if _primary(pair[1]) == _primary(diagnostic))
    return next(in_place, same[0] if same and same[0][0] is rule and same[0][1].subject == diagnostic.subject else None)


def _leading_lines(locations: Sequence[Location], entity: Entity) -> list[Location]:
    """A violation belongs to one repository, and its primary location is there.

    If no line of that repository takes part, it is the one that deploys the object, and the object's own comes next.
    """

    def first_in(mount: str) -> list[Location]:
        return [place for place in locations if place.line and split_mount(place.path)[0] == mount][:1]

    return first_in("") or [entity.deployed.unit.own_line, *first_in(split_mount(entity.resource.path)[0])]


def _is_inherited(locations: Sequence[Location], entity: Entity) -> bool:
    """Says that no value or patch of this repository takes part in a fault of another repository's object."""
    own = {node.path for node in descendants(entity.root) if node.line and not node.path.startswith(MOUNTS)}
    return locations[0].path.startswith(MOUNTS) and own.isdisjoint(place.path for place in locations)


def _any_foreign(paths: Iterable[str]) -> bool:
    return any(path.startswith(MOUNTS) for path in paths)


def _primary(diagnostic: Diagnostic) -> tuple[str, int, int] | None:
    return diagnostic.locations[0][:3] if diagnostic.locations else None


def _specs(entity: Entity) -> Iterator[Any]:
    """Lists its descriptions of nodes, but for that of a Pod that asks nothing."""
    return (spec for spec in entity.specs if spec.node) if isinstance(entity, NodeConsumer) else iter(())


def _subject(entity: Entity, subject: str) -> str:
    """Puts the Pod template's name before the subject, unless that is a field's path, which says it already."""
    if not entity.part or subject == EVERY or subject.startswith("spec."):
        return subject
    return f"{entity.part} {subject}".rstrip()


def _custom_verdicts(
    rule: CustomRule, entity: Entity, placements: Sequence[PlacementRecord | None]
) -> Iterator[tuple[str, bool | None]]:
    """Gives a subject and whether the rule holds, for each Pod template or else for the object. None is unknown."""
    if entity.is_fragment:
        yield EVERY, None
        return
    manifest = entity.root.plain()
    for record in placements or [None]:
        # A rule that never looks at the placement says the same of every template.
        subject = record.template if record and "placement" in rule.require else ""
        if record and Aspect.ZONES in entity.unknown:
            # The zones that are left are only an upper bound.
            record = record._replace(zones=None)
        yield subject, rule.holds(manifest, record.to_json() if record else None)
