"""Counts one repository's violations one by one: to store the outcome, or for a query while that is out of date."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, Text, case, cast, select

from zonewarden.config.waivers import Waiver, WaiverIndex
from zonewarden.core.finding import Finding, Reason
from zonewarden.history.queries.owners import Owners
from zonewarden.history.queries.repos import Condition
from zonewarden.history.queries.running_totals import EARLIEST, LATEST, CountedAs, RunningTotals
from zonewarden.history.queries.waiver_matches import read_waivers
from zonewarden.store.columns import OPEN, Row
from zonewarden.store.tables import repos, tip_findings, tips, violations, waiver_sets
from zonewarden.store.tables import violation_versions as versions

# Besides the day on which an open violation's waiver expires, `violations.waived_until` may hold one of these.
WAIVED_AT_CLOSING, MATCHED_IN_THE_PAST = date.max, date.min
# A change of rules or a force push is no team's work.
_MENDED = (Reason.FIXED, Reason.REMOVED)


class Labels(NamedTuple):
    owner_set: str | None
    waived_until: date | None


class CountedViolation(NamedTuple):
    """It leaves out the finding, since a long history's findings would not fit in memory."""

    counted_as: CountedAs
    opened_time: datetime
    closed_time: datetime | None
    stored_labels: Labels


class RepoCounter:
    def __init__(self, connection: Connection, repo_id: int) -> None:
        self._connection, self._repo_id, self._owners = connection, repo_id, Owners(connection)
        repo = select(repos.c.name, cast(tips.c.waivers, Text)).outerjoin(tips).where(repos.c.id == repo_id)
        self._name, waivers = connection.execute(repo).one()
        self._waivers, self._matches = read_waivers(waivers or "[]"), Counter[Waiver]()
        # The counts fill these with what they come across.
        self.violations: dict[int, CountedViolation] = {}
        self.waived_until: dict[int, date] = {}

    @property
    def sources(self) -> set[str]:
        """Names the other repositories whose CODEOWNERS the counts have read."""
        return self._owners.repos_read - {self._name}

    @property
    def waiver_matches(self) -> list[int]:
        """Says for each of the tip's waivers how many violations `count_present` found it to match."""
        return [self._matches[waiver] for waiver in self._waivers.waivers]

    def count_present(self, is_backfilling: bool) -> RunningTotals:
        """Counts what is open now, under the tip's waivers. During a backfill that is the tip's findings."""
        totals = RunningTotals()
        for row, finding, counted_as in self._at_tip() if is_backfilling else self._read(violations.c.lifetime == OPEN):
            matching = set(self._waivers.matching(finding))
            self._matches.update(matching)
            until = max((waiver.expires for waiver in matching), default=None)
            totals.add_period(counted_as, row.severity, EARLIEST, LATEST, until)
            if until and not is_backfilling:
                self.waived_until[row.id] = until
        return totals

    def count_history(self, first: datetime, last: datetime = LATEST) -> RunningTotals:
        """Counts what was open when, under the waivers of each time. The totals are right from `first` to `last`."""
        totals, sets = RunningTotals(), _WaiverSets(self._connection, self._repo_id)
        # Most versions' findings need not be read, since no waiver is for their rule.
        if_waivable = case((versions.c.rule.in_(sets.rules), versions.c.finding))
        periods = select(*versions.c["violation_id", "severity", "from_time", "to_time"], if_waivable.label("finding"))
        periods = periods.join(violations).where(*(t.c.repo_id == self._repo_id for t in (violations, versions)))
        periods = periods.where(versions.c.to_time.is_(None) | (versions.c.to_time >= first))
        # Each of the two has an index of its own.
        for not_ended in (violations.c.lifetime == OPEN, violations.c.closed_time >= first):
            which = not_ended & (violations.c.opened_time <= last)
            for row, finding, counted_as in self._read(which):
                if not row.first_id:
                    totals.add_opening(counted_as, row.opened_time)
                if row.closed_time and not row.is_handed_over:
                    totals.add_closing(counted_as, row.opened_time, row.closed_time, row.closed_reason in _MENDED)
                if row.closed_time and sets.before(row.closed_seq).covering(finding, row.closed_time.date()):
                    self.waived_until[row.id] = WAIVED_AT_CLOSING
            for version in self._connection.execute(periods.where(which)):
                self._add_version(totals, version, sets, first - timedelta.resolution)
        return totals

    def _add_version(self, totals: RunningTotals, version: Row, sets: "_WaiverSets", eve: datetime) -> None:
        counted_as = self.violations[version.violation_id].counted_as
        finding = Finding.from_json(version.finding) if version.finding else None
        for start, end, waivers in sets.during(max(version.from_time, eve), version.to_time or LATEST):
            waiver = waivers.covering(finding, date.min) if finding else None
            totals.add_period(counted_as, version.severity, start, end, waiver and waiver.expires)
            if waiver:
                self.waived_until.setdefault(version.violation_id, MATCHED_IN_THE_PAST)

    def _at_tip(self) -> Iterator[tuple[Row, Finding, CountedAs]]:
        stored = select(*tip_findings.c["rule", "cluster", "severity", "finding"]).filter_by(repo_id=self._repo_id)
        for row in self._connection.execute(stored):
            yield row, *self._parse(row)

    def _read(self, which: Condition) -> Iterator[tuple[Row, Finding, CountedAs]]:
        events = violations.c["opened_time", "closed_time", "closed_seq", "closed_reason", "first_id", "is_handed_over"]
        facts = violations.c["id", "rule", "cluster", "severity", "finding", "owner_set", "waived_until"]
        for row in self._connection.execute(select(*facts, *events).filter_by(repo_id=self._repo_id).where(which)):
            finding, counted_as = self._parse(row)
            labels = Labels(row.owner_set, row.waived_until)
            self.violations[row.id] = CountedViolation(counted_as, row.opened_time, row.closed_time, labels)
            yield row, finding, counted_as

    def _parse(self, row: Row) -> tuple[Finding, CountedAs]:
        finding = Finding.from_json(row.finding)
        owners = {name.lower() for name in self._owners.of_finding(self._name, finding)}
        return finding, CountedAs(row.rule, row.cluster, tuple(sorted(owners)))


class _WaiverSets:
    """The waivers that one repository has had."""

    def __init__(self, connection: Connection, repo_id: int) -> None:
        stored = select(*waiver_sets.c["from_seq", "from_time"], cast(waiver_sets.c.waivers, Text).label("text"))
        rows = connection.execute(stored.where(waiver_sets.c.repo_id == repo_id).order_by(waiver_sets.c.from_seq)).all()
        self._seqs = [0, *(row.from_seq for row in rows)]
        self._times = [EARLIEST, *(row.from_time for row in rows), LATEST]
        self._sets = [WaiverIndex(()), *(read_waivers(row.text) for row in rows)]
        self.rules = {waiver.rule for waivers in self._sets for waiver in waivers.waivers}

    def before(self, seq: int) -> WaiverIndex:
        return self._sets[bisect_left(self._seqs, seq) - 1]

    def during(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime, WaiverIndex]]:
        """A set that only touches the period is among them, since several commits may have one time."""
        times = self._times
        for at in range(max(bisect_left(times, start) - 1, 0), min(bisect_right(times, end), len(self._sets))):
            yield max(start, times[at]), min(end, times[at + 1]), self._sets[at]
