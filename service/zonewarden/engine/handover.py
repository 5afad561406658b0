"""A file is judged by the repository that deploys it. Its faults, rules and waivers follow it there, and back."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from zonewarden.config.clusters import bare_name
from zonewarden.config.policy import OwnRules, Policy
from zonewarden.core.finding import Finding, Location, Reason
from zonewarden.core.foreign import MOUNTS, split_path
from zonewarden.core.records import from_json, to_json
from zonewarden.engine.diff import OpenViolation, Verification
from zonewarden.engine.exports import Export, Others, rules_part
from zonewarden.engine.matching import match_findings


class RepoFinding(NamedTuple):
    repo: str
    finding: Finding


# The key is the finding as the repository that holds its object would have it.
_AtHome = dict[Finding, RepoFinding]


def handovers(
    closed: Mapping[str, Iterable[Finding]],
    staying: Mapping[str, Iterable[OpenViolation]],
    opened: Mapping[str, Iterable[Finding]],
    sources: Collection[str],
) -> Iterator[tuple[RepoFinding, RepoFinding]]:
    """Pairs what one change opens in a repository with the same fault in another, which closes or stays open there.

    The mappings are by repository. The change has altered who deploys which files of the `sources`.
    """
    verified, unverified = defaultdict[str, list[Finding]](list), defaultdict[str, list[Finding]](list)
    for repo, violations in staying.items():
        for finding, verification in violations:
            (verified if verification is Verification.VERIFIED else unverified)[repo].append(finding)
    gone, out_of_sight, in_place = map(_by_source, (closed, unverified, verified))
    for repo, findings in sorted(opened.items()):
        for source, new in _by_source({repo: findings}).items():
            if source in sources:
                yield from _take_pairs(gone[source], new, repo)
                yield from _take_pairs(out_of_sight[source], new, repo)
                # What is still found where it was has not moved, so a namesake in another file is another fault.
                files = _by_file(in_place[source])
                for path, in_file in _by_file(new).items():
                    yield from _take_pairs(files[path], in_file, repo)


def may_be_handed_over(closed: Finding, reason: Reason) -> bool:
    """A rollback fixes what is deployed, and leaves the fault at the tip of the file's own repository."""
    return reason is not Reason.FIXED or _is_deployed(closed)


def _take_pairs(old: _AtHome, new: _AtHome, repo: str) -> Iterator[tuple[RepoFinding, RepoFinding]]:
    """Takes those that it pairs out of `new`, which are `repo`'s."""
    elsewhere = (finding for finding, whose in old.items() if whose.repo != repo)
    for before, after in match_findings(elsewhere, list(new), lambda _: True) if old and new else ():
        if after in new and _may_be_the_same(old[before].finding, new[after].finding):
            yield old[before], new.pop(after)


def _may_be_the_same(before: Finding, after: Finding) -> bool:
    """A deployment brings a fault of its own if it has other values, or is a second one in another namespace."""
    deployed = [finding for finding in (before, after) if _is_deployed(finding)]
    if len({finding.resource.namespace for finding in deployed if finding.resource}) > 1:
        return False
    if all(finding.is_inherited for finding in deployed):
        return True
    return _has_line(before, after) or _has_line(after, before)


def _is_deployed(finding: Finding) -> bool:
    return finding.resource is not None and finding.resource.path.startswith(MOUNTS)


def _has_line(finding: Finding, other: Finding) -> bool:
    """Says whether a finding has a line with the text of the one that is to be edited for the other."""
    return _line_to_edit(other).source.strip() in {
        place.source.strip() for place in (finding.primary, *finding.related)
    }


def _line_to_edit(finding: Finding) -> Location:
    source = split_path(finding.resource.path)[0] if finding.resource and finding.is_inherited else None
    return next((place for place in finding.related if source and place.repo == source), finding.primary)


def _by_source(findings: Mapping[str, Iterable[Finding]]) -> dict[str, _AtHome]:
    grouped: dict[str, _AtHome] = defaultdict(dict)
    for repo, theirs in sorted(findings.items()):
        for finding in theirs:
            if resource := finding.resource:
                source, path = split_path(resource.path)
                at_home = finding._replace(
                    primary=_line_to_edit(finding),
                    resource=resource._replace(path=path),
                    cluster=bare_name(finding.cluster) or None,
                    unit=f"{repo}/{finding.unit}",
                    fingerprint=f"{repo}/{finding.fingerprint}",
                )
                grouped[source or repo][at_home] = RepoFinding(repo, finding)
    return grouped


def _by_file(findings: _AtHome) -> dict[str | None, _AtHome]:
    grouped: dict[str | None, _AtHome] = defaultdict(dict)
    for finding, whose in findings.items():
        grouped[finding.resource.path if finding.resource else None][finding] = whose
    return grouped


def exported_rules(repo: str, policy: Policy) -> Export:
    return {rules_part(repo): json.dumps(to_json(policy.own))} if any(policy.own) else {}


def with_inherited_rules(policy: Policy, others: Others | None) -> Policy:
    repos = (repo for repo in others.exports.repos if repo != others.repo) if others else ()
    texts = {repo: others.exports.of(repo).get(rules_part(repo)) for repo in repos} if others else {}
    return policy.inheriting({repo: _read_rules(text) for repo, text in texts.items() if text})


@lru_cache(maxsize=1024)
def _read_rules(text: str) -> OwnRules:
    return from_json(OwnRules, json.loads(text))
