"""The commands that reach a remote."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zonewarden.git.addresses import redact
from zonewarden.git.command import GitError, run


def list_refs(url: str, pattern: str, timeout: float) -> tuple[dict[str, str], dict[str, str]]:
    """The commit of each ref that matches, and the target of each that is symbolic."""
    with _reaching(url):
        listing = run(None, "ls-remote", "--symref", "--", url, pattern, url=url, timeout=timeout)
    rows = [line.split("\t", 1) for line in listing.decode(errors="replace").split("\n") if "\t" in line]
    commits = {ref: value for value, ref in rows if not value.startswith("ref: ")}
    return commits, {ref: value.removeprefix("ref: ") for value, ref in rows if value.startswith("ref: ")}


def create_bare(git_dir: Path, any_commit: str) -> None:
    """An empty repository with the same kind of hash as `any_commit`."""
    object_format = "sha256" if len(any_commit) == 64 else "sha1"
    try:
        run(git_dir, "init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
    except GitError as error:
        raise type(error)(f"cannot make a copy of the repository in {git_dir.parent}: {error}") from None


def fetch(git_dir: Path, url: str, refspecs: list[str], timeout: float, silence: float, shallow: bool = False) -> None:
    """`silence` keeps a remote that hangs from holding its worker for as long as a large fetch may take."""
    # The speed limit also ends a fetch that outlives a killed worker.
    config = ["gc.autoDetach=false", "http.lowSpeedLimit=1", f"http.lowSpeedTime={timeout:.0f}"]
    options = ["--progress", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
    options.append("--depth=1" if shallow else "--update-shallow")
    settings = [word for setting in config for word in ("-c", setting)]
    with _reaching(url):
        run(git_dir, *settings, "fetch", *options, "--", url, *refspecs, url=url, timeout=timeout, silence=silence)


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    """Makes Git's errors name the remote."""
    try:
        yield
    except GitError as error:
        hint = "; give Git a credential helper" if "terminal prompts disabled" in str(error) else ""
        raise type(error)(f"cannot fetch {redact(url, url)}: {error}{hint}") from None
