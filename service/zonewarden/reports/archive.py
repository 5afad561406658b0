"""The reports that have been made."""

from collections import defaultdict
from datetime import date

from sqlalchemy import select

from zonewarden.core.finding import Json
from zonewarden.history.times import stamp
from zonewarden.store.database import Database
from zonewarden.store.tables import report_deliveries, reports


def stored_report(database: Database, day: date) -> Json | None:
    with database.read() as connection:
        content: Json | None = connection.scalar(select(reports.c.content).where(reports.c.day == day))
    return content


def list_reports(database: Database, limit: int, before: date | None = None) -> list[Json]:
    """Newest first: each one's totals, and how its deliveries stand."""
    made = select(reports.c.day, reports.c.made_at, reports.c.totals).where(reports.c.made_at.is_not(None))
    if before:
        made = made.where(reports.c.day < before)
    deliveries = defaultdict(list)
    with database.read() as connection:
        rows = connection.execute(made.order_by(reports.c.day.desc()).limit(limit)).all()
        theirs = select(report_deliveries).where(report_deliveries.c.day.in_([row.day for row in rows]))
        for row in connection.execute(theirs.order_by(report_deliveries.c.channel)):
            state = "sent" if row.delivered_at else "pending" if row.next_attempt_at else "failed"
            deliveries[row.day].append(
                {"channel": row.channel, "state": state, "tries": row.attempt, "error": row.error}
            )
    return [
        {"date": day.isoformat(), "made_at": stamp(made_at), "totals": totals, "deliveries": deliveries[day]}
        for day, made_at, totals in rows
    ]
