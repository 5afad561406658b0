"""Builds the example repository at the given path: one commit for each folder of examples/history."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

HISTORY = Path(__file__).resolve().parent.parent / "examples" / "history"
DAYS_APART = 3


def build(target: Path) -> None:
    # Under another name until it is whole, so that an interrupted run leaves nothing to be tracked.
    draft = target.with_name(f"{target.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    now = datetime.now(UTC).replace(microsecond=0)
    git(draft, now, "init", "--quiet", "--initial-branch=main")
    steps = sorted(step for step in HISTORY.iterdir() if step.is_dir())
    for later_steps, step in zip(reversed(range(len(steps))), steps, strict=True):
        # With new modification times, or Git may miss an edit that keeps a file's size.
        shutil.copytree(step, draft, dirs_exist_ok=True, copy_function=shutil.copyfile)
        when = now - timedelta(days=DAYS_APART * later_steps, hours=2)
        git(draft, when, "add", "--all", "--force")
        git(draft, when, "commit", "--quiet", "--message", " ".join(step.name.split("-")[1:]).capitalize())
    draft.rename(target)


def git(folder: Path, when: datetime, *words: str) -> None:
    who = {"NAME": "Example", "EMAIL": "shop@example.com", "DATE": when.isoformat()}
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in who.items()}
    subprocess.run(["git", *words], cwd=folder, env=env | {"GIT_CONFIG_GLOBAL": os.devnull}, check=True)


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("usage: example_repo.py NEW_FOLDER")
    build(Path(sys.argv[1]))
