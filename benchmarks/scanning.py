"""Whole commands, timed from outside."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    # The peak of its largest process.
    megabytes: float
    cpu_seconds: float


_NO_CACHE = {"ZONEWARDEN_RENDER_CACHE_MIB": "0"}


def cost(*command: object, data: Path | None = None) -> Cost:
    embedded = {"ZONEWARDEN_DATA_DIR": str(data or ""), "ZONEWARDEN_DATABASE_URL": "", "ZONEWARDEN_BROKER_URL": ""}
    start = time.perf_counter()
    child = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, env=os.environ | embedded | _NO_CACHE)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{' '.join(map(str, command))} failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def in_turns(runs: int, *commands: tuple[object, ...]) -> list[Cost]:
    """Each command's median. Taking turns spreads the machine's noise over all of them."""
    rounds = [[cost(*command) for command in commands] for _ in range(runs)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def scan_of(path: Path) -> tuple[object, ...]:
    return "zonewarden", "scan", path, "--format", "json"


def cold(repository: Path, scratch: Path) -> dict[str, float]:
    rules = Path(__file__).with_name("peer.rego")
    conftest = ("conftest", "test", "--policy", rules, "--output", "json", repository / "apps", repository / "platform")
    ours, theirs = in_turns(3, scan_of(repository), conftest)
    figures = {"scan_s": ours.seconds, "scan_mb": ours.megabytes, "conftest_s": theirs.seconds}
    return figures | {"conftest_mb": theirs.megabytes, "scan_vs_conftest": ours.seconds / theirs.seconds}


def backfill(repository: Path, scratch: Path) -> dict[str, float]:
    (scan,) = in_turns(3, scan_of(repository))
    sync = cost("zonewarden", "sync", repository, data=scratch / "data")
    stored = sum(path.stat().st_size for path in (scratch / "data").glob("*") if path.is_file())
    figures = {"scan_s": scan.seconds, "sync_s": sync.seconds, "sync_mb": sync.megabytes}
    return figures | {"sync_vs_scan": sync.seconds / scan.seconds, "database_mb": stored / 2**20}


def scale(repository: Path, scratch: Path) -> dict[str, float]:
    # In a process of its own: a child's peak memory starts at its parent's.
    subprocess.run([sys.executable, "-m", "benchmarks.synthetic", scratch / "large", "100000", "1"], check=True)
    small, large = in_turns(3, scan_of(repository), scan_of(scratch / "large"))
    figures = {"large_s": large.seconds, "large_mb": large.megabytes}
    return figures | {"time_ratio": large.seconds / small.seconds, "memory_ratio": large.megabytes / small.megabytes}


def startup(repository: Path, scratch: Path) -> dict[str, float]:
    deployments = sorted(repository.glob("apps/team-0/*/deployment.yaml"))
    placed = next(path for path in deployments if "affinity" in path.read_text())
    ours, bare = in_turns(21, scan_of(placed), (sys.executable, "-c", "pass"))
    return {"scan_s": ours.seconds, "python_s": bare.seconds, "scan_vs_python": ours.seconds / bare.seconds}
