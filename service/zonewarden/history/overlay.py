"""Waivers laid over violations as they are read, so that an expiry needs no commit."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from functools import lru_cache

from sqlalchemy import Connection, FromClause, Text, cast, false, func, or_, select

from zonewarden.core.finding import Finding
from zonewarden.history.scope import Condition, among
from zonewarden.history.view import View
from zonewarden.policy.waivers import Waiver
from zonewarden.store.tables import tip_findings, tips, violations, waiver_sets

# One repository's waivers, expired or not.
ByRule = Mapping[str, tuple[Waiver, ...]]


def waivers_in(connection: Connection, view: View) -> dict[int, ByRule]:
    """By repository, for those that had any at the view's time."""
    current = select(tips.c.repo_id, cast(tips.c.waivers, Text))
    if view.period is None:
        queries = [current.where(view.covers(tips.c.repo_id))]
    else:
        sets = waiver_sets.c
        begun = sets.from_seq <= view.seq_of(sets.repo_id) if view.seqs else sets.from_time <= view.period[1]
        last = select(sets.repo_id, func.max(sets.from_seq).label("seq")).where(begun, view.covers(sets.repo_id))
        then = last.group_by(sets.repo_id).subquery()
        past = select(sets.repo_id, cast(sets.waivers, Text))
        queries = [
            past.join(then, (then.c.repo_id == sets.repo_id) & (then.c.seq == sets.from_seq)),
            current.where(among(tips.c.repo_id, view.provisional)),
        ]
    texts = {repo: text for query in queries for repo, text in connection.execute(query)}
    return {repo: waivers for repo, text in texts.items() if (waivers := read_waivers(text))}


@lru_cache(maxsize=1024)
def read_waivers(text: str) -> ByRule:
    """Cached, because most repositories have only the central policy's."""
    by_rule: dict[str, tuple[Waiver, ...]] = defaultdict(tuple)
    for waiver in map(Waiver.from_json, json.loads(text)):
        by_rule[waiver.rule] += (waiver,)
    return dict(by_rule)


def waiver_for(finding: Finding, waivers: ByRule | None, day: date) -> Waiver | None:
    """Of those that cover it on that day, the one that lasts longest."""
    covering = (w for w in (waivers or {}).get(finding.rule, ()) if w.is_active(day) and w.matches(finding))
    return max(covering, key=lambda waiver: waiver.expires, default=None)


def may_be_waived(table: FromClause, rules_by_repo: Mapping[int, Collection[str]]) -> Condition:
    """Narrows a table of findings to the rows whose rule one of their repository's waivers names."""
    repos_by_rule = defaultdict(list)
    for repo, rules in rules_by_repo.items():
        for rule in rules:
            repos_by_rule[rule].append(repo)
    # Adding 0 keeps a planner from walking the index of each repository in turn.
    pairs = ((table.c.rule == rule) & among(table.c.repo_id + 0, ids) for rule, ids in repos_by_rule.items())
    return table.c.rule.in_(repos_by_rule) & or_(false(), *pairs)


def candidates(connection: Connection, view: View, waivers: Mapping[int, ByRule]) -> Iterator[tuple[int, Finding]]:
    """The open findings, each with its repository, that a waiver may match."""
    if not waivers:
        return
    stored = select(violations.c.repo_id, view.as_then("finding")).where(may_be_waived(violations, waivers))
    at_tips = select(*tip_findings.c["repo_id", "finding"]).where(among(tip_findings.c.repo_id, view.provisional))
    for query in (*map(stored.where, view.open_ranges()), at_tips.where(may_be_waived(tip_findings, waivers))):
        for repo, finding in connection.execute(query):
            if finding:
                yield repo, Finding.from_json(finding)
