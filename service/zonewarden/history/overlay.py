"""Waivers laid over violations as they are read, so that an expiry needs no commit."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import date
from functools import lru_cache
from itertools import chain

from sqlalchemy import Connection, FromClause, Text, bindparam, case, cast, false, func, or_, select

from zonewarden.core.finding import Finding
from zonewarden.history.scope import Condition, among
from zonewarden.history.view import View
from zonewarden.policy.waivers import Waiver
from zonewarden.store.tables import tip_findings, tips, violations, waiver_sets

# One repository's waivers, expired or not.
ByRule = Mapping[str, tuple[Waiver, ...]]

# No wildcard, and nothing that the `resource` column would hold in another form.
_ONE_OBJECT = re.compile(r"[A-Za-z0-9./-]{1,253}")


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


def may_be_waived(view: View, waivers: Mapping[int, ByRule]) -> Callable[[Condition], list[Condition]]:
    """Narrows a set of violations to what a waiver may match, in parts that do not overlap and each have an index."""
    if view.period:
        # An object may have had another name then.
        by_rule_alone = has_rule_of(violations, waivers)
        return lambda within: [within & by_rule_alone]
    names, broad = set(), defaultdict(set)
    for repo, by_rule in waivers.items():
        for waiver in chain.from_iterable(by_rule.values()):
            if waiver.resource and _ONE_OBJECT.fullmatch(waiver.resource):
                names.add(waiver.resource.lower())
            else:
                broad[repo].add(waiver.rule)
    by_pattern = has_rule_of(violations, broad)
    listed = violations.c.resource.in_(bindparam(None, sorted(names), Text, expanding=True, literal_execute=True))

    def narrow(within: Condition) -> list[Condition]:
        # Inside a CASE, the rest cannot draw a planner away from the index of names.
        by_name = listed & (case((within & ~by_pattern, 1), else_=0) == 1)
        return [part for part, needed in ((by_name, names), (within & by_pattern, broad)) if needed]

    return narrow


def has_rule_of(table: FromClause, rules_by_repo: Mapping[int, Collection[str]]) -> Condition:
    """Narrows a table of findings to the rows that have one of their repository's rules."""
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
    stored = select(violations.c.repo_id, view.as_then("finding"))
    parts = chain.from_iterable(map(may_be_waived(view, waivers), view.open_ranges()))
    at_tips = select(*tip_findings.c["repo_id", "finding"]).where(among(tip_findings.c.repo_id, view.provisional))
    for query in (*map(stored.where, parts), at_tips.where(has_rule_of(tip_findings, waivers))):
        for repo, finding in connection.execute(query):
            if finding and finding["rule"] in waivers.get(repo, ()):
                yield repo, Finding.from_json(finding)
