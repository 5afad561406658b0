"""Adds up the periods in which one repository's violations were open, into rows of `totals`."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from zonewarden.core.finding import Severity
from zonewarden.history.times import day_start

WAIVED = "waived"
# Every open violation is counted under exactly one of these.
LEVELS = (*(severity.value for severity in Severity), WAIVED)
# This stands for the owner in the totals of a whole repository.
EVERYBODY = ""
EARLIEST, LATEST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)

# A rule's or a cluster's name, a severity, whether they are waived, and how many they are.
Subtotal = tuple[str | None, str, bool, int]


class CountedAs(NamedTuple):
    """A violation counts under its latest cluster and owners at all times, as the lists' filters have it."""

    rule: str
    cluster: str | None
    # They are sorted, and in lower case.
    owners: tuple[str, ...]


class Total(NamedTuple):
    """One owner's changes at one time, and what is open from then on. `store.tables.totals` explains the fields."""

    owner: str
    time: datetime
    error: int
    warning: int
    info: int
    waived: int
    opened: int
    closed: int
    seconds_to_close: list[int] | None
    by_rule: list[Subtotal]
    by_cluster: list[Subtotal]


class _Changes:
    """What happened to one owner's violations at one time."""

    __slots__ = ("closed", "open", "opened", "seconds_to_close")

    def __init__(self) -> None:
        # The key is a rule, a cluster, a severity, and whether they are waived.
        self.open = defaultdict[tuple[str, str | None, str, bool], int](int)
        self.opened = self.closed = 0
        self.seconds_to_close: list[int] = []


class RunningTotals:
    """It takes changes in any order, and gives totals in the order of time."""

    def __init__(self) -> None:
        self._by_owner = defaultdict[str, defaultdict[datetime, _Changes]](lambda: defaultdict(_Changes))

    @property
    def owners(self) -> list[str]:
        return list(self._by_owner)

    def add_period(
        self, counted: CountedAs, severity: str, start: datetime, end: datetime, waived_until: date | None
    ) -> None:
        """An expiry is a change like any other, so the totals of a future day need no new counting."""
        expiry = day_start(min(waived_until, LATEST.date()) + timedelta(days=1)) if waived_until else start
        expiry = min(max(expiry, start), end)
        for since, until, is_waived in ((start, expiry, True), (expiry, end, False)):
            if since < until:
                key = counted.rule, counted.cluster, severity, is_waived
                for changes in self._changes_of(counted):
                    changes[since].open[key] += 1
                    changes[until].open[key] -= 1

    def add_opening(self, counted: CountedAs, opened: datetime) -> None:
        for changes in self._changes_of(counted):
            changes[opened].opened += 1

    def add_closing(self, counted: CountedAs, opened: datetime, closed: datetime, was_mended: bool) -> None:
        for changes in self._changes_of(counted):
            changes[closed].closed += 1
            if was_mended:
                changes[closed].seconds_to_close.append(int((closed - opened).total_seconds()))

    def of(self, owner: str, first: datetime = EARLIEST, last: datetime = LATEST) -> Iterator[Total]:
        """Yields those from `first` to `last`, after the newest older one. That says only what was open."""
        by_time = self._by_owner.get(owner) or defaultdict(_Changes)
        times = sorted(time for time in by_time if time <= last and time != LATEST)
        oldest_wanted = bisect_left(times, first) - 1
        by_rule, by_cluster = Counter[tuple[str | None, str, bool]](), Counter[tuple[str | None, str, bool]]()
        for position, time in enumerate(times):
            changes, levels = by_time[time], dict.fromkeys(LEVELS, 0)
            for (rule, cluster, severity, is_waived), number in changes.open.items():
                by_rule[rule, severity, is_waived] += number
                by_cluster[cluster, severity, is_waived] += number
                levels[WAIVED if is_waived else severity] += number
            if position >= oldest_wanted:
                yield Total(
                    owner=owner,
                    time=time,
                    **levels,
                    opened=changes.opened,
                    closed=changes.closed,
                    seconds_to_close=sorted(changes.seconds_to_close) or None,
                    by_rule=[(*key, number) for key, number in by_rule.items() if number],
                    by_cluster=[(*key, number) for key, number in by_cluster.items() if number],
                )

    def _changes_of(self, counted: CountedAs) -> list[defaultdict[datetime, _Changes]]:
        return [self._by_owner[owner] for owner in (EVERYBODY, *counted.owners)]
