"""Tells a team or an owner, once, of each new error on a tip."""

import logging
from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import IntegrityError

from zonewarden.core.finding import Severity
from zonewarden.core.text import printable
from zonewarden.history.queries.filters import RepoFilter
from zonewarden.history.queries.owners import is_among
from zonewarden.history.queries.records import Violation, public_json
from zonewarden.history.queries.repos import among
from zonewarden.history.queries.view import View
from zonewarden.history.queries.violation_rows import stored_violations
from zonewarden.reports.channels import Channel
from zonewarden.reports.delivery import LEASE, DeliveryError, next_try
from zonewarden.reports.formats import alert_message
from zonewarden.store.columns import OPEN, now
from zonewarden.store.database import Database
from zonewarden.store.states import Reason
from zonewarden.store.tables import alerts, evaluations, repos, violations

_log = logging.getLogger(__name__)

# An older error is left to the nightly report, so a channel that is new, or was away, is not flooded.
_NEWS_FOR = timedelta(days=1)
_LONGEST_WAIT_FOR_HANDOVER = timedelta(hours=1)


def send_alerts(database: Database, channels: Mapping[str, Channel]) -> None:
    wanting = {name: channel for name, channel in channels.items() if channel.wants_new_errors}
    if not wanting:
        return
    with database.read() as connection:
        errors = _new_errors(connection, now())
        known = select(alerts.c.violation_id, alerts.c.channel).where(among(alerts.c.violation_id, errors))
        queued = {tuple(row) for row in connection.execute(known)}
    for name, channel in wanting.items():
        fresh = [id for id, error in errors.items() if (id, name) not in queued and _is_for(channel.scope, error)]
        if fresh:
            _queue(database, name, fresh, now())
        _send_due(database, name, channel)


def _new_errors(connection: Connection, time: datetime) -> dict[int, Violation]:
    """An error counts once its repository has caught up: one that a later commit of the push fixed is no news."""
    caught_up = repos.c.removed_at.is_(None) & ~repos.c.backfilling & (repos.c.folded_seq == repos.c.planned_seq)
    is_new = (violations.c.opened_seq > repos.c.backfill_seq) & (violations.c.opened_recorded_at > time - _NEWS_FOR)
    by_a_commit = violations.c.opened_reason.in_([Reason.INTRODUCED.value, Reason.HISTORY_REWRITTEN.value])
    # What a handover has opened may turn out to be old, once the other repository is recorded too.
    unlinked = evaluations.c.handover.is_not(None) & (evaluations.c.recorded_at > time - _LONGEST_WAIT_FOR_HANDOVER)
    caught_up &= repos.c.id.not_in(select(evaluations.c.repo_id).where(unlinked))
    may_be_open = (violations.c.lifetime == OPEN) | violations.c.is_handed_over
    is_error = violations.c.severity == Severity.ERROR.value
    found = stored_violations(connection, View(None), may_be_open & is_error & caught_up & is_new & by_a_commit)
    return {id: error for id, error in found.items() if not (error.closed or error.finding.waived)}


def _is_for(scope: RepoFilter, error: Violation) -> bool:
    return is_among(scope.owner, error.owners) if scope.owner else scope.team == error.team


def _queue(database: Database, name: str, ids: list[int], time: datetime) -> None:
    try:
        with database.write() as connection:
            rows = [{"violation_id": id, "channel": name, "next_attempt_at": time} for id in ids]
            connection.execute(insert(alerts), rows)
    except IntegrityError:
        _log.debug("another poller queued these alerts first")


def _send_due(database: Database, name: str, channel: Channel) -> None:
    """All that is due goes in one message."""
    due = (alerts.c.channel == name) & (alerts.c.next_attempt_at <= now())
    with database.read() as connection:
        if not connection.scalar(select(alerts.c.violation_id).where(due).limit(1)):
            return
    claim = update(alerts).where(due).values(attempt=alerts.c.attempt + 1, next_attempt_at=now() + LEASE)
    with database.write() as connection:
        claimed = connection.execute(claim.returning(alerts.c.violation_id, alerts.c.attempt))
        attempts = {row.violation_id: row.attempt for row in claimed}
    if not attempts:
        return
    with database.read() as connection:
        errors = list(stored_violations(connection, View(None), among(violations.c.id, attempts)).values())
    outcome: dict[str, object]
    try:
        channel.send(alert_message(channel.scope, public_json(errors)))
        outcome = {"next_attempt_at": None, "delivered_at": now(), "error": None}
    except DeliveryError as error:
        outcome = {"next_attempt_at": next_try(error, min(attempts.values()), now()), "error": printable(str(error))}
        _log.warning("an alert was not sent by %s: %s", name, outcome["error"])
    with database.write() as connection:
        connection.execute(
            update(alerts).where(alerts.c.channel == name, among(alerts.c.violation_id, attempts)).values(outcome)
        )
