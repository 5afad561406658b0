"""What each page and route costs with 1,000,000 violations stored, against 10,000.

    python -m benchmarks.queries [--database sqlite|postgres] [--urls SMALL LARGE] [--uncounted] [PATTERN]

`benchmarks.stored` says what is stored. The two databases are asked in turn through the whole application, and each
time is the median of its runs.
"""

import argparse
import re
import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from fastapi.testclient import TestClient
from sqlalchemy import insert, inspect, update

from benchmarks.stored import END, RULES, commit_of, fill
from tests.support.servers import Postgres
from zonewarden.api.app import create_app
from zonewarden.history.write.totals import update_totals
from zonewarden.reports.nightly import make_next
from zonewarden.reports.settings import ReportSettings
from zonewarden.settings import Settings
from zonewarden.store.database import Database
from zonewarden.store.tables import countings, reports

SIZES = (10_000, 1_000_000)
MOST_TIMES = 5
RUNS, MOST_SECONDS = 5, 2
SCHEDULE = ReportSettings().schedule
REPORT_DAY = SCHEDULE.latest_due(END + timedelta(hours=12))


def ago(days):
    return END.date() - timedelta(days=days)


SCOPES = ["", "repo=repo-7", "team=team-2", "owner=acme/area-3"]
FILTERS = [
    *SCOPES,
    "state=all",
    "state=closed",
    "state=all&repo=repo-7",
    "state=all&owner=acme/area-3",
    "state=all&owner=acme/writers",
    "rule=rule-0",
    f"state=all&rule=rule-{RULES - 1}",
    "severity=info",
    "cluster=cluster-3",
    "state=all&namespace=namespace-5",
    "state=all&rule=rule-9&severity=error",
    "state=all&team=team-2&cluster=cluster-3",
    "waived=false",
    "waived=true",
    "state=all&waived=true",
    "state=all&waived=true&rule=rule-0",
    "waiver=policy.yaml:3",
    "repo=repo-7&waiver=.zonewarden.yaml:5",
    f"state=all&opened_until={ago(900)}",
    f"closed_since={ago(430)}&closed_until={ago(400)}",
    *(f"closed_since={ago(700)}&{more}" for more in (*SCOPES[1:], "rule=rule-0")),
    f"changed_since={ago(14)}",
    f"at={ago(20)}",
    f"at={ago(800)}",
    *(
        f"at={ago(400)}&{more}"
        for more in (*SCOPES[2:], "rule=rule-0", "severity=warning", "waived=true", "waived=false")
    ),
    f"at={commit_of(7, 900)[:12]}",
]
# A page refuses these as mistakes, and suggests a name.
MISSPELT = ["state=all&namespace=nowhere", f"closed_since={ago(700)}&namespace=nowhere", "cluster=nowhere"]
# Each of these is both a page and a route.
SHARED = [
    *(f"/violations?{given}" for given in FILTERS + MISSPELT),
    "/violations/5000",
    *(f"/{name}?{scope}" for name in ("repos", "clusters", "reservations") for scope in SCOPES[::3]),
    *(f"/{name}&{scope}" for name in ("outage?zone=us-central1-a", "impact?of=class/general") for scope in SCOPES[::3]),
    "/outage?zone=us-central1",
    "/clusters/detail?repo=repo-7&cluster=cluster-0",
    *(f"/waivers?{given}" for given in (*SCOPES[:3], "status=unused", "owner=sre-2")),
    "/reports",
    "/rules",
]
TOTALS = [*SCOPES, f"at={ago(400)}", f"at={ago(400)}&owner=acme/area-3"]
ROUTES = [
    *(f"/summary?{given}" for given in TOTALS),
    *(f"/trend?{given}" for given in (*SCOPES, f"since={ago(999)}")),
    *(f"/placements?{scope}" for scope in SCOPES[::3]),
    "/commits?repo=repo-7",
    *(f"/reports/{REPORT_DAY}?{given}" for given in (*SCOPES, "format=html")),
    *(f"/reports/period?since={ago(30)}&until={ago(1)}&{more}" for more in (*SCOPES[:2], "recount=true")),
]
PAGES = [*(f"/?{given}" for given in (*TOTALS, "days=365")), "/repos/detail?repo=repo-7", "/rules/rule-0", "/outage"]
ADDRESSES = [*PAGES, *SHARED, *(f"/api/v1{route}" for route in ROUTES + SHARED), "/metrics", "/readyz"]


def prepare(database, size):
    with database.read() as connection:
        if inspect(connection).has_table("violations"):
            return
    print(f"storing {size:,} violations", flush=True)
    fill(database, size)
    vacuum(database)
    started = time.perf_counter()
    update_totals(database)
    print(f"counted them all, as after an upgrade, in {time.perf_counter() - started:.0f} s", flush=True)
    vacuum(database)
    make_report(database)


def make_report(database):
    with database.write() as connection:
        # A claim that has run out makes this the next report, in place of the first of three years.
        connection.execute(insert(reports).values(day=REPORT_DAY, claimed_until=END))
    make_next(database, SCHEDULE, (), SCHEDULE.due(REPORT_DAY), timedelta(minutes=10))


@contextmanager
def just_after_a_commit(database):
    """Leaves one repository's totals out of date, as they are until the poller has counted it again."""
    with database.write() as connection:
        connection.execute(update(countings).filter_by(repo_id=7).values(tip_seq=0))
    try:
        yield
    finally:
        started = time.perf_counter()
        update_totals(database)
        print(f"counted it again in {time.perf_counter() - started:.2f} s")


def vacuum(database):
    """Does what autovacuum does in a database that grows. SQLite is measured without statistics, as it is run."""
    if not database.embedded:
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def compare(clients, name, addresses):
    """Prints the median time and the size of each answer. Returns the ratio of the times, and the answers."""
    seconds, answers = [[], []], [None, None]
    while len(seconds[0]) < RUNS and (len(seconds[0]) < 3 or sum(seconds[1]) < MOST_SECONDS):
        for side, (client, address) in enumerate(zip(clients, addresses, strict=True)):
            started = time.perf_counter()
            answers[side] = client.get(address)
            seconds[side].append(time.perf_counter() - started)
            assert answers[side].is_success or "nowhere" in address, (address, answers[side].text)
    small, large = (1000 * statistics.median(side) for side in seconds)
    sizes = "/".join(f"{len(answer.content) / 1000:.0f}" for answer in answers)
    print(f"{small:7.1f} ms {large:8.1f} ms {large / small:6.2f}x {sizes:>10} kB  {name}", flush=True)
    return large / small, answers


def measure(databases, pattern):
    clients = [TestClient(create_app(database), base_url="http://localhost") for database in databases]
    ratios = {}
    for address in filter(re.compile(pattern).search, (address.rstrip("?&") for address in ADDRESSES)):
        ratios[address], answers = compare(clients, address, [address, address])
        if address.startswith("/api/v1/violations?") and all(cursors := [a.json()["next"] for a in answers]):
            name = f"{address}, second page"
            ratios[name], _ = compare(clients, name, [f"{address}&cursor={cursor}" for cursor in cursors])
    over = {name: ratio for name, ratio in ratios.items() if ratio > MOST_TIMES}
    print(f"{len(ratios)} requests: median {statistics.median(ratios.values()):.2f}x, {len(over)} over {MOST_TIMES}x")
    for name, ratio in over.items():
        print(f"{ratio:6.2f}x {name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "pattern", nargs="?", default="", help="ask only for the addresses that match this regular expression"
    )
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="postgres")
    parser.add_argument("--urls", nargs=2, help="two databases to keep; they are filled if they are empty")
    parser.add_argument("--uncounted", action="store_true", help="ask while one repository's totals are out of date")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, urls = Path(stack.enter_context(tempfile.TemporaryDirectory())), options.urls
        if not urls and options.database == "postgres":
            server = stack.enter_context(Postgres())
            urls = [server.create_database() for _ in SIZES]
        databases = []
        for size, url in zip(SIZES, urls or [None, None], strict=True):
            databases.append(stack.enter_context(Database(Settings(database_url=url, data_dir=folder / str(size)))))
            prepare(databases[-1], size)
            if options.uncounted:
                stack.enter_context(just_after_a_commit(databases[-1]))
        measure(databases, options.pattern)


if __name__ == "__main__":
    main()
