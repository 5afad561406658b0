import csv
import gzip
import io
import json
from datetime import date, timedelta
from itertools import pairwise
from random import Random

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select, update

from tests.scanner.samples import correlated, run, sound, waiver
from tests.support.manifests import CORRELATED
from tests.support.organisation import noon
from tests.support.pipeline import on_one_database, on_postgres_when_slow, sync
from tests.support.records import rows
from tests.support.repos import GitRepo
from tests.support.stories import Story
from zonewarden.api.app import create_app
from zonewarden.core.foreign import MOUNTS
from zonewarden.history.queries.filters import EVERYTHING, RepoFilter
from zonewarden.history.queries.records import public_json
from zonewarden.reports.formats import render_report
from zonewarden.reports.period import period_report
from zonewarden.reports.period_archive import _as_json, _gzipped, gzipped_evidence, period_evidence
from zonewarden.reports.period_sections import period_document
from zonewarden.store.database import DatabaseUnavailableError
from zonewarden.store.tables import evaluations, period_reports, repos, violations

PERIOD = ("report", "--from", "2026-03-03", "--to", "2026-03-07")


@pytest.fixture
def history(database, settings, git_repo):
    for day, files in {
        "03-02": {"old.yaml": correlated("old"), "web.yaml": correlated("web")},
        "03-04": {"old.yaml": sound("old"), "new.yaml": correlated("new"), ".zonewarden.yaml": waiver("web")},
        "03-05": {"bad.yaml": sound("bad").replace("replicas: 3", "replicas: 3: 4")},
        "03-07": {"bad.yaml": None},
    }.items():
        git_repo.commit(files, when=noon(day))
    sync(database, settings, git_repo.path)


@on_one_database
def test_a_period_has_its_evidence_and_keeps_it(history, database, settings, git_repo, cli_env):
    report = json.loads(run(*PERIOD, "--format", "json", env=cli_env).stdout)
    assert (report["opening"]["error"], report["closing"]["error"], report["closing"]["waived"]) == (2, 1, 1)
    assert [(c["path"], c["reason"]) for c in report["closed"]] == [("old.yaml", "fixed"), ("bad.yaml", "removed")]
    assert [(w["owner"], w["reason"], w["first_day"]) for w in report["waivers"]] == [("sre", "r", "2026-03-04")]
    assert [len(day["not_fully_checked"]) for day in report["coverage"]] == [0, 0, 1, 1, 0]

    git_repo.commit(
        {"new.yaml": None, "moved.yaml": correlated("new"), "web.yaml": None, ".zonewarden.yaml": None},
        when=noon("03-09"),
    )
    sync(database, settings, git_repo.path)
    newer = GitRepo(git_repo.path.with_name("newer"))
    newer.commit({"api.yaml": correlated("api")}, when=noon("03-20"))
    sync(database, settings, newer.path)
    client = TestClient(create_app(database), base_url="http://localhost")
    assert client.get("/reports/period?since=2026-03-03&until=2026-03-07&team=").json() == report
    recounted = client.get("/api/v1/reports/period?since=2026-03-03&until=2026-03-07&recount=true").json()
    assert recounted == report | {"stored_at": None}


@on_one_database
def test_evidence_is_compressed_only_for_a_client_that_accepts_it(history, database):
    client = TestClient(create_app(database), base_url="http://localhost")
    accepted = {"": None, "identity": None, "br, gzip;q=0.0": None, "br, GZIP": "gzip", "gzip;q=0.5": "gzip"}
    for offer, encoding in accepted.items():
        reply = client.get(
            "/api/v1/reports/period?since=2026-03-03&until=2026-03-08", headers={"Accept-Encoding": offer}
        )
        assert (reply.headers.get("Content-Encoding"), reply.headers["Content-Type"]) == (encoding, "application/json")
        assert reply.text == render_report(evidence(database), "json")


def evidence(database, scope=EVERYTHING, recount=False):
    return period_evidence(database, date(2026, 3, 3), date(2026, 3, 8), scope, recount)


@on_postgres_when_slow
def test_nothing_that_is_learnt_later_changes_a_past_period(history, database, settings, git_repo, cli_env):
    def push(files, day, repo=git_repo, **how):
        repo.commit(files, when=noon(day))
        sync(database, settings, repo.path, **how)

    def force_push():
        git_repo.reset("HEAD~3")
        push({"other.yaml": correlated("other")}, "03-06")

    def remove(*words):
        assert run("repos", "remove", "older", *words, env=cli_env).returncode == 0

    push({"CODEOWNERS": "* @acme/sre\n"}, "03-07", team="shop")
    scopes = EVERYTHING, RepoFilter(team="shop"), RepoFilter(owner="@acme/sre")
    first, older = [evidence(database, scope) for scope in scopes], GitRepo(git_repo.path.with_name("older"))
    events = {
        "a late commit": lambda: push({"late.yaml": correlated("late")}, "03-08"),
        "a late waiver": lambda: push({".zonewarden.yaml": waiver("new")}, "03-08"),
        "a late policy": lambda: push({".zonewarden.yaml": f"rules: {{{CORRELATED}: warning}}\n"}, "03-08"),
        "a repository with an older history": lambda: push({"api.yaml": correlated("api")}, "03-01", older),
        "untracking": remove,
        "a purge": lambda: remove("--purge"),
        "a force push": force_push,
        "another team and other owners": lambda: push({"CODEOWNERS": "* @acme/web\n"}, "03-20", team="web"),
    }
    recounts = [evidence(database, recount=True)]
    for name, happen in events.items():
        happen()
        assert [evidence(database, scope) for scope in scopes] == first, name
        recounts.append(evidence(database, recount=True))
    changed = [name for name, (before, after) in zip(events, pairwise(recounts), strict=True) if before != after]
    assert changed == [*list(events)[:4], "a purge"]
    assert evidence(database, RepoFilter(owner="@Acme/SRE")) == first[2]


@on_one_database
@pytest.mark.parametrize(
    ("change", "waiting_for"),
    [
        (update(repos).values(polled_at=None), ["deploy"]),
        (update(repos).values(polled_at=noon("03-08")), ["deploy"]),
        (update(evaluations).filter_by(seq=4).values(state="pending"), ["deploy"]),
        (update(repos).values(polled_at=noon("03-08"), poll_error="no such host"), []),
        (update(repos).values(polled_at=noon("03-08"), removed_at=noon("03-08")), []),
    ],
)
def test_a_period_is_stored_only_once_its_history_has_been_read(history, database, change, waiting_for):
    with database.write() as connection:
        connection.execute(change)
    report = evidence(database)
    assert (report["waiting_for"], len(rows(database, period_reports))) == (waiting_for, 0 if waiting_for else 1)
    assert ("may still change: deploy" in render_report(report, "text")) == bool(waiting_for)


@on_one_database
def test_an_empty_period_a_running_one_and_a_recount_are_not_stored(database, settings, git_repo, cli_env):
    assert evidence(database)["stored_at"] is None
    git_repo.commit({"web.yaml": correlated("web")}, when=noon("03-04"))
    sync(database, settings, git_repo.path)
    for words in (PERIOD[:3], (*PERIOD, "--recount")):
        assert "the figures may still change" in run(*words, env=cli_env).stdout
    assert rows(database, period_reports) == []


def test_the_compressed_evidence_is_the_printed_one(history, database):
    def served(recount=False):
        packed = gzipped_evidence(database, date(2026, 3, 3), date(2026, 3, 8), EVERYTHING, recount)
        return gzip.decompress(packed).decode()

    first, report = served(), evidence(database)
    assert first == served() == render_report(report, "json")
    assert served(recount=True) == render_report(report | {"stored_at": None}, "json")


@on_one_database
def test_the_quick_way_to_the_evidences_text_gives_the_usual_one(history, database):
    with database.read() as connection:
        report = period_report(connection, date(2026, 3, 3), date(2026, 3, 8), EVERYTHING)
    for text in ("plain", "é名😀\u2028", "".join(map(chr, range(160))), "\ud800", f"{MOUNTS}infra/a.yaml"):
        odd = report._replace(opened=[change._replace(message=text, path=text) for change in report.opened])
        assert gzip.decompress(_gzipped(_as_json(odd))).decode() == render_report(public_json(odd), "json")


@on_one_database
def test_a_database_that_cannot_be_written_gives_the_report_unstored(history, database, monkeypatch):
    def refuse():
        raise DatabaseUnavailableError("permission denied")

    monkeypatch.setattr(database, "write", refuse)
    report = period_evidence(database, date(2026, 3, 3), date(2026, 3, 7), EVERYTHING)
    assert (report["stored_at"], report["opening"]["error"]) == (None, 2)


def test_a_central_waiver_that_was_adopted_after_the_period_says_so(database, settings, git_repo, tmp_path):
    git_repo.commit({"web.yaml": correlated("web"), ".zonewarden.yaml": waiver("own")}, when=noon("03-02"))
    (tmp_path / "policy.yaml").write_text(waiver("web"))
    sync(database, settings.model_copy(update={"policy_file": tmp_path / "policy.yaml"}), git_repo.path)
    report = period_evidence(database, date(2026, 3, 3), date(2026, 3, 7), EVERYTHING)
    late = {entry["resource"]: bool(entry["adopted_at"]) for entry in report["waivers"]}
    assert late == {"Deployment/own": False, "Deployment/web": True}
    assert sum("applied afterwards" in str(section.rows) for section in period_document(report).sections) == 1


def test_every_format_has_the_balances_and_the_days_with_gaps(history, cli_env):
    for format in ("text", "markdown", "html"):
        text = run(*PERIOD, "--format", format, env=cli_env).stdout
        assert all(words in text for words in ("open at the start", "2026-03-05", "Waivers in force", "bad.yaml:5"))
    table = list(csv.DictReader(io.StringIO(run(*PERIOD, "--format", "csv", env=cli_env).stdout)))
    assert [(row["section"], row["open"]) for row in table if row["open"]] == [("opening", "2"), ("closing", "2")]


@on_one_database
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--from", "2026-03-07", "--to", "2026-03-03"], "--from: 2026-03-07 is after the last day"),
        (["--from", "2026-03-07", "--to", "2999-01-01"], "--to: 2999-01-01 is in the future"),
        (["--to", "2026-03-03"], "give either DATE"),
        (["--from", "March"], "--from: 'March' is not a date"),
    ],
)
def test_a_bad_period_is_refused(cli_env, words, said):
    result = run("report", *words, env=cli_env)
    assert (result.returncode, said in result.stderr) == (2, True)


def test_the_balances_of_a_random_history_add_up(database, settings, tmp_path):
    for seed in range(2):
        story = Story(tmp_path / f"story-{seed}", Random(seed), overlays=False)
        story.grow(20)
        sync(database, settings, story.repo.path)
    with database.write() as connection:
        lasting = select(violations).where(violations.c.opened_time < noon("03-20")).order_by(violations.c.id.desc())
        last = next(row for row in connection.execute(lasting).all() if row.closed_time != row.opened_time)
        removed_at = last.opened_time + timedelta(hours=1)
        connection.execute(update(repos).where(repos.c.id == last.repo_id).values(removed_at=removed_at))
    reasons = set()
    with database.read() as connection:
        for start in range(0, 20, 4):
            first = date(2026, 3, 1) + timedelta(days=start)
            report = period_report(connection, first, first + timedelta(days=5), RepoFilter())
            assert report.opening.open + len(report.opened) - len(report.closed) == report.closing.open
            reasons |= {change.reason for change in report.opened + report.closed}
    assert reasons >= {"introduced", "untracked"}
