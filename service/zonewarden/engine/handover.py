"""A file is judged by the repository that deploys it. Its faults and their waivers follow it there, and back."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from zonewarden.config.clusters import bare_name
from zonewarden.config.policy import Policy
from zonewarden.config.waivers import Waiver
from zonewarden.core.finding import Finding
from zonewarden.core.foreign import split_path
from zonewarden.engine.exports import Export, Others, waivers_part
from zonewarden.engine.matching import match_findings


class RepoFinding(NamedTuple):
    repo: str
    finding: Finding


def handovers(
    closed: Mapping[str, Iterable[Finding]], opened: Mapping[str, Iterable[Finding]]
) -> Iterator[tuple[RepoFinding, RepoFinding]]:
    """Pairs what one change closes in a repository with what it opens in another, where that is the same fault.

    Both mappings are by repository. As in `match_findings`, a finding occurs again where it has split or merged.
    """
    old, new = _by_source(closed), _by_source(opened)
    for source in sorted(old.keys() & new.keys()):
        for before, after in match_findings(old[source], new[source], lambda _: True):
            if old[source][before].repo != new[source][after].repo:
                yield old[source][before], new[source][after]


def _by_source(findings: Mapping[str, Iterable[Finding]]) -> dict[str, dict[Finding, RepoFinding]]:
    """Groups findings by the repository that holds their object, each under the form that it would have there."""
    grouped: dict[str, dict[Finding, RepoFinding]] = defaultdict(dict)
    for repo, theirs in sorted(findings.items()):
        for finding in theirs:
            if resource := finding.resource:
                source, path = split_path(resource.path)
                lines = (place for place in finding.related if finding.is_inherited and place.repo == source)
                at_home = finding._replace(
                    primary=next(lines, finding.primary),
                    resource=resource._replace(path=path),
                    cluster=bare_name(finding.cluster) or None,
                    fingerprint=f"{repo}|{finding.fingerprint}",
                )
                grouped[source or repo][at_home] = RepoFinding(repo, finding)
    return grouped


def exported_waivers(repo: str, policy: Policy) -> Export:
    waivers = [waiver._replace(inherited_from=repo).to_json() for waiver in policy.own_waivers]
    return {waivers_part(repo): json.dumps(waivers)} if waivers else {}


def waivers_in_force(policy: Policy, others: Others | None) -> tuple[Waiver, ...]:
    """Returns a repository's own waivers, and those that it inherits with the files that it deploys."""
    if others is None:
        return policy.waivers
    texts = (others.exports.of(repo).get(waivers_part(repo)) for repo in others.exports.repos if repo != others.repo)
    inherited, own = (Waiver.from_json(data) for text in texts if text for data in json.loads(text)), {*policy.waivers}
    # The central policy may give one waiver to both repositories.
    return *policy.waivers, *(waiver for waiver in inherited if waiver._replace(inherited_from=None) not in own)
