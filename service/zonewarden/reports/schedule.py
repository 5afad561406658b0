"""Which day's report is due when."""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

ONE_DAY = timedelta(days=1)


class Schedule(NamedTuple):
    at: time
    zone: ZoneInfo

    def due(self, day: date) -> datetime:
        """A time that the clocks repeat is its first occurrence; one that they skip is as much later as they jump."""
        return datetime.combine(day, self.at, self.zone).astimezone(UTC)

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def latest_due(self, now: datetime) -> date:
        day = self.day_of(now)
        while self.due(day) > now:
            day -= ONE_DAY
        return day
