"""Holds every figure that comes from stored totals or labels against a count of the listed violations."""

from collections import Counter
from datetime import timedelta
from statistics import median

from sqlalchemy import select

from zonewarden.history.queries.filters import NotFoundError, RepoFilter, ViolationFilter
from zonewarden.history.queries.health import list_repos
from zonewarden.history.queries.repos import check_scope
from zonewarden.history.queries.summary import CLOSING_WINDOW, summarise
from zonewarden.history.queries.trend import trend
from zonewarden.history.queries.view import backfills, view_of
from zonewarden.history.queries.violations import all_violations, count_violations
from zonewarden.history.queries.waiver_matches import waivers_in
from zonewarden.history.queries.waivers import list_waivers
from zonewarden.history.times import day_end
from zonewarden.store.tables import repos

LEVELS = ("error", "warning", "info", "waived")


def level(violation):
    return "waived" if violation.finding.waived else violation.finding.severity.value


def levels_of(counts):
    return +Counter({name: getattr(counts, name) for name in LEVELS})


class Listed:
    """A list with no filter reads neither totals nor labels, so it can stand for the truth."""

    def __init__(self, connection, owner=None):
        self.connection, self.scope = connection, RepoFilter(owner=owner)
        everything = list(all_violations(connection, ViolationFilter(state="all")))
        self._latest = {violation.id: violation for violation in everything if violation.id}
        self.all = list(filter(self._is_owned, everything))
        self._ids = dict(connection.execute(select(repos.c.name, repos.c.id)).all())

    @property
    def is_known(self):
        try:
            check_scope(self.connection, self.scope)
        except NotFoundError:
            assert self.all == []
            return False
        return True

    def latest(self, violation):
        """What was handed over is counted as it last was in each repository."""
        latest = self._latest.get(violation.id, violation)
        return latest if latest.repo == violation.repo else violation

    def _is_owned(self, violation):
        return self.scope.owner in (None, *map(str.lower, self.latest(violation).owners))

    def open_at(self, at):
        return list(filter(self._is_owned, all_violations(self.connection, ViolationFilter(at=at))))

    def check_summary(self, at):
        summary, listed = summarise(self.connection, self.scope, at), self.open_at(at)
        assert levels_of(summary.total) == Counter(map(level, listed))
        for rows, name_of in (
            (summary.by_repo, lambda v: v.repo),
            (summary.by_rule, lambda v: v.finding.rule),
            (summary.by_severity, lambda v: v.finding.severity.value),
            (summary.by_cluster, lambda v: self.latest(v).finding.cluster),
        ):
            counted = {(row.name, name): number for row in rows for name, number in levels_of(row.counts).items()}
            assert counted == Counter((name_of(v), level(v)) for v in listed)
        mended = [v for v in self.all if v.closed and v.closed.reason in ("fixed", "removed")]
        lately = [v for v in mended if summary.at - CLOSING_WINDOW < v.closed.time <= summary.at]
        days = [(v.closed.time - v.opened.time) / timedelta(days=1) for v in lately]
        assert summary.time_to_close.current[:2] == (len(days), round(median(days), 2) if days else None)

    def check_trend(self, first, last):
        filling = backfills(self.connection, RepoFilter())
        whole = [v for v in self.all if self._ids[v.repo] not in filling]
        for day in trend(self.connection, self.scope, first, last):
            listed = (v for v in self.open_at(day_end(day.date)) if v.id is None or self._ids[v.repo] not in filling)
            assert levels_of(day.counts) == Counter(map(level, listed)), day.date
            assert day.opened == sum(v.opened.time.date() == day.date for v in whole)
            assert day.closed == sum(v.closed.time.date() == day.date for v in whole if v.closed)

    def check_filters(self, at):
        """Without `at`, closed violations are listed too."""
        waivers = waivers_in(self.connection, view_of(self.connection, RepoFilter(), at))

        def origins(violation):
            index = waivers.get(self._ids[violation.repo])
            return {waiver.origin for waiver in index.matching(violation.finding)} if index else set()

        for state, listed in [("open", self.open_at(at)), *([] if at else [("all", self.all)])]:
            cases = [({"waived": flag}, [v for v in listed if v.finding.waived == flag]) for flag in (True, False)]
            for origin in sorted(set().union(*map(origins, listed)))[:1]:
                cases.append(({"waiver": origin}, [v for v in listed if origin in origins(v)]))
            for given, expected in [({}, listed), *cases]:
                wanted = ViolationFilter(*self.scope, state=state, at=at, **given)
                assert list(all_violations(self.connection, wanted)) == expected, wanted
                counted = count_violations(self.connection, wanted, 10)
                assert counted == min(len(expected), 10) or (given and counted is None), wanted

    def check_present(self):
        self.check_summary(None)
        listed = self.open_at(None)
        for repo in list_repos(self.connection, self.scope):
            assert levels_of(repo.open) == Counter(level(v) for v in listed if v.repo == repo.name)
        for item in list_waivers(self.connection, self.scope) if self.scope.owner is None else ():
            inherited = item.waiver._replace(inherited_from=item.repo)
            as_held = ((item.waiver if item.repo in (None, v.repo) else inherited, v) for v in listed)
            assert item.matches == sum(waiver.matches(v.finding) for waiver, v in as_held)
