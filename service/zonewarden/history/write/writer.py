"""Writes what a comparison found. No other code changes a violation, and no rule runs here."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from zonewarden.core.finding import Finding, Json, Reason
from zonewarden.core.records import to_json
from zonewarden.engine.delta import CoverageVersion
from zonewarden.engine.diff import Comparison, OpenViolation, Verification
from zonewarden.store.columns import OPEN, Row, finding_columns, lifetime_class, now
from zonewarden.store.tables import coverage_versions, repos, violations, waiver_sets
from zonewarden.store.tables import violation_versions as versions

Values = dict[str, Any]
_IDS_PER_QUERY = 10_000
_OPENING = [column for column in violations.c if column.name.startswith("opened_")]


class Moment(NamedTuple):
    """An evaluation, as the place in history where something happens."""

    seq: int
    commit: str
    time: datetime
    author: str | None
    # The repository whose commit it is, if that is another.
    repo: str | None

    @classmethod
    def of(cls, evaluation: Row) -> Self:
        commit = evaluation.by_commit or evaluation.commit
        return cls(evaluation.seq, commit, evaluation.time, evaluation.author, evaluation.by_repo)

    def event(self, name: str, reason: Reason) -> Values:
        values = self._asdict() | {"reason": reason.value, "recorded_at": now()}
        return {f"{name}_{column}": value for column, value in values.items()}


class ViolationWriter:
    """It serves one transaction, which must hold the repository's lock."""

    def __init__(self, connection: Connection, repo_id: int) -> None:
        self._connection, self._repo_id = connection, repo_id

    def record(self, moment: Moment, comparison: Comparison, ids: dict[str, int], is_first: bool) -> None:
        """`ids` holds the open violations by fingerprint, and is kept up to date."""
        moment = moment if comparison.has_author else moment._replace(author=None)
        openings = self._openings(ids[origin] for _, origin in comparison.split)
        added = [(finding, openings[ids[origin]] | {"origin_id": ids[origin]}) for finding, origin in comparison.split]
        for finding, reason in comparison.opened:
            # A later baseline comes from a file that the clone lacked before, so its author is unknown.
            is_unknown = reason is Reason.BASELINE and not is_first and moment.repo is None
            opener = moment._replace(author=None) if is_unknown else moment
            added.append((finding, opener.event("opened", reason)))
        closed = {ids.pop(key): reason for key, reason in comparison.closed.items()}
        changed = {ids.pop(key): violation for key, violation in comparison.changed.items()}

        self._end_versions([*changed, *closed], moment)
        self.close(closed, moment)
        self._update({id: _columns(violation) for id, violation in changed.items()})
        current = changed | {id: OpenViolation(f) for id, (f, _) in zip(self.open(added), added, strict=True)}
        shown = {id: v for id, v in current.items() if v.verification is not Verification.SUSPENDED}
        self.add_versions(shown, moment)
        ids.update((violation.finding.fingerprint, id) for id, violation in current.items())

    def open(self, findings: Sequence[tuple[Finding, Values]]) -> Sequence[int]:
        """Takes each finding with its `opened_` columns, and returns the new ids."""
        start = {"repo_id": self._repo_id, "state": "open", "lifetime": OPEN, "unverified": False, "origin_id": None}
        rows = [start | finding_columns(finding) | opening for finding, opening in findings]
        statement = insert(violations).returning(violations.c.id, sort_by_parameter_order=True)
        return self._connection.scalars(statement, rows).all() if rows else []

    def close(self, reasons: Mapping[int, Reason], moment: Moment) -> None:
        self._update(
            {
                id: moment.event("closed", reasons[id])
                | {"state": "closed", "unverified": False}
                | {"lifetime": lifetime_class(opening["opened_time"], moment.time)}
                for id, opening in self._openings(reasons).items()
            }
        )

    def move_opening(self, violation: Row, moment: Moment, reason: Reason) -> None:
        lifetime = lifetime_class(moment.time, violation.closed_time) if violation.closed_time else OPEN
        self._update({violation.id: moment.event("opened", reason) | {"lifetime": lifetime}})

    def mark_handed_over(self, id: int, is_handed_over: bool) -> None:
        self._update({id: {"is_handed_over": is_handed_over}})
        self._note_handover()

    def take_opening(self, id: int, origin_id: int, first_id: int | None) -> None:
        """Gives a violation an opening that happened in another repository. With `first_id` it takes that id too."""
        opening = self._openings([origin_id])[origin_id]
        names = select(repos.c.name).join(violations)
        here, there = (self._connection.scalar(names.where(violations.c.id == each)) for each in (id, origin_id))
        by_repo = opening["opened_repo"] or there
        closed_time = self._connection.scalar(select(violations.c.closed_time).filter_by(id=id))
        lifetime = lifetime_class(opening["opened_time"], closed_time) if closed_time else OPEN
        opening |= {"opened_seq": 0, "opened_repo": None if by_repo == here else by_repo, "lifetime": lifetime}
        self._update({id: opening | {"origin_id": origin_id, "first_id": first_id}})
        self._note_handover()

    def relabel_openings(self, seq: int, reason: Reason) -> None:
        opened_there = update(violations).filter_by(repo_id=self._repo_id, opened_seq=seq)
        self._connection.execute(opened_there.values(opened_reason=reason))

    def add_versions(self, by_id: Mapping[int, OpenViolation], start: Moment, end: Moment | None = None) -> None:
        span = self._start(start) | {"to_seq": end and end.seq, "to_time": end and end.time}
        self._insert_versions([span | {"violation_id": id} | _columns(violation) for id, violation in by_id.items()])

    def cut_version(self, version: Row, start: Moment, resume: Moment | None) -> None:
        """Ends a version at `start`. With `resume` it goes on from there to its former end."""
        self._connection.execute(
            delete(versions).filter_by(violation_id=version.violation_id, from_seq=version.from_seq)
        )
        head = version._asdict() | {"to_seq": start.seq, "to_time": start.time}
        self._insert_versions([head, version._asdict() | self._start(resume)] if resume else [head])

    def record_waivers(self, moment: Moment, waivers: list[Json]) -> None:
        stored = self._in_force(waiver_sets, moment)
        if waivers != (stored.waivers if stored else []):
            self._replace(waiver_sets, moment, {"waivers": waivers})

    def record_coverage(self, moment: Moment, coverage: CoverageVersion) -> None:
        values, stored = to_json(coverage), self._in_force(coverage_versions, moment)
        if stored is None or values != {name: getattr(stored, name) for name in values}:
            self._replace(coverage_versions, moment, values | {"gap_count": len(coverage.gaps)})

    def _note_handover(self) -> None:
        """The repository's totals no longer hold."""
        self._connection.execute(update(repos).filter_by(id=self._repo_id).values(handovers=repos.c.handovers + 1))

    def _in_force(self, table: Table, moment: Moment) -> Row | None:
        earlier = select(table).where(table.c.repo_id == self._repo_id, table.c.from_seq <= moment.seq)
        return self._connection.execute(earlier.order_by(table.c.from_seq.desc()).limit(1)).one_or_none()

    def _replace(self, table: Table, moment: Moment, values: Values) -> None:
        self._connection.execute(delete(table).filter_by(repo_id=self._repo_id, from_seq=moment.seq))
        self._connection.execute(insert(table), self._start(moment) | values)

    def _start(self, moment: Moment) -> Values:
        return {"repo_id": self._repo_id, "from_seq": moment.seq, "from_time": moment.time}

    def _openings(self, ids: Iterable[int]) -> dict[int, Values]:
        wanted, found = sorted(set(ids)), {}
        for start in range(0, len(wanted), _IDS_PER_QUERY):
            which = violations.c.id.in_(wanted[start : start + _IDS_PER_QUERY])
            for id, *values in self._connection.execute(select(violations.c.id, *_OPENING).where(which)):
                found[id] = {column.name: value for column, value in zip(_OPENING, values, strict=True)}
        return found

    def _end_versions(self, ids: list[int], moment: Moment) -> None:
        if ids:
            unended = (versions.c.violation_id == bindparam("which")) & versions.c.to_seq.is_(None)
            rows, end = [{"which": id} for id in ids], {"to_seq": moment.seq, "to_time": moment.time}
            # Only a retried evaluation meets versions from its own time or later.
            self._connection.execute(delete(versions).where(unended, versions.c.from_seq >= moment.seq), rows)
            self._connection.execute(update(versions).where(unended).values(end), rows)

    def _update(self, values_by_id: Mapping[int, Values]) -> None:
        if rows := [values | {"which": id} for id, values in values_by_id.items()]:
            self._connection.execute(update(violations).where(violations.c.id == bindparam("which")), rows)

    def _insert_versions(self, rows: list[Values]) -> None:
        if lasting := [row for row in rows if row["from_seq"] != row["to_seq"]]:
            self._connection.execute(insert(versions), lasting)


def _columns(violation: OpenViolation) -> Values:
    return finding_columns(violation.finding) | {"unverified": violation.verification is not Verification.VERIFIED}
