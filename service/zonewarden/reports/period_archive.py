"""Stores a period's evidence the first time that it is complete, and gives that from then on.

The history of a period can change after its end: a commit is pushed late, a repository is tracked or purged, a failed
commit is retried, or a file gets other owners. Only a stored copy is proof against all of these.
"""

import gzip
import json
from datetime import date
from functools import cache

from pydantic_core import PydanticSerializationError, to_json
from sqlalchemy import Connection, insert, select
from sqlalchemy.exc import IntegrityError

from zonewarden.core.finding import Json
from zonewarden.history.queries.filters import RepoFilter
from zonewarden.history.queries.records import public_json, with_public_paths
from zonewarden.history.times import stamp
from zonewarden.output.json import dump
from zonewarden.reports.period import Change, PeriodReport, period_report
from zonewarden.store.columns import now
from zonewarden.store.database import Database, DatabaseUnavailableError
from zonewarden.store.tables import period_reports


def period_evidence(database: Database, since: date, until: date, scope: RepoFilter, recount: bool = False) -> Json:
    """With `recount` it is made from today's history, and neither read from the store nor put there."""
    found = _evidence(database, since, until, scope, recount)
    content: Json = json.loads(gzip.decompress(found)) if isinstance(found, bytes) else found
    return content


def gzipped_evidence(database: Database, since: date, until: date, scope: RepoFilter, recount: bool = False) -> bytes:
    """Returns `period_evidence` as it is served. A stored report, however long, is not parsed."""
    found = _evidence(database, since, until, scope, recount)
    return found if isinstance(found, bytes) else _gzipped(found)


def _evidence(database: Database, since: date, until: date, scope: RepoFilter, recount: bool) -> Json | bytes:
    owner = scope.owner and scope.owner.lower()
    key = {"since": since, "until": until, "scope": scope._replace(owner=owner).description or ""}
    with database.read() as connection:
        if not recount and (stored := _stored(connection, key)):
            return stored
        report = period_report(connection, since, until, scope)
    content = _as_json(report)
    if recount or not report.is_complete:
        return content
    final = _gzipped(content | {"stored_at": stamp(now())})
    try:
        with database.write() as connection:
            connection.execute(insert(period_reports).values(**key, content=final))
    except IntegrityError:
        # Another process stored it first, and everybody must get the same.
        with database.read() as connection:
            return _stored(connection, key) or content
    except DatabaseUnavailableError:
        # The API may run under a role that can only read. The report then says that it is not stored.
        return content
    return final


def _as_json(report: PeriodReport) -> Json:
    """Gives what `public_json` does, which is four times as slow for the changes, and those are nearly all."""
    stamped, public = cache(stamp), cache(lambda path: with_public_paths({"path": path}))

    def listed(changes: list[Change]) -> list[Json]:
        return [
            {**c._asdict(), "time": stamped(c.time), "severity": c.severity.value, **public(c.path)} for c in changes
        ]

    rest: Json = public_json(report._replace(opened=[], closed=[]))
    return rest | {"opened": listed(report.opened), "closed": listed(report.closed)}


def _stored(connection: Connection, key: Json) -> bytes | None:
    content: bytes | None = connection.scalar(select(period_reports.c.content).filter_by(**key))
    return content


def _gzipped(content: Json) -> bytes:
    try:
        # This is the text of `dump`, whose encoder is ten times as slow once it has to indent.
        text = to_json(content, indent=2, ensure_ascii=True).replace(b"\x7f", b"\\u007f") + b"\n"
    except PydanticSerializationError:  # It refuses half of a surrogate pair.
        text = dump(content).encode()
    return gzip.compress(text, compresslevel=6, mtime=0)
