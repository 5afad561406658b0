"""The long fault run: `python -m tests.faults.long [--faults N] [--seed N]`."""

import argparse
import logging
import shutil
import tempfile
import time
from pathlib import Path

from tests.faults.campaign import run_campaign


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # The undisturbed run, which is in this process, logs each commit with an invalid configuration.
    logging.disable(logging.ERROR)
    folder, started = Path(tempfile.mkdtemp(prefix="zonewarden-faults-")), time.monotonic()
    print(f"logs are in {folder}, which is kept if the run fails", flush=True)

    def report(tally):
        print(f"{tally.faults.total()} faults, {time.monotonic() - started:.0f} s: the histories are equal", flush=True)

    tally = run_campaign(folder, options.seed, options.faults, report)
    shutil.rmtree(folder)
    for name, count in sorted(tally.faults.items()):
        print(f"{count:6} {name.replace('_', ' ')}")
    print(
        f"{tally.faults.total()} faults ({tally.during_work} with work outstanding), {tally.rewrites} force pushes, "
        f"{tally.evaluations} evaluations, {tally.violations} violations, {tally.snapshots} snapshots checked; "
        f"longest recovery {tally.longest_recovery:.1f} s"
    )


if __name__ == "__main__":
    main()
