"""What one owner or team is shown and sent."""

import json
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import update

from tests.cli.test_clusters import APPLICATION
from tests.scanner.samples import correlated, run, sound, waiver
from tests.support.pipeline import on_one_database, sync
from tests.support.repos import GitRepo
from zonewarden.api.app import create_app
from zonewarden.reports.archive import reports_page
from zonewarden.reports.nightly import run_due
from zonewarden.store.columns import now
from zonewarden.store.tables import repos

POLICY = """\
notifications:
- {owner: '@acme/pay', webhook_env: PAY_HOOK, webhook_format: google-chat, new_errors: true}
- {team: shpo, webhook_env: PAY_HOOK}
"""


@pytest.fixture
def push(database, settings, git_repo, tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)

    def push(*commits):
        for files in commits:
            git_repo.commit(files)
        with_policy = settings.model_copy(update={"policy_file": tmp_path / "policy.yaml"})
        assert sync(database, with_policy, git_repo.path, team="shop") is None

    owners = "* @acme/pay-eu\n/pay/ @Acme/Pay ana@example.com\n"
    push(
        {".github/CODEOWNERS": owners, "pay/old.yaml": correlated("old"), "web.yaml": correlated("web")},
        {"pay/old.yaml": sound("old"), "pay/cards.yaml": correlated("cards")},
    )
    return push


def test_every_list_and_count_filters_by_owner(push, database):
    client = TestClient(create_app(database), base_url="http://localhost")

    def get(route, **given):
        return client.get(f"/api/v1/{route}", params={"owner": "acme/pay"} | given).json()

    def names(route, **given):
        return sorted(item["resource"]["name"] for item in get(route, **given)["items"])

    assert [item["owners"] for item in get("violations")["items"]] == [["@Acme/Pay", "ana@example.com"]]
    assert names("violations", state="all") == names("placements") == ["cards", "old"]
    assert names("violations", owner="@acme/pay-eu") == ["web"]
    assert names("violations", at="2026-03-01") == ["old"]
    assert names("outage", zone="us-central1-a") == ["cards"]
    assert get("summary")["total"]["open"] == get("repos")["items"][0]["open"]["open"] == 1
    days = get("trend", since="2026-03-01", until="2026-03-02")["items"]
    assert [(day["open"], day["opened"], day["closed"]) for day in days] == [(1, 1, 0), (1, 1, 1)]
    assert get("violations", owner="@acme/pa")["status"] == 404
    for page in ("/", "/violations", "/repos", "/outage", "/clusters"):
        reply = client.get(page, params={"owner": "@acme/pay"})
        assert (reply.status_code, "Deployment/web" in reply.text) == (200, False)


@on_one_database
def test_an_owner_gets_its_own_report_and_a_misspelt_team_none(push, database, settings, cli_env, webhook, monkeypatch):
    monkeypatch.setenv("PAY_HOOK", webhook.url)
    monkeypatch.setenv("ZONEWARDEN_REPORT_TIME", f"{now() - timedelta(minutes=2):%H:%M}")
    with database.write() as connection:
        connection.execute(update(repos).values(added_at=now() - timedelta(hours=1)))
    run_due(database, settings)
    (message,) = webhook.received
    assert "owner @acme/pay: 1 repository; 1 error and 0 warnings open; 2 opened, 1 closed" in message["text"]
    assert "Deployment/web" not in message["text"]
    with database.read() as connection:
        (entry,) = reports_page(connection).items
    assert [(d.state, d.error) for d in entry.deliveries] == [
        ("sent", None),
        ("failed", "no repository belongs to 'shpo'"),
    ]
    printed = json.loads(run("report", entry.date, "--owner", "@acme/pay", "--format", "json", env=cli_env).stdout)
    assert (printed["totals"]["opened"], entry.totals["opened"]) == (2, 3)


def test_a_new_error_on_a_tip_is_told_once_and_one_of_the_backfill_never(
    push, database, settings, webhook, monkeypatch
):
    monkeypatch.setenv("PAY_HOOK", webhook.url)
    monkeypatch.setenv("ZONEWARDEN_PUBLIC_URL", "https://zonewarden.example")
    run_due(database, settings)
    assert webhook.received == []
    push(
        {"pay/brief.yaml": correlated("brief"), "other.yaml": correlated("other")},
        {"pay/brief.yaml": None, "pay/new.yaml": correlated("new")},
        {"pay/accepted.yaml": correlated("accepted"), ".zonewarden.yaml": waiver("accepted")},
    )
    for _ in range(2):
        run_due(database, settings)
    (message,) = webhook.received
    assert ("1 new error" in message["text"], "Deployment/new" in message["text"]) == (True, True)
    assert message["text"].splitlines()[-1].startswith("https://zonewarden.example/violations/")


def test_a_file_that_another_repository_deploys_keeps_its_owner(database, settings, git_repo, tmp_path):
    source = GitRepo(tmp_path / "app")
    source.git("remote", "add", "origin", "https://git.example/acme/app.git")
    files = {f"shop/{name}.yaml": correlated(name) for name in ("web", "cart")}
    source.commit(files | {"CODEOWNERS": "/shop/web.yaml @acme/web\n"})
    git_repo.commit({"shop.yaml": APPLICATION.replace("acme/deploy", "acme/app"), "CODEOWNERS": "* @acme/sre\n"})
    for repo in (source, git_repo):
        sync(database, settings, repo.path)
    client = TestClient(create_app(database), base_url="http://localhost")
    (violation,) = client.get("/api/v1/violations?owner=@acme/web").json()["items"]
    assert (violation["repo"], violation["owners"]) == ("deploy", ["@acme/web"])
    assert violation["resource"]["path"] == "app:shop/web.yaml"
    for owner, violations, workloads in (("@acme/web", 1, 1), ("@acme/sre", 0, 2)):
        assert client.get(f"/api/v1/summary?owner={owner}").json()["total"]["open"] == violations
        for route in ("placements?", "outage?zone=us-central1-a&"):
            assert len(client.get(f"/api/v1/{route}owner={owner}").json()["items"]) == workloads

    source.commit({"CODEOWNERS": "/shop/ @acme/shop\n"})
    sync(database, settings, source.path)
    assert client.get("/api/v1/summary?owner=@acme/shop").json()["total"]["open"] == 2
    assert len(client.get("/api/v1/violations?owner=@acme/shop").json()["items"]) == 2

    git_repo.commit({"shop.yaml": None})
    sync(database, settings, git_repo.path)
    listed = client.get("/api/v1/violations?owner=@acme/shop&state=all").json()["items"]
    assert [(violation["repo"], violation["state"]) for violation in listed] == [("app", "open")] * 2
