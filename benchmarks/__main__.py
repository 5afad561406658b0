"""Runs the benchmarks, and prints one line of JSON for each. The pages of violations are `benchmarks.queries`."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks import growth, history, production, scanning
from benchmarks.synthetic import write_repository

# Each measure, and the files and commits of the repository that it runs on.
MEASURES = {
    scanning.cold: (10_000, 1_000),
    scanning.backfill: (10_000, 1_000),
    scanning.scale: (10_000, 1_000),
    scanning.startup: (10_000, 1_000),
    # These two make repositories of their own.
    growth.growth: (30, 2),
    growth.edit: (30, 2),
    history.commit: (10_000, 1_000),
    history.memory: (1_000, 10_000),
    history.workers: (300, 50),
    history.polling: (30, 2),
    production.pipeline: (10_000, 1_000),
}

by_name = {measure.__name__: measure for measure in MEASURES}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(by_name)}; all by default")
parser.add_argument("--repository", type=Path, help="a Git repository to measure instead of the synthetic one")
options = parser.parse_args()
if unknown := set(options.measures) - set(by_name):
    parser.error(f"there is no measure {min(unknown)}")

with tempfile.TemporaryDirectory() as repositories:
    for name in options.measures or by_name:
        size = MEASURES[by_name[name]]
        repository = options.repository or Path(repositories, "-".join(map(str, size)))
        if not options.repository and not repository.exists():
            write_repository(repository, *size)
        with tempfile.TemporaryDirectory() as scratch:
            figures = by_name[name](repository.resolve(), Path(scratch))
        rounded = {key: round(value, 4) if isinstance(value, float) else value for key, value in figures.items()}
        print(json.dumps({"measure": name} | rounded), flush=True)
