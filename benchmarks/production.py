"""One repository's whole history through the production processes."""

import json
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from sqlalchemy import text

from tests.support.processes import Service, zonewarden
from tests.support.records import rows
from tests.support.servers import Postgres, Redis, free_port, wait_until
from zonewarden.settings import Settings
from zonewarden.store.database import Database
from zonewarden.store.tables import processes, repos


def pipeline(repository: Path, scratch: Path) -> dict[str, object]:
    """A poller, Redis, two workers and Postgres; then the violations as the API serves them."""
    with Postgres() as postgres, Redis() as redis, ExitStack() as stack:
        url, port = postgres.create_database(), free_port()
        env = {"ZONEWARDEN_DATABASE_URL": url, "ZONEWARDEN_BROKER_URL": redis.url, "ZONEWARDEN_DATA_DIR": str(scratch)}
        zonewarden(env, "migrate").check_returncode()
        database = stack.enter_context(Database(Settings(database_url=url)))
        empty = _database_bytes(database)
        for words in (["worker"], ["worker"], ["poller"], ["api", "--port", port]):
            stack.enter_context(Service(env, scratch / "log", *words))
        wait_until(lambda: len(rows(database, processes)) >= 3, "the processes")
        zonewarden(env, "repos", "add", repository).check_returncode()
        start = time.perf_counter()
        while not all(repo.folded_seq == repo.planned_seq > 0 for repo in rows(database, repos)):
            time.sleep(0.5)
        seconds, violations = time.perf_counter() - start, _served(port)
        return {
            "seconds": seconds,
            "commits": rows(database, repos)[0].folded_seq,
            "database_mb": (_database_bytes(database) - empty) / 2**20,
            "violations": dict(sorted(Counter(f"{v['rule']} {v['state']}" for v in violations).items())),
            "broken_manifests": {
                v["path"]: v["opened"]["commit"][:8] for v in violations if v["rule"] == "manifest-unreadable"
            },
        }


def _database_bytes(database: Database) -> int:
    with database.engine.connect() as connection:
        return connection.scalar(text("SELECT pg_database_size(current_database())"))


def _served(port: int) -> list[dict]:
    direct, first = build_opener(ProxyHandler({})), f"http://127.0.0.1:{port}/api/v1/violations?state=all"
    pages = [json.load(direct.open(first))]
    while pages[-1]["next"]:
        pages.append(json.load(direct.open(f"{first}&cursor={pages[-1]['next']}")))
    return [violation for page in pages for violation in page["items"]]
