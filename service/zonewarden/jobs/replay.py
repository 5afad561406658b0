"""Replays a batch in the order of time, and plans each evaluation with the exports of its moment pinned."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import Connection, select, update

from zonewarden.core.finding import Trigger
from zonewarden.core.records import from_json, to_json
from zonewarden.engine.exports import Exports, read_part, repo_part, users_part, wanted_keys
from zonewarden.history.write.advance import lock_repo
from zonewarden.history.write.handovers import next_handover
from zonewarden.jobs.export_parts import load_parts
from zonewarden.jobs.pins import ExportVersion, Pins, Step, StoredExport, is_unavailable
from zonewarden.jobs.planner import EvaluationPlanner
from zonewarden.store.columns import Row
from zonewarden.store.tables import exports

BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


class Replay:
    """Holds the exports of the repositories in view, and moves them through one batch."""

    def __init__(self, connection: Connection, visible: Sequence[Row]) -> None:
        self._connection, self._repos = connection, {repo.name: repo for repo in visible}
        self._names = {repo.id: repo.name for repo in visible}
        self._exports, self._current = Exports(), dict[str, StoredExport]()
        # By a part's key, and then by its digest and whether they fail, these repositories give it. They are sorted.
        self._providers: dict[str, dict[tuple[str, bool], list[str]]] = defaultdict(dict)
        self._wanted: dict[str, frozenset[str]] = {}
        self._wanted_by: dict[str, set[str]] = defaultdict(set)
        self._held_by: dict[str, set[str]] = defaultdict(set)
        self._pins: dict[str, Pins] = defaultdict(Pins)
        self._changed_at: dict[str, datetime] = defaultdict(lambda: BEFORE_ALL)
        self._texts: dict[str, str] = {}
        self._plans: dict[str, EvaluationPlanner] = {}
        # The next evaluation of each of these repositories takes part in the handover with this number.
        self._handing_over, self._handover = set[str](), next_handover(connection)
        stored = select(*exports.c["repo_id", "export", "pins", "changed_at"]).where(exports.c.export.is_not(None))
        rows = [row for row in connection.execute(stored) if row.repo_id in self._names]
        self._load_texts(export := [from_json(StoredExport, row.export) for row in rows])
        for row, current in zip(rows, export, strict=True):
            name = self._names[row.repo_id]
            self._publish(name, current)
            self._pins[name], self._changed_at[name] = from_json(Pins, row.pins), row.changed_at or BEFORE_ALL

    def run(self, tasks: dict[int, tuple[Step, ...]], results: dict[int, list[ExportVersion]]) -> set[int]:
        versions = defaultdict(list)
        self._load_texts(version.export for result in results.values() for version in result)
        for id, result in results.items():
            for repo, seq, export in result:
                versions[repo, seq].append((self._names[id], export))
        steps = sorted(step for task in tasks.values() for step in task)

        # What has changed with no commit to blame comes first: tracking, removal, failure and `--with`.
        for name, export in (version for step in steps if not step.seq for version in versions[step.repo, 0]):
            self._move(name, export)
        self._note_handovers(self._current)
        about_to_repeat = {task[1].repo for task in tasks.values() if task[1:] and task[1].cause is Trigger.POLICY}
        for name in sorted(self._current):
            # A failure gets an evaluation of its own, or a new policy would be blamed for what it hides.
            if name not in about_to_repeat or self._pins_of(name).failed != self._pins[name].failed:
                self._repin(name, None)
        for step in steps:
            if step.seq:
                self._take(step, versions[step.repo, step.seq])
        return self._save({task[-1].repo: task[-1].commit for task in tasks.values()})

    def _take(self, step: Step, versions: list[tuple[str, StoredExport]]) -> None:
        is_first, reached = step.repo not in self._current, set[str]()
        for name, export in versions:
            before = self._current.get(name, StoredExport())
            self._move(name, export)
            reached |= {name} | self._readers(name, before)
        reached |= self._note_handovers(reached | {step.repo}, step.repo)
        self._pins[step.repo] = pins = self._pins_of(step.repo)
        # Both sides of a handover take one time, so that the past never shows a violation twice or not at all.
        times = [*(self._changed_at[name] for name in pins.parts), *(self._plan(n).time for n in self._handing_over)]
        earliest = max(filter(None, times), default=BEFORE_ALL)
        cause = self._plan(step.repo).release_next(to_json(pins) if pins != Pins() else None, earliest)
        self._mark_handover(step.repo)
        if versions:
            self._changed_at[step.repo] = cause["time"]
        trigger = Trigger.OTHER_BASELINE if is_first else step.cause
        for name in sorted(reached - {step.repo}):
            self._repin(name, cause | {"cause": trigger, "by_repo": step.repo, "by_commit": step.commit})

    def _repin(self, name: str, cause: dict[str, object] | None) -> None:
        before, pins = self._pins[name], self._pins_of(name)
        if pins != before or name in self._handing_over:
            trigger = Trigger.POLICY if pins.failed == before.failed else Trigger.OTHER_UNAVAILABLE
            if not cause or cause["cause"] == Trigger.POLICY:
                cause = (cause or {}) | {"cause": trigger}
            if self._plan(name).repeat(to_json(pins) if pins != Pins() else None, cause):
                self._pins[name] = pins
                self._mark_handover(name)
        self._handing_over.discard(name)

    def _note_handovers(self, names: Iterable[str], moving: str | None = None) -> set[str]:
        """Returns those of the repositories whose files are now deployed differently, with those that deploy them."""
        sides = set[str]()
        for name in sorted(name for name in names if name in self._current):
            before, now = self._pinned_deployers(name), self._deployers(name)
            if before != now and not self._is_failing(name) and (name == moving or self._plan(name).can_repeat):
                changed = {other for other, _ in before.items() ^ now.items()}
                objects = {other: read_part(self._texts[digest]).deployed for other, digest in now.items()}
                moved = frozenset[str]().union(*(objects.get(other, ()) for other in changed))
                # One that deploys the same object to the same cluster may have its violations already.
                sharing = (other for other, theirs in objects.items() if not moved.isdisjoint(theirs))
                sides |= {name, *sharing, *(changed & self._current.keys())}
        self._handover += bool(sides and not self._handing_over)
        self._handing_over |= sides
        return sides

    def _deployers(self, name: str) -> dict[str, str]:
        """Gives the digest of each one's part. Nothing is handed over to or from a repository that is failing."""
        if self._is_failing(name):
            return {other: part for other, part in self._pinned_deployers(name).items() if other in self._current}
        versions = self._providers.get(repo_part(name), {})
        return {other: digest for (digest, _), others in versions.items() for other in others if other != name}

    def _pinned_deployers(self, name: str) -> dict[str, str]:
        key = repo_part(name)
        return {other: parts[key] for other, parts in self._pins[name].parts.items() if key in parts}

    def _mark_handover(self, name: str) -> None:
        if name in self._handing_over:
            self._handing_over.remove(name)
            self._plan(name).mark_handover(self._handover)

    def _move(self, name: str, export: StoredExport) -> None:
        """What could not be read, its own commit or another's tree, leaves what the last export said of that."""
        before, unread = self._current.get(name, StoredExport()), set(map(repo_part, export.unavailable))
        parts = {key: digest for key, digest in export.parts.items() if key not in unread}
        parts |= {key: before.parts[key] for key in sorted(unread & before.parts.keys())}
        self._publish(name, before._replace(failed=True) if export.failed else export._replace(parts=parts))

    def _publish(self, name: str, export: StoredExport) -> None:
        before, self._current[name] = self._current.get(name, StoredExport()), export
        for key, digest in before.parts.items():
            version = digest, before.failed or self._is_unavailable(name)
            self._providers[key][version].remove(name)
            if not self._providers[key][version]:
                del self._providers[key][version]
        for key, digest in export.parts.items():
            insort(self._providers[key].setdefault((digest, export.failed or self._is_unavailable(name)), []), name)
        self._exports.set(name, {key: self._texts[digest] for key, digest in export.parts.items()})

    def _readers(self, name: str, before: StoredExport) -> set[str]:
        after = self._current[name]
        changed = {key for key, _ in before.parts.items() ^ after.parts.items()}
        if before.failed != after.failed:
            changed |= after.parts.keys()
        return self._held_by[name].union(*(self._wanted_by[key] for key in changed)) if changed else set()

    def _is_unavailable(self, name: str) -> bool:
        return is_unavailable(self._repos[name])

    def _is_failing(self, name: str) -> bool:
        return name in self._repos and (self._current.get(name, StoredExport()).failed or self._is_unavailable(name))

    def _providers_for(self, name: str, key: str) -> Iterator[str]:
        """One application stands for all that use the same classes, or each new one would repeat an evaluation."""
        most = 1 if key.startswith(users_part("")) else None
        for names in self._providers[key].values():
            yield from islice((other for other in names if other != name), most)

    def _pins_of(self, name: str) -> Pins:
        export = self._current.get(name, StoredExport())
        held_with = tuple(other for other in self._repos[name].held_with or () if other in self._current)
        wanted = wanted_keys(export.named, self._exports, held_with)
        for key in self._wanted.get(name, ()):
            self._wanted_by[key].discard(name)
        self._wanted[name] = wanted
        for key in wanted:
            self._wanted_by[key].add(name)
        for other in self._repos[name].held_with or ():
            self._held_by[other].add(name)
        parts: dict[str, dict[str, str]] = defaultdict(dict)
        for key in sorted((wanted & self._providers.keys()) - {repo_part(name)}):
            for other in sorted(self._providers_for(name, key)):
                parts[other][key] = self._current[other].parts[key]
        parts.update((other, dict(self._current[other].parts)) for other in held_with if other != name)
        for theirs in parts.values():
            theirs.pop(repo_part(name), None)
        for other, digest in self._deployers(name).items():
            parts[other][repo_part(name)] = digest
        trees, before = {key: pin for key, pin in export.trees.items() if pin}, self._pins[name]
        # It keeps the violations of files that it no longer deploys until their own repository can take them back.
        former = before.failed | {pin.repo for pin in before.trees.values()}
        in_use = {*parts, *(pin.repo for pin in trees.values())}
        in_use.update(other for other in former if name in self._pinned_deployers(other))
        return Pins(dict(parts), trees, export.unavailable.union(filter(self._is_failing, in_use)), held_with)

    def _plan(self, name: str) -> EvaluationPlanner:
        if name not in self._plans:
            repo = lock_repo(self._connection, self._repos[name].id)
            assert repo
            self._plans[name] = EvaluationPlanner(self._connection, repo, releasing=True)
        return self._plans[name]

    def _load_texts(self, stored: Iterable[StoredExport]) -> None:
        digests = {digest for export in stored for digest in export.parts.values()}
        self._texts |= load_parts(self._connection, digests - self._texts.keys())

    def _save(self, commits: dict[str, str]) -> set[int]:
        for plan in self._plans.values():
            plan.store()
        for name in sorted(commits.keys() | self._plans.keys()):
            changed_at = None if self._changed_at[name] == BEFORE_ALL else self._changed_at[name]
            values = {"export": to_json(self._current[name]), "pins": to_json(self._pins[name])}
            values |= {"changed_at": changed_at} | ({"commit": commits[name]} if name in commits else {})
            self._connection.execute(update(exports).filter_by(repo_id=self._repos[name].id).values(values))
        return {self._repos[name].id for name, plan in self._plans.items() if plan.has_released}
